"""Deleting and annotating, inside one transaction that the caller holds."""

import json
from collections.abc import Sequence

from alcs_db.errors import ConflictError, InputError, unknown
from alcs_db.store.locking import Connection
from alcs_db.store.reading import RUN_TABLE_OF, TABLE_OF, dicts, run_rows
from alcs_db.store.records import Placement, split_reference
from alcs_db.store.selectors import check_new_tags

_OF_RUNS = "run_id IN (SELECT unnest(?::INTEGER[]))"
_ADDED_POLICY = "(population.learner = 'policy' AND label <> 'final')"
_OF_POPULATIONS = "population_id IN (SELECT unnest(?::INTEGER[]))"


def _doomed_populations(connection: Connection, references: Sequence[str]) -> list[int]:
    names = [split_reference(reference)[0] for reference in references]
    rows = dicts(
        connection,
        f"SELECT population_id, source_id, name, name || ':' || label AS reference, {_ADDED_POLICY} AS added "
        f"FROM population JOIN run USING (run_id) WHERE {_OF_RUNS}",
        [[row["run_id"] for row in run_rows(connection, names)]],
    )
    by_reference = {row["reference"]: row for row in rows}
    for reference in (reference for reference in references if ":" in reference):
        if reference not in by_reference:
            raise unknown("population", reference, by_reference)
        if (row := by_reference[reference])["source_id"] is None and not row["added"]:
            raise InputError(
                f"{reference} is no compaction or policy, so it goes only with its whole run, {row['name']}."
            )
    wanted = set(references)
    doomed = {row["population_id"] for row in rows if {row["name"], row["reference"]} & wanted}
    for row in rows:
        if row["source_id"] in doomed and row["population_id"] not in doomed:
            raise ConflictError(f"{row['reference']} was made from what you are deleting. Name it too.")
    return sorted(doomed)


def delete(connection: Connection, references: Sequence[str]) -> None:
    populations = _doomed_populations(connection, references)
    runs = [row["run_id"] for row in run_rows(connection, [name for name in references if ":" not in name])]
    connection.execute(
        "DELETE FROM metric USING population AS p "
        f"WHERE metric.run_id = p.run_id AND metric.label = p.label AND {_OF_POPULATIONS}",
        [populations],
    )
    for table in (*TABLE_OF.values(), "verdict", "population"):
        connection.execute(f"DELETE FROM {table} WHERE {_OF_POPULATIONS}", [populations])
    for table in (*RUN_TABLE_OF.values(), "run"):
        connection.execute(f"DELETE FROM {table} WHERE {_OF_RUNS}", [runs])


def annotate(
    connection: Connection, names: Sequence[str], add: Sequence[str], remove: Sequence[str], note: str | None
) -> None:
    connection.execute(
        "UPDATE run SET note = nullif(coalesce($note, note), ''), "
        "tags = list_sort([tag FOR tag IN list_distinct(tags || $add::VARCHAR[]) IF tag NOT IN $remove::VARCHAR[]]) "
        "WHERE run_id IN (SELECT unnest($ids::INTEGER[]))",
        {
            "ids": [row["run_id"] for row in run_rows(connection, names)],
            "add": check_new_tags(add),
            "remove": list(remove),
            "note": note,
        },
    )


def place(connection: Connection, names: Sequence[str], placement: Placement) -> None:
    """What was measured in an earlier environment goes with it."""
    document = placement.environment.document()
    for row in run_rows(connection, names):
        if json.loads(row["environment"] or "null") == document:
            continue
        if row["trials"] is not None:
            raise InputError(f"{row['name']} was trained here, so its environment is a matter of record.")
        if row["environment"] is not None:
            local = f"method NOT IN ('cracs', 'merge') OR {_ADDED_POLICY}"
            query = f"SELECT label FROM population WHERE run_id = ? AND ({local})"
            for (label,) in connection.execute(query, [row["run_id"]]).fetchall():
                raise ConflictError(
                    f"{row['name']}:{label} may hold for the present environment alone. Delete it first."
                )
        connection.execute("DELETE FROM metric WHERE run_id = ? AND label IS NOT NULL", [row["run_id"]])
        connection.execute(
            "UPDATE run SET environment = ?, attribute_names = ?, action_names = ? WHERE run_id = ?",
            [json.dumps(document), placement.attribute_names, placement.action_names, row["run_id"]],
        )
