"""A log in HDF5: flat arrays as D4RL has them, or a group for each episode as Minari has."""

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

_EPISODE = "episode_"


class _Episodes:
    """Reads a field of all the episodes at once, within the limit on a log's size."""

    def __init__(self, file: Any, names: Sequence[str]) -> None:
        self._file, self._names, self._bytes = file, names, 0
        self.lengths: list[int] = []  # in each episode, of the dataset that was read last

    def _dataset(self, path: str) -> Any:
        """By h5py's low-level calls, since its usual ones take several times as long for a small dataset."""
        dataset = h5py.h5d.open(self._file.id, path.encode())
        shape, kind = dataset.shape, dataset.dtype
        self._bytes += int(np.prod(shape)) * kind.itemsize
        check_size(0, 0, self._bytes)
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values := np.empty(shape, kind))
        return values

    def column(self, field: str) -> pa.Array:
        if isinstance(first := self._file[f"{self._names[0]}/{field}"], h5py.Group):
            parts = {key: self.column(f"{field}/{key}") for key in first}
            return pa.StructArray.from_arrays(list(parts.values()), list(parts))
        arrays = [self._dataset(f"{name}/{field}") for name in self._names]
        self.lengths = list(map(len, arrays))
        return column_of(np.concatenate(arrays)).combine_chunks()


def read_hdf5(path: Path, reading: LogReading) -> LogTable:
    with h5py.File(path, "r") as file:
        numbers = sorted(int(name[len(_EPISODE) :]) for name in file if name.removeprefix(_EPISODE).isdecimal())
        if numbers:
            episodes = _Episodes(file, [f"{_EPISODE}{number}" for number in numbers])
            fields = {field: episodes.column(field) for field in FIELDS}
            return minari_table(fields, np.array(episodes.lengths))
        datasets = {name: item for name, item in file.items() if isinstance(item, h5py.Dataset)}
        check_size(0, 0, sum(dataset.nbytes for dataset in datasets.values()))
        return table_of_arrays({name: np.asarray(dataset) for name, dataset in datasets.items()}, "HDF5", reading)
