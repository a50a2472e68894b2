"""Doing the work of requests in child processes, which are killed when they pass a limit.

DuckDB's own limits on time and memory are only best effort.
"""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from queue import Empty, PriorityQueue
from typing import Any, TypeVar

import psutil

from alcs_db.errors import AlcsError, InputError
from alcs_db.service import worker
from alcs_db.service.processes import process_context
from alcs_db.service.settings import Settings
from alcs_db.store.locking import turn

Result = TypeVar("Result")

_SECONDS_BETWEEN_LOOKS = 0.01
_SECONDS_BEFORE_ASKING = 0.5  # whether the client is still there; short work is cheaper to finish than to kill


class _Worker:
    """The server's end of a child process that runs `worker.work`."""

    def __init__(self, path: Path, settings: Settings) -> None:
        context = process_context()
        self.pipe, childs_end = context.Pipe()
        self.process = context.Process(target=worker.work, args=(childs_end, path, settings), daemon=True)
        self.process.start()
        childs_end.close()
        self.idle_megabytes: float | None = None
        self.used_at = -math.inf

    def __lt__(self, other: "_Worker") -> bool:
        """The worker that was used last is taken first, since it has imported most. A new one is taken last."""
        return self.used_at > other.used_at

    def wait_until_ready(self) -> float:
        """Wait for the worker to start. Gives the megabytes that it had before its first job."""
        self.used_at = time.monotonic()
        if self.idle_megabytes is None:
            self.pipe.recv()
            self.idle_megabytes = self.megabytes()
        return self.idle_megabytes

    def megabytes(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 2**20

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Sandbox:
    """A fixed number of workers. One that is killed is replaced at once."""

    def __init__(self, path: Path, settings: Settings, workers: int) -> None:
        self.path, self.settings = path, settings
        self._idle: PriorityQueue[_Worker] = PriorityQueue()
        for _ in range(workers):
            self._idle.put(_Worker(path, settings))

    def wait_until_ready(self) -> None:
        for child in [self._idle.get() for _ in range(self._idle.qsize())]:
            child.wait_until_ready()
            self._idle.put(child)

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().stop()

    def _take_idle_worker(self, is_abandoned: Callable[[], bool]) -> _Worker:
        while True:
            with suppress(Empty):
                return self._idle.get(timeout=_SECONDS_BEFORE_ASKING)
            if is_abandoned():
                raise InputError("The request was given up by its client.")

    def _reply_within_limits(self, child: _Worker, is_abandoned: Callable[[], bool]) -> Any:
        """The worker's reply, unless it passes a limit first. Compiling our own engine counts against no limit."""
        started, compiler_megabytes = time.monotonic(), 0.0
        while True:
            message = self._next_message(child, is_abandoned, started, compiler_megabytes)
            if message != worker.COMPILING:
                return message
            paused_at, megabytes_before = time.monotonic(), child.megabytes()
            child.pipe.recv()  # the worker says STARTED once it has compiled
            started += time.monotonic() - paused_at
            compiler_megabytes += child.megabytes() - megabytes_before

    def _next_message(
        self, child: _Worker, is_abandoned: Callable[[], bool], started: float, compiler_megabytes: float
    ) -> Any:
        while not child.pipe.poll(_SECONDS_BETWEEN_LOOKS):
            seconds = time.monotonic() - started
            if seconds > self.settings.max_seconds:
                raise TimeoutError
            if child.megabytes() - compiler_megabytes > self.settings.max_memory_mb:
                raise MemoryError
            if seconds > _SECONDS_BEFORE_ASKING and is_abandoned():
                raise ConnectionAbortedError
        message = child.pipe.recv()
        if isinstance(message, MemoryError):
            raise MemoryError
        return message

    def _why_stopped(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"ran past this server's limit of {self.settings.max_seconds:g} seconds (--max-seconds)"
        if isinstance(error, MemoryError):
            return f"needs more than this server's limit of {self.settings.max_memory_mb} MiB (--max-memory-mb)"
        if isinstance(error, ConnectionAbortedError):
            return "was given up by its client"
        return "ended the process that ran it"

    def run(
        self,
        opener: worker.Opener | None,
        job: Callable[..., Result],
        arguments: tuple[Any, ...],
        is_abandoned: Callable[[], bool],
    ) -> Result:
        """Have a worker do a job, and give its result or raise its error."""
        child, must_be_replaced = self._take_idle_worker(is_abandoned), True
        try:
            idle_megabytes = child.wait_until_ready()
            # A waiting writer holds the turn, so new readers queue behind it and cannot starve it.
            with turn(self.path) if opener else nullcontext():
                child.pipe.send((opener, job, arguments))
                reply = child.pipe.recv()
            if reply == worker.STARTED:
                reply = self._reply_within_limits(child, is_abandoned)
            # Memory that a worker keeps would count against its next job, so it may keep only half of its room.
            must_be_replaced = child.megabytes() > (idle_megabytes + self.settings.max_memory_mb) / 2
        except (MemoryError, EOFError, OSError, psutil.Error) as error:
            raise InputError(f"The request {self._why_stopped(error)}.") from None
        finally:
            if must_be_replaced:
                child.stop()
                child = _Worker(self.path, self.settings)
            self._idle.put(child)
        if isinstance(reply, AlcsError):
            raise reply
        return reply  # type: ignore[no-any-return]
