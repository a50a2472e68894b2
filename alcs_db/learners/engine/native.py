"""What the engine is written with. Its functions stay plain Python until `lowering.py` compiles them.

Python owns every array and moves none while compiled code runs. So compiled code gets just the address of a table of
(address, shape) rows, with no reference counting.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

BOUNDS_CHECKED = os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"
ROW = 4  # an address and up to three dimensions
KERNELS: dict[Callable[..., Any], bool] = {}  # what compiled code can call, and whether that is always inlined


def kernel(function: Function) -> Function:
    """A function that compiled code calls. Its annotation gives the type of its result."""
    KERNELS[function] = False
    return function


def inlined(function: Function) -> Function:
    """A kernel so small that a call would cost more than its body."""
    KERNELS[function] = True
    return function


def pasted(function: Function) -> Function:
    """One that gives part of an array. Without reference counting, Numba must copy it into its callers."""
    vars(function).update(targetoptions={"inline": "always"}, py_func=function)
    return inlined(function)


def count_ones(word: Any) -> int:
    return int(word).bit_count()


def trailing_zeros(word: Any) -> int:
    return (int(word) & -int(word)).bit_length() - 1


def records(count: int, fields: np.dtype[Any]) -> NDArray[Any]:
    """An array whose elements have their fields as attributes, in Python as in compiled code."""
    return np.zeros(count, np.dtype((np.record, fields)))


def record(fields: np.dtype[Any]) -> Any:
    return records(1, fields)[0]


class Variant(NamedTuple):
    """What is constant in compiled code, so that it holds only what a learner needs."""

    mechanisms: tuple[str, ...] | None  # None for one build with all of them, since checked code is slow to compile
    one_word: bool  # in each bit vector


class Arrays:
    """Named arrays that compiled code can reach. Those of dtype uint64 end in a bit vector's words."""

    uses: Any  # a record of flags, which never change

    def __getstate__(self) -> dict[str, NDArray[Any]]:
        """The arrays alone, since a copy has them at other addresses."""
        members = {name: getattr(self, name) for name in ("uses", *type(self).__annotations__)}
        return {name: one.base.reshape(()) if not one.ndim else one for name, one in members.items()}

    def __setstate__(self, arrays: dict[str, NDArray[Any]]) -> None:
        for name, array in arrays.items():
            setattr(self, name, array.copy() if array.ndim else array.reshape(1).copy()[0])
        self.publish()

    def publish(self) -> None:
        """Call after replacing any array."""
        arrays = self.__getstate__().values()
        self._table = np.array([(array.ctypes.data, *array.shape, 0, 0, 0)[:ROW] for array in arrays], np.intp)
        self.address = self._table.ctypes.data
        self.variant = Variant(
            None if BOUNDS_CHECKED else tuple(name for name in self.uses.dtype.names if self.uses[name]),
            all(array.shape[-1] == 1 for array in arrays if array.dtype == np.uint64),
        )
