"""What a log's cells hold. A table of text gives the same values as one with types."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.logs.table import LogTable, as_text, end_to_end, plain_name
from alcs_db.environments.values import BLANKS, MISSING, NUMBER, TRUTHS, entries_in, is_packed, parts_in_text
from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_ATTRIBUTES, MAX_COUNT

_NUMBER = f"^{NUMBER}$"
_NUMBER_WITH_COMMA = _NUMBER.replace(r"\.", "[.,]")
_MISSING = f"(?i)^({'|'.join(map(re.escape, MISSING))})$"
# These mean a missing value among numbers. Among words they may be words too, as NA is North America.
MISSING_AMONG_NUMBERS = ("na", "n/a", "n.a.", "#na", "null", "(null)", "none", "nil", "missing", "undefined", "?")
OFTEN_MISSING = ("N/A", "NA", "NULL")  # Nobody would call an action or a flag so.
_BATCH_ROWS = 65_536  # that are unpacked at once, since Python's texts take much more room than Arrow's
_EXAMPLES = 100  # cells that show what kind of thing a column holds
_ELIDED = r"\d\.?,?\s+\.\.\.,?\s+-?\d"  # as NumPy prints a long array: [1 2 ... 8 9]
_FRACTION = r"[.,]\d*[1-9]"
_MAYBE_THOUSANDS = r"^-?[1-9]\d{0,2},\d{3}$"  # 1,250 may be above a thousand or below two
_CODE = r"^0\d+$|^\d{16,}$"  # such as the perception 00110110, which no number would give back
# A flag such as done can only be a truth value, so it has more spellings than the TRUTHS of an attribute.
_FLAGS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}


def _as_flags(array: Any) -> NDArray[np.bool_]:
    return np.asarray(array.to_numpy(zero_copy_only=False), bool)


def _normalised_names(texts: list[str]) -> list[str]:
    """The texts with accents written in one way, and in lower case if they are all true or false."""
    names = [unicodedata.normalize("NFC", text) for text in texts]
    return list(map(str.lower, names)) if set(map(str.lower, names)) <= {"true", "false"} else names


def _entries_as_text(text: str) -> dict[str, str]:
    return {key: "" if value is None else str(value) for key, value in entries_in(text).items()}


@dataclass(frozen=True)
class Cells:
    """The cells of one column. For an attribute with a column of next values, those of both columns, end to end."""

    table: LogTable
    names: tuple[str, ...]  # of the one or two columns, for messages
    values: pa.ChunkedArray
    path: tuple[int | str, ...] = ()  # where they are parts of cells: the keys and positions that lead to them

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        """If `wrong` flags any cell, raise an error with the first one's row, column and value, and the `problem`."""
        if wrong.any():
            cell = int(np.argmax(wrong))
            value, name = self.values[cell].as_py(), self.names[cell // self.table.row_count]
            complaint = "is empty." if value in (None, "") else f"is {str(value)[:40]!r}, {problem}."
            raise self.table.bad_row(wrong, f"{name} {complaint}")

    def blanks(self) -> NDArray[np.bool_]:
        """Which cells of an action, a reward or a flag are empty. Those in OFTEN_MISSING count, even among words."""
        is_text = pa.types.is_string(self.values.type)
        return blanks_in(self.values) | (is_text and _as_flags(pc.is_in(self.values, pa.array(OFTEN_MISSING))))

    def skipping(self, rows: NDArray[np.bool_]) -> "Cells":
        """The cells with those of the flagged `rows` replaced by another row's, so that they cannot be refused."""
        if not rows.any():
            return self
        return replace(self, values=self.values.take(np.where(rows, np.argmin(rows), np.arange(len(rows)))))

    def with_unchanged_next(self, rows: NDArray[np.bool_]) -> "Cells":
        """The cells with the value before the step as the next value too, in the flagged `rows`."""
        if not rows.any() or len(self.names) == 1:
            return self
        before = np.arange(len(rows))
        after = np.where(rows, before, before + len(rows))
        return replace(self, values=self.values.take(np.append(before, after)))

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        """The cells as text, without the blanks around them. Refuses a missing value."""
        try:
            texts = pc.utf8_trim(self.values.cast(pa.string()), BLANKS)
        except pa.ArrowException:
            raise InputError(
                f"{self.names[0]} holds values of type {self.values.type}, which are no symbols."
            ) from None
        self.refuse(_as_flags(pc.match_substring_regex(texts, _MISSING).fill_null(True)), "which is a missing value")
        return texts

    def numeric(self) -> NDArray[np.bool_]:
        """Which cells are numbers."""
        if pa.types.is_floating(self.values.type):
            return np.ones(len(self.values), bool)
        return _as_flags(
            pc.match_substring_regex(self.texts, _NUMBER_WITH_COMMA if self.table.decimal_commas else _NUMBER)
        )

    def has_commas(self) -> bool:
        return pa.types.is_string(self.values.type) and bool(pc.any(pc.match_substring(self.values, ",")).as_py())

    def numbers(self) -> NDArray[np.float64]:
        """The cells as numbers. Refuses any that is not a finite number, or whose comma could be read in two ways."""
        values = self.values
        if values.type != pa.float64():  # a float32 counts as it is printed
            self.refuse(~self.numeric(), "not a number")
            values = self.texts
            if (commas := _as_flags(pc.match_substring(values, ","))).any():
                maybe_thousands = _as_flags(pc.match_substring_regex(values, _MAYBE_THOUSANDS))
                if (maybe_thousands == commas).all() or pc.any(pc.match_substring(values, ".")).as_py():
                    self.refuse(commas, "in which the comma may or may not be a decimal point")
                values = pc.replace_substring(values, ",", ".")
            values = pc.utf8_ltrim(values, "+").cast(pa.float64())
        numbers: NDArray[np.float64] = values.to_numpy()
        self.refuse(~np.isfinite(numbers), "not a finite number")
        return numbers + 0.0  # which turns -0.0 into 0.0

    def quantities(self) -> NDArray[np.float64] | None:
        """The numbers, if the cells are quantities. None if they are words, or codes such as 007.

        A word among numbers that have fractions is refused, since it can only be a mistake.
        """
        if not (numeric := self.numeric()).all():
            fractions = numeric & _as_flags(pc.match_substring_regex(self.texts, _FRACTION))
            self.refuse(~numeric & fractions.any() & (numeric.mean() > 0.5), "which is missing, or not a number")
            return None
        if pa.types.is_floating(self.values.type):
            return self.numbers()
        has_codes, has_fractions = (pc.any(pc.match_substring_regex(self.texts, form)) for form in (_CODE, _FRACTION))
        return None if has_codes.as_py() and not has_fractions.as_py() else self.numbers()

    def whole_numbers(self, numbers: NDArray[np.float64]) -> tuple[list[str], NDArray[Any]]:
        """The distinct `numbers` in order, as text, and each cell's position among them."""
        self.refuse(np.abs(numbers) > MAX_COUNT, "which is too large")
        distinct, positions = np.unique(numbers, return_inverse=True)
        return [str(int(number)) for number in distinct], positions

    def grouped(self, naming: Callable[[list[str]], list[str]]) -> tuple[list[str], NDArray[Any]]:
        """The names that `naming` gives to the distinct texts, in order, and each cell's position among them."""
        written = self.texts.unique()
        names = naming(written.to_pylist())
        positions = {name: position for position, name in enumerate(sorted(set(names)))}
        return list(positions), np.array([positions[name] for name in names])[
            pc.index_in(self.texts, written).to_numpy()
        ]

    def names_and_positions(self) -> tuple[list[str], NDArray[Any]]:
        """The distinct names of actions or episodes in order, and each cell's position among them."""
        return self.grouped(_normalised_names)

    def truths(self) -> NDArray[np.bool_]:
        """The cells as flags. Refuses any that is not true or false."""
        positions = pc.index_in(pc.replace_substring(pc.utf8_lower(self.texts), ",", "."), pa.array(_FLAGS))
        self.refuse(_as_flags(positions.is_null()), "not true or false")
        return _as_flags(pa.array(_FLAGS.values()).take(positions))

    def _unpacked(self) -> pa.ChunkedArray:
        """The cells as lists or dictionaries if they are those written as text, and otherwise as they are."""
        if not pa.types.is_string(self.values.type) or not is_packed(first := self.values[0].as_py() or ""):
            return self.values
        same_end = r"\}$" if first[0] == "{" else r"[)\]]$"
        self.refuse(~_as_flags(pc.match_substring_regex(self.texts, same_end)), f"unlike {first[:40]!r}")
        self.refuse(_as_flags(pc.match_substring_regex(self.texts, _ELIDED)), "an array that NumPy has cut short")
        unpack = _entries_as_text if first[0] == "{" else parts_in_text
        batches = []
        for start in range(0, len(self.texts), _BATCH_ROWS):
            batch = self.texts.slice(start, _BATCH_ROWS).combine_chunks().dictionary_encode()
            unpacked = []
            for text in batch.dictionary.to_pylist():
                try:
                    unpacked.append(unpack(text))
                except ValueError:
                    self.refuse(_as_flags(pc.equal(self.texts, text)), "which cannot be read")
            batches.append(pa.table({"cells": pa.array(unpacked).take(batch.indices)}))
        return pa.concat_tables(batches, promote_options="permissive")["cells"]

    def _part(self, suffix: str, values: pa.ChunkedArray, *steps: int | str) -> "Cells":
        """The cells of a part of these cells. Its names end in `suffix`, and `steps` lead to it."""
        return Cells(self.table, tuple(name + suffix for name in self.names), values, (*self.path, *steps))

    def _elements(self, lists: pa.ChunkedArray, name: str) -> Iterator[tuple[str, pa.ChunkedArray]]:
        """A column for each element of the `lists`, and of any lists in them, each with a suffix such as [2][0]."""
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        usual = int(np.bincount(lengths).argmax())
        self.refuse((lengths != usual) | (lengths == 0), f"while other rows have {usual} values")
        if usual > MAX_ATTRIBUTES:
            raise InputError(f"{name} has {usual:,} values; the limit is {MAX_ATTRIBUTES}.")
        for position in range(usual):
            element = pc.list_element(lists, position)
            if pa.types.is_nested(element.type) and not pa.types.is_struct(element.type):
                yield from ((f"[{position}]{suffix}", inner) for suffix, inner in self._elements(element, name))
            else:
                yield f"[{position}]", element

    def attributes(self, name: str) -> Iterator[tuple[str, "Cells"]]:
        """The name and the cells of each single value within these cells, whose own name is `name`.

        A list's values are called name[0] and so on, and a dictionary's name.key. In the column state, the key is
        enough.
        """
        values = self._unpacked()
        if pa.types.is_struct(values.type):
            for field, part in zip(values.type, values.flatten(), strict=True):
                key = plain_name(field.name)
                part_name = key if name == "state" else f"{name}.{key}"
                yield from self._part(f".{key}", part, field.name).attributes(part_name)
        elif pa.types.is_nested(values.type):
            for position, (suffix, element) in enumerate(self._elements(values, name)):
                yield from self._part(suffix, element, position).attributes(name + suffix)
        else:
            yield name, self


def cells_of(table: LogTable, *names: str) -> Cells:
    """The cells of one column, or of two end to end. The columns are taken out of the table, to free their memory."""
    columns = [table.columns.pop(name) for name in names]
    try:
        if not all(pa.types.is_nested(column.type) or pa.types.is_floating(column.type) for column in columns):
            columns = [pc.utf8_trim(as_text(column), BLANKS) for column in columns]
    except pa.ArrowException:
        kinds = " and ".join(str(column.type) for column in columns)
        raise InputError(f"{' and '.join(names)}: values of type {kinds} cannot be read as symbols.") from None
    return Cells(table, names, end_to_end(columns))


def blanks_in(column: pa.ChunkedArray, like: pa.ChunkedArray | None = None) -> NDArray[np.bool_]:
    """Which cells are empty. NA and its like count too, unless the column holds words, or the column `like` does."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return _as_flags(column.is_null(nan_is_null=True))
    examples = [str(cell).strip(BLANKS).lower() for cell in (column if like is None else like)[:_EXAMPLES].to_pylist()]
    not_words = (*TRUTHS, *MISSING, *MISSING_AMONG_NUMBERS)
    has_words = not all(
        text in not_words or is_packed(text) or re.fullmatch(_NUMBER_WITH_COMMA, text) for text in examples
    )
    spellings = [*MISSING, *(() if has_words else MISSING_AMONG_NUMBERS)]
    return _as_flags(
        pc.is_in(pc.utf8_lower(pc.utf8_trim(column, BLANKS)).fill_null(""), pa.array(spellings, column.type))
    )
