"""Gymnasium observations as attributes and symbols.

A `Shape` flattens an observation into one raw value for each attribute, and `Symbols` turns those values into symbols.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import partial
from numbers import Real
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from alcs_db.environments.environment import Observation
from alcs_db.environments.symbols import Extent, Scale, digits_of, split_extents, symbol_of, which_are_cut
from alcs_db.errors import InputError, SimulatorError
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.limits import MAX_ATTRIBUTES

MASK = "action_mask"
Flattener = Callable[[Any], list[Any]]

ARRAYS = (spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
_UNREADABLE = (ValueError, TypeError, LookupError, OverflowError)


def _part_name(name: str | None, key: Any) -> str:
    """The name of a part of something that may have a `name`: name.key for a key, and name[2] for a position."""
    if not isinstance(key, str):
        return f"{name or ''}[{key}]"
    return key if name is None else f"{name}.{key}"


def _leaves(value: Any, name: str | None = None) -> Iterator[tuple[str | None, Any]]:
    """The values of an observation whose space says nothing of them, each with its name."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, np.ndarray | np.generic):
        value = value.ravel().tolist() if value.ndim else value.item()
    if isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from _leaves(value[key], _part_name(name, str(key)))
    elif isinstance(value, Sequence) and not isinstance(value, str | bytes):
        for position, part in enumerate(value):
            yield from _leaves(part, name and _part_name(name, position))
    else:
        yield name, value


def _extent_of_value(name: str | None, value: Any) -> Extent:
    """The extent of an attribute of which only one value is known."""
    if isinstance(value, Real):
        return Extent(whole=float(value).is_integer(), box=True, text=True, name=name)
    try:
        symbol_of(value)
    except ValueError:
        raise InputError(
            f"its observations hold a value of type {type(value).__name__}, which is no number or text."
        ) from None
    return Extent(text=True, name=name)


def _array_extents(space: Any) -> Iterator[Extent]:
    """The extent of each element of one of the ARRAYS."""
    if isinstance(space, spaces.MultiDiscrete):
        yield from (
            Extent(int(low), int(low + n - 1)) for low, n in zip(space.start.flat, space.nvec.flat, strict=True)
        )
    elif isinstance(space, spaces.MultiBinary):
        yield from [Extent(0, 1)] * int(np.prod(space.shape))
    else:
        whole = not np.issubdtype(space.low.dtype, np.floating)
        lows = np.where(space.bounded_below, space.low, -np.inf).flat
        highs = np.where(space.bounded_above, space.high, np.inf).flat
        yield from (Extent(float(low), float(high), whole, box=True) for low, high in zip(lows, highs, strict=True))


def parts_of(space: Any) -> Any:
    """The parts of a Dict or a Tuple, each with its key or position."""
    return space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)


def _check_one_length(parts: Sequence[spaces.Space[Any]]) -> None:
    """Refuse a OneOf whose parts differ in length, since they take turns to fill the same attributes."""
    lengths = {len(_flatten_anything(part.sample())) for part in deepcopy(parts)}
    if len(lengths) > 1:
        raise InputError(
            f"the parts of its OneOf have {' or '.join(map(str, sorted(lengths)))} values, "
            "but every observation must have the same attributes."
        )


def _extents(space: spaces.Space[Any], example: Callable[[], Any], name: str | None) -> Iterator[Extent]:
    """The extent of each attribute of a space. Where the space does not say, an `example` observation does."""
    if isinstance(space, spaces.Discrete):
        yield Extent(int(space.start), int(space.start + space.n - 1), name=name)
    elif isinstance(space, spaces.Text):
        yield Extent(text=True, name=name)
    elif isinstance(space, ARRAYS):
        if (size := int(np.prod(space.shape))) > MAX_ATTRIBUTES:
            raise InputError(f"the observation has {size:,} attributes; the limit is {MAX_ATTRIBUTES}.")
        for index, extent in zip(np.ndindex(space.shape), _array_extents(space), strict=True):
            element_name = name and (f"{name}[{','.join(map(str, index))}]" if size > 1 else name)
            yield extent._replace(name=element_name, in_picture=size > max(space.shape, default=1))
    elif isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in parts_of(space):
            part_name = _part_name(name, key) if name or isinstance(key, str) else None
            yield from _extents(part, lambda key=key: example()[key], part_name)  # type: ignore[misc]
    elif isinstance(space, spaces.Sequence | spaces.Graph):
        raise InputError(f"observations of type {type(space).__name__} vary in length, so they have no attributes.")
    else:
        if isinstance(space, spaces.OneOf):
            _check_one_length(space.spaces)
        yield from (_extent_of_value(*leaf) for leaf in _leaves(example(), name))


def _flatten_number(observation: Any) -> list[Any]:
    return [observation.item() if type(observation) is np.ndarray else observation]


def _flatten_array(observation: Any) -> Any:
    return np.asarray(observation).ravel().tolist()


def _flatten_parts(parts: Sequence[tuple[Any, Flattener]], observation: Any) -> list[Any]:
    return [value for key, flatten in parts for value in flatten(observation[key])]


def _flatten_anything(observation: Any) -> list[Any]:
    return [value for _, value in _leaves(observation)]


def flattener(space: spaces.Space[Any]) -> Flattener:
    """The function that gives an observation's values, one per attribute. It saves looking at the space every step."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return partial(_flatten_parts, [(key, flattener(part)) for key, part in parts_of(space)])
    if isinstance(space, spaces.Discrete):
        return _flatten_number
    return _flatten_array if isinstance(space, ARRAYS) else _flatten_anything


def fits(space: spaces.Space[Any], observation: Any) -> bool:
    """Whether the space is right about the shape of an observation, and about where its numbers are."""
    try:
        pairs = zip(_extents(space, lambda: observation, None), flattener(space)(observation), strict=True)
        return all(extent.text or isinstance(value, Real) for extent, value in pairs)
    except _UNREADABLE:
        return False


def without_mask(space: spaces.Space[Any], spec: EnvironmentSpec) -> spaces.Space[Any]:
    """The space without its action mask, which is no attribute where it is honoured."""
    if spec.action_mask and isinstance(space, spaces.Dict):
        return spaces.Dict([(key, part) for key, part in space.spaces.items() if key != MASK])
    return space


class Shape:
    """The attributes of observations. `example` gives one, and is called only where the space says too little."""

    def __init__(self, space: spaces.Space[Any], example: Callable[[], Any], spec: EnvironmentSpec) -> None:
        self._space, self._split = without_mask(space, spec), spec.split
        self.extents, self._flatten = list(_extents(self._space, example, None)), flattener(self._space)
        if len(self.extents) > MAX_ATTRIBUTES:
            raise InputError(f"the observation has {len(self.extents):,} attributes; the limit is {MAX_ATTRIBUTES}.")
        if spec.split:
            self.extents = split_extents(spec.split, self.extents)

    @property
    def names(self) -> list[str] | None:
        """The attributes' names, unless the space names none of them."""
        names = [extent.name for extent in self.extents]
        return [name or f"attribute {position}" for position, name in enumerate(names)] if any(names) else None

    def values(self, observation: Any) -> list[Any]:
        """The raw value of each attribute in an observation."""
        values = self._flatten(observation)
        if self._split:
            [number] = values
            return digits_of(int(symbol_of(number)) - int(getattr(self._space, "start", 0)), self._split)
        return values


class Symbols:
    """The alphabets of observations of some shape, and their reader."""

    def __init__(self, shape: Shape, bins: Sequence[Sequence[float]]) -> None:
        is_cut = which_are_cut(shape.extents, len(bins))
        if not bins and any(is_cut):
            raise InputError(f"it has {sum(is_cut)} continuous values. Say how to cut them, such as --bins 6.")
        if len(bins) != sum(is_cut):
            raise InputError("the recorded bins do not fit its observations.")
        remaining_bins = iter(bins)
        self._shape = shape
        self._scales = [
            Scale(extent, next(remaining_bins) if has_bins else None)
            for extent, has_bins in zip(shape.extents, is_cut, strict=True)
        ]
        self.alphabets = [scale.alphabet for scale in self._scales]

    def read(self, observation: Any) -> Observation:
        """The positions of the symbols of a raw observation."""
        try:
            if len(values := self._shape.values(observation)) != len(self._scales):
                raise ValueError
            return tuple(map(getitem, self._scales, values))
        except _UNREADABLE:
            # Numbers that the space does not describe were taken to be whole, if the first observation's were.
            has_guessed_numbers = any(extent.text and extent.box for extent in self._shape.extents)
            advice = " Where that has fractions, cut them with --bins." if has_guessed_numbers else ""
            raise SimulatorError(f"The observation {observation!r} is outside the observation space.{advice}") from None
