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
_NAMES_SHOWN = 8  # in a warning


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
    """How one whole number is cut into a digit for each attribute."""

    sizes: list[int]
    start: int  # the number whose digits are all 0


@dataclass(frozen=True)
class Interface:
    """All that exported code must know of its environment."""

    sources: list[Source]  # in the observation's order
    split: Split | None  # of the only source
    order: list[int]  # for each attribute, its position among the sources, or among the digits of the split
    readers: list[ValueReader]  # for each attribute
    actions: list[Any]  # as the environment takes each; a dictionary has the chance of each that a vote can give
    part_sizes: list[int] | None = None  # how many values each part has, where an action is several choices at once
    part_values: Sequence[Sequence[int]] | None = None  # for each action, the values of its parts


class _Code(str):
    """Python that gives an action of several parts. It is written into a module as it stands."""

    def __repr__(self) -> str:
        return str(self)


def _code_of(action: Any) -> str:
    if isinstance(action, np.ndarray):
        return f"_array({action.tolist()}, {action.dtype.name!r})"
    if isinstance(action, dict):
        return repr({key: _Code(_code_of(part)) for key, part in action.items()})
    if isinstance(action, tuple):
        return repr(tuple(_Code(_code_of(part)) for part in action))
    return repr(action)


def _actions(population: Population, environment: Environment | None) -> list[Any]:
    """Each action as the environment takes it, or as the log spells it."""
    spec = population.environment
    simulator = gymnasium_simulator(environment)
    if simulator and environment:
        if isinstance(simulator.env, PhenotypeActions):
            return simulator.env.meanings()
        if isinstance(simulator.env, CombinedActions):
            return [_Code(_code_of(simulator.env.action(action))) for action in range(environment.actions)]
        return [simulator.first_action + action for action in range(environment.actions)]
    if spec and spec.phenotypes:
        raise InputError("its actions are phenotypes, which only its environment can resolve.")
    if spec and spec.log and (names := spec.log.action_names):
        return list(names) if are_words(names) else list(map(int, names))
    return list(range(environment.actions if environment else population.action_span))


def _of_log(spec: EnvironmentSpec, readers: list[ValueReader], actions: list[Any]) -> Interface:
    assert spec.log
    fields = fields_of(spec)
    attributes = spec.log.attributes
    if spec.split:
        state = fields[0]
        reader = ValueReader(read_whole, decimal_commas=state.decimal_commas)
        sources = [Source(state.name, reader, state.column, state.lookup, in_log=True)]
        split = Split(list(spec.split.values()), spec.log.first_state)
        names = list(spec.split)
    else:
        sources = [
            Source(logged.name, readers[attributes.index(logged.name)], logged.column, logged.lookup, in_log=True)
            for logged in fields
        ]
        split = None
        names = [source.name for source in sources]
    return Interface(sources, split, [names.index(attribute) for attribute in attributes], readers, actions)


def _lookups(
    spec: EnvironmentSpec | None, environment: Environment | None, names: Sequence[str]
) -> Sequence[str | None]:
    """The Python that gives each source from `observation`, or None where only the order of the values is known."""
    simulator = gymnasium_simulator(environment)
    if simulator and spec:
        return lookups_in(simulator.env, spec)
    if spec and spec.split:
        return ["observation"]
    if spec and is_builtin(spec):
        return [f"observation[{attribute}]" for attribute in range(len(names))]
    logger.warning(
        "Without their environment, the rules take these values, in order: %s.", abridged(names, _NAMES_SHOWN)
    )
    return [None] * len(names)


def _of_observations(
    population: Population, environment: Environment | None, readers: list[ValueReader], actions: list[Any]
) -> Interface:
    spec = population.environment
    names = list(words_for(population).attribute_names)
    order = list(range(population.attributes))
    lookups = _lookups(spec, environment, names)
    if spec and spec.split:
        simulator = gymnasium_simulator(environment)
        start = int(getattr(simulator.env.observation_space, "start", 0)) if simulator else 0
        source = Source(_OBSERVATION, ValueReader(read_whole), _OBSERVATION, lookup=lookups[0])
        return Interface([source], Split(list(spec.split.values()), start), order, readers, actions)
    if len(set(names)) < len(names):
        raise InputError("two of its attributes have one name, so an export could not tell them apart.")
    sources = [
        Source(name, reader, name, lookup=lookup) for name, reader, lookup in zip(names, readers, lookups, strict=True)
    ]
    return Interface(sources, None, order, readers, actions)


def interface_of(population: Population, environment: Environment | None) -> Interface:
    spec = population.environment
    readers = value_readers(population, environment)
    actions = _actions(population, environment)
    if spec and spec.log:
        if len(spec.log.attributes) != population.attributes:
            raise InputError(f"the rules have {population.attributes} attributes, unlike their log.")
        interface = _of_log(spec, readers, actions)
    else:
        interface = _of_observations(population, environment, readers, actions)
    simulator = gymnasium_simulator(environment)
    if simulator and isinstance(simulator.env, CombinedActions):
        return replace(interface, part_sizes=simulator.env.sizes, part_values=simulator.env.combinations)
    return interface
