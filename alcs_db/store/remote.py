"""A store behind `alcs serve`."""

import io
import ipaddress
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import httpx
import pyarrow as pa

from alcs_db import errors
from alcs_db.errors import InputError, StoreError, StoreUnavailableError, naming
from alcs_db.formats.arrow import MEDIA_TYPE
from alcs_db.rows import Rows
from alcs_db.store.base import Store, Values, batches, name_list
from alcs_db.store.bundle import bundle_bytes, read_bundle
from alcs_db.store.records import Compaction, Placement, RunRecord, Snapshot
from alcs_db.store.scripts import script

CUT_HEADER = "X-Alcs-Cut"  # says why a result lacks some of its rows
VERSION_HEADER = "X-Alcs-Version"  # on every reply of a server, which tells it from a proxy's

_PAUSES = (0.5, 2.0, 5.0)  # seconds before each retry
_GATEWAY_ERRORS = (502, 503, 504)
_RULES_PER_REQUEST = 200_000
_TIMEOUT = httpx.Timeout(600, connect=5)
_ERROR_NAMED = {
    kind.__name__: kind for kind in vars(errors).values() if isinstance(kind, type) and issubclass(kind, Exception)
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class RemoteStore(Store):
    """A store that is reached over HTTP. Each call is one request, or a few for a large run."""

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
        headers = {"Accept": MEDIA_TYPE}
        if token:
            headers["Authorization"] = f"Bearer {token.strip()}"
        # A proxy cannot reach this machine's loopback, and must not see its token. A transport of our own uses none.
        host = address.host.rstrip(".")
        is_local = is_loopback(host) or host in ("0.0.0.0", "::") or host.endswith(".localhost")
        try:
            transport = httpx.HTTPTransport() if is_local else None
            self._client = httpx.Client(
                base_url=f"{self.url}/api/", headers=headers, timeout=_TIMEOUT, transport=transport
            )
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            raise InputError(f"The proxy or certificates that your environment names cannot be used: {error}") from None

    def __str__(self) -> str:
        return self.url

    def _checked(self, response: httpx.Response) -> httpx.Response:
        """The response if it is a success. Otherwise the server's error is raised here, as the same type."""
        if response.is_success and VERSION_HEADER in response.headers:
            return response
        try:
            problem = response.json()
            error = _ERROR_NAMED[problem["kind"]](problem["error"])
        except (ValueError, KeyError, TypeError):
            kind = StoreUnavailableError if response.is_server_error else StoreError
            error = kind(f"{self.url} does not answer as an alcs-db server (HTTP {response.status_code}).")
        raise error

    def _post(
        self,
        route: str,
        body: bytes | Mapping[str, Any],
        repeatable: bool = True,
        query: Mapping[str, Any] | None = None,
    ) -> httpx.Response:
        """Send a request. One that is `repeatable` can safely arrive twice, and is sent again if its reply is lost."""
        content = body if isinstance(body, bytes) else json.dumps(body, default=str).encode()
        headers = {"Content-Type": "application/zip" if isinstance(body, bytes) else "application/json"}
        pauses = list(_PAUSES if repeatable else ())
        while True:
            try:
                response = self._client.post(route, content=content, params=query, headers=headers)
                from_a_proxy = response.status_code in _GATEWAY_ERRORS and VERSION_HEADER not in response.headers
                if not (from_a_proxy and pauses):
                    return self._checked(response)
            except httpx.TransportError as error:
                if not pauses or isinstance(error, httpx.UnsupportedProtocol):
                    raise StoreUnavailableError(f"Cannot reach the store at {self.url}: {error}.") from None
            time.sleep(pauses.pop(0))

    def _rows(self, route: str, body: Mapping[str, Any]) -> Rows:
        response = self._post(route, body)
        return Rows(pa.ipc.open_stream(response.content).read_all(), response.headers.get(CUT_HEADER))

    def _answer(self, query: str, parameters: Values, allow_cut: bool = False) -> Rows:
        rows = self._rows("sql", {"query": query, "parameters": parameters})
        if rows.cut and not allow_cut:
            raise InputError(f"{rows.cut} Narrow the query, or raise the limit.")
        return rows

    def _read(
        self, runs: Sequence[str], labels: Sequence[str] | None, with_run_tables: bool = False
    ) -> list[RunRecord]:
        content = self._post("read", {"runs": runs, "labels": labels, "figures": with_run_tables}).content
        with naming(f"The reply of {self.url}"):
            [records] = read_bundle(io.BytesIO(content))
        return records

    def _read_in_pieces(self, name: str, populations: Sequence[Mapping[str, Any]]) -> RunRecord:
        """A whole run, by one request for its own tables and one for each batch of its `populations`."""
        [record] = self._read([name], [], with_run_tables=True)
        entries: dict[str, Snapshot | Compaction] = {}
        labels = [row["label"] for row in populations]
        for batch in batches(labels, [row["rules"] for row in populations], _RULES_PER_REQUEST):
            entries |= dict(self._read([name], batch)[0].populations)
        return replace(record, populations={label: entries[label] for label in labels})

    def read(self, runs: Sequence[str], labels: Sequence[str] | None = None) -> list[RunRecord]:
        names = name_list(runs)
        if labels is None:
            sizes = self.sql(script("store/sizes_of_runs"), {"runs": names})
            populations_of = dict(zip(sizes["run"], sizes["populations"], strict=True))
            rules = sum(row["rules"] for populations in populations_of.values() for row in populations)
            if rules > _RULES_PER_REQUEST:
                return [self._read_in_pieces(name, populations_of.get(name, [])) for name in names]
        return self._read(names, labels)

    def write(self, records: Sequence[RunRecord], *, create: bool = True) -> int:
        return int(self._post("write", bundle_bytes(records), query={"create": create}).json()["added"])

    def delete(self, runs: str | Sequence[str]) -> None:
        self._post("delete", {"runs": name_list(runs)}, repeatable=False)

    def annotate(
        self,
        runs: str | Sequence[str],
        *,
        add_tags: Sequence[str] = (),
        remove_tags: Sequence[str] = (),
        note: str | None = None,
        placement: Placement | None = None,
    ) -> None:
        tags = {"add_tags": name_list(add_tags), "remove_tags": name_list(remove_tags)}
        self._post(
            "annotate",
            {"runs": name_list(runs), "note": note, "placement": placement and placement.model_dump(), **tags},
        )

    def compact(self, populations: Sequence[str], dry_run: bool, options: Mapping[str, Any]) -> Rows:
        """Have the server compact the `populations`, so that the work is done beside the data."""
        return self._rows("compact", {"populations": populations, "dry_run": dry_run, "options": options})
