"""A population: what it is, its rules, and what they predict."""

from collections import Counter
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.analysis.maze_view import maze_cells
from alcs_db.analysis.perceptions import read_perceptions
from alcs_db.analysis.prediction import matching_rules, prediction_at
from alcs_db.environments.maze_text import SYMBOLS
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.formats.row_files import plain_records
from alcs_db.learners.reading import fitness_of
from alcs_db.rows import Rows
from alcs_db.rules.bits import Layout
from alcs_db.rules.decision_list import HIGHEST, LOWEST, DecisionList, in_symbol_order
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.service.pages.paging import Paging, Reply, whole
from alcs_db.service.pages.subject import Subject
from alcs_db.service.pages.wording import page_of_rules
from alcs_db.store.local import LocalStore

_MET = """
    SELECT perception, count(*) OVER () AS perceptions FROM transitions WHERE run = $run GROUP BY perception
    QUALIFY row_number() OVER (ORDER BY sum(count) DESC, perception) - 1 = $nth % perceptions
"""
_SYMBOLS_MET = """
    SELECT DISTINCT unnest(range(len(perception))) AS attribute, unnest(perception) AS symbol
    FROM transitions WHERE run = ?
"""


def _alphabets(subject: Subject) -> list[list[str]]:
    """The symbols that each attribute is known to take."""
    place, rules = subject.place, subject.rules
    found = [{str(one) for one in own} - {LOWEST, HIGHEST} for own in Layout.covering(rules).alphabets]
    for row in subject.store.sql(_SYMBOLS_MET, [subject.run]):
        if row["attribute"] < len(found):
            found[row["attribute"]].add(row["symbol"])
    listed = place.alphabets if place and len(place.alphabets) == len(found) else [()] * len(found)
    return [
        in_symbol_order(used) if isinstance(own, OpenAlphabet) or not own else list(own)
        for used, own in zip(found, listed, strict=True)
    ]


def _maze(subject: Subject) -> Reply | None:
    if not ((place := subject.place) and place.grid):
        return None
    names = {kind: place.symbol_names[symbol] for kind, symbol in SYMBOLS.items() if symbol in place.symbol_names}
    return {"grid": place.grid, "names": names, "cells": [asdict(cell) for cell in maze_cells(subject.rules, place)]}


def about(store: LocalStore, reference: str) -> Reply:
    subject = Subject(store, reference)
    rules, words = subject.rules, subject.wording.words
    key = [
        {"name": name, "symbols": [(one, words.symbol(at, one)) for one in alphabet]}
        for at, (name, alphabet) in enumerate(zip(words.attribute_names, _alphabets(subject), strict=True))
    ]
    query = "SELECT label FROM population JOIN run USING (run_id) WHERE name = ? ORDER BY population_id"
    return {
        "population": plain_records(Rows.of([subject.row]))[0],
        "siblings": store.sql(query, [subject.run]).to_dicts(),
        "attributes": key,
        "actions": [words.action(action) for action in range(rules.action_span)],
        "maze": _maze(subject),
        "unplayable": subject.unplayable,
        "has_transitions": subject.has_steps or bool(subject.place and subject.place.model),
        "has_steps": subject.has_steps,
    }


def figures(rules: Population) -> pa.Table:
    """The numbers that a list shows of each rule, in the population's order."""
    if rules.is_policy:
        return rules.rules.select(["rule_no", "usage", "loss"])
    if rules.paired:
        return rules.rules.select(["rule_no", "reward", "advantage", "experience", "numerosity"])
    table = rules.rules.select(["rule_no", "quality", "reward", "experience", "numerosity"])
    return table.add_column(3, "fitness", pa.array(fitness_of(rules)))


def _beginning_with(rules: Population, action: int) -> Any:
    """For each rule, whether that can be its first action."""
    if rules.paired:
        return rules.action_probabilities()[:, action : action + 1].any(axis=1)
    if rules.is_policy:
        return np.array([action in rule.act.chances for rule in DecisionList.of(rules).rules], bool)
    lengths = rules.lengths("actions")
    return rules.flat("actions")[np.cumsum(lengths) - lengths] == action


def listing(
    store: LocalStore, reference: str, paging: Paging, action: int | None, reliable: bool, at: str | None
) -> Reply:
    subject = Subject(store, reference)
    rules = subject.rules
    wanted = np.ones(len(rules), bool)
    if at:
        seen = read_perceptions(at, rules, subject.place)[0]
        wanted &= np.isin(rules.column("rule_no"), matching_rules(rules, seen))
    if action is not None:
        wanted &= _beginning_with(rules, action)
    if reliable:
        wanted &= rules.column("quality") > rules.settings.theta_r
    table = figures(rules).filter(wanted)
    if not rules.is_policy:
        table = table.sort_by([("reward" if rules.paired else "fitness", "descending")])
    return {"rules": page_of_rules(paging, Rows(table), (subject.wording, table["rule_no"].to_pylist()))}


def _like_the_rules(subject: Subject, nth: int) -> Perception:
    """The condition of a rule that tests most, filled in with the symbols that other rules test most often."""
    rules, alphabets = subject.rules, _alphabets(subject)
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
    if place and place.simulator:
        return place.symbols_of(place.simulator.reset(nth)), True
    return _like_the_rules(subject, nth), False


def prediction(store: LocalStore, reference: str, at: str | None, nth: int) -> Reply:
    subject = Subject(store, reference)
    seen, occurs = (read_perceptions(at, subject.rules, subject.place)[0], True) if at else _example(subject, nth)
    found = prediction_at(subject.rules, seen)
    query = "SELECT coalesce(sum(count), 0)::BIGINT AS steps FROM transitions WHERE run = ? AND perception = ?"
    return {
        "perception": seen,
        "made_up": not occurs,
        "steps": store.sql(query, [subject.run, list(seen)])[0]["steps"] if subject.has_steps else None,
        "choice": asdict(found.choice) | {"text": subject.wording.words.doing(found.choice.text)},
        "masked": found.masked,
        "outcomes": whole(found.outcomes)["rows"],
    }
