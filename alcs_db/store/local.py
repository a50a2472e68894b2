"""A store that is one DuckDB file."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from alcs_db.errors import DeletedError, InputError, NotFoundError, StoreError
from alcs_db.formats.outputs import check_name_is_allowed
from alcs_db.paths import user_path
from alcs_db.rows import Rows
from alcs_db.scratch import is_writable
from alcs_db.store import editing, queries, revisions, writing
from alcs_db.store.base import Store, Values, name_list
from alcs_db.store.liveness import mark_living
from alcs_db.store.locking import (
    Connection,
    held_between_reads,
    holding,
    retire_instance,
    retire_instance_if_extended,
    turn,
)
from alcs_db.store.reading import read_records
from alcs_db.store.records import Placement, RunRecord


class LocalStore(Store):
    """A store in a file. The file is released between calls, so other programs can use it meanwhile."""

    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path).resolve()
        self._is_checked = False  # whether the file has been found to be a whole store
        self._folder_of_copy: tempfile.TemporaryDirectory[str] | None = None

    def __str__(self) -> str:
        return str(self.path)

    @property
    def readable(self) -> Path:
        """The file to read. For an older store in a folder that cannot be written, that is an upgraded copy."""
        return Path(self._folder_of_copy.name, self.path.name) if self._folder_of_copy else self.path

    @contextmanager
    def connection(self, writing: bool = False) -> Iterator[Connection]:
        """A connection to the file, which is held until the block ends. An older store is upgraded first."""
        if not self.path.exists():
            raise NotFoundError(f"There is no store at {self.path}. Train or import to make one, or name another.")
        with turn(self.path):
            if writing and not self._is_checked:
                with self.connection():  # a file that is not ours must never be opened for writing
                    pass
            while True:
                with holding(self.path if writing else self.readable, writing) as connection:
                    is_current = revisions.revision_of(connection, self.path) == revisions.HEAD
                    if not self._is_checked:
                        revisions.check_whole(connection, self.path)
                    self._is_checked = True
                    if is_current:
                        mark_living(connection)
                        yield connection
                        return
                self._upgrade(writing)

    def reading(self) -> AbstractContextManager[object]:
        return held_between_reads(self.readable)

    def _upgrade(self, writing: bool) -> None:
        from alcs_db.store.upgrading import upgrade, upgrade_copy  # seldom needed, and slow to import

        try:
            if writing or is_writable(self.path.parent):
                upgrade(self.path)
            else:
                folder = tempfile.TemporaryDirectory(prefix="alcs-")
                upgrade_copy(self.path, Path(folder.name, self.path.name))
                self._folder_of_copy = folder
        except StoreError as error:
            raise type(error)(f"This store has an older schema, and upgrading it failed. {error}") from None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """A connection whose changes are committed together when the block ends, or not at all after an error."""
        with self.connection(writing=True) as connection:
            connection.begin()
            yield connection
            with revisions.kept_at_full_length(connection, self.path):
                connection.commit()

    def _answer(self, query: str, parameters: Values, allow_cut: bool = False) -> Rows:
        with self.connection() as connection, queries.blaming_the_query():
            statements = queries.checked_statements(connection, query)
            for statement in statements[:-1]:
                connection.execute(statement)
            result = connection.sql(statements[-1], params=parameters)
            rows = Rows.of([]) if result is None else Rows(queries.with_distinct_names(result.to_arrow_table()))
            if any(map(queries.may_change_the_instance, statements)):
                retire_instance(self.readable)
            retire_instance_if_extended(self.readable)
            return rows

    def read(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> list[RunRecord]:
        with self.connection() as connection:
            return read_records(connection, name_list(runs), labels)

    def write(self, records: Sequence[RunRecord], *, create: bool = True) -> int:
        return self.write_prepared(writing.prepare(records), create)

    def write_prepared(self, records: Sequence[writing.Prepared], create: bool) -> int:
        """As `write`, for records that have been checked and prepared."""
        if not self.path.exists():
            if not create:
                raise DeletedError(f"The store {self.path} has been deleted or moved.")
            check_name_is_allowed(self.path)
            revisions.create(self.path)
        with self.transaction() as connection:
            return writing.write_together(connection, [writing.Write(records, create)])[0]

    def delete(self, runs: str | Sequence[str]) -> None:
        with self.transaction() as connection:
            editing.delete(connection, name_list(runs))

    def annotate(
        self,
        runs: str | Sequence[str],
        *,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        note: str | None = None,
        placement: Placement | None = None,
    ) -> None:
        with self.transaction() as connection:
            if placement:
                editing.set_environment(connection, name_list(runs), placement)
            editing.annotate(connection, name_list(runs), name_list(add_tags), name_list(remove_tags), note)


def as_local(store: Store) -> LocalStore:
    """The store itself, for work that needs its file. A remote store is refused."""
    if not isinstance(store, LocalStore):
        raise InputError(f"This works on the store's file, so run it on the machine that serves {store}.")
    return store
