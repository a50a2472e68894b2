"""Where each value lies in a raw observation, as Python for an exported module."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from alcs_db.environments.gymnasium.cutting import random_observations
from alcs_db.environments.gymnasium.spaces import ARRAYS, parts_of, without_mask
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import EnvironmentSpec


def _item(path: str, key: Any) -> str:
    """The expression for an item of what `path` gives. An exported module can only spell keys of plain types."""
    if type(key) not in (str, int, bool):
        raise InputError(f"its observations have the key {key!r}, which only their own code knows.")
    return f"{path}[{key!r}]"


def _lookups(space: spaces.Space[Any] | None, value: Any, path: str) -> Iterator[str]:
    """An expression for each value within `path`, in the order that `spaces.flattener` gives the values."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for key, part in parts_of(space):
            yield from _lookups(part, value[key], _item(path, key))
    elif isinstance(space, ARRAYS) or isinstance(value, np.ndarray):
        yield from (path + "".join(f"[{index}]" for index in indices) for indices in np.ndindex(np.shape(value)))
    elif dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        for name in sorted(getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]):
            yield from _lookups(None, getattr(value, name), f"{path}.{name}")
    elif isinstance(value, Mapping | Sequence) and not isinstance(value, str | bytes):
        for key in sorted(value, key=str) if isinstance(value, Mapping) else range(len(value)):
            yield from _lookups(None, value[key], _item(path, key))
    else:
        yield path


def lookups_in(env: gymnasium.Env[Any, Any], spec: EnvironmentSpec) -> list[str]:
    """An expression in `observation` for each value, before any split."""
    space = without_mask(getattr(env, "observation_space", gymnasium.Space()), spec)
    return list(_lookups(space, next(random_observations(env, spec)), "observation"))
