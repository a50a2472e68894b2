"""A hash of a class or function, so that results of one version are not taken for those of another."""

import inspect
import sys
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from alcs_db.plugins.sources import Names, is_users_own, needed_source

_CONSTANTS = bool | int | float | str | bytes


def _file_of(module: Any) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file) if file else None


def _source_in(file: Path | None, names: Names) -> str:
    return "\n".join(text for _, text in needed_source(file, names)) if file else ""


def _source(target: Any) -> str:
    """The target's definition, and whatever that uses of the user's code. It is empty if the target is in no file."""
    outermost_name = target.__qualname__.partition(".")[0]
    return _source_in(_file_of(sys.modules.get(target.__module__)), frozenset([outermost_name]))


def _instructions(code: CodeType) -> Iterator[object]:
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
        else:
            yield sorted(map(repr, constant)) if isinstance(constant, frozenset) else constant


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _compiled(target: Any) -> str:
    """What stands in for the source of code in a notebook: its bytecode, and the functions and constants that it
    uses.
    """
    functions: list[FunctionType] = (
        list(filter(inspect.isfunction, vars(target).values())) if inspect.isclass(target) else [target]
    )
    used: list[str] = []
    for function in functions:  # The list grows as calls are found.
        for name in dict.fromkeys(_global_names(function.__code__)):
            value = function.__globals__.get(name)
            file = _file_of(value if inspect.ismodule(value) else sys.modules.get(getattr(value, "__module__", "")))
            if isinstance(value, _CONSTANTS) and name.isupper():  # others may be counters, which change as it runs
                used.append(f"{name} = {value!r}")
            elif file and is_users_own(file):
                used.append(_source_in(file, None))
            elif not file and inspect.isfunction(value) and value not in functions:
                functions.append(value)
    return "\n".join([repr([list(_instructions(function.__code__)) for function in functions]), *used])


def digest_of(target: Any) -> str:
    """The SHA-256 of a class or function. Comments, layout, unused definitions and installed packages do not count."""
    if inspect.isclass(target):
        parts = [
            base for base in target.__mro__ if base.__module__.partition(".")[0] not in ("alcs_db", "abc", "builtins")
        ]
        captured = []
    else:
        function = inspect.unwrap(target)
        parts, captured = [function], [repr(cell.cell_contents) for cell in function.__closure__ or ()]
    return sha256("\n".join([*(_source(part) or _compiled(part) for part in parts), *captured]).encode()).hexdigest()
