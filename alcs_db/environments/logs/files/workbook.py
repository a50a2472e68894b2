"""A log in a spreadsheet."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook

from alcs_db.environments.logs.files.delimited import LINES_BEFORE_HEADER
from alcs_db.environments.logs.files.frames import table_of
from alcs_db.environments.logs.roles import could_be_header, roles_among
from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.logs.table import LogTable
from alcs_db.errors import InputError, abridged
from alcs_db.rules.environment_spec import LogReading

_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_LETTERS = 26

Row = Sequence[Any]


def _check_size(path: Path) -> None:
    """A sheet is read as a full rectangle, so one stray cell far away could take all the memory."""
    with zipfile.ZipFile(path) as archive:
        check_size(0, 0, sum(member.file_size for member in archive.infolist()))
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                if last := _LAST_CELL.search(sheet.read(2**12)):
                    columns = sum((letter - ord("A") + 1) * _LETTERS**at for at, letter in enumerate(last[1][::-1]))
                    check_size(int(last[2]), int(last[2]) * columns)


def _texts(row: Row) -> list[str]:
    return [str(cell).strip() for cell in row]


def _header_among(rows: Sequence[Row], reading: LogReading) -> tuple[bool, int] | None:
    """Whether the header names parts of a step, and its position."""
    heads = list(map(_texts, rows[:LINES_BEFORE_HEADER]))
    telling = ((True, at) for at, cells in enumerate(heads) if roles_among(cells, reading) > 1)
    others = ((False, at) for at, cells in enumerate(heads) if could_be_header(list(filter(None, cells))))
    return next(telling, None) or next(others, None)


def read_workbook(path: Path, reading: LogReading) -> LogTable:
    """Its one sheet of steps."""
    _check_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
            sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in loaded}
    except CalamineError as error:
        raise InputError(f"cannot be read as a spreadsheet ({error}).") from None
    headers = {name: found for name, rows in sheets.items() if (found := _header_among(rows, reading))}
    if len(of_steps := [name for name, (is_telling, _) in headers.items() if is_telling]) > 1:
        raise InputError(f"has steps on the sheets {abridged(of_steps, 6)}. Save the one that you want by itself.")
    if not headers:
        raise InputError("has no sheet with a header. A log needs one that names a state, an action and a reward.")
    name = next(iter(of_steps or headers))
    rows, above = sheets[name], headers[name][1]
    kept = [at for at in range(above + 1, len(rows)) if rows[at] != rows[above] and any(_texts(rows[at]))]
    columns = (
        (header, [None if rows[at][column] == "" else rows[at][column] for at in kept])
        for column, header in enumerate(_texts(rows[above]))
    )
    return LogTable.of(table_of(columns), f"the sheet {name}", np.array(kept) + 1, decimal_commas=True)
