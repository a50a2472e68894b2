"""A log's actions and episodes, and which of those are held out."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.log import LONGEST_TRIAL
from alcs_db.environments.logs.cells import Cells, cells_of
from alcs_db.environments.logs.table import LogTable
from alcs_db.errors import InputError, abridged
from alcs_db.rules.limits import MAX_ACTIONS

_GOLDEN = (math.sqrt(5) - 1) / 2


def actions_of(cells: Cells, names: Sequence[str] | None) -> tuple[NDArray[Any], list[str] | None]:
    """Each step's, and their names where the log does not number them from 0."""
    numeric = cells.numeric()
    if not numeric.all() and not (names and set(cells.texts.unique().to_pylist()) <= set(names)):
        cells.refuse(numeric != (numeric.mean() > 0.5), "unlike the other actions")
    numbers = cells.numbers() if numeric.all() else None
    if numbers is not None:
        cells.refuse(numbers % 1 != 0, "not a whole number or a name")
        cells.refuse(np.abs(numbers) >= MAX_ACTIONS, f"beyond the limit of {MAX_ACTIONS:,} actions")
        if numbers.min() >= 0:
            if names:
                cells.refuse(numbers >= len(names), f"but only {len(names)} actions are named")
            return numbers.astype(np.int32), None
    found, positions = cells.names_and_positions() if numbers is None else cells.whole_numbers(numbers)
    if len(found) > MAX_ACTIONS:
        raise InputError(f"has {len(found):,} different actions; the limit is {MAX_ACTIONS:,}.")
    order = list(names or found)
    for folded, count in Counter(map(str.casefold, found)).items() if names is None else ():
        if count > 1:
            alike = [at for at, name in enumerate(found) if name.casefold() == folded]
            rarest = min(alike, key=np.bincount(positions).__getitem__)
            cells.refuse(
                positions == rarest,
                "which other rows write in another case. If they differ, list both in --action-names",
            )
    at = np.array([order.index(name) if name in order else -1 for name in found], np.int32)[positions]
    cells.refuse(at < 0, f"which is not among {abridged(order, 8)}")
    return at, order


def endings_of(table: LogTable) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    given = {
        name: cells_of(table, name).truths() for name in ("terminated", "truncated", "done") if name in table.columns
    }
    truncated = given.get("truncated", np.zeros(len(table.numbers), bool))
    terminated = given["terminated"] if "terminated" in given else given["done"] & ~truncated
    return terminated, (truncated | given.get("done", False)) & ~terminated


def trials_of(first: NDArray[np.bool_], holdout: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Those to learn from, and those held out, which are spread evenly with no period that a log could share."""
    rows = np.arange(len(first))
    starts = np.flatnonzero((rows - np.maximum.accumulate(rows * first)) % LONGEST_TRIAL == 0)
    trials = np.column_stack([starts, np.append(starts[1:], len(first))])
    held = np.arange(1, len(trials) + 1) * _GOLDEN % 1 < holdout
    held[-1] |= holdout > 0 and not held.any()
    held[0] &= not held.all()
    return trials[~held], trials[held]
