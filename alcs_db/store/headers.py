"""A run or a population as one row of its table, and back again. A store and an archive share these forms."""

import json
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from alcs_db.rules.parameters import recorded_learner
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import in_order
from alcs_db.store.columns import JSON, RUN_FIELDS
from alcs_db.store.records import Compaction, Run, Snapshot

_JSON_FIELDS = [field.name for field in RUN_FIELDS if field.type == JSON]


def run_row(run: Run) -> dict[str, Any]:
    """The run as a row of the `run` table, without the columns that the store adds."""
    row = dict(run)
    if run.environment:
        row["environment"] = run.environment.document()
    if run.schedule:
        row["schedule"] = run.schedule.model_dump(mode="json", exclude_defaults=True)
    return row | {name: json.dumps(row[name]) for name in _JSON_FIELDS if row[name] is not None}


def run_of_row(row: Mapping[str, Any]) -> Run:
    """The run that a row of the `run` table holds."""
    fields = {name: row[name] for name in Run.model_fields}
    return Run.checked(fields | {name: json.loads(fields[name]) for name in _JSON_FIELDS if fields[name]})


def snapshot_header(snapshot: Snapshot) -> dict[str, Any]:
    """The values that a snapshot gives its row of the `population` table."""
    population = snapshot.population
    return {
        "learner": population.kind.learner_name or population.learner,
        "parameters": json.dumps(dict(population.parameters)),
        "attributes": population.attributes,
        "time": population.time,
        "action_count": population.action_count,
        "trial": snapshot.trial,
        "checkpoint": snapshot.checkpoint and json.dumps(snapshot.checkpoint),
    }


def snapshot_of(run: Run, header: Mapping[str, Any], tables: Mapping[str, pa.Table]) -> Snapshot:
    """The snapshot that a row of the `population` table heads, given the `tables` of its rules and their parts."""
    population = Population(
        attributes=header["attributes"],
        **{name: in_order(table) for name, table in tables.items()},
        learner=header["learner"] and recorded_learner(header["learner"]),
        environment=run.environment,
        parameters=dict(json.loads(header["parameters"])),
        attribute_names=run.attribute_names,
        action_names=run.action_names,
        time=header["time"],
        action_count=header["action_count"],
    )
    return Snapshot(population, header["trial"], json.loads(header["checkpoint"] or "null"))


def compaction_header(compaction: Compaction) -> dict[str, Any]:
    """The values that a compaction gives its row of the `population` table."""
    return {"method": compaction.method, "settings": json.dumps(dict(compaction.settings))}


def compaction_of(source: str, header: Mapping[str, Any], verdicts: pa.Table) -> Compaction:
    """The compaction that a row of the `population` table heads, given its source's label and its verdicts."""
    return Compaction(source, header["method"], dict(json.loads(header["settings"])), in_order(verdicts))
