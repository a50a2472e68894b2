"""Operations on bit vectors of any number of words. One that changes a vector changes its first argument."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.compiler.kernels import count_ones, inlined, inlined_view, trailing_zeros
from alcs_db.learners.engine.memory import WORD_BITS, Memory, Vector

ONE = np.uint64(1)


@inlined
def lowest_bit(word: Any, w: int) -> int:
    """The position in its vector of the lowest bit set in word `w`."""
    return WORD_BITS * w + trailing_zeros(word)


@inlined
def size(vector: Vector) -> int:
    """The number of bits that are set."""
    total = 0
    for w in range(len(vector)):
        total += count_ones(vector[w])
    return total


@inlined
def empty(vector: Vector) -> bool:
    for w in range(len(vector)):
        if vector[w]:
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
    """Whether `outer` has every bit of `inner`, as a perception has those of a condition that matches it."""
    for w in range(len(inner)):
        if inner[w] & ~outer[w]:
            return False
    return True


@inlined
def overlap(a: Vector, b: Vector) -> bool:
    """Whether the two have a bit in common."""
    for w in range(len(a)):
        if a[w] & b[w]:
            return True
    return False


@inlined
def clear(vector: Vector) -> None:
    for w in range(len(vector)):
        vector[w] = 0


@inlined
def assign(target: Vector, source: Vector) -> None:
    for w in range(len(target)):
        target[w] = source[w]


@inlined
def add(target: Vector, source: Vector) -> None:
    for w in range(len(target)):
        target[w] |= source[w]


@inlined
def remove(target: Vector, source: Vector) -> None:
    for w in range(len(target)):
        target[w] &= ~source[w]


@inlined
def take(target: Vector, source: Vector, mask: Vector) -> None:
    """Inside `mask`, give `target` the bits of `source`."""
    for w in range(len(target)):
        target[w] = (target[w] & ~mask[w]) | (source[w] & mask[w])


@inlined_view
def field_of(m: Memory, word: Any, w: int) -> Vector:
    """The field of the attribute to which the lowest bit set in word `w` belongs."""
    field: Vector = m.attribute_bits[m.attribute_of[lowest_bit(word, w)]]
    return field


@inlined
def take_attributes(m: Memory, target: Vector, source: Vector, wanted: Vector, unless: Vector) -> None:
    """Give `target` the symbols of `source` at each attribute where `wanted` has a symbol that `unless` lacks."""
    for w in range(len(target)):
        word = wanted[w] & ~unless[w]
        while word:
            take(target, source, field_of(m, word, w))
            word &= word - ONE


@inlined
def overlay(m: Memory, target: Vector, source: Vector) -> None:
    """Lay the symbols of `source` over those of `target`."""
    take_attributes(m, target, source, source, target)
