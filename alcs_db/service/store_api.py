"""The routes that a remote store calls."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from alcs_db.service import store_jobs
from alcs_db.service.compaction_options import Options
from alcs_db.service.context import WRITES, Served, Upload, check_writable
from alcs_db.service.locked_sql import LimitedQuery, locked_connection
from alcs_db.store.records import Placement

router = APIRouter(prefix="/api", tags=["store"])


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Query(_Strict):
    query: str = Field(max_length=1_000_000, examples=["FROM runs LIMIT 5"])
    parameters: dict[str, Any] | list[Any] | None = Field(None, description="Values for $name or ?.")
    limit: int | None = Field(None, ge=1, description="Fewer rows than the server's limit.")
    sort: int | None = Field(None, ge=1, le=10_000, description="The column to sort the result by, from 1.")
    descending: bool = False
    as_text: bool = Field(False, description="In JSON, every value as its exact text, and `numeric` for each column.")


class Runs(_Strict):
    runs: list[str]


class Wanted(Runs):
    labels: list[str] | None = Field(None, description="Only these populations. Default: whole runs.")
    figures: bool = Field(False, description="Metrics and transitions, even with labels.")


class Annotation(Runs):
    add_tags: list[str] = Field(default_factory=list)
    remove_tags: list[str] = Field(default_factory=list)
    note: str | None = None
    placement: Placement | None = None


class Compacting(_Strict):
    populations: list[str] | None = Field(description="Each RUN:LABEL; null for all.")
    dry_run: bool = False
    options: Options = Field(default_factory=Options)


@router.post("/sql")
def sql(asked: Query, served: Served) -> Response:
    """Run one SELECT. The answer is JSON, or CSV or an Arrow stream by the Accept header."""
    most_rows, name_of_limit = served.settings.max_rows, "this server's limit (--max-rows)"
    if asked.limit and asked.limit < most_rows:
        most_rows, name_of_limit = asked.limit, "the limit asked for"
    order = f"#{asked.sort} {'DESC' if asked.descending else 'ASC'}" if asked.sort else None
    query = LimitedQuery(asked.query, asked.parameters, order, most_rows, name_of_limit)
    return served.run_within_limits(store_jobs.sql, query, served.accepts, asked.as_text, opener=locked_connection)


@router.post("/compact")
def compact_populations(asked: Compacting, served: Served) -> Response:
    """Compact on the server, and give a row about each population."""
    if not asked.dry_run:
        check_writable(served)
    reply, records = served.run_within_limits(
        store_jobs.compact, served.accepts, asked.populations, asked.dry_run, asked.options
    )
    if records:
        served.writes.write(records, create=False)
    return reply


@router.post("/read", response_class=Response)
def read(wanted: Wanted, served: Served) -> Response:
    """Runs as a ZIP file of Arrow tables, laid out as an archive is."""
    return served.run_within_limits(store_jobs.read, wanted.runs, wanted.labels, wanted.figures)


@router.post("/write", dependencies=WRITES)
def write(content: Upload, served: Served, create: bool = True) -> dict[str, int]:
    """Store what /api/read gives, all or nothing. Sending it twice stores it once."""
    records = served.run_within_limits(store_jobs.uploaded_records, content, opener=None)
    return {"added": served.writes.write(records, create)}


@router.post("/delete", dependencies=WRITES, status_code=204)
def delete(wanted: Runs, served: Served) -> None:
    """Delete whole runs, or compactions named as RUN:LABEL."""
    served.store.delete(wanted.runs)


@router.post("/annotate", dependencies=WRITES, status_code=204)
def annotate(change: Annotation, served: Served) -> None:
    """Change tags, and replace the note or an imported run's environment if one is given."""
    served.store.annotate(**dict(change))


@router.get("/export")
def export(population: str, served: Served) -> Response:
    """One population in the JSON form."""
    return served.run_within_limits(store_jobs.export, population)


@router.post("/import", dependencies=WRITES)
def import_population(name: str, content: Upload, served: Served) -> dict[str, int]:
    """Store the body, a population in the JSON form, as a new run. No other form is read here."""
    records = served.run_within_limits(store_jobs.uploaded_population, name, content, opener=None)
    return {"added": served.writes.write(records, create=True)}
