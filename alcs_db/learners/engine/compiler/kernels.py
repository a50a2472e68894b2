"""The marks that say which functions are compiled, and the two processor instructions that those can use.

A marked function is a kernel. It stays plain Python until `lowering.py` translates it, so importing the engine does not
import Numba.
"""

from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[Callable[..., Any], bool] = {}  # every kernel, and whether it is always inlined


def kernel(function: Function) -> Function:
    """Mark a function that compiled code calls. Its annotations give the types of its numbers and its result."""
    KERNELS[function] = False
    return function


def inlined(function: Function) -> Function:
    """Mark a kernel that is so small that a call would cost more than its body."""
    KERNELS[function] = True
    return function


def inlined_view(function: Function) -> Function:
    """Mark a kernel that gives a part of an array.

    Without reference counting, Numba cannot return an array. So it must copy such a kernel into its callers before it
    translates them, which it does for a function that has the two attributes set here.
    """
    vars(function).update(targetoptions={"inline": "always"}, py_func=function)
    return inlined(function)


def count_ones(word: Any) -> int:
    """The number of bits that are set in a word."""
    return int(word).bit_count()


def trailing_zeros(word: Any) -> int:
    """The position of the lowest bit that is set in a word."""
    return (int(word) & -int(word)).bit_length() - 1
