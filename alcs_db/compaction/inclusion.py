"""Whether one enhanced effect includes another: the part of CRACS that SQL leaves to NumPy."""

import numpy as np
import pyarrow as pa

from alcs_db.rules.bits import expand, pack, within

_PAIRS_AT_ONCE = 4_000  # few enough for the arrays to stay in the processor's cache


def not_included(pairs: pa.Table, rules: pa.Table, symbols: pa.Table) -> pa.Table:
    """The pairs in which some outcome of `specific` is included by no outcome of `general`.

    One outcome includes another when they have symbols at the same attributes, and it has all of the
    other's symbols and distributions. Between plain outcomes that is equality.
    """
    if not pairs.num_rows:
        return pairs
    ids = rules["id"].to_numpy()
    outcomes = np.zeros(ids.max() + 1, np.intp)
    outcomes[ids] = rules["outcomes"].to_numpy()
    first = np.cumsum(outcomes) - outcomes
    row = first[symbols["id"].to_numpy()] + symbols["outcome"].to_numpy()
    attribute, symbol = symbols["attribute"].to_numpy().astype(np.intp), symbols["symbol_no"].to_numpy()
    drawn = symbols["in_distribution"].to_numpy()
    total, attribute_words = int(outcomes.sum()), int(attribute.max()) // 64 + 1
    has_symbols = pack(row, symbol, total, int(symbol.max()) // 64 + 1)
    has_attributes = pack(row, attribute, total, attribute_words)
    has_distributions = pack(row[drawn], attribute[drawn], total, attribute_words)

    failed = np.zeros(pairs.num_rows, bool)
    generals, specifics = pairs["general"].to_numpy(), pairs["specific"].to_numpy()
    for start in range(0, pairs.num_rows, _PAIRS_AT_ONCE):
        general, specific = (generals[start : start + _PAIRS_AT_ONCE], specifics[start : start + _PAIRS_AT_ONCE])
        pair, needed = expand(first[specific], outcomes[specific])
        need, outer = expand(first[general[pair]], outcomes[general[pair]])
        # Few outcomes pass the first test, so the other two are made on those alone.
        likely = np.flatnonzero(within(has_symbols[needed][need], has_symbols[outer]))
        need, inner, outer = need[likely], needed[need[likely]], outer[likely]
        same_attributes = within(has_attributes[outer], has_attributes[inner])
        met = np.zeros(len(needed), bool)
        met[need[same_attributes & within(has_distributions[inner], has_distributions[outer])]] = True
        failed[start + pair[~met]] = True
    return pairs.filter(failed)
