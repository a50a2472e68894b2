"""Which code a record may have imported: only what this user has named, on any earlier occasion.

The list lies with the user and never with a store, so no store, archive or server can add to it.
"""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from alcs_db.errors import InputError, naming, unknown
from alcs_db.paths import user_path
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.secrets import withholding
from alcs_db.scratch import write_whole
from alcs_db.shell import quoted

logger = logging.getLogger(__name__)

_FILE_NAME_LENGTH = 32

_named_here: set[str] = set()
_serving = False


def _folder() -> Path:
    return user_config_path("alcs-db") / "trusted"


def _file_of(name: str) -> Path:
    """The file that records one name. Each has its own, so that processes need no lock."""
    return _folder() / hashlib.sha256(_encoded(name)).hexdigest()[:_FILE_NAME_LENGTH]


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")  # a file's name need not be UTF-8


def _recorded() -> list[str]:
    """The trusted names. An entry counts only if it is whole, which its file's name tells."""
    with naming(_folder()):
        entries = {
            file: file.read_bytes().decode(errors="surrogateescape")
            for file in _folder().glob("[0-9a-f]" * _FILE_NAME_LENGTH)
        }
    return sorted(name for file, name in entries.items() if file == _file_of(name))


def _record(name: str) -> None:
    file = _file_of(name)
    if not (file.exists() and file.read_bytes() == _encoded(name)):
        _folder().mkdir(parents=True, exist_ok=True)
        write_whole(file, _encoded(name))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str):
        yield value


def code_in_args(environment: str, args: Mapping[str, Any]) -> list[str]:
    """The arguments that could name code, as a module:Name or an address. Each is trusted for this environment
    alone.
    """
    return [f"{environment} {text}" for text in _texts(withholding(dict(args))) if ":" in text]


def code_in(spec: EnvironmentSpec) -> list[str]:
    """The names of code in a record. A file is left out, since it is trusted by its location, which no record has."""
    is_module = ":" in spec.id and not spec.id.rpartition(":")[0].lower().endswith(".py")
    in_args = code_in_args(spec.id, spec.args)
    return [spec.id, *in_args] if is_module else in_args


def trust_nothing() -> None:
    """Let this process import no user's code. A server's processes call this, since they act for other people."""
    global _serving
    _serving = True


def trust_for_now(names: Iterable[str]) -> None:
    """Trust these names until the process ends."""
    _named_here.update(names)


def remember(names: Iterable[str]) -> None:
    """Trust these names from now on, since the user has given them."""
    for name in names:
        _named_here.add(name)
        try:
            _record(name)
        except OSError as error:
            logger.warning("Later commands must name %s again, since %s: %s.", name, _folder(), error.strerror)


def _located(name: str, known: Sequence[str]) -> str:
    """A file's name with its folder. An entry for an argument is an environment, a space and the argument."""
    holder, _, part = name.rpartition(":")
    is_file = holder.lower().endswith(".py") and (" " not in name or os.path.isfile(holder))  # noqa: PTH113
    return f"{user_path(holder).resolve()}:{part}" if is_file and name not in known else name


def trust(names: str | Sequence[str] = (), *, remove: bool = False) -> list[str]:
    """Let stored runs import the code with these `names`, or with `remove` no longer. Gives all that they may."""
    known = _recorded()
    located = [_located(name, known) for name in ([names] if isinstance(names, str) else names)]
    for name in located:
        if remove and name not in known:
            raise unknown("trusted code named", name, known)
        if ":" not in name:
            raise InputError(f"Only code named as module:Name or file.py:Name needs trust, not {name!r}.")
    if not remove:
        with naming(f"Nothing more is trusted, since {_folder()} cannot be written"):
            for name in located:
                _record(name)
        _named_here.update(located)
        return sorted({*known, *located})
    with naming(_folder()):
        for name in located:
            _named_here.discard(name)
            _file_of(name).unlink(missing_ok=True)
    return [name for name in known if name not in located]


def check_not_serving(name: str) -> None:
    if _serving:
        raise InputError(f"A server imports no code, so it cannot make {name}.")


def locations_of(reference: str) -> list[str]:
    """Where this user has named the code that a record knows by its file's name alone, or by its module.

    One in the present folder stands for all.
    """
    locations = [name for name in sorted({*trust(), *_named_here}) if reference in (name, Path(name).name)]
    return [name for name in locations if Path(name).parent == Path.cwd()] or locations


def check_named(spec: EnvironmentSpec) -> None:
    """Refuse a record that names code which this user has not named themselves."""
    for name in code_in(spec):
        check_not_serving(spec.id)
        if name not in _named_here and name not in _recorded():
            raise InputError(
                f"The environment's record names {name}, which you have not named yourself, so nothing was "
                f"imported. To allow it: alcs trust {quoted(name)}"
            )
