"""An environment as the rest of the library sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, Protocol

import pyarrow as pa

from alcs_db.environments.action_parts import name_of_parts
from alcs_db.environments.log import Log
from alcs_db.environments.masks import Masks
from alcs_db.environments.model import Model
from alcs_db.environments.quiz import Quiz, QuizSimulator
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import InputError, abridged
from alcs_db.rules import limits
from alcs_db.rules.decision_list import HIGHEST, LOWEST
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception, Transitions

Observation = tuple[int, ...]  # for each attribute, a position in its alphabet


def _begins_with(names: Sequence[str], first: Sequence[str]) -> bool:
    return [name.casefold() for name in names[: len(first)]] == [name.casefold() for name in first]


class Ending(IntEnum):
    """Whether a step ended its trial. False and True serve for the first two."""

    NO = 0
    TERMINATED = 1
    TRUNCATED = 2  # by a time limit, with the task still open


class Simulator(Protocol):
    """An environment that is stepped from Python."""

    def reset(self, seed: int) -> Observation: ...

    def step(self, action: int) -> tuple[Observation, float, Ending | bool]:
        """The next observation, the reward, and whether the trial is over."""


@dataclass(frozen=True)
class Environment:
    """What `alcs.environment` gives: each attribute's symbols, the actions, and a model or a simulator."""

    spec: EnvironmentSpec
    alphabets: Sequence[Sequence[str]]  # the symbols of each attribute. An OpenAlphabet grows as they turn up.
    actions: int
    max_steps: int
    model: Model | None = None
    simulator: Simulator | None = None  # without one, compiled code plays the model
    attribute_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None
    symbol_names: Mapping[str, str] = field(default_factory=dict)
    grid: Sequence[str] | None = None  # a maze's rows; the model's states are its open cells in reading order
    coarse: bool = False  # a binned view of a continuous state
    reader: Callable[[Any], Observation] | None = None  # for observations that are not symbols yet
    pictorial: bool = False  # it shows an image or a grid
    masks: Masks | None = None
    log: Log | None = field(default=None, repr=False)  # recorded steps, in place of a model or a simulator
    held_out: pa.Table | None = field(default=None, repr=False)  # TRANSITIONS of a log, to measure rules on
    action_parts: Sequence[Sequence[int]] | None = None  # each action's values, where it is several choices at once
    synonyms: Mapping[str, str] = field(default_factory=dict)  # our symbol for each of another library's

    @cached_property
    def _positions(self) -> list[Callable[[str], int]]:
        return [
            alphabet.position
            if isinstance(alphabet, OpenAlphabet)
            else {symbol: at for at, symbol in enumerate(alphabet)}.__getitem__
            for alphabet in self.alphabets
        ]

    @property
    def playable(self) -> bool:
        return self.model is not None or self.simulator is not None

    @property
    def quiz(self) -> Quiz | None:
        """Its questions, which compiled code can answer in batches."""
        return self.simulator.quiz if isinstance(self.simulator, QuizSimulator) else None

    @property
    def transitions(self) -> Transitions | None:
        return self.model.transitions if self.model else None

    def with_passes(self, passes: int | None) -> "Environment":
        """A log over which runs make so many `passes`, unless their trials are given."""
        if passes is None:
            return self
        if self.log is None or passes < 1:
            raise InputError("Passes are for a log, and there is at least one.")
        return replace(self, log=replace(self.log, passes=passes))

    def with_names(self, attributes: Sequence[str] | None, actions: Sequence[str] | None) -> "Environment":
        """With these names for its `attributes` and `actions`, or for the parts of its actions. None keeps its own."""
        if actions and self.action_parts and len(actions) == len(self.action_parts[0]) != self.actions:
            actions = [name_of_parts(values, actions) for values in self.action_parts]
        return replace(
            self, attribute_names=attributes or self.attribute_names, action_names=actions or self.action_names
        )

    def read(self, observation: Any) -> Observation:
        """From an `observation` as the environment gives it, or from a perception: a tuple of its symbols."""
        is_perception = type(observation) is tuple and list(map(type, observation)) == [str] * len(self.alphabets)
        return self.reader(observation) if self.reader and not is_perception else self.positions_of(observation)

    def allowed(self, observation: Any) -> list[int]:
        """The actions that the latest mask at this `observation` allowed; all of them, where there was none."""
        return self.masks.allowed(self.read(observation)) if self.masks else list(range(self.actions))

    def symbols_of(self, observation: Observation) -> Perception:
        """The perception that an `observation`, as `read` gives it, stands for."""
        return tuple([alphabet[at] for alphabet, at in zip(self.alphabets, observation, strict=True)])

    def positions_of(self, symbols: Sequence[object]) -> Observation:
        """A perception's `symbols`, as their positions in the alphabets."""
        try:
            return tuple(at(str(value)) for at, value in zip(self._positions, symbols, strict=True))
        except (KeyError, ValueError, TypeError):
            raise InputError(f"{symbols!r} is not a perception of {self.spec.id}.") from None

    def __post_init__(self) -> None:
        sizes = {
            "attributes": (len(self.alphabets), limits.MAX_ATTRIBUTES, self.attribute_names),
            "actions": (self.actions, limits.MAX_ACTIONS, self.action_names),
            "symbols": (
                sum(len(one) for one in self.alphabets if not isinstance(one, OpenAlphabet)) or 1,
                limits.MAX_SYMBOLS,
                None,
            ),
        }
        for noun, (size, most, names) in sizes.items():
            if not 1 <= size <= most:
                raise InputError(f"{self.spec.id} has {size:,} {noun}; alcs-db takes from 1 to {most:,}.")
            if names is not None and len(names) != size:
                raise InputError(f"{self.spec.id} has {size} {noun}, but {len(names)} names were given for them.")

    def check_fits(self, population: Population) -> None:
        """Refuse a `population` that comes from another environment."""
        if not len(population):
            return
        if population.attributes != len(self.alphabets):
            raise InputError(
                f"the rules have {population.attributes} attributes, and {self.spec.id} has {len(self.alphabets)}."
            )
        if not population.kind.names_actions and population.action_span != self.actions:
            raise InputError(
                f"The rules are for {population.action_span} actions, but {self.spec.id} has {self.actions}."
            )
        if (highest := population.flat("actions").max(initial=0)) >= self.actions:
            raise InputError(f"A rule takes action {highest}, but {self.spec.id} has actions 0 to {self.actions - 1}.")
        named = self.spec.log and self.spec.log.action_names
        if named and population.action_names and not _begins_with(named, population.action_names):
            raise InputError(
                f"The rules number their actions as {abridged(population.action_names)}, and {self.spec.id} as "
                f"{abridged(named)}. Give the rules' order with --action-names."
            )
        used = {one for name in ("symbol", "up_to") for one in population.conditions[name].unique().to_pylist()}
        used -= {None, LOWEST, HIGHEST}
        listed = {symbol for one in self.alphabets if not isinstance(one, OpenAlphabet) for symbol in one}
        growing = {repr(one): one for one in self.alphabets if isinstance(one, OpenAlphabet)}
        strange = {symbol for symbol in used - listed if not any(symbol in one for one in growing.values())}
        if len(strange) * 2 > len(used):
            raise InputError(
                f"The rules use symbols such as {min(strange)!r} that {self.spec.id} never shows "
                f"(it shows {abridged([*sorted(listed), *growing], 6)}), so they come from another environment."
            )
