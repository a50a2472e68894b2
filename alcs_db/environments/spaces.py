"""Gymnasium observations as attributes and symbols."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Observation
from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_ATTRIBUTES, MAX_SYMBOLS

Extent = range | tuple[float, float]  # a discrete attribute's values, or a continuous one's bounds


def _extents(space: spaces.Space[Any]) -> Iterator[Extent]:
    if isinstance(space, spaces.Discrete):
        yield range(int(space.start), int(space.start + space.n))
    elif isinstance(space, spaces.MultiDiscrete):
        yield from (range(start, start + n) for start, n in zip(space.start.flat, space.nvec.flat, strict=True))
    elif isinstance(space, spaces.MultiBinary):
        yield from [range(2)] * int(np.prod(space.shape))
    elif isinstance(space, spaces.Box):
        yield from zip(map(float, space.low.flat), map(float, space.high.flat), strict=True)
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        for part in space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces:
            yield from _extents(part)
    else:
        raise InputError(f"Observations of type {type(space).__name__} cannot be read as attributes.")


def extents(space: spaces.Space[Any]) -> list[Extent]:
    found = list(_extents(space))
    symbols = sum(len(extent) for extent in found if isinstance(extent, range))
    if len(found) > MAX_ATTRIBUTES or symbols > MAX_SYMBOLS:
        raise InputError(
            f"The observation has {len(found):,} attributes and {symbols:,} symbols; "
            f"the limits are {MAX_ATTRIBUTES} and {MAX_SYMBOLS:,}."
        )
    return found


def flattener(space: spaces.Space[Any]) -> Callable[[Any], list[Any]]:
    """A function from an observation to its values, one per attribute."""
    if isinstance(space, spaces.Discrete):
        return lambda observation: [observation]
    if isinstance(space, spaces.Tuple | spaces.Dict):
        keys: Any = space.spaces if isinstance(space, spaces.Dict) else range(len(space.spaces))
        parts = [(key, flattener(space[key])) for key in keys]
        return lambda observation: [value for key, flatten in parts for value in flatten(observation[key])]
    return lambda observation: np.asarray(observation).ravel().tolist()


class Symbols:
    """The alphabets of an observation space, and a reader of its observations."""

    def __init__(self, space: spaces.Space[Any], bins: Sequence[Sequence[float]]) -> None:
        self._flatten, found, unused = flattener(space), extents(space), list(bins)
        if len(bins) != sum(not isinstance(extent, range) for extent in found):
            raise InputError("The recorded bins do not fit this environment's observations.")
        self._scales = [extent if isinstance(extent, range) else unused.pop(0) for extent in found]
        self.alphabets = [
            list(map(str, scale)) if isinstance(scale, range) else interval_symbols(scale) for scale in self._scales
        ]

    def read(self, observation: Any) -> Observation:
        try:
            positions = []
            for scale, value in zip(self._scales, self._flatten(observation), strict=True):
                if value != value:
                    raise ValueError
                positions.append(scale.index(int(value)) if type(scale) is range else bisect_right(scale, value))
        except (ValueError, TypeError, LookupError):
            raise InputError(f"The observation {observation!r} is outside the observation space.") from None
        return tuple(positions)
