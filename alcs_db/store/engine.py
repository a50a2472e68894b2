"""SQLAlchemy over a store. Each statement is one call of `store.sql`, so nothing is held between two of them."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa

from alcs_db.errors import InputError
from alcs_db.rows import Rows, values_of

Answer = Callable[[str, Any], Rows]  # runs a query's text with its parameters

_UNKNOWN_OF_COLUMN = (None,) * 5  # the DB-API's display size, internal size, precision, scale and nullability


class _Cursor:
    """A DB-API cursor, with only as much as reading takes."""

    rowcount, arraysize = -1, 1

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._rows: Iterator[tuple[Any, ...]] = iter(())
        self.description: list[tuple[Any, ...]] | None = None

    def execute(self, query: str, parameters: Any = None) -> None:
        table = self._answer(query, parameters or None).arrow

        def rows() -> Iterator[tuple[Any, ...]]:
            for batch in table.to_batches():
                yield from zip(*map(values_of, batch.columns), strict=True)

        self._rows = rows()
        self.description = [(field.name, str(field.type), *_UNKNOWN_OF_COLUMN) for field in table.schema] or None

    def executemany(self, query: str, parameters: Any) -> None:
        raise InputError("Queries are read-only, and take one set of values.")

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(self._rows, None)

    def fetchmany(self, size: int | None = None) -> list[tuple[Any, ...]]:
        return list(islice(self._rows, size or self.arraysize))

    def fetchall(self) -> list[tuple[Any, ...]]:
        return list(self._rows)

    def close(self) -> None:
        self._rows = iter(())


class _Connection:
    """A DB-API connection that holds nothing."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer

    def cursor(self) -> _Cursor:
        return _Cursor(self._answer)

    def close(self) -> None:
        """Nothing is open, and no transaction is ever under way."""

    begin = commit = rollback = close


def engine_over(answer: Answer) -> sa.Engine:
    """An engine that has `answer` run each of its statements."""
    return sa.create_engine("duckdb://", creator=lambda: _Connection(answer), poolclass=sa.NullPool)


def run_statement(answer: Answer, statement: Any, parameters: Any) -> Rows:
    """The rows of a SQLAlchemy statement as `answer` gives them, before SQLAlchemy turns them into tuples."""
    results: list[Rows] = []

    def answer_and_keep(query: str, values: Any) -> Rows:
        results.append(answer(query, values))
        return results[-1]

    try:
        with engine_over(answer_and_keep).connect() as connection:
            connection.execute(statement.select() if isinstance(statement, sa.FromClause) else statement, parameters)
    except sa.exc.SQLAlchemyError as error:
        raise InputError(f"SQLAlchemy cannot run this: {str(error).splitlines()[0]}") from None
    return results[-1]
