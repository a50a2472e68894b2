"""Conditions over a model's perceptions. A set of perceptions, or of one attribute's symbols, is the bits of an int."""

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


class Draft(NamedTuple):
    """A rule during the search."""

    tests: Tests
    choice: int
    matched: int


def bits_of(flags: NDArray[Any]) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def members(bits: int) -> Iterator[int]:
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def span(first: int, last: int) -> int:
    return (2 << last) - (1 << first)


def ends(symbols: int) -> tuple[int, int]:
    return (symbols & -symbols).bit_length() - 1, symbols.bit_length() - 1


@dataclass(frozen=True)
class Attribute:
    number: int
    symbols: Sequence[str]  # those that were met
    ordered: bool  # so a test is a range
    showing: Sequence[int]  # the perceptions with each symbol

    @property
    def every(self) -> int:
        return span(0, len(self.symbols) - 1)


class Conditions:
    def __init__(self, perceptions: Sequence[Perception], ordered: Sequence[bool]) -> None:
        """An attribute is left out if it never varies, or tells perceptions apart just as an earlier one does."""
        self.size, self.everything = len(perceptions), span(0, len(perceptions) - 1)
        distinct: dict[tuple[int, ...], tuple[Attribute, list[int]]] = {}
        for number, column in enumerate(zip(*perceptions, strict=True)):
            symbols = sorted(set(column), key=interval_of if ordered[number] else natural_order)
            position = {symbol: at for at, symbol in enumerate(symbols)}
            seen = np.array([position[symbol] for symbol in column])
            showing = [bits_of(seen == at) for at in range(len(symbols))]
            if symbols[1:]:
                key = ordered[number], *(showing if ordered[number] else sorted(showing))
                distinct.setdefault(key, (Attribute(number, symbols, ordered[number], showing), seen.tolist()))
        self.attributes = [attribute for attribute, _ in distinct.values()]
        self._seen = [seen for _, seen in distinct.values()]
        self.growing_cost = 30 + len(self.attributes) * (6 + self.size / 150)  # of `around`, as a model counts effort
        self.passing = lru_cache(maxsize=10**8 // (1000 + self.size))(self._passing)

    def _passing(self, attribute: int, symbols: int) -> int:
        return sum(self.attributes[attribute].showing[symbol] for symbol in members(symbols))

    def symbol(self, attribute: int, perception: int) -> int:
        return self._seen[attribute][perception]

    def flags(self, perceptions: int) -> NDArray[np.uint8]:
        packed = np.frombuffer(perceptions.to_bytes(-(-self.size // 8), "little"), np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little")

    def flags_of(self, sets: Sequence[int]) -> NDArray[np.uint8]:
        """A row of `flags` for each of the sets."""
        packed = np.frombuffer(b"".join([own.to_bytes(-(-self.size // 8), "little") for own in sets]), np.uint8)
        return np.unpackbits(packed.reshape(len(sets), -1), axis=1, count=self.size, bitorder="little")

    def any_of(self, perceptions: int, random: Random) -> int:
        """Those after a long gap are likelier, which a search can bear."""
        skipped = random.randrange(perceptions.bit_length())
        return skipped + ends(perceptions >> skipped)[0]

    def draft(self, tests: Tests, choice: int) -> Draft:
        tests, matched = {at: own for at, own in tests.items() if own != self.attributes[at].every}, self.everything
        for attribute, symbols in tests.items():
            matched &= self.passing(attribute, symbols)
        return Draft(tests, choice, matched)

    def _narrowed(self, seed: int, good: int, bad: int, random: Random) -> list[int]:
        """Attributes whose symbols at the seed shut out all that is bad, and with luck little that is good."""
        open_ones = {at: one.showing[self.symbol(at, seed)] for at, one in enumerate(self.attributes)}
        taken, whim = [], random.choice((0.1, 1, 10))
        while bad:
            goods, bads, scores = good.bit_count(), bad.bit_count(), {}
            for at, same in list(open_ones.items()):
                if (left := (bad & same).bit_count()) == bads:
                    del open_ones[at]
                else:
                    scores[at] = (good & same).bit_count() / goods - left / bads + whim * random.random()
            taken.append(max(scores, key=scores.__getitem__))
            good, bad = good & open_ones[taken[-1]], bad & open_ones[taken[-1]]
        return taken

    def _widest(self, at: int, symbols: int, good: int, bad: int) -> int:
        """The test with every further symbol that gains something good, and lets in nothing bad."""
        attribute = self.attributes[at]
        if not attribute.ordered:
            return symbols | sum(1 << s for s, own in enumerate(attribute.showing) if own & good and not own & bad)
        first, last = ends(symbols)
        for way in (range(first - 1, -1, -1), range(last + 1, len(attribute.showing))):
            for symbol in way:
                if attribute.showing[symbol] & bad:
                    break
                if attribute.showing[symbol] & good:
                    first, last = min(first, symbol), max(last, symbol)
        return span(first, last)

    def around(self, seed: int, choice: int, good: int, bad: int, random: Random) -> Draft:
        """A rule that matches the seed, much else that is `good`, and nothing that is `bad`."""
        tests = {at: 1 << self.symbol(at, seed) for at in self._narrowed(seed, good, bad, random)}
        for widening in (False, True) if random.random() < 0.5 else (True,):
            for at in random.sample(list(tests), len(tests)):
                others = self.everything
                for other, symbols in tests.items():
                    others &= self.passing(other, symbols) if other != at else -1
                if not others & bad:
                    del tests[at]
                elif widening:
                    tests[at] = self._widest(at, tests[at], others & good, others & bad)
        return self.draft(tests, choice)
