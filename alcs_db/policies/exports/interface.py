"""How an export meets its environment: where it finds each attribute, how it reads it, and how it gives actions."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.builtin.shipped import is_builtin
from alcs_db.environments.environment import Environment
from alcs_db.environments.gymnasium.lookups import lookups_in
from alcs_db.environments.gymnasium.phenotype_actions import PhenotypeActions
from alcs_db.environments.gymnasium.simulator import gymnasium_simulator
from alcs_db.environments.gymnasium.wrappers import CombinedActions
from alcs_db.environments.log import are_words
from alcs_db.environments.readers import ValueReader, fields_of, value_readers
from alcs_db.environments.values import read_whole
from alcs_db.errors import InputError, abridged
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.population import Population

logger = logging.getLogger(__name__)

_OBSERVATION = "observation"  # the name of a number that is split, and of its column in SQL


@dataclass(frozen=True)
class Source:
    """One raw value of an observation."""

    name: str
    reader: ValueReader
    column: str
    path: list[int | str | slice] = field(default_factory=list)  # keys, positions and a character within that column
    lookup: str | None = None  # the Python that gives it from `observation`. Without it, observations are rows.
    in_log: bool = False


@dataclass(frozen=True)
class Split:
    sizes: list[int]
    start: int  # the number whose digits are all 0


@dataclass(frozen=True)
class Interface:
    sources: list[Source]  # in the observation's order
    split: Split | None  # of the only source
    order: list[int]  # for each attribute, its position among the sources, or among the digits of the split
    readers: list[ValueReader]  # for each attribute
    actions: list[Any]  # as the environment takes each; a dictionary has the chance of each that a vote can give
    part_sizes: list[int] | None = None  # how many values each part has, where an action is several choices at once
    part_values: Sequence[Sequence[int]] | None = None  # those of each action


class Code(str):
    """Python that gives an action of several parts. It is written into a module as it stands."""

    def __repr__(self) -> str:
        return str(self)


def _code_of(action: Any) -> str:
    if isinstance(action, np.ndarray):
        return f"_array({action.tolist()}, {action.dtype.name!r})"
    if isinstance(action, dict):
        return repr({key: Code(_code_of(part)) for key, part in action.items()})
    return repr(tuple(Code(_code_of(part)) for part in action) if isinstance(action, tuple) else action)


def _actions(population: Population, environment: Environment | None) -> list[Any]:
    spec, simulator = population.environment, gymnasium_simulator(environment)
    if simulator and environment:
        if isinstance(simulator.env, PhenotypeActions):
            return simulator.env.meanings()
        if isinstance(simulator.env, CombinedActions):
            return [Code(_code_of(simulator.env.action(action))) for action in range(environment.actions)]
        return [simulator.first_action + action for action in range(environment.actions)]
    if spec and spec.phenotypes:
        raise InputError("its actions are phenotypes, which only its environment can resolve.")
    if spec and spec.log and (names := spec.log.action_names):
        return list(names) if are_words(names) else list(map(int, names))
    return list(range(environment.actions if environment else population.action_span))


def _of_log(spec: EnvironmentSpec, readers: list[ValueReader], actions: list[Any]) -> Interface:
    assert spec.log
    fields, attributes = fields_of(spec), spec.log.attributes
    if spec.split:
        state = fields[0]
        source = Source(
            state.name,
            ValueReader(read_whole, decimal_commas=state.decimal_commas),
            state.column,
            state.lookup,
            in_log=True,
        )
        order = list(map(list(spec.split).index, attributes))
        return Interface([source], Split(list(spec.split.values()), spec.log.first_state), order, readers, actions)
    sources = [
        Source(own.name, readers[attributes.index(own.name)], own.column, own.lookup, in_log=True) for own in fields
    ]
    return Interface(sources, None, list(map([own.name for own in fields].index, attributes)), readers, actions)


def interface_of(population: Population, environment: Environment | None) -> Interface:
    found = _interface(population, environment)
    if not (environment and (parts := environment.action_parts)):
        return found
    return replace(found, part_sizes=[len(set(values)) for values in zip(*parts, strict=True)], part_values=parts)


def _interface(population: Population, environment: Environment | None) -> Interface:
    spec, simulator = population.environment, gymnasium_simulator(environment)
    readers, actions = value_readers(population, environment), _actions(population, environment)
    if spec and spec.log:
        if len(spec.log.attributes) != population.attributes:
            raise InputError(f"the rules have {population.attributes} attributes, unlike their log.")
        return _of_log(spec, readers, actions)

    names, order, start = list(words_for(population).attribute_names), list(range(population.attributes)), 0
    lookups: list[Any] = [f"observation[{at}]" for at in order]
    if simulator and spec:
        lookups = lookups_in(simulator.env, spec)
        start = int(getattr(simulator.env.observation_space, "start", 0)) if spec.split else 0
    elif spec and spec.split:
        lookups = ["observation"]
    elif not (spec and is_builtin(spec)):
        lookups = [None] * len(names)
        logger.warning("Without their environment, the rules take these values, in order: %s.", abridged(names, 8))
    if spec and spec.split:
        source = Source(_OBSERVATION, ValueReader(read_whole), _OBSERVATION, lookup=lookups[0])
        return Interface([source], Split(list(spec.split.values()), start), order, readers, actions)
    if len(set(names)) < len(names):
        raise InputError("two of its attributes have one name, so an export could not tell them apart.")
    sources = [
        Source(name, reader, name, lookup=lookup) for name, reader, lookup in zip(names, readers, lookups, strict=True)
    ]
    return Interface(sources, None, order, readers, actions)
