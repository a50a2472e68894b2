"""The record of which files alcs-db has written for this user.

Nothing in a CSV file says who wrote it, and nothing in any file says that it has been edited since. So each path that
we write to gets a folder here, in which an empty file is named by the hash of what we wrote. Losing a receipt can only
make us refuse to replace a file.
"""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

_NAME_LENGTH = 32  # of a hash. Whole ones would bring a path near the limit that Windows sets.


def _folder_for(path: Path) -> Path:
    location = os.path.normcase(path.parent.resolve() / path.name)
    return user_state_path("alcs-db") / "written" / hashlib.sha256(os.fsencode(location)).hexdigest()[:_NAME_LENGTH]


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_NAME_LENGTH]


def written_to(path: Path) -> set[str]:
    """The hashes of what we last wrote to this path."""
    with suppress(OSError):
        return {receipt.name for receipt in _folder_for(path).iterdir()}
    return set()


def record(path: Path, hashes: Collection[str]) -> None:
    """Keep these receipts for the path, and no others. The output is written even if they cannot be."""
    folder = _folder_for(path)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        for outdated in written_to(path).difference(hashes):
            (folder / outdated).unlink()
        for current in hashes:
            (folder / current).touch()
