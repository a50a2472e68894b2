"""How the server starts its worker processes.

Importing the library takes a new process a second or two, and a worker is replaced whenever a request passes a limit.
So on Linux one process imports it, and each worker is a fork of that one.
"""

import multiprocessing
import os
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from alcs_db.service import worker

_SAFE_PATH = "PYTHONSAFEPATH"


def _start_fork_server() -> None:
    """Start it without the working folder on its path, where a user's file could pass for one of our imports."""
    from multiprocessing import forkserver

    forkserver.set_forkserver_preload([worker.__name__, *worker.MODULES_OF_USUAL_JOBS])
    users_own = os.environ.get(_SAFE_PATH)
    os.environ[_SAFE_PATH] = "1"
    try:
        forkserver.ensure_running()
    finally:
        if users_own is None:
            del os.environ[_SAFE_PATH]
        else:
            os.environ[_SAFE_PATH] = users_own


@cache
def process_context() -> Any:
    """The context of `multiprocessing` in which workers are made."""
    if sys.platform == "linux":
        with suppress(OSError):  # A fork server needs a temporary folder, which a read-only container lacks.
            _start_fork_server()
            return multiprocessing.get_context("forkserver")
    return multiprocessing.get_context("spawn")
