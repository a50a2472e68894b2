"""A population's rules, sorted and cut for reading."""

import pyarrow as pa

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.errors import unknown
from alcs_db.rows import Rows
from alcs_db.rules.population import Population


def sorted_by(table: pa.Table, column: str) -> pa.Table:
    """The table sorted by a column: statistics from the highest down, and rule numbers and texts from the lowest up."""
    is_rising = column == "rule_no" or pa.types.is_string(table[column].type)
    return table.sort_by([(column, "ascending" if is_rising else "descending")])


def list_rules(
    population: Population,
    *,
    sort: str | None = None,
    reliable: bool = False,
    words: bool = False,
    limit: int | None = None,
) -> Rows:
    """Rules, laid out for reading.

    Args:
        population: The population to list.
        sort: The column to sort by. Statistics go from the highest down; rule numbers and texts from the lowest up.
            Default: fitness, or a policy's own order.
        reliable: List only the reliable rules.
        words: Read each rule out in words. A policy always is.
        limit: List only so many rules.
    """
    kind, names = population.kind, words_for(population)
    table = kind.sortable_table(names)
    sort = sort or kind.default_sort
    sortable = [field.name for field in table.schema if not pa.types.is_list(field.type)]
    if sort not in sortable:
        raise unknown("column", sort, sortable)
    if reliable:
        table = table.filter(kind.reliable())
    note = f"The first {limit} of {len(table):,} rules." if limit is not None and limit < len(table) else None
    return Rows(kind.for_reading(sorted_by(table, sort).slice(0, limit), names, words, sort), note)
