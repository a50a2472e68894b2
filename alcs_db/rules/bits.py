"""Rules as bit vectors: a bit for each symbol that each attribute can take.

A perception sets one bit per attribute. A condition matches it when `condition & ~perception == 0`, and a
plain effect anticipates p0 -> p1 when `effect == p1 & ~p0`.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import STATES

Vectors = NDArray[np.uint64]  # shape (count, words)


WORD_BITS = 64


def words_for_bits(bits: int) -> int:
    """How many words a vector of so many bits takes. It has at least one."""
    return max(1, math.ceil(bits / WORD_BITS))


def pack(rows: NDArray[Any], bits: NDArray[Any], count: int, words: int) -> Vectors:
    """`count` vectors, with bit `bits[i]` set in vector `rows[i]`."""
    vectors = np.zeros(count * words, np.uint64)
    word, bit_in_word = bits // WORD_BITS, bits & (WORD_BITS - 1)
    np.bitwise_or.at(vectors, rows * words + word, np.uint64(1) << bit_in_word.astype(np.uint64))
    return vectors.reshape(count, words)


def unpack(vectors: Vectors) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The row and number of every set bit, in order."""
    rows, words = np.nonzero(vectors)
    word, bits = np.nonzero(
        np.unpackbits(vectors[rows, words].view(np.uint8).reshape(-1, 8), axis=1, bitorder="little")
    )
    return rows[word], WORD_BITS * words[word] + bits


def within(inner: Vectors, outer: Vectors) -> NDArray[np.bool_]:
    """Whether each inner vector has only bits of its outer one."""
    extra = inner & ~outer
    return np.asarray(extra[..., 0] == 0 if extra.shape[-1] == 1 else ~extra.any(axis=-1))


def expand(starts: NDArray[Any], lengths: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For ranges given by start and length: the range that each member belongs to, and the member."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(len(owner))


class Layout:
    """Which bit stands for which symbol of which attribute."""

    def __init__(self, alphabets: Iterable[Iterable[str | None]]) -> None:
        """A layout with a bit for each symbol of the `alphabets`. None keeps a bit free for a symbol to come."""
        self.alphabets = [list(alphabet) for alphabet in alphabets]
        sizes = [len(alphabet) for alphabet in self.alphabets]
        self.attributes = len(sizes)
        self.size = sum(sizes)
        self.words = words_for_bits(self.size)
        self.attribute_of = np.repeat(np.arange(self.attributes), sizes)
        self.symbol_of = pa.array([symbol for alphabet in self.alphabets for symbol in alphabet], pa.string())
        self.fields = self.pack(self.attribute_of, np.arange(self.size), self.attributes)  # all bits of each attribute
        self._vocabulary = self.symbol_of.unique()
        self._bit = np.full((self.attributes, len(self._vocabulary)), -1)
        self._bit[self.attribute_of, self._codes(self.symbol_of)] = np.arange(self.size)

    @classmethod
    def covering(cls, population: Population, alphabets: Sequence[Sequence[str]] | None = None) -> Self:
        """A layout with the given alphabets first, then whatever other symbols the rules use."""
        extended = [dict.fromkeys(alphabet) for alphabet in alphabets or [()] * population.attributes]
        parts = [population.conditions, population.effects, population.marks]
        parts += [state_symbols(population, name) for name in STATES]
        rows = pa.concat_tables(part.select(["attribute", "symbol"]) for part in parts)
        coded = rows["symbol"].combine_chunks().dictionary_encode()
        symbols = coded.dictionary.to_pylist()
        is_used = np.zeros((len(extended), len(symbols)), bool)
        is_used[rows["attribute"].to_numpy(), coded.indices.to_numpy()] = True
        for attribute, symbol in sorted(
            (attribute, symbols[code]) for attribute, code in np.argwhere(is_used).tolist()
        ):
            extended[attribute].setdefault(symbol)
        return cls(extended)

    def _codes(self, symbols: pa.Array) -> NDArray[Any]:
        return np.asarray(pc.index_in(symbols, self._vocabulary).to_numpy())

    def pack(self, rows: NDArray[Any], bits: NDArray[Any], count: int) -> Vectors:
        return pack(rows, bits, count, self.words)

    def bits(self, part: pa.Table) -> NDArray[Any]:
        """The bit of each row of a table with `attribute` and `symbol`."""
        return np.asarray(self._bit[part["attribute"].to_numpy(), self._codes(part["symbol"])])

    def encode(self, perceptions: Sequence[Sequence[str]] | NDArray[Any]) -> Vectors:
        """The bit vector of each perception."""
        symbols = pa.array([symbol for perception in perceptions for symbol in perception], pa.string())
        rows, attributes = np.divmod(np.arange(len(symbols)), max(1, self.attributes))
        return self.pack(rows, self._bit[attributes, self._codes(symbols)], len(perceptions))

    def decode(self, vectors: Vectors) -> pa.Array:
        """Perceptions as lists of symbols; null for an empty vector."""
        rows, bits = unpack(vectors)
        offsets = np.searchsorted(rows, np.arange(len(vectors) + 1)).astype(np.int32)
        return pa.ListArray.from_arrays(offsets, self.symbol_of.take(bits), mask=pa.array(~vectors.any(axis=1)))


def state_symbols(population: Population, name: str) -> pa.Table:
    """A column of perceptions, in the shape of the conditions table."""
    states = population.rules[name].combine_chunks()
    symbols = states.flatten()
    return pa.table(
        {
            "rule_no": population.rules["rule_no"].take(pc.list_parent_indices(states)),
            "attribute": (np.arange(len(symbols)) % max(1, population.attributes)).astype(np.int16),
            "symbol": symbols,
        }
    )


@dataclass(frozen=True)
class BitRules:
    """The conditions and effects of a population under a layout. Rules are in the population's order."""

    condition: Vectors  # per rule
    uncertain: Vectors  # per rule: every bit of each attribute that is a distribution
    first_outcome: NDArray[np.intp]  # per rule: where its outcomes start
    outcome_total: NDArray[Any]  # per rule: how many outcomes it has
    outcome: Vectors  # per outcome
    count: NDArray[np.int64]  # per outcome
    chance_rule: NDArray[np.intp]  # per symbol of a distribution: its rule,
    chance_bit: NDArray[Any]  # its bit
    chance: NDArray[np.float64]  # and its probability

    @classmethod
    def of(cls, population: Population, layout: Layout) -> Self:
        conditions, effects = population.conditions, population.effects
        totals, counts = population.lengths("outcome_counts"), population.flat("outcome_counts")
        effect_bits = layout.bits(effects)
        chances = np.asarray(effects["probability"].to_numpy())
        in_distribution = ~np.isnan(chances)
        chance_rule = population.owners(effects)[in_distribution]
        uncertain = np.zeros((len(population), layout.words), np.uint64)
        np.bitwise_or.at(uncertain, chance_rule, layout.fields[layout.attribute_of[effect_bits[in_distribution]]])
        return cls(
            condition=layout.pack(population.owners(conditions), layout.bits(conditions), len(population)),
            uncertain=uncertain,
            first_outcome=np.cumsum(totals) - totals,
            outcome_total=totals,
            outcome=layout.pack(population.outcome_rows(), effect_bits, len(counts)),
            count=counts,
            chance_rule=chance_rule,
            chance_bit=effect_bits[in_distribution],
            chance=chances[in_distribution],
        )
