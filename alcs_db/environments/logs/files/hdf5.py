"""A log in HDF5: flat arrays as D4RL has them, or a group for each episode as Minari has."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.environments.logs.files.arrays import table_of_arrays
from alcs_db.environments.logs.files.frames import column_of
from alcs_db.environments.logs.files.minari import FIELDS, minari_table
from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.logs.table import LogTable
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import LogReading

try:
    import h5py
except ImportError:
    raise InputError('is in HDF5, which needs h5py: pip install "alcs-db[hdf5]"') from None

_EPISODE = re.compile(r"episode_(\d+)")  # the name of an episode's group


class _Episodes:
    """Reads a field of all the episodes at once, within the limit on a log's size."""

    def __init__(self, file: Any, names: Sequence[str]) -> None:
        self._file, self._names, self._bytes_read = file, names, 0
        self.lengths: list[int] = []  # in each episode, of the dataset that was read last

    def _dataset(self, path: str) -> Any:
        """Read a dataset by h5py's low-level calls, since its usual ones take several times as long for a small one."""
        dataset = h5py.h5d.open(self._file.id, path.encode())
        shape, kind = dataset.shape, dataset.dtype
        self._bytes_read += int(np.prod(shape)) * kind.itemsize
        check_size(size_in_bytes=self._bytes_read)
        values = np.empty(shape, kind)
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
        return values

    def column(self, field: str) -> pa.Array:
        """A field of all the episodes, end to end. A group of datasets becomes a column of dictionaries."""
        if isinstance(first := self._file[f"{self._names[0]}/{field}"], h5py.Group):
            parts = {key: self.column(f"{field}/{key}") for key in first}
            return pa.StructArray.from_arrays(list(parts.values()), list(parts))
        arrays = [self._dataset(f"{name}/{field}") for name in self._names]
        self.lengths = list(map(len, arrays))
        return column_of(np.concatenate(arrays)).combine_chunks()


def read_hdf5(path: Path, reading: LogReading) -> LogTable:
    with h5py.File(path, "r") as file:
        numbers = {name: int(match[1]) for name in file if (match := _EPISODE.fullmatch(name))}
        if numbers:
            episodes = _Episodes(file, sorted(numbers, key=numbers.__getitem__))
            fields = {field: episodes.column(field) for field in FIELDS}
            return minari_table(fields, np.array(episodes.lengths))
        datasets = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        check_size(size_in_bytes=sum(dataset.nbytes for dataset in datasets.values()))
        return table_of_arrays({name: np.asarray(dataset) for name, dataset in datasets.items()}, "HDF5", reading)
