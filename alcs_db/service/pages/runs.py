"""The store, its runs, and one run."""

from collections.abc import Mapping
from typing import Any

from alcs_db.exact import exact_text, number_text
from alcs_db.formats.row_files import plain_records
from alcs_db.metrics.names import FROZEN, LEGEND, PAPERS, PRECISION, RANDOM_PLAY
from alcs_db.rows import Rows
from alcs_db.service.pages.paging import Paging, Reply, whole
from alcs_db.store.local import LocalStore
from alcs_db.store.records import FINAL, Run

_FACETS = """
    SELECT
        count(*) AS runs,
        list_sort(list_distinct(list(learner))) AS learner,
        list_sort(list_distinct(list(environment))) AS environment,
        list_sort(list_distinct(list(experiment))) AS experiment,
        list_sort(list_distinct(flatten(list(tags)))) AS tag
    FROM runs
"""
_POPULATIONS = ["label", "source", "method", "rules", "reliable", "knowledge", "accuracy", "specificity", "ep_error"]
_POPULATIONS += [*FROZEN, *PAPERS, "unmet"]
_PRECISION_OF_FINALS = f"SELECT run, {', '.join(PRECISION)} FROM populations WHERE label = ? AND run IN ?::VARCHAR[]"
_SCHEMA = (
    "SELECT view_name AS name, list(column_name ORDER BY column_index) AS columns FROM duckdb_views() AS v "
    "JOIN duckdb_columns() ON table_oid = view_oid WHERE NOT v.internal GROUP BY view_name ORDER BY view_name"
)


def exactly(values: Mapping[str, Any]) -> dict[str, str]:
    """As text, since a browser would round long numbers."""
    return {name: exact_text(value) for name, value in values.items() if value is not None}


def overview(store: LocalStore, limits: dict[str, Any]) -> Reply:
    return {"name": store.path.name, **limits, "views": plain_records(store.sql(_SCHEMA))}


def listing(store: LocalStore, paging: Paging, filters: dict[str, Any]) -> Reply:
    page = paging.of(Rows(store.runs(**filters).arrow[::-1]))
    finals = store.sql(_PRECISION_OF_FINALS, [FINAL, [row["run"] for row in page["rows"]]])
    precision = {final["run"]: final for final in finals}
    rows = [row | precision.get(row["run"], {}) for row in page["rows"]]
    return {"runs": page | {"rows": rows}, "facets": store.sql(_FACETS)[0], "legend": LEGEND}


def _environment(run: Run) -> Reply | None:
    if not (spec := run.environment):
        return None
    given = spec.model_dump(exclude_defaults=True)  # which withholds secrets
    facts = {
        name: given.get(name)
        for name in ("id", "slip", "max_steps", "action_mask", "phenotypes", "resolution", "split")
    }
    facts |= {"logged steps": spec.log.steps, "share held out": spec.log.holdout} if spec.log else {}
    names, cuts = list(spec.log.binned if spec.log else run.attribute_names or ()), spec.bins or []
    if len(names) != len(cuts):  # only some attributes are cut, and the record does not say which
        names = [f"real value {number}" for number in range(1, len(cuts) + 1)]
    return {
        "facts": exactly(
            facts | {"attributes": ", ".join(run.attribute_names or ()), "actions": ", ".join(run.action_names or ())}
        ),
        "arguments": exactly(given.get("args", {})),
        "bins": {name: ", ".join(map(number_text, own)) or "one bin" for name, own in zip(names, cuts, strict=True)},
    }


def run(store: LocalStore, name: str) -> Reply:
    record, held = store.run(name), store.populations_of(name)
    final = next((row for row in held if row["label"] == FINAL), dict[str, Any]())
    figures = store.sql("SELECT trials, planned_trials FROM runs WHERE run = ?", [name])[0]
    parameters = dict(record.parameters)
    if isinstance(other := parameters.get("other"), dict):
        parameters = {key: value for key, value in parameters.items() if key != "other"} | other
    return {
        "run": record.model_dump(mode="json", exclude={"process"})
        | figures
        | {one: final.get(one) for one in (*FROZEN, *RANDOM_PLAY)},
        "environment": _environment(record),
        "parameters": exactly(parameters),
        "schedule": record.schedule.summary() if record.schedule else {},
        "populations": whole(Rows(held.arrow.select(_POPULATIONS))),
        "legend": LEGEND,
    }
