"""The checks that every request must pass before any route sees it, and the headers that every reply gets."""

import base64
import secrets
from http import HTTPStatus
from importlib.metadata import version
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from alcs_db.errors import StoreError
from alcs_db.service.replies import error_reply
from alcs_db.service.settings import Settings
from alcs_db.store.remote import VERSION_HEADER, is_loopback

CHARTS_PATH = "/plotly"

_NEEDS_TOKEN = "This store needs its token. Set ALCS_TOKEN, or in a browser give it as the password."
_HEADERS = {
    "Content-Security-Policy": (  # Plotly adds style sheets of its own
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    VERSION_HEADER: version("alcs-db"),
}


def _offered_token(authorization: str) -> bytes:
    """A bearer token from a program, or the password from a browser's prompt."""
    scheme, _, value = authorization.partition(" ")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == "basic" else value.encode()
    except ValueError:
        return b""


def _names_this_machine(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _is_from_another_sites_page(headers: Headers, host: str) -> bool:
    """Whether another site's script or markup made the request. Following a link from there does not count."""
    is_cross_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if is_cross_site and headers.get("sec-fetch-dest") != "document":
        return True
    return headers.get("origin") not in (None, f"http://{host}", f"https://{host}")


class Guard:
    """Middleware that refuses other sites, a wrong token, and an upload that is too large."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app, self.token, self.most_bytes = app, settings.token, settings.max_upload_mb * 2**20
        self.too_large = f"The upload is over this server's limit of {settings.max_upload_mb} MiB (--max-upload-mb)."

    def _refusal(self, headers: Headers) -> tuple[HTTPStatus, str] | None:
        """The status and the message with which a request is refused, or None if it may pass."""
        host = headers.get("host", "")
        # Another site can point its own name at this address. With a token it gains nothing by that.
        if self.token is None and not _names_this_machine(host):
            return HTTPStatus.FORBIDDEN, "Without a token this server answers only to localhost."
        if _is_from_another_sites_page(headers, host):
            return HTTPStatus.FORBIDDEN, "Requests from other sites' pages are refused."
        offered = _offered_token(headers.get("authorization", ""))
        if self.token and not secrets.compare_digest(offered, self.token.encode()):
            return HTTPStatus.UNAUTHORIZED, _NEEDS_TOKEN
        if int(headers.get("content-length", 0)) > self.most_bytes:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, self.too_large
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > self.most_bytes:  # a chunked upload does not say its size
                raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, self.too_large)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # Plotly is large, and holds nothing of the store, so a browser may keep it.
                if scope.get("path", "").startswith(f"{CHARTS_PATH}/"):
                    headers["Cache-Control"] = "private, no-cache"
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif refusal := self._refusal(Headers(scope=scope)):
            status, reason = refusal
            reply = error_reply(StoreError(reason), status)
            if status == HTTPStatus.UNAUTHORIZED:
                reply.headers["WWW-Authenticate"] = 'Basic realm="alcs-db: any name, and the token as password"'
            await reply(scope, receive, send_with_headers)
        else:
            await self.app(scope, receive_within_limit, send_with_headers)
