"""A log's attributes: which columns they are, their order, and their symbols."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.environments.bins import USUAL_RANGE, Bins, by_name, cut_points, entries_of, interval_symbols
from alcs_db.environments.logs.cells import Cells, cells_of
from alcs_db.environments.logs.table import LogTable, plain_name
from alcs_db.environments.logs.words import words_of
from alcs_db.environments.symbols import Extent, OpenAlphabet, digits_of, symbol_of, which_are_cut
from alcs_db.environments.values import read_text
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.rules.environment_spec import EnvironmentSpec, FieldKind, LogField
from alcs_db.rules.limits import MAX_ATTRIBUTES, MAX_SYMBOLS
from alcs_db.rules.text import naturally

logger = logging.getLogger(__name__)

_OF_A_STEP = ("action", "reward", "done", "terminated", "truncated", "episode")
_NEXT = re.compile(r"(?:next|new)_?(.+)|(.+?)(?:_next|_prime|')")
_COUNTING = re.compile(r"unnamed|_?index|(time_?)?step$|t$")
_NEEDS = "A log has state, action, reward, next_state and done, or a pair such as x and next_x for each attribute."


@dataclass(frozen=True)
class Attribute:
    """Its values before each step, and then after each: `numbers`, or else `symbols` and positions among them."""

    kind: FieldKind
    numbers: NDArray[np.float64] | None
    fraction: str | None = None  # what to say of the first, if it has any and no bins
    symbols: Sequence[str] = ()
    positions: NDArray[Any] | None = None

    @classmethod
    def of(cls, cells: Cells) -> "Attribute":
        if (numbers := cells.quantities()) is None:
            kind, symbols, positions = words_of(cells)
        else:
            kind = "float32" if cells.values.type == pa.float32() else "number"
            try:
                cells.refuse(numbers % 1 != 0, "so it needs bins. Say how to cut real values, such as --bins 6")
            except InputError as error:
                return cls(kind, numbers, str(error))
            symbols, positions = cells.whole_numbers(numbers)
        return cls(kind, numbers, None, list(map(symbol_of, symbols)), positions.astype(np.int32))


def pairs_of(table: LogTable) -> dict[str, str]:
    """The column that follows each attribute's, in the order of the file."""
    pairs = {}
    for name in table.columns:
        if found := _NEXT.fullmatch(name):
            if (own := found[1] or found[2]) in table.columns:
                pairs[own] = name
            elif name.startswith("next_"):
                raise InputError(f"has the column {name}, but none named {own}.")
    pairs = {name: pairs[name] for name in table.columns if name in pairs and name not in _OF_A_STEP}
    first = next((name for name in table.columns if name not in _OF_A_STEP and not _COUNTING.match(name)), None)
    present = {
        f"next_{first}" if first and "state" not in table.columns else "state": pairs or "state" in table.columns,
        "next_state": "state" in pairs or "state" not in table.columns,
        **{name: name in table.columns for name in ("action", "reward")},
        "done": table.columns.keys() & {"done", "terminated"},
    }
    for name in (name for name in present if not present[name]):
        raise InputError(f"has no column named {name}. {_NEEDS}")
    others = [name for name in table.columns if name not in (*pairs, *pairs.values(), *_OF_A_STEP)]
    if others := [name for name in others if not _COUNTING.match(name)]:
        logger.warning("Left out, since no next_ column goes with them: %s.", abridged(others, 8))
    return pairs


def attributes_of(table: LogTable) -> tuple[dict[str, Attribute], list[LogField]]:
    """By their names in the order of the file, and where the rows hold each."""
    attributes, fields = dict[str, Attribute](), []
    for column, following in pairs_of(table).items():
        for name, cells in cells_of(table, column, following).attributes(column):
            if name in attributes:
                raise InputError(f"has two attributes named {name}.")
            if len(attributes) == MAX_ATTRIBUTES:
                raise InputError(f"has more than the limit of {MAX_ATTRIBUTES} attributes.")
            attribute = attributes[name] = Attribute.of(cells)
            is_number = attribute.numbers is not None
            fields.append(
                LogField(
                    name=name,
                    column=table.headers[column],
                    path=list(cells.path),
                    kind=attribute.kind,
                    decimal_commas=is_number and cells.has_commas(),
                    spellings=[] if is_number else [own for own in attribute.symbols if read_text(own) != own],
                )
            )
    return attributes, fields


def split_up(attributes: Mapping[str, Attribute], split: Mapping[str, int], table: LogTable) -> dict[str, Attribute]:
    (name, first), *others = attributes.items()
    if others or first.numbers is None or first.fraction:
        raise InputError("a split is for a state that is one whole number.")
    if (outside := (first.numbers < 0) | (first.numbers >= math.prod(split.values()))).any():
        raise table.bad_row(
            outside, f"{name} or the next is outside the split's 0 to {math.prod(split.values()) - 1:,}."
        )
    digits = zip(split, digits_of(first.numbers, split), strict=True)
    return {name: Attribute.of(Cells(table, (name, name), pa.chunked_array([values]))) for name, values in digits}


def cuts_of(attributes: Mapping[str, Attribute], bins: Bins | None) -> dict[str, list[float]]:
    if bins is None:
        return {}
    numbers = {name: one.numbers for name, one in attributes.items() if one.numbers is not None}
    if named := by_name(bins):
        named = {name if name in attributes else plain_name(name): entry for name, entry in named.items()}
        for name in named.keys() - numbers.keys():
            raise unknown("attribute of numbers named", name, numbers)
        cut, bins = list(named), list(named.values())
    else:
        extents = [Extent(whole=not attributes[name].fraction, box=True) for name in numbers]
        cut = [
            name for name, is_cut in zip(numbers, which_are_cut(extents, len(entries_of(bins))), strict=True) if is_cut
        ]
    if not cut:
        raise InputError("it has no numbers to cut, so it takes no bins.")
    ranges = np.array([np.quantile(numbers[name], USUAL_RANGE) for name in cut])
    for at in np.flatnonzero(ranges[:, 0] == ranges[:, 1]):  # a value that is nearly always the same
        ranges[at] = numbers[cut[at]].min(), numbers[cut[at]].max()
    return dict(zip(cut, cut_points(bins, len(cut), lambda: ranges), strict=True))


def order_of(attributes: Mapping[str, Attribute], spec: EnvironmentSpec, names: Sequence[str] | None) -> list[str]:
    """By name, so that the order of the columns makes no difference; or as the user lists them."""
    listed = [name if name in attributes else plain_name(name) for name in names or ()]
    if sorted(listed) == sorted(attributes):
        return listed
    if names and not (
        spec.split or all(re.fullmatch(r"[^[]+\[\d+\]", name) for name in attributes) or len(attributes) == 1
    ):
        raise InputError(
            f"its columns name its attributes: {abridged(list(attributes))}. Names can only put those in order."
        )
    return list(attributes) if spec.split else sorted(attributes, key=naturally)


def alphabet_of(attribute: Attribute, name: str, cuts: Sequence[float] | None) -> tuple[Sequence[str], NDArray[Any]]:
    if cuts is not None and attribute.numbers is not None:
        return interval_symbols(cuts), np.searchsorted(cuts, attribute.numbers, "right").astype(np.int16)
    if attribute.fraction or attribute.positions is None:
        raise InputError(attribute.fraction)
    return OpenAlphabet(Extent(text=attribute.numbers is None), attribute.symbols), attribute.positions.astype(np.int16)


def check_symbol_count(attributes: Mapping[str, Attribute], cuts: Mapping[str, Sequence[float]]) -> None:
    counts = {name: len(cuts[name]) + 1 if name in cuts else len(attributes[name].symbols) for name in attributes}
    if sum(counts.values()) > MAX_SYMBOLS:
        largest = max(counts, key=counts.__getitem__)
        advice = "Leave it out, or group its values." if attributes[largest].numbers is None else "Cut it with --bins."
        raise InputError(
            f"its attributes have {sum(counts.values()):,} values between them; the limit is {MAX_SYMBOLS:,}. "
            f"{largest} has {counts[largest]:,}. {advice}"
        )
