"""Conditions over a model's perceptions.

A set of perceptions, or of one attribute's symbols, is held as the bits of an int. During a search an attribute is
known by its position in `Conditions.attributes`, and a symbol by its position in `Attribute.symbols`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alcs_db.rules.decision_list import interval_of
from alcs_db.rules.text import natural_order
from alcs_db.rules.transitions import Perception

Tests = dict[int, int]  # the symbols that pass, by attribute

_CACHED_BITS = 10**8  # This bounds the memory of the sets of perceptions that pass recent tests.
_BITS_PER_ENTRY = 1000  # what an entry of that cache takes besides its set
_NOISE_LEVELS = (0.1, 1, 10)  # A new rule's attributes are chosen nearly greedily, loosely, or nearly at random.
_CHANCE_TO_DROP_FIRST = 0.5  # that a new rule loses its needless tests before any is widened


class Draft(NamedTuple):
    """A rule during the search."""

    tests: Tests
    choice: int
    matched: int  # the perceptions that pass the tests


def bits_of(flags: NDArray[Any]) -> int:
    """The set of the positions whose flags are true."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def members(bits: int) -> Iterator[int]:
    """The members of a set, from the lowest up."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def span(first: int, last: int) -> int:
    """The set of these two and all between them."""
    return (2 << last) - (1 << first)


def ends(bits: int) -> tuple[int, int]:
    """The lowest and the highest member of a set."""
    return (bits & -bits).bit_length() - 1, bits.bit_length() - 1


def random_member(bits: int, random: Random) -> int:
    """A member of a set. Those after a long gap are likelier, which does a search no harm."""
    skipped = random.randrange(bits.bit_length())
    return skipped + ends(bits >> skipped)[0]


@dataclass(frozen=True)
class Attribute:
    number: int  # its position in a perception
    symbols: Sequence[str]  # those that were met
    ordered: bool  # If so, a test of it is a range.
    showing: Sequence[int]  # for each symbol, the perceptions that have it

    @property
    def all_symbols(self) -> int:
        return span(0, len(self.symbols) - 1)


class Conditions:
    """The conditions that rules can have over some perceptions.

    An attribute is left out if it never varies, or if it tells perceptions apart just as an earlier one does.
    """

    def __init__(self, perceptions: Sequence[Perception], ordered: Sequence[bool]) -> None:
        self.size = len(perceptions)
        self.all_perceptions = span(0, self.size - 1)
        self.attributes: list[Attribute] = []
        self._symbols: list[list[int]] = []  # [attribute][perception]
        self._bytes_per_set = (self.size + 7) // 8

        partitions: set[tuple[int, ...]] = set()
        for number, column in enumerate(zip(*perceptions, strict=True)):
            symbols = sorted(set(column), key=interval_of if ordered[number] else natural_order)
            code_of = {symbol: code for code, symbol in enumerate(symbols)}
            codes = np.array([code_of[symbol] for symbol in column])
            showing = [bits_of(codes == code) for code in range(len(symbols))]
            partition = ordered[number], *(showing if ordered[number] else sorted(showing))
            if len(symbols) > 1 and partition not in partitions:
                partitions.add(partition)
                self.attributes.append(Attribute(number, symbols, ordered[number], showing))
                self._symbols.append(codes.tolist())

        self.growing_effort = 30 + len(self.attributes) * (6 + self.size / 150)  # of `grow`, as in `solving.py`
        self.passing = lru_cache(maxsize=_CACHED_BITS // (_BITS_PER_ENTRY + self.size))(self._passing)

    def _passing(self, attribute: int, symbols: int) -> int:
        """The perceptions that have any of these symbols."""
        return sum(self.attributes[attribute].showing[symbol] for symbol in members(symbols))

    def symbol(self, attribute: int, perception: int) -> int:
        return self._symbols[attribute][perception]

    def flags(self, perceptions: int) -> NDArray[np.uint8]:
        """For each perception, 1 if it is in the set and else 0."""
        packed = np.frombuffer(perceptions.to_bytes(self._bytes_per_set, "little"), np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little")

    def flags_of(self, sets: Sequence[int]) -> NDArray[np.uint8]:
        """A row of `flags` for each of the sets."""
        packed = np.frombuffer(b"".join([bits.to_bytes(self._bytes_per_set, "little") for bits in sets]), np.uint8)
        return np.unpackbits(packed.reshape(len(sets), -1), axis=1, count=self.size, bitorder="little")

    def draft(self, tests: Tests, choice: int) -> Draft:
        """The rule with these tests, less any that every symbol passes."""
        real_tests = {}
        matched = self.all_perceptions
        for attribute, symbols in tests.items():
            if symbols != self.attributes[attribute].all_symbols:
                real_tests[attribute] = symbols
                matched &= self.passing(attribute, symbols)
        return Draft(real_tests, choice, matched)

    def _separating_attributes(self, example: int, good: int, bad: int, random: Random) -> list[int]:
        """Attributes whose symbols at the example shut out all that is bad, and with luck little that is good."""
        like_example = {
            position: attribute.showing[self.symbol(position, example)]
            for position, attribute in enumerate(self.attributes)
        }
        noise = random.choice(_NOISE_LEVELS)
        chosen = []
        while bad:
            good_count, bad_count = good.bit_count(), bad.bit_count()
            scores = {}
            for attribute, alike in list(like_example.items()):
                bad_left = (bad & alike).bit_count()
                if bad_left == bad_count:
                    del like_example[attribute]
                else:
                    good_left = (good & alike).bit_count()
                    scores[attribute] = good_left / good_count - bad_left / bad_count + noise * random.random()
            best = max(scores, key=scores.__getitem__)
            chosen.append(best)
            good &= like_example[best]
            bad &= like_example[best]
        return chosen

    def _widest(self, attribute: Attribute, symbols: int, good: int, bad: int) -> int:
        """The test with every further symbol that gains something good, and lets in nothing bad."""
        if not attribute.ordered:
            for symbol, perceptions in enumerate(attribute.showing):
                if perceptions & good and not perceptions & bad:
                    symbols |= 1 << symbol
            return symbols
        first, last = ends(symbols)
        for outwards in (range(first - 1, -1, -1), range(last + 1, len(attribute.showing))):
            for symbol in outwards:
                if attribute.showing[symbol] & bad:
                    break
                if attribute.showing[symbol] & good:
                    first, last = min(first, symbol), max(last, symbol)
        return span(first, last)

    def _loosen(self, tests: Tests, good: int, bad: int, random: Random, widen: bool) -> None:
        """In a random order, drop each test that shuts out nothing bad. With `widen`, widen each of the others."""
        for attribute in random.sample(list(tests), len(tests)):
            passing_others = self.all_perceptions
            for other, symbols in tests.items():
                if other != attribute:
                    passing_others &= self.passing(other, symbols)
            if not passing_others & bad:
                del tests[attribute]
            elif widen:
                tests[attribute] = self._widest(
                    self.attributes[attribute], tests[attribute], passing_others & good, passing_others & bad
                )

    def grow(self, example: int, choice: int, good: int, bad: int, random: Random) -> Draft:
        """A rule that matches the `example` perception, much else that is `good`, and nothing that is `bad`."""
        separating = self._separating_attributes(example, good, bad, random)
        tests = {attribute: 1 << self.symbol(attribute, example) for attribute in separating}
        if random.random() < _CHANCE_TO_DROP_FIRST:
            self._loosen(tests, good, bad, random, widen=False)
        self._loosen(tests, good, bad, random, widen=True)
        return self.draft(tests, choice)
