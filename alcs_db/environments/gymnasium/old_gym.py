"""Environments of the old `gym` package, and any other object with `reset`, `step` and an action space.

Shimmy does not serve here. It refuses custom spaces, and most of this field's environments have one or misstate theirs.
"""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from alcs_db.environments.gymnasium.old_seeding import is_environment as is_environment
from alcs_db.environments.gymnasium.old_seeding import layers_of, names_a_seed, seed_layers
from alcs_db.environments.gymnasium.spaces import fits
from alcs_db.errors import InputError

_GYMS_OWN_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")  # of gym 0.26, they break on older code
_PROBING_SEED = 20_250_101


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


def _accepts_a_seed(env: Any) -> bool:
    """A signature cannot tell, since a wrapper passes its `**kwargs` on to code that may refuse them."""
    try:
        env.reset(seed=_PROBING_SEED)
    except TypeError:
        return False
    return True


class OldEnv(gymnasium.Env[Any, Any]):
    def __init__(self, inner: Any) -> None:
        self.inner, self._takes_seed = inner, _accepts_a_seed(inner)
        self.action_space, space = _converted(inner.action_space), _converted(getattr(inner, "observation_space", None))
        self.observation_space = space if fits(space, self.reset()[0]) else spaces.Space()
        self._layers = layers_of(inner)
        # Under a wrapper that takes no seed, a layer that does is given it in a reset of its own.
        hidden = (layer for layer in self._layers if not self._takes_seed and names_a_seed(layer))
        self._hidden_taker = next(filter(_accepts_a_seed, hidden), None)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            seed_layers(self._layers, seed)
            if self._hidden_taker is not None:
                self._hidden_taker.reset(seed=seed)
        given = ({"seed": seed} if self._takes_seed else {}) | ({"options": options} if options else {})
        shown = self.inner.reset(**given)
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


def _is_modern(env: Any) -> bool:
    """Old code often has `import gymnasium as gym` and no other change, or a new wrapper around it."""
    if isinstance(env, OldEnv) or isinstance(getattr(env, "unwrapped", None), OldEnv):
        return True
    layers = layers_of(env)
    if not all(isinstance(layer, gymnasium.Env) for layer in layers):
        return False
    if all(map(names_a_seed, layers)):
        return True
    try:  # a `reset(self, **kwargs)` may pass the seed on, or drop it
        env.reset(seed=_PROBING_SEED)
        return all(names_a_seed(layer) or layer.unwrapped.np_random_seed == _PROBING_SEED for layer in layers)
    except Exception:  # Gymnasium's wrappers refuse old code in many ways, and a real fault comes again in OldEnv
        return False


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
