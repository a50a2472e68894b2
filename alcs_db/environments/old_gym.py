"""Environments of the old `gym` package, and any other object with `reset`, `step` and an action space.

Shimmy does not serve here. It refuses custom spaces, and most of this field's environments have one or misstate theirs.
"""

import inspect
import random
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from alcs_db.environments.spaces import fits
from alcs_db.errors import InputError

_GYMS_OWN_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")  # of gym 0.26, they break on older code


def _converted(space: Any) -> spaces.Space[Any]:
    if isinstance(space, spaces.Space):
        return space
    kinds: dict[str, Callable[[], spaces.Space[Any]]] = {
        "Discrete": lambda: spaces.Discrete(space.n, start=getattr(space, "start", 0)),
        "MultiDiscrete": lambda: spaces.MultiDiscrete(space.nvec),
        "MultiBinary": lambda: spaces.MultiBinary(space.n),
        "Box": lambda: spaces.Box(space.low, space.high, dtype=space.dtype.type),
        "Tuple": lambda: spaces.Tuple(map(_converted, space.spaces)),
        "Dict": lambda: spaces.Dict([(key, _converted(part)) for key, part in space.spaces.items()]),
    }
    return next((kinds[kind.__name__]() for kind in type(space).__mro__ if kind.__name__ in kinds), spaces.Space())


class OldEnv(gymnasium.Env[Any, Any]):
    def __init__(self, inner: Any) -> None:
        self.inner, self._takes_seed = inner, "seed" in inspect.signature(inner.reset).parameters
        self.action_space, space = _converted(inner.action_space), _converted(getattr(inner, "observation_space", None))
        self.observation_space = space if fits(space, self.reset()[0]) else spaces.Space()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:  # such environments draw from the global generators as often as from their own
            random.seed(short := seed % (2**32 - 5))
            np.random.seed(short)
            if not self._takes_seed and hasattr(self.inner, "seed"):
                self.inner.seed(short)
        shown = self.inner.reset(seed=seed) if self._takes_seed else self.inner.reset()
        has_info = type(shown) is tuple and len(shown) == 2 and isinstance(shown[1], dict)
        return shown if has_info else (shown, {})

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, *ends, info = self.inner.step(action)
        info = info if isinstance(info, dict) else {}
        truncated = ends[1] if ends[1:] else ends[0] and info.get("TimeLimit.truncated", False)
        return observation, reward, bool(ends[0] and (ends[1:] or not truncated)), bool(truncated), info

    def close(self) -> None:
        if hasattr(self.inner, "close"):
            self.inner.close()


def is_environment(candidate: Any) -> bool:
    return all(hasattr(candidate, name) for name in ("reset", "step", "action_space"))


def _is_modern(env: Any) -> bool:
    """Old code often has `import gymnasium as gym` and no other change."""
    if not isinstance(env, gymnasium.Env):
        return False
    parameters = inspect.signature(env.unwrapped.reset).parameters.values()
    return any(one.name == "seed" or one.kind == one.VAR_KEYWORD for one in parameters)


def modernised(env: Any, limit: int | None = None) -> gymnasium.Env[Any, Any]:
    """Any environment as Gymnasium's, with this time limit or else its own."""
    if not is_environment(env):
        raise InputError(f"A {type(env).__name__} is no environment. One has reset, step and an action_space.")
    if not _is_modern(env):
        while type(env).__name__ in _GYMS_OWN_WRAPPERS:
            limit, env = limit or vars(env).get("_max_episode_steps"), env.env
        env = OldEnv(env)
    return TimeLimit(env, limit) if limit else env


def _from_registry(entry_point: Any, defaults: Mapping[str, Any], /, **args: Any) -> Any:
    maker = entry_point if callable(entry_point) else sys.modules["gym"].envs.registration.load(entry_point)
    return maker(**{**defaults, **args})


def registry() -> dict[str, Any]:
    """Empty unless a user's own code has imported gym."""
    entries = sys.modules["gym"].envs.registry if "gym" in sys.modules else {}
    return dict(getattr(entries, "env_specs", entries).items())


def registered(name: str) -> tuple[Callable[..., Any], int | None] | None:
    """What makes the environment of this id, and its time limit."""
    found = registry().get(name)
    defaults = getattr(found, "kwargs", None) or getattr(found, "_kwargs", {})
    return found and (partial(_from_registry, found.entry_point, defaults), found.max_episode_steps)
