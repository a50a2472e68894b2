"""The store, its runs, and one run."""

from collections.abc import Mapping
from typing import Any

from alcs_db.exact import exact_text, number_text
from alcs_db.formats.row_files import plain_records
from alcs_db.metrics.names import FROZEN, LEGEND, PAPERS, PRECISION, RANDOM_PLAY
from alcs_db.rows import Rows
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.service.pages.paging import Paging, Reply, whole
from alcs_db.store.local import LocalStore
from alcs_db.store.records import FINAL, Run
from alcs_db.store.scripts import script

_POPULATION_COLUMNS = [
    *("label", "source", "method", "rules", "reliable", "knowledge", "accuracy", "specificity", "ep_error"),
    *FROZEN,
    *PAPERS,
    "unmet",
]
_ENVIRONMENT_FACTS = ("id", "slip", "max_steps", "action_mask", "phenotypes", "resolution", "split")
_PRECISION_OF_FINALS = f"SELECT run, {', '.join(PRECISION)} FROM populations WHERE label = ? AND run IN ?::VARCHAR[]"


def exact_texts(values: Mapping[str, Any]) -> dict[str, str]:
    """The values that are set, as text, since a browser would round long numbers."""
    return {name: exact_text(value) for name, value in values.items() if value is not None}


def overview(store: LocalStore, limits: dict[str, Any]) -> Reply:
    return {"name": store.path.name, **limits, "views": plain_records(store.sql(script("pages/views")))}


def listing(store: LocalStore, paging: Paging, filters: dict[str, Any]) -> Reply:
    newest_first = Rows(store.runs(**filters).arrow[::-1])
    page = paging.of(newest_first)
    finals = store.sql(_PRECISION_OF_FINALS, [FINAL, [row["run"] for row in page["rows"]]])
    precision = {final["run"]: final for final in finals}
    rows = [row | precision.get(row["run"], {}) for row in page["rows"]]
    return {"runs": page | {"rows": rows}, "facets": store.sql(script("pages/filters_of_runs"))[0], "legend": LEGEND}


def _bins(run: Run, spec: EnvironmentSpec) -> dict[str, str]:
    """The edges at which each real value is cut, by the value's name."""
    bins = spec.bins or []
    names = list(spec.log.binned if spec.log else run.attribute_names or ())
    if len(names) != len(bins):  # Only some attributes are cut, and the record does not say which.
        names = [f"real value {number}" for number in range(1, len(bins) + 1)]
    return {name: ", ".join(map(number_text, edges)) or "one bin" for name, edges in zip(names, bins, strict=True)}


def _environment(run: Run) -> Reply | None:
    if not (spec := run.environment):
        return None
    options = spec.model_dump(exclude_defaults=True)  # This withholds secrets.
    facts = {name: options.get(name) for name in _ENVIRONMENT_FACTS}
    if spec.log:
        facts |= {"logged steps": spec.log.steps, "share held out": spec.log.holdout}
    facts |= {"attributes": ", ".join(run.attribute_names or ()), "actions": ", ".join(run.action_names or ())}
    return {"facts": exact_texts(facts), "arguments": exact_texts(options.get("args", {})), "bins": _bins(run, spec)}


def run(store: LocalStore, name: str) -> Reply:
    record = store.run(name)
    populations = store.populations_of(name)
    trials = store.sql("SELECT trials, planned_trials FROM runs WHERE run = ?", [name])[0]
    final: dict[str, Any] = next((row for row in populations if row["label"] == FINAL), {})
    play = {metric: final.get(metric) for metric in (*FROZEN, *RANDOM_PLAY)}
    parameters: dict[str, Any] = dict(record.parameters)
    if isinstance(parameters.get("other"), dict):  # These are another library's settings.
        parameters |= parameters.pop("other")
    return {
        "run": record.model_dump(mode="json", exclude={"process"}) | trials | play,
        "environment": _environment(record),
        "parameters": exact_texts(parameters),
        "schedule": record.schedule.summary() if record.schedule else {},
        "populations": whole(populations.select(*_POPULATION_COLUMNS)),
        "legend": LEGEND,
    }
