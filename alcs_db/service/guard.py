"""What every request must pass before any route sees it."""

import base64
import secrets
from importlib.metadata import version
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alcs_db.errors import StoreError
from alcs_db.service.replies import error_reply
from alcs_db.service.settings import Settings
from alcs_db.store.remote import is_loopback

CHARTS = "/plotly"

_HEADERS = {
    "Content-Security-Policy": (  # Plotly adds style sheets of its own
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "X-Alcs-Version": version("alcs-db"),
}


def _offered_token(authorization: str) -> bytes:
    """A bearer token from a program, or the password from a browser's prompt."""
    scheme, _, value = authorization.partition(" ")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode()
    except ValueError:
        return b""


def _is_own_host(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.token, self.most_bytes = app, settings.token, settings.max_upload_mb * 2**20
        self.too_large = f"The upload is over this server's limit of {settings.max_upload_mb} MiB (--max-upload-mb)."

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "")
        # Another site can point its own name at this address. With a token it gains nothing by that.
        if self.token is None and not _is_own_host(host):
            return 403, "Without a token this server answers only to localhost."
        embedded = (
            headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"
        )
        if embedded or headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return 403, "Requests from other sites' pages are refused."
        if self.token and not secrets.compare_digest(
            _offered_token(headers.get("authorization", "")), self.token.encode()
        ):
            return 401, "This store needs its token. Set ALCS_TOKEN, or in a browser give it as the password."
        if int(headers.get("content-length", 0)) > self.most_bytes:
            return 413, self.too_large
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received, is_library = 0, scope.get("path", "").startswith(f"{CHARTS}/")

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.most_bytes:  # a chunked upload does not say its size
                raise HTTPException(413, self.too_large)
            return message

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    _HEADERS | ({"Cache-Control": "private, no-cache"} if is_library else {})
                )
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(Headers(scope=scope)):
            reply = error_reply(StoreError(refusal[1]), refusal[0])
            if refusal[0] == 401:
                reply.headers["WWW-Authenticate"] = 'Basic realm="alcs-db: any name, and the token as password"'
            await reply(scope, receive, stamped)
        else:
            await self.app(scope, counted, stamped)
