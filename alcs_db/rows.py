"""A result with rows and columns, in whichever form the caller likes."""

import html
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from alcs_db.exact import exact_text, interval_text

if TYPE_CHECKING:
    import pandas
    import polars

_SHOWN = 20  # rows, when a result is printed


def cell_text(value: Any) -> str:
    """A value as a person would like to read it, with control characters made visible."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    if isinstance(value, pa.MonthDayNano):
        return interval_text(value)
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    text = json.dumps(value, default=str) if isinstance(value, dict) else str(value)
    return (
        text
        if text.isprintable()
        else "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
    )


def with_error(mean: float | None, error: float | None) -> str:
    """A mean, with its standard error where it has one that is not 0."""
    return f"{cell_text(mean)} ± {cell_text(float(f'{error:.2g}'))}" if error else cell_text(mean)


def _with_dates_as_text(value: pa.Scalar) -> Any:
    """The value of a cell. A date that Python cannot hold, such as DuckDB's infinity, is given as text."""
    try:
        return value.as_py()
    except (OverflowError, ValueError):
        if isinstance(value, pa.StructScalar):
            return {name: _with_dates_as_text(part) for name, part in value.items()}
        if isinstance(value, pa.ListScalar):
            return [_with_dates_as_text(part) for part in value.values]
        if isinstance(value, pa.UnionScalar):
            return _with_dates_as_text(value.value)
        if abs(value.value) == 2 ** (value.type.bit_width - 1) - 1:
            return "infinity" if value.value > 0 else "-infinity"
        return value.cast(pa.string()).as_py()


def values_of(column: pa.ChunkedArray) -> list[Any]:
    try:
        return list(column.to_pylist())
    except (OverflowError, ValueError):
        return [_with_dates_as_text(value) for value in column]


def exact_texts(column: pa.ChunkedArray) -> list[str | None]:
    return [None if value is None else exact_text(value, column.type) for value in values_of(column)]


@dataclass(frozen=True, repr=False)
class Rows:
    """A table of results. Iterating or indexing gives a row as a dictionary, and `rows["name"]` gives a column."""

    arrow: pa.Table
    cut: str | None = None  # says so if a limit left rows out

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> Self:
        """Rows from `records` that are dictionaries. The `columns` come first, and stand even without records."""
        names = dict.fromkeys([*columns, *(name for record in records for name in record)])
        return cls(pa.table({name: [record.get(name) for record in records] for name in names}))

    @classmethod
    def of_tuples(cls, rows: Sequence[Sequence[Any]], columns: Sequence[str]) -> Self:
        """Rows from tuples. Each of the `rows` has a value for each of the `columns`."""
        return cls.of([dict(zip(columns, row, strict=True)) for row in rows], columns)

    def __len__(self) -> int:
        return int(self.arrow.num_rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.to_dicts())

    def __getitem__(self, key: int | str) -> Any:
        if isinstance(key, str):
            return values_of(self.arrow[key])
        return Rows(self.arrow.slice(range(len(self))[key], 1)).to_dicts()[0]

    def select(self, *columns: str) -> "Rows":
        """The rows with only these `columns`."""
        return Rows(self.arrow.select(columns))

    def head(self, count: int) -> "Rows":
        """The first `count` rows."""
        return Rows(self.arrow.slice(0, count))

    def to_dicts(self) -> list[dict[str, Any]]:
        names, columns = self.arrow.column_names, map(values_of, self.arrow.columns)
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_arrow(self) -> pa.Table:
        return self.arrow

    def to_pandas(self) -> "pandas.DataFrame":
        return self.arrow.to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self.arrow)

    def texts(self, most: int | None = None) -> list[list[str]]:
        """The header and at `most` so many rows, as text."""
        columns = [map(cell_text, values_of(column)) for column in self.arrow.slice(0, most).columns]
        return [list(map(cell_text, self.arrow.column_names)), *map(list, zip(*columns, strict=True))]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers."""
        return [pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in self.arrow.schema.types]

    def aligned(self, most: int | None = None) -> list[str]:
        """Lines of a plain-text table: the header, and at `most` so many rows. Nothing is wrapped or cut."""
        lines, numeric = self.texts(most), self.numeric
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return [
            "  ".join(
                text.rjust(width) if right else text.ljust(width)
                for text, width, right in zip(line, widths, numeric, strict=True)
            ).rstrip()
            for line in lines
        ]

    def _footer(self) -> str:
        return f"first {_SHOWN} of {len(self):,} rows" if len(self) > _SHOWN else ""

    def __repr__(self) -> str:
        return "\n".join([*self.aligned(_SHOWN), self._footer()]).rstrip()

    def _repr_html_(self) -> str:
        header, *body = self.texts(_SHOWN)
        head = "".join(f"<th>{html.escape(text)}</th>" for text in header)
        lines = "".join(f"<tr>{''.join(f'<td>{html.escape(text)}</td>' for text in row)}</tr>" for row in body)
        return (
            f'<table style="font-family:monospace;white-space:pre"><thead><tr>{head}</tr></thead>'
            f"<tbody>{lines}</tbody></table><p>{self._footer()}</p>"
        )
