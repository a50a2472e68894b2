"""What each view of the page shows. These run in a worker, which holds the store."""

from dataclasses import asdict
from typing import Any

from starlette.responses import JSONResponse

from alcs_db.analysis.comparison import compare
from alcs_db.analysis.listing import list_rules
from alcs_db.analysis.maze_view import maze_cells
from alcs_db.analysis.prediction import predict
from alcs_db.compaction.previews import removals
from alcs_db.environments.catalogue import environment
from alcs_db.environments.shipped import is_own
from alcs_db.formats.row_files import plain_records
from alcs_db.learners.metrics import LEGEND
from alcs_db.rows import Rows
from alcs_db.service.compaction_options import Options
from alcs_db.service.paging import Paging, whole
from alcs_db.store.local import LocalStore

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
    "SELECT label, source, method, rules, reliable, knowledge, specificity, ep_error, steps, frozen_steps, reward, "
    "frozen_reward FROM populations WHERE run = ? ORDER BY population_id"
)
_CURVES = (
    "SELECT name, list(trial ORDER BY trial) AS trials, list(value ORDER BY trial) AS values FROM metrics "
    "WHERE run = ? AND label IS NULL AND name NOT IN ('total_steps', 'updates') GROUP BY name ORDER BY name"
)
_SCHEMA = (
    "SELECT view_name AS name, list(column_name ORDER BY column_index) AS columns FROM duckdb_views() AS v "
    "JOIN duckdb_columns() ON table_oid = view_oid WHERE NOT v.internal GROUP BY view_name ORDER BY view_name"
)


def overview(store: LocalStore, limits: dict[str, Any]) -> JSONResponse:
    return JSONResponse({"name": store.path.name, **limits, "views": plain_records(store.sql(_SCHEMA))})


def runs(store: LocalStore, paging: Paging, filters: dict[str, Any]) -> JSONResponse:
    found = Rows(store.runs(**filters).arrow[::-1])
    return JSONResponse({"runs": paging.of(found), "facets": store.sql(_FACETS)[0], "legend": LEGEND})


def run(store: LocalStore, name: str) -> JSONResponse:
    record = store.run(name).model_dump(mode="json", exclude={"process"})
    return JSONResponse(
        {
            "run": record | store.sql("SELECT trials, planned_trials FROM runs WHERE run = ?", [name])[0],
            "populations": whole(store.sql(_POPULATIONS, [name])),
            "curves": plain_records(store.sql(_CURVES, [name])),
            "legend": LEGEND,
        }
    )


def population(
    store: LocalStore, reference: str, paging: Paging, actions: str | None, reliable: bool, at: str | None
) -> JSONResponse:
    row = store.one(reference)
    rules = store.population(f"{row['run']}:{row['label']}")
    place = environment(rules.environment) if rules.environment and is_own(rules.environment) else None
    answer = {"population": plain_records(Rows.of([row]))[0], "action_names": rules.action_names, "legend": LEGEND}
    if place and place.grid:
        answer["maze"] = {"grid": place.grid, "cells": [asdict(cell) for cell in maze_cells(rules, place)]}
    if at:
        prediction = predict(rules, at)
        answer["prediction"] = {"summary": prediction.summary, "outcomes": whole(prediction.outcomes)}
        rules = rules.keep(prediction.rules["rule_no"])
    return JSONResponse(answer | {"rules": paging.of(list_rules(rules, reliable=reliable), actions=actions)})


def removed_rules(
    store: LocalStore, reference: str, paging: Paging, preview: Options | None, reason: str | None, read_only: bool
) -> JSONResponse:
    row = store.one(reference)
    request = preview.request().suited_to(row) if preview else None
    before, knowledge, rows = removals(store, row, request)
    reasons = rows.arrow["reason"].value_counts().to_pylist()
    return JSONResponse(
        {
            "run": row["run"],
            "method": request.method.name if request else row["method"],
            "label": request.label_for(row) if request else row["label"],
            "before": before,
            "knowledge": knowledge,
            "reasons": {entry["values"]: entry["counts"] for entry in reasons},
            "removed": paging.of(rows, reason=reason),
            "read_only": read_only,
        }
    )


def comparison(store: LocalStore, a: str, b: str, paging: Paging, relation: str | None) -> JSONResponse:
    found = compare(store, a, b, play=False)
    return JSONResponse(
        {
            "overview": whole(found.overview),
            "policy": whole(found.policy.head(200)),
            "transitions": whole(found.transitions.head(200)),
            "relations": sorted(set(found.rules["relation"])),
            "rules": paging.of(found.rules, relation=relation),
        }
    )
