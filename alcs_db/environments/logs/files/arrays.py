"""A log as named arrays, in NumPy's .npz or in HDF5."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.files.frames import table_of
from alcs_db.environments.logs.roles import column_for, count_roles
from alcs_db.environments.logs.sizes import check_unzipped_size
from alcs_db.environments.logs.table import LogTable, plain_name
from alcs_db.errors import InputError, abridged
from alcs_db.rules.environment_spec import LogReading

_EPISODE_STARTS = ("episode_starts", "episode_start", "is_first")
_FEWEST_UNFILLED = 10  # rows. Fewer may be real steps.

Arrays = dict[str, NDArray[Any]]


def rows_of_steps(lengths: NDArray[Any]) -> NDArray[Any]:
    """The row of each step's state, in an array where each episode of these `lengths` has its last state too."""
    return np.arange(lengths.sum()) + np.repeat(np.arange(len(lengths)), lengths)


def _without_unfilled_end(arrays: Arrays, rows: int) -> tuple[Arrays, list[str]]:
    """The arrays without the zeros that end a replay buffer which was not full, and a remark if there were any."""
    by_row = {name: array for name, array in arrays.items() if len(array) == rows}
    is_filled = np.any([array.astype(bool).reshape(rows, -1).any(axis=1) for array in by_row.values() if array.size], 0)
    filled = int(np.flatnonzero(is_filled).max(initial=-1)) + 1
    has_longer = any(len(array) > rows for array in arrays.values())  # These have last states, as no buffer does.
    if has_longer or not filled or rows - filled < _FEWEST_UNFILLED:
        return arrays, []
    shortened = {name: array[:filled] for name, array in by_row.items()}
    return arrays | shortened, [f"the last {rows - filled:,} rows are all zeros, and are left out"]


def _one_environment_after_another(arrays: Arrays, reading: LogReading) -> Arrays:
    """The steps of environments that ran side by side, in turn. Their arrays have an axis for the environment."""
    flags = column_for("done", arrays, reading) or column_for("terminated", arrays, reading)
    if not flags or arrays[flags].ndim != 2 or arrays[flags].shape[1] == 1:
        return arrays
    steps, count = shape = arrays[flags].shape
    side_by_side = {name: array for name, array in arrays.items() if array.shape[:2] == shape}
    in_turn = {name: array.swapaxes(0, 1).reshape(steps * count, -1) for name, array in side_by_side.items()}
    return arrays | {"episode": np.repeat(np.arange(count), steps)} | in_turn


def _by_step(arrays: Arrays, steps: int, reading: LogReading) -> Arrays:
    """The arrays with a row for each step, where the file has a row for each episode or for each state."""
    lengths, by_step = np.array([steps]), dict(arrays)
    # The library imitation saves the steps at which episodes begin, and a flag for each episode that terminated.
    if "indices" in arrays and len(arrays.get("terminal", ())) == len(arrays["indices"]) + 1:
        lengths = np.diff(by_step.pop("indices").astype(int), prepend=0, append=steps)
        if (lengths < 1).any():
            raise InputError(f"its indices do not divide its {steps:,} steps into episodes.")
        by_step["episode"] = np.repeat(np.arange(len(lengths)), lengths)
        by_step["terminal"] = np.isin(np.arange(steps), (np.cumsum(lengths) - 1)[arrays["terminal"].astype(bool)])
    for name in _EPISODE_STARTS:
        if name in arrays and not column_for("episode", by_step, reading):
            by_step["episode"] = np.cumsum(by_step.pop(name).astype(bool))
    if (state := column_for("state", arrays, reading)) and len(arrays[state]) == steps + len(lengths):
        rows = rows_of_steps(lengths)
        by_step[state], by_step[f"next_{state}"] = arrays[state][rows], arrays[state][rows + 1]
    return by_step


def table_of_arrays(named: Mapping[str, NDArray[Any]], form: str, reading: LogReading) -> LogTable:
    """The table of some named arrays, without those that are not about single steps, such as episodes' returns."""
    arrays = {plain_name(name): array for name, array in named.items() if array.ndim}
    if not (action := column_for("action", arrays, reading)):
        raise InputError(
            f"has no array named actions. Its arrays are {abridged(list(named)) or 'none'}, and a log needs a state, "
            "an action and a reward. Say which they are with --columns action=ARRAY,reward=ARRAY,state=ARRAY."
        )
    arrays, remarks = _without_unfilled_end(arrays, len(arrays[action]))
    arrays = _one_environment_after_another(arrays, reading)
    steps = len(arrays[action])
    arrays = _by_step(arrays, steps, reading)
    columns = [(name, array) for name, array in arrays.items() if len(array) == steps or count_roles([name], reading)]
    return LogTable.of(table_of(columns), form, remarks=remarks)


def read_npz(path: Path, reading: LogReading) -> LogTable:
    """Read an .npz file. An array of Python objects is left out, or refused if the steps need it."""
    with zipfile.ZipFile(path) as archive:
        check_unzipped_size(archive)
    arrays = {}
    with np.load(path, allow_pickle=False) as file:
        for name in file:
            try:
                arrays[name] = np.asarray(file[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                if count_roles([name], reading):
                    raise InputError(
                        f"{name} holds Python objects, and unpickling them could run code. Save it as numbers or text."
                    ) from None
    return table_of_arrays(arrays, "NumPy arrays", reading)
