"""Opening a store's file.

A DuckDB file has one writing process or many reading ones. So it is held for one operation at a time,
and a busy file is waited for.
"""

import logging
import os
import random
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from alcs_db.errors import InputError, StoreError, StoreUnavailableError
from alcs_db.store.system_errors import DISK_FULL, NO_PERMISSION, may_be_busy

logger = logging.getLogger(__name__)

Connection = duckdb.DuckDBPyConnection

CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.5.0",  # so that DuckDB 1.5 tools open the file
    "python_enable_replacements": False,
    "autoinstall_known_extensions": False,  # or a view in someone's store could have code downloaded
}
QUIET = "SET enable_progress_bar = false"
_DEFAULT_WAIT = 60.0
_LONGEST_POLL = 0.03
_LONGEST_STRETCH = 2.0


@dataclass
class _Turns:
    lock: threading.RLock = field(default_factory=threading.RLock)
    depth: int = 0
    busy_since: float = 0.0
    released: float = 0.0


_turns: dict[Path, _Turns] = {}


@contextmanager
def turn(path: Path) -> Iterator[None]:
    """Threads take turns, because one process cannot hold a file for reading and writing at once."""
    turns = _turns.setdefault(path, _Turns())
    with turns.lock:
        if not turns.depth:
            if (now := time.monotonic()) - turns.released > _LONGEST_POLL:
                turns.busy_since = now
            elif now - turns.busy_since > _LONGEST_STRETCH:
                time.sleep(1.5 * _LONGEST_POLL)  # a busy process leaves a gap that a waiting one is sure to find
                turns.busy_since = time.monotonic()
        turns.depth += 1
        try:
            yield
        finally:
            turns.depth -= 1
            turns.released = time.monotonic()


def log_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which is there only during a write or after a crash."""
    return Path(f"{path}.wal")


def _patience() -> float:
    try:
        return float(os.environ.get("ALCS_WAIT", _DEFAULT_WAIT))
    except ValueError:
        raise InputError(f"ALCS_WAIT must be a number of seconds, not {os.environ['ALCS_WAIT']!r}.") from None


def _holder(error: duckdb.Error) -> str:
    found = re.search(r"(?:held|already open) in\s+(.+?\(PID \d+\))", str(error))
    return found[1] if found else "another program"


def damaged(path: Path) -> StoreError:
    return StoreError(f"{path} is cut short or damaged. It was left untouched; restore it from a backup.")


def failure(path: Path, error: Exception) -> StoreError:
    """What DuckDB's or the system's complaint means to the user."""
    said = str(error).splitlines()[0]
    if DISK_FULL.is_behind(error):
        return StoreError(f"The disk that holds {path} is full. What the store held before is safe.")
    if "not a valid DuckDB" in said or os.path.isdir(path):  # noqa: PTH112
        return StoreError(f"{path} is not an alcs-db store. It was left untouched.")
    if NO_PERMISSION.is_behind(error):
        return StoreError(f"No permission to use {path}: the file or its folder is read-only or not yours.")
    if re.search("Could not read (enough|all) bytes|Corrupt|checksum", said):
        return damaged(path)
    return StoreError(f"Cannot use the store {path}: {said}")


def open_when_free(path: Path, writing: bool, config: dict[str, Any] = CONFIG) -> Connection:
    started, told = time.monotonic(), False
    while True:
        try:
            inode = path.stat().st_ino
            # The prefix stops DuckDB from reading a CSV or SQLite file as if it were a database.
            connection = duckdb.connect(f"duckdb:{path}", read_only=not writing, config=config)
            if path.stat().st_ino == inode:
                return connection
            connection.close()  # a vacuum replaced the file while it was being opened
            continue
        except (duckdb.Error, OSError) as error:
            if isinstance(error, duckdb.ConnectionException) or "already attached" in str(error):
                raise StoreUnavailableError(
                    f"This program has {path} open through another DuckDB connection. Close that connection first."
                ) from None
            if not isinstance(error, duckdb.IOException) or not may_be_busy(error):
                raise failure(path, error) from None
            holder, waited = _holder(error), time.monotonic() - started
        if waited >= _patience():
            raise StoreUnavailableError(
                f"{path} is held by {holder}. Close its connection, or set ALCS_WAIT to wait longer "
                f"than {_patience():g} seconds."
            )
        if waited > 2 and not told:
            logger.warning("Waiting for %s, which is held by %s.", path, holder)
            told = True
        time.sleep(random.uniform(0.002, _LONGEST_POLL))


@contextmanager
def holding(path: Path, writing: bool) -> Iterator[Connection]:
    with turn(path):
        connection = open_when_free(path, writing)
        try:
            connection.execute(QUIET)
            yield connection
        except (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException) as error:
            raise failure(path, error) from None
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # how DuckDB passes on Ctrl-C
                raise KeyboardInterrupt from None
            raise
        finally:
            connection.close()
