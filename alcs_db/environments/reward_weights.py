"""A reward of several values, as one number."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alcs_db.errors import InputError, RewardShapeError
from alcs_db.phrasing import counted


def wrong_weights(value_count: int, weights: Sequence[float] | None) -> str:
    """The message for a reward whose number of values is not the number of `weights`."""
    if weights:
        return f"a reward has {counted(value_count, 'value')}, but {len(weights)} weights were given."
    example = ",".join("1" * min(value_count, 8))
    return f"a reward has {value_count} values. Say what each counts for, such as --reward-weights {example}."


def weights_of(weights: str | Sequence[float]) -> list[float]:
    """The weights as numbers. On the command line they are a text, such as "1,0.5"."""
    try:
        return [float(weight) for weight in (weights.split(",") if isinstance(weights, str) else weights)]
    except (TypeError, ValueError):
        raise InputError(f"Reward weights are numbers, such as 1,0.5, and not {weights!r}.") from None


def weighted(reward: Any, weights: Sequence[float] | None) -> float:
    """The weighted sum of a reward's values. Raises TypeError or ValueError if they are not numbers."""
    if weights is None and not isinstance(reward, np.ndarray | list | tuple):
        return float(reward)
    values = np.asarray(reward, float).ravel()
    if len(values) != len(weights or [1]):
        raise RewardShapeError(f"In this environment {wrong_weights(len(values), weights)}")
    return float(values @ np.array(weights or [1]))
