"""SQL from the network, with DuckDB locked down."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from alcs_db.errors import InputError
from alcs_db.rows import Rows
from alcs_db.service.settings import Settings
from alcs_db.store import queries
from alcs_db.store.liveness import mark_living
from alcs_db.store.locking import CONFIG, QUIET, Connection, read_in_new_instance

_BATCH_ROWS = 2048
_MOST_MEGABYTES = 64  # of one result, which the server then holds in several forms
_LOCKED_DOWN = CONFIG | {
    "autoload_known_extensions": False,
    "temp_directory": "",
}
# With external access off, read_blob could still read the store's own file, deleted runs and all.
_LAST_SETTINGS = (
    f"{QUIET}; SET enable_external_access = false; "
    "SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"
)


@contextmanager
def locked_connection(path: Path, settings: Settings) -> Iterator[Connection]:
    config = _LOCKED_DOWN | {"memory_limit": f"{settings.max_memory_mb * 3 // 4}MiB"}
    with read_in_new_instance(path, config) as connection, queries.blaming_the_query():
        connection.execute(_LAST_SETTINGS)
        mark_living(connection)
        try:
            yield connection
        except (duckdb.OutOfMemoryException, OSError) as error:  # Arrow relays DuckDB's errors as OSError
            raise MemoryError if "Out of Memory" in str(error) else InputError(str(error)) from None


def answer(
    connection: Connection, query: str, parameters: Any, order: str | None, most_rows: int, whose_limit: str
) -> Rows:
    statement, *others = queries.statements(connection, query)
    if others or not queries.only_answers(connection, statement):
        raise InputError("A server runs one SELECT at a time.")
    result = connection.sql(statement, params=parameters)
    reader: Any = (result.order(order) if order else result).to_arrow_reader(_BATCH_ROWS)
    batches, rows, size, cut = [], 0, 0, None
    for batch in reader:
        size += batch.nbytes
        if size > _MOST_MEGABYTES * 2**20:
            cut = f"The result was cut at {rows:,} rows, since a server sends at most {_MOST_MEGABYTES} MiB."
            break
        batches.append(batch)
        rows += batch.num_rows
        if rows > most_rows:
            cut = f"The result was cut at {most_rows:,} rows, {whose_limit}."
            break
    return Rows(queries.with_distinct_names(pa.Table.from_batches(batches, reader.schema).slice(0, most_rows)), cut)
