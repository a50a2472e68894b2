"""Deleting and annotating, inside one transaction that the caller holds."""

import json
from collections.abc import Sequence

from alcs_db.errors import ConflictError, InputError, unknown
from alcs_db.store.columns import TABLE_OF_POPULATION_PART, TABLE_OF_RUN_PART
from alcs_db.store.locking import Connection
from alcs_db.store.reading import Row, fetch_dicts, run_rows
from alcs_db.store.records import Placement, split_reference
from alcs_db.store.scripts import script
from alcs_db.store.selectors import check_new_tags

_METHODS_THAT_NEED_NO_ENVIRONMENT = ("cracs", "merge")


def _run_ids(connection: Connection, names: Sequence[str]) -> list[int]:
    return [row["run_id"] for row in run_rows(connection, names)]


def _origins_of_populations(connection: Connection, run_ids: Sequence[int]) -> list[Row]:
    return fetch_dicts(connection, script("store/population_origins"), {"runs": run_ids})


def _populations_to_delete(connection: Connection, references: Sequence[str]) -> list[int]:
    """The ids of the populations that are named, or whose runs are. None may be the source of one that stays."""
    run_ids = _run_ids(connection, [split_reference(reference)[0] for reference in references])
    populations = {row["reference"]: row for row in _origins_of_populations(connection, run_ids)}
    for reference in references:
        if ":" not in reference:
            continue
        if reference not in populations:
            raise unknown("population", reference, populations)
        row = populations[reference]
        if row["source_id"] is None and not row["is_added_policy"]:
            raise InputError(
                f"{reference} is no compaction or policy, so it goes only with its whole run, {row['run']}."
            )
    named = set(references)
    ids = {row["population_id"] for row in populations.values() if row["run"] in named or row["reference"] in named}
    for reference, row in populations.items():
        if row["source_id"] in ids and row["population_id"] not in ids:
            raise ConflictError(f"{reference} was made from what you are deleting. Name it too.")
    return sorted(ids)


def delete(connection: Connection, references: Sequence[str]) -> None:
    """Delete the runs and the single populations that the `references` name."""
    population_ids = _populations_to_delete(connection, references)
    run_ids = _run_ids(connection, [reference for reference in references if ":" not in reference])
    connection.execute(script("store/delete_metrics_of_populations"), {"populations": population_ids})
    for table in (*TABLE_OF_POPULATION_PART.values(), "verdict", "population"):
        connection.execute(
            f"DELETE FROM {table} WHERE population_id IN (SELECT unnest(?::INTEGER[]))", [population_ids]
        )
    for table in (*TABLE_OF_RUN_PART.values(), "run"):
        connection.execute(f"DELETE FROM {table} WHERE run_id IN (SELECT unnest(?::INTEGER[]))", [run_ids])


def annotate(
    connection: Connection, names: Sequence[str], add: Sequence[str], remove: Sequence[str], note: str | None
) -> None:
    """Add and remove tags of the runs, and replace their note unless `note` is None."""
    values = {"runs": _run_ids(connection, names), "add": check_new_tags(add), "remove": list(remove), "note": note}
    connection.execute(script("store/annotate"), values)


def _check_nothing_rests_on_environment(connection: Connection, run_id: int) -> None:
    for row in _origins_of_populations(connection, [run_id]):
        if row["is_added_policy"] or row["method"] not in (None, *_METHODS_THAT_NEED_NO_ENVIRONMENT):
            raise ConflictError(f"{row['reference']} may hold for the present environment alone. Delete it first.")


def set_environment(connection: Connection, names: Sequence[str], placement: Placement) -> None:
    """Give imported runs an environment, and delete the metrics that were measured in their last one."""
    document = placement.environment.document()
    for run in run_rows(connection, names):
        if json.loads(run["environment"] or "null") == document:
            continue
        if run["trials"] is not None:
            raise InputError(f"{run['name']} was trained here, so its environment is a matter of record.")
        if run["environment"] is not None:
            _check_nothing_rests_on_environment(connection, run["run_id"])
        connection.execute("DELETE FROM metric WHERE run_id = ? AND label IS NOT NULL", [run["run_id"]])
        connection.execute(
            "UPDATE run SET environment = ?, attribute_names = ?, action_names = ? WHERE run_id = ?",
            [json.dumps(document), placement.attribute_names, placement.action_names, run["run_id"]],
        )
