"""A Minari dataset, which is a folder with its episodes in HDF5, Arrow or Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.logs.files.arrays import rows_of_steps
from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.logs.table import LogTable
from alcs_db.errors import InputError

FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")
HDF5_FILE = "main_data.hdf5"


def data_folder(path: Path) -> Path | None:
    """The folder that has the episodes, if the path is a dataset's folder or the one called data within it."""
    for folder in (path / "data", path):
        has_arrow_episodes = (folder / "0").is_dir() and (folder / "metadata.json").is_file()
        if has_arrow_episodes or (folder / HDF5_FILE).is_file():
            return folder
    return None


def _with_tuples(values: Any) -> Any:
    """The values as lists if they are tuples, which Minari stores as dictionaries with numbered keys."""
    names = [field.name.removeprefix("_index_") for field in values.type] if pa.types.is_struct(values.type) else []
    if not (names and all(map(str.isdecimal, names))):
        return values
    parts = [pc.struct_field(values, position) for position in np.argsort(list(map(int, names))).tolist()]
    kinds = {part.type for part in parts}
    if len(kinds) > 1 and any(map(pa.types.is_nested, kinds)):
        return values
    flat = pa.concat_arrays([part.cast(pa.string()) if len(kinds) > 1 else part for part in parts])
    by_row = np.arange(len(flat)).reshape(len(parts), -1).T.ravel()
    return pa.FixedSizeListArray.from_arrays(flat.take(by_row), len(parts))


def minari_table(fields: Mapping[str, pa.Array], lengths: NDArray[Any]) -> LogTable:
    """The table of the FIELDS of all the episodes, which have these numbers of steps and one observation more."""
    states, rows = _with_tuples(fields["observations"]), rows_of_steps(lengths)
    if len(states) != len(rows) + len(lengths):
        raise InputError("its episodes do not each have one observation more than they have steps.")
    columns = {
        "episode": np.repeat(np.arange(len(lengths)), lengths),
        "state": states.take(rows),
        "action": _with_tuples(fields["actions"]),
        "reward": fields["rewards"],
        "next_state": states.take(rows + 1),
        "terminated": fields["terminations"],
        "truncated": fields["truncations"],
    }
    return LogTable.of(pa.table(columns), "a Minari dataset", noun="step")


def read_arrow_episodes(folder: Path) -> LogTable:
    """Read a dataset in which each episode has a folder, and a last row that holds only its last observation."""
    from pyarrow import dataset

    episodes = sorted((path for path in folder.iterdir() if path.name.isdecimal()), key=lambda path: int(path.name))
    files = [str(file) for episode in episodes for file in sorted(episode.glob("part-*"))]
    if not files:
        raise InputError("is a Minari dataset without any episodes.")
    parts = dataset.dataset(files, format="parquet" if files[0].endswith(".parquet") else "arrow")
    rows_by_file, batches, size_in_bytes = dict[str, int](), [], 0
    for batch, part in parts.scanner(list(FIELDS), use_threads=False).scan_batches():
        batches.append(batch)
        rows_by_file[part.path] = rows_by_file.get(part.path, 0) + len(batch)
        size_in_bytes += batch.nbytes
        check_size(size_in_bytes=size_in_bytes)
    table, lengths = pa.Table.from_batches(batches), np.array(list(rows_by_file.values())) - 1
    fields = {name: table[name].combine_chunks() for name in FIELDS}
    steps = rows_of_steps(lengths)
    return minari_table(fields | {name: fields[name].take(steps) for name in FIELDS[1:]}, lengths)
