"""The fields of another library's objects, live or unpickled alike."""

import numbers
from typing import Any

from alcs_db.formats.peers.unpickling import PickledObject


def field_of(holder: Any, name: str) -> Any:
    return holder.fields.get(name) if isinstance(holder, PickledObject) else getattr(holder, name, None)


def fields_of(holder: Any) -> dict[Any, Any]:
    return holder.fields if isinstance(holder, PickledObject) else getattr(holder, "__dict__", {})


def plain_number(value: Any) -> Any:
    """A number or truth value as Python's own type. Anything else becomes a text that the JSON form will refuse."""
    if isinstance(value, bool) or type(value).__name__ in ("bool", "bool_"):
        return bool(value)
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return value if value is None else "something that is not a number"
