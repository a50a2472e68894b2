"""The attributes that a user's learner adds, as JSON for a checkpoint. A pickle would run code when it is read."""

import dataclasses
import inspect
import math
import random
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

import numpy as np

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, Counter, OrderedDict, defaultdict)}
_NUMERIC_KINDS = "biuf"  # NumPy's letters for booleans, signed and unsigned integers, and floats


def _is_record(kind: Any) -> bool:
    """Whether this is the class of a dataclass or a named tuple."""
    return inspect.isclass(kind) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))


def record_types(learner: type) -> dict[str, type]:
    """The named tuples and dataclasses that a user's class defines, or that its methods can name.

    Reading a checkpoint makes objects of no other class of the user's.
    """
    candidates: list[Any] = []
    for base in learner.__mro__:
        if base.__module__.startswith("alcs_db."):
            continue
        for member in vars(base).values():
            if inspect.isfunction(member):
                candidates.extend(member.__globals__.values())
            else:
                candidates.append(member)
    return {kind.__name__: kind for kind in candidates if _is_record(kind)}


def encoded(value: Any) -> Any:
    """A value as JSON. Anything but a plain value becomes a list that starts with the name of its kind.

    Raises TypeError for a kind that has no form here.
    """
    kind = type(value)
    if value is None or kind in (bool, int, str):
        return value
    if kind is float:
        return value if math.isfinite(value) else ["float", str(value)]
    if kind in _COLLECTIONS.values():
        return [kind.__name__, *map(encoded, value)]
    if kind is deque:
        return ["deque", value.maxlen, *map(encoded, value)]
    if kind in _MAPPINGS.values():
        return [kind.__name__, *([encoded(key), encoded(part)] for key, part in value.items())]
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _NUMERIC_KINDS:
        return ["array", value.dtype.str, value.shape, *map(encoded, value.ravel().tolist())]
    if kind is np.random.Generator and isinstance(value.bit_generator, np.random.PCG64):
        return ["Generator", value.bit_generator.state]
    if kind is random.Random:
        return ["Random", encoded(value.getstate())]
    if _is_record(kind):
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return ["record", kind.__name__, {name: encoded(getattr(value, name)) for name in names}]
    raise TypeError(kind)


def _decoded_record(kind: Any, fields: dict[str, Any]) -> Any:
    """A dataclass is filled without its `__init__`, which need not take every field."""
    if issubclass(kind, tuple):
        return kind(**fields)
    record = object.__new__(kind)
    for field in dataclasses.fields(kind):
        object.__setattr__(record, field.name, fields[field.name])
    return record


def _decoded_mapping(kind: str, pairs: list[Any], records: dict[str, type], fresh: Any) -> Any:
    mapping = defaultdict(fresh.default_factory) if kind == "defaultdict" else _MAPPINGS[kind]()
    for saved_key, saved_value in pairs:
        key = decoded(saved_key, records)
        fresh_value = None
        if kind == "defaultdict":
            fresh_value = mapping[key]
        elif isinstance(fresh, dict):
            fresh_value = fresh.get(key)
        mapping[key] = decoded(saved_value, records, fresh_value)
    return mapping


def decoded(saved: Any, records: dict[str, type], fresh: Any = None) -> Any:
    """The value that `encoded` was given.

    Args:
        saved: What `encoded` gave.
        records: The classes that may be made, as `record_types` gives them.
        fresh: The same attribute of a new learner. A defaultdict takes its factory from there, since that is code.
    """
    match saved:
        case ["float", text]:
            return float(text)
        case ["deque", maxlen, *parts]:
            return deque((decoded(part, records) for part in parts), maxlen)
        case ["array", dtype, shape, *parts] if np.dtype(dtype).kind in _NUMERIC_KINDS:
            array = np.array([decoded(part, records) for part in parts], dtype).reshape(shape)
            return array if array.ndim else array[()]  # one of no dimensions was a NumPy scalar
        case ["Generator", state]:
            generator = np.random.default_rng()
            generator.bit_generator.state = state
            return generator
        case ["Random", state]:
            source = random.Random()
            source.setstate(decoded(state, records))
            return source
        case ["record", name, fields]:
            return _decoded_record(records[name], {field: decoded(part, records) for field, part in fields.items()})
        case [kind, *pairs] if kind in _MAPPINGS:
            return _decoded_mapping(kind, pairs, records, fresh)
        case [kind, *parts]:
            return _COLLECTIONS[kind](decoded(part, records) for part in parts)
    return saved
