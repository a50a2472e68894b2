"""Which bit vectors lie within which, without comparing each pair."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.rules.bits import Vectors, unpack

_AT_ONCE = 256  # outer vectors, whose answers then fit the processor's cache


def _nibbles(vectors: Vectors) -> NDArray[np.uint8]:
    """[nibble, vector]"""
    octets = np.ascontiguousarray(vectors).view(np.uint8).T
    return np.concatenate([octets & 15, octets >> 4])


def subset_pairs(
    inner: Vectors, inner_family: NDArray[Any], outer: Vectors, outer_family: NDArray[Any]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """In pieces: the positions of each inner and outer vector of one family, where the outer has all the other's bits.

    For each nibble and each of its 16 values, a row has a bit for every inner vector that fits into that value. Those
    within an outer vector are then the intersection of its rows, found 64 at a time.
    """
    if not len(inner):
        return
    inners, outers = np.argsort(inner_family, kind="stable"), np.argsort(outer_family, kind="stable")
    families, inner_nibbles = inner_family[inners], _nibbles(inner[inners])
    used = np.flatnonzero(inner_nibbles.any(axis=1)).tolist() or [0]
    fitting = np.zeros((len(used), 16, 8 * -(-len(inner) // 64)), np.uint8)
    for rows, nibble in zip(fitting, inner_nibbles[used], strict=True):
        fits = nibble & ~np.arange(16, dtype=np.uint8)[:, None] == 0
        rows[:, : -(-len(inner) // 8)] = np.packbits(fits, axis=1, bitorder="little")
    in_words: NDArray[Any] = fitting.view(np.uint64)
    for start in range(0, len(outer), _AT_ONCE):
        chosen = outers[start : start + _AT_ONCE]
        first = np.searchsorted(families, outer_family[chosen[0]]) // 64
        last = -(-np.searchsorted(families, outer_family[chosen[-1]], "right") // 64)
        within = np.full((len(chosen), last - first), np.iinfo(np.uint64).max)
        for rows, values in zip(in_words, _nibbles(outer[chosen])[used], strict=True):
            within &= rows[:, first:last][values]
        at, found = unpack(within)
        related = families[64 * first + found] == outer_family[chosen[at]]
        yield inners[64 * first + found[related]], chosen[at[related]]
