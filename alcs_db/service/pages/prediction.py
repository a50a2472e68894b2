"""What a population does and expects at one perception."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from random import Random

import numpy as np

from alcs_db.analysis.rules.prediction import prediction_at
from alcs_db.analysis.words.perceptions import read_perceptions
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.rules.transitions import Perception
from alcs_db.service.pages.paging import Reply, whole
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore

_MOST_OUTCOMES_LISTED = 6  # of one action
_LEAST_CHANCE_LISTED = 0.01
_ROUNDING = 1e-6  # chances that add up to within this of 1 leave nothing over
_MET = """
    SELECT perception, count(*) OVER () AS perceptions FROM transitions WHERE run = $run GROUP BY perception
    QUALIFY row_number() OVER (ORDER BY sum(count) DESC, perception) - 1 = $nth % perceptions
"""
_STEPS_AT = "SELECT coalesce(sum(count), 0)::BIGINT AS steps FROM transitions WHERE run = ? AND perception = ?"


def _like_the_rules(subject: Subject, nth: int) -> Perception:
    """The condition of a rule that tests most, filled in with the symbols that other rules test most often."""
    rules, alphabets = subject.rules, subject.alphabets
    tests = [row for row in rules.conditions.to_pylist() if row["symbol"] in alphabets[row["attribute"]]]
    usual = {
        at: symbol
        for (at, symbol), _ in reversed(Counter((row["attribute"], row["symbol"]) for row in tests).most_common())
    }
    order = np.lexsort((-rules.column("experience"), -rules.tested()))
    chosen = rules.column("rule_no")[order[nth % len(order)]] if len(order) else None
    own = usual | {row["attribute"]: row["symbol"] for row in tests if row["rule_no"] == chosen}
    return tuple(own.get(at, next(iter(alphabet), "0")) for at, alphabet in enumerate(alphabets))


def _example(subject: Subject, nth: int) -> tuple[Perception, bool]:
    """A perception to start from, and whether it is known to occur."""
    place = subject.place
    if len(met := subject.store.sql(_MET, {"run": subject.run, "nth": nth})):
        return tuple(met[0]["perception"]), True
    if place and (known := place.transitions):
        return known.perceptions[known.acting[nth % len(known.acting)]], True
    if place and place.playable:
        return place.symbols_of(place.simulator(Random(nth).random).reset(nth)), True
    return _like_the_rules(subject, nth), False


def _likely_outcomes(outcomes: Sequence[Reply]) -> Reply:
    """Of one action. The `rest` is whatever the listed ones leave, since a prediction does not spell out every one."""
    named = sorted((row for row in outcomes if row["next"] is not None), key=lambda row: -row["probability"])
    unexplained = sum(row["probability"] for row in outcomes if row["next"] is None)
    likely = named[:1] + [row for row in named[1:_MOST_OUTCOMES_LISTED] if row["probability"] >= _LEAST_CHANCE_LISTED]
    if len(named) == len(likely) + 1:  # a sum of one would take as much room, and say less
        likely = named
    rest = 1 - unexplained - sum(row["probability"] for row in likely)
    return {name: outcomes[0][name] for name in ("action", "name", "greedy", "rule", "quality")} | {
        "likely": [{name: row[name] for name in ("probability", "next", "change")} for row in likely],
        "rest": rest if len(likely) < len(named) and rest > _ROUNDING else 0,
        "unexplained": unexplained,
        "steps": sum(row["steps"] or 0 for row in outcomes),
    }


def _cells_that_show(subject: Subject, perception: Perception) -> list[str]:
    if (maze := maze_of(subject.place)) is None:
        return []
    return [f"{row},{column}" for (row, column), seen in maze.seen_from().items() if seen == perception]


def prediction(store: LocalStore, reference: str, at: str | None, nth: int) -> Reply:
    subject = Subject(store, reference)
    seen, occurs = (read_perceptions(at, subject.rules, subject.place)[0], True) if at else _example(subject, nth)
    predicted = prediction_at(subject.rules, seen)
    outcomes = whole(predicted.outcomes)["rows"] if "next" in predicted.outcomes.arrow.column_names else []
    return {
        "at": at,
        "perception": seen,
        "cells": _cells_that_show(subject, seen),
        "made_up": not occurs,
        "steps": store.sql(_STEPS_AT, [subject.run, list(seen)])[0]["steps"] if subject.has_steps else None,
        "choice": asdict(predicted.choice) | {"text": subject.wording.words.command(predicted.choice.text)},
        "masked": predicted.masked,
        "actions": [_likely_outcomes(list(own)) for _, own in groupby(outcomes, lambda row: row["action"])],
    }
