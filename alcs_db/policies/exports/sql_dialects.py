"""What differs between the databases that a policy can be written for. Each method takes and gives SQL."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from alcs_db.environments.values import BLANKS, PART_BETWEEN_COMMAS, PART_BETWEEN_SPACES
from alcs_db.errors import unknown


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def literal(text: str) -> str:
    return _quoted(text, "'")


def any_of(conditions: Sequence[str]) -> str:
    """The condition that holds if any of these does."""
    if not conditions:
        return "false"
    return f"({' OR '.join(conditions)})" if len(conditions) > 1 else conditions[0]


def indented(lines: Iterable[str]) -> list[str]:
    """The lines, indented. A line end within one belongs to a user's name or text, so nothing is added after it."""
    return [f"    {line}" for line in lines]


class Dialect(ABC):
    name: str
    signature: str  # a false condition that other databases refuse, so that none runs the file with another meaning
    subquery_end = ""  # This keeps a subquery's columns from being worked out again at each use.
    uniform: str  # a random number from 0 to 1

    @abstractmethod
    def column(self, name: str) -> str:
        """A reference to a column, which must be an error if the table has no such column."""

    @abstractmethod
    def trimmed(self, cell: str) -> str:
        """A cell of any type, without the blanks around it."""

    @abstractmethod
    def number(self, cell: str) -> str:
        """A cell as a number. It is NULL for NaN, and for text that is no number."""

    @abstractmethod
    def exact_text(self, cell: str) -> str:
        """A cell as text. A whole number gives its digits, NULL gives None, and a fraction gives NULL."""

    @abstractmethod
    def normalised(self, text: str) -> str:
        """The text with its accents in one form, as far as the database can do that."""

    @abstractmethod
    def spellings(self, text: str) -> list[str]:
        """What `normalised` can give for a text in the composed form."""

    @abstractmethod
    def part(self, text: str, whole_cell: str, position: int) -> str:
        """One of the values in a text such as (1, 'a'), or NULL if the cell has escapes.

        The text is the whole cell or its end.
        """

    @abstractmethod
    def array(self, items: Sequence[str]) -> str: ...

    @abstractmethod
    def pick(self, query: Sequence[str], options: Sequence[tuple[str, str]]) -> list[str]:
        """The lines that give the option whose position, from 1, the query finds. Each option has a comment."""

    @abstractmethod
    def allows(self, mask: str, action: int) -> str:
        """1 if the mask allows the action, and else 0."""

    @abstractmethod
    def allowed_from(self, mask: str, action: int) -> str:
        """How many actions the mask allows, from this one on."""


class DuckDB(Dialect):
    name = "DuckDB"
    signature = "CAST(0 AS HUGEINT) = TRY_CAST(1 AS HUGEINT)"
    uniform = "random()"

    def column(self, name: str) -> str:
        return _quoted(name, '"')

    def trimmed(self, cell: str) -> str:
        blanks = " || ".join(f"chr({ord(blank)})" for blank in BLANKS)
        return f"trim(CAST({cell} AS VARCHAR), {blanks})"

    def number(self, cell: str) -> str:
        return f"nullif(TRY_CAST({cell} AS DOUBLE), 'NaN')"

    def exact_text(self, cell: str) -> str:
        number = f"TRY_CAST({cell} AS DOUBLE)"
        return (
            f"CASE WHEN {cell} IS NULL THEN 'None' "
            f"WHEN NOT regexp_matches(typeof({cell}), '^(BOOLEAN|FLOAT|DOUBLE|DECIMAL)') THEN CAST({cell} AS VARCHAR) "
            f"WHEN {number} = round({number}) THEN CAST(TRY_CAST({number} AS HUGEINT) AS VARCHAR) END"
        )

    def normalised(self, text: str) -> str:
        return f"nfc_normalize({text})"

    def spellings(self, text: str) -> list[str]:
        return [text]

    def part(self, text: str, whole_cell: str, position: int) -> str:
        between_commas, between_spaces = literal(PART_BETWEEN_COMMAS), literal(PART_BETWEEN_SPACES)
        pattern = f"CASE WHEN contains({whole_cell}, ',') THEN {between_commas} ELSE {between_spaces} END"
        is_value = "lambda part: NOT (ends_with(part, '(') OR starts_with(part, 'dtype='))"
        part = f"list_filter(regexp_extract_all({text}, {pattern}), {is_value})[{position + 1}]"
        unquoted = rf"""regexp_replace({part}, '^''(.*)''$|^"(.*)"$', '\1\2', 's')"""
        has_escapes = rf"""regexp_matches({whole_cell}, '\\[^'']')"""
        return rf"CASE WHEN NOT {has_escapes} THEN replace({unquoted}, '\', '') END"

    def array(self, items: Sequence[str]) -> str:
        return f"[{', '.join(items)}]"

    def pick(self, query: Sequence[str], options: Sequence[tuple[str, str]]) -> list[str]:
        # The options are a list, since CASE would plan the query anew for each WHEN.
        return [
            "[",
            *indented(f"{option},  -- {comment}" for option, comment in options),
            "][(",
            *indented(query),
            ")]",
        ]

    def _flags(self, mask: str) -> str:
        return f"CAST(CAST({mask} AS BOOLEAN[]) AS INTEGER[])"

    def allows(self, mask: str, action: int) -> str:
        return f"{self._flags(mask)}[{action + 1}]"

    def allowed_from(self, mask: str, action: int) -> str:
        return f"list_sum({self._flags(mask)}[{action + 1}:])"


# SQLite has no regular expressions, so this walks the text. It measures the next part, then steps over it, and so on.
_SQLITE_PART = """(
    WITH RECURSIVE scan (position, rest, size, gap) AS (
        SELECT 0, ltrim(replace({text}, char(10), ' '), ' ,()[]{{}}'), NULL, iif(instr({cell}, ','), ',', ' ')
        WHERE NOT instr({cell}, '\\')
        UNION ALL
        SELECT position, rest, iif(
            substr(rest, 1, 1) IN ('''', '"'),
            instr(substr(rest, 2), substr(rest, 1, 1)) + 1,
            instr({ends_as_commas} || ',', ',') - 1
        ), gap FROM scan WHERE size IS NULL AND rest <> ''
        UNION ALL
        SELECT position + ({is_value}), ltrim(substr(rest, size + 1), ' ,()[]{{}}'), NULL, gap FROM scan WHERE size > 0
    )
    SELECT iif(substr(rest, 1, 1) IN ('''', '"'), substr(rest, 2, size - 2), substr(rest, 1, size))
    FROM scan WHERE position = {position} AND size > 0 AND {is_value}
)"""


class SQLite(Dialect):
    name = "SQLite"
    signature = "sqlite_version() IS NULL"
    subquery_end = "LIMIT 1 OFFSET 0"
    uniform = f"(random() / {2**64}.0 + 0.5)"  # random() is any whole number of 64 bits

    def column(self, name: str) -> str:
        # In double quotes, the name of a column that is not there would be taken for a text.
        return _quoted(name, "`")

    def trimmed(self, cell: str) -> str:
        # A number stays a number, since as text it would lose digits.
        blanks = ", ".join(str(ord(blank)) for blank in BLANKS)
        return f"iif(typeof({cell}) = 'real', {cell}, trim({cell}, char({blanks})))"

    def number(self, cell: str) -> str:
        # A cast gives 0 for any word, but only a text that is a number compares equal to its cast.
        return f"CASE WHEN {cell} = CAST({cell} AS NUMERIC) THEN CAST({cell} AS REAL) END"

    def exact_text(self, cell: str) -> str:
        whole = f"CAST({cell} AS INTEGER)"
        return (
            f"CASE WHEN {cell} IS NULL THEN 'None' WHEN typeof({cell}) <> 'real' THEN CAST({cell} AS TEXT) "
            f"WHEN {cell} = {whole} THEN CAST({whole} AS TEXT) END"
        )

    def normalised(self, text: str) -> str:
        return text

    def spellings(self, text: str) -> list[str]:
        return list(dict.fromkeys([text, unicodedata.normalize("NFD", text)]))

    def part(self, text: str, whole_cell: str, position: int) -> str:
        ends_as_commas = "replace(rest, gap, ',')"
        for bracket in "()[]{}":
            ends_as_commas = f"replace({ends_as_commas}, '{bracket}', ',')"
        is_value = "substr(rest, size + 1, 1) <> '(' AND rest NOT GLOB 'dtype=*'"
        return _SQLITE_PART.format(
            text=text, cell=whole_cell, position=position, ends_as_commas=ends_as_commas, is_value=is_value
        )

    def array(self, items: Sequence[str]) -> str:
        return f"json_array({', '.join(items)})"

    def pick(self, query: Sequence[str], options: Sequence[tuple[str, str]]) -> list[str]:
        cases = (
            f"WHEN {position} THEN {option}  -- {comment}" for position, (option, comment) in enumerate(options, 1)
        )
        return ["CASE (", *indented(query), ")", *indented(cases), "END"]

    def allows(self, mask: str, action: int) -> str:
        return f"(json_extract(lower({mask}), '$[{action}]') <> 0)"

    def allowed_from(self, mask: str, action: int) -> str:
        return f"(SELECT sum(value <> 0) FROM json_each(lower({mask})) WHERE key >= {action})"


_DIALECTS = {dialect.name.lower(): dialect for dialect in (DuckDB(), SQLite())}
_DEFAULT_DIALECT = "duckdb"


def dialect_named(name: str | None) -> Dialect:
    dialect = _DIALECTS.get((name or _DEFAULT_DIALECT).lower())
    if dialect is None:
        raise unknown("SQL dialect", str(name), _DIALECTS)
    return dialect
