"""Replacing a store's file.

The work is done on a scratch file while the store is held for reading, and ends with one rename. So a kill at any
moment leaves the old file or the new one.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import duckdb
from filelock import FileLock

from alcs_db.errors import StoreUnavailableError
from alcs_db.scratch import check_writable
from alcs_db.store import revisions
from alcs_db.store.locking import Connection, failure, holding, let_go, log_of, retire_instance

_ATTEMPTS_TO_FOLD_LOG = 5  # another process may write between the folding and the next look


@contextmanager
def scratch_file(path: Path) -> Iterator[Path]:
    """The one scratch file for this path. Its lock keeps two rebuilds from undoing each other."""
    scratch = path.with_name(f".{path.name}.tmp")
    try:
        check_writable(path.parent)  # on Windows, a lock that cannot be made would be waited for without end
        with FileLock(path.with_name(f".{path.name}.lock")):
            revisions.discard(scratch)  # left by a kill
            try:
                yield scratch
            finally:
                revisions.discard(scratch)
    except (duckdb.Error, OSError) as error:
        raise failure(path, error) from None


def put_in_place(scratch: Path, target: Path, permissions_of: Path) -> None:
    """Rename a scratch file to its target, once all of it is on the disk."""
    with scratch.open("rb+") as file:
        os.fsync(file.fileno())
    shutil.copymode(permissions_of, scratch)
    scratch.replace(target)


def replace_held(scratch: Path, path: Path, connection: Connection, *open_files: IO[bytes]) -> None:
    """Replace the store while it is held, so that no write is lost.

    Windows cannot replace a file that is open. There the store is released first, and replaced unless it has changed.
    """
    modified_at = path.stat().st_mtime_ns
    try:
        put_in_place(scratch, path, permissions_of=path)
    except PermissionError:
        for file in open_files:
            file.close()
        let_go(path, connection)
        if path.stat().st_mtime_ns != modified_at or log_of(path).exists():
            raise StoreUnavailableError(f"{path} was written to meanwhile, and is left as it is. Try again.") from None
        try:
            scratch.replace(path)
        except PermissionError:
            raise StoreUnavailableError(
                f"{path} cannot be replaced, and is left as it is. Close any other program that has it open."
            ) from None


@contextmanager
def without_log(path: Path) -> Iterator[Connection]:
    """Hold the store with everything in its main file, as a log left by a crash would outlive a rename."""
    for _ in range(_ATTEMPTS_TO_FOLD_LOG):
        with holding(path, writing=False) as connection:
            if not log_of(path).exists():
                retire_instance(path)  # no later read may find the replaced file still attached
                yield connection
                return
        with holding(path, writing=True) as connection:
            # DuckDB leaves a log alone if nothing in it was committed, so this commits something.
            connection.execute("UPDATE alembic_version SET version_num = version_num; CHECKPOINT")
    raise StoreUnavailableError(f"{log_of(path)} could not be folded into its store, which is left as it is.")


def copy_file(path: Path, target: Path) -> None:
    """Copy the store with its log, as they stand between two writes."""
    with holding(path, writing=False):
        retire_instance(path)  # no later read may find the file still attached, since it loses its lock here
        if log_of(path).exists():
            shutil.copyfile(log_of(path), log_of(target))
        shutil.copyfile(path, target)  # last, because closing the file drops this process's lock on it
