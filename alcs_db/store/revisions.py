"""Creating a store, and telling whether a file is one and of which revision."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from alcs_db.errors import StoreError
from alcs_db.scratch import scratch_beside
from alcs_db.store.locking import CONFIG, Connection, damaged, failure, holding, log_of, new_file
from alcs_db.store.scripts import empty_store_script, views_script

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "alcs0011"
_REVISION_PREFIX = "alcs"  # other programs use Alembic too
_HEADER_BYTES = 3 * 4096  # before the first block of a DuckDB file
_PLAINLY_NAMED_TABLES = (
    "SELECT table_name FROM duckdb_tables() WHERE regexp_full_match(table_name, '[a-z_]+') AND schema_name = 'main'"
)


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "alcs_db.migrations:")
    return config


def revision_of(connection: Connection, path: Path) -> str:
    """The store's revision. A file that this release cannot open is refused."""
    try:
        versions = connection.execute("SELECT version_num::VARCHAR FROM alembic_version").fetchall()
    except (duckdb.CatalogException, duckdb.BinderException):
        versions = []
    if len(versions) != 1 or not str(versions[0][0]).startswith(_REVISION_PREFIX):
        raise StoreError(f"{path} is a DuckDB database, but not an alcs-db store. It was left untouched.")
    revision: str = versions[0][0]
    if revision > HEAD:
        raise StoreError(
            f"{path} was written by a newer alcs-db (schema {revision}; this one knows up to {HEAD}). "
            "Upgrade alcs-db to open it. It was left untouched."
        )
    return revision


def _blocks(connection: Connection) -> tuple[int, int]:
    """The size in bytes of the file's blocks, and how many it should have."""
    size, blocks = connection.execute("SELECT block_size, total_blocks FROM pragma_database_size()").fetchall()[0]
    return size, blocks


def _lengthen(path: Path, block_size: int, blocks: int) -> None:
    full_length = _HEADER_BYTES + block_size * blocks
    if path.stat().st_size < full_length:
        os.truncate(path, full_length)


@contextmanager
def kept_at_full_length(connection: Connection, path: Path) -> Iterator[None]:
    """After the commit in this block, give the file back any length that DuckDB has cut off.

    DuckDB cuts free blocks off the end but still counts them, and `check_whole` would then take its slow way.
    """
    size, blocks = _blocks(connection)
    yield
    with suppress(duckdb.Error, OSError):  # what is committed is safe in the log
        connection.execute("CHECKPOINT")
        _lengthen(path, size, blocks)


def check_whole(connection: Connection, path: Path) -> None:
    """Refuse a file that has lost its end. DuckDB would open it, and write to it."""
    size, blocks = _blocks(connection)
    present = (path.stat().st_size - _HEADER_BYTES) // size
    if present >= blocks:
        return
    # Free blocks at the end are given back, so a short file is whole if it has every block in use.
    used = " UNION ALL ".join(
        f"SELECT unnest([block_id] || additional_block_ids) FROM pragma_storage_info('{table}')"
        for (table,) in connection.execute(_PLAINLY_NAMED_TABLES).fetchall()
    )
    if connection.execute(f"SELECT 1 FROM ({used}) AS used(block) WHERE block >= ?", [present]).fetchone():
        raise damaged(path)


def migrate(path: Path) -> None:
    """Bring a file that nobody else knows of to the newest revision."""
    import sqlalchemy as sa
    from alembic import command

    url = sa.URL.create("duckdb", database=str(path))
    engine = sa.create_engine(url, connect_args={"config": dict(CONFIG)}, poolclass=sa.NullPool)
    try:
        with engine.begin() as connection:
            config = alembic_config()
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            connection.exec_driver_sql(views_script())
        with engine.begin() as connection:
            connection.exec_driver_sql("CHECKPOINT")  # closing would do it too, but hides a full disk
    except sa.exc.DBAPIError as error:
        raise error.orig or error from None
    with holding(path, writing=False) as reader:
        size, blocks = _blocks(reader)
    with suppress(OSError):  # as in `kept_at_full_length`, this only spares `check_whole` its slow way
        _lengthen(path, size, blocks)


def discard(scratch: Path) -> None:
    """Delete a scratch file and its log, where they exist."""
    for leftover in (scratch, log_of(scratch)):
        if leftover.exists():
            leftover.unlink()


def create(path: Path) -> None:
    """Make an empty store. It appears whole or not at all, and never replaces one made meanwhile."""
    scratch = scratch_beside(path)
    try:
        if log_of(path).exists() and not path.exists():
            raise StoreError(f"{path}.wal belongs to a store that is gone. Move it to that store, or delete it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with new_file(scratch) as connection:
            connection.execute(empty_store_script())  # importing Alembic would take a quarter of a first command's time
            connection.execute("CHECKPOINT")
        try:
            if sys.platform == "win32":
                scratch.rename(path)  # which never replaces a file there, while a link could not be removed in use
            else:
                os.link(scratch, path)
        except OSError:  # the store is there now, or the file system has no links
            if not path.exists():
                scratch.rename(path)
    except (duckdb.Error, OSError) as error:
        raise failure(path, error) from None
    finally:
        discard(scratch)
