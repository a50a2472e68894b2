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

from alcs_db.environments.gymnasium.old_seeding import is_environment, layers_of, names_a_seed, seed_layers
from alcs_db.environments.gymnasium.spaces import fits
from alcs_db.errors import InputError

# gym 0.26 puts these around whatever it makes. They break on older code, so they are taken off.
_GYMS_OWN_WRAPPERS = ("TimeLimit", "OrderEnforcing", "PassiveEnvChecker")
_PROBING_SEED = 20_250_101  # for the resets that find out whether a seed is taken


def _converted(space: Any) -> spaces.Space[Any]:
    """Gymnasium's space for one of gym's. Any other becomes a bare Space, which says nothing of its values."""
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
    """Whether `reset` takes a seed. It is tried, since a wrapper's `**kwargs` may go on to code that refuses them."""
    try:
        env.reset(seed=_PROBING_SEED)
    except TypeError:
        return False
    return True


class OldEnv(gymnasium.Env[Any, Any]):
    """An environment of the old API behind Gymnasium's."""

    def __init__(self, inner: Any) -> None:
        self.inner, self._takes_seed = inner, _accepts_a_seed(inner)
        self.action_space = _converted(inner.action_space)
        stated_space = _converted(getattr(inner, "observation_space", None))
        self.observation_space = stated_space if fits(stated_space, self.reset()[0]) else spaces.Space()
        self._layers = layers_of(inner)
        # Under a wrapper that takes no seed, a layer that does is given it in a reset of its own.
        candidates = (layer for layer in self._layers if not self._takes_seed and names_a_seed(layer))
        self._inner_seed_taker = next(filter(_accepts_a_seed, candidates), None)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            seed_layers(self._layers, seed)
            if self._inner_seed_taker is not None:
                self._inner_seed_taker.reset(seed=seed)
        arguments = ({"seed": seed} if self._takes_seed else {}) | ({"options": options} if options else {})
        result = self.inner.reset(**arguments)
        has_info = type(result) is tuple and len(result) == 2 and isinstance(result[1], dict)
        return result if has_info else (result, {})

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, *flags, info = self.inner.step(action)
        info = info if isinstance(info, dict) else {}
        if len(flags) > 1:
            terminated, truncated = flags[:2]
        else:  # There is one flag, done, and gym's TimeLimit says in the info whether it was the cause.
            truncated = flags[0] and info.get("TimeLimit.truncated", False)
            terminated = flags[0] and not truncated
        return observation, reward, bool(terminated), bool(truncated), info

    def close(self) -> None:
        if hasattr(self.inner, "close"):
            self.inner.close()


def _is_modern(env: Any) -> bool:
    """Whether it has Gymnasium's API in every layer, and a seed reaches them all.

    Its class cannot tell. Old code often has `import gymnasium as gym` and no other change, or a new wrapper around it.
    """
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
    """Make the environment of an entry in gym's registry, without the wrappers that `gym.make` would add."""
    maker = entry_point if callable(entry_point) else sys.modules["gym"].envs.registration.load(entry_point)
    return maker(**{**defaults, **args})


def registry() -> dict[str, Any]:
    """The entries of gym's registry, by id. It is empty unless a user's own code has imported gym."""
    entries = sys.modules["gym"].envs.registry if "gym" in sys.modules else {}
    return dict(getattr(entries, "env_specs", entries).items())


def registered(name: str) -> tuple[Callable[..., Any], int | None] | None:
    """The function that makes gym's environment of this id, and its time limit. None if gym has no such id."""
    entry = registry().get(name)
    defaults = getattr(entry, "kwargs", None) or getattr(entry, "_kwargs", {})
    return entry and (partial(_from_registry, entry.entry_point, defaults), entry.max_episode_steps)
