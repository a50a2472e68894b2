"""The routes behind the page, one for each view. Each opens the store's file once."""

from dataclasses import asdict
from typing import Annotated, Any

from fastapi import APIRouter, Depends

from alcs_db.analysis.comparison import compare
from alcs_db.analysis.listing import list_rules
from alcs_db.analysis.maze_view import maze_cells
from alcs_db.analysis.prediction import predict
from alcs_db.compaction.options import Options
from alcs_db.compaction.previews import removals
from alcs_db.environments.catalogue import environment, is_own
from alcs_db.rules.row_files import plain_records
from alcs_db.rules.rows import Rows
from alcs_db.service.context import Served
from alcs_db.service.paging import Paged, whole

router = APIRouter(prefix="/api", tags=["page"])
Json = dict[str, Any]

_FACETS = """
    SELECT
        count(*) AS runs,
        list_sort(list_distinct(list(learner))) AS learner,
        list_sort(list_distinct(list(environment))) AS environment,
        list_sort(list_distinct(list(experiment))) AS experiment,
        list_sort(list_distinct(flatten(list(tags)))) AS tag
    FROM runs
"""
_POPULATIONS = (
    "SELECT label, source, rules, reliable, knowledge, specificity, ep_error, steps FROM populations "
    "WHERE run = ? ORDER BY population_id"
)
_CURVES = (
    "SELECT name, list(trial ORDER BY trial) AS trials, list(value ORDER BY trial) AS values FROM metrics "
    "WHERE run = ? AND label IS NULL GROUP BY name ORDER BY name"
)
_SCHEMA = (
    "SELECT view_name AS name, list(column_name ORDER BY column_index) AS columns FROM duckdb_views() AS v "
    "JOIN duckdb_columns() ON table_oid = view_oid WHERE NOT v.internal GROUP BY view_name ORDER BY view_name"
)


@router.get("/store")
def store(served: Served) -> Json:
    """The store's name and limits, and its views with their columns."""
    limits = served.settings.model_dump(exclude={"host", "port", "token"})
    return {"name": served.store.path.name, **limits, "views": plain_records(served.store.sql(_SCHEMA))}


@router.get("/runs")
def runs(
    served: Served,
    paging: Paged,
    learner: str | None = None,
    environment: str | None = None,
    experiment: str | None = None,
    tag: str | None = None,
) -> Json:
    """A page of runs, newest first, and the values that they can be filtered by."""
    with served.store.connection():
        found = served.store.runs(learner=learner, environment=environment, experiment=experiment, tags=tag or ())
        facets = served.store.sql(_FACETS)[0]
    return {"runs": paging.of(Rows(found.arrow[::-1])), "facets": facets}


@router.get("/run")
def run(name: str, served: Served) -> Json:
    """A run's record, its populations and its learning curves."""
    with served.store.connection():
        return {
            "run": served.store.run(name).model_dump(mode="json"),
            "populations": whole(served.store.sql(_POPULATIONS, [name])),
            "curves": plain_records(served.store.sql(_CURVES, [name])),
        }


@router.get("/population")
def population(
    reference: str,
    served: Served,
    paging: Paged,
    actions: str | None = None,
    reliable: bool = False,
    at: str | None = None,
) -> Json:
    """A page of rules, and the maze. With `at`, a perception or a cell, what matches and is predicted there."""
    with served.store.connection():
        row = served.store.one(reference)
        rules = served.store.population(f"{row['run']}:{row['label']}")
    place = environment(rules.environment) if rules.environment and is_own(rules.environment) else None
    answer: Json = {"population": plain_records(Rows.of([row]))[0], "action_names": rules.action_names}
    if place and place.grid:
        answer["maze"] = {"grid": place.grid, "cells": [asdict(cell) for cell in maze_cells(rules, place)]}
    if at:
        prediction = predict(rules, at)
        answer["prediction"] = {"summary": prediction.summary, "outcomes": whole(prediction.outcomes)}
        rules = rules.keep(prediction.rules["rule_no"])
    return answer | {"rules": paging.of(list_rules(rules, reliable=reliable), actions=actions)}


@router.get("/removals")
def removed_rules(
    reference: str,
    served: Served,
    paging: Paged,
    options: Annotated[Options, Depends()],
    reason: str | None = None,
    preview: bool = False,
) -> Json:
    """What a stored compaction removed; or, with `preview`, what compacting this population would remove."""
    with served.store.connection():
        row = served.store.one(reference)
        before, rows = removals(served.store, row, options if preview else None)
    reasons = rows.arrow["reason"].value_counts().to_pylist()
    return {
        "run": row["run"],
        "method": options.method_for(row) if preview else row["method"],
        "label": options.label_for(row) if preview else row["label"],
        "before": before,
        "reasons": {entry["values"]: entry["counts"] for entry in reasons},
        "removed": paging.of(rows, reason=reason),
        "read_only": served.settings.read_only,
    }


@router.get("/compare")
def comparison(a: str, b: str, served: Served, paging: Paged, relation: str | None = None) -> Json:
    """Two populations side by side, with a page of their rules."""
    with served.store.connection():
        found = compare(served.store, a, b)
    return {
        "overview": whole(found.overview),
        "policy": whole(found.policy.head(200)),
        "transitions": whole(found.transitions.head(200)),
        "relations": sorted(set(found.rules["relation"])),
        "rules": paging.of(found.rules, relation=relation),
    }
