"""Operations on bit vectors of any number of words."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.compiler.kernels import count_ones, inlined, inlined_view, trailing_zeros
from alcs_db.learners.engine.memory import Memory, Vector

ONE = np.uint64(1)


@inlined
def lowest_bit(word: Any, index: int) -> int:
    """The number, within its vector, of the lowest bit set in word `index`."""
    return 64 * index + trailing_zeros(word)


@inlined
def size(a: Vector) -> int:
    total = 0
    for w in range(len(a)):
        total += count_ones(a[w])
    return total


@inlined
def empty(a: Vector) -> bool:
    for w in range(len(a)):
        if a[w]:
            return False
    return True


@inlined
def same(a: Vector, b: Vector) -> bool:
    for w in range(len(a)):
        if a[w] != b[w]:
            return False
    return True


@inlined
def within(inner: Vector, outer: Vector) -> bool:
    for w in range(len(inner)):
        if inner[w] & ~outer[w]:
            return False
    return True


@inlined
def meet(a: Vector, b: Vector) -> bool:
    for w in range(len(a)):
        if a[w] & b[w]:
            return True
    return False


@inlined
def clear(a: Vector) -> None:
    for w in range(len(a)):
        a[w] = 0


@inlined
def assign(a: Vector, b: Vector) -> None:
    for w in range(len(a)):
        a[w] = b[w]


@inlined
def add(a: Vector, b: Vector) -> None:
    for w in range(len(a)):
        a[w] |= b[w]


@inlined
def remove(a: Vector, b: Vector) -> None:
    for w in range(len(a)):
        a[w] &= ~b[w]


@inlined
def take(a: Vector, b: Vector, where: Vector) -> None:
    """Give `a` the bits that `b` has inside `where`."""
    for w in range(len(a)):
        a[w] = (a[w] & ~where[w]) | (b[w] & where[w])


@inlined_view
def field_of(m: Memory, word: Any, index: int) -> Vector:
    """The bits of the attribute that holds the lowest bit set in word `index`."""
    field: Vector = m.attribute_bits[m.attribute_of[lowest_bit(word, index)]]
    return field


@inlined
def take_where(m: Memory, a: Vector, b: Vector, these: Vector, but_not: Vector) -> None:
    """Give `a` the symbols of `b` at each attribute where `these` has a symbol that `but_not` lacks."""
    for w in range(len(a)):
        word = these[w] & ~but_not[w]
        while word:
            take(a, b, field_of(m, word, w))
            word &= word - ONE


@inlined
def overlay(m: Memory, a: Vector, b: Vector) -> None:
    """Lay the symbols of `b` over `a`."""
    take_where(m, a, b, b, a)
