"""The names of actions that have several parts, such as the settings of two dials."""

from collections.abc import Sequence


def name_of_parts(values: Sequence[int], part_names: Sequence[str] | None = None) -> str:
    """The name of an action with these `values`: (2, 1), or with names for the parts, (left=2, right=1)."""
    parts = map(str, values) if part_names is None else map("{}={}".format, part_names, values)
    return f"({', '.join(parts)})"
