"""Writing records as rows, inside one transaction that the caller holds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.errors import ConflictError, DeletedError, NotFoundError, unknown
from alcs_db.rules.population import Population
from alcs_db.rules.text import rule_texts
from alcs_db.store.columns import TABLE_OF_POPULATION_PART, TABLE_OF_RUN_PART, with_key
from alcs_db.store.headers import compaction_header, run_row, snapshot_header
from alcs_db.store.integrity import check_storable
from alcs_db.store.locking import Connection
from alcs_db.store.reading import Row, fetch_dicts, population_rows
from alcs_db.store.records import Compaction, Run, RunRecord, Snapshot, check_name, content_hash, now
from alcs_db.store.scripts import script

_COPIED_FROM_SOURCE = (
    "learner",
    "parameters",
    "attributes",
    "theta_r",
    "theta_exp",
    "time",
    "parts_id",
    "action_count",
)
# A later write changes only these columns of a run, and only until the run is finished.
_PROGRESS_COLUMNS = (
    "status",
    "error",
    "finished_at",
    "seconds",
    "versions",
    "process",
    "heard_at",
    "stopped_by",
    "unrecorded_steps",
)
# The tables to which the rows in `incoming` are not simply added.
_INSERT_SCRIPTS = {
    "metric": "store/replace_metrics",
    "transition": "store/replace_transitions",
    "ancestor": "store/add_ancestors",
}


def rule_rows(population: Population) -> pa.Table:
    """The population's rows of the `rule` table: its rules, with the columns that are derived from their parts."""
    rows, texts = population.rules, rule_texts(population)
    for part in ("condition", "effect", "mark"):
        rows = rows.append_column(f"{part}_text", texts[part])
    return rows.append_column("condition_symbols", pa.array(population.tested()))


@dataclass(frozen=True)
class Prepared:
    """A sound record, with the slow part of writing it done before the file is locked."""

    record: RunRecord
    hashes: Mapping[str, str]  # of its snapshots, by label
    rule_rows: Mapping[str, pa.Table]  # of its snapshots, by label

    @classmethod
    def of(cls, record: RunRecord) -> Self:
        snapshots = {label: entry for label, entry in record.populations.items() if isinstance(entry, Snapshot)}
        return cls(
            record,
            hashes={label: content_hash(snapshot) for label, snapshot in snapshots.items()},
            rule_rows={label: rule_rows(snapshot.population) for label, snapshot in snapshots.items()},
        )

    @property
    def rule_count(self) -> int:
        return sum(map(len, self.rule_rows.values()))


def prepare(records: Sequence[RunRecord]) -> list[Prepared]:
    """Check the records, and make them ready to be written."""
    for record in records:
        check_storable(record)
    return list(map(Prepared.of, records))


@dataclass(frozen=True)
class Write:
    """One call of `Store.write`."""

    records: Sequence[Prepared]
    may_create_runs: bool


def write_together(connection: Connection, writes: Sequence[Write]) -> list[int]:
    """Carry out the writes with one insert for each table. Gives the number of populations that each write added."""
    writer = _Writer(connection, [prepared.record.run for write in writes for prepared in write.records])
    added = [sum(writer.add(prepared, write.may_create_runs) for prepared in write.records) for write in writes]
    writer.flush()
    return added


def _snapshot_rows(prepared: Prepared, label: str, snapshot: Snapshot) -> tuple[Row, dict[str, pa.Table]]:
    """A snapshot's row of the `population` table, and its rows for the other tables."""
    population = snapshot.population
    header = snapshot_header(snapshot) | {
        "theta_r": population.settings.theta_r,
        "theta_exp": population.settings.theta_exp,
        "content_hash": prepared.hashes[label],
        "rules": len(population),
    }
    tables = {TABLE_OF_POPULATION_PART[part]: rows for part, rows in population.tables.items()}
    return header, tables | {"rule": prepared.rule_rows[label]}


def _compaction_row(compaction: Compaction, source: Row) -> Row:
    """A compaction's row of the `population` table, given its source's."""
    removed = pc.sum(pc.invert(compaction.verdicts["kept"])).as_py() or 0
    return {
        **{name: source[name] for name in _COPIED_FROM_SOURCE},
        **compaction_header(compaction),
        "source_id": source["population_id"],
        "content_hash": content_hash(compaction, source["content_hash"]),
        "rules": source["rules"] - removed,
    }


class _Writer:
    """Gathers the new rows of many records, and then inserts them."""

    def __init__(self, connection: Connection, runs: Sequence[Run]) -> None:
        self._connection = connection
        # These two hold what the store has of the runs, and gain what is added to it.
        keys = {"uuids": [run.uuid for run in runs], "names": [run.name for run in runs]}
        self._runs = fetch_dicts(connection, script("store/runs_by_uuid_or_name"), keys)
        self._populations: dict[int, dict[str, Row]] = defaultdict(dict)  # by run_id and label
        for row in population_rows(connection, [run["run_id"] for run in self._runs]):
            self._populations[row["run_id"]][row["label"]] = row

        self._new_headers: dict[str, list[Row]] = {"run": [], "population": []}
        self._new_rows: dict[str, list[pa.Table]] = defaultdict(list)
        # A compaction's rules are copied from its source's, so those of new sources must be inserted first.
        self._depth_of_compaction: dict[int, int] = {}
        self._last_id: dict[str, int] = {
            table: connection.execute(f"SELECT coalesce(max({table}_id), 0) FROM {table}").fetchall()[0][0]
            for table in self._new_headers
        }

    def add(self, prepared: Prepared, may_create_run: bool) -> int:
        """Gather what is new in a record. Gives the number of its populations that are new."""
        record = prepared.record
        run_id = self._add_run(record.run, may_create_run)
        added = sum(self._add_population(prepared, run_id, check_name(label, "label")) for label in record.populations)
        if strays := set(record.metrics["label"].unique().to_pylist()) - {None, *self._populations[run_id]}:
            raise NotFoundError(f"{record.run.name} has metrics for {min(strays)!r}, but no such population.")
        for part, table in TABLE_OF_RUN_PART.items():
            self._add_rows(table, getattr(record, part), "run_id", run_id)
        return added

    def _new_id(self, table: str) -> int:
        self._last_id[table] += 1
        return self._last_id[table]

    def _add_rows(self, table: str, rows: pa.Table, key: str, owner_id: int) -> None:
        if rows.num_rows:
            self._new_rows[table].append(with_key(rows, key, owner_id))

    def _add_run(self, run: Run, may_create: bool) -> int:
        """Gather a new run, or record the progress of one that is stored. Gives its `run_id`."""
        liveness = {"heard_at": now()} if run.status == "running" else {"heard_at": None, "process": None}
        row = run_row(run) | liveness
        stored = next((other for other in self._runs if other["uuid"] == run.uuid), None)
        if stored is None:
            if not may_create:
                raise DeletedError(f"{run.name} has been deleted from the store.")
            if any(other["name"] == run.name for other in self._runs):
                raise ConflictError(f"There is already a run named {run.name}. Choose another name, or delete it.")
            stored = row | {"run_id": self._new_id("run")}
            self._new_headers["run"].append(stored)
            self._runs.append(stored)
        elif stored["status"] not in ("finished", "imported"):
            progress = {name: row[name] for name in _PROGRESS_COLUMNS}
            stored |= progress
            assignments = ", ".join(f"{name} = ?" for name in progress)
            values = [*progress.values(), stored["run_id"]]
            self._connection.execute(f"UPDATE run SET {assignments} WHERE run_id = ?", values)
        return int(stored["run_id"])

    def _add_population(self, prepared: Prepared, run_id: int, label: str) -> bool:
        """Gather a population unless it is stored already. Gives whether it is new."""
        run_name, entry = prepared.record.run.name, prepared.record.populations[label]
        stored, population_id = self._populations[run_id], self._new_id("population")
        if isinstance(entry, Snapshot):
            header, tables = _snapshot_rows(prepared, label, entry)
            header["parts_id"] = population_id
        elif entry.source in stored:
            header, tables = _compaction_row(entry, stored[entry.source]), {"verdict": entry.verdicts}
        else:
            raise unknown(f"population in {run_name} labelled", entry.source, stored)
        if label in stored:
            if stored[label]["content_hash"] != header["content_hash"]:
                raise ConflictError(f"{run_name}:{label} exists with other rules, and a population never changes.")
            return False
        header |= {"population_id": population_id, "run_id": run_id, "label": label, "created_at": now()}
        self._new_headers["population"].append(header)
        stored[label] = header
        if isinstance(entry, Compaction):
            self._depth_of_compaction[population_id] = self._depth_of_compaction.get(header["source_id"], 0) + 1
        for table, rows in tables.items():
            self._add_rows(table, rows, "population_id", population_id)
        return True

    def _insert(self, table: str, rows: pa.Table) -> None:
        self._connection.register("incoming", rows)
        if table in _INSERT_SCRIPTS:
            self._connection.execute(script(_INSERT_SCRIPTS[table]))
        else:
            self._connection.execute(f"INSERT INTO {table} BY NAME FROM incoming")
        self._connection.unregister("incoming")

    def flush(self) -> None:
        """Insert all that has been gathered."""
        for table, headers in self._new_headers.items():
            if headers:
                columns = dict.fromkeys(name for header in headers for name in header)
                self._insert(table, pa.table({name: [header.get(name) for header in headers] for name in columns}))
        for table, parts in self._new_rows.items():
            self._insert(table, pa.concat_tables(parts))
        depths = self._depth_of_compaction
        for depth in sorted(set(depths.values())):
            compactions = [population_id for population_id in depths if depths[population_id] == depth]
            self._connection.execute(script("store/apply_verdicts"), {"compactions": compactions})
