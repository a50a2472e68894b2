"""SQL from the network, in child processes that are killed at a limit. DuckDB's own limits are best effort."""

import multiprocessing
import time
from pathlib import Path
from queue import LifoQueue
from typing import Any

import psutil
import pyarrow as pa

from alcs_db.errors import AlcsError, InputError
from alcs_db.rules.rows import Rows
from alcs_db.service import sql_worker
from alcs_db.service.settings import Settings
from alcs_db.store.access import turn

_WORKERS = 3
_SECONDS_BETWEEN_LOOKS = 0.01


class _Worker:
    def __init__(self, path: Path, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=sql_worker.work, args=(theirs, path, settings.max_memory_mb), daemon=True)
        self.process.start()
        theirs.close()

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.pipe.close()


class Sandbox:
    def __init__(self, path: Path, settings: Settings) -> None:
        self.path, self.settings = path, settings
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for _ in range(_WORKERS):
            self._idle.put(_Worker(path, settings))

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().stop()

    def _watched(self, worker: _Worker) -> Any:
        """The worker's reply, unless it passes a limit first."""
        deadline, process = time.monotonic() + self.settings.max_seconds, psutil.Process(worker.process.pid)
        while not worker.pipe.poll(_SECONDS_BETWEEN_LOOKS):
            if time.monotonic() > deadline:
                raise TimeoutError
            if process.memory_info().rss > self.settings.max_memory_mb * 2**20:
                raise MemoryError
        if isinstance(reply := worker.pipe.recv(), MemoryError):
            raise reply
        return reply

    def _ask(self, worker: _Worker, request: tuple[Any, ...]) -> Any:
        # A waiting writer holds the turn, so new queries queue behind it and cannot starve it.
        with turn(self.path):
            worker.pipe.send(request)
            reply = worker.pipe.recv()
        return self._watched(worker) if reply == sql_worker.OPENED else reply

    def query(self, query: str, parameters: Any = None, limit: int | None = None) -> Rows:
        settings, worker = self.settings, self._idle.get()
        most_rows = min(limit or settings.max_rows, settings.max_rows)
        try:
            reply = self._ask(worker, (query, parameters, most_rows))
        except (MemoryError, EOFError, OSError, psutil.Error) as error:
            worker.stop()
            worker = _Worker(self.path, settings)
            reason = {
                TimeoutError: f"ran past this server's limit of {settings.max_seconds:g} seconds (--max-seconds)",
                MemoryError: f"needs more than this server's limit of {settings.max_memory_mb} MiB (--max-memory-mb)",
            }.get(type(error), "ended the process that ran it")
            raise InputError(f"The query {reason}.") from None
        finally:
            self._idle.put(worker)
        if isinstance(reply, AlcsError):
            raise reply
        content, cut = reply
        if cut == "rows":
            whose = "this server's limit (--max-rows)" if most_rows == settings.max_rows else "the limit asked for"
            cut = f"The result was cut at {most_rows:,} rows, {whose}."
        return Rows(pa.ipc.open_stream(content).read_all(), cut)
