"""The SQL that reads values as `environments/values.py` does. It gives NULL where the Python raises an error."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from alcs_db.environments import values
from alcs_db.environments.readers import ValueReader
from alcs_db.errors import InputError
from alcs_db.exact import number_text
from alcs_db.policies.exports.comparisons import Among, Interval, variable_names
from alcs_db.policies.exports.interface import Interface, Source
from alcs_db.policies.exports.sql_dialects import Dialect, DuckDB, any_of, indented, literal

_EXACT_DIGITS = 15  # A decimal of up to so many digits becomes the same double everywhere.
_INFINITY = "9e999"
_RETYPED = re.compile(r"[tfTF]|\d\d?:\d\d.*")  # DuckDB loads a column of these as truth values or as times.


class Readings(NamedTuple):
    table: list[str]  # the lines of a subquery of one row, which reads the columns of the query around it
    variables: list[str]  # its column for each attribute


def _literals(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, texts))


def _number_literal(number: float) -> str:
    text = number_text(number)
    return f"{text}e0" if "e" not in text and sum(map(str.isdigit, text)) > _EXACT_DIGITS else text


def _after_key(text: str, key: str) -> str:
    """The rest of a dictionary's text, from the value of that key on."""
    starts = [f"nullif(instr({text}, {literal(f'{quote}{key}{quote}:')}), 0)" for quote in "'\""]
    key_length = len(f"'{key}':")
    return f"substr({text}, coalesce({', '.join(starts)}) + {key_length})"


def _cell(source: Source, dialect: Dialect) -> str:
    """The source's column, or the part of it that its path leads to."""
    column = dialect.column(source.column)
    if not source.path:
        return column
    text = f"CAST({column} AS TEXT)"
    path = list(source.path)
    if isinstance(path[0], slice):  # It picks one character.
        return f"replace(substr({text}, {path[0].stop}, 1), ' ', {literal(values.SPACE)})"
    rest = _after_key(text, str(path.pop(0))) if isinstance(path[0], str) else text
    position, *deeper = path or [0]
    if deeper or not isinstance(position, int):
        raise InputError(f"{source.name} lies too deep within its column for SQL to read. Export the policy as .py.")
    return dialect.part(rest, text, position)


def _prepared(source: Source, cell: str, dialect: Dialect) -> str:
    """The cell without blanks or decimal commas.

    An environment's numbers stay as they are, since read through its text a float32 would be another number.
    """
    if not (source.in_log or source.reader.read is values.read_text):
        return cell
    if source.reader.decimal_commas:
        return f"replace({dialect.trimmed(cell)}, ',', '.')"
    return dialect.trimmed(cell)


def _truth_as_number(cell: str, otherwise: str) -> str:
    cases = " ".join(f"WHEN '{word}' THEN {number}" for word, number in values.TRUTHS.items())
    return f"CASE lower(CAST({cell} AS TEXT)) {cases} ELSE {otherwise} END"


def _value(cell: str, reader: ValueReader, dialect: Dialect) -> str:
    """The text or the number that the reader makes of a prepared cell."""
    if reader.read is values.exact_text:
        return dialect.exact_text(cell)
    if reader.read is values.read_text:
        text = f"CAST({cell} AS TEXT)"
        return f"CASE WHEN lower({text}) NOT IN ({_literals(values.MISSING)}) THEN {dialect.normalised(text)} END"
    number = dialect.number(cell)
    return number if reader.read is values.read_number else _truth_as_number(cell, number)


def _checked(value: str, reader: ValueReader) -> str:
    """The value, or NULL if the reader wants a whole number or a truth value and it is none."""
    if reader.read is values.read_whole:
        return f"CASE WHEN {value} = round({value}) THEN {value} END"
    if reader.read is values.read_truth:
        return f"CASE WHEN {value} IN (0, 1) THEN {value} END"
    return value


def _digits(value: str, sizes: Sequence[int], start: int) -> list[str]:
    """The digits of a number that is split. They are NULL if it is out of range."""
    number = f"({value} - ({start}))" if start else value
    valid = f"{value} = round({value}) AND {number} BETWEEN 0 AND {math.prod(sizes) - 1}"
    whole = f"CAST({number} AS BIGINT)"
    digits = []
    for position, size in enumerate(sizes):
        unit = math.prod(sizes[position + 1 :])
        # The remainder is taken off first, since / rounds down in one dialect and not in the other.
        digits.append(f"CASE WHEN {valid} THEN ({whole} % {unit * size} - {whole} % {unit}) / {unit} END")
    return digits


def _select(names: Sequence[str], expressions: Sequence[str], source: Sequence[str], dialect: Dialect) -> list[str]:
    """The lines of a query that gives each expression its name. It reads the subquery `source`, if there is one."""
    *others, last = (f"{expression} AS {name}" for name, expression in zip(names, expressions, strict=True))
    lines = ["SELECT", *indented([*(f"{other}," for other in others), last])]
    if source:
        lines += ["FROM (", *indented(source), ")"]
    return [*lines, dialect.subquery_end] if dialect.subquery_end else lines


def readings_of(interface: Interface, attribute_names: Sequence[str], dialect: Dialect) -> Readings:
    """The query that reads each attribute. It has a subquery for each stage, so that no expression stands twice."""
    sources = interface.sources
    taken_names = {source.column.lower() for source in sources}
    source_names = [source.name for source in sources]

    raw_names = variable_names(source_names, taken_names, "_raw")
    table = _select(raw_names, [_cell(source, dialect) for source in sources], (), dialect)

    cell_names = variable_names(source_names, taken_names, "_cell")
    cells = [_prepared(source, raw, dialect) for raw, source in zip(raw_names, sources, strict=True)]
    table = _select(cell_names, cells, table, dialect)

    reading_names = variable_names(source_names, taken_names, "_read")
    readings = [_value(cell, source.reader, dialect) for cell, source in zip(cell_names, sources, strict=True)]
    table = _select(reading_names, readings, table, dialect)

    if interface.split:
        checked = _digits(reading_names[0], interface.split.sizes, interface.split.start)
    else:
        checked = [_checked(reading, source.reader) for reading, source in zip(reading_names, sources, strict=True)]
    variables = variable_names(attribute_names, taken_names, "_value")
    table = _select(variables, [checked[position] for position in interface.order], table, dialect)
    return Readings(table, variables)


def _lower_end(text: str, dialect: Dialect) -> str:
    """The number at which the bin of that name begins."""
    start = f"replace(substr({text}, 1, instr({text} || '..', '..') - 1), '>=', '')"
    return f"CASE WHEN substr({text}, 1, 1) = '<' THEN -{_INFINITY} ELSE {dialect.number(start)} END"


def _among_texts(variable: str, meanings: Sequence[str], dialect: Dialect) -> str:
    """The condition that a text has any spelling which `read_text` takes for one of the meanings."""
    spellings = [spelling for meaning in meanings for spelling in dialect.spellings(meaning)]
    spellings += [f"{meaning}.0" for meaning in meanings if values.read_text(f"{meaning}.0") == meaning]
    options = [f"{variable} IN ({_literals(spellings)})"]
    if truths := [word for word, number in values.TRUTHS.items() if number in meanings]:
        options.append(f"lower({variable}) IN ({_literals(truths)})")
    return any_of(options)


def retyped_checks(interface: Interface, dialect: Dialect) -> list[str]:
    """WHEN clauses that stop the query where loading a table has changed its texts, as T to true."""
    if not isinstance(dialect, DuckDB):
        return []
    checks = []
    for source in interface.sources:
        symbols = source.reader.symbols
        if source.reader.read is values.read_text and any(map(_RETYPED.fullmatch, symbols)):
            problem = literal(f"Load the column {source.column} as VARCHAR, since the policy tests its text.")
            has_seconds = any(symbol.count(":") == 2 for symbol in symbols)  # A TIME gives such texts back unchanged.
            wrong_types = "'BOOLEAN'" if has_seconds else "'BOOLEAN', 'TIME'"
            checks.append(f"WHEN typeof({dialect.column(source.column)}) IN ({wrong_types}) THEN error({problem})")
    return checks


def comparison_sql(variable: str, comparison: Interval | Among, reader: ValueReader, dialect: Dialect) -> str:
    if isinstance(comparison, Among):
        passing: list[Any] = comparison.values
        if reader.read is values.read_text:
            return _among_texts(variable, passing, dialect)
        texts = [literal(value) if reader.takes_text else str(int(value)) for value in passing]
        return f"{variable} IN ({', '.join(texts)})" if len(texts) > 1 else f"{variable} = {texts[0]}"
    low, high, includes_high, of_text = comparison
    number = _lower_end(variable, dialect) if of_text else variable
    bounds = [(">=", low), ("<=" if includes_high else "<", high)]
    tests = [f"{number} {sign} {_number_literal(bound)}" for sign, bound in bounds if math.isfinite(bound)]
    return " AND ".join(tests) or f"{number} IS NOT NULL"
