"""Commands that a message tells the user to type."""

import shlex
import subprocess
import sys


def quoted(argument: str) -> str:
    """The argument as one word of the user's shell. Windows's command prompt does not know single quotes."""
    return subprocess.list2cmdline([argument]) if sys.platform == "win32" else shlex.quote(argument)
