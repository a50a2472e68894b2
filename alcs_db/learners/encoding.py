"""Which bit of the engine's vectors stands for which symbol, as more symbols turn up."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import getitem

import numpy as np

from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import SimulatorError
from alcs_db.learners.engine.memory import NONE, WORD_BITS, Memory
from alcs_db.learners.engine.step import lay_out_again
from alcs_db.rules.bits import Layout
from alcs_db.rules.limits import MAX_SYMBOLS
from alcs_db.rules.population import Population

_MOST_CACHED = 200_000  # observations times attributes. Beyond this, the cache of their vectors starts afresh.
_WORD_BYTES = WORD_BITS // 8


def _numbered(symbols: Iterable[str]) -> dict[str, int]:
    """The distinct symbols, each with its position among them."""
    return {symbol: number for number, symbol in enumerate(dict.fromkeys(symbols))}


def _with_spare_bits(symbol_count: int) -> int:
    return symbol_count + symbol_count // 4


class Encoding:
    """Turns observations into the engine's vectors, and gives each new symbol a bit.

    An attribute's bits stay together, so a new symbol can move those of all later attributes. To make that rare, an
    attribute that has outgrown its bits is given some to spare.
    """

    def __init__(self, environment: Environment, population: Population | None) -> None:
        self._environment = environment
        self.grows = any(isinstance(alphabet, OpenAlphabet) for alphabet in environment.alphabets)
        # An open alphabet starts empty here. It may hold what other agents have met, and then a seed would not repeat.
        alphabets = [
            () if isinstance(alphabet, OpenAlphabet) and not environment.model else alphabet
            for alphabet in environment.alphabets
        ]
        layout = Layout.covering(population, alphabets) if population else Layout(alphabets)
        # For each attribute: its symbols with their places among its bits, and the number of those bits.
        self.symbols = [_numbered(map(str, alphabet)) for alphabet in layout.alphabets]
        self._widths = [max(1, len(symbols)) for symbols in self.symbols]
        self._place_bits()

    def _place_bits(self) -> None:
        """Set the attributes side by side, and forget all that was derived from their old places."""
        *self._first_bits, self._bit_count = [0, *accumulate(self._widths)]
        self._vector_bytes = _WORD_BYTES * math.ceil(self._bit_count / WORD_BITS)
        self._layout: Layout | None = None
        # For each attribute, from a position in the environment's alphabet to a number with that symbol's bit set.
        self._masks: list[dict[int, int]] = [{} for _ in self.symbols]
        self._vectors: dict[Observation, bytes] = {}  # of the observations met lately

    @property
    def layout(self) -> Layout:
        """The present layout, in which a spare bit has the symbol None."""
        if self._layout is None:
            self._layout = Layout(
                [*symbols, *[None] * (width - len(symbols))]
                for symbols, width in zip(self.symbols, self._widths, strict=True)
            )
        return self._layout

    def lay_out(self, memory: Memory, leading_symbols: Sequence[Sequence[str]]) -> None:
        """Give each attribute's bits to these symbols, in this order, and then to its others. The memory follows."""
        old_symbols, old_first_bits = self.symbols, self._first_bits
        new_bit_of = np.full(self._bit_count, NONE)
        self.symbols = [_numbered([*leading, *old]) for leading, old in zip(leading_symbols, old_symbols, strict=True)]
        for attribute, symbols in enumerate(self.symbols):
            if len(symbols) > self._widths[attribute]:
                self._widths[attribute] = _with_spare_bits(len(symbols))
        self._place_bits()
        for attribute, symbols in enumerate(self.symbols):
            old_start, start = old_first_bits[attribute], self._first_bits[attribute]
            new_bits = [start + symbols[symbol] for symbol in old_symbols[attribute]]
            new_bit_of[old_start : old_start + len(new_bits)] = new_bits
        memory.lay_out(self.layout, new_bit_of)
        lay_out_again(memory)

    def _check_is_observation(self, observation: Observation) -> None:
        alphabets = self._environment.alphabets
        if len(observation) != len(alphabets) or not all(
            position in range(len(alphabet)) for position, alphabet in zip(observation, alphabets, strict=True)
        ):
            raise SimulatorError(
                f"{self._environment.spec.id} gave the observation {observation!r}, which is outside its alphabets."
            )

    def _check_room_for(self, new_symbol_count: int) -> None:
        if sum(map(len, self.symbols)) + new_symbol_count > MAX_SYMBOLS:
            environment = self._environment
            most, widest = max((len(symbols), attribute) for attribute, symbols in enumerate(self.symbols))
            name = environment.attribute_names[widest] if environment.attribute_names else f"attribute {widest}"
            raise SimulatorError(
                f"{environment.spec.id} has shown over the limit of {MAX_SYMBOLS:,} symbols, {most:,} of them at "
                f"{name}. Cut that with --bins, or leave it out."
            )

    def _give_bits_to(self, memory: Memory, observation: Observation) -> None:
        """See that each symbol of an observation has a bit, and note its mask."""
        self._check_is_observation(observation)
        perception = self._environment.symbols_of(observation)
        growing = [attribute for attribute, symbol in enumerate(perception) if symbol not in self.symbols[attribute]]
        if growing:
            self._check_room_for(len(growing))
            if any(len(self.symbols[attribute]) == self._widths[attribute] for attribute in growing):
                self.lay_out(memory, [[*old, symbol] for old, symbol in zip(self.symbols, perception, strict=True)])
            self._layout = None
        for attribute, (position, symbol) in enumerate(zip(observation, perception, strict=True)):
            symbols = self.symbols[attribute]
            bit = self._first_bits[attribute] + symbols.setdefault(symbol, len(symbols))
            self._masks[attribute][position] = 1 << bit

    def _as_number(self, observation: Observation) -> int | None:
        """An observation's vector as one number, or None if any of its symbols has no mask yet."""
        try:
            return sum(map(getitem, self._masks, observation)) if len(observation) == len(self._masks) else None
        except (KeyError, TypeError):
            return None

    def _new_vector(self, memory: Memory, observation: Observation) -> bytes:
        number = self._as_number(observation)
        if number is None:
            self._give_bits_to(memory, observation)
            number = sum(map(getitem, self._masks, observation))
        if len(self._vectors) * len(observation) > _MOST_CACHED:
            self._vectors.clear()
        return self._vectors.setdefault(tuple(observation), number.to_bytes(self._vector_bytes, "little"))

    def write(self, memory: Memory, observation: Observation, vector_name: str) -> None:
        """Put an observation into the memory's `p1` or `given_p0`."""
        try:
            vector = self._vectors[observation]
        except (KeyError, TypeError):  # a user's simulator may give a list, which is no key
            vector = self._new_vector(memory, observation)
        memory.bytes_of[vector_name][:] = vector
