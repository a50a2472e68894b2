"""Running many tasks on this machine's cores or on a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
    wait,
)
from itertools import islice
from typing import Any, Self, TypeVar

from alcs_db.errors import InputError

logger = logging.getLogger(__name__)

Task = TypeVar("Task")
Result = TypeVar("Result")

_QUEUED_PER_WORKER = 8  # enough to keep workers busy while results are written
_MOST_ON_WINDOWS = 61  # Python can wait for no more processes there.
_SECONDS_BETWEEN_YIELDS = 0.5


def serve_parent_only() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _dask_client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. In the alcs-db checkout: pip install -e ".[cluster]"') from None
    try:
        return Client(scheduler, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None


class Workers:
    """A pool of processes, a Dask cluster, or for a count of one, a thread of this process."""

    def __init__(self, count: int | None = None, scheduler: str | None = None) -> None:
        if count is not None and (count < 1 or scheduler):
            raise InputError("Give at least one worker, or a scheduler, but not both.")
        self._client = _dask_client(scheduler) if scheduler else None
        self._count = count or _cores()
        if sys.platform == "win32":
            self._count = min(self._count, _MOST_ON_WINDOWS)
        self._idle_cluster = False
        self._executor = self._start()

    @property
    def in_process(self) -> bool:
        return self._count == 1 and not self._client

    def _start(self) -> Executor:
        if self._client:
            return self._client.get_executor(pure=False)  # type: ignore[no-any-return]
        if self._count == 1:
            return ThreadPoolExecutor(1)  # in this process, where the caller's own environments are registered
        return ProcessPoolExecutor(self._count, multiprocessing.get_context("spawn"), serve_parent_only)

    def _capacity(self) -> int:
        """How many tasks may be under way at once."""
        count = sum(self._client.nthreads().values()) if self._client else self._count
        if not count and not self._idle_cluster:
            logger.warning("The Dask scheduler has no workers. Waiting for some; start one with `dask worker ADDRESS`.")
        self._idle_cluster = not count
        return _QUEUED_PER_WORKER * max(count, 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            self._client.close()
            return
        for process in (getattr(self._executor, "_processes", None) or {}).values():
            process.kill()  # whatever is still running is no longer wanted
        self._executor.shutdown(wait=self._count > 1, cancel_futures=True)

    def _submit(self, work: Callable[[Task], Result], task: Task) -> Future[Result]:
        try:
            return self._executor.submit(work, task)
        except BrokenExecutor:
            self._executor = self._start()
            return self._executor.submit(work, task)

    def map(
        self, work: Callable[[Task], Result], tasks: Iterable[Task], stop: threading.Event
    ) -> Iterator[list[tuple[Task, Result | BaseException]]]:
        """Tasks with their results or errors, as they finish. It yields at least twice a second."""
        waiting = iter(tasks)
        running: dict[Future[Result], Task] = {}
        # A dying process takes every queued task with it. Those are tried again alone, to find the culprit.
        suspects: deque[Task] = deque()
        is_trying_suspect = False
        while not stop.is_set():
            if not running:
                is_trying_suspect = bool(suspects)
                if is_trying_suspect:
                    suspect = suspects.popleft()
                    running[self._submit(work, suspect)] = suspect
            if not suspects and not is_trying_suspect:
                for task in islice(waiting, max(0, self._capacity() - len(running))):
                    running[self._submit(work, task)] = task
            if not running:
                return
            finished: list[tuple[Task, Result | BaseException]] = []
            for future in wait(running, _SECONDS_BETWEEN_YIELDS, FIRST_COMPLETED).done:
                task = running.pop(future)
                if future.cancelled():
                    raise InputError("The Dask scheduler went away. Run the experiment again to do what is missing.")
                if isinstance(future.exception(), BrokenExecutor) and not is_trying_suspect:
                    suspects.append(task)
                else:
                    finished.append((task, future.exception() or future.result()))
            yield finished
