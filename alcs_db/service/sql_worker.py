"""The child process that runs SQL from the network, with DuckDB locked down."""

from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from alcs_db.errors import AlcsError, InputError
from alcs_db.experiments.workers import serve_parent_only
from alcs_db.rules.arrow_stream import arrow_bytes
from alcs_db.store import queries
from alcs_db.store.access import CONFIG, Connection, open_when_free

OPENED = "opened"
_BATCH_ROWS = 2048
_MOST_MEGABYTES = 64  # of one result, which the server then holds in several forms
_LOCKED_DOWN = CONFIG | {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
# With external access off, read_blob could still read the store's own file, deleted runs and all.
_LAST_SETTINGS = (
    "SET enable_progress_bar = false; SET enable_external_access = false; "
    "SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"
)


def _answer(connection: Connection, query: str, parameters: Any, most_rows: int) -> tuple[bytes, str | None]:
    """The rows, and which limit cut them: "rows", or a sentence about their size."""
    statement, *others = queries.statements(connection, query, queries.ONE_SELECT)
    if others:
        raise InputError("A server runs one SELECT at a time.")
    reader: Any = connection.sql(statement, params=parameters).to_arrow_reader(_BATCH_ROWS)
    batches, rows, size, cut = [], 0, 0, None
    for batch in reader:
        size += batch.nbytes
        if size > _MOST_MEGABYTES * 2**20:
            cut = f"The result was cut at {rows:,} rows, since a server sends at most {_MOST_MEGABYTES} MiB."
            break
        batches.append(batch)
        rows += batch.num_rows
        if rows > most_rows:
            cut = "rows"
            break
    table = pa.Table.from_batches(batches, reader.schema).slice(0, most_rows)
    return arrow_bytes(queries.with_distinct_names(table)), cut


def work(pipe: Pipe, path: Path, megabytes: int) -> None:
    """Answer each query on a connection of its own, so that none holds the file or leaves anything behind."""
    serve_parent_only()
    config = _LOCKED_DOWN | {"memory_limit": f"{megabytes * 3 // 4}MiB"}
    while True:
        try:
            query, parameters, most_rows = pipe.recv()
        except EOFError:
            return
        reply: Any
        try:
            with open_when_free(path, False, config) as connection, queries.blaming_the_query():
                pipe.send(OPENED)
                connection.execute(_LAST_SETTINGS)
                try:
                    reply = _answer(connection, query, parameters, most_rows)
                except (duckdb.OutOfMemoryException, OSError) as error:  # Arrow relays DuckDB's errors as OSError
                    reply = MemoryError() if "Out of Memory" in str(error) else InputError(str(error))
        except AlcsError as error:
            reply = error
        pipe.send(reply)
