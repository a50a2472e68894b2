"""Writing a file whole or not at all, and only over a file of its own kind."""

import csv
import gzip
import mmap
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from alcs_db.errors import ConflictError, InputError

ARCHIVE_SUFFIX = ".alcs"
PICTURES = (".gif", ".png", ".svg", ".pdf")
EXPORTED = "Written by `alcs export`, which replaces this file for as long as this line starts it."

_KEPT_SUFFIXES = {".duckdb": "a store", ".wal": "a store's log", ARCHIVE_SUFFIX: "an archive"}
_NEVER_REPLACED = ("a store", "an archive")
_TEXT, _CSV = "another text", "a CSV table"
_KINDS = {
    "a store": rb"(?s).{8}DUCK",
    "an archive": rb"PK\x03\x04",
    "a Parquet table": rb"PAR1",
    "a PNG picture": rb"\x89PNG",
    "a GIF picture": rb"GIF8[79]a",
    "a PDF document": rb"%PDF",
    "an experiment's report": rb"(?s)<!doctype html>.*: experiment report</title>",
    "an SVG picture": rb"(?s)(<\?xml[^>]*>|<!--.*?-->|<!DOCTYPE svg[^>]*>|\s)*<svg",
    "a LaTeX table": rb"\\begin\{tabular\}",
    "a Markdown table": rb"(\|.*\|\n)+(\|.*)?\Z",
    "an exported module": re.escape(f"# {EXPORTED}".encode()),
    "an exported expression": re.escape(f"-- {EXPORTED}".encode()),
    "a population in JSON": rb'(?s)\s*\{.*"alcs-population/',
    "rows in JSON": rb"\s*\[\s*[{\]]",
    "another JSON document": rb'\s*\{\s*["}]',
    "a file of another kind": rb"(?s).*\x00",
}
_SNIFFED_BYTES = 2**16


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES)
    if start.startswith(b"\x1f\x8b"):
        with suppress(EOFError, zlib.error, gzip.BadGzipFile), gzip.open(path) as packed:
            return packed.read(_SNIFFED_BYTES)
    return start.removeprefix(b"\xef\xbb\xbf")


def _kind(path: Path, name: Path) -> str:
    """What the file at `path` is, when it is called `name`."""
    start = _start(path)
    kind = next((kind for kind, pattern in _KINDS.items() if re.match(pattern, start)), _TEXT)
    if kind == "a PDF document":
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return "a PDF figure" if content.find(b"/Producer (Matplotlib") >= 0 else kind
    if kind == _TEXT:
        widths = {len(row) for row in csv.reader(start.decode(errors="replace").splitlines()[:20])}
        return _CSV if name.suffix.lower() == ".csv" or (len(widths) == 1 and min(widths) > 1) else kind
    return kind


def _header(path: Path) -> list[bytes]:
    return re.split(rb"[\s,]+", _start(path).partition(b"\n")[0].strip())


def check_name_is_free(path: Path, own_suffix: str | None = None) -> None:
    """Whether or not such a file is there yet: a stray log would stop its store from opening."""
    suffix = path.suffix.lower()
    if suffix in _KEPT_SUFFIXES and suffix != own_suffix:
        raise InputError(f"{path} is the name of {_KEPT_SUFFIXES[suffix]}. Choose another for the output.")


def check_replaceable(path: Path, new: Path) -> None:
    if not os.path.lexists(path) or (path.is_file() and not path.stat().st_size):
        return
    old = _kind(path, path) if path.is_file() else "not a regular file"
    # Plain text has no mark of its own, so there the same columns tell a command's earlier output.
    same_columns = old in (_TEXT, _CSV) and _header(path) == _header(new)
    if old in _NEVER_REPLACED or not (same_columns or old == _kind(new, path) != _TEXT):
        raise ConflictError(f"{path} exists and is {old}, so it was left alone. Choose another name, or remove it.")


def scratch_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.tmp")


@contextmanager
def replacing(path: Path, own_suffix: str | None = None) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it is written."""
    check_name_is_free(path, own_suffix)
    scratch = scratch_beside(path.absolute())
    try:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        yield scratch
        check_replaceable(path, scratch)
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if scratch.exists():
            scratch.unlink()
