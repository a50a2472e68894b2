"""A log in a spreadsheet."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from alcs_db.environments.logs.files.delimited import LINES_BEFORE_HEADER
from alcs_db.environments.logs.files.frames import table_of
from alcs_db.environments.logs.roles import could_be_header, count_roles
from alcs_db.environments.logs.sizes import check_size, check_unzipped_size
from alcs_db.environments.logs.table import LogTable
from alcs_db.errors import InputError, abridged
from alcs_db.rules.environment_spec import LogReading

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_LETTERS = 26

Row = Sequence[Any]


class _Header(NamedTuple):
    row: int
    names_roles: bool  # whether it names parts of a step, and does not merely look like a header


def _column_number(letters: bytes) -> int:
    """A is column 1, and AA is column 27."""
    return sum((letter - ord("A") + 1) * _LETTERS**power for power, letter in enumerate(reversed(letters)))


def _check_sheet_sizes(path: Path) -> None:
    """Refuse a sheet whose last cell is too far away. It is read as a full rectangle, which could fill the memory."""
    with zipfile.ZipFile(path) as archive:
        check_unzipped_size(archive)
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                if last_cell := _LAST_CELL.search(sheet.read(2**12)):
                    rows, columns = int(last_cell[2]), _column_number(last_cell[1])
                    check_size(rows, rows * columns)


def _texts(row: Row) -> list[str]:
    return [str(cell).strip() for cell in row]


def _header_among(rows: Sequence[Row], reading: LogReading) -> _Header | None:
    """The first row that names parts of a step, or else the first with several names."""
    first_rows = list(map(_texts, rows[:LINES_BEFORE_HEADER]))
    for row, cells in enumerate(first_rows):
        if count_roles(cells, reading) > 1:
            return _Header(row, names_roles=True)
    for row, cells in enumerate(first_rows):
        if could_be_header([cell for cell in cells if cell]):
            return _Header(row, names_roles=False)
    return None


def read_workbook(path: Path, reading: LogReading) -> LogTable:
    """Read the one sheet that holds steps. Blank rows are left out, and so is the header if it comes again."""
    _check_sheet_sizes(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in loaded}
    except CalamineError as error:
        raise InputError(f"cannot be read as a spreadsheet ({error}).") from None
    headers = {name: header for name, rows in sheets.items() if (header := _header_among(rows, reading))}
    sheets_of_steps = [name for name, header in headers.items() if header.names_roles]
    if len(sheets_of_steps) > 1:
        raise InputError(
            f"has steps on the sheets {abridged(sheets_of_steps, 6)}. Save the one that you want by itself."
        )
    if not headers:
        raise InputError("has no sheet with a header. A log needs one that names a state, an action and a reward.")
    name = next(iter(sheets_of_steps or headers))
    rows, header_row = sheets[name], headers[name].row
    kept = [row for row in range(header_row + 1, len(rows)) if rows[row] != rows[header_row] and any(_texts(rows[row]))]
    columns = (
        (heading, [None if rows[row][column] == "" else rows[row][column] for row in kept])
        for column, heading in enumerate(_texts(rows[header_row]))
    )
    return LogTable.of(table_of(columns), f"the sheet {name}", np.array(kept) + 1, decimal_commas=True)
