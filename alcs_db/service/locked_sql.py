"""Running SQL from the network, with DuckDB locked down.

The locks cannot be undone, and they forbid attaching a file. So each query has a new instance, never the kept one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from alcs_db.errors import InputError
from alcs_db.rows import Rows
from alcs_db.service.settings import Settings
from alcs_db.store import queries
from alcs_db.store.liveness import mark_living
from alcs_db.store.locking import CONFIG, NO_PROGRESS_BAR, Connection, read_in_new_instance

_BATCH_ROWS = 2048
_MOST_MEGABYTES = 64  # of one result, which the server then holds in several forms
_DUCKDBS_SHARE_OF_MEMORY = 0.75  # of a worker's limit; Python and Arrow need the rest
_LOCKED_DOWN = CONFIG | {
    "autoload_known_extensions": False,
    "temp_directory": "",
}
# With external access off, read_blob could still read the store's own file, deleted runs and all.
_LAST_SETTINGS = (
    f"{NO_PROGRESS_BAR}; SET enable_external_access = false; "
    "SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"
)


@contextmanager
def locked_connection(path: Path, settings: Settings) -> Iterator[Connection]:
    """A connection that can read the store's tables and nothing else, and whose settings cannot be changed."""
    config = _LOCKED_DOWN | {"memory_limit": f"{int(settings.max_memory_mb * _DUCKDBS_SHARE_OF_MEMORY)}MiB"}
    with read_in_new_instance(path, config) as connection, queries.blaming_the_query():
        connection.execute(_LAST_SETTINGS)
        mark_living(connection)
        try:
            yield connection
        except (duckdb.OutOfMemoryException, OSError) as error:  # Arrow relays DuckDB's errors as OSError
            if "Out of Memory" in str(error):
                raise MemoryError from None
            raise InputError(str(error)) from None


@dataclass(frozen=True)
class LimitedQuery:
    text: str
    parameters: Any
    order: str | None  # an ORDER BY for the result
    most_rows: int
    name_of_limit: str  # for the message, if the result has more rows than that


def answer(connection: Connection, query: LimitedQuery) -> Rows:
    """The rows of one SELECT. They are fetched in batches, so that a huge result is cut and never held whole."""
    statement, *others = queries.checked_statements(connection, query.text)
    if others or not queries.only_answers(connection, statement):
        raise InputError("A server runs one SELECT at a time.")
    result = connection.sql(statement, params=query.parameters)
    if query.order:
        result = result.order(query.order)
    reader: Any = result.to_arrow_reader(_BATCH_ROWS)
    batches, row_count, byte_count, why_cut = [], 0, 0, None
    for batch in reader:
        byte_count += batch.nbytes
        if byte_count > _MOST_MEGABYTES * 2**20:
            why_cut = f"The result was cut at {row_count:,} rows, since a server sends at most {_MOST_MEGABYTES} MiB."
            break
        batches.append(batch)
        row_count += batch.num_rows
        if row_count > query.most_rows:
            why_cut = f"The result was cut at {query.most_rows:,} rows, {query.name_of_limit}."
            break
    table = pa.Table.from_batches(batches, reader.schema).slice(0, query.most_rows)
    return Rows(queries.with_distinct_names(table), why_cut)
