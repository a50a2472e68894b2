"""Which bit vectors lie within which, without comparing each pair."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.rules.bits import WORD_BITS, Vectors, unpack, words_for_bits

_AT_ONCE = 256  # The answers for so many outer vectors fit the processor's cache.
_NIBBLE_VALUES = 16


def _nibbles(vectors: Vectors) -> NDArray[np.uint8]:
    """The vectors cut into groups of four bits, with a row for each group and a column for each vector."""
    octets = np.ascontiguousarray(vectors).view(np.uint8).T
    return np.concatenate([octets & 15, octets >> 4])


def _fitting_rows(nibbles: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """For each of these `nibbles` and each of its values, a row with a bit for every vector that fits it."""
    vectors = nibbles.shape[1]
    rows = np.zeros((len(nibbles), _NIBBLE_VALUES, words_for_bits(vectors)), np.uint64)
    bits_not_in_value = ~np.arange(_NIBBLE_VALUES, dtype=np.uint8)[:, None]
    for rows_as_bytes, nibble in zip(rows.view(np.uint8), nibbles, strict=True):
        packed = np.packbits((nibble & bits_not_in_value) == 0, axis=1, bitorder="little")
        rows_as_bytes[:, : packed.shape[1]] = packed
    return rows


def subset_pairs(
    inner: Vectors, inner_family: NDArray[Any], outer: Vectors, outer_family: NDArray[Any]
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
    """The positions of each inner and outer vector of one family, where the outer has all the bits of the inner.

    They come in several pieces. The inner vectors within an outer one are the intersection of the `_fitting_rows` for
    its nibbles, so 64 are tested at a time.
    """
    if not len(inner):
        return
    inner_order, outer_order = np.argsort(inner_family, kind="stable"), np.argsort(outer_family, kind="stable")
    families, inner_nibbles = inner_family[inner_order], _nibbles(inner[inner_order])
    used_nibbles = np.flatnonzero(inner_nibbles.any(axis=1)).tolist() or [0]
    fitting = _fitting_rows(inner_nibbles[used_nibbles])
    for start in range(0, len(outer), _AT_ONCE):
        batch = outer_order[start : start + _AT_ONCE]
        # Only these words have inner vectors of the batch's families.
        first_word = np.searchsorted(families, outer_family[batch[0]]) // WORD_BITS
        end_word = math.ceil(np.searchsorted(families, outer_family[batch[-1]], "right") / WORD_BITS)
        is_within = np.full((len(batch), end_word - first_word), np.iinfo(np.uint64).max)
        for rows, values in zip(fitting, _nibbles(outer[batch])[used_nibbles], strict=True):
            is_within &= rows[:, first_word:end_word][values]
        in_batch, bit = unpack(is_within)
        sorted_inner = WORD_BITS * first_word + bit
        is_same_family = families[sorted_inner] == outer_family[batch[in_batch]]
        yield inner_order[sorted_inner[is_same_family]], batch[in_batch[is_same_family]]
