"""From what a user calls a method to the method."""

import inspect
from collections.abc import Callable
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from alcs_db.compaction import earlier
from alcs_db.compaction.cover import cover
from alcs_db.compaction.cracs import Cracs
from alcs_db.compaction.function_method import FunctionMethod
from alcs_db.compaction.method import RESERVED, Method
from alcs_db.compaction.sql_method import SqlMethod
from alcs_db.errors import InputError
from alcs_db.formats.disk import read_text
from alcs_db.paths import user_path
from alcs_db.plugins import loading
from alcs_db.plugins.digests import digest_of
from alcs_db.rules.limits import MAX_NAME_LENGTH
from alcs_db.store.scripts import script

ENTRY_POINTS = "alcs_db.compaction_methods"
MERGE = "merge"  # stands in for the others where rules have genotypes, and so no effects to compare

_SHIPPED: dict[str, Callable[..., Method]] = {
    "cracs": lambda **_: Cracs(),
    "cover": lambda **names: FunctionMethod.of(cover, checks_knowledge=True, **names),
    **{
        function.__name__: partial(FunctionMethod.of, function)
        for function in (earlier.cra, earlier.cra2, earlier.pdrc, earlier.qrc)
    },
    MERGE: lambda **names: SqlMethod.of(script(MERGE), **names),
}
SHIPPED = [name for name in _SHIPPED if name != MERGE]


@cache
def shipped_method(name: str) -> Method | None:
    """The shipped method of this name, if there is one. A user's has a dot or a colon in its name."""
    return _SHIPPED[name](name=name, label=name) if name in _SHIPPED else None


def _from_query(path: Path) -> Method:
    text = "\n".join(read_text(user_path(path)).splitlines())
    code = {"sha256": sha256(text.encode()).hexdigest(), "text": text}
    return SqlMethod.of(text, name=path.name, label=path.stem, code=code)


def _from_code(code: loading.Code, label: str | None = None) -> Method:
    if not inspect.isfunction(function := code.target):
        raise InputError(f"{code.reference} is no function, so it cannot be a compaction method.")
    names = {"name": code.reference[-MAX_NAME_LENGTH:], "label": label or function.__name__.strip("<>")}
    return FunctionMethod.of(function, code={"sha256": digest_of(function)}, **names)


def _named(source: Any) -> Method:
    if inspect.isfunction(source):
        return _from_code(loading.code_of(source))
    if not isinstance(source, str | Path):
        raise InputError(f"A method is a name, a file or a plain function, not a {type(source).__name__}.")
    if (text := str(source)).lower() in SHIPPED and (method := shipped_method(text.lower())):
        return method
    if text.lower().endswith(".sql"):
        return _from_query(Path(text))
    if loading.names_code(text):
        return _from_code(loading.load(text))
    code = loading.load_installed(text, ENTRY_POINTS, "method", SHIPPED, "FILE.sql or FILE.py:FUNCTION")
    return _from_code(code, text)


def method_named(source: Any) -> Method:
    """The method for a shipped name, file.sql, file.py:function, module:function, an entry point or a function."""
    method = _named(source)
    if reserved := method.options.model_fields.keys() & RESERVED:
        raise InputError(f"{method.name} has an option named {min(reserved)}, which compact has itself. Rename it.")
    return method
