"""Values as text that loses nothing."""

import json
from decimal import Decimal
from typing import Any

import pyarrow as pa


def number_text(value: float) -> str:
    """A number with all of its digits, and without ".0" if it is whole."""
    return repr(float(value)).removesuffix(".0")


def interval_text(interval: pa.MonthDayNano) -> str:
    """An interval in the form that DuckDB reads, such as "1 month 2 days 03:00:00"."""
    parts = []
    for count, unit in ((interval.months, "month"), (interval.days, "day")):
        if count:
            parts.append(f"{count} {unit}" if abs(count) == 1 else f"{count} {unit}s")
    if interval.nanoseconds or not parts:
        seconds, nanoseconds = divmod(abs(interval.nanoseconds), 10**9)
        minutes, seconds = divmod(seconds, 60)
        hours, minutes = divmod(minutes, 60)
        sign = "-" if interval.nanoseconds < 0 else ""
        fraction = f".{nanoseconds:09}".rstrip("0").rstrip(".")
        parts.append(f"{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}")
    return " ".join(parts)


def exact_text(value: Any, kind: pa.DataType | None = None, nested: bool = False) -> str:
    """A value with nothing rounded or left out. Lists, maps and structs are as in JSON. Only its `kind` tells a map."""
    if isinstance(value, pa.MonthDayNano):
        value = interval_text(value)
    if isinstance(value, dict) or (isinstance(value, list) and kind is not None and pa.types.is_map(kind)):
        kinds = {part.name: part.type for part in kind} if isinstance(kind, pa.StructType) else {}
        entries = (
            f"{exact_text(exact_text(key), nested=True)}: "
            + exact_text(part, kinds.get(key) if kinds else getattr(kind, "item_type", None), nested=True)
            for key, part in (value.items() if isinstance(value, dict) else value)
        )
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(exact_text(part, getattr(kind, "value_type", None), nested=True) for part in value) + "]"
    if isinstance(value, Decimal):
        return f"{value:f}"
    if value is None or isinstance(value, int | float):
        return json.dumps(value)
    return json.dumps(str(value), ensure_ascii=False) if nested else str(value)
