"""Telling a log from the other things that a user can name, and handing it to the reader of its form."""

import re
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from alcs_db.environments.builtin.maze_text import could_be_maze
from alcs_db.environments.builtin.shipped import shipped
from alcs_db.environments.logs.files import minari
from alcs_db.environments.logs.files.arrays import read_npz
from alcs_db.environments.logs.files.delimited import head_of, header_in, read_delimited
from alcs_db.environments.logs.files.frames import is_frame, read_frame
from alcs_db.environments.logs.files.json_lines import read_json
from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.logs.table import LogTable, stacked
from alcs_db.errors import InputError, naming
from alcs_db.formats.disk import NOT_UTF8
from alcs_db.paths import user_path
from alcs_db.rules.environment_spec import LogReading

Reader = Callable[[Path, LogReading], LogTable]

_FORMS = "CSV, Parquet, JSON, .npz, HDF5, .xlsx or a Minari folder"
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".dill", ".joblib", ".pt", ".pth")
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
_START_OF_JSON = re.compile(rb'\s*\[?\s*\{\s*"')
_START_OF_PICKLE = b"\x80"
_GYMNASIUM_ID = re.compile(r"([\w.-]+/)?[\w.:-]+-v\d+")
# What the libraries behind the readers raise for a file that is damaged, or is not what its name says.
_ERRORS_OF_DAMAGE = (
    pa.ArrowException,
    zipfile.BadZipFile,
    ValueError,
    TypeError,
    KeyError,
    EOFError,
    RecursionError,
    MemoryError,
)


# These three readers are imported when they are needed, since that takes a while and h5py may not be installed.
def _read_parquet(path: Path, reading: LogReading) -> LogTable:
    from alcs_db.environments.logs.files.parquet import read_parquet

    return read_parquet(path, reading)


def _read_hdf5(path: Path, reading: LogReading) -> LogTable:
    from alcs_db.environments.logs.files.hdf5 import read_hdf5

    return read_hdf5(path, reading)


def _read_workbook(path: Path, reading: LogReading) -> LogTable:
    from alcs_db.environments.logs.files.workbook import read_workbook

    return read_workbook(path, reading)


_READERS: dict[str, Reader] = {
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".hdf5", ".h5"), _read_hdf5),
    **dict.fromkeys((".xlsx", ".xlsm"), _read_workbook),
    ".npz": read_npz,
}


def _suffix(path: Path) -> str:
    """The file's suffix in lower case, before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def name_of(source: Any) -> str:
    """The id that a record gives to a log: the name of its dataset or folder, or of its file without the suffix."""
    if not isinstance(source, str | Path):
        return "log"
    path = user_path(source).resolve()
    if path.name == minari.HDF5_FILE:
        path = path.parent
    if path.is_dir():
        return path.parent.name if path.name == "data" and minari.data_folder(path) else path.name
    return Path(Path(source).name.removesuffix(".gz")).stem


def _is_log_file(path: Path, legend: Mapping[str, object]) -> bool:
    """Whether a file with no telling suffix is a log. It is unless it lacks a header and may be a maze."""
    try:
        head = head_of(path)
    except OSError:  # Whatever reads it next will say what is wrong.
        return True
    if header_in(head, LogReading()):
        return True
    return not (legend or _suffix(path) == ".maze" or could_be_maze(head.decode(errors="replace")))


def is_log(source: Any, legend: Mapping[str, object] | None = None) -> bool:
    """Whether a source is to be read as a log. Any file is, unless it is code or a maze. Only a maze has a `legend`."""
    if not isinstance(source, str | Path):
        return is_frame(source)
    path = user_path(source)
    if str(source).lower() in map(str.lower, shipped()) or path.suffix.lower() == ".py":
        return False
    try:
        if path.is_dir():  # A folder of results is often named after its environment.
            return source != "" and bool(minari.data_folder(path) or not _GYMNASIUM_ID.fullmatch(str(source)))
        return _suffix(path) in _READERS or (path.is_file() and _is_log_file(path, legend or {}))
    except OSError:  # The name is too long to be a file's.
        return False


def _read_text(path: Path, reading: LogReading) -> LogTable:
    """Read a file as its first bytes suggest, or say why it is no log."""
    head = head_of(path)
    if _START_OF_JSON.match(head):
        return read_json(path, reading)
    if b"\0" not in head and (header := header_in(head, reading)):
        return read_delimited(path, header)
    if not head.strip():
        raise InputError("is empty.")
    if _suffix(path) in _PICKLE_SUFFIXES or head.startswith(_START_OF_PICKLE):
        raise InputError(f"is a pickle, and unpickling it could run code. Save its steps as {_FORMS}.")
    if b"\0" in head:
        raise InputError(
            NOT_UTF8 if _suffix(path) in _TEXT_SUFFIXES else f"is of no known form. A log can be {_FORMS}."
        )
    first_line = head.strip().splitlines()[0].decode(errors="replace")
    raise InputError(
        f"has no header, and begins {first_line[:40]!r}. A log needs one that names a state, an action and a reward. "
        "Nor is it a maze, which is drawn with # for walls, . for paths and G for exits."
    )


def _read_file(path: Path, reading: LogReading) -> LogTable:
    return _READERS.get(_suffix(path), _read_text)(path, reading)


def _read_folder(folder: Path, reading: LogReading) -> LogTable:
    """Read a Minari dataset, or a folder whose files are all of one form and parts of one log, as RLlib writes."""
    if data := minari.data_folder(folder):
        in_hdf5 = data / minari.HDF5_FILE
        return _read_hdf5(in_hdf5, reading) if in_hdf5.exists() else minari.read_arrow_episodes(data)
    files = sorted(path for path in folder.iterdir() if _READERS.get(_suffix(path)) in (read_json, _read_parquet))
    if len(set(map(_suffix, files))) != 1:
        raise InputError("is a folder, but neither a Minari dataset nor the JSON or Parquet files of one log.")
    tables, rows = [], 0
    for path in files:
        with naming(path.name):
            part = _read_file(path, reading)
        tables.append(pa.table(list(part.columns.values()), list(part.headers.values())))
        rows += part.row_count
        check_size(rows, rows * len(part.columns))
    return LogTable.of(stacked(tables), f"{len(files):,} files of {part.form}", noun="step")


def read_table(source: Any, reading: LogReading) -> LogTable:
    """The table of a file, a folder or a data frame."""
    try:
        if not isinstance(source, str | Path):
            return read_frame(source)
        path = user_path(source)
        path.stat()  # Every reader would have its own words for a missing file.
        return _read_folder(path, reading) if path.is_dir() else _read_file(path, reading)
    except _ERRORS_OF_DAMAGE as error:
        reason = str(error.args[0] if error.args else type(error).__name__).strip().removesuffix(".")
        raise InputError(f"cannot be read as a table ({reason}).") from None
