"""Backing up and shrinking a store's file."""

from pathlib import Path

from alcs_db.errors import InputError
from alcs_db.formats.outputs import check_name_is_free
from alcs_db.paths import user_path
from alcs_db.scratch import scratch_beside
from alcs_db.store import revisions
from alcs_db.store.base import Store, on_store
from alcs_db.store.instance import identifier, string_literal
from alcs_db.store.local import as_local
from alcs_db.store.locking import CONFIG, failure, holding, log_of, turn
from alcs_db.store.records import now
from alcs_db.store.replacing import copy_file, put_in_place, replace_held, scratch_file, without_log


def _file_of(store: Store) -> Path:
    """The store's file, once it has been found to be a store, and upgraded if it was older."""
    local = as_local(store)
    with local.connection():
        return local.path


@on_store
def backup(store: Store, to: str | Path | None = None) -> Path:
    """Copy the `store` as it stands between two writes, `to` a new file or else beside it. Gives the copy's path."""
    path = _file_of(store)
    target = user_path(to) if to else path.with_suffix(f".{now():%Y%m%d-%H%M%S}.duckdb")
    if target.exists() or log_of(target).exists():
        raise InputError(f"{target} exists, and a backup never replaces a file. Choose another name.")
    check_name_is_free(target, ".duckdb")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: there is no folder {target.parent}.")
    scratch = scratch_beside(target)
    try:
        copy_file(path, scratch)
        with holding(scratch, writing=True) as connection:
            connection.execute("CHECKPOINT")  # so that the copy needs no log beside it
        put_in_place(scratch, target, permissions_of=path)
    except OSError as error:
        raise failure(target, error) from None
    finally:
        revisions.discard(scratch)
    return target


@on_store
def vacuum(store: Store) -> tuple[int, int]:
    """Rewrite the `store` without the space of deleted runs. Gives its bytes before and after."""
    path = _file_of(store)
    before = path.stat().st_size
    with turn(path), scratch_file(path) as scratch, without_log(path) as connection:
        [(name,)] = connection.execute("SELECT current_database()").fetchall()
        version = CONFIG["storage_compatibility_version"]
        connection.execute(f"ATTACH {string_literal(scratch)} AS \".new\" (READ_WRITE, STORAGE_VERSION '{version}')")
        connection.execute(f'COPY FROM DATABASE {identifier(name)} TO ".new"; CHECKPOINT ".new"; DETACH ".new"')
        replace_held(scratch, path, connection)
    return before, path.stat().st_size
