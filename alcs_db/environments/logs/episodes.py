"""A log's actions and rewards, and which of its episodes are held out."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.environments.action_parts import name_of_parts
from alcs_db.environments.log import LONGEST_TRIAL
from alcs_db.environments.logs.cells import Cells
from alcs_db.environments.logs.words import refuse_other_case
from alcs_db.environments.reward_weights import wrong_weights
from alcs_db.errors import InputError, abridged
from alcs_db.rules.limits import MAX_ACTIONS, MAX_REWARD

_CONTINUOUS = "not a whole number or a name. Cut continuous actions into a few, and log those"
_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def _as_single_values(cells: Cells, names: Sequence[str] | None) -> Cells:
    """The actions with one value in each cell. Several whole numbers are named as in an environment: (2, 1)."""
    if names and pa.types.is_string(cells.values.type) and cells.values[0].as_py() in names:
        return cells
    if len(parts := [part for _, part in cells.attributes(cells.names[0])]) == 1:
        return parts[0]
    if not all(part.numeric().all() for part in parts):
        return cells
    numbers = np.column_stack([part.numbers() for part in parts])
    cells.refuse((numbers % 1 != 0).any(axis=1), _CONTINUOUS)
    distinct, positions = np.unique(numbers.astype(np.int64), axis=0, return_inverse=True)
    return replace(cells, values=pa.chunked_array([list(map(name_of_parts, distinct.tolist()))]).take(positions))


def actions_of(cells: Cells, names: Sequence[str] | None) -> tuple[NDArray[Any], list[str] | None]:
    """The number of each row's action, and the actions' names where the log does not number them from 0.

    `names` lists the actions in the order that the user wants. Without it, they are sorted.
    """
    cells = _as_single_values(cells, names)
    numeric = cells.numeric()
    if not numeric.all() and not (names and set(cells.texts.unique().to_pylist()) <= set(names)):
        mostly_numbers = numeric.mean() > 0.5
        cells.refuse(numeric != mostly_numbers, "unlike the other actions")
    numbers = cells.numbers() if numeric.all() else None
    if numbers is not None:
        cells.refuse(numbers % 1 != 0, _CONTINUOUS)
        cells.refuse(np.abs(numbers) >= MAX_ACTIONS, f"beyond the limit of {MAX_ACTIONS:,} actions")
        if numbers.min() >= 0:
            if names:
                cells.refuse(numbers >= len(names), f"but only {len(names)} actions are named")
            return numbers.astype(np.int32), None
    logged_names, positions = cells.names_and_positions() if numbers is None else cells.whole_numbers(numbers)
    if len(logged_names) > MAX_ACTIONS:
        raise InputError(f"has {len(logged_names):,} different actions; the limit is {MAX_ACTIONS:,}.")
    order = list(names or logged_names)
    if names is None:
        refuse_other_case(cells, logged_names, positions, "If they differ, list both in --action-names")
    actions = np.array([order.index(name) if name in order else -1 for name in logged_names], np.int32)[positions]
    cells.refuse(actions < 0, f"which is not among {abridged(order, 8)}")
    return actions, order


def rewards_of(cells: Cells, weights: Sequence[float] | None) -> NDArray[np.float64]:
    """Each row's reward. One that has several values counts as their weighted sum."""
    parts = [part for _, part in cells.attributes(cells.names[0])]
    if len(parts) != len(weights or [1]):
        raise InputError(wrong_weights(len(parts), weights))
    rewards = np.column_stack([part.numbers() for part in parts]) @ np.array(weights or [1], float)
    cells.refuse(np.abs(rewards) > MAX_REWARD, "which is too large")
    return np.asarray(rewards + 0.0)  # which turns -0.0 into 0.0


def trials_of(first: NDArray[np.bool_], holdout: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """The trials to learn from and those held out, each as its first step and the one after its last.

    `first` flags the steps that begin an episode. A long episode is cut into several trials.
    """
    steps = np.arange(len(first))
    steps_into_episode = steps - np.maximum.accumulate(steps * first)
    starts = np.flatnonzero(steps_into_episode % LONGEST_TRIAL == 0)
    trials = np.column_stack([starts, np.append(starts[1:], len(first))])
    # Multiples of the golden ratio spread the held-out trials evenly, with no period that a log could share.
    is_held_out = np.arange(1, len(trials) + 1) * _GOLDEN_RATIO % 1 < holdout
    if holdout > 0 and not is_held_out.any():
        is_held_out[-1] = True
    if is_held_out.all():  # Something must be left to learn from.
        is_held_out[0] = False
    return trials[~is_held_out], trials[is_held_out]
