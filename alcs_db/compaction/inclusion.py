"""Whether one enhanced effect includes another: the part of CRACS that SQL leaves to NumPy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.rules.bits import Vectors, expand, pack, within, words_for_bits

_PAIRS_AT_ONCE = 4_000  # few enough for the arrays to stay in the processor's cache


@dataclass(frozen=True)
class Effects:
    """The effects of some rules. Each of the bit vectors has a row for each outcome, rule after rule."""

    outcomes: NDArray[Any]  # how many outcomes each rule has
    symbols: Vectors
    attributes: Vectors  # those at which the outcome has symbols
    distributions: Vectors  # the attributes at which it has a distribution

    @cached_property
    def _first(self) -> NDArray[Any]:
        return np.asarray(np.cumsum(self.outcomes) - self.outcomes)

    def include(self, generals: NDArray[Any], specifics: NDArray[Any]) -> NDArray[np.bool_]:
        """For pairs of rules, whether each outcome of the specific one is included by some outcome of the general.

        One outcome includes another when they have symbols at the same attributes, and it has all of the
        other's symbols and distributions. Between plain outcomes that is equality.
        """
        included = np.ones(len(generals), bool)
        first, outcomes = self._first, self.outcomes
        for start in range(0, len(generals), _PAIRS_AT_ONCE):
            general, specific = generals[start : start + _PAIRS_AT_ONCE], specifics[start : start + _PAIRS_AT_ONCE]
            # Each outcome of a specific rule is a need, and is tried against each outcome of its general rule.
            pair, needed = expand(first[specific], outcomes[specific])
            need, outer = expand(first[general[pair]], outcomes[general[pair]])
            # Few outcomes pass the first test, so the other two are made on those alone.
            likely = np.flatnonzero(within(self.symbols[needed][need], self.symbols[outer]))
            need, inner, outer = need[likely], needed[need[likely]], outer[likely]
            same_attributes = within(self.attributes[outer], self.attributes[inner])
            met = np.zeros(len(needed), bool)
            met[need[same_attributes & within(self.distributions[inner], self.distributions[outer])]] = True
            included[start + pair[~met]] = False
        return included


def not_included(pairs: pa.Table, rules: pa.Table, symbols: pa.Table) -> pa.Table:
    """The pairs in which the effect of `general` does not include that of `specific`."""
    if not pairs.num_rows:
        return pairs
    ids = rules["id"].to_numpy()
    outcomes = np.zeros(ids.max() + 1, np.intp)
    outcomes[ids] = rules["outcomes"].to_numpy()
    row = (np.cumsum(outcomes) - outcomes)[symbols["id"].to_numpy()] + symbols["outcome"].to_numpy()
    attribute, symbol = symbols["attribute"].to_numpy().astype(np.intp), symbols["symbol_no"].to_numpy()
    in_distribution = symbols["in_distribution"].to_numpy()
    total, attribute_words = int(outcomes.sum()), words_for_bits(int(attribute.max()) + 1)
    effects = Effects(
        outcomes,
        pack(row, symbol, total, words_for_bits(int(symbol.max()) + 1)),
        pack(row, attribute, total, attribute_words),
        pack(row[in_distribution], attribute[in_distribution], total, attribute_words),
    )
    return pairs.filter(~effects.include(pairs["general"].to_numpy(), pairs["specific"].to_numpy()))
