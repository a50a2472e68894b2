"""Cutting continuous observations into intervals whose symbols read in the user's units."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.errors import InputError
from alcs_db.exact import number_text
from alcs_db.rules.limits import MAX_SYMBOLS

Entry = int | str | Sequence[float]  # how to cut one value: 6, "6:-1:1", "-0.5/0/0.5" or a list of cut points
Bins = int | str | Sequence[Entry] | Mapping[str, Entry]  # one entry for all the values, or one for each

USUAL_RANGE = (0.01, 0.99)  # the quantiles that bins span, for values without bounds
UNCUT = "any"  # the symbol of a value that has one bin
_FORMS = "a count (6), a count with a range (6:-1:1) or cut points (-0.5/0/0.5)"


def interval_symbols(cuts: Sequence[float]) -> list[str]:
    """The symbol of each bin. The cut points 0 and 2 give "<0", "0..2" and ">=2"."""
    if not all(low < high for low, high in pairwise(cuts)) or not all(map(math.isfinite, cuts)):
        raise InputError(f"Cut points must be finite and rise: {list(cuts)}.")
    texts = list(map(number_text, cuts))
    inner = [f"{low}..{high}" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *inner, f">={texts[-1]}"] if texts else [UNCUT]


def _even_cuts(count: int, low: float, high: float) -> list[float]:
    """The cut points of `count` equal bins. Raises ValueError for a count or a range that makes no sense."""
    if not 1 <= count <= MAX_SYMBOLS or not -math.inf < low <= high < math.inf:
        raise ValueError
    if low == high:
        return []
    digits = 2 - math.floor(math.log10((high - low) / count))  # enough to tell the cuts apart, and no more
    # Adding 0.0 turns -0.0 into 0.0.
    return [round(float(cut), digits) + 0.0 for cut in np.linspace(low, high, count + 1)[1:-1]]


def entries_by_name(bins: Bins) -> dict[str, Entry] | None:
    """The entries by the names of their values, if they are given as NAME=ENTRY or as a dictionary."""
    if isinstance(bins, str) and "=" in bins:
        pairs = (part.rpartition("=") for part in bins.split(","))
        return {name.strip(): entry for name, _, entry in pairs}
    return dict(bins) if isinstance(bins, Mapping) else None


def entries_of(bins: Bins) -> list[Any]:
    """The entries of bins that are given in order, without names."""
    if isinstance(bins, str):
        return bins.split(",")
    return list(bins) if isinstance(bins, Iterable) else [bins]


def cut_points(bins: Bins, value_count: int, ranges: Callable[[], NDArray[Any]]) -> list[list[float]]:
    """The cut points of each value. `ranges` gives each one's low and high, and is called only if needed."""
    entries = entries_of(bins)
    if len(entries) == 1:
        entries *= value_count
    if len(entries) != value_count:
        raise InputError(
            f"The observation has {value_count} continuous values, but bins were given for {len(entries)}."
        )
    cuts = []
    for position, entry in enumerate(entries):
        try:
            if isinstance(entry, Iterable) and not isinstance(entry, str):
                cuts.append([float(cut) for cut in entry])
            elif "/" in str(entry):
                cuts.append([float(cut) for cut in str(entry).strip("/").split("/")])
            else:
                count, *limits = str(entry).split(":")
                low, high = map(float, limits or ranges()[position])
                cuts.append(_even_cuts(int(count), low, high))
        except (TypeError, ValueError):
            raise InputError(f"Cannot read the bins {entry!r}. Give {_FORMS}.") from None
    return cuts
