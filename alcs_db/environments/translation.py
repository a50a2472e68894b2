"""Putting rules from elsewhere into an environment's terms.

Three things can differ: the numbers of the actions and the order of the attributes, where either side is a log, and the
symbols, where the rules come from another library.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Environment
from alcs_db.environments.log import are_words
from alcs_db.environments.logs.table import plain_name
from alcs_db.errors import InputError, abridged
from alcs_db.rules.bits import Layout
from alcs_db.rules.environment_spec import LogSpec
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import PARTS, STATES, in_order


def _bins_by_number(alphabet: Sequence[str], used: Sequence[str | None], attribute: int) -> dict[str, str]:
    """The symbol of each bin by its number from 0, which is how other libraries' rules name bins."""
    bins = {str(number): symbol for number, symbol in enumerate(alphabet)}
    if beyond := set(map(str, used)) - bins.keys():
        raise InputError(
            f"the rules have bin {max(beyond, key=int)} at attribute {attribute}, "
            f"where these bins are numbered from 0 to {len(alphabet) - 1}."
        )
    return bins


def _synonyms_by_attribute(environment: Environment, used: Sequence[Sequence[str | None]]) -> list[Mapping[str, str]]:
    """For each attribute, the environment's symbol for each of those that the rules have `used` there."""
    binned_alphabets = {tuple(interval_symbols(cuts)) for cuts in environment.spec.bins or ()}
    synonyms: list[Mapping[str, str]] = []
    for attribute, (alphabet, symbols) in enumerate(zip(environment.alphabets, used, strict=True)):
        if tuple(alphabet) in binned_alphabets and all(str(symbol).isdecimal() for symbol in symbols):
            synonyms.append(_bins_by_number(alphabet, symbols, attribute))
        else:
            synonyms.append(environment.synonyms if set(symbols) <= environment.synonyms.keys() else {})
    return synonyms


def _in_file_order(log: LogSpec | None, attributes: int) -> list[int]:
    """The attributes in the order of the columns of their log's file. Without a log, they keep their order."""
    if log and log.columns and len(log.columns) == attributes:
        return [log.attributes.index(column) for column in log.columns]
    return list(range(attributes))


def _attribute_order(population: Population, environment: Environment) -> list[int]:
    """The rules' attribute for each of the environment's. A log's are matched by name, or else by its file's order."""
    count = population.attributes
    rules_log = population.environment.log if population.environment else None
    rules_names = [plain_name(name) for name in population.attribute_names or ()]
    names = [plain_name(name) for name in environment.attribute_names or ()]
    if (rules_log or environment.spec.log) and len(set(rules_names)) == count and sorted(rules_names) == sorted(names):
        return [rules_names.index(name) for name in names]
    rules_order, order = _in_file_order(rules_log, count), _in_file_order(environment.spec.log, count)
    return [rules_order[order.index(attribute)] for attribute in range(count)]


def _action_numbers(population: Population, environment: Environment) -> list[int]:
    """The environment's action for each of the rules', where a log's names say so. Empty if the numbers stand.

    A log whose actions are words has them in alphabetical order unless the user gave another. That order means nothing
    on the other side, so it is refused where the names do not match.
    """
    rules_spec, spec = population.environment, environment.spec
    logged_for_rules = rules_spec.log.action_names if rules_spec and rules_spec.log else None
    logged_here = spec.log.action_names if spec.log else None
    rules_names = [name.casefold() for name in population.action_names or ()]
    names = [name.casefold() for name in environment.action_names or ()]
    names_match = rules_names and len(set(rules_names)) == len(rules_names) and set(rules_names) <= set(names)
    if (logged_for_rules or logged_here) and names_match:
        return [names.index(name) for name in rules_names]
    is_alphabetical = logged_for_rules and are_words(logged_for_rules) and logged_for_rules == sorted(logged_for_rules)
    if is_alphabetical and not logged_here:
        raise InputError(
            f"the log's actions are {abridged(logged_for_rules or (), 8)}. Say which of {spec.id}'s each is, "
            "by listing them in its order with --action-names."
        )
    if (log := environment.dynamics.log) and log.unordered and not rules_names:
        raise InputError(
            f"the rules' actions are numbers, and those of {spec.id} are {abridged(logged_here or (), 8)}. "
            "List these in the rules' order with --action-names."
        )
    return []


def _with_column(table: pa.Table, name: str, values: Any) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, pa.array(values, table[name].type))


def _with_attribute_order(population: Population, order: Sequence[int]) -> Population:
    tables, new_positions = population.tables, np.argsort(order).astype(np.int16)
    for name in PARTS:
        attributes = new_positions[tables[name]["attribute"].to_numpy()]
        tables[name] = in_order(_with_column(tables[name], "attribute", attributes))
    for name in STATES:
        states = [state and [state[attribute] for attribute in order] for state in tables["rules"][name].to_pylist()]
        tables["rules"] = _with_column(tables["rules"], name, states)
    return replace(population, **tables)


def _with_actions(population: Population, numbers: Sequence[int], environment: Environment) -> Population:
    actions = [[numbers[action] for action in sequence] for sequence in population.rules["actions"].to_pylist()]
    return replace(
        population,
        rules=_with_column(population.rules, "actions", actions),
        action_names=environment.action_names,
        action_count=population.action_count and environment.actions,
    )


def _with_symbols(population: Population, synonyms: Sequence[Mapping[str, str]]) -> Population:
    def translate(attribute: int, symbol: str) -> str:
        return synonyms[attribute].get(symbol, symbol)

    tables = population.tables
    for name in PARTS:
        symbols = list(map(translate, tables[name]["attribute"].to_pylist(), tables[name]["symbol"].to_pylist()))
        tables[name] = in_order(_with_column(tables[name], "symbol", symbols))
    for name in STATES:
        states = [state and list(starmap(translate, enumerate(state))) for state in tables["rules"][name].to_pylist()]
        tables["rules"] = _with_column(tables["rules"], name, states)
    return replace(population, **tables)


def _in_its_order(population: Population, environment: Environment) -> Population:
    """The rules with their actions and attributes numbered as the environment's are."""
    numbers = _action_numbers(population, environment) if population.kind.names_actions else []
    if numbers != list(range(len(numbers))):
        population = _with_actions(population, numbers, environment)
    order = _attribute_order(population, environment)
    if order == sorted(order):
        return population
    reordered = _with_attribute_order(population, order)
    return replace(reordered, environment=environment.spec, attribute_names=environment.attribute_names)


def _in_its_symbols(population: Population, environment: Environment) -> Population:
    """The rules with the environment's symbols in place of another library's."""
    # In rules that alcs-db has learned, a number is a value, and never the number of a bin.
    learned_by_us = population.environment and not population.environment.live and population.time is not None
    if learned_by_us or population.kind.has_ranges or not (environment.spec.bins or environment.synonyms):
        return population
    used = Layout.covering(population).alphabets
    synonyms = _synonyms_by_attribute(environment, used)
    has_any = any(symbol in known for known, symbols in zip(synonyms, used, strict=True) for symbol in symbols)
    return _with_symbols(population, synonyms) if has_any else population


def translated(population: Population, environment: Environment) -> Population:
    """The rules in the environment's terms, checked to fit it. With nothing to translate, it is the same object."""
    if len(population) and population.attributes == len(environment.alphabets):
        population = _in_its_symbols(_in_its_order(population, environment), environment)
    environment.check_fits(population)
    return population
