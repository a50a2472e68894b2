"""Rows as a table, CSV, JSON, Parquet, LaTeX or Markdown."""

import csv
import io
import json
import math
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from alcs_db.errors import InputError
from alcs_db.exact import exact_text
from alcs_db.formats.markup import latex, markdown
from alcs_db.formats.outputs import replacing
from alcs_db.rows import Rows, values_of

_FORM_OF_SUFFIX = {".csv": "csv", ".json": "json", ".parquet": "parquet", ".txt": "table"}
_FORM_OF_SUFFIX |= {".tex": "latex", ".md": "markdown"}
FORMULA_START = re.compile(r"'*[=+\-@\t\r]")


def _plain(value: Any) -> Any:
    """A value that JSON can hold."""
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value if value is None or isinstance(value, str | int | float) else str(value)


def _csv_cell(value: Any, kind: pa.DataType | None = None) -> str | None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, str):
        return f"'{value}" if FORMULA_START.match(value) else value
    return None if value is None else exact_text(value, kind)


def plain_records(rows: Rows) -> list[dict[str, Any]]:
    return [_plain(record) for record in rows]


def rows_text(rows: Rows, form: str) -> str:
    if form == "table":
        return "\n".join(rows.aligned()) + "\n"
    if form in ("latex", "markdown"):
        return latex(rows) if form == "latex" else markdown(rows)
    if form == "json":
        lines = ",\n".join(f" {json.dumps(record, ensure_ascii=False)}" for record in plain_records(rows))
        return f"[\n{lines}\n]\n" if lines else "[]\n"
    text = io.StringIO()
    columns = [[_csv_cell(value, column.type) for value in values_of(column)] for column in rows.arrow.columns]
    csv.writer(text, lineterminator="\n").writerows(
        [map(_csv_cell, rows.arrow.column_names), *zip(*columns, strict=True)]
    )
    return text.getvalue()


def write_rows(rows: Rows, path: Path, form: str | None = None) -> None:
    """Write in the given form, or else the one that the name ends in. Parquet goes by the name alone."""
    named = _FORM_OF_SUFFIX.get(path.suffix.lower())
    form = named if named == "parquet" else form or named
    if form is None:
        raise InputError(
            f"Cannot tell what to write from the name {path.name}. End it in .csv, .json, .parquet, .tex or .md."
        )
    with replacing(path) as scratch:
        if form == "parquet":
            try:
                pq.write_table(rows.arrow, scratch)
            except pa.ArrowException as error:
                raise InputError(f"Parquet cannot hold these rows ({error}). Cast that column to text.") from None
        else:
            scratch.write_text(rows_text(rows, form), encoding="utf-8", newline="")
