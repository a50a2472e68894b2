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
# Among words these may be words too, as NA is North America.
MISSING_AMONG_NUMBERS = ("na", "n/a", "n.a.", "#na", "null", "(null)", "none", "nil", "missing", "undefined", "?")
OFTEN_MISSING = ("N/A", "NA", "NULL")
_BATCH_ROWS = 65_536  # that are unpacked at once, since Python's texts take much more room than Arrow's
_EXAMPLES = 100  # cells that show what kind of thing a column holds
_ELIDED = r"\d\.?,?\s+\.\.\.,?\s+-?\d"
_FRACTION = r"[.,]\d*[1-9]"
_CODE = r"^0\d+$|^\d{16,}$"  # such as the perception 00110110, which no number would give back
_TRUTHS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}


def _flags(array: Any) -> NDArray[np.bool_]:
    return np.asarray(array.to_numpy(zero_copy_only=False), bool)


def _as_names(texts: list[str]) -> list[str]:
    names = [unicodedata.normalize("NFC", text) for text in texts]
    return list(map(str.lower, names)) if set(map(str.lower, names)) <= {"true", "false"} else names


def _entries_as_text(text: str) -> dict[str, str]:
    return {key: "" if value is None else str(value) for key, value in entries_in(text).items()}


@dataclass(frozen=True)
class Cells:
    """A column; or an attribute's two, end to end."""

    table: LogTable
    names: tuple[str, ...]
    values: pa.ChunkedArray
    path: tuple[int | str, ...] = ()  # where they are parts of cells: the keys and positions that lead to them

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            at = int(np.argmax(wrong))
            value, name = self.values[at].as_py(), self.names[at // len(self.table.numbers)]
            said = "is empty." if value in (None, "") else f"is {str(value)[:40]!r}, {problem}."
            raise self.table.bad_row(wrong, f"{name} {said}")

    def blanks(self) -> NDArray[np.bool_]:
        """Among words, only the spellings count that no one would give to an action or a flag."""
        is_text = pa.types.is_string(self.values.type)
        return blanks_in(self.values) | (is_text and _flags(pc.is_in(self.values, pa.array(OFTEN_MISSING))))

    def passing_over(self, rows: NDArray[np.bool_]) -> "Cells":
        """With another row's value in these rows, whose own are not to be read."""
        if not rows.any():
            return self
        return replace(self, values=self.values.take(np.where(rows, np.argmin(rows), np.arange(len(rows)))))

    def staying_put(self, rows: NDArray[np.bool_]) -> "Cells":
        """Of an attribute's two columns: with the value before the step as the next one too, in these rows."""
        if not rows.any():
            return self
        own = np.arange(len(rows))
        return replace(self, values=self.values.take(np.append(own, np.where(rows, own, own + len(rows)))))

    @cached_property
    def texts(self) -> pa.ChunkedArray:
        try:
            texts = pc.utf8_trim(self.values.cast(pa.string()), BLANKS)
        except pa.ArrowException:
            raise InputError(
                f"{self.names[0]} holds values of type {self.values.type}, which are no symbols."
            ) from None
        self.refuse(_flags(pc.match_substring_regex(texts, _MISSING).fill_null(True)), "which is a missing value")
        return texts

    def numeric(self) -> NDArray[np.bool_]:
        """Which cells are numbers."""
        if pa.types.is_floating(self.values.type):
            return np.ones(len(self.values), bool)
        return _flags(
            pc.match_substring_regex(self.texts, _NUMBER_WITH_COMMA if self.table.decimal_commas else _NUMBER)
        )

    def has_commas(self) -> bool:
        return pa.types.is_string(self.values.type) and bool(pc.any(pc.match_substring(self.values, ",")).as_py())

    def numbers(self) -> NDArray[np.float64]:
        values = self.values
        if values.type != pa.float64():  # a float32 counts as it is printed
            self.refuse(~self.numeric(), "not a number")
            values = self.texts
            if (commas := _flags(pc.match_substring(values, ","))).any():
                grouped = _flags(pc.match_substring_regex(values, r"^-?[1-9]\d{0,2},\d{3}$"))
                if (grouped == commas).all() or pc.any(pc.match_substring(values, ".")).as_py():
                    self.refuse(commas, "in which the comma may or may not be a decimal point")
                values = pc.replace_substring(values, ",", ".")
            values = pc.utf8_ltrim(values, "+").cast(pa.float64())
        found: NDArray[np.float64] = values.to_numpy()
        self.refuse(~np.isfinite(found), "not a finite number")
        return found + 0.0

    def quantities(self) -> NDArray[np.float64] | None:
        """The numbers, if that is what the column holds. Beside fractions, anything else is a mistake."""
        if not (numeric := self.numeric()).all():
            fractions = numeric & _flags(pc.match_substring_regex(self.texts, _FRACTION))
            self.refuse(~numeric & fractions.any() & (numeric.mean() > 0.5), "which is missing, or not a number")
            return None
        if pa.types.is_floating(self.values.type):
            return self.numbers()
        has_codes, has_fractions = (pc.any(pc.match_substring_regex(self.texts, form)) for form in (_CODE, _FRACTION))
        return None if has_codes.as_py() and not has_fractions.as_py() else self.numbers()

    def whole_numbers(self, numbers: NDArray[np.float64]) -> tuple[list[str], NDArray[Any]]:
        """The distinct ones in order, and each cell's position among them."""
        self.refuse(np.abs(numbers) > MAX_COUNT, "which is too large")
        distinct, positions = np.unique(numbers, return_inverse=True)
        return [str(int(number)) for number in distinct], positions

    def grouped(self, naming: Callable[[list[str]], list[str]]) -> tuple[list[str], NDArray[Any]]:
        """The names that `naming` gives to the distinct texts, in order, and each cell's position among them."""
        written = self.texts.unique()
        names = naming(written.to_pylist())
        known = {name: at for at, name in enumerate(sorted(set(names)))}
        return list(known), np.array([known[name] for name in names])[pc.index_in(self.texts, written).to_numpy()]

    def names_and_positions(self) -> tuple[list[str], NDArray[Any]]:
        """For actions and episodes."""
        return self.grouped(_as_names)

    def truths(self) -> NDArray[np.bool_]:
        found = pc.index_in(pc.replace_substring(pc.utf8_lower(self.texts), ",", "."), pa.array(_TRUTHS))
        self.refuse(_flags(found.is_null()), "not true or false")
        return _flags(pa.array(_TRUTHS.values()).take(found))

    def _unpacked(self) -> pa.ChunkedArray:
        """Lists or dictionaries, if the cells are those written as text."""
        if not pa.types.is_string(self.values.type) or not is_packed(first := self.values[0].as_py() or ""):
            return self.values
        same_end = r"\}$" if first[0] == "{" else r"[)\]]$"
        self.refuse(~_flags(pc.match_substring_regex(self.texts, same_end)), f"unlike {first[:40]!r}")
        self.refuse(_flags(pc.match_substring_regex(self.texts, _ELIDED)), "an array that NumPy has cut short")
        unpack = _entries_as_text if first[0] == "{" else parts_in_text
        batches = []
        for start in range(0, len(self.texts), _BATCH_ROWS):
            batch = self.texts.slice(start, _BATCH_ROWS).combine_chunks().dictionary_encode()
            unpacked = []
            for text in batch.dictionary.to_pylist():
                try:
                    unpacked.append(unpack(text))
                except ValueError:
                    self.refuse(_flags(pc.equal(self.texts, text)), "which cannot be read")
            batches.append(pa.table({"cells": pa.array(unpacked).take(batch.indices)}))
        return pa.concat_tables(batches, promote_options="permissive")["cells"]

    def _part(self, suffix: str, values: pa.ChunkedArray, *steps: int | str) -> "Cells":
        return Cells(self.table, tuple(name + suffix for name in self.names), values, (*self.path, *steps))

    def _elements(self, lists: pa.ChunkedArray, name: str) -> Iterator[tuple[str, pa.ChunkedArray]]:
        """Those of lists, and of any lists in them, each with a suffix such as [2][0]."""
        lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
        usual = int(np.bincount(lengths).argmax())
        self.refuse((lengths != usual) | (lengths == 0), f"while other rows have {usual} values")
        if usual > MAX_ATTRIBUTES:
            raise InputError(f"{name} has {usual:,} values; the limit is {MAX_ATTRIBUTES}.")
        for at in range(usual):
            element = pc.list_element(lists, at)
            if pa.types.is_nested(element.type) and not pa.types.is_struct(element.type):
                yield from ((f"[{at}]{suffix}", inner) for suffix, inner in self._elements(element, name))
            else:
                yield f"[{at}]", element

    def attributes(self, name: str) -> Iterator[tuple[str, "Cells"]]:
        """One for each of the values in a cell. The parts of a lone state go by their own names."""
        values = self._unpacked()
        if pa.types.is_struct(values.type):
            for field, part in zip(values.type, values.flatten(), strict=True):
                key = plain_name(field.name)
                yield from self._part(f".{key}", part, field.name).attributes(
                    key if name == "state" else f"{name}.{key}"
                )
        elif pa.types.is_nested(values.type):
            for position, (suffix, element) in enumerate(self._elements(values, name)):
                yield from self._part(suffix, element, position).attributes(name + suffix)
        else:
            yield name, self


def cells_of(table: LogTable, *names: str) -> Cells:
    """The table lets go of these columns."""
    columns = [table.columns.pop(name) for name in names]
    try:
        if not all(pa.types.is_nested(one.type) or pa.types.is_floating(one.type) for one in columns):
            columns = [pc.utf8_trim(as_text(column), BLANKS) for column in columns]
    except pa.ArrowException:
        kinds = " and ".join(str(one.type) for one in columns)
        raise InputError(f"{' and '.join(names)}: values of type {kinds} cannot be read as symbols.") from None
    return Cells(table, names, end_to_end(columns))


def blanks_in(column: pa.ChunkedArray, like: pa.ChunkedArray | None = None) -> NDArray[np.bool_]:
    """Which cells are empty. NA and its like count too, unless they may be words: `like` shows what the rest hold."""
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return _flags(column.is_null(nan_is_null=True))
    examples = [str(cell).strip(BLANKS).lower() for cell in (column if like is None else like)[:_EXAMPLES].to_pylist()]
    plain = (*TRUTHS, *MISSING, *MISSING_AMONG_NUMBERS)
    has_words = not all(one in plain or is_packed(one) or re.fullmatch(_NUMBER_WITH_COMMA, one) for one in examples)
    words = [*MISSING, *(() if has_words else MISSING_AMONG_NUMBERS)]
    return _flags(pc.is_in(pc.utf8_lower(pc.utf8_trim(column, BLANKS)).fill_null(""), pa.array(words, column.type)))
