"""Rules put into an environment's terms: its symbols for another library's, and its order where one is a log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Environment
from alcs_db.environments.log import are_words
from alcs_db.environments.logs.table import plain_name
from alcs_db.errors import InputError, abridged
from alcs_db.rules.bits import Layout
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import PARTS, STATES, in_order


def _synonyms(place: Environment, used: Sequence[Sequence[str | None]]) -> list[Mapping[str, str]]:
    """For each attribute. Without bins of their own, rules can only have the numbers of the bins, from 0."""
    cut = {tuple(interval_symbols(cuts)) for cuts in place.spec.bins or ()}
    found: list[Mapping[str, str]] = []
    for attribute, (alphabet, symbols) in enumerate(zip(place.alphabets, used, strict=True)):
        if tuple(alphabet) in cut and all(str(symbol).isdecimal() for symbol in symbols):
            found.append({str(number): symbol for number, symbol in enumerate(alphabet)})
            if beyond := set(map(str, symbols)) - found[-1].keys():
                raise InputError(
                    f"the rules have bin {max(beyond, key=int)} at attribute {attribute}, "
                    f"where these bins are numbered from 0 to {len(alphabet) - 1}."
                )
        else:
            found.append(place.synonyms if set(symbols) <= place.synonyms.keys() else {})
    return found


def _order(population: Population, place: Environment) -> list[int]:
    """The rules' attribute for each of the environment's. A log's go by name, and else as its file had them."""
    logs = [spec and spec.log for spec in (population.environment, place.spec)]
    positions = list(range(population.attributes))
    ours, theirs = (list(map(plain_name, one.attribute_names or ())) for one in (population, place))
    if any(logs) and len(set(ours)) == len(positions) and sorted(ours) == sorted(theirs):
        return list(map(ours.index, theirs))
    in_file, there = (
        list(map(log.attributes.index, log.columns))
        if log and log.columns and len(log.columns) == len(positions)
        else positions
        for log in logs
    )
    return [in_file[there.index(at)] for at in positions]


def _actions(population: Population, place: Environment) -> list[int]:
    """The environment's action for each of the rules'. A log's go by name, or in the order that the user gave."""
    own, other = (spec and spec.log and spec.log.action_names for spec in (population.environment, place.spec))
    ours, theirs = ([name.casefold() for name in one.action_names or ()] for one in (population, place))
    if (own or other) and ours and len(set(ours)) == len(ours) and set(ours) <= set(theirs):
        return list(map(theirs.index, ours))
    if own and not other and are_words(own) and own == sorted(own):
        raise InputError(
            f"the log's actions are {abridged(own, 8)}. Say which of {place.spec.id}'s each is, "
            "by listing them in its order with --action-names."
        )
    if (log := place.dynamics.log) and log.unordered and not ours:
        raise InputError(
            f"the rules' actions are numbers, and those of {place.spec.id} are {abridged(other or (), 8)}. "
            "List these in the rules' order with --action-names."
        )
    return []


def _with(table: pa.Table, name: str, values: Any) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, pa.array(values, table[name].type))


def _reordered(population: Population, order: Sequence[int]) -> Population:
    tables, new_place = population.tables, np.argsort(order).astype(np.int16)
    for name in PARTS:
        tables[name] = in_order(_with(tables[name], "attribute", new_place[tables[name]["attribute"].to_numpy()]))
    for name in STATES:
        states = [state and [state[at] for at in order] for state in tables["rules"][name].to_pylist()]
        tables["rules"] = _with(tables["rules"], name, states)
    return replace(population, **tables)


def _with_actions(population: Population, numbers: Sequence[int], place: Environment) -> Population:
    actions = [[numbers[action] for action in own] for own in population.rules["actions"].to_pylist()]
    return replace(
        population,
        rules=_with(population.rules, "actions", actions),
        action_names=place.action_names,
        action_count=population.action_count and place.actions,
    )


def _renamed(population: Population, synonyms: Sequence[Mapping[str, str]]) -> Population:
    tables = population.tables
    for name in PARTS:
        placed = zip(tables[name]["attribute"].to_pylist(), tables[name]["symbol"].to_pylist(), strict=True)
        tables[name] = in_order(_with(tables[name], "symbol", [synonyms[at].get(one, one) for at, one in placed]))
    for name in STATES:
        states = [
            state and list(map(Mapping.get, synonyms, state, state)) for state in tables["rules"][name].to_pylist()
        ]
        tables["rules"] = _with(tables["rules"], name, states)
    return replace(population, **tables)


def translated(population: Population, place: Environment) -> Population:
    """The same population if there is nothing to translate. Either way, it is checked to fit."""
    comparable = len(population) and population.attributes == len(place.alphabets)
    numbers = _actions(population, place) if comparable and population.kind.names_actions else []
    if numbers != list(range(len(numbers))):
        population = _with_actions(population, numbers, place)
    if comparable and (order := _order(population, place)) != sorted(order):
        population = replace(
            _reordered(population, order), environment=place.spec, attribute_names=place.attribute_names
        )
    own = population.environment
    learned_here = own and not own.live and population.time is not None  # so a number is a value, and not a bin
    if comparable and not (learned_here or population.kind.has_ranges) and (place.spec.bins or place.synonyms):
        used = Layout.covering(population).alphabets
        synonyms = _synonyms(place, used)
        if any(symbol in known for known, symbols in zip(synonyms, used, strict=True) for symbol in symbols):
            population = _renamed(population, synonyms)
    place.check_fits(population)
    return population
