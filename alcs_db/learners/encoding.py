"""Which bit of the engine's vectors stands for which symbol, as more symbols turn up."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import getitem

import numpy as np

from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import SimulatorError
from alcs_db.learners.engine.memory import Memory
from alcs_db.learners.engine.step import lay_out_again
from alcs_db.rules.bits import Layout
from alcs_db.rules.limits import MAX_SYMBOLS
from alcs_db.rules.population import Population

_MOST_CELLS = 200_000  # observations times attributes


def _numbered(symbols: Iterable[str]) -> dict[str, int]:
    return {symbol: number for number, symbol in enumerate(dict.fromkeys(symbols))}


class Encoding:
    """An attribute's bits stay together, so a new symbol moves the later ones. Spare bits make that rare."""

    def __init__(self, environment: Environment, population: Population | None) -> None:
        self._environment = environment
        self.grows = any(isinstance(alphabet, OpenAlphabet) for alphabet in environment.alphabets)
        # What others have found in a shared environment must not count, or a seed would not repeat.
        known = [
            () if isinstance(one, OpenAlphabet) and not environment.model else one for one in environment.alphabets
        ]
        layout = Layout.covering(population, known) if population else Layout(known)
        self.symbols = [_numbered(map(str, alphabet)) for alphabet in layout.alphabets]
        self._room = [max(1, len(symbols)) for symbols in self.symbols]
        self._place_bits()

    def _place_bits(self) -> None:
        self._first = [0, *accumulate(self._room)]
        self._layout: Layout | None = None
        self._size = 8 * -(-self._first[-1] // 64)
        self._bit_of: list[dict[int, int]] = [{} for _ in self.symbols]  # by position in the environment's alphabet
        self._vectors: dict[Observation, bytes] = {}  # of those met lately

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            padded = zip(self.symbols, self._room, strict=True)
            self._layout = Layout([*symbols, *[None] * (room - len(symbols))] for symbols, room in padded)
        return self._layout

    def lay_out(self, memory: Memory, symbols: Sequence[Sequence[str]]) -> None:
        """Give bits to these symbols of each attribute, in this order, and then to the others that have one."""
        old, first = self.symbols, self._first
        self.symbols = [_numbered([*new, *had]) for new, had in zip(symbols, old, strict=True)]
        self._room = [
            room if len(own) <= room else len(own) * 5 // 4 for own, room in zip(self.symbols, self._room, strict=True)
        ]
        self._place_bits()
        moved = np.full(first[-1], -1)
        for attribute, (had, own) in enumerate(zip(old, self.symbols, strict=True)):
            moved[first[attribute] : first[attribute] + len(had)] = [self._first[attribute] + own[one] for one in had]
        memory.lay_out(self.layout, moved)
        lay_out_again(memory)

    def _admit(self, memory: Memory, observation: Observation) -> None:
        place = self._environment
        if len(observation) != len(self.symbols) or not all(
            at in range(len(alphabet)) for at, alphabet in zip(observation, place.alphabets, strict=True)
        ):
            raise SimulatorError(
                f"{place.spec.id} gave the observation {observation!r}, which is outside its alphabets."
            )
        perception = place.symbols_of(observation)
        new = [attribute for attribute, symbol in enumerate(perception) if symbol not in self.symbols[attribute]]
        if new and sum(map(len, self.symbols)) + len(new) > MAX_SYMBOLS:
            most, widest = max((len(own), attribute) for attribute, own in enumerate(self.symbols))
            name = place.attribute_names[widest] if place.attribute_names else f"attribute {widest}"
            raise SimulatorError(
                f"{place.spec.id} has shown over the limit of {MAX_SYMBOLS:,} symbols, {most:,} of them at {name}. "
                "Cut that with --bins, or leave it out."
            )
        if any(len(self.symbols[attribute]) == self._room[attribute] for attribute in new):
            self.lay_out(memory, [[*had, symbol] for had, symbol in zip(self.symbols, perception, strict=True)])
        self._layout = None if new else self._layout
        for own, first, bit_of, at, symbol in zip(
            self.symbols, self._first, self._bit_of, observation, perception, strict=False
        ):
            bit_of[at] = 1 << (first + own.setdefault(symbol, len(own)))

    def _vector(self, memory: Memory, observation: Observation) -> bytes:
        try:
            bits = sum(map(getitem, self._bit_of, observation)) if len(observation) == len(self._bit_of) else 0
        except (KeyError, TypeError):
            bits = 0
        if not bits:
            self._admit(memory, observation)
            bits = sum(map(getitem, self._bit_of, observation))
        if len(self._vectors) * len(observation) > _MOST_CELLS:
            self._vectors.clear()
        return self._vectors.setdefault(tuple(observation), bits.to_bytes(self._size, "little"))

    def write(self, memory: Memory, observation: Observation, vector: str) -> None:
        """Put an observation into the vector with this name."""
        try:
            found = self._vectors[observation]
        except (KeyError, TypeError):
            found = self._vector(memory, observation)
        memory.bytes_of[vector][:] = found
