"""Cutting continuous observations into intervals whose symbols read in the user's units."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.errors import InputError
from alcs_db.exact import number_text
from alcs_db.rules.limits import MAX_SYMBOLS

Entry = int | str | Sequence[float]
Bins = int | str | Sequence[Entry] | Mapping[str, Entry]

USUAL_RANGE = (0.01, 0.99)  # the quantiles that bins span, for values without bounds
UNCUT = "any"  # the symbol of a value that has one bin
_FORMS = "a count (6), a count with a range (6:-1:1) or cut points (-0.5/0/0.5)"


def interval_symbols(cuts: Sequence[float]) -> list[str]:
    if not all(low < high for low, high in pairwise(cuts)) or not all(map(math.isfinite, cuts)):
        raise InputError(f"Cut points must be finite and rise: {list(cuts)}.")
    texts = list(map(number_text, cuts))
    inner = [f"{low}..{high}" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *inner, f">={texts[-1]}"] if texts else [UNCUT]


def _evenly(count: int, low: float, high: float) -> list[float]:
    if not 1 <= count <= MAX_SYMBOLS or not -math.inf < low <= high < math.inf:
        raise ValueError
    if low == high:
        return []
    digits = 2 - math.floor(math.log10((high - low) / count))  # enough to tell the cuts apart, and no more
    return [round(float(cut), digits) + 0.0 for cut in np.linspace(low, high, count + 1)[1:-1]]


def by_name(bins: Bins) -> dict[str, Entry] | None:
    """The entries, if they are given as NAME=ENTRY."""
    if isinstance(bins, str) and "=" in bins:
        return {name.strip(): entry for name, _, entry in (part.rpartition("=") for part in bins.split(","))}
    return dict(bins) if isinstance(bins, Mapping) else None


def entries_of(bins: Bins) -> list[Any]:
    return list(bins.split(",") if isinstance(bins, str) else [bins] if isinstance(bins, int) else bins)


def cut_points(bins: Bins, values: int, ranges: Callable[[], NDArray[Any]]) -> list[list[float]]:
    """The cut points of each value. `ranges` gives each one's low and high, and is called only if needed."""
    entries = entries_of(bins)
    entries = entries * values if len(entries) == 1 else entries
    if len(entries) != values:
        raise InputError(f"The observation has {values} continuous values, but bins were given for {len(entries)}.")
    cuts = []
    for position, entry in enumerate(entries):
        try:
            if not isinstance(entry, int | str):
                cuts.append([float(cut) for cut in entry])
            elif "/" in str(entry):
                cuts.append([float(cut) for cut in str(entry).strip("/").split("/")])
            else:
                count, *limits = str(entry).split(":")
                low, high = map(float, limits or ranges()[position])
                cuts.append(_evenly(int(count), low, high))
        except ValueError:
            raise InputError(f"Cannot read the bins {entry!r}. Give {_FORMS}.") from None
    return cuts
