"""Seeding an environment of the old API.

Such code may draw from any generator, and a wrapper need not pass a seed on. So every generator in reach is seeded.
"""

import inspect
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

_SEED_LIMIT = 2**32 - 5  # the largest prime that NumPy's global generator takes as a seed


def is_environment(candidate: Any) -> bool:
    return all(hasattr(candidate, name) for name in ("reset", "step", "action_space"))


@cache
def _has_seed_parameter(reset: Callable[..., Any]) -> bool:
    return "seed" in inspect.signature(reset).parameters


def names_a_seed(layer: Any) -> bool:
    """Whether its `reset` has a parameter of that name."""
    return _has_seed_parameter(getattr(type(layer), "reset", None) or layer.reset)


def _attributes(layer: Any) -> list[Any]:
    return list(getattr(layer, "__dict__", {}).values())


def layers_of(env: Any) -> list[Any]:
    """An environment and all those inside it, outermost first, under whatever name a wrapper holds them."""
    layers = [env]
    for layer in layers:  # which grows as they are found
        for value in _attributes(layer):
            is_inner = hasattr(type(value), "step") and is_environment(value)
            if is_inner and not any(value is known for known in layers):
                layers.append(value)
    return layers


def _seed_generators(layer: Any, seeds: random.Random) -> None:
    """Seed the generators and spaces that a layer holds, each with another seed, so that no two draw alike."""
    getattr(layer, "np_random", None)  # gym makes this one only when it is first asked for
    for value in _attributes(layer):
        if isinstance(value, random.Random | np.random.RandomState):
            value.seed(seeds.getrandbits(32))
        elif isinstance(value, np.random.Generator):
            value.bit_generator.state = type(value.bit_generator)(seeds.getrandbits(32)).state
    for name in ("action_space", "observation_space"):  # from which a sticky action or a start is often sampled
        if seed_space := getattr(getattr(layer, name, None), "seed", None):
            seed_space(seeds.getrandbits(31))


def seed_layers(layers: Sequence[Any], seed: int) -> None:
    """Seed all that such code draws from: the global generators, each layer's own, and what its `seed` method seeds."""
    short_seed = seed % _SEED_LIMIT
    random.seed(short_seed)
    np.random.seed(short_seed)
    seeds = random.Random(f"the layers of {seed}")
    for layer in layers:
        _seed_generators(layer, seeds)
    for layer in reversed(layers):  # The outermost comes last, so its seeding holds.
        if callable(getattr(layer, "seed", None)) and not names_a_seed(layer):
            with suppress(AttributeError):  # a wrapper may pass the call on to a layer that has no such method
                layer.seed(short_seed)
