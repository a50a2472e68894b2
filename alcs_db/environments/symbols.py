"""From an attribute's values to its symbols: listed beforehand, cut into bins, or found as they turn up."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.values import exact_text
from alcs_db.errors import InputError
from alcs_db.rules.text import WILDCARD

Split = str | Mapping[str, int]

_MOST_LISTED = 1024  # An attribute with more values than this gets its symbols as they turn up.
# These texts cannot stand in a rule as they are, so they have other symbols.
_RESERVED = {WILDCARD: f"\\{WILDCARD}", "": "(empty)"}


class Extent(NamedTuple):
    """The values that one attribute can have."""

    low: float = -math.inf
    high: float = math.inf
    whole: bool = True  # whether its numbers are all whole
    box: bool = False  # whether it is a quantity, as in Gymnasium's Box, and so can be cut into bins
    text: bool = False  # whether any text can be one of its symbols
    name: str | None = None
    in_picture: bool = False  # whether it is a cell of an array with rows and columns


def symbol_of(value: Any) -> str:
    """The symbol of a value. Raises ValueError for what cannot have one, such as a fraction.

    Given a symbol, it gives that symbol back.
    """
    if not isinstance(value, Real | np.bool_ | Enum | str | bytes | None):
        raise ValueError
    text = exact_text(value)
    return _RESERVED.get(text, text)


def value_text(symbol: str) -> str:
    """The text that a symbol stands for."""
    return next((text for text, escaped in _RESERVED.items() if escaped == symbol), symbol)


class OpenAlphabet(Sequence[str]):
    """An alphabet that grows: the symbols that an attribute has shown so far, in that order.

    `symbol in alphabet` says whether the attribute could show the symbol, and not whether it has.
    """

    def __init__(self, extent: Extent, symbols: Sequence[str] = ()) -> None:
        self.extent, self._symbols = extent, list(symbols)
        self._positions = {symbol: position for position, symbol in enumerate(symbols)}

    def __len__(self) -> int:
        return len(self._symbols)

    def __getitem__(self, position: Any) -> Any:
        return self._symbols[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols)

    def __contains__(self, symbol: Any) -> bool:
        if self.extent.text:
            return True
        try:
            number = int(symbol)
        except ValueError:
            return False
        return str(number) == symbol and self.extent.low <= number <= self.extent.high

    def __repr__(self) -> str:
        if self.extent.text:
            return "any text"
        if self.extent.high - self.extent.low < math.inf:
            return f"a whole number from {self.extent.low:.0f} to {self.extent.high:.0f}"
        return "a whole number"

    def position(self, symbol: str) -> int:
        """The position of a symbol, which is added if it is new. Raises KeyError if it is outside the extent."""
        if (symbol := _RESERVED.get(symbol, symbol)) not in self._positions:
            if symbol not in self:
                raise KeyError(symbol)
            self._positions[symbol] = len(self._symbols)
            self._symbols.append(symbol)
        return self._positions[symbol]


class Scale(dict[Any, int]):
    """A dictionary from each raw value of an attribute to the position of its symbol in the `alphabet`.

    Most values then cost one lookup. `__missing__` handles those that fall into bins, and those that are new.
    """

    def __init__(self, extent: Extent, cuts: Sequence[float] | None = None) -> None:
        self.extent, self.cuts = extent, cuts
        self.alphabet: Sequence[str]
        if cuts is not None:
            self.alphabet = interval_symbols(cuts)
        elif extent.box or extent.high - extent.low >= _MOST_LISTED:
            self.alphabet = OpenAlphabet(extent)
        else:
            values = range(int(extent.low), int(extent.high) + 1)
            self.alphabet = list(map(str, values))
            self.update({value: position for position, value in enumerate(values)})

    def __missing__(self, value: Any) -> int:
        if self.cuts is not None and value == value:  # NaN differs from itself, and has no bin.
            return bisect_right(self.cuts, value)
        if not isinstance(self.alphabet, OpenAlphabet):
            raise KeyError(value)
        return self.setdefault(value, self.alphabet.position(symbol_of(value)))


def which_are_cut(extents: Sequence[Extent], entry_count: int) -> list[bool]:
    """For each attribute, whether the user's bins, which have so many entries, are meant for it.

    Bins are for real values, and whole numbers are symbols as they stand. But whole quantities are cut too if there is
    an entry for every quantity, or if there are no real values that the bins could be for.
    """
    is_real = [not extent.whole for extent in extents]
    is_quantity = [extent.box for extent in extents]
    cuts_all_quantities = entry_count and (entry_count == sum(is_quantity) or not any(is_real))
    return is_quantity if cuts_all_quantities else is_real


def split_of(split: Split) -> dict[str, int]:
    """The size of each attribute of a split, which may be written as "row=5,column=5"."""
    if not isinstance(split, str):
        return dict(split)
    parts = [[word.strip() for word in part.split("=")] for part in split.split(",")]
    readable = all(len(part) == 2 and part[0] and re.fullmatch(r"\d{1,18}", part[1]) for part in parts)
    if not readable or len(dict(parts)) < len(parts):
        raise InputError(f"Cannot read the split {split!r}. Give each attribute once, with its size: row=5,column=5.")
    return {name: int(size) for name, size in parts}


def split_extents(split: Mapping[str, int], extents: Sequence[Extent]) -> list[Extent]:
    """The extents of the attributes into which an observation of one whole number is split."""
    if len(extents) != 1 or not extents[0].whole:
        raise InputError("a split is for an observation that is one whole number.")
    [extent] = extents
    value_count, product = extent.high - extent.low + 1, math.prod(split.values())
    if not extent.box and value_count < math.inf and product != value_count:
        raise InputError(f"it shows {value_count:,.0f} values, but the sizes of the split multiply to {product:,}.")
    return [Extent(0, size - 1, name=name) for name, size in split.items()]


def digits_of(number: Any, split: Mapping[str, int]) -> list[Any]:
    """The value of each attribute of a split, for a number or an array of numbers. The last varies fastest.

    If the number is out of range, so is the first digit.
    """
    digits = []
    for size in reversed(list(split.values())[1:]):
        number, digit = divmod(number, size)
        digits.append(digit)
    return [number, *reversed(digits)]
