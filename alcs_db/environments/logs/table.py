"""A log's columns, from CSV, Parquet or a data frame."""

import codecs
import csv
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.logs.sizes import check_size, check_text_size
from alcs_db.environments.values import BLANKS, folded_name
from alcs_db.errors import InputError
from alcs_db.formats.disk import NOT_UTF8
from alcs_db.rules.limits import MAX_LOG_BYTES

_SPELLINGS = {
    **dict.fromkeys(("actions", "act"), "action"),
    **dict.fromkeys(("rewards", "rew"), "reward"),
    **dict.fromkeys(("dones", "is_done"), "done"),
    **dict.fromkeys(("terminal", "terminals", "terminations"), "terminated"),
    **dict.fromkeys(("timeout", "timeouts", "truncations"), "truncated"),
    **dict.fromkeys(("episode_id", "trial"), "episode"),
}
_TELLING = {"state", "action", "reward", "next_state", "done", "terminated"}
_HEAD_BYTES = 200_000


@dataclass(frozen=True)
class LogTable:
    columns: dict[str, pa.ChunkedArray]  # by their plain names
    headers: dict[str, str]  # as they are written, by their plain names
    numbers: NDArray[Any]  # what a person would call each row
    noun: str = "row"
    decimal_commas: bool = False  # whether the file could have them

    def bad_row(self, wrong: Any, problem: str) -> InputError:
        """For the first row that is `wrong`."""
        return InputError(f"{self.noun} {self.numbers[np.argmax(wrong) % len(self.numbers)]:,}: {problem}")


def plain_name(header: str) -> str:
    """Next State, nextState and NEXT-STATE are all next_state."""
    name = folded_name(re.sub(r"(?<=^[Nn]ext)(?=[A-Z])", "_", header.strip()))
    return _SPELLINGS.get(name, name)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def _opened(path: Path) -> Any:
    return pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None)


def _bare(cells: Any) -> Any:
    """Without the blanks around them. A parser leaves the quotes on a cell that has a blank before them."""
    if pc.any(still_quoted := pc.match_substring_regex(cells, r'^\s+".*"\s*$')).as_py():
        inside = pc.utf8_slice_codeunits(pc.utf8_trim(cells, BLANKS), 1, -1)
        cells = pc.if_else(still_quoted, pc.replace_substring(inside, '""', '"'), cells)
    return pc.utf8_trim(cells, BLANKS)


def _header(path: Path) -> tuple[int, str, list[str]] | None:
    """The lines above it, its separator and its cells."""
    with _opened(path) as file:
        head = file.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
    for above, line in enumerate(head.splitlines()[:100]):
        for separator in ",;\t| ":
            cells = next(csv.reader([line.decode(errors="replace")[:100_000]], delimiter=separator), [])
            header = _bare(pa.array(cells, pa.string())).to_pylist()
            if len(_TELLING & set(map(plain_name, header))) > (3 if separator == " " else 1):
                return above, separator, header
    return None


def is_log(source: Any) -> bool:
    """A data frame, a Parquet file, or a text file with a log's header."""
    if not isinstance(source, str | Path):
        return isinstance(source, Mapping) or any(hasattr(source, name) for name in ("__arrow_c_stream__", "to_arrow"))
    path = Path(source).expanduser()
    try:
        return _is_parquet(path) or (path.is_file() and _header(path) is not None)
    except (OSError, ValueError, csv.Error):  # whatever reads it next will say what is wrong
        return False


def _from_csv(path: Path) -> tuple[pa.Table, NDArray[Any], bool]:
    from pyarrow import csv as arrow_csv

    above, separator, header = _header(path) or (0, ",", [])
    names, uneven = [str(at) for at in range(len(header))], []

    def note(row: Any) -> str:
        uneven.append(row)
        return "skip" if not row.text.strip(f' \t"{separator}') else "error"

    with _opened(path) as file:
        check_text_size(file, above + 1, len(header))
    try:
        with _opened(path) as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(use_threads=False, skip_rows=above + 1, column_names=names, encoding="utf-8-sig"),
                arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=note),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None
    except pa.ArrowInvalid:
        if not uneven:
            raise InputError("has no steps below its header.") from None
        row = uneven[-1]
        raise InputError(
            f"line {row.number:,}: has {row.actual_columns} cells, but the header has {len(header)}."
        ) from None
    lines = np.setdiff1d(np.arange(len(table) + len(uneven)) + above + 2, [row.number for row in uneven], True)
    columns = table.columns
    del table  # so that each column's memory is freed as it is replaced
    for at in range(len(columns)):
        columns[at] = _bare(columns[at])
    blank = reduce(pc.and_, (pc.equal(column, "") for column in columns))
    header_again = reduce(pc.and_, map(pc.equal, columns, header))
    kept = pc.invert(pc.or_(blank, header_again))
    for at in range(len(columns)) if not pc.all(kept).as_py() else ():
        columns[at] = columns[at].filter(kept)
    return pa.table(columns, header), lines[kept.to_numpy()], separator != ","


def _from_parquet(path: Path) -> pa.Table:
    from pyarrow import parquet

    from alcs_db.formats.parquet import parquet_table

    with path.open("rb") as file:
        described = parquet.read_metadata(file)
    check_size(described.num_rows, described.num_rows * described.num_columns, path.stat().st_size)
    return parquet_table(path.read_bytes(), MAX_LOG_BYTES)


def read_table(source: Any) -> LogTable:
    numbers, commas = None, False
    try:
        if not isinstance(source, str | Path):
            table = pa.table(source.to_arrow() if hasattr(source, "to_arrow") else source)
            check_size(len(table), len(table) * table.num_columns)
        elif _is_parquet(path := Path(source).expanduser()):
            table = _from_parquet(path)
        else:
            table, numbers, commas = _from_csv(path)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise InputError(
            f"cannot be read as a table ({str(error.args[0] if error.args else error).strip()})."
        ) from None
    names = [plain_name(name) for name in table.column_names]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"has two columns named {twice[0]}.")
    if not len(table):
        raise InputError("has no steps below its header.")
    columns = {name: column for name, column in zip(names, table.columns, strict=True) if name}
    headers = dict(zip(names, table.column_names, strict=True))
    if numbers is None:
        return LogTable(columns, headers, np.arange(len(table)) + 1)
    return LogTable(columns, headers, numbers, "line", commas)
