"""A log's attributes: which columns they are, their order, and their symbols."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.bins import USUAL_RANGE, Bins, by_name, cut_points, entries_of, interval_symbols
from alcs_db.environments.logs.cells import Cells, blanks_in, cells_of
from alcs_db.environments.logs.layout import Layout
from alcs_db.environments.logs.table import LogTable, as_text, end_to_end, plain_name
from alcs_db.environments.logs.words import refuse_other_case, words_of
from alcs_db.environments.symbols import Extent, OpenAlphabet, digits_of, symbol_of, which_are_cut
from alcs_db.environments.values import BLANKS, SPACE, read_text
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.rules.environment_spec import EnvironmentSpec, FieldKind, LogField, LogReading
from alcs_db.rules.limits import MAX_ATTRIBUTES, MAX_SYMBOLS
from alcs_db.rules.text import natural_order

_LONGEST_CODE = 2  # letters, in which their case can be the meaning, as in Aa and aa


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

    @classmethod
    def of_characters(cls, cells: Cells) -> "Attribute":
        """Every character is a symbol, a digit or a question mark too."""
        symbols, positions = cells.grouped(list)
        return cls("text", None, None, list(map(symbol_of, symbols)), positions.astype(np.int32))

    @property
    def values(self) -> NDArray[Any]:
        """Numbers that are equal where its values are."""
        return np.asarray(self.positions if self.numbers is None else self.numbers)

    def followed_by(self, rows: NDArray[Any]) -> "Attribute":
        """For one that has no values after the steps yet: those that it has in these rows."""
        numbers, positions = (
            own if own is None else np.append(own, own[rows]) for own in (self.numbers, self.positions)
        )
        return replace(self, numbers=numbers, positions=positions)


def _characters(table: LogTable, *names: str) -> Iterator[tuple[int, Cells]]:
    """Each position in a text such as a board. Spaces count, unless they only pad texts of one length."""
    whole = Cells(table, names, end_to_end([as_text(table.columns.pop(name)) for name in names]).fill_null(""))
    texts = pc.utf8_trim(whole.values, BLANKS)
    lengths = pc.utf8_length(texts).to_numpy()
    if len(np.unique(lengths[lengths > 0])) > 1 or pc.any(pc.match_substring(texts, " ")).as_py():
        texts, lengths = whole.values, pc.utf8_length(whole.values).to_numpy()
    usual = max(1, int(np.bincount(lengths[: len(table.numbers)]).argmax()))
    is_absent_next = (lengths == 0) & (np.arange(len(lengths)) >= len(table.numbers))
    whole.refuse((lengths != usual) & ~is_absent_next, f"while other rows have {usual} characters")
    for position in range(usual):
        characters = pc.replace_substring(pc.utf8_slice_codeunits(texts, position, position + 1), " ", SPACE)
        yield position, Cells(table, tuple(f"{name}[{position}]" for name in names), characters)


def _parts(
    table: LogTable, names: Sequence[str], lacks_next: NDArray[np.bool_], by_character: bool
) -> Iterator[tuple[str, Cells, int | None]]:
    """Each attribute in a column, with its cells there and in any next column, and its position in a board."""
    if by_character:
        for position, cells in _characters(table, *names):
            yield f"{names[0]}[{position}]", cells.staying_put(lacks_next) if names[1:] else cells, position
    else:
        cells = cells_of(table, *names)
        parts = (cells.staying_put(lacks_next) if names[1:] else cells).attributes(names[0])
        yield from ((name, part, None) for name, part in parts)


def rows_lacking_next(table: LogTable, layout: Layout) -> NDArray[np.bool_]:
    """Those in which all the columns of next values are empty."""
    lacking = np.full(len(table.numbers), layout.has_next_columns)
    for own, following in layout.attributes.items():
        if following and lacking.any():
            lacking &= blanks_in(table.columns[following], like=table.columns[own])
    return lacking


def attributes_of(
    table: LogTable, layout: Layout, reading: LogReading, lacks_next: NDArray[np.bool_]
) -> tuple[dict[str, Attribute], list[LogField]]:
    """By their names in the order of the file, and where the rows hold each."""
    kept, ignored, boards = (
        set(map(plain_name, names)) for names in (reading.keep, reading.ignore, reading.characters)
    )
    for name in boards - layout.attributes.keys():
        raise unknown("column of the state named", name, layout.attributes)
    attributes, fields, known = dict[str, Attribute](), [], list(table.headers)
    for column, following in layout.attributes.items():
        for name, cells, character in _parts(table, [column, *filter(None, [following])], lacks_next, column in boards):
            known.append(name)
            if name in ignored or (kept and not kept & {name, column}):
                continue
            if name in attributes:
                raise InputError(f"has two attributes named {name}.")
            if len(attributes) == MAX_ATTRIBUTES:
                raise InputError(f"has more than the limit of {MAX_ATTRIBUTES} attributes.")
            attribute = attributes[name] = Attribute.of(cells) if character is None else Attribute.of_characters(cells)
            is_number = attribute.numbers is not None
            # With a column of next values, such a slip shows as a row that does not follow on.
            if not (following or is_number) and max(map(len, attribute.symbols)) > _LONGEST_CODE and character is None:
                refuse_other_case(cells, attribute.symbols, attribute.values, "Write each value in one way")
            fields.append(
                LogField(
                    name=name,
                    column=table.headers[column],
                    path=list(cells.path),
                    kind=attribute.kind,
                    decimal_commas=is_number and cells.has_commas(),
                    spellings=[] if is_number else [own for own in attribute.symbols if read_text(own) != own],
                    character=character,
                )
            )
    for name in sorted((kept | ignored) - set(known)):
        raise unknown("column or attribute", name, known)
    if not attributes:
        raise InputError("has no attribute left, once those are ignored.")
    return attributes, fields


def _first_state(numbers: NDArray[np.float64], states: int, has_action_0: bool) -> int:
    """0 or 1, whichever the log counts its states from."""
    if numbers.min() == 0 or (has_action_0 and numbers.max() < states):
        return 0
    if numbers.max() < states:
        raise InputError(
            f"its actions are counted from 1, and its states, from {numbers.min():,.0f} to {numbers.max():,.0f}, "
            "may be too. Say so with --first-state 1, or else give --first-state 0."
        )
    return 1


def split_up(
    attributes: Mapping[str, Attribute],
    split: Mapping[str, int],
    table: LogTable,
    first_state: int | None,
    has_action_0: bool,
) -> tuple[dict[str, Attribute], int]:
    """The digits of the one attribute, and the state whose digits are all 0."""
    (name, state), *others = attributes.items()
    if others or state.numbers is None or state.fraction:
        raise InputError("a split is for a state that is one whole number.")
    states = math.prod(split.values())
    first = _first_state(state.numbers, states, has_action_0) if first_state is None else first_state
    if (outside := (state.numbers < first) | (state.numbers >= first + states)).any():
        raise table.bad_row(outside, f"{name} or the next is outside the split's {first} to {first + states - 1:,}.")
    if first:
        table.remarks.append(f"states are counted from {first}")
    digits = zip(split, digits_of(state.numbers - first, split), strict=True)
    return {name: Attribute.of(Cells(table, (name, name), pa.chunked_array([own]))) for name, own in digits}, first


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
    return list(attributes) if spec.split else sorted(attributes, key=natural_order)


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
