"""Reading a store's rows as records."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from alcs_db.errors import unknown
from alcs_db.rules.rule_tables import SCHEMAS
from alcs_db.store.columns import TABLE_OF_POPULATION_PART, TABLE_OF_RUN_PART
from alcs_db.store.headers import compaction_of, run_of_row, snapshot_of
from alcs_db.store.locking import Connection
from alcs_db.store.records import RUN_TABLES, VERDICTS, Compaction, RunRecord, Snapshot

Row = dict[str, Any]


def fetch_dicts(connection: Connection, query: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Row]:
    return list(connection.sql(query, params=parameters).to_arrow_table().to_pylist())


def _copied(table_slice: pa.Table) -> pa.Table:
    """A copy of a slice, which would otherwise keep its whole table in memory, and be pickled with it."""
    batches = table_slice.to_batches()
    return pa.Table.from_batches([pa.concat_batches(batches)]) if batches else table_slice.schema.empty_table()


def split_by(table: pa.Table, key: str, ids: Sequence[int]) -> dict[int, pa.Table]:
    """Each id's rows, without the key and in the order that they had."""
    keys, rows = table[key].to_numpy(), table.drop_columns(key)
    if not (keys[:-1] <= keys[1:]).all():
        order = np.argsort(keys, kind="stable")
        keys, rows = keys[order], rows.take(order)
    starts = np.searchsorted(keys, ids, "left").tolist()
    ends = np.searchsorted(keys, ids, "right").tolist()
    return {owner_id: _copied(rows[start:end]) for owner_id, start, end in zip(ids, starts, ends, strict=True)}


def rows_by_id(
    connection: Connection, table: str, schema: pa.Schema, key: str, ids: Sequence[int]
) -> dict[int, pa.Table]:
    """For each of the `ids`, the rows of a table whose `key` is that id, with the columns of the `schema`."""
    if not ids:
        return {}
    # Constants let DuckDB skip the row groups of other ids, and that is what stands in for an index.
    constants = ", ".join(f"{owner_id:d}" for owner_id in ids)
    wanted = f"{key} BETWEEN {min(ids):d} AND {max(ids):d} AND {key} IN ({constants})"
    rows = connection.sql(f"SELECT {key}, {', '.join(schema.names)} FROM {table} WHERE {wanted}").to_arrow_table()
    return split_by(rows.cast(schema.insert(0, rows.schema.field(key))), key, ids)


def run_rows(connection: Connection, names: Sequence[str]) -> list[Row]:
    """The rows of the `run` table with these names, in their order, and with the status that the `runs` view gives."""
    rows = fetch_dicts(connection, "FROM run WHERE name IN (SELECT unnest(?::VARCHAR[]))", [list(names)])
    if any(row["status"] == "running" for row in rows):
        status_of = dict(connection.execute("SELECT run_id, status FROM runs").fetchall())
        rows = [row | {"status": status_of[row["run_id"]]} for row in rows]
    row_of = {row["name"]: row for row in rows}
    for name in names:
        if name not in row_of:
            raise unknown("run", name, (row[0] for row in connection.execute("SELECT name FROM run").fetchall()))
    return [row_of[name] for name in names]


def population_rows(connection: Connection, run_ids: Sequence[int]) -> list[Row]:
    """The rows of the `population` table for these runs, oldest first."""
    query = "FROM population WHERE run_id IN (SELECT unnest(?::INTEGER[])) ORDER BY population_id"
    return fetch_dicts(connection, query, [list(run_ids)])


def _with_their_sources(headers: list[Row], labels: Sequence[str]) -> list[Row]:
    """The populations with these labels, their sources, the sources of those, and so on."""
    needed: set[int] = set()
    for header in reversed(headers):  # a source is older than its compactions
        if header["label"] in labels or header["population_id"] in needed:
            needed |= {header["population_id"], header["source_id"]}
    return [header for header in headers if header["population_id"] in needed]


def read_records(
    connection: Connection, names: Sequence[str], labels: Sequence[str] | None, with_run_tables: bool = False
) -> list[RunRecord]:
    """What `Store.read` gives. With `labels`, the metrics, transitions and ancestors come only if asked for."""
    runs = {row["run_id"]: run_of_row(row) for row in run_rows(connection, names)}
    if labels is None:
        headers = population_rows(connection, list(runs))
    else:
        headers = _with_their_sources(population_rows(connection, list(runs)), labels) if labels else []
    label_of = {header["population_id"]: header["label"] for header in headers}
    snapshot_ids = [header["population_id"] for header in headers if header["source_id"] is None]
    compaction_ids = [header["population_id"] for header in headers if header["source_id"] is not None]
    parts = {
        part: rows_by_id(connection, table, SCHEMAS[part], "population_id", snapshot_ids)
        for part, table in TABLE_OF_POPULATION_PART.items()
    }
    verdicts = rows_by_id(connection, "verdict", VERDICTS, "population_id", compaction_ids)

    entries: dict[int, dict[str, Snapshot | Compaction]] = {run_id: {} for run_id in runs}
    for header in headers:
        population_id, run_id, label = header["population_id"], header["run_id"], header["label"]
        if header["source_id"] is None:
            tables = {part: rows[population_id] for part, rows in parts.items()}
            entries[run_id][label] = snapshot_of(runs[run_id], header, tables)
        else:
            entries[run_id][label] = compaction_of(label_of[header["source_id"]], header, verdicts[population_id])

    run_parts = {}
    if labels is None or with_run_tables:
        run_parts = {
            part: rows_by_id(connection, table, RUN_TABLES[part], "run_id", list(runs))
            for part, table in TABLE_OF_RUN_PART.items()
        }
    return [
        RunRecord(run, entries[run_id], **{part: rows[run_id] for part, rows in run_parts.items()})
        for run_id, run in runs.items()
    ]
