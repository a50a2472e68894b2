"""A population: what it is, and its rules."""

from dataclasses import asdict

import numpy as np
import pyarrow as pa

from alcs_db.analysis.rules.maze_view import maze_cells
from alcs_db.analysis.rules.prediction import matching_rules
from alcs_db.analysis.words.perceptions import read_perceptions
from alcs_db.environments.builtin.maze_text import SYMBOLS
from alcs_db.formats.row_files import plain_records
from alcs_db.learners.metrics import earns_less_than_chance
from alcs_db.learners.reading import fitness_of
from alcs_db.rows import Rows
from alcs_db.rules.population import Population
from alcs_db.service.pages.figures_key import how_to_read
from alcs_db.service.pages.paging import Reply, RuleQuery
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore


def _maze(subject: Subject) -> Reply | None:
    if not ((place := subject.place) and place.grid):
        return None
    names = {kind: place.symbol_names[symbol] for kind, symbol in SYMBOLS.items() if symbol in place.symbol_names}
    return {"grid": place.grid, "names": names, "cells": [asdict(cell) for cell in maze_cells(subject.rules, place)]}


def about(store: LocalStore, reference: str) -> Reply:
    subject = Subject(store, reference)
    query = "SELECT label FROM population JOIN run USING (run_id) WHERE name = ? ORDER BY population_id"
    return {
        "population": plain_records(Rows.of([subject.row]))[0],
        "earns_less_than_chance": earns_less_than_chance(subject.row),
        "siblings": store.sql(query, [subject.run]).to_dicts(),
        **subject.names,
        "how_to_read": how_to_read(subject.rules),
        "maze": _maze(subject),
        "unplayable": subject.unplayable,
        "has_transitions": subject.has_steps or bool(subject.place and subject.place.model),
        "has_steps": subject.has_steps,
    }


def figures(rules: Population) -> pa.Table:
    """The numbers that a list shows of each rule, in the population's order."""
    if rules.is_policy:
        return rules.rules.select(["rule_no", "usage", "loss", *(["support"] if rules.has_support else [])])
    if rules.paired:
        return rules.rules.select(["rule_no", "reward", "advantage", "experience", "numerosity"])
    table = rules.rules.select(["rule_no", "quality", "reward", "experience", "numerosity"])
    table = table.add_column(3, "fitness", pa.array(fitness_of(rules)))
    return table.add_column(3, "reward_b", rules.rules["reward_b"]) if rules.double_rewards else table


def listing(store: LocalStore, reference: str, query: RuleQuery, reliable: bool, at: str | None) -> Reply:
    subject = Subject(store, reference)
    rules = subject.rules
    wanted = np.ones(len(rules), bool)
    if at:
        seen = read_perceptions(at, rules, subject.place)[0]
        wanted &= np.isin(rules.column("rule_no"), matching_rules(rules, seen))
    if reliable:
        wanted &= rules.column("quality") > rules.settings.theta_r
    table = figures(rules).filter(wanted)
    if not rules.is_policy:
        table = table.sort_by([("reward" if rules.paired else "fitness", "descending")])
    return {"rules": page_of_rules(query, Rows(table), (subject.wording, table["rule_no"].to_pylist()))}
