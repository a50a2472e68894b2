"""A Minari dataset, which is a folder with its episodes in HDF5, Arrow or Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.logs.files.arrays import steps_among_states
from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.logs.table import LogTable
from alcs_db.errors import InputError

FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")
HDF5_FILE = "main_data.hdf5"


def data_folder(path: Path) -> Path | None:
    """Where the episodes are, if the path is a dataset's folder or the one called data within it."""
    has_episodes = (own for own in (path / "data", path) if (own / HDF5_FILE).is_file() or (own / "0").is_dir())
    return next((own for own in has_episodes if (own / HDF5_FILE).is_file() or (own / "metadata.json").is_file()), None)


def _with_tuples(values: Any) -> Any:
    """Minari stores a tuple as a dictionary with numbered keys. Here it becomes a list, as in any other log."""
    names = [field.name.removeprefix("_index_") for field in values.type] if pa.types.is_struct(values.type) else []
    if not (names and all(map(str.isdecimal, names))):
        return values
    parts = [pc.struct_field(values, at) for at in np.argsort(list(map(int, names))).tolist()]
    kinds = {part.type for part in parts}
    if len(kinds) > 1 and any(map(pa.types.is_nested, kinds)):
        return values
    flat = pa.concat_arrays([part.cast(pa.string()) if len(kinds) > 1 else part for part in parts])
    by_row = np.arange(len(flat)).reshape(len(parts), -1).T.ravel()
    return pa.FixedSizeListArray.from_arrays(flat.take(by_row), len(parts))


def minari_table(fields: Mapping[str, pa.Array], lengths: NDArray[Any]) -> LogTable:
    """From the FIELDS of all the episodes, which have these numbers of steps and one observation more."""
    states, rows = _with_tuples(fields["observations"]), steps_among_states(lengths)
    if len(states) != len(rows) + len(lengths):
        raise InputError("its episodes do not each have one observation more than they have steps.")
    columns = {"episode": np.repeat(np.arange(len(lengths)), lengths), "state": states.take(rows)}
    columns |= {"action": _with_tuples(fields["actions"]), "reward": fields["rewards"]}
    columns |= {"next_state": states.take(rows + 1)}
    columns |= {"terminated": fields["terminations"], "truncated": fields["truncations"]}
    return LogTable.of(pa.table(columns), "a Minari dataset", noun="step")


def read_arrow_episodes(folder: Path) -> LogTable:
    """Each episode has a folder of its own, and a last row that holds only its last observation."""
    from pyarrow import dataset

    episodes = sorted((own for own in folder.iterdir() if own.name.isdecimal()), key=lambda own: int(own.name))
    files = [str(file) for episode in episodes for file in sorted(episode.glob("part-*"))]
    if not files:
        raise InputError("is a Minari dataset without any episodes.")
    parts = dataset.dataset(files, format="parquet" if files[0].endswith(".parquet") else "arrow")
    rows, batches, size_in_bytes = dict[str, int](), [], 0
    for batch, part in parts.scanner(list(FIELDS), use_threads=False).scan_batches():
        batches.append(batch)
        rows[part.path] = rows.get(part.path, 0) + len(batch)
        check_size(0, 0, size_in_bytes := size_in_bytes + batch.nbytes)
    table, lengths = pa.Table.from_batches(batches), np.array(list(rows.values())) - 1
    fields = {name: table[name].combine_chunks() for name in FIELDS}
    steps = steps_among_states(lengths)
    return minari_table(fields | {name: fields[name].take(steps) for name in FIELDS[1:]}, lengths)
