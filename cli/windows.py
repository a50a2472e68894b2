"""What a POSIX shell and its pipes do for a command, and Windows does not."""

import glob
import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path

ON_WINDOWS = sys.platform == "win32"


def use_utf8() -> None:
    """Redirected output is the same bytes everywhere, where Windows would choose a code page without `→`.

    A terminal keeps its own encoding, and is shown an escape for any character that it lacks.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            if stream.isatty():
                stream.reconfigure(errors="backslashreplace")
            else:
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def matching_files(patterns: Iterable[str]) -> list[str]:
    """Expand `~` and `*.pkl` among a command's files. A pattern that matches nothing stays, and is reported."""
    files = []
    for pattern in map(os.path.expanduser, patterns):
        matches = [] if Path(pattern).exists() else sorted(glob.glob(pattern))  # noqa: PTH207
        files += matches or [pattern]
    return files
