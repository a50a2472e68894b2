"""A log in Parquet."""

from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from alcs_db.environments.logs.files.frames import column_of
from alcs_db.environments.logs.files.packed import is_packed_array, unpacked_rows
from alcs_db.environments.logs.sizes import check_size
from alcs_db.environments.logs.table import LogTable
from alcs_db.formats.parquet import parquet_table
from alcs_db.rules.environment_spec import LogReading
from alcs_db.rules.limits import MAX_LOG_BYTES


def _unpacked(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    """The column's values, if RLlib has packed each of them into text, and else the column as it is."""
    if not (len(column) and is_packed_array(column[0].as_py())):
        return column
    return column_of([cell and unpacked_rows(cell, name, 1)[0] for cell in column.to_pylist()])


def read_parquet(path: Path, _: LogReading) -> LogTable:
    with path.open("rb") as file:
        metadata = parquet.read_metadata(file)
    check_size(metadata.num_rows, metadata.num_rows * metadata.num_columns, path.stat().st_size)
    table = parquet_table(path.read_bytes(), MAX_LOG_BYTES)
    return LogTable.of(pa.table(list(map(_unpacked, table.columns, table.column_names)), table.column_names), "Parquet")
