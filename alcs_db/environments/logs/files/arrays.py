"""A log as named arrays, in NumPy's .npz or in HDF5."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.files.frames import table_of
from alcs_db.environments.logs.roles import column_for, roles_among
from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.logs.table import LogTable, plain_name
from alcs_db.errors import InputError, abridged
from alcs_db.rules.environment_spec import LogReading

_EPISODE_STARTS = ("episode_starts", "episode_start", "is_first")
_FEWEST_UNFILLED = 10  # rows. Fewer may be real steps.

Arrays = dict[str, NDArray[Any]]


def steps_among_states(lengths: NDArray[Any]) -> NDArray[Any]:
    """Where each step's state stands, if episodes of these lengths have each their last state too."""
    return np.arange(lengths.sum()) + np.repeat(np.arange(len(lengths)), lengths)


def _without_unfilled_end(arrays: Arrays, rows: int) -> tuple[Arrays, list[str]]:
    """A replay buffer that is saved before it is full ends in rows of zeros. The user is told if any go."""
    by_row = {name: array for name, array in arrays.items() if len(array) == rows}
    is_filled = np.any([array.astype(bool).reshape(rows, -1).any(axis=1) for array in by_row.values() if array.size], 0)
    filled = int(np.flatnonzero(is_filled).max(initial=-1)) + 1
    has_longer = any(len(array) > rows for array in arrays.values())  # These have last states, as no buffer does.
    if has_longer or not filled or rows - filled < _FEWEST_UNFILLED:
        return arrays, []
    cut = {name: array[:filled] for name, array in by_row.items()}
    return arrays | cut, [f"the last {rows - filled:,} rows are all zeros, and are left out"]


def _one_environment_after_another(arrays: Arrays, reading: LogReading) -> Arrays:
    """Environments that ran side by side have an axis of their own, after that of the steps."""
    flags = column_for("done", arrays, reading) or column_for("terminated", arrays, reading)
    if not flags or arrays[flags].ndim != 2 or arrays[flags].shape[1] == 1:
        return arrays
    steps, count = shape = arrays[flags].shape
    side_by_side = {name: array for name, array in arrays.items() if array.shape[:2] == shape}
    in_turn = {name: array.swapaxes(0, 1).reshape(steps * count, -1) for name, array in side_by_side.items()}
    return arrays | {"episode": np.repeat(np.arange(count), steps)} | in_turn


def _by_step(arrays: Arrays, steps: int, reading: LogReading) -> Arrays:
    """With what the file says by the episode said for each step."""
    lengths, by_step = np.array([steps]), dict(arrays)
    if "indices" in arrays and len(arrays.get("terminal", ())) == len(arrays["indices"]) + 1:  # imitation's layout
        lengths = np.diff(by_step.pop("indices").astype(int), prepend=0, append=steps)
        if (lengths < 1).any():
            raise InputError(f"its indices do not divide its {steps:,} steps into episodes.")
        by_step["episode"] = np.repeat(np.arange(len(lengths)), lengths)
        by_step["terminal"] = np.isin(np.arange(steps), (np.cumsum(lengths) - 1)[arrays["terminal"].astype(bool)])
    for name in (name for name in _EPISODE_STARTS if name in arrays and not column_for("episode", by_step, reading)):
        by_step["episode"] = np.cumsum(by_step.pop(name).astype(bool))
    if (state := column_for("state", arrays, reading)) and len(arrays[state]) == steps + len(lengths):
        rows = steps_among_states(lengths)
        by_step[state], by_step[f"next_{state}"] = arrays[state][rows], arrays[state][rows + 1]
    return by_step


def table_of_arrays(named: Mapping[str, NDArray[Any]], form: str, reading: LogReading) -> LogTable:
    """Arrays that are not about single steps, such as each episode's return, are left out."""
    arrays = {plain_name(name): array for name, array in named.items() if array.ndim}
    if not (action := column_for("action", arrays, reading)):
        raise InputError(
            f"has no array named actions. Its arrays are {abridged(list(named)) or 'none'}, and a log needs a state, "
            "an action and a reward. Say which they are with --columns action=ARRAY,reward=ARRAY,state=ARRAY."
        )
    arrays, remarks = _without_unfilled_end(arrays, len(arrays[action]))
    arrays = _one_environment_after_another(arrays, reading)
    arrays = _by_step(arrays, steps := len(arrays[action]), reading)
    columns = [(name, array) for name, array in arrays.items() if len(array) == steps or roles_among([name], reading)]
    return LogTable.of(table_of(columns), form, remarks=remarks)


def read_npz(path: Path, reading: LogReading) -> LogTable:
    with zipfile.ZipFile(path) as archive:
        check_size(0, 0, sum(member.file_size for member in archive.infolist()))
    arrays = {}
    with np.load(path, allow_pickle=False) as file:
        for name in file:
            try:
                arrays[name] = np.asarray(file[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                if roles_among([name], reading):
                    raise InputError(
                        f"{name} holds Python objects, and unpickling them could run code. Save it as numbers or text."
                    ) from None
    return table_of_arrays(arrays, "NumPy arrays", reading)
