"""Creating a store, telling its revision, and upgrading it. Alembic is imported only when there is work."""

import os
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from alcs_db.errors import StoreError
from alcs_db.sql import script
from alcs_db.store.access import CONFIG, Connection, failure

if TYPE_CHECKING:
    from alembic.config import Config

HEAD = "alcs0002"
_PREFIX = "alcs"


def alembic_config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", "alcs_db.migrations:")
    return config


def revision_of(connection: Connection, path: Path) -> str:
    """The store's revision. Refuses anything that this version cannot open."""
    try:
        found = connection.execute("SELECT version_num::VARCHAR FROM alembic_version").fetchall()
    except (duckdb.CatalogException, duckdb.BinderException):
        found = []
    if len(found) != 1 or not str(found[0][0]).startswith(_PREFIX):
        raise StoreError(f"{path} is a DuckDB database, but not an alcs-db store. It was left untouched.")
    revision: str = found[0][0]
    if revision > HEAD:
        raise StoreError(
            f"{path} was written by a newer alcs-db (schema {revision}; this one knows up to {HEAD}). "
            "Upgrade alcs-db to open it. It was left untouched."
        )
    return revision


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
            connection.exec_driver_sql(script("views"))
    except sa.exc.DBAPIError as error:
        raise error.orig or error from None


def scratch_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")


def discard(scratch: Path) -> None:
    for leftover in (scratch, Path(f"{scratch}.wal")):
        if leftover.exists():
            leftover.unlink()


def create(path: Path) -> None:
    """Make an empty store. It appears whole or not at all, and never replaces one made meanwhile."""
    scratch = scratch_beside(path)
    try:
        if Path(f"{path}.wal").exists() and not path.exists():
            raise StoreError(f"{path}.wal belongs to a store that is gone. Move it to that store, or delete it.")
        path.parent.mkdir(parents=True, exist_ok=True)
        migrate(scratch)
        try:
            os.link(scratch, path)
        except OSError:  # the store is there now, or the file system has no links
            if not path.exists():
                scratch.rename(path)
    except (duckdb.Error, OSError) as error:
        raise failure(path, error) from None
    finally:
        discard(scratch)
