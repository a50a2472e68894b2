"""From the name of some code to the code. Only a user's own words may get here, and never a record's."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib import import_module, invalidate_caches, metadata
from importlib.util import cache_from_source
from pathlib import Path
from types import ModuleType
from typing import Any

from alcs_db.errors import AlcsError, CodeError, InputError, choices, naming, raised, unknown
from alcs_db.paths import user_path
from alcs_db.plugins import trust
from alcs_db.plugins.sources import needed_source

_DRIVE = re.compile(r"^[A-Za-z]:(?=[\\/])")  # as in C:\logs, where the colon names no code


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


_modules: dict[tuple[Path, str], ModuleType] = {}  # by file and version
_imported_files: dict[Path, bytes] = {}  # the user's modules that those import, as they were when last loaded


def _forget_if_edited(files: Mapping[Path, bytes]) -> None:
    """If one of these modules was edited, Python imports them all afresh, since they hold each other's functions."""
    if any(_imported_files.get(file, content) != content for file, content in files.items()):
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if file and Path(file) in files:
                del sys.modules[name]
                package, _, own_name = name.rpartition(".")
                getattr(sys.modules.get(package), "__dict__", {}).pop(own_name, None)
                with suppress(OSError):  # Python would take it as current after an edit within the same second
                    Path(cache_from_source(file)).unlink()
    _imported_files.update(files)


def _module_of(path: Path, content: bytes) -> ModuleType:
    """The module in a file. After an edit of it or of what it imports it is a new one, so a notebook sees the edit."""
    import cloudpickle

    _allow_imports_from(path.parent)
    invalidate_caches()
    imported = {file: file.read_bytes() for file, _ in needed_source(path, None) if file != path}
    version = sha256(bytes(path) + content + b"".join(imported.values())).hexdigest()[:12]
    _forget_if_edited(imported)
    if (path, version) not in _modules:
        module = ModuleType(f"_alcs_{version}")
        module.__file__, sys.modules[module.__name__] = str(path), module
        cloudpickle.register_pickle_by_value(module)  # workers on other machines do not have the file
        with blaming(path.name):
            exec(compile(content, path, "exec"), vars(module))
        _modules[path, version] = module
    return _modules[path, version]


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
    """Whether a text has the form file.py, file.py:Name or module:Name."""
    return ":" in _DRIVE.sub("", text) or text.lower().endswith(".py")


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
            path = user_path(holder).resolve()
            content = path.read_bytes()
        return Code(_module_of(path, content), f"{path.name}:{name}", f"{path}:{name}")
    return Code(_imported(holder), text, text)


def load(text: str) -> Code:
    """The code that file.py:Name or module:Name stands for."""
    holder, name = split_code(text)
    code = load_holder(text)
    module = code.target
    defined = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    if not name:
        raise InputError(f"Say which name in {holder} is meant, as in {holder}:{defined[-1] if defined else 'NAME'}.")
    target: Any = module
    for part in name.split("."):
        if (target := getattr(target, part, None)) is None:
            raise unknown(f"class or function in {holder} named", name, defined)
    return replace(code, target=target)


def code_of(target: Any) -> Code:
    """The Code of a class or function that the user has passed as it is."""
    reference = f"{target.__module__}:{target.__qualname__}"
    importable = target.__module__ != "__main__" and target.__module__ in sys.modules and "<" not in reference
    return Code(target, reference, reference if importable else None)


def _entry_points(group: str) -> dict[str, str]:
    """The module:Name behind each name that installed packages offer. Nothing is imported."""
    return {point.name: f"{point.module}:{point.attr}" for point in metadata.entry_points(group=group)}


def load_installed(name: str, group: str, kind: str, shipped: Iterable[str], forms: str) -> Code:
    """The code of an entry point. `kind`, `shipped` and `forms` tell the user what else they could have meant."""
    if name not in (installed := _entry_points(group)):
        known = [*shipped, *installed]
        raise unknown(kind, name, known, f"{choices(known)} Or name your own as {forms}.")
    return load(installed[name])
