"""Reading raw values. Logs, predictions and exports all use these functions, so they read a value alike.

An exported module gets a copy of each definition here that it needs. So this file imports only the standard library,
and is written for Python 3.8. Every function raises ValueError for what it cannot read.
"""

from __future__ import annotations

import ast
import enum
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

BLANKS = " \t\r\n\xa0"
NUMBER = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"
TRUTHS = {"true": "1", "yes": "1", "np.true_": "1", "false": "0", "no": "0", "np.false_": "0"}
SPACE = "blank"  # the symbol of a space, in a text whose characters are attributes

# These stand for a missing value in any column. Letter case makes no difference.
MISSING = ("", "nan", "<na>", "#n/a", "\\n")

# A part of a cell such as ('dark red', 2) is quoted or bare. Spaces divide bare parts only where no commas do.
QUOTED_PART = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]"""
PART_BETWEEN_COMMAS = QUOTED_PART + r"|[^\s,()\[\]{}][^,()\[\]{}]*\(?"
PART_BETWEEN_SPACES = QUOTED_PART + r"|[^\s,()\[\]{}]+\(?"


def exact_text(value: Any) -> str:
    """An environment's value as text. Unlike a log's cell, a text is taken just as it stands, and so is None."""
    if isinstance(value, enum.Enum) and not isinstance(value, int):
        return value.name
    if isinstance(value, bytes):
        return value.decode()
    return str(value) if value is None or isinstance(value, str) else str(read_whole(value))


def clean_text(value: Any) -> str:
    """A cell as text, without the blanks around it, and with accents written in one way."""
    if isinstance(value, (bytes, enum.Enum)):
        value = exact_text(value)
    text = unicodedata.normalize("NFC", str(value).strip(BLANKS))
    if value is None or text.lower() in MISSING:
        raise ValueError("is missing")
    return text


def read_text(value: Any) -> str:
    """What a cell means, however it is spelled: True, yes, 1 and 1.0 all give "1"."""
    text = clean_text(value)
    whole = re.fullmatch(r"(-?(?:0|[1-9][0-9]*))\.0", text)
    return whole.group(1) if whole else TRUTHS.get(text.lower(), text)


def read_number(value: Any) -> float:
    """A number, which may be written as text. NaN counts as missing."""
    if isinstance(value, (str, bytes)) or not hasattr(value, "__float__"):
        if not re.fullmatch(NUMBER, clean_text(value)):
            raise ValueError(f"is {value!r}, not a number")
        value = clean_text(value)
    try:
        number = float(value)
    except TypeError:
        raise ValueError(f"is {value!r}, not a number") from None
    if math.isnan(number):
        raise ValueError("is missing")
    return number


def read_whole(value: Any) -> int:
    """A whole number. True is 1, and false is 0."""
    number = read_number(read_text(value) if isinstance(value, (str, bytes)) else value)
    if not number.is_integer():
        raise ValueError(f"is {value!r}, not a whole number")
    return int(number) if isinstance(value, (str, bytes)) else int(value)


def read_truth(value: Any) -> bool:
    """A truth value, which may be spelled as true, yes or 1, or as their opposites."""
    if read_text(value) not in ("0", "1"):
        raise ValueError(f"is {value!r}, not true or false")
    return read_text(value) == "1"


def with_point(value: Any) -> Any:
    """The value with a decimal point in place of a decimal comma."""
    return value.replace(",", ".") if isinstance(value, str) else value


def lower_end(text: str) -> float:
    """The number that a range tests in a text: the text itself, or where a bin such as 2..5 begins. Otherwise NaN."""
    start = text.replace(">=", "").partition("..")[0]
    if start.startswith("<"):
        return -math.inf
    return float(start) if re.fullmatch(NUMBER, start) else math.nan


def read_named(name: str, read: Callable[[Any], Any], value: Any) -> Any:
    """Read the value of an attribute, so that an error names it."""
    try:
        return read(value)
    except ValueError as error:
        raise ValueError(f"{name} {error}.") from None


def split_digits(number: int, sizes: Sequence[int]) -> list[int]:
    """One number as several, the last varying fastest."""
    if not 0 <= number < math.prod(sizes):
        raise ValueError(f"{number} is outside the split's 0 to {math.prod(sizes) - 1}.")
    return [number // math.prod(sizes[position + 1 :]) % size for position, size in enumerate(sizes)]


def folded_name(name: Any) -> str:
    """A name in the form in which names are compared: Door State and door-state both give door_state."""
    return re.sub(r"[\s_-]+", "_", str(name).strip()).lower()


def is_packed(text: str) -> bool:
    """Whether a text such as (1, 2), [0.5 -1] or {'x': 1}, as a data frame writes it, stands for several values."""
    return text[:1] + text[-1:] in ("()", "[]", "{}")


def _unwrapped(node: ast.expr) -> Any:
    """The value that a part of a text stands for, where NumPy may have written np.int64(1), np.True_ or array([1])."""
    if isinstance(node, ast.Call):
        return _unwrapped(node.args[0])
    if isinstance(node, ast.Attribute):
        return {"True_": True, "False_": False}[node.attr]
    if isinstance(node, ast.Dict):
        keys = [_unwrapped(key) for key in node.keys if key]
        return {keys[position]: _unwrapped(value) for position, value in enumerate(node.values)}
    if isinstance(node, (ast.List, ast.Tuple)):
        return [_unwrapped(part) for part in node.elts]
    return ast.literal_eval(node)


def _literal(text: str) -> Any:
    """The value that a text spells in Python. The text is only parsed, and never run."""
    try:
        return _unwrapped(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, TypeError, LookupError, RecursionError, MemoryError):
        raise ValueError(f"{text[:40]!r} cannot be read.") from None


def parts_in_text(text: str) -> list[str]:
    """The values of a tuple, list or array that is written as text, without wrappers such as np.int64(...)."""
    parts = []
    for part in re.findall(PART_BETWEEN_COMMAS if "," in text else PART_BETWEEN_SPACES, text):
        if part[0] in "'\"" and part[0] == part[-1]:
            parts.append(_literal(part) if "\\" in part else part[1:-1])
        elif not (part.endswith("(") or part.startswith("dtype=")):
            parts.append(part.rstrip())
    return parts


def entries_in(cell: Any) -> dict[str, Any]:
    """The entries of a dictionary, which may be written as text."""
    entries = _literal(cell.strip(BLANKS)) if isinstance(cell, str) else cell
    if not hasattr(entries, "keys"):
        raise ValueError(f"{cell!r} is no dictionary.")
    return {str(key): value for key, value in dict(entries).items()}


def _is_sequence(value: Any) -> bool:
    """Whether it is a list, a tuple or an array, and not a text, a dictionary or a single number."""
    sized = hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return sized and not isinstance(value, (str, bytes)) and not hasattr(value, "keys")


def _flattened(cell: Any) -> list[Any]:
    return [value for part in cell for value in _flattened(part)] if _is_sequence(cell) else [cell]


def parts_of_action(action: Any) -> list[Any]:
    """The values in an array, tuple or dictionary that has something for each part of an action, in their order."""
    if hasattr(action, "keys"):
        action = [action[key] for key in action]
    return [value for part in action for value in parts_of_action(part)] if _is_sequence(action) else [action]


def combined_mask(mask: Any, sizes: Sequence[int]) -> list[bool]:
    """Whether each combination of an action's parts is allowed, given a flag for each value of each part."""
    flags = parts_of_action(mask)
    if len(flags) != sum(sizes):
        raise ValueError(f"The mask {mask!r} does not have a flag for each of the {sum(sizes)} values of the parts.")
    starts = [sum(sizes[:part]) for part in range(len(sizes))]
    parts = [flags[start : start + sizes[part]] for part, start in enumerate(starts)]
    return [all(combination) for combination in itertools.product(*parts)]


def _part_at(cell: Any, path: Sequence[int | str | slice]) -> Any:
    """The value at the end of a path into a cell. A step is a key, a position, or the slice of one character."""
    part = cell
    try:
        for step in path:
            if isinstance(step, str):
                part = entries_in(part)[step]
            elif isinstance(step, slice):
                part = (part if _is_sequence(part) else str(part))[step][0]
                part = SPACE if part == " " else part
            else:
                part = (parts_in_text(part) if isinstance(part, str) else _flattened(part))[step]
    except LookupError:
        raise ValueError(f"{cell!r} lacks a value that the log's cells had.") from None
    values = _flattened(part)  # A Box of one value gives it in an array.
    return values[0] if len(values) == 1 else part


def _cells_by_name(observation: Any, fields: Sequence[Any], columns: Sequence[str]) -> list[Any]:
    """From a dictionary of the log's columns, of the attributes, or of the keys within a single column."""
    row = {folded_name(key): cell for key, cell in entries_in(observation).items()}
    lacking = [column for column in columns if column not in row]
    if lacking:
        names = [folded_name(name) for name, _, _ in fields]
        if all(name in row for name in names):
            return [row[name] for name in names]
        if len(columns) == 1 and all(path and isinstance(path[0], str) for _, _, path in fields):
            return [_part_at(observation, path) for _, _, path in fields]
        raise ValueError(f"The observation lacks {', '.join(lacking)}.")
    return [_part_at(row[folded_name(column)], path) for _, column, path in fields]


def _cells_by_position(observation: Any, fields: Sequence[Any], columns: Sequence[str]) -> list[Any]:
    """From a cell for each of the log's columns, a value for each attribute, or the cell of a single column."""
    cells = list(observation) if _is_sequence(observation) else [observation]
    if len(cells) == len(columns):
        return [_part_at(cells[columns.index(folded_name(column))], path) for _, column, path in fields]
    values = _flattened(cells)
    if len(values) == len(fields):
        return values
    # A single column's cell has more values than there are attributes if some were left out.
    positions = [path[0] if path else None for _, _, path in fields]
    if len(columns) > 1 or positions == list(range(len(fields))) or None in positions:
        raise ValueError(f"An observation has {len(fields)} values, not {len(values)}.")
    return [_part_at(observation, path) for _, _, path in fields]


def cells_in(observation: Any, fields: Sequence[tuple[str, str, Sequence[int | str | slice]]]) -> list[Any]:
    """The raw value of each field in an observation, which has its values by name or in order.

    A field is an attribute's name, its column in the log, and the path to it within that column's cell.
    """
    columns = list(dict.fromkeys(folded_name(column) for _, column, _ in fields))
    if hasattr(observation, "_asdict") and set(columns) <= set(map(folded_name, observation._fields)):
        observation = observation._asdict()
    if hasattr(observation, "keys"):
        return _cells_by_name(observation, fields, columns)
    return _cells_by_position(observation, fields, columns)
