"""Running a user's SQL."""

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
# A read-only connection protects the store alone. These would write other files; they are matched against its tokens.
_WRITING = {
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
    try:
        yield
    except duckdb.Error as error:
        if "read-only mode" in str(error):
            raise InputError("Queries are read-only, and this one would change the store.") from None
        raise InputError(re.sub(r"^[\w ]+ Error: ", "", str(error).strip())) from None


def tokens(text: str) -> list[tuple[int, str]]:
    """Each token's place in the encoded text, and its word. Comments are left out, and strings are just a quote."""
    encoded, found = text.encode(), duckdb.tokenize(text)
    ends = [at for at, _ in found[1:]] + [len(encoded)]
    return [
        (at, "'" if kind.name == "string_const" else encoded[at:end].decode().split()[0].strip('"').lower())
        for (at, kind), end in zip(found, ends, strict=True)
        if kind.name != "comment"
    ]


def _words(statement: duckdb.Statement) -> str:
    return "".join(f"{word} " for _, word in tokens(statement.query))


def _explained_query(statement: duckdb.Statement) -> str | None:
    """What follows EXPLAIN and its options. With ANALYZE that is run, so it is held to the same rules."""
    if not (explain := _EXPLAIN.match(_words(statement))):
        return None
    start, _ = tokens(statement.query)[explain[0].count(" ")]
    return statement.query.encode()[start:].decode()


def only_answers(connection: Connection, statement: duckdb.Statement) -> bool:
    """Whether it gives rows or their plan, and neither makes nor sets anything."""
    if explained := _explained_query(statement):
        return all(only_answers(connection, inner) for inner in statements(connection, explained))
    return statement.type in _ANSWERING


def may_change_the_instance(statement: duckdb.Statement) -> bool:
    """Whether anything that the statement does could outlast its connection."""
    return statement.type != _Kind.SELECT or bool(CHANGING_FUNCTIONS.search(statement.query))


def _check_only_reads(connection: Connection, statement: duckdb.Statement) -> None:
    words = _words(statement)
    if explained := _explained_query(statement):
        statements(connection, explained)
    elif statement.type not in _ALLOWED:
        raise InputError(f"Queries are read-only, so {statement.type.name} statements are refused.")
    elif refused := [name for name, pattern in _WRITING.items() if re.search(pattern, words)]:
        raise InputError(f"Queries are read-only and write no files, so {refused[0]} is refused.")


def statements(connection: Connection, query: str) -> list[duckdb.Statement]:
    found = connection.extract_statements(query)
    if not found:
        raise InputError("The query is empty.")
    for statement in found:
        _check_only_reads(connection, statement)
    return found


def with_distinct_names(table: pa.Table) -> pa.Table:
    """A join can give two columns one name, and a row as a dictionary would keep only one of them."""
    names: list[str] = []
    for name in table.column_names:
        names.append(free_name(name, names))
    return table.rename_columns(names)
