"""A reward of several values, as one number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alcs_db.errors import InputError, RewardShapeError


def wrong_weights(values: int, weights: Sequence[float] | None) -> str:
    """What to say where a reward of so many `values` does not go with these weights."""
    if weights:
        return f"a reward has {values} value{'s' * (values != 1)}, but {len(weights)} weights were given."
    example = ",".join("1" * min(values, 8))
    return f"a reward has {values} values. Say what each counts for, such as --reward-weights {example}."


def weights_of(given: str | Sequence[float]) -> list[float]:
    try:
        return [float(weight) for weight in (given.split(",") if isinstance(given, str) else given)]
    except (TypeError, ValueError):
        raise InputError(f"Reward weights are numbers, such as 1,0.5, and not {given!r}.") from None


def weighted(reward: Any, weights: Sequence[float] | None) -> float:
    """Raises TypeError or ValueError if the reward does not consist of numbers."""
    if weights is None and not isinstance(reward, np.ndarray | list | tuple):
        return float(reward)
    values = np.asarray(reward, float).ravel()
    if len(values) != len(weights or [1]):
        raise RewardShapeError(f"In this environment {wrong_weights(len(values), weights)}")
    return float(values @ np.array(weights or [1]))
