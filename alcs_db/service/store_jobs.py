"""The jobs that the routes hand to a worker. Each encodes its reply too, so that the limits cover that as well."""

import io
from collections.abc import Callable, Sequence
from typing import Any

from starlette.responses import JSONResponse, Response

from alcs_db.compaction.compacting import unwritten_compactions
from alcs_db.errors import naming
from alcs_db.exchange.importing import as_described_by_user, imported_run
from alcs_db.formats.disk import as_text
from alcs_db.formats.json_form import to_document
from alcs_db.formats.json_reading import from_json
from alcs_db.service.compaction_options import Options
from alcs_db.service.locked_sql import LimitedQuery, answer
from alcs_db.service.replies import rows_reply
from alcs_db.store.base import name_list
from alcs_db.store.bundle import bundle_bytes, read_bundle
from alcs_db.store.local import LocalStore
from alcs_db.store.locking import Connection
from alcs_db.store.reading import read_records
from alcs_db.store.records import FINAL
from alcs_db.store.writing import Prepared, prepare


def sql(connection: Connection, query: LimitedQuery, accepts: str, values_as_text: bool) -> Response:
    return rows_reply(answer(connection, query), accepts, values_as_text)


def compact(
    store: LocalStore, accepts: str, populations: Sequence[str] | None, dry_run: bool, options: Options
) -> tuple[Response, list[Prepared]]:
    """The reply about the compactions, and their records for the server to write."""
    rows, records = unwritten_compactions(store, populations, dry_run, options.request())
    return rows_reply(rows, accepts), prepare(records)


def read(store: LocalStore, runs: Sequence[str], labels: Sequence[str] | None, with_run_tables: bool) -> Response:
    with store.connection() as connection:
        records = read_records(connection, name_list(runs), labels, with_run_tables)
    return Response(bundle_bytes(records), media_type="application/zip")


def export(store: LocalStore, population: str) -> Response:
    return JSONResponse(to_document(store.population(population)))


def uploaded_records(content: bytes) -> list[Prepared]:
    """The records of an uploaded bundle, ready to be written."""
    with naming("The upload"):
        [records] = read_bundle(io.BytesIO(content), upload=True)  # which checks them
    return list(map(Prepared.of, records))


def uploaded_population(name: str, content: bytes) -> list[Prepared]:
    """A population that was uploaded in the JSON form, as a new run that is ready to be written."""
    with naming("The upload"):
        population = as_described_by_user(from_json(as_text(content)), None, None, None)
    return prepare([imported_run(name, {FINAL: population}, origin=None)])


def page_view(store: LocalStore, view: Callable[..., dict[str, Any]], *arguments: Any) -> Response:
    return JSONResponse(view(store, *arguments))
