"""Checking that a user's SQL only reads, and turning its errors into messages."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from alcs_db.errors import InputError
from alcs_db.store.base import free_name
from alcs_db.store.locking import Connection

_Kind = duckdb.StatementType
# A PIVOT is a MULTI. On a read-only connection, CREATE can only make temporary things and secrets.
_ANSWERING = (_Kind.SELECT, _Kind.MULTI, _Kind.PRAGMA)
_ALLOWED = (*_ANSWERING, _Kind.CREATE, _Kind.SET, _Kind.VARIABLE_SET)
_READING_PRAGMAS = (
    "collations|database_list|database_size|extension_versions|functions|metadata_info|platform|show|show_databases|"
    "show_tables|show_tables_expanded|storage_info|table_info|user_agent|version"
)
# A read-only connection protects only the store, and these would write other files.
# Each pattern is matched against a statement's tokens, with a space after each.
_WRITES_A_FILE = {
    "COPY": r"(^| \( )copy .* to ",
    "CREATE SECRET": r"^create (or replace )?(\w+ )?secret ",
    "this setting": r"^(set|pragma) ((global|session|local) )?\w*(director|log|profil|secret|extension)\w* (=|to) ",
    "this PRAGMA": rf"^pragma (?!({_READING_PRAGMAS}) |\w+ = )",
    "this function": r" (enable_logging|enable_profiling|\w+_external_resource\w*) \( ",
}
# A SELECT that calls one of these can change DuckDB's instance. The first two run SQL that is given to them as text.
CHANGING_FUNCTIONS = re.compile(
    r"\b(query|json_execute_serialized_sql|\w+_(logging|logs|profiling|extension|external_resource\w*))\b",
    re.IGNORECASE,
)
_EXPLAIN = re.compile(r"explain (\( (analy[sz]e|format|verbose) [^)]*\) )?((analy[sz]e|verbose) )*")


@contextmanager
def blaming_the_query() -> Iterator[None]:
    """Within this block, an error of DuckDB's is the query's fault, and becomes a message for the user."""
    try:
        yield
    except duckdb.Error as error:
        if "read-only mode" in str(error):
            raise InputError("Queries are read-only, and this one would change the store.") from None
        raise InputError(re.sub(r"^[\w ]+ Error: ", "", str(error).strip())) from None


def tokens(text: str) -> list[tuple[int, str]]:
    """Each token's offset in the UTF-8 text, and its word. Comments are left out, and a string is just a quote."""
    encoded, starts_and_kinds = text.encode(), duckdb.tokenize(text)
    ends = [start for start, _ in starts_and_kinds[1:]] + [len(encoded)]
    words = []
    for (start, kind), end in zip(starts_and_kinds, ends, strict=True):
        if kind.name == "string_const":
            words.append((start, "'"))
        elif kind.name != "comment":
            words.append((start, encoded[start:end].decode().split()[0].strip('"').lower()))
    return words


def _words(statement: duckdb.Statement) -> str:
    """The statement's tokens, with a space after each."""
    return "".join(f"{word} " for _, word in tokens(statement.query))


def _explained_query(statement: duckdb.Statement) -> str | None:
    """The query after EXPLAIN and its options, if there is one. ANALYZE runs it, so it is held to the same rules."""
    if not (explain := _EXPLAIN.match(_words(statement))):
        return None
    tokens_of_explain = explain[0].count(" ")
    start, _ = tokens(statement.query)[tokens_of_explain]
    return statement.query.encode()[start:].decode()


def only_answers(connection: Connection, statement: duckdb.Statement) -> bool:
    """Whether the statement gives rows or their plan, and neither makes nor sets anything."""
    if explained := _explained_query(statement):
        return all(only_answers(connection, inner) for inner in checked_statements(connection, explained))
    return statement.type in _ANSWERING


def may_change_the_instance(statement: duckdb.Statement) -> bool:
    """Whether anything that the statement does could outlast its connection."""
    return statement.type != _Kind.SELECT or bool(CHANGING_FUNCTIONS.search(statement.query))


def _check_only_reads(connection: Connection, statement: duckdb.Statement) -> None:
    words = _words(statement)
    if explained := _explained_query(statement):
        checked_statements(connection, explained)
    elif statement.type not in _ALLOWED:
        raise InputError(f"Queries are read-only, so {statement.type.name} statements are refused.")
    elif refused := [name for name, pattern in _WRITES_A_FILE.items() if re.search(pattern, words)]:
        raise InputError(f"Queries are read-only and write no files, so {refused[0]} is refused.")


def checked_statements(connection: Connection, query: str) -> list[duckdb.Statement]:
    """The statements of a query, if it has some and they all only read."""
    statements = connection.extract_statements(query)
    if not statements:
        raise InputError("The query is empty.")
    for statement in statements:
        _check_only_reads(connection, statement)
    return statements


def with_distinct_names(table: pa.Table) -> pa.Table:
    """The table with a number added to each repeated name of a column.

    A join can give two columns one name, and a row as a dictionary would keep only one of them.
    """
    names: list[str] = []
    for name in table.column_names:
        names.append(free_name(name, names))
    return table.rename_columns(names)
