"""Telling from a file's content what kind it is, and whether it says that alcs-db wrote it."""

import codecs
import gzip
import mmap
import re
import zlib
from contextlib import suppress
from pathlib import Path

_BY_EXPORT = "Written by `alcs export`"
EXPORTED = f"{_BY_EXPORT}, which knows its own files by this line."
SIGNATURE = "Written by alcs-db, a rule store"  # for the metadata of figures

STORE, ARCHIVE = "a store", "an archive"
MODULE, EXPRESSION = "an exported module", "an exported expression"
REPORT = "an experiment's report"
_JSON_POPULATION, _CSV_POPULATION, _PARQUET_POPULATION = (
    f"a population in {form}" for form in ("JSON", "CSV", "Parquet")
)
_PARQUET, _PNG, _PDF, _SVG = "a Parquet table", "a PNG picture", "a PDF document", "an SVG picture"
_CSV, _TEXT = "a CSV table", "a text"

# How each kind of file starts. The first pattern that matches decides.
_STARTS = {
    STORE: rb"(?s).{8}DUCK",
    ARCHIVE: rb"PK\x03\x04",
    _PARQUET: rb"PAR1",
    _PNG: rb"\x89PNG",
    "a GIF picture": rb"GIF8[79]a",
    _PDF: rb"%PDF",
    REPORT: rb"(?s)<!doctype html>.*: experiment report</title>",
    _SVG: rb"(?s)(?><\?xml[^>]*>|<!--.*?-->|<!DOCTYPE svg[^>]*>|\s)*<svg",
    "a LaTeX table": rb"\\begin\{tabular\}",
    "a Markdown table": rb"\|.*\|\r?\n\| ?-",
    MODULE: re.escape(f"# {_BY_EXPORT}".encode()),
    EXPRESSION: re.escape(f"-- {_BY_EXPORT}".encode()),
    _JSON_POPULATION: rb'(?s)\s*\{.*"alcs-population/',
    _CSV_POPULATION: rb'[^\n]*\babout\b[^\n]*\n(?s:.*)"\{""format"": ""alcs-population/',
    "rows in JSON": rb"\s*\[\s*[{\]]",
    "a JSON document": rb'\s*\{\s*["}]',
    "a file of another kind": rb"(?s).*\x00",
}
# Users write the JSON form too. Only ours is laid out like this, with a rule to a line.
_OUR_JSON_LAYOUT = rb'(?s)\{\r?\n "format": "alcs-population/.*\n "rules": \[\r?\n(  \{"|\r?\n)'
# A paper or a drawing that was made from one of our figures can keep its signature, but not Matplotlib's way to start.
_MATPLOTLIB_STARTS = {
    _PNG: rb"(?s).{0,100}tEXtSoftware\x00Matplotlib",
    _PDF: rb"%PDF-1\.\d\n%\xac\xdc \xab\xba",
    _SVG: rb'<\?xml version="1.0" encoding="utf-8" standalone="no"\?>\s+<!DOCTYPE svg',
}
_GZIP_START = b"\x1f\x8b"
_SNIFFED_BYTES = 2**16


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES)
    if start.startswith(_GZIP_START):
        with suppress(EOFError, zlib.error, gzip.BadGzipFile), gzip.open(path) as packed:
            return packed.read(_SNIFFED_BYTES)
    return start.removeprefix(codecs.BOM_UTF8)


def _is_parquet_population(path: Path) -> bool:
    """Whether the file is an exported population, which describes itself in the first row of its column `about`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    with suppress(pa.ArrowException, OSError, StopIteration), pq.ParquetFile(path) as table:
        if "about" in table.schema_arrow.names:
            about = next(table.iter_batches(1, columns=["about"]))["about"][0].as_py()
            return str(about).startswith('{"format": "alcs-population/')
    return False


def kind_of_file(path: Path, name: Path) -> str:
    """What the file at `path` is, in words, when it is called `name`."""
    start = _start(path)
    plain_text = _CSV if name.suffix.lower() == ".csv" else _TEXT
    kind = next((kind for kind, pattern in _STARTS.items() if re.match(pattern, start)), plain_text)
    return _PARQUET_POPULATION if kind == _PARQUET and _is_parquet_population(path) else kind


def says_it_is_ours(path: Path, kind: str) -> bool:
    """Whether the file's content shows that we wrote it.

    Rows never do. A mark would get in the way of the programs that read them, or pass into their own files.
    """
    if kind == _JSON_POPULATION:
        return bool(re.match(_OUR_JSON_LAYOUT, _start(path)))
    if kind in _MATPLOTLIB_STARTS and re.match(_MATPLOTLIB_STARTS[kind], _start(path)):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content.find(SIGNATURE.encode()) >= 0
    return kind in (MODULE, EXPRESSION, REPORT, _CSV_POPULATION, _PARQUET_POPULATION)
