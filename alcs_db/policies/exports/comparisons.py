"""A rule's test of symbols as a test of values, which Python and SQL then only have to spell."""

import math
import re
from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from alcs_db.environments.readers import ValueReader
from alcs_db.rules.decision_list import Range, Test


class Interval(NamedTuple):
    """A test that a number lies between two bounds, of which the lower is included."""

    low: float
    high: float
    includes_high: bool
    of_text: bool = False  # If so, it tests the number that a text begins with


class Among(NamedTuple):
    """A test that a value is one of these."""

    values: list[Any]  # as the attribute's reader gives them


def _intervals_of_bins(test: Test, bins: Sequence[str], edges: Sequence[float]) -> list[Interval | Among]:
    """An interval for each stretch of neighbouring bins that pass the test."""
    bounds = [-math.inf, *edges, math.inf]
    intervals: list[Interval | Among] = []
    for passes, neighbours in groupby(range(len(bins)), lambda position: bins[position] in test):
        if passes:
            positions = list(neighbours)
            intervals.append(Interval(bounds[positions[0]], bounds[positions[-1] + 1], includes_high=False))
    return intervals


def comparisons_of(test: Test, reader: ValueReader) -> list[Interval | Among]:
    """Comparisons such that a value passes the test if it passes any of them."""
    if reader.edges is not None:
        return _intervals_of_bins(test, reader.symbols, reader.edges)
    if isinstance(test, Range) and not reader.takes_truths:
        return [Interval(*test.bounds, includes_high=not test.binned, of_text=reader.takes_text)]
    values = [value for value, symbol in reader.spellings.items() if symbol in test]
    return [Among(values)] if values else []


def variable_names(names: Sequence[str], taken: Collection[str], suffix: str = "") -> list[str]:
    """A different plain identifier for each of the names."""
    variables: list[str] = []
    for name in names:
        variable = re.sub(r"[^a-z0-9]+", "_", name.lower().replace("'", "")).strip("_") + suffix
        if not variable[:1].isalpha():
            variable = f"value_{variable}"
        while variable in taken or variable in variables:
            variable += "_"
        variables.append(variable)
    return variables
