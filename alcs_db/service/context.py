"""The store, the workers and the settings, as FastAPI hands them to every route."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

from anyio import from_thread
from fastapi import Depends, HTTPException, Request

from alcs_db.service.sandbox import Sandbox
from alcs_db.service.settings import Settings
from alcs_db.service.worker import Opener, held_store
from alcs_db.service.write_queue import WriteQueue
from alcs_db.store.local import LocalStore

Result = TypeVar("Result")


@dataclass(frozen=True)
class Context:
    store: LocalStore  # for writing alone. Whatever reads or computes uses `run_within_limits`.
    writes: WriteQueue
    sandbox: Sandbox
    uploads: Sandbox  # apart, so that no upload waits behind readers that wait for a write
    settings: Settings
    request: Request

    @property
    def accepts(self) -> str:
        return self.request.headers.get("accept", "")

    def run_within_limits(
        self, job: Callable[..., Result], *arguments: Any, opener: Opener | None = held_store
    ) -> Result:
        """Run a job within the server's limits, and for no longer than the client waits.

        The `opener` gives the job its first argument. A job without one has no use for the store.
        """
        sandbox = self.sandbox if opener else self.uploads
        return sandbox.run(opener, job, arguments, lambda: from_thread.run(self.request.is_disconnected))


async def _context(request: Request) -> Context:
    state = request.app.state
    return Context(state.store, state.writes, state.sandbox, state.uploads, state.settings, request)


Served = Annotated[Context, Depends(_context)]


def check_writable(served: Served) -> None:
    if served.settings.read_only:
        raise HTTPException(HTTPStatus.FORBIDDEN, "This store is published read-only.")


async def _body(request: Request) -> bytes:
    return await request.body()


WRITES = [Depends(check_writable)]  # the dependencies of a route that writes
Upload = Annotated[bytes, Depends(_body)]
