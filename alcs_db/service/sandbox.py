"""Requests' work, in child processes that are killed at a limit. DuckDB's own limits are best effort."""

import math
import multiprocessing
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from queue import Empty, PriorityQueue
from typing import Any, TypeVar

import psutil

from alcs_db.errors import AlcsError, InputError
from alcs_db.service import worker
from alcs_db.service.settings import Settings
from alcs_db.store.locking import turn

Result = TypeVar("Result")

_SECONDS_BETWEEN_LOOKS = 0.01
_SECONDS_BEFORE_ASKING = 0.5  # whether the client is still there; short work is cheaper to finish than to kill


class _Worker:
    def __init__(self, path: Path, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=worker.work, args=(theirs, path, settings), daemon=True)
        self.process.start()
        theirs.close()
        self.idle_megabytes: float | None = None
        self.used_at = -math.inf

    def __lt__(self, other: "_Worker") -> bool:
        """The one used last is taken first, since it has imported most. One that is still starting is taken last."""
        return self.used_at > other.used_at

    def wait_until_ready(self) -> float:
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

    def _take(self, abandoned: Callable[[], bool]) -> _Worker:
        while True:
            with suppress(Empty):
                return self._idle.get(timeout=_SECONDS_BEFORE_ASKING)
            if abandoned():
                raise InputError("The request was given up by its client.")

    def _watched(self, child: _Worker, abandoned: Callable[[], bool]) -> Any:
        """The worker's reply, unless it passes a limit first. Compiling our own engine counts against none."""
        started, kept_megabytes = time.monotonic(), 0.0
        while (reply := self._next_message(child, abandoned, started, kept_megabytes)) == worker.COMPILING:
            paused, before = time.monotonic(), child.megabytes()
            child.pipe.recv()
            started, kept_megabytes = started + time.monotonic() - paused, kept_megabytes + child.megabytes() - before
        return reply

    def _next_message(self, child: _Worker, abandoned: Callable[[], bool], started: float, exempt: float) -> Any:
        while not child.pipe.poll(_SECONDS_BETWEEN_LOOKS):
            if (spent := time.monotonic() - started) > self.settings.max_seconds:
                raise TimeoutError
            if child.megabytes() - exempt > self.settings.max_memory_mb:
                raise MemoryError
            if spent > _SECONDS_BEFORE_ASKING and abandoned():
                raise ConnectionAbortedError
        if isinstance(reply := child.pipe.recv(), MemoryError):
            raise MemoryError
        return reply

    def run(
        self,
        opener: worker.Opener | None,
        job: Callable[..., Result],
        arguments: tuple[Any, ...],
        abandoned: Callable[[], bool],
    ) -> Result:
        settings, child, worn = self.settings, self._take(abandoned), True
        try:
            idle = child.wait_until_ready()
            # A waiting writer holds the turn, so new readers queue behind it and cannot starve it.
            with turn(self.path) if opener else nullcontext():
                child.pipe.send((opener, job, arguments))
                reply = child.pipe.recv()
            if reply == worker.STARTED:
                reply = self._watched(child, abandoned)
            worn = child.megabytes() > (idle + settings.max_memory_mb) / 2  # what it keeps would count against the next
        except (MemoryError, EOFError, OSError, psutil.Error) as error:
            reason = {
                TimeoutError: f"ran past this server's limit of {settings.max_seconds:g} seconds (--max-seconds)",
                MemoryError: f"needs more than this server's limit of {settings.max_memory_mb} MiB (--max-memory-mb)",
                ConnectionAbortedError: "was given up by its client",
            }.get(type(error), "ended the process that ran it")
            raise InputError(f"The request {reason}.") from None
        finally:
            if worn:
                child.stop()
                child = _Worker(self.path, settings)
            self._idle.put(child)
        if isinstance(reply, AlcsError):
            raise reply
        return reply  # type: ignore[no-any-return]
