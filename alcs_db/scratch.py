"""Scratch files and folders, which let a file appear whole or not at all.

`tempfile` and `os.access` do not serve for a folder that may be read-only. On Windows `os.access` says that every
folder can be written, and `tempfile` believes it, so it tries two billion names before it gives up.
"""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_KEPT_OF_A_NAME = 50  # characters, so that the scratch name is never too long where the real one is not


def scratch_beside(path: Path) -> Path:
    """A hidden name that is free, in the same folder, since a rename is atomic only within one file system."""
    return path.with_name(f".{path.name[:_KEPT_OF_A_NAME]}.{uuid.uuid4().hex[:8]}.tmp")


def is_scratch(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(".tmp")


@contextmanager
def scratch_folder_in(folder: Path) -> Iterator[Path]:
    scratch = scratch_beside(folder / "draft")
    scratch.mkdir()
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def check_writable(folder: Path) -> None:
    """Raise the system's own error if no file can be made in the folder."""
    probe = scratch_beside(folder / "probe")
    probe.touch(exist_ok=False)
    probe.unlink()


def is_writable(folder: Path) -> bool:
    try:
        check_writable(folder)
    except OSError:
        return False
    return True


def write_whole(path: Path, content: bytes) -> None:
    """Write one of our own private files. A full disk or a kill leaves what was there before."""
    scratch = scratch_beside(path)
    try:
        with scratch.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)  # only now, because Windows does not rename a file that is open
    finally:
        with suppress(OSError):
            scratch.unlink()
