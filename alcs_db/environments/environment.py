"""An environment as the rest of the library sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from alcs_db.environments.action_parts import name_of_parts
from alcs_db.environments.dynamics import Dynamics, Logged, Simulator
from alcs_db.environments.masks import Masks
from alcs_db.environments.model import Model
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import InputError, abridged
from alcs_db.rules import limits
from alcs_db.rules.decision_list import HIGHEST, LOWEST
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception, Transitions

Observation = tuple[int, ...]  # for each attribute, the position of its symbol in its alphabet


def _begins_with(names: Sequence[str], first: Sequence[str]) -> bool:
    return [name.casefold() for name in names[: len(first)]] == [name.casefold() for name in first]


@dataclass(frozen=True)
class Environment:
    """What `alcs.environment` gives: each attribute's symbols, the actions, and the dynamics that link them."""

    spec: EnvironmentSpec
    alphabets: Sequence[Sequence[str]]  # the symbols of each attribute. An OpenAlphabet grows as they turn up.
    actions: int
    max_steps: int
    dynamics: Dynamics = field(repr=False)

    # What things are called.
    attribute_names: Sequence[str] | None = None
    action_names: Sequence[str] | None = None
    symbol_names: Mapping[str, str] = field(default_factory=dict)
    synonyms: Mapping[str, str] = field(default_factory=dict)  # our symbol for each of another library's

    # How observations and actions are read.
    reader: Callable[[Any], Observation] | None = None  # for observations that are not symbols yet
    pictorial: bool = False  # whether it shows an image or a grid
    masks: Masks | None = None
    action_parts: Sequence[Sequence[int]] | None = None  # each action's values, where it is several choices at once

    def __post_init__(self) -> None:
        listed_symbols = sum(len(alphabet) for alphabet in self.alphabets if not isinstance(alphabet, OpenAlphabet))
        self._check_size("attributes", len(self.alphabets), limits.MAX_ATTRIBUTES, self.attribute_names)
        self._check_size("actions", self.actions, limits.MAX_ACTIONS, self.action_names)
        self._check_size("symbols", listed_symbols or 1, limits.MAX_SYMBOLS, None)

    def _check_size(self, noun: str, size: int, most: int, names: Sequence[str] | None) -> None:
        if not 1 <= size <= most:
            raise InputError(f"{self.spec.id} has {size:,} {noun}; alcs-db takes from 1 to {most:,}.")
        if names is not None and len(names) != size:
            raise InputError(f"{self.spec.id} has {size} {noun}, but {len(names)} names were given for them.")

    @property
    def playable(self) -> bool:
        """Whether trials can be played in it."""
        return self.dynamics.playable

    @property
    def model(self) -> Model | None:
        """Its states and moves, if they are listed."""
        return self.dynamics.model

    @property
    def transitions(self) -> Transitions | None:
        """All of its transitions, if they are listed."""
        return self.model.transitions if self.model else None

    def simulator(self, draw: Callable[[], float]) -> Simulator:
        """What Python steps to play its trials. A model takes its chances from `draw`."""
        simulator = self.dynamics.simulator(self.positions_of, draw)
        if simulator is None:
            raise InputError(f"{self.spec.id} {self.dynamics.why_unplayable}.")
        return simulator

    def with_passes(self, passes: int | None) -> "Environment":
        """The log, over which runs make so many `passes` unless their trials are given. None changes nothing."""
        return self if passes is None else replace(self, dynamics=self.dynamics.with_passes(passes))

    def with_held_out(self, steps: pa.Table) -> "Environment":
        """The log, with these `steps` as the TRANSITIONS on which rules are measured."""
        assert isinstance(self.dynamics, Logged)
        return replace(self, dynamics=replace(self.dynamics, held_out=steps))

    def with_names(self, attributes: Sequence[str] | None, actions: Sequence[str] | None) -> "Environment":
        """The environment with these names for its `attributes` and `actions`. None keeps the names that it has.

        Where an action has several parts, the names may be those of the parts.
        """
        if actions and self.action_parts and len(actions) == len(self.action_parts[0]) != self.actions:
            actions = [name_of_parts(values, actions) for values in self.action_parts]
        return replace(
            self, attribute_names=attributes or self.attribute_names, action_names=actions or self.action_names
        )

    def read(self, observation: Any) -> Observation:
        """The positions of the symbols in an `observation`, which is raw, or is a perception as a tuple of symbols."""
        is_perception = type(observation) is tuple and list(map(type, observation)) == [str] * len(self.alphabets)
        return self.reader(observation) if self.reader and not is_perception else self.positions_of(observation)

    def allowed(self, observation: Any) -> list[int]:
        """The actions that the latest mask at this `observation` allowed; all of them, where there was none."""
        return self.masks.allowed(self.read(observation)) if self.masks else list(range(self.actions))

    def symbols_of(self, observation: Observation) -> Perception:
        """The perception that an `observation`, as `read` gives it, stands for."""
        return tuple([alphabet[position] for alphabet, position in zip(self.alphabets, observation, strict=True)])

    @cached_property
    def _position_finders(self) -> list[Callable[[str], int]]:
        return [
            alphabet.position
            if isinstance(alphabet, OpenAlphabet)
            else {symbol: position for position, symbol in enumerate(alphabet)}.__getitem__
            for alphabet in self.alphabets
        ]

    def positions_of(self, symbols: Sequence[object]) -> Observation:
        """A perception's `symbols`, as their positions in the alphabets."""
        try:
            return tuple(find(str(symbol)) for find, symbol in zip(self._position_finders, symbols, strict=True))
        except (KeyError, ValueError, TypeError):
            raise InputError(f"{symbols!r} is not a perception of {self.spec.id}.") from None

    def _check_actions_fit(self, population: Population) -> None:
        name = self.spec.id
        if not population.kind.names_actions and population.action_span != self.actions:
            raise InputError(f"The rules are for {population.action_span} actions, but {name} has {self.actions}.")
        if (highest := population.flat("actions").max(initial=0)) >= self.actions:
            raise InputError(f"A rule takes action {highest}, but {name} has actions 0 to {self.actions - 1}.")
        logged_names = self.spec.log and self.spec.log.action_names
        if logged_names and population.action_names and not _begins_with(logged_names, population.action_names):
            raise InputError(
                f"The rules number their actions as {abridged(population.action_names)}, and {name} as "
                f"{abridged(logged_names)}. Give the rules' order with --action-names."
            )

    def _check_symbols_fit(self, population: Population) -> None:
        """Refuse rules if it never shows most of their symbols. A few may be strange, as if a maze lost an object."""
        conditions = population.conditions
        used = {*conditions["symbol"].unique().to_pylist(), *conditions["up_to"].unique().to_pylist()}
        used -= {None, LOWEST, HIGHEST}
        listed = {
            symbol for alphabet in self.alphabets if not isinstance(alphabet, OpenAlphabet) for symbol in alphabet
        }
        growing = {repr(alphabet): alphabet for alphabet in self.alphabets if isinstance(alphabet, OpenAlphabet)}
        strange = {symbol for symbol in used - listed if not any(symbol in alphabet for alphabet in growing.values())}
        if len(strange) > len(used) / 2:
            raise InputError(
                f"The rules use symbols such as {min(strange)!r} that {self.spec.id} never shows "
                f"(it shows {abridged([*sorted(listed), *growing], 6)}), so they come from another environment."
            )

    def check_fits(self, population: Population) -> None:
        """Refuse a `population` that comes from another environment."""
        if not len(population):
            return
        if population.attributes != len(self.alphabets):
            raise InputError(
                f"the rules have {population.attributes} attributes, and {self.spec.id} has {len(self.alphabets)}."
            )
        self._check_actions_fit(population)
        self._check_symbols_fit(population)
