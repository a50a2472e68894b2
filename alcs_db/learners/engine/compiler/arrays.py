"""How compiled code reaches arrays that Python owns.

Python moves no array while compiled code runs. So compiled code is given just the address of a table, which has a row
with the address and the shape of each array, and it counts no references.
"""

import os
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
TABLE_COLUMNS = 4  # an address and up to three dimensions


def records(count: int, fields: np.dtype[Any]) -> NDArray[Any]:
    """An array of zeros whose elements have their fields as attributes, in Python as in compiled code."""
    return np.zeros(count, np.dtype((np.record, fields)))


def record(fields: np.dtype[Any]) -> Any:
    """A single element of such an array."""
    return records(1, fields)[0]


class Variant(NamedTuple):
    """The constants of one build of the engine, by which it holds only the code that a learner needs."""

    mechanisms: tuple[str, ...] | None  # None if the code reads them as it runs
    one_word: bool  # whether the code takes every bit vector to fit in 64 bits


# Code with bounds checks is slow to compile, so one build serves every learner. It checks all the same indices.
_GENERAL = Variant(mechanisms=None, one_word=False)


class Arrays:
    """Named arrays and records that compiled code can reach. A subclass declares them as annotations.

    An array of dtype uint64 holds bit vectors, and its last axis is their words.
    """

    uses: Any  # a record with a flag for each mechanism, which never changes

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Every member by its name, in the order of the table's rows. A record is an array of no dimensions."""
        members = {name: getattr(self, name) for name in ("uses", *type(self).__annotations__)}
        return {name: member if member.ndim else member.base.reshape(()) for name, member in members.items()}

    def __getstate__(self) -> dict[str, NDArray[Any]]:
        """The table is left out, since a copy has its arrays at other addresses."""
        return self.arrays()

    def __setstate__(self, arrays: dict[str, NDArray[Any]]) -> None:
        for name, array in arrays.items():
            setattr(self, name, array.copy() if array.ndim else array.reshape(1).copy()[0])
        self.publish()

    def publish(self) -> None:
        """Write the table anew. This must be called after any array has been replaced."""
        arrays = self.arrays().values()
        rows = [(array.ctypes.data, *array.shape, 0, 0, 0)[:TABLE_COLUMNS] for array in arrays]
        self._table = np.array(rows, np.intp)
        self.address = self._table.ctypes.data
        mechanisms = tuple(name for name in self.uses.dtype.names if self.uses[name])
        one_word = all(array.shape[-1] == 1 for array in arrays if array.dtype == np.uint64)
        self.variant = _GENERAL if BOUNDS_CHECKED else Variant(mechanisms, one_word)
