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

_MOST_LISTED = 1024
_RESERVED = {WILDCARD: f"\\{WILDCARD}", "": "(empty)"}


class Extent(NamedTuple):
    """The values of one attribute."""

    low: float = -math.inf
    high: float = math.inf
    whole: bool = True
    box: bool = False  # so it can be cut into bins
    text: bool = False  # so anything can be a symbol
    name: str | None = None
    in_picture: bool = False  # of an array with rows and columns


def symbol_of(value: Any) -> str:
    """A symbol is its own symbol. Raises ValueError for what cannot be one, such as a fraction."""
    if not isinstance(value, Real | np.bool_ | Enum | str | bytes | None):
        raise ValueError
    text = exact_text(value)
    return _RESERVED.get(text, text)


def value_text(symbol: str) -> str:
    """The text that a symbol stands for."""
    return next((text for text, own in _RESERVED.items() if own == symbol), symbol)


class OpenAlphabet(Sequence[str]):
    """The symbols that an attribute has shown so far, in that order. `in` says whether it could show one."""

    def __init__(self, extent: Extent, symbols: Sequence[str] = ()) -> None:
        self.extent, self._symbols = extent, list(symbols)
        self._positions = {symbol: at for at, symbol in enumerate(symbols)}

    def __len__(self) -> int:
        return len(self._symbols)

    def __getitem__(self, at: Any) -> Any:
        return self._symbols[at]

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols)

    def __contains__(self, symbol: Any) -> bool:
        try:
            return self.extent.text or (
                str(int(symbol)) == symbol and self.extent.low <= int(symbol) <= self.extent.high
            )
        except ValueError:
            return False

    def __repr__(self) -> str:
        low, high = self.extent[:2]
        return (
            "any text"
            if self.extent.text
            else "a whole number" + f" from {low:.0f} to {high:.0f}" * (high - low < math.inf)
        )

    def position(self, symbol: str) -> int:
        """Raises KeyError for a symbol that it cannot show."""
        if (symbol := _RESERVED.get(symbol, symbol)) not in self._positions:
            if symbol not in self:
                raise KeyError(symbol)
            self._positions[symbol] = len(self._symbols)
            self._symbols.append(symbol)
        return self._positions[symbol]


class Scale(dict[Any, int]):
    """From each value of an attribute to its position in the `alphabet`. Most steps are then one lookup."""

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
            self.update({value: at for at, value in enumerate(values)})

    def __missing__(self, value: Any) -> int:
        if self.cuts is not None and value == value:  # which NaN is not
            return bisect_right(self.cuts, value)
        if not isinstance(self.alphabet, OpenAlphabet):
            raise KeyError(value)
        return self.setdefault(value, self.alphabet.position(symbol_of(value)))


def which_are_cut(found: Sequence[Extent], bins: int) -> list[bool]:
    """The attributes that so many bins are for. Whole numbers are symbols, unless the bins can only mean them too."""
    real, boxes = [not extent.whole for extent in found], [extent.box for extent in found]
    return boxes if bins and (bins == sum(boxes) or not any(real)) else real


def split_of(split: Split) -> dict[str, int]:
    if not isinstance(split, str):
        return dict(split)
    parts = [[word.strip() for word in part.split("=")] for part in split.split(",")]
    readable = all(len(part) == 2 and part[0] and re.fullmatch(r"\d{1,18}", part[1]) for part in parts)
    if not readable or len(dict(parts)) < len(parts):
        raise InputError(f"Cannot read the split {split!r}. Give each attribute once, with its size: row=5,column=5.")
    return {name: int(size) for name, size in parts}


def split_extents(split: Mapping[str, int], found: Sequence[Extent]) -> list[Extent]:
    if len(found) != 1 or not found[0].whole:
        raise InputError("a split is for an observation that is one whole number.")
    values, size = found[0].high - found[0].low + 1, math.prod(split.values())
    if not found[0].box and size != values < math.inf:
        raise InputError(f"it shows {values:,.0f} values, but the sizes of the split multiply to {size:,}.")
    return [Extent(0, size - 1, name=name) for name, size in split.items()]


def digits_of(number: Any, split: Mapping[str, int]) -> list[Any]:
    """Of a number, or of an array of them. The first digit is out of range if the number is."""
    digits = []
    for size in list(split.values())[:0:-1]:
        number, digit = divmod(number, size)
        digits.append(digit)
    return [number, *reversed(digits)]
