"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path, with a leading ~ replaced by the home folder.

    `Path.expanduser` raises an error if the ~ names no user, as in ~$steps.xlsx. Such a name is a file like any other.
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111
