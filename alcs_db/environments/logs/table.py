"""A log's columns, whatever form they came in."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.values import folded_name
from alcs_db.errors import InputError

NO_STEPS = "has no steps below its header."


def plain_name(header: str) -> str:
    """A header in the form in which headers are compared: Next State, nextState and NEXT-STATE give next_state."""
    return folded_name(re.sub(r"(?<=^[Nn]ext)(?=[A-Z])", "_", header.strip()))


def plain_names(headers: Iterable[str]) -> set[str]:
    return set(map(plain_name, headers))


@dataclass(frozen=True)
class LogTable:
    """A log as its reader gives it. Later stages take the columns out as they read them, to free their memory."""

    columns: dict[str, pa.ChunkedArray]  # by their plain names
    headers: dict[str, str]  # as they are written, by their plain names
    form: str  # such as CSV
    row_numbers: NDArray[Any]  # by which messages name the rows, such as their lines in the file
    noun: str = "row"  # what messages call a row
    decimal_commas: bool = False  # whether the file could have commas for decimal points
    remarks: list[str] = field(default_factory=list)  # what was assumed or left out in reading it, for the user

    @classmethod
    def of(cls, table: pa.Table, form: str, row_numbers: NDArray[Any] | None = None, **others: Any) -> Self:
        """From an Arrow table, without the columns that have no header. By default the rows are counted from 1."""
        check_size(len(table), len(table) * table.num_columns)
        names = [plain_name(name) for name in table.column_names]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise InputError(f"has two columns named {twice[0]}.")
        if not len(table):
            raise InputError(NO_STEPS)
        columns = {name: column for name, column in zip(names, table.columns, strict=True) if name}
        headers = {name: header for name, header in zip(names, table.column_names, strict=True) if name}
        return cls(columns, headers, form, np.arange(len(table)) + 1 if row_numbers is None else row_numbers, **others)

    @property
    def row_count(self) -> int:
        return len(self.row_numbers)

    def row_name(self, row: int) -> str:
        """What a message calls the row at this position, such as "line 1,204"."""
        return f"{self.noun} {self.row_numbers[row]:,}"

    def bad_row(self, wrong: Any, problem: str) -> InputError:
        """The error for the first row that `wrong` flags. The flags may be those of two columns, end to end."""
        return InputError(f"{self.row_name(int(np.argmax(wrong)) % self.row_count)}: {problem}")


def text_column(values: Iterable[Any]) -> pa.ChunkedArray:
    """Python's values as the text that a CSV file would have. None and NaN are empty."""
    texts = [
        None if value is None or (isinstance(value, float) and math.isnan(value)) else str(value) for value in values
    ]
    return pa.chunked_array([texts], pa.string())


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column as text. Arrow itself cannot write lists and dictionaries, so those go through Python."""
    return text_column(column.to_pylist()) if pa.types.is_nested(column.type) else column.cast(pa.string())


def end_to_end(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The cells of several columns in one, which is of text if no other type holds them all."""
    try:
        tables = [pa.table([column], ["cells"]) for column in columns]
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    except pa.ArrowException:
        return end_to_end(list(map(as_text, columns)))


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of all the tables. A column is empty in the rows of a table that lacks it."""

    def column(table: pa.Table, name: str) -> pa.ChunkedArray:
        return table[name] if name in table.column_names else pa.chunked_array([pa.nulls(len(table))])

    names = dict.fromkeys(name for table in tables for name in table.column_names)
    return pa.table({name: end_to_end([column(table, name) for table in tables]) for name in names})
