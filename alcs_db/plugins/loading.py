"""From the name of some code to the code. Only a user's own words may get here, and never a record's."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from alcs_db.errors import AlcsError, CodeError, InputError, choices, naming, raised, unknown
from alcs_db.plugins import trust


@dataclass(frozen=True)
class Code:
    target: Any
    reference: str  # for a record: file.py:Name without its folder, or module:Name
    location: str | None  # from which a later command can load it again


@contextmanager
def blaming(reference: str | None) -> Iterator[None]:
    """Make a message of an exception in a user's code. Without a reference, the code is ours, and that is a bug."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if reference is None or isinstance(error, AlcsError):
            raise
        raise CodeError(f"{reference} {raised(error)}") from error


def _allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


@cache
def _module_of(path: Path, content: bytes) -> ModuleType:
    """An edited file is another module, so that a notebook sees the edit."""
    import cloudpickle

    module = ModuleType(f"_alcs_{sha256(bytes(path) + content).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    cloudpickle.register_pickle_by_value(module)  # workers on other machines do not have the file
    _allow_imports_from(path.parent)
    with blaming(path.name):
        exec(compile(content, path, "exec"), vars(module))
    return module


def _imported(name: str) -> ModuleType:
    _allow_imports_from(Path.cwd())
    with blaming(name):
        try:
            return import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            raise InputError(f"There is no module {name}. Install it, or name its file as FILE.py:NAME.") from None


def names_code(text: str) -> bool:
    return ":" in text or text.lower().endswith(".py")


def split_code(text: str) -> tuple[str, str]:
    """The file or module, and the name in it."""
    holder, _, name = (text, "", "") if text.lower().endswith(".py") else text.rpartition(":")
    return holder, name


def load_holder(text: str) -> Code:
    """The module of file.py:Name or module:Name."""
    holder, name = split_code(text)
    trust.check_not_serving(text)
    if holder.lower().endswith(".py"):
        with naming(holder):
            content = (path := Path(holder).expanduser().resolve()).read_bytes()
        return Code(_module_of(path, content), f"{path.name}:{name}", f"{path}:{name}")
    return Code(_imported(holder), text, text)


def load(text: str) -> Code:
    """From file.py:Name or module:Name."""
    (holder, name), module = split_code(text), (code := load_holder(text)).target
    own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    if not name:
        raise InputError(f"Say which name in {holder} is meant, as in {holder}:{own[-1] if own else 'NAME'}.")
    target: Any = module
    for part in name.split("."):
        if (target := getattr(target, part, None)) is None:
            raise unknown(f"class or function in {holder} named", name, own)
    return replace(code, target=target)


def code_of(target: Any) -> Code:
    """From a class or a function itself."""
    reference = f"{target.__module__}:{target.__qualname__}"
    importable = target.__module__ != "__main__" and target.__module__ in sys.modules and "<" not in reference
    return Code(target, reference, reference if importable else None)


def _entry_points(group: str) -> dict[str, str]:
    """The module:Name behind each name that installed packages offer. Nothing is imported."""
    return {point.name: f"{point.module}:{point.attr}" for point in metadata.entry_points(group=group)}


def load_installed(name: str, group: str, kind: str, shipped: Iterable[str], forms: str) -> Code:
    """From the name of an entry point. The rest is for the message: what else a user could have meant."""
    if name not in (installed := _entry_points(group)):
        known = [*shipped, *installed]
        raise unknown(kind, name, known, f"{choices(known)} Or name your own as {forms}.")
    return load(installed[name])
