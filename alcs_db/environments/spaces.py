"""Gymnasium observations as attributes and symbols."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Observation
from alcs_db.errors import InputError, SimulatorError
from alcs_db.rules.limits import MAX_ATTRIBUTES, MAX_SYMBOLS


class Extent(NamedTuple):
    """The values of one attribute."""

    low: float
    high: float
    whole: bool = True
    box: bool = False  # so it can be cut into bins

    @property
    def size(self) -> float:
        return self.high - self.low + 1 if self.whole else np.inf


def _extents(space: spaces.Space[Any]) -> Iterator[Extent]:
    if isinstance(space, spaces.Discrete):
        yield Extent(int(space.start), int(space.start + space.n - 1))
    elif isinstance(space, spaces.MultiDiscrete):
        yield from (
            Extent(int(low), int(low + n - 1)) for low, n in zip(space.start.flat, space.nvec.flat, strict=True)
        )
    elif isinstance(space, spaces.MultiBinary):
        yield from [Extent(0, 1)] * int(np.prod(space.shape))
    elif isinstance(space, spaces.Box):
        whole = not np.issubdtype(space.low.dtype, np.floating)
        lows = np.where(space.bounded_below, space.low, -np.inf).flat
        highs = np.where(space.bounded_above, space.high, np.inf).flat
        yield from (Extent(float(low), float(high), whole, True) for low, high in zip(lows, highs, strict=True))
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from _extents(part)
    else:
        raise InputError(f"observations of type {type(space).__name__} cannot be read as attributes.")


def extents(space: spaces.Space[Any]) -> list[Extent]:
    if len(found := list(_extents(space))) > MAX_ATTRIBUTES:
        raise InputError(f"the observation has {len(found):,} attributes; the limit is {MAX_ATTRIBUTES}.")
    return found


def which_are_cut(found: Sequence[Extent], bins: int) -> list[bool]:
    """The attributes that so many bins are for. Whole numbers are symbols, unless the bins can only mean them too."""
    real, boxes = [extent.box and extent.size > MAX_SYMBOLS for extent in found], [extent.box for extent in found]
    return boxes if bins and (bins == sum(boxes) or not any(real)) else real


def flatten(space: spaces.Space[Any], observation: Any) -> list[Any]:
    """An observation's values, one per attribute."""
    if isinstance(space, spaces.Discrete):
        return [observation]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts: Any = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return [value for key, part in parts for value in flatten(part, observation[key])]
    return list(np.asarray(observation).ravel().tolist())


class Symbols:
    """The alphabets of an observation space, and a reader of its observations."""

    def __init__(self, space: spaces.Space[Any], bins: Sequence[Sequence[float]]) -> None:
        self._space, found, unused = space, extents(space), list(bins)
        cut = which_are_cut(found, len(bins))
        if not bins and (real := sum(not extent.whole for extent in found)):
            raise InputError(f"it has {real} continuous values. Say how to cut them, such as --bins 6.")
        if bins and len(bins) != sum(cut):
            raise InputError("the recorded bins do not fit its observations.")
        symbols = sum(extent.size for extent, is_cut in zip(found, cut, strict=True) if not (bins and is_cut))
        if symbols > MAX_SYMBOLS:
            advice = " Narrow the Box, or cut it, as in --bins 6:0:12." * any(extent.box for extent in found)
            raise InputError(f"its observations can take more than the limit of {MAX_SYMBOLS:,} symbols.{advice}")
        self._scales = [
            unused.pop(0) if is_cut else range(int(extent.low), int(extent.high) + 1)
            for extent, is_cut in zip(found, cut, strict=True)
        ]
        self.alphabets = [
            list(map(str, scale)) if isinstance(scale, range) else interval_symbols(scale) for scale in self._scales
        ]

    def read(self, observation: Any) -> Observation:
        try:
            positions = []
            for scale, value in zip(self._scales, flatten(self._space, observation), strict=True):
                if value != (int(value) if type(scale) is range else value):  # a fraction, or NaN
                    raise ValueError
                positions.append(scale.index(int(value)) if type(scale) is range else bisect_right(scale, value))
        except (ValueError, TypeError, LookupError, OverflowError):
            raise SimulatorError(f"The observation {observation!r} is outside the observation space.") from None
        return tuple(positions)
