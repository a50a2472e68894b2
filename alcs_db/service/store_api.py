"""The routes that a remote store calls. Each is one call of the local store."""

import io
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from alcs_db.compaction.compacting import compact
from alcs_db.compaction.options import Options
from alcs_db.rules.disk import as_text, naming, parse_json
from alcs_db.rules.json_form import from_document, to_document
from alcs_db.service.context import Served
from alcs_db.service.replies import rows_reply
from alcs_db.store.bundle import bundle_bytes, read_bundle
from alcs_db.store.importing import completed, imported_run
from alcs_db.store.records import FINAL

router = APIRouter(prefix="/api", tags=["store"])


def _writable(served: Served) -> None:
    if served.settings.read_only:
        raise HTTPException(403, "This store is published read-only.")


async def _body(request: Request) -> bytes:
    return await request.body()


_WRITES = [Depends(_writable)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Query(_Strict):
    query: str = Field(max_length=1_000_000, examples=["FROM runs LIMIT 5"])
    parameters: dict[str, Any] | list[Any] | None = Field(None, description="Values for $name or ?.")
    limit: int | None = Field(None, ge=1, description="Fewer rows than the server's limit.")


class Runs(_Strict):
    runs: list[str]


class Wanted(Runs):
    labels: list[str] | None = Field(None, description="Only these populations. Default: whole runs.")


class Annotation(Runs):
    add_tags: list[str] = Field(default_factory=list)
    remove_tags: list[str] = Field(default_factory=list)
    note: str | None = None


class Compacting(_Strict):
    populations: list[str] | None = Field(description="Each RUN:LABEL; null for all.")
    dry_run: bool = False
    options: Options = Field(default_factory=Options)


@router.post("/sql")
def sql(asked: Query, request: Request, served: Served) -> Response:
    """Run one SELECT. The answer is JSON, or CSV or an Arrow stream by the Accept header."""
    return rows_reply(served.sandbox.query(asked.query, asked.parameters, asked.limit), request)


@router.post("/compact")
def compact_populations(asked: Compacting, request: Request, served: Served) -> Response:
    """Compact on the server, and give a row about each population."""
    if not asked.dry_run:
        _writable(served)
    rows = compact(served.store, asked.populations, dry_run=asked.dry_run, **asked.options.model_dump())
    return rows_reply(rows, request)


@router.post("/read", response_class=Response)
def read(wanted: Wanted, served: Served) -> Response:
    """Runs as a ZIP file of Arrow tables, laid out as an archive is."""
    return Response(bundle_bytes(served.store.read(wanted.runs, wanted.labels)), media_type="application/zip")


@router.post("/write", dependencies=_WRITES)
def write(content: Annotated[bytes, Body(media_type="application/zip")], served: Served) -> dict[str, int]:
    """Store what /api/read gives, all or nothing. Sending it twice stores it once."""
    with naming("The upload"):
        [records] = read_bundle(io.BytesIO(content), upload=True)
    return {"added": served.store.write([replace(record, run=record.run.distrusted()) for record in records])}


@router.post("/delete", dependencies=_WRITES, status_code=204)
def delete(wanted: Runs, served: Served) -> None:
    """Delete whole runs."""
    served.store.delete(wanted.runs)


@router.post("/annotate", dependencies=_WRITES, status_code=204)
def annotate(change: Annotation, served: Served) -> None:
    """Change tags, and replace the note if one is given."""
    served.store.annotate(**change.model_dump())


@router.get("/export")
def export(population: str, served: Served) -> dict[str, Any]:
    """One population in the JSON form."""
    return to_document(served.store.population(population))


@router.post("/import", dependencies=_WRITES)
def import_population(name: str, content: Annotated[bytes, Depends(_body)], served: Served) -> dict[str, int]:
    """Store the body, a population in the JSON form, as a new run. No other form is read here."""
    with naming("The upload"):
        population = completed(from_document(parse_json(as_text(content))), None, None, None)
    return {"added": served.store.write([imported_run(name, {FINAL: population}, origin=None)])}
