"""Gymnasium wrappers that give an environment the form that the learners need."""

import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from itertools import islice, product
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from alcs_db.environments.gymnasium.spaces import parts_of
from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_ACTIONS


class WithResetOptions(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Gives the same options to every `reset`."""

    def __init__(self, env: gymnasium.Env[Any, Any], options: Mapping[str, Any]) -> None:
        super().__init__(env)
        self._options = dict(options)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Reset with a copy of the options, since an environment may take them out of its dictionary."""
        return self.env.reset(seed=seed, options=deepcopy(self._options) | (options or {}))


def has_parts(space: Any) -> bool:
    """Whether an action is several discrete choices at once."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return all(isinstance(part, spaces.Discrete) or has_parts(part) for _, part in parts_of(space))
    return isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary)


def _ranges(space: Any) -> Iterator[range]:
    """The values of each part of an action."""
    if isinstance(space, spaces.Discrete):
        yield range(space.start, space.start + space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        yield from map(range, space.start.flat, (space.start + space.nvec).flat)
    elif isinstance(space, spaces.MultiBinary):
        yield from [range(2)] * math.prod(space.shape)
    else:
        yield from (values for _, part in parts_of(space) for values in _ranges(part))


def _assembled(space: Any, values: Iterator[int]) -> Any:
    """An action of the space, made from as many of the `values` as it has parts."""
    if isinstance(space, spaces.Discrete):
        return next(values)
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = {key: _assembled(part, values) for key, part in parts_of(space)}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    return np.array(list(islice(values, math.prod(space.shape))), space.dtype).reshape(space.shape)


class CombinedActions(gymnasium.ActionWrapper[Any, int, Any]):
    """An action for each combination of the parts' values, with the last part varying fastest."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        ranges = list(_ranges(env.action_space))
        self.sizes = list(map(len, ranges))
        if (count := math.prod(self.sizes)) > MAX_ACTIONS:
            raise InputError(f"the parts of its actions have {count:,} combinations; the limit is {MAX_ACTIONS:,}.")
        self.combinations = list(product(*ranges))
        self.action_space = spaces.Discrete(count)  # type: ignore[assignment]

    @property
    def part_names(self) -> list[str] | None:
        """The names of the parts, if the actions are a Dict with one part under each key."""
        space = self.env.action_space
        return list(map(str, space)) if isinstance(space, spaces.Dict) and len(space) == len(self.sizes) else None

    def action(self, action: int) -> Any:
        return _assembled(self.env.action_space, iter(self.combinations[action]))
