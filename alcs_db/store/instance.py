"""The DuckDB instance that is kept between calls.

Building an instance takes several times as long as attaching a file to one. So a call borrows the kept instance,
attaches its store, and detaches it again. An instance has one store at a time and no other database, so a query sees
just what it would see in a client that had opened the file. A call that finds the instance lent out builds another.
"""

import os
import uuid
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import psutil

# DuckDB needs some database at all times, so an empty one stands in between calls. It names a file's database
# after the part before the first dot, so no store can have this name.
_STAND_IN = '".idle"'
_LOADED_EXTENSIONS = "SELECT count(*) FROM duckdb_extensions() WHERE loaded"
_MOST_GROWTH = 64 * 2**20  # bytes by which the process may grow before the instance is replaced


def string_literal(text: object) -> str:
    """Text as a SQL string, for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    """A name in SQL's double quotes."""
    return '"' + name.replace('"', '""') + '"'


def _memory_of_process() -> int:
    return psutil.Process().memory_info().rss


class Instance:
    """A DuckDB instance, to which one file at a time is attached."""

    def __init__(self, config: dict[str, Any]) -> None:
        self._name, self._config = f":memory:alcs-{uuid.uuid4().hex}", config
        self._keeper = self.connect()  # an instance lasts as long as any connection to it
        self._extensions = self._keeper.execute(_LOADED_EXTENSIONS).fetchall()
        self._database = "memory"
        self._spill_folder = Path()
        self._least_memory = _memory_of_process()
        self._detach()

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A new connection. Its variables and temporary tables end when it is closed."""
        return duckdb.connect(self._name, config=self._config)

    def attach(self, path: Path, writing: bool) -> None:
        """Make the file the only database, and so the default of every new connection and cursor."""
        self._spill_folder = Path(f"{path}.tmp")  # where DuckDB would spill if it had opened the file itself
        mode = "READ_WRITE" if writing else "READ_ONLY"
        with self.connect() as connection:
            # The type stops DuckDB from reading a CSV or SQLite file as if it were a database.
            connection.execute(
                f"ATTACH {string_literal(path)} (TYPE duckdb, {mode}); "
                f"SET temp_directory = {string_literal(self._spill_folder)}; "
                "SELECT database_name FROM duckdb_databases() WHERE path IS NOT NULL"
            )
            [(name,)] = connection.fetchall()
            self._database = identifier(name)
            connection.execute(f"USE {self._database}; DETACH {_STAND_IN}")

    def _detach(self) -> None:
        with self.connect() as connection:
            connection.execute(f"ATTACH ':memory:' AS {_STAND_IN}; USE {_STAND_IN}; DETACH {self._database}")

    def has_new_extensions(self) -> bool:
        return self._keeper.execute(_LOADED_EXTENSIONS).fetchall() != self._extensions

    def _is_worn(self) -> bool:
        """Only closing gives back the memory of a large query, and removes the folder to which it spilled."""
        memory = _memory_of_process()
        self._least_memory = min(self._least_memory, memory)
        return memory - self._least_memory > _MOST_GROWTH or self._spill_folder.exists()

    def detach_and_keep(self) -> None:
        """Release the file, and keep the instance for the next call if it is fit for one."""
        is_detached = False
        try:
            if not self._is_worn():
                self._detach()
                is_detached = True
        except duckdb.Error:
            pass  # Detaching folds the log into the file, which a full disk prevents. The log is safe as it is.
        finally:
            if is_detached:
                self.keep()
            else:
                self.close()

    def keep(self) -> None:
        """Make this the kept instance. It must have no file attached."""
        close_kept()
        _kept.append(self)

    def close(self) -> None:
        """Release the file, and end the instance with everything that was set in it."""
        self._keeper.close()


_kept = deque[Instance](maxlen=1)


def borrow(config: dict[str, Any]) -> Instance:
    """The kept instance, or else a new one with this `config`."""
    try:
        return _kept.pop()
    except IndexError:
        return Instance(config)


def close_kept() -> None:
    with suppress(IndexError):
        _kept.pop().close()


if hasattr(os, "register_at_fork"):  # Windows cannot fork
    # A forked child has none of the instance's threads, so it could neither use the instance nor close it.
    os.register_at_fork(before=close_kept)
