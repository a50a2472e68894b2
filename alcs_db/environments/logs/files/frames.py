"""A log as a data frame, a dictionary of columns or a list of rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.environments.logs.table import LogTable, text_column
from alcs_db.errors import InputError


def _mixes_truths(cell: Any) -> bool:
    """Whether a cell has truth values beside others. Arrow would take those for 1 and 0."""
    return isinstance(cell, tuple | list) and len({isinstance(part, bool | np.bool_) for part in cell}) > 1


def column_of(values: Any) -> pa.ChunkedArray:
    """An Arrow column of any values. What Arrow has no plain type for becomes text, such as (1, True) or (0, 5]."""
    if isinstance(values, np.ndarray) and values.ndim > 1:
        width, flat = math.prod(values.shape[1:]), column_of(values.ravel())
        return flat if width == 1 else pa.chunked_array([pa.FixedSizeListArray.from_arrays(flat.chunk(0), width)])
    if _mixes_truths(next(iter(values), None)):
        return text_column(values)
    try:
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not isinstance(kind, pa.BaseExtensionType):
            return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        pass
    return text_column(values)


def table_of(columns: Iterable[tuple[Any, Any]]) -> pa.Table:
    """A table from each column's name and values. Refuses columns of different lengths."""
    names, arrays = [], []
    for name, values in columns:
        if isinstance(values, str) or not hasattr(values, "__len__"):
            raise InputError(f"{name} is a single value, and not a column.")
        names.append(str(name))
        arrays.append(column_of(values))
        if len(arrays[-1]) != len(arrays[0]):
            raise InputError(f"{names[0]} has {len(arrays[0]):,} rows, but {name} has {len(arrays[-1]):,}.")
    return pa.table(arrays, names)


def table_of_rows(rows: Sequence[Mapping[Any, Any]]) -> pa.Table:
    """A table with a column for every key of any row. It is empty in the rows that lack the key."""
    names = dict.fromkeys(name for keys in dict.fromkeys(map(tuple, rows)) for name in keys)
    return table_of((name, [row.get(name) for row in rows]) for name in names)


def is_frame(source: Any) -> bool:
    """Whether it is a data frame of any library, a dictionary of columns or a list of rows."""
    if isinstance(source, list):
        return bool(source) and all(isinstance(row, Mapping) for row in source)
    return isinstance(source, Mapping) or any(hasattr(source, name) for name in ("__arrow_c_stream__", "to_arrow"))


def read_frame(frame: Any) -> LogTable:
    if hasattr(frame, "reset_index"):  # A pandas index that has a name is a column like any other.
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
    if isinstance(frame, list):
        table = table_of_rows(frame)
    elif hasattr(frame, "items"):
        table = table_of(frame.items())
    else:
        table = pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    return LogTable.of(table, "a data frame")
