"""Telling whether the process behind a `running` run is still there."""

import hashlib
import os
import platform
from contextlib import suppress
from pathlib import Path

import psutil

from alcs_db.store.locking import Connection
from alcs_db.store.scripts import script

HEARTBEAT_SECONDS = 60  # the `runs` view waits five times as long
_CLOCK_SLACK = 5  # seconds by which a process's start can seem to move when the clock is set


def _machine() -> str:
    """A name for the set of processes that this one can see. Containers may share a host name, but not a namespace."""
    namespace = ""
    with suppress(OSError):
        namespace = str(Path("/proc/self/ns/pid").readlink())
    return hashlib.sha256(f"{platform.node()} {namespace}".encode()).hexdigest()[:16]


def this_process() -> str:
    """The machine, the process's number and its start time. The time tells it from a later one with that number."""
    return f"{_machine()} {os.getpid()} {psutil.Process().create_time():.0f}"


def _is_alive(process: str | None, heard_lately: bool) -> bool:
    """Whether a recorded process still runs. One that cannot be looked up counts as alive if it was heard lately."""
    try:
        machine, number, started = (process or "").split()
        if machine != _machine():
            return heard_lately
        candidate = psutil.Process(int(number))
        is_the_same = abs(candidate.create_time() - float(started)) < _CLOCK_SLACK
        return is_the_same and candidate.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
    except (ValueError, OverflowError, psutil.Error):
        return heard_lately


def mark_living(connection: Connection) -> None:
    """Tell the `runs` view which running runs still have their process. This holds for the one connection."""
    if connection.execute("SELECT 1 FROM run WHERE status = 'running' LIMIT 1").fetchall():  # quicker than the view
        running = connection.execute(script("store/running_runs")).fetchall()
        living = [run_id for run_id, process, heard_lately in running if _is_alive(process, heard_lately)]
        connection.execute("SET VARIABLE living_runs = ?::INTEGER[]", [living])
