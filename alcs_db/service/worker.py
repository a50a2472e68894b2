"""The child process that does a request's work, so that it can be killed at a limit."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from importlib import import_module
from multiprocessing.connection import Connection as Pipe
from pathlib import Path
from typing import Any

from alcs_db.errors import AlcsError, described
from alcs_db.experiments.workers import serve_parent_only
from alcs_db.learners.engine.compiler.entries import while_compiling
from alcs_db.plugins.trust import trust_nothing
from alcs_db.service.settings import Settings
from alcs_db.store.local import LocalStore

# What a worker tells its parent besides its replies. The limits count from STARTED, and pause at COMPILING.
READY, STARTED, COMPILING = "ready", "started", "compiling"
MODULES_OF_USUAL_JOBS = [
    f"alcs_db.service.{name}"
    for name in ("store_jobs", "pages.runs", "pages.rule", "pages.prediction", "pages.comparison", "pages.compaction")
]

Opener = Callable[[Path, Settings], AbstractContextManager[Any]]  # gives a job its first argument

_store_at = cache(LocalStore)  # a store holds no connection, and checks only once that its file is whole


@contextmanager
def held_store(path: Path, _: Settings) -> Iterator[LocalStore]:
    """The store, held for the whole job, so that all of the job's reads see the same state."""
    store = _store_at(path)
    with store.connection():
        yield store


@contextmanager
def store_for_play(path: Path, _: Settings) -> Iterator[LocalStore]:
    """The store, held only during each read, since play takes seconds and writers should not wait for it."""
    yield _store_at(path)


@contextmanager
def _telling_of_compilation(pipe: Pipe) -> Iterator[None]:
    """Pause the limits while the engine is compiled. Otherwise a server that has never trained could never play."""
    pipe.send(COMPILING)
    try:
        yield
    finally:
        pipe.send(STARTED)


def work(pipe: Pipe, path: Path, settings: Settings) -> None:
    """Do the jobs that come through the pipe. Each opens the store for itself, so the file is free between them."""
    serve_parent_only()
    trust_nothing()
    while_compiling.append(partial(_telling_of_compilation, pipe))
    for module in MODULES_OF_USUAL_JOBS:  # now, so that no request's time pays for it
        import_module(module)
    pipe.send(READY)
    while True:
        try:
            opener, job, arguments = pipe.recv()
        except EOFError:
            return
        reply: Any
        try:
            if opener is None:
                pipe.send(STARTED)
                reply = job(*arguments)
            else:
                with opener(path, settings) as opened:
                    pipe.send(STARTED)
                    reply = job(opened, *arguments)
        except (AlcsError, MemoryError) as error:
            reply = error
        except Exception as error:  # a fault of ours should cost one request, not a worker
            reply = AlcsError(f"The server could not answer: {described(error)}")
        pipe.send(reply)
        reply = arguments = None  # so that their memory does not count against the next job
