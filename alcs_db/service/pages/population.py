"""A population: what it is, and its rules."""

from dataclasses import asdict

import numpy as np

from alcs_db.analysis.rules.listing import sorted_by
from alcs_db.analysis.rules.maze_view import maze_cells
from alcs_db.analysis.rules.prediction import matching_rules
from alcs_db.analysis.words.perceptions import read_perceptions
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.maze_text import SYMBOLS
from alcs_db.formats.row_files import plain_records
from alcs_db.metrics.names import earns_less_than_chance
from alcs_db.rows import Rows
from alcs_db.service.pages.paging import Reply, RuleQuery
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore


def _maze(subject: Subject) -> Reply | None:
    if not (subject.environment and (maze := maze_of(subject.environment))):
        return None
    symbol_names = subject.environment.symbol_names
    names = {sign: symbol_names[symbol] for sign, symbol in SYMBOLS.items() if symbol in symbol_names}
    return {"grid": maze.grid, "names": names, "cells": [asdict(cell) for cell in maze_cells(subject.rules, maze)]}


def about(store: LocalStore, reference: str) -> Reply:
    subject = Subject.named(store, reference)
    kind = subject.rules.kind
    return {
        "population": plain_records(Rows.of([subject.row]))[0],
        "earns_less_than_chance": earns_less_than_chance(subject.row),
        "kind": {"is_learned": kind.is_learned, "has_effects": kind.has_effects},
        "siblings": [{"label": row["label"]} for row in subject.siblings],
        **subject.names,
        "how_to_read": kind.how_to_read(),
        "maze": _maze(subject),
        "unplayable": subject.unplayable,
        "has_transitions": subject.has_steps or bool(subject.environment and subject.environment.model),
        "has_steps": subject.has_steps,
    }


def listing(store: LocalStore, reference: str, query: RuleQuery, reliable: bool, at: str | None) -> Reply:
    subject = Subject.named(store, reference)
    rules = subject.rules
    is_wanted = np.ones(len(rules), bool)
    if at:
        perception = read_perceptions(at, rules, subject.environment)[0]
        is_wanted &= np.isin(rules.column("rule_no"), matching_rules(rules, perception))
    if reliable:
        is_wanted &= rules.kind.reliable()
    table = sorted_by(rules.kind.figures().filter(is_wanted), rules.kind.default_sort)
    return {"rules": page_of_rules(query, Rows(table), (subject.wording, table["rule_no"].to_pylist()))}
