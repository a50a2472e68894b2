"""Machine code on disk: where it is kept, what it was made from, and whether it is still whole.

LLVM trusts an object file, and a damaged one crashes the process. So each file starts with a checksum, and one that
fails it is compiled again.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from alcs_db.rules import history
from alcs_db.scratch import is_writable, write_whole

_ENGINE = Path(__file__).parent.parent
_TOOLS = ("numba", "llvmlite", "numpy")
_CHECKSUM_BYTES = sha256().digest_size
# The engine's own files, and the one from which it takes constants. They are read as the engine is imported, or a
# notebook that outlives an upgrade would keep the old engine's code under the new one's name.
_SOURCES = [*sorted(_ENGINE.rglob("*.py")), Path(history.__file__)]
_SOURCE_DIGEST = sha256(b"".join(path.read_bytes() for path in _SOURCES)).digest()


@cache
def _tool_versions() -> list[str]:
    """The tools' versions, from their metadata, since importing Numba takes longer than a short run."""
    return [sys.implementation.cache_tag, *map(version, _TOOLS)]


def file_name(function_name: str, *made_from: object) -> str:
    """A name that changes with the engine, with the tools that compile it, and with all that is `made_from`."""
    key = repr((_SOURCE_DIGEST, _tool_versions(), made_from))
    return f"{function_name}-{sha256(key.encode()).hexdigest()[:20]}.o"


def folders() -> list[Path]:
    """The folders in which machine code is looked for. It is written to the first one that allows it."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "alcs-db")]
    return [_ENGINE / "__pycache__", user_cache_path("alcs-db")]


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if is_writable(folder):
                return folder
    return None


def _checksum(name: str, code: bytes) -> bytes:
    """The checksum covers the name too, so that whole code of another function does not pass."""
    return sha256(name.encode() + code).digest()


def find(name: str) -> bytes | None:
    """The code that is kept under this name, if any copy of it is whole."""
    for folder in folders():
        with suppress(OSError):
            content = (folder / name).read_bytes()
            checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum == _checksum(name, code):
                return code
    return None


@contextmanager
def turn_to_compile(folder: Path | None, name: str) -> Iterator[None]:
    """Hold a lock, so that other processes wait and then find the code. Without a lock, each compiles its own."""
    with ExitStack() as stack:
        if folder:
            with suppress(OSError):
                stack.enter_context(FileLock(folder / f"{name}.lock"))
        yield


def keep(path: Path, code: bytes) -> None:
    """Write machine code for later runs. On a full disk, this run goes on with the code that it has."""
    with suppress(OSError):
        write_whole(path, _checksum(path.name, code) + code)
