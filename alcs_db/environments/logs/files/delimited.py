"""A log as CSV, or as text with another separator."""

import codecs
import csv
from functools import reduce
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.logs.roles import could_be_header, count_roles
from alcs_db.environments.logs.sizes import check_text_size
from alcs_db.environments.logs.table import NO_STEPS, LogTable
from alcs_db.environments.values import BLANKS
from alcs_db.errors import InputError
from alcs_db.formats.disk import NOT_UTF8
from alcs_db.rules.environment_spec import LogReading

LINES_BEFORE_HEADER = 100  # at most
_HEAD_BYTES = 200_000
_LONGEST_HEADER = 100_000  # characters
_SEPARATORS = ",;\t|"


class Header(NamedTuple):
    """A file's header, with where it stands and what divides its cells."""

    lines_above: int
    separator: str
    cells: list[str]


def opened(path: Path) -> Any:
    """A stream of the file's bytes, unzipped if its name ends in .gz."""
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def head_of(path: Path) -> bytes:
    """The first bytes of the file, without any byte order mark."""
    with opened(path) as file:
        return bytes(file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8))


def _unquoted(cells: Any) -> Any:
    """The cells without the quotes that a parser leaves on those that have a blank before the quote."""
    if not pc.any(still_quoted := pc.match_substring_regex(cells, r'^\s+".*"\s*$')).as_py():
        return cells
    inside = pc.utf8_slice_codeunits(pc.utf8_trim(cells, BLANKS), 1, -1)
    return pc.if_else(still_quoted, pc.replace_substring(inside, '""', '"'), cells)


def _cells(line: bytes, separator: str) -> list[str]:
    cells = next(csv.reader([line.decode(errors="replace")[:_LONGEST_HEADER]], delimiter=separator), [])
    return list(pc.utf8_trim(_unquoted(pa.array(cells, pa.string())), BLANKS).to_pylist())


def header_in(head: bytes, reading: LogReading) -> Header | None:
    """The first line that names parts of a step, or else the first with several names above as many cells."""
    lines = [(above, line) for above, line in enumerate(head.splitlines()[:LINES_BEFORE_HEADER]) if line.strip()]
    for above, line in lines:
        for separator in f"{_SEPARATORS} ":
            # A title can have a few of those words too, with spaces between them.
            fewest_roles = 4 if separator == " " else 2
            if count_roles(cells := _cells(line, separator), reading) >= fewest_roles:
                return Header(above, separator, cells)
    for (above, line), (_, below) in pairwise(lines):
        for separator in _SEPARATORS:
            if could_be_header(cells := _cells(line, separator)) and len(cells) == len(_cells(below, separator)):
                return Header(above, separator, cells)
    return None


def _parsed(path: Path, header: Header) -> tuple[list[pa.ChunkedArray], list[int]]:
    """The columns as text, and the numbers of the empty rows that were skipped for having too few or too many cells."""
    from pyarrow import csv as arrow_csv

    names, uneven = [str(position) for position in range(len(header.cells))], []

    def on_uneven_row(row: Any) -> str:
        uneven.append(row)
        return "skip" if not row.text.strip(f' \t"{header.separator}') else "error"

    reading = arrow_csv.ReadOptions(
        use_threads=False, skip_rows=header.lines_above + 1, column_names=names, encoding="utf-8-sig"
    )
    parsing = arrow_csv.ParseOptions(  # NumPy wraps a long array over several lines.
        delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_uneven_row
    )
    try:
        with opened(path) as file:
            as_text = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
            return arrow_csv.read_csv(file, reading, parsing, as_text).columns, [row.number for row in uneven]
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None
    except pa.ArrowInvalid as error:
        if uneven and "columns" in str(error):
            row = uneven[-1]
            problem = f"line {row.number:,}: has {row.actual_columns} cells, but the header has {len(names)}."
            raise InputError(problem) from None
        if "straddl" in str(error):
            raise InputError("has a quote that is never closed, or a row of over a megabyte.") from None
        raise InputError(NO_STEPS) from None


def _line_numbers(columns: list[pa.ChunkedArray], skipped: list[int], header: Header) -> NDArray[Any]:
    """The line on which each row begins, given the rows that were `skipped` and the line breaks within cells."""
    first_line = header.lines_above + 2
    lines = np.setdiff1d(np.arange(len(columns[0]) + len(skipped)) + first_line, skipped, assume_unique=True)
    line_breaks = reduce(pc.add, (pc.count_substring(column, "\n") for column in columns)).to_numpy()
    return np.asarray(lines + np.cumsum(line_breaks) - line_breaks)


def read_delimited(path: Path, header: Header) -> LogTable:
    """Read the rows below the header. Blank rows are left out, and so is the header if it comes again."""
    with opened(path) as file:
        check_text_size(file, header.lines_above + 1, len(header.cells))
    columns, skipped = _parsed(path, header)
    lines = _line_numbers(columns, skipped, header)
    is_blank = is_header = pa.scalar(True)
    for position, name in enumerate(header.cells):  # Each column's memory is freed as it is replaced.
        columns[position] = _unquoted(columns[position])
        trimmed = pc.utf8_trim(columns[position], BLANKS)
        is_blank = pc.and_(is_blank, pc.equal(trimmed, ""))
        is_header = pc.and_(is_header, pc.equal(trimmed, name))
    kept = pc.invert(pc.or_(is_blank, is_header))
    if not pc.all(kept).as_py():
        for position in range(len(columns)):
            columns[position] = columns[position].filter(kept)
    table = pa.table(columns, header.cells)
    return LogTable.of(table, "CSV", lines[kept.to_numpy()], noun="line", decimal_commas=header.separator != ",")
