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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from alcs_db.errors import InputError, StoreError, StoreUnavailableError
from alcs_db.store.instance import Instance, borrow
from alcs_db.store.system_errors import DISK_FULL, NO_PERMISSION, may_be_busy

logger = logging.getLogger(__name__)

Connection = duckdb.DuckDBPyConnection
Opened = TypeVar("Opened", Connection, Instance)

CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.5.0",  # so that DuckDB 1.5 tools open the file
    "python_enable_replacements": False,
    "autoinstall_known_extensions": False,  # or a view in someone's store could have code downloaded
}
NO_PROGRESS_BAR = "SET enable_progress_bar = false"

# These are all in seconds.
_DEFAULT_WAIT = 60.0
_SILENT_WAIT = 2.0  # after which the user is told what is being waited for
_SHORTEST_POLL, _LONGEST_POLL = 0.002, 0.03
_LONGEST_BUSY_STRETCH = 2.0
_GAP_FOR_OTHERS = 1.5 * _LONGEST_POLL  # so long that a waiting process is sure to poll within it


@dataclass
class _FileUse:
    """How this process is using one file. Only the thread that has the lock touches the rest."""

    path: Path
    lock: threading.RLock = field(default_factory=threading.RLock)
    nested_turns: int = 0
    busy_since: float = 0.0
    idle_since: float = 0.0
    instance: Instance | None = None  # the one that has the file attached
    writing: bool = False
    is_reusable: bool = True  # whether the instance can serve another call
    connections: int = 0
    reading_blocks: int = 0

    def attach(self, writing: bool) -> Instance:
        if self.instance and writing != self.writing:
            if self.connections:
                raise _open_in_this_program(self.path)
            self.release()
        if self.instance is None:
            self.instance = _when_free(self.path, partial(_attached, self.path, writing))
            self.writing, self.is_reusable = writing, True
        return self.instance

    def release_unless_needed(self) -> None:
        is_kept_for_reads = self.reading_blocks and self.is_reusable and not self.writing
        if not self.connections and not is_kept_for_reads:
            self.release()

    def release(self) -> None:
        instance, self.instance = self.instance, None
        if instance and self.is_reusable:
            instance.detach_and_keep()
        elif instance:
            instance.close()


_uses: dict[Path, _FileUse] = {}


@contextmanager
def turn(path: Path) -> Iterator[None]:
    """Threads take turns, because one process cannot hold a file for reading and writing at once."""
    use = _uses.setdefault(path, _FileUse(path))
    with use.lock:
        if not use.nested_turns:
            _let_other_processes_in(use)
        use.nested_turns += 1
        try:
            yield
        finally:
            use.nested_turns -= 1
            use.idle_since = time.monotonic()


def _let_other_processes_in(use: _FileUse) -> None:
    """Pause if calls have followed each other so closely, for so long, that another process could not get the file."""
    now = time.monotonic()
    if now - use.idle_since > _LONGEST_POLL:
        use.busy_since = now
    elif now - use.busy_since > _LONGEST_BUSY_STRETCH:
        time.sleep(_GAP_FOR_OTHERS)
        use.busy_since = time.monotonic()


def log_of(path: Path) -> Path:
    """DuckDB's write-ahead log, which is there only during a write or after a crash."""
    return Path(f"{path}.wal")


def _longest_wait() -> float:
    try:
        return float(os.environ.get("ALCS_WAIT", _DEFAULT_WAIT))
    except ValueError:
        raise InputError(f"ALCS_WAIT must be a number of seconds, not {os.environ['ALCS_WAIT']!r}.") from None


def _holder(error: duckdb.Error) -> str:
    program = re.search(r"(?:held|already open) in\s+(.+?\(PID \d+\))", str(error))
    return program[1] if program else "another program"


def _open_in_this_program(path: Path) -> StoreUnavailableError:
    return StoreUnavailableError(
        f"This program has {path} open through another DuckDB connection. Close that connection first."
    )


def damaged(path: Path) -> StoreError:
    return StoreError(f"{path} is cut short or damaged. It was left untouched; restore it from a backup.")


def failure(path: Path, error: Exception) -> StoreError:
    """The error that tells the user what DuckDB's or the system's complaint means."""
    complaint = str(error).splitlines()[0]
    if DISK_FULL.is_behind(error):
        return StoreError(f"The disk that holds {path} is full. What the store held before is safe.")
    if "not a valid DuckDB" in complaint or os.path.isdir(path):  # noqa: PTH112
        return StoreError(f"{path} is not an alcs-db store. It was left untouched.")
    if NO_PERMISSION.is_behind(error):
        return StoreError(f"No permission to use {path}: the file or its folder is read-only or not yours.")
    if re.search("Could not read (enough|all) bytes|Corrupt|checksum", complaint):
        return damaged(path)
    return StoreError(f"Cannot use the store {path}: {complaint}")


def _when_free(path: Path, open_file: Callable[[], Opened]) -> Opened:
    """What `open_file` gives, once no other process keeps it from the file."""
    started, has_warned = time.monotonic(), False
    while True:
        try:
            inode = path.stat().st_ino
            opened = open_file()
            if path.stat().st_ino == inode:
                return opened
            opened.close()  # a vacuum replaced the file while it was being opened
            continue
        except (duckdb.Error, OSError) as error:
            if isinstance(error, duckdb.ConnectionException) or "already attached" in str(error):
                raise _open_in_this_program(path) from None
            if not isinstance(error, duckdb.IOException) or not may_be_busy(error):
                raise failure(path, error) from None
            holder, waited = _holder(error), time.monotonic() - started
        if waited >= _longest_wait():
            raise StoreUnavailableError(
                f"{path} is held by {holder}. Close its connection, or set ALCS_WAIT to wait longer "
                f"than {_longest_wait():g} seconds."
            )
        if waited > _SILENT_WAIT and not has_warned:
            logger.warning("Waiting for %s, which is held by %s.", path, holder)
            has_warned = True
        time.sleep(random.uniform(_SHORTEST_POLL, _LONGEST_POLL))


def read_in_new_instance(path: Path, config: dict[str, Any]) -> Connection:
    """A read-only connection, in an instance that has this `config` and ends with the connection."""
    # The prefix stops DuckDB from reading a CSV or SQLite file as if it were a database.
    return _when_free(path, partial(duckdb.connect, f"duckdb:{path}", read_only=True, config=config))


def _attached(path: Path, writing: bool) -> Instance:
    instance = borrow(CONFIG)
    try:
        instance.attach(path, writing)
    except duckdb.IOException:  # most often the file is busy, and the next attempt will want the instance
        instance.keep()
        raise
    except BaseException:
        instance.close()
        raise
    return instance


@contextmanager
def holding(path: Path, writing: bool) -> Iterator[Connection]:
    """A new connection to the file, which is held until the block ends. Nested blocks share the hold."""
    with turn(path):
        use = _uses[path]
        instance = use.attach(writing)
        use.connections += 1
        try:
            with instance.connect() as connection:
                connection.execute(NO_PROGRESS_BAR)
                yield connection
        except BaseException as error:
            use.is_reusable = False  # some errors leave an instance unusable, and a new one is cheap beside an error
            if isinstance(error, duckdb.IOException | duckdb.FatalException | duckdb.TransactionException):
                raise failure(path, error) from None
            if isinstance(error, RuntimeError) and str(error) == "Query interrupted":  # how DuckDB passes on Ctrl-C
                raise KeyboardInterrupt from None
            raise
        finally:
            use.connections -= 1
            use.release_unless_needed()


@contextmanager
def new_file(path: Path) -> Iterator[Connection]:
    """A connection that creates a file. Nobody else may know of the path, since nothing is waited for."""
    instance = borrow(CONFIG)
    try:
        instance.attach(path, writing=True)
        with instance.connect() as connection:
            yield connection
    except BaseException:
        instance.close()
        raise
    instance.detach_and_keep()


@contextmanager
def held_between_reads(path: Path) -> Iterator[None]:
    """Within this block, a read leaves the file attached for the next one."""
    with turn(path):
        use = _uses[path]
        use.reading_blocks += 1
        try:
            yield
        finally:
            use.reading_blocks -= 1
            use.release_unless_needed()


def retire_instance(path: Path) -> None:
    """The instance that holds the file is closed with its last connection, and so serves no later call."""
    _uses[path].is_reusable = False


def retire_instance_if_extended(path: Path) -> None:
    """Retire the instance that holds the file if a query has loaded an extension, since none can be unloaded."""
    instance = _uses[path].instance
    if instance and instance.has_new_extensions():
        retire_instance(path)


def let_go(path: Path, connection: Connection) -> None:
    """Release the file before the end of the `holding` block that gave this `connection`."""
    connection.close()
    retire_instance(path)
    _uses[path].release()
