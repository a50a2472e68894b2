"""A log's attributes: which columns they are, their order, and their symbols."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.bins import USUAL_RANGE, Bins, cut_points, entries_by_name, entries_of, interval_symbols
from alcs_db.environments.logs.cells import Cells, blanks_in, cells_of
from alcs_db.environments.logs.layout import Layout
from alcs_db.environments.logs.table import LogTable, as_text, end_to_end, plain_name, plain_names
from alcs_db.environments.logs.words import refuse_other_case, words_of
from alcs_db.environments.symbols import Extent, OpenAlphabet, digits_of, symbol_of, which_are_cut
from alcs_db.environments.values import BLANKS, SPACE, read_text
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.rules.environment_spec import EnvironmentSpec, FieldKind, LogField, LogReading
from alcs_db.rules.limits import MAX_ATTRIBUTES, MAX_SYMBOLS
from alcs_db.rules.text import natural_order

_LONGEST_CODE = 2  # letters. In a code as short as Aa or aa, the case may be meant.


@dataclass(frozen=True)
class Attribute:
    """An attribute's value in every row, followed by its next value in every row.

    Words have `symbols` and `positions`, real values have `numbers`, and whole numbers have all three.
    """

    kind: FieldKind
    numbers: NDArray[np.float64] | None
    needs_bins: str | None = None  # if it has fractions: the error to give should it get no bins
    symbols: Sequence[str] = ()
    positions: NDArray[Any] | None = None  # of each value among the symbols

    @classmethod
    def of(cls, cells: Cells) -> "Attribute":
        """The attribute that these cells hold, as numbers if they are quantities, and else as words."""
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
        """The attribute at one position of a board. Every character is a symbol, even a digit or a question mark."""
        symbols, positions = cells.grouped(list)
        return cls("text", None, None, list(map(symbol_of, symbols)), positions.astype(np.int32))

    @property
    def values(self) -> NDArray[Any]:
        """A number for each value, which is the same for values that are the same."""
        return np.asarray(self.positions if self.numbers is None else self.numbers)

    def followed_by(self, rows: NDArray[Any]) -> "Attribute":
        """The attribute, which has no next values yet, with those that it has in these `rows` as its next values."""

        def with_next(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else np.append(values, values[rows])

        return replace(self, numbers=with_next(self.numbers), positions=with_next(self.positions))


def _characters(table: LogTable, *names: str) -> Iterator[tuple[int, Cells]]:
    """The cells at each position of a text such as a board. Spaces count, unless they only pad texts of one length."""
    whole = Cells(table, names, end_to_end([as_text(table.columns.pop(name)) for name in names]).fill_null(""))
    texts = pc.utf8_trim(whole.values, BLANKS)
    lengths = pc.utf8_length(texts).to_numpy()
    if len(np.unique(lengths[lengths > 0])) > 1 or pc.any(pc.match_substring(texts, " ")).as_py():
        texts, lengths = whole.values, pc.utf8_length(whole.values).to_numpy()
    usual_length = max(1, int(np.bincount(lengths[: table.row_count]).argmax()))
    is_absent_next = (lengths == 0) & (np.arange(len(lengths)) >= table.row_count)
    whole.refuse((lengths != usual_length) & ~is_absent_next, f"while other rows have {usual_length} characters")
    for position in range(usual_length):
        characters = pc.replace_substring(pc.utf8_slice_codeunits(texts, position, position + 1), " ", SPACE)
        yield position, Cells(table, tuple(f"{name}[{position}]" for name in names), characters)


def _parts(
    table: LogTable, names: Sequence[str], lacks_next: NDArray[np.bool_], by_character: bool
) -> Iterator[tuple[str, Cells, int | None]]:
    """The name and the cells of each attribute in a column or a pair of them, and its position if it is a character."""
    if by_character:
        for position, cells in _characters(table, *names):
            yield f"{names[0]}[{position}]", cells.with_unchanged_next(lacks_next), position
    else:
        for name, cells in cells_of(table, *names).with_unchanged_next(lacks_next).attributes(names[0]):
            yield name, cells, None


def rows_lacking_next(table: LogTable, layout: Layout) -> NDArray[np.bool_]:
    """Which rows have all their columns of next values empty. In a log without such columns, no row has."""
    lacking = np.full(table.row_count, layout.has_next_columns)
    for column, following in layout.attributes.items():
        if following and lacking.any():
            lacking &= blanks_in(table.columns[following], like=table.columns[column])
    return lacking


def _attribute_in(cells: Cells, is_character: bool, has_next_column: bool) -> Attribute:
    if is_character:
        return Attribute.of_characters(cells)
    attribute = Attribute.of(cells)
    # With a column of next values, a word in the wrong case shows as a row that does not follow on.
    if not has_next_column and attribute.numbers is None and max(map(len, attribute.symbols)) > _LONGEST_CODE:
        refuse_other_case(cells, attribute.symbols, attribute.values, "Write each value in one way")
    return attribute


def _field(name: str, header: str, cells: Cells, attribute: Attribute, character: int | None) -> LogField:
    """What the record keeps of an attribute, so that predictions and exports can read a row as the log was read."""
    is_number = attribute.numbers is not None
    return LogField(
        name=name,
        column=header,
        path=list(cells.path),
        kind=attribute.kind,
        decimal_commas=is_number and cells.has_commas(),
        spellings=[] if is_number else [symbol for symbol in attribute.symbols if read_text(symbol) != symbol],
        character=character,
    )


def attributes_of(
    table: LogTable, layout: Layout, reading: LogReading, lacks_next: NDArray[np.bool_]
) -> tuple[dict[str, Attribute], list[LogField]]:
    """The attributes by name, in the order of the file, and the field that says where the rows hold each."""
    kept, ignored, boards = plain_names(reading.keep), plain_names(reading.ignore), plain_names(reading.characters)
    if strange := boards - layout.attributes.keys():
        raise unknown("column of the state named", min(strange), layout.attributes)
    attributes: dict[str, Attribute] = {}
    fields = []
    known_names = list(table.headers)
    for column, following in layout.attributes.items():
        columns = [column, following] if following else [column]
        for name, cells, character in _parts(table, columns, lacks_next, by_character=column in boards):
            known_names.append(name)
            if name in ignored or (kept and not kept & {name, column}):
                continue
            if name in attributes:
                raise InputError(f"has two attributes named {name}.")
            if len(attributes) == MAX_ATTRIBUTES:
                raise InputError(f"has more than the limit of {MAX_ATTRIBUTES} attributes.")
            attributes[name] = _attribute_in(cells, is_character=column in boards, has_next_column=bool(following))
            fields.append(_field(name, table.headers[column], cells, attributes[name], character))
    if strange := (kept | ignored) - set(known_names):
        raise unknown("column or attribute", min(strange), known_names)
    if not attributes:
        raise InputError("has no attribute left, once those are ignored.")
    return attributes, fields


def _first_state(numbers: NDArray[np.float64], states: int, has_action_0: bool) -> int:
    """0 or 1, whichever the log counts its states from. Refuses a log that leaves that open.

    If neither the lowest nor the highest state occurs, an action 0 shows that the log counts from 0.
    """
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
    """The attributes into which the state is split, and the number of the state in which they are all 0."""
    (name, state), *others = attributes.items()
    if others or state.numbers is None or state.needs_bins:
        raise InputError("a split is for a state that is one whole number.")
    states = math.prod(split.values())
    first = _first_state(state.numbers, states, has_action_0) if first_state is None else first_state
    if (outside := (state.numbers < first) | (state.numbers >= first + states)).any():
        raise table.bad_row(outside, f"{name} or the next is outside the split's {first} to {first + states - 1:,}.")
    if first:
        table.remarks.append(f"states are counted from {first}")
    digits = zip(split, digits_of(state.numbers - first, split), strict=True)
    return {name: Attribute.of(Cells(table, (name, name), pa.chunked_array([digit]))) for name, digit in digits}, first


def _usual_range(numbers: NDArray[np.float64]) -> tuple[float, float]:
    """The range that bins span. It leaves out the extremes, unless the value is nearly always the same."""
    low, high = np.quantile(numbers, USUAL_RANGE)
    return (numbers.min(), numbers.max()) if low == high else (low, high)


def cuts_of(attributes: Mapping[str, Attribute], bins: Bins | None) -> dict[str, list[float]]:
    """The cut points of each attribute that the `bins` are for, by its name."""
    if bins is None:
        return {}
    numbers = {name: attribute.numbers for name, attribute in attributes.items() if attribute.numbers is not None}
    if named := entries_by_name(bins):
        named = {name if name in attributes else plain_name(name): entry for name, entry in named.items()}
        if strange := named.keys() - numbers.keys():
            raise unknown("attribute of numbers named", min(strange), numbers)
        names, bins = list(named), list(named.values())
    else:
        extents = [Extent(whole=not attributes[name].needs_bins, box=True) for name in numbers]
        names = list(compress(numbers, which_are_cut(extents, len(entries_of(bins)))))
    if not names:
        raise InputError("it has no numbers to cut, so it takes no bins.")
    ranges = np.array([_usual_range(numbers[name]) for name in names])
    return dict(zip(names, cut_points(bins, len(names), lambda: ranges), strict=True))


def attribute_order(
    attributes: Mapping[str, Attribute], spec: EnvironmentSpec, names: Sequence[str] | None
) -> list[str]:
    """The attributes' names as the user lists them, or else sorted, so that the columns' order makes no difference.

    `names` may also be new names, but only for attributes that have none of their own, such as state[0] and state[1].
    """
    listed = [name if name in attributes else plain_name(name) for name in names or ()]
    if sorted(listed) == sorted(attributes):
        return listed
    are_only_numbered = all(re.fullmatch(r"[^[]+\[\d+\]", name) for name in attributes)
    if names and not (spec.split or are_only_numbered or len(attributes) == 1):
        raise InputError(
            f"its columns name its attributes: {abridged(list(attributes))}. Names can only put those in order."
        )
    return list(attributes) if spec.split else sorted(attributes, key=natural_order)


def alphabet_of(attribute: Attribute, cuts: Sequence[float] | None) -> tuple[Sequence[str], NDArray[Any]]:
    """An attribute's alphabet, and the position in it of each value. Refuses fractions that have no `cuts`."""
    if cuts is not None and attribute.numbers is not None:
        return interval_symbols(cuts), np.searchsorted(cuts, attribute.numbers, "right").astype(np.int16)
    if attribute.needs_bins or attribute.positions is None:
        raise InputError(attribute.needs_bins)
    return OpenAlphabet(Extent(text=attribute.numbers is None), attribute.symbols), attribute.positions.astype(np.int16)


def check_symbol_count(attributes: Mapping[str, Attribute], cuts: Mapping[str, Sequence[float]]) -> None:
    """Refuse more symbols than the engine takes, and name the attribute that has the most."""
    counts = {name: len(cuts[name]) + 1 if name in cuts else len(attributes[name].symbols) for name in attributes}
    if sum(counts.values()) > MAX_SYMBOLS:
        largest = max(counts, key=counts.__getitem__)
        advice = "Leave it out, or group its values." if attributes[largest].numbers is None else "Cut it with --bins."
        raise InputError(
            f"its attributes have {sum(counts.values()):,} values between them; the limit is {MAX_SYMBOLS:,}. "
            f"{largest} has {counts[largest]:,}. {advice}"
        )
