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
    if pa.types.is_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    return column if pa.types.is_string(column.type) else None


def _any(masks: list[pa.ChunkedArray], rows: int) -> pa.ChunkedArray:
    return reduce(pc.or_, (mask.fill_null(False) for mask in masks), pa.repeat(False, rows))


class Paging(BaseModel):
    search: str = Field(default="", max_length=500, description="What to look for.")
    sort: str | None = None
    descending: bool = False
    offset: int = Field(default=0, ge=0, le=2**31)
    limit: int = Field(default=50, ge=1, le=1000)

    def _found(self, table: pa.Table) -> pa.Table:
        """The rows whose text has all the words. Those that have them just as they were typed come first."""
        texts, rows = [text for text in map(_as_text, table.columns) if text is not None], table.num_rows

        def having(words: str) -> pa.ChunkedArray:
            return _any([pc.match_substring(text, words, ignore_case=True) for text in texts], rows)

        best = having(self.search.strip())
        others = pc.and_not(reduce(pc.and_, map(having, self.search.split())), best)
        return pa.concat_tables([table.filter(best), table.filter(others)])

    def of(self, rows: Rows, **equal: Any) -> Reply:
        """One page of the rows that have the given values, where these are not None."""
        table = rows.arrow
        for name, value in equal.items():
            if value is not None and table.num_rows and name in table.column_names:
                table = table.filter(pc.equal(table[name], value))
        if self.search.strip() and table.num_rows:
            table = self._found(table)
        if self.sort:
            if self.sort not in table.column_names:
                raise unknown("column", self.sort, table.column_names)
            key = _as_text(table[self.sort])
            order = [("key", "descending" if self.descending else "ascending")]
            table = table.take(pc.sort_indices(pa.table({"key": table[self.sort] if key is None else key}), order))
        shown = Rows(table.slice(self.offset, self.limit))
        return whole(shown) | {"total": table.num_rows, "offset": self.offset, "limit": self.limit}


class RuleQuery(Paging):
    """Which rules to list. `search` takes a rule's words, its symbols or its number."""

    attribute: int | None = Field(default=None, ge=0, lt=2**15, description="One that the condition tests, from 0.")
    value: str | None = Field(default=None, description="The symbol that the condition asks of that attribute.")
    actions: int | None = Field(default=None, ge=0, lt=2**31, description="The first of them.")


def whole(rows: Rows) -> Reply:
    return {"columns": rows.arrow.column_names, "rows": plain_records(rows)}
