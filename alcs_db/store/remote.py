"""A store behind `alcs serve`."""

import io
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any

import httpx
import pyarrow as pa

from alcs_db import errors
from alcs_db.errors import InputError, StoreError, StoreUnavailableError
from alcs_db.rules.arrow_stream import MEDIA_TYPE
from alcs_db.rules.disk import naming
from alcs_db.rules.rows import Rows
from alcs_db.store.base import Store, Values, listed
from alcs_db.store.bundle import bundle_bytes, read_bundle
from alcs_db.store.records import RunRecord

CUT_HEADER = "X-Alcs-Cut"

_PAUSES = (0.5, 2.0, 5.0)  # seconds before each retry
_TIMEOUT = httpx.Timeout(600, connect=5)
_ERRORS = {
    kind.__name__: kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, Exception)
}


class RemoteStore(Store):
    def __init__(self, url: str, token: str | None = None) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise InputError(f"The store's URL cannot be read: {error}") from None
        if address.userinfo or address.query:
            raise InputError("A store's URL is just http://HOST:PORT. Put its token in ALCS_TOKEN.")
        if token and not (token.isascii() and token.isprintable()):
            raise InputError("A token has only printable ASCII characters.")
        self.url = str(address.copy_with(fragment=None)).rstrip("/")
        headers = {"Accept": MEDIA_TYPE} | ({"Authorization": f"Bearer {token.strip()}"} if token else {})
        self._client = httpx.Client(base_url=f"{self.url}/api/", headers=headers, timeout=_TIMEOUT)

    def __str__(self) -> str:
        return self.url

    def _answer(self, response: httpx.Response) -> httpx.Response:
        if response.is_success and "X-Alcs-Version" in response.headers:
            return response
        try:
            problem = response.json()
            error = _ERRORS[problem["kind"]](problem["error"])
        except (ValueError, KeyError, TypeError):
            kind = StoreUnavailableError if response.is_server_error else StoreError
            error = kind(f"{self.url} does not answer as an alcs-db server (HTTP {response.status_code}).")
        raise error

    def _post(self, route: str, body: bytes | Mapping[str, Any], repeatable: bool = True) -> httpx.Response:
        """A request that can safely arrive twice is sent again if its reply is lost."""
        content = body if isinstance(body, bytes) else json.dumps(body, default=str).encode()
        headers = {"Content-Type": "application/zip" if isinstance(body, bytes) else "application/json"}
        pauses = list(_PAUSES if repeatable else ())
        while True:
            try:
                return self._answer(self._client.post(route, content=content, headers=headers))
            except httpx.TransportError as error:
                if not pauses or isinstance(error, httpx.UnsupportedProtocol):
                    raise StoreUnavailableError(f"Cannot reach the store at {self.url}: {error}.") from None
            time.sleep(pauses.pop(0))

    def _rows(self, route: str, body: Mapping[str, Any]) -> Rows:
        response = self._post(route, body)
        return Rows(pa.ipc.open_stream(response.content).read_all(), response.headers.get(CUT_HEADER))

    def sql(self, query: str, parameters: Values = None, *, allow_cut: bool = False) -> Rows:
        rows = self._rows("sql", {"query": query, "parameters": parameters})
        if rows.cut and not allow_cut:
            raise InputError(f"{rows.cut} Narrow the query, or raise the limit.")
        return rows

    def read(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> list[RunRecord]:
        content = self._post("read", {"runs": listed(runs), "labels": labels}).content
        with naming(f"The reply of {self.url}"):
            [records] = read_bundle(io.BytesIO(content))
        return records

    def write(self, records: Sequence[RunRecord]) -> int:
        return int(self._post("write", bundle_bytes(records)).json()["added"])

    def delete(self, runs: str | Sequence[str]) -> None:
        self._post("delete", {"runs": listed(runs)}, repeatable=False)

    def annotate(
        self,
        runs: str | Sequence[str],
        *,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        note: str | None = None,
    ) -> None:
        tags = {"add_tags": listed(add_tags), "remove_tags": listed(remove_tags)}
        self._post("annotate", {"runs": listed(runs), "note": note, **tags})

    def compact(self, populations: Sequence[str] | None, dry_run: bool, options: Mapping[str, Any]) -> Rows:
        """What `alcs_db.compact` calls, so that the work is done beside the data."""
        return self._rows("compact", {"populations": populations, "dry_run": dry_run, "options": options})
