"""Running a user's SQL."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from alcs_db.errors import InputError
from alcs_db.store.access import Connection
from alcs_db.store.base import free_name

_Kind = duckdb.StatementType
ONE_SELECT = (_Kind.SELECT,)
# On a read-only connection, CREATE can only make temporary things.
LOCAL = (_Kind.SELECT, _Kind.EXPLAIN, _Kind.CREATE, _Kind.SET, _Kind.VARIABLE_SET)


@contextmanager
def blaming_the_query() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        if "read-only mode" in str(error):
            raise InputError("Queries are read-only, and this one would change the store.") from None
        raise InputError(re.sub(r"^[\w ]+ Error: ", "", str(error).strip())) from None


def statements(connection: Connection, query: str, allowed: tuple[_Kind, ...]) -> list[duckdb.Statement]:
    found = connection.extract_statements(query)
    if not found:
        raise InputError("The query is empty.")
    for statement in found:
        if statement.type not in allowed:
            raise InputError(f"Queries are read-only, so {statement.type.name} statements are refused.")
    return found


def with_distinct_names(table: pa.Table) -> pa.Table:
    """A join can give two columns one name, and a row as a dictionary would keep only one of them."""
    names: list[str] = []
    for name in table.column_names:
        names.append(free_name(name, names))
    return table.rename_columns(names)
