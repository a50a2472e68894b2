"""A log's columns, whatever form they came in."""

import re
from collections.abc import Sequence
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
    """Next State, nextState and NEXT-STATE are all next_state."""
    return folded_name(re.sub(r"(?<=^[Nn]ext)(?=[A-Z])", "_", header.strip()))


@dataclass(frozen=True)
class LogTable:
    columns: dict[str, pa.ChunkedArray]  # by their plain names
    headers: dict[str, str]  # as they are written, by their plain names
    form: str  # such as CSV
    numbers: NDArray[Any]  # what a person would call each row
    noun: str = "row"
    decimal_commas: bool = False  # whether the file could have them
    remarks: list[str] = field(default_factory=list)  # what was assumed or left out in reading it, for the user

    @classmethod
    def of(cls, table: pa.Table, form: str, numbers: NDArray[Any] | None = None, **others: Any) -> Self:
        """Columns without a header are left out. Without `numbers`, the rows are counted from 1."""
        check_size(len(table), len(table) * table.num_columns)
        names = [plain_name(name) for name in table.column_names]
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise InputError(f"has two columns named {twice[0]}.")
        if not len(table):
            raise InputError(NO_STEPS)
        columns = {name: column for name, column in zip(names, table.columns, strict=True) if name}
        headers = {name: header for name, header in zip(names, table.column_names, strict=True) if name}
        return cls(columns, headers, form, np.arange(len(table)) + 1 if numbers is None else numbers, **others)

    def bad_row(self, wrong: Any, problem: str) -> InputError:
        """For the first row that is `wrong`."""
        return InputError(f"{self.noun} {self.numbers[np.argmax(wrong) % len(self.numbers)]:,}: {problem}")


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As a CSV file would have it. Arrow itself cannot write lists and dictionaries."""
    if not pa.types.is_nested(column.type):
        return column.cast(pa.string())
    return pa.chunked_array([[None if cell is None else str(cell) for cell in column.to_pylist()]], pa.string())


def end_to_end(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """As text, if no other type holds them all."""
    try:
        tables = [pa.table([column], ["cells"]) for column in columns]
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    except pa.ArrowException:
        return end_to_end(list(map(as_text, columns)))


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """The rows of them all. A column is empty in the rows of a table that lacks it."""

    def column(table: pa.Table, name: str) -> pa.ChunkedArray:
        return table[name] if name in table.column_names else pa.chunked_array([pa.nulls(len(table))])

    names = dict.fromkeys(name for table in tables for name in table.column_names)
    return pa.table({name: end_to_end([column(table, name) for table in tables]) for name in names})
