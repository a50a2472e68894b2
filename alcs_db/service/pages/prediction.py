"""What a population does and expects at one perception."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby
from random import Random
from typing import NamedTuple

import numpy as np

from alcs_db.analysis.rules.prediction import prediction_at
from alcs_db.analysis.words.perceptions import acting_perceptions, read_perceptions
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.rules.transitions import Perception
from alcs_db.service.pages.paging import Reply, whole
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore
from alcs_db.store.scripts import script

_MOST_OUTCOMES_LISTED = 6  # of one action
_LEAST_CHANCE_LISTED = 0.01
_ROUNDING = 1e-6  # chances that add up to within this of 1 leave nothing over


class _Start(NamedTuple):
    """The perception that a prediction is about."""

    perception: Perception
    steps: int | None  # that the run took there; None if it kept no record
    is_made_up: bool = False  # It is not known to occur.


def _made_up_perception(subject: Subject, nth: int) -> Perception:
    """The condition of the nth most specific rule, filled in with the symbols that other rules test most often."""
    rules, alphabets = subject.rules, subject.alphabets
    tests = [row for row in rules.conditions.to_pylist() if row["symbol"] in alphabets[row["attribute"]]]
    symbols: dict[int, str] = {}
    for (attribute, symbol), _ in Counter((row["attribute"], row["symbol"]) for row in tests).most_common():
        symbols.setdefault(attribute, symbol)
    if len(rules):
        most_specific_first = np.lexsort((-rules.column("experience"), -rules.tested()))
        rule_no = rules.column("rule_no")[most_specific_first[nth % len(rules)]]
        symbols |= {row["attribute"]: row["symbol"] for row in tests if row["rule_no"] == rule_no}
    return tuple(symbols.get(attribute, next(iter(alphabet), "0")) for attribute, alphabet in enumerate(alphabets))


def _example(subject: Subject, nth: int) -> _Start:
    """A perception to start from: one that the run met, or else one of its environment, or else a made-up one."""
    rows = subject.store.sql(script("pages/nth_perception"), {"run": subject.run_name, "nth": nth})
    if len(rows):
        return _Start(tuple(rows[0]["perception"]), rows[0]["steps"])
    environment = subject.environment
    if environment and environment.transitions:
        perceptions = acting_perceptions(environment.transitions)
        return _Start(perceptions[nth % len(perceptions)], None)
    if environment and environment.playable:
        return _Start(environment.symbols_of(environment.simulator(Random(nth).random).reset(nth)), None)
    return _Start(_made_up_perception(subject, nth), None, is_made_up=True)


def _typed(subject: Subject, text: str) -> _Start:
    perception = read_perceptions(text, subject.rules, subject.environment)[0]
    rows = subject.store.sql(script("pages/steps_at"), {"run": subject.run_name, "perception": list(perception)})
    return _Start(perception, rows[0]["steps"])


def _likely_outcomes(outcomes: Sequence[Reply]) -> Reply:
    """The likely outcomes of one action. The `rest` is the chance that these leave to all other outcomes."""
    named = sorted((row for row in outcomes if row["next"] is not None), key=lambda row: -row["probability"])
    unexplained = sum(row["probability"] for row in outcomes if row["next"] is None)
    likely = named[:1] + [row for row in named[1:_MOST_OUTCOMES_LISTED] if row["probability"] >= _LEAST_CHANCE_LISTED]
    if len(named) == len(likely) + 1:  # A rest of one outcome would take as much room as that, and say less.
        likely = named
    rest = 1 - unexplained - sum(row["probability"] for row in likely)
    return {name: outcomes[0][name] for name in ("action", "name", "greedy", "rule", "quality")} | {
        "likely": [{name: row[name] for name in ("probability", "next", "change")} for row in likely],
        "rest": rest if len(likely) < len(named) and rest > _ROUNDING else 0,
        "unexplained": unexplained,
        "steps": sum(row["steps"] or 0 for row in outcomes),
    }


def _cells_that_show(subject: Subject, perception: Perception) -> list[str]:
    if (maze := maze_of(subject.environment)) is None:
        return []
    return [f"{row},{column}" for (row, column), shown in maze.seen_from().items() if shown == perception]


def prediction(store: LocalStore, reference: str, at: str | None, nth: int) -> Reply:
    subject = Subject.named(store, reference)
    start = _typed(subject, at) if at else _example(subject, nth)
    predicted = prediction_at(subject.rules, start.perception)
    outcomes = whole(predicted.outcomes)["rows"] if subject.kind.has_effects else []
    return {
        "at": at,
        "perception": start.perception,
        "cells": _cells_that_show(subject, start.perception),
        "made_up": start.is_made_up,
        "steps": start.steps,
        "choice": asdict(predicted.choice) | {"text": subject.wording.words.command(predicted.choice.text)},
        "masked": predicted.masked,
        "actions": [_likely_outcomes(list(rows)) for _, rows in groupby(outcomes, lambda row: row["action"])],
    }
