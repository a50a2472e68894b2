"""Searching, sorting and paging any table that the page shows."""

from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from alcs_db.errors import unknown
from alcs_db.formats.row_files import plain_records
from alcs_db.rows import Rows

Reply = dict[str, Any]


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """A column of text or of lists as text, and None for any other."""
    if pa.types.is_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    return column if pa.types.is_string(column.type) else None


class Paging(BaseModel):
    """Which rows of a table to show, and in which order."""

    search: str = Field(default="", max_length=500, description="What to look for.")
    sort: str | None = None
    descending: bool = False
    offset: int = Field(default=0, ge=0, le=2**31)
    limit: int = Field(default=50, ge=1, le=1000)

    def _searched(self, table: pa.Table) -> pa.Table:
        """The rows whose text has all the words. Those that have them just as they were typed come first."""
        texts = [text for text in map(_as_text, table.columns) if text is not None]

        def has(words: str) -> pa.ChunkedArray:
            """Whether each row has these words in any column."""
            in_columns = (pc.match_substring(text, words, ignore_case=True).fill_null(False) for text in texts)
            return reduce(pc.or_, in_columns, pa.repeat(False, table.num_rows))

        has_phrase = has(self.search.strip())
        has_each_word = reduce(pc.and_, map(has, self.search.split()))
        return pa.concat_tables([table.filter(has_phrase), table.filter(pc.and_not(has_each_word, has_phrase))])

    def _sorted(self, table: pa.Table, column: str) -> pa.Table:
        if column not in table.column_names:
            raise unknown("column", column, table.column_names)
        texts = _as_text(table[column])  # Arrow cannot sort lists.
        keys = pa.table({"key": table[column] if texts is None else texts})
        return table.take(pc.sort_indices(keys, [("key", "descending" if self.descending else "ascending")]))

    def of(self, rows: Rows, **equal: Any) -> Reply:
        """One page of the rows that have the given values, where these are not None."""
        table = rows.arrow
        for name, value in equal.items():
            if value is not None and table.num_rows and name in table.column_names:
                table = table.filter(pc.equal(table[name], value))
        if self.search.strip() and table.num_rows:
            table = self._searched(table)
        if self.sort:
            table = self._sorted(table, self.sort)
        shown = Rows(table.slice(self.offset, self.limit))
        return whole(shown) | {"total": table.num_rows, "offset": self.offset, "limit": self.limit}


class RuleQuery(Paging):
    """Which rules to list. `search` takes a rule's words, its symbols or its number."""

    attribute: int | None = Field(
        default=None, ge=0, lt=2**15, description="An attribute that the condition tests, from 0."
    )
    value: str | None = Field(default=None, description="The symbol that the condition asks of that attribute.")
    actions: int | None = Field(default=None, ge=0, lt=2**31, description="The first action of the rule.")


def whole(rows: Rows) -> Reply:
    """All rows of a table, as the page takes them."""
    return {"columns": rows.arrow.column_names, "rows": plain_records(rows)}
