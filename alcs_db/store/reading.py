"""From rows to records."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.errors import unknown
from alcs_db.rules.parameters import recorded_learner
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import SCHEMAS, in_order
from alcs_db.store.base import run_of_row
from alcs_db.store.locking import Connection
from alcs_db.store.records import OF_RUNS, VERDICTS, Compaction, Run, RunRecord, Snapshot

TABLE_OF = {"rules": "rule", "conditions": "condition", "effects": "effect", "marks": "mark"}
RUN_TABLE_OF = {"metrics": "metric", "transitions": "transition", "ancestors": "ancestor"}


def dicts(connection: Connection, query: str, parameters: Sequence[Any] = ()) -> list[dict[str, Any]]:
    return list(connection.sql(query, params=parameters).to_arrow_table().to_pylist())


def _copied(part: pa.Table) -> pa.Table:
    """A slice would keep the whole table in memory, and be pickled with it."""
    batches = part.to_batches()
    return pa.Table.from_batches([pa.concat_batches(batches)]) if batches else part.schema.empty_table()


def split_by(table: pa.Table, key: str, ids: Sequence[int]) -> dict[int, pa.Table]:
    """Each id's rows, without the key and in the order that they had."""
    keys, rest = table[key].to_numpy(), table.drop_columns(key)
    if not (keys[:-1] <= keys[1:]).all():
        order = np.argsort(keys, kind="stable")
        keys, rest = keys[order], rest.take(order)
    starts, ends = (np.searchsorted(keys, ids, side).tolist() for side in ("left", "right"))
    return {one: _copied(rest[start:end]) for one, start, end in zip(ids, starts, ends, strict=True)}


def among(key: str, ids: Sequence[int]) -> str:
    """A filter with constants, which let DuckDB skip the other row groups. That is what stands in for an index."""
    return f"{key} BETWEEN {min(ids):d} AND {max(ids):d} AND {key} IN ({', '.join(f'{one:d}' for one in ids)})"


def rows_of(connection: Connection, table: str, schema: pa.Schema, key: str, ids: list[int]) -> dict[int, pa.Table]:
    if not ids:
        return {}
    query = f"SELECT {key}, {', '.join(schema.names)} FROM {table} WHERE {among(key, ids)}"
    rows = connection.sql(query).to_arrow_table()
    return split_by(rows.cast(schema.insert(0, rows.schema.field(key))), key, ids)


def run_rows(connection: Connection, names: Sequence[str]) -> list[dict[str, Any]]:
    rows = dicts(connection, "FROM run WHERE name IN (SELECT unnest(?::VARCHAR[]))", [list(names)])
    if any(row["status"] == "running" for row in rows):
        status = dict(connection.execute("SELECT run_id, status FROM runs").fetchall())
        rows = [row | {"status": status[row["run_id"]]} for row in rows]
    found = {row["name"]: row for row in rows}
    for name in names:
        if name not in found:
            raise unknown("run", name, (row[0] for row in connection.execute("SELECT name FROM run").fetchall()))
    return [found[name] for name in names]


def _with_sources(rows: list[dict[str, Any]], labels: Sequence[str]) -> list[dict[str, Any]]:
    needed: set[int] = set()
    for row in reversed(rows):
        if row["label"] in labels or row["population_id"] in needed:
            needed |= {row["population_id"], row["source_id"]}
    return [row for row in rows if row["population_id"] in needed]


def snapshot_of(run: Run, header: Mapping[str, Any], tables: Mapping[str, pa.Table]) -> Snapshot:
    """From a row of the `population` table and the rows that belong to it."""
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


def read_records(
    connection: Connection, names: Sequence[str], labels: Sequence[str] | None, figures: bool = False
) -> list[RunRecord]:
    """Metrics, transitions and ancestors come with whole runs, or if `figures` asks for them."""
    runs = {row["run_id"]: run_of_row(row) for row in run_rows(connection, names)}
    headers = dicts(
        connection, "FROM population WHERE run_id IN (SELECT unnest(?::INTEGER[])) ORDER BY population_id", [list(runs)]
    )
    if labels is not None:
        headers = _with_sources(headers, labels)
    label_of = {row["population_id"]: row["label"] for row in headers}
    originals = [row["population_id"] for row in headers if row["source_id"] is None]
    compactions = [row["population_id"] for row in headers if row["source_id"] is not None]
    parts = {
        name: rows_of(connection, table, SCHEMAS[name], "population_id", originals) for name, table in TABLE_OF.items()
    }
    verdicts = rows_of(connection, "verdict", VERDICTS, "population_id", compactions)

    entries: dict[int, dict[str, Snapshot | Compaction]] = {run_id: {} for run_id in runs}
    for row in headers:
        number, run_id = row["population_id"], row["run_id"]
        entries[run_id][row["label"]] = (
            snapshot_of(runs[run_id], row, {name: rows[number] for name, rows in parts.items()})
            if row["source_id"] is None
            else Compaction(
                label_of[row["source_id"]], row["method"], json.loads(row["settings"]), in_order(verdicts[number])
            )
        )
    if labels is not None and not figures:
        return [RunRecord(run, entries[run_id]) for run_id, run in runs.items()]
    tables = [rows_of(connection, RUN_TABLE_OF[name], schema, "run_id", list(runs)) for name, schema in OF_RUNS.items()]
    return [RunRecord(run, entries[run_id], *(rows[run_id] for rows in tables)) for run_id, run in runs.items()]
