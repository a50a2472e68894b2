"""Bringing an older store to the newest revision."""

import filecmp
import logging
import shutil
from pathlib import Path

import duckdb

from alcs_db.store import revisions
from alcs_db.store.locking import failure, turn
from alcs_db.store.replacing import copy_file, put_in_place, replace_held, scratch_file, without_log

logger = logging.getLogger(__name__)


def upgrade_copy(path: Path, target: Path) -> None:
    """Make an upgraded copy of a store, for when its own folder cannot be written."""
    try:
        copy_file(path, target)
        revisions.migrate(target)
    except (duckdb.Error, OSError) as error:
        raise failure(target, error) from None


def _backup_name(path: Path, revision: str, copy: Path) -> Path:
    """A free name, or that of a backup which is the same as the `copy`, as after an upgrade that was killed."""
    filecmp.clear_cache()
    backup, number = path.with_suffix(f".{revision}-backup.duckdb"), 1
    while backup.exists() and not filecmp.cmp(backup, copy, shallow=False):
        number += 1
        backup = path.with_suffix(f".{revision}-backup-{number}.duckdb")
    return backup


def upgrade(path: Path) -> None:
    """Bring an older store to the newest revision, and keep the old file beside it."""
    with turn(path), scratch_file(path) as scratch, without_log(path) as connection:
        if (revision := revisions.revision_of(connection, path)) == revisions.HEAD:
            return  # another process was first
        # The file stays open until the end, because closing it drops this process's lock on it.
        with path.open("rb") as old:
            with scratch.open("wb") as copy:
                shutil.copyfileobj(old, copy)
            backup = _backup_name(path, revision, scratch)
            is_new_backup = not backup.exists()
            if is_new_backup:
                put_in_place(scratch, backup, permissions_of=path)
            try:
                if is_new_backup:
                    shutil.copyfile(backup, scratch)
                revisions.migrate(scratch)
                replace_held(scratch, path, connection, old)
            except Exception:  # the store is as it was, so its backup would only take the room that a next try needs
                if is_new_backup:
                    backup.unlink()
                raise
    logger.warning("Upgraded %s to schema %s. The old file is kept as %s.", path, revisions.HEAD, backup.name)
