"""Searching, sorting and paging any table that the page shows."""

import re
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from alcs_db.errors import unknown
from alcs_db.formats.row_files import plain_records
from alcs_db.rows import Rows

Reply = dict[str, Any]

_RULE_NUMBERS = ("rule_no", "subsumer", "rule_a", "rule_b")
_NUMBER = re.compile(r"(?:rule )?(0|[1-9][0-9]{0,8})", re.IGNORECASE)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    if pa.types.is_list(column.type):
        return pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    return column if pa.types.is_string(column.type) else None


def _any(masks: list[pa.ChunkedArray], rows: int) -> pa.ChunkedArray:
    return reduce(pc.or_, (mask.fill_null(False) for mask in masks), pa.repeat(False, rows))


class Paging(BaseModel):
    search: str = Field(
        default="", max_length=500, description="Words that must all occur in a row's text, or a rule's number."
    )
    sort: str | None = None
    descending: bool = False
    offset: int = Field(default=0, ge=0, le=2**31)
    limit: int = Field(default=50, ge=1, le=1000)

    @property
    def rule_number(self) -> int | None:
        return int(found[1]) if (found := _NUMBER.fullmatch(self.search.strip())) else None

    def _found(self, table: pa.Table) -> pa.Table:
        """The rule with that number comes first, or else the rows that have the words just as they were typed."""
        texts, rows = [text for text in map(_as_text, table.columns) if text is not None], table.num_rows

        def having(words: str) -> pa.ChunkedArray:
            return _any([pc.match_substring(text, words, ignore_case=True) for text in texts], rows)

        numbers = [table[name].cast(pa.int64()) for name in _RULE_NUMBERS if name in table.column_names]
        if numbers and self.rule_number is not None:
            best = _any([pc.equal(column, self.rule_number) for column in numbers], rows)
        else:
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


def whole(rows: Rows) -> Reply:
    return {"columns": rows.arrow.column_names, "rows": plain_records(rows)}
