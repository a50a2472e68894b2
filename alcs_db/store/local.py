"""A store that is one DuckDB file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from alcs_db.errors import InputError, NotFoundError, StoreError
from alcs_db.rules.rows import Rows
from alcs_db.store import queries, revisions, writing
from alcs_db.store.access import Connection, holding, turn
from alcs_db.store.base import Store, Values, listed
from alcs_db.store.reading import read_records
from alcs_db.store.records import RunRecord


class LocalStore(Store):
    """Holds no connection between calls, so other programs can use the file meanwhile."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._recognised = False

    def __str__(self) -> str:
        return str(self.path)

    @contextmanager
    def connection(self, writing: bool = False) -> Iterator[Connection]:
        """The file, held until the block ends. Reads inside a reading block share its cost of opening."""
        if not self.path.exists():
            raise NotFoundError(f"There is no store at {self.path}. Train or import to make one, or name another.")
        with turn(self.path):
            if writing and not self._recognised:
                with self.connection():  # a file that is not ours must never be opened for writing
                    pass
            while True:
                with holding(self.path, writing) as connection:
                    current = revisions.revision_of(connection, self.path) == revisions.HEAD
                    if not self._recognised:
                        revisions.check_whole(connection, self.path)
                    self._recognised = True
                    if current:
                        yield connection
                        return
                self._upgrade()

    def _upgrade(self) -> None:
        from alcs_db.store.upkeep import upgrade

        try:
            upgrade(self.path)
        except StoreError as error:
            raise type(error)(f"This store has an older schema, and upgrading it failed. {error}") from None

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self.connection(writing=True) as connection:
            connection.begin()
            yield connection
            connection.commit()

    def sql(self, query: str, parameters: Values = None, *, allow_cut: bool = False) -> Rows:
        with self.connection() as connection, queries.blaming_the_query():
            *setup, last = queries.statements(connection, query, queries.LOCAL)
            for statement in setup:
                connection.execute(statement)
            result = connection.sql(last, params=parameters)
            return Rows.of([]) if result is None else Rows(queries.with_distinct_names(result.to_arrow_table()))

    def read(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> list[RunRecord]:
        with self.connection() as connection:
            return read_records(connection, listed(runs), labels)

    def write(self, records: Sequence[RunRecord]) -> int:
        prepared = writing.prepare(records)
        if not self.path.exists():
            revisions.create(self.path)
        with self._transaction() as connection:
            return writing.Writer(connection, prepared).write(records)

    def delete(self, runs: str | Sequence[str]) -> None:
        with self._transaction() as connection:
            writing.delete_runs(connection, listed(runs))

    def annotate(
        self,
        runs: str | Sequence[str],
        *,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        note: str | None = None,
    ) -> None:
        with self._transaction() as connection:
            writing.annotate_runs(connection, listed(runs), listed(add_tags), listed(remove_tags), note)


def as_local(store: Store) -> LocalStore:
    if not isinstance(store, LocalStore):
        raise InputError(f"This works on the store's file, so run it on the machine that serves {store}.")
    return store
