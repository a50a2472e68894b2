"""Putting the routes, the guard and the page together, and running them."""

import logging
import mimetypes
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from alcs_db.errors import AlcsError, InputError, StoreError
from alcs_db.service import page_api, store_api
from alcs_db.service.guard import CHARTS_PATH, Guard
from alcs_db.service.replies import error_reply
from alcs_db.service.sandbox import Sandbox
from alcs_db.service.settings import Settings
from alcs_db.service.write_queue import WriteQueue
from alcs_db.store.base import Store, on_store
from alcs_db.store.local import LocalStore, as_local

logger = logging.getLogger(__name__)

_READING_WORKERS = 3
_KEEP_ALIVE_SECONDS = 30
# Python asks the system for these, and Windows's registry can call a script plain text, which no browser will run.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


async def _on_error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_reply(StoreError(error.detail), error.status_code)
    if isinstance(error, RequestValidationError | ValidationError):
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        return error_reply(InputError(f"{problem['loc'][-1]}: {message}." if problem["loc"] else f"{message}."))
    if isinstance(error, ClientDisconnect):
        return error_reply(InputError("The upload was cut off."))
    assert isinstance(error, AlcsError)
    return error_reply(error)


def create_app(store: LocalStore, settings: Settings) -> FastAPI:
    """The application that serves a store. Its workers start and stop with it."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        state = app.state
        state.store, state.settings, state.writes = store, settings, WriteQueue(store)
        state.sandbox = Sandbox(store.readable, settings, _READING_WORKERS)
        state.uploads = Sandbox(store.readable, settings, 0 if settings.read_only else 1)
        state.sandbox.wait_until_ready()
        yield
        state.sandbox.close()
        state.uploads.close()

    # The interactive documentation pages load scripts from the internet, so only /openapi.json is served.
    app = FastAPI(title="alcs-db", version=version("alcs-db"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.include_router(store_api.router)
    app.include_router(page_api.router)
    for ending, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, ending)
    # Plotly's Python package is there for its script alone, and is never imported.
    app.mount(CHARTS_PATH, StaticFiles(packages=[("plotly", "package_data")]))
    app.mount("/", StaticFiles(packages=[("alcs_db.service", "static")], html=True))
    app.add_middleware(Guard, settings=settings)
    for kind in (AlcsError, ClientDisconnect, HTTPException, RequestValidationError, ValidationError):
        app.add_exception_handler(kind, _on_error)
    return app


@on_store
def serve(store: Store, **options: Any) -> None:
    """Serve a store until interrupted. A script must call this under `if __name__ == "__main__":`.

    Args:
        store: A local one.
        options: Those of `alcs serve`: host, port, token, read_only, max_seconds, max_memory_mb, max_rows and
            max_upload_mb.
    """
    settings, local = Settings.checked(options, "option"), as_local(store)
    is_ipv6 = ":" in settings.host
    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise InputError(f"Cannot listen on {settings.host} port {settings.port}: {error.strerror}.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if not settings.read_only and not local.path.exists():
            local.write([])
        with local.connection():  # so that a file that is no store is refused now
            pass
        host, port = f"[{settings.host}]" if is_ipv6 else settings.host, listener.getsockname()[1]
        logger.warning("Serving %s%s at http://%s:%d", local, ", read-only," if settings.read_only else "", host, port)
        config = uvicorn.Config(
            create_app(local, settings), log_level="warning", ws="none", timeout_keep_alive=_KEEP_ALIVE_SECONDS
        )
        uvicorn.Server(config).run([listener])
