"""From records to rows, inside one transaction that the caller holds."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.errors import ConflictError, DeletedError, NotFoundError, unknown
from alcs_db.rules.population import Population
from alcs_db.rules.text import rule_texts
from alcs_db.store.integrity import check_storable
from alcs_db.store.locking import Connection
from alcs_db.store.reading import RUN_TABLE_OF, TABLE_OF, dicts
from alcs_db.store.records import Compaction, Run, RunRecord, Snapshot, check_name, content_hash, now
from alcs_db.store.scripts import script

DERIVED = pa.schema(
    {"rule_no": pa.int32(), "condition_symbols": pa.int16()}
    | dict.fromkeys(("condition_text", "effect_text", "mark_text"), pa.string())
)
_INHERITED = ("learner", "parameters", "attributes", "theta_r", "theta_exp", "time", "parts_id", "action_count")
_OUTCOME: tuple[str, ...] = ("status", "error", "finished_at", "seconds", "versions", "process", "heard_at")
_OUTCOME += ("stopped_by", "unrecorded_steps")
_NEW_ANCESTORS = (  # each checkpoint brings most of the last one's again
    "SELECT DISTINCT ON (run_id, rule_id) * FROM incoming ANTI JOIN ancestor USING (run_id, rule_id) "
    "ORDER BY run_id, rule_id"
)


def run_row(run: Run) -> dict[str, Any]:
    documents: dict[str, Any] = {"environment": run.environment and run.environment.document()}
    documents |= {"parameters": run.parameters, "versions": run.versions}
    documents["schedule"] = run.schedule and run.schedule.model_dump(mode="json", exclude_defaults=True)
    return dict(run) | {name: None if value is None else json.dumps(value) for name, value in documents.items()}


def snapshot_header(snapshot: Snapshot) -> dict[str, Any]:
    population = snapshot.population
    return {
        "learner": "paired" if population.paired else population.learner,
        "parameters": json.dumps(dict(population.parameters)),
        "attributes": population.attributes,
        "time": population.time,
        "action_count": population.action_count,
        "trial": snapshot.trial,
        "checkpoint": snapshot.checkpoint and json.dumps(snapshot.checkpoint),
    }


def keyed(rows: pa.Table, key: str, value: int) -> pa.Table:
    return rows.append_column(key, pa.repeat(pa.scalar(value, pa.int32()), rows.num_rows))


def rule_rows(population: Population) -> pa.Table:
    """The rules, with the columns that spare queries a visit to their parts."""
    rows, texts = population.rules, rule_texts(population)
    for name in ("condition", "effect", "mark"):
        rows = rows.append_column(f"{name}_text", texts[name])
    return rows.append_column("condition_symbols", pa.array(population.tested()))


@dataclass(frozen=True)
class Prepared:
    """A sound record, with the slow part of writing it done before the file is locked."""

    record: RunRecord
    snapshots: Mapping[str, tuple[str, pa.Table]]  # by label: the content hash, and the rows of `rule`

    @classmethod
    def of(cls, record: RunRecord) -> Self:
        entries = ((label, one) for label, one in record.populations.items() if isinstance(one, Snapshot))
        return cls(record, {label: (content_hash(one), rule_rows(one.population)) for label, one in entries})

    @property
    def rules(self) -> int:
        return sum(len(rows) for _, rows in self.snapshots.values())


def prepare(records: Sequence[RunRecord]) -> list[Prepared]:
    for record in records:
        check_storable(record)
    return list(map(Prepared.of, records))


class Writer:
    """Gathers the rows of many records, so that each table gets one insert."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.headers: dict[str, list[dict[str, Any]]] = {"run": [], "population": []}
        self.rows: dict[str, list[pa.Table]] = defaultdict(list)
        self.waves: dict[int, list[int]] = defaultdict(list)  # a compaction's rules wait for its source's
        self.last_id = {
            table: connection.execute(f"SELECT coalesce(max({table}_id), 0) FROM {table}").fetchall()[0][0]
            for table in self.headers
        }

    def write(self, requests: Sequence[tuple[Sequence[Prepared], bool]]) -> list[int]:
        """Each is some records, and whether their runs may be created. Gives the populations that each added."""
        records = [one.record for own, _ in requests for one in own]
        known = dicts(
            self.connection,
            "FROM run WHERE uuid IN (SELECT unnest(?::VARCHAR[])) OR name IN (SELECT unnest(?::VARCHAR[]))",
            [[record.run.uuid for record in records], [record.run.name for record in records]],
        )
        stored: dict[int, dict[str, dict[str, Any]]] = defaultdict(dict)
        for row in dicts(
            self.connection,
            "FROM population WHERE run_id IN (SELECT unnest(?::INTEGER[]))",
            [[row["run_id"] for row in known]],
        ):
            stored[row["run_id"]][row["label"]] = row
        added = [sum(self._record(one, known, stored, create) for one in own) for own, create in requests]
        self._flush()
        return added

    def _record(
        self, prepared: Prepared, known: list[dict[str, Any]], stored: dict[int, dict[str, Any]], create: bool
    ) -> int:
        record, before = prepared.record, len(self.headers["population"])
        run_id = self._run(record.run, known, create)
        for label in record.populations:
            self._population(prepared, run_id, check_name(label, "label"), stored[run_id])
        if strays := set(record.metrics["label"].unique().to_pylist()) - {None, *stored[run_id]}:
            raise NotFoundError(f"{record.run.name} has metrics for {min(strays)!r}, but no such population.")
        for part, table in RUN_TABLE_OF.items():
            self._add(table, "run_id", run_id, getattr(record, part))
        return len(self.headers["population"]) - before

    def _new_id(self, table: str) -> int:
        self.last_id[table] += 1
        return int(self.last_id[table])

    def _add(self, table: str, key: str, value: int, rows: pa.Table) -> None:
        if rows.num_rows:
            self.rows[table].append(keyed(rows, key, value))

    def _run(self, run: Run, known: list[dict[str, Any]], create: bool) -> int:
        row = next((row for row in known if row["uuid"] == run.uuid), None)
        new = run_row(run) | ({"heard_at": now()} if run.status == "running" else {"heard_at": None, "process": None})
        if row is None:
            if not create:
                raise DeletedError(f"{run.name} has been deleted from the store.")
            if any(other["name"] == run.name for other in known):
                raise ConflictError(f"There is already a run named {run.name}. Choose another name, or delete it.")
            row = new | {"run_id": self._new_id("run")}
            self.headers["run"].append(row)
            known.append(row)
        elif row["status"] not in ("finished", "imported"):
            row |= {name: new[name] for name in _OUTCOME}
            self.connection.execute(
                f"UPDATE run SET {', '.join(f'{name} = ?' for name in _OUTCOME)} WHERE run_id = ?",
                [row[name] for name in (*_OUTCOME, "run_id")],
            )
        return int(row["run_id"])

    def _population(self, prepared: Prepared, run_id: int, label: str, stored: dict[str, dict[str, Any]]) -> None:
        name, entry, number = prepared.record.run.name, prepared.record.populations[label], self._new_id("population")
        header: dict[str, Any]
        if isinstance(entry, Snapshot):
            (digest, rules), settings = prepared.snapshots[label], entry.population.settings
            tables = {TABLE_OF[part]: rows for part, rows in entry.population.tables.items()} | {"rule": rules}
            header = snapshot_header(entry) | {"theta_r": settings.theta_r, "theta_exp": settings.theta_exp}
            header |= {"content_hash": digest, "rules": len(entry.population), "parts_id": number}
        else:
            if entry.source not in stored:
                raise unknown(f"population in {name} labelled", entry.source, stored)
            source, tables = stored[entry.source], {"verdict": entry.verdicts}
            header = {key: source[key] for key in _INHERITED} | {
                "source_id": source["population_id"],
                "method": entry.method,
                "settings": json.dumps(dict(entry.settings)),
                "content_hash": content_hash(entry, source["content_hash"]),
                "rules": source["rules"] - (pc.sum(pc.invert(entry.verdicts["kept"])).as_py() or 0),
            }
        if label in stored:
            if stored[label]["content_hash"] != header["content_hash"]:
                raise ConflictError(f"{name}:{label} exists with other rules, and a population never changes.")
            return
        header |= {"population_id": number, "run_id": run_id, "label": label, "created_at": now()}
        self.headers["population"].append(header)
        stored[label] = dict(header)
        if isinstance(entry, Compaction):
            stored[label]["wave"] = stored[entry.source].get("wave", 0) + 1
            self.waves[stored[label]["wave"]].append(number)
        for table, rows in tables.items():
            self._add(table, "population_id", number, rows)

    def _insert(self, table: str, rows: pa.Table) -> None:
        self.connection.register("incoming", rows)
        if table == "metric":  # a figure measured again replaces the old one
            self.connection.execute(
                "DELETE FROM metric USING incoming AS i WHERE metric.run_id = i.run_id AND metric.name = i.name "
                "AND metric.label IS NOT DISTINCT FROM i.label AND metric.trial IS NOT DISTINCT FROM i.trial"
            )
        elif table == "transition":  # a run's counts come whole
            self.connection.execute("DELETE FROM transition WHERE run_id IN (SELECT run_id FROM incoming)")
        self.connection.execute(
            f"INSERT INTO {table} BY NAME {_NEW_ANCESTORS if table == 'ancestor' else 'FROM incoming'}"
        )
        self.connection.unregister("incoming")

    def _flush(self) -> None:
        for table, headers in self.headers.items():
            if headers:
                columns = dict.fromkeys(name for header in headers for name in header)
                self._insert(table, pa.table({name: [header.get(name) for header in headers] for name in columns}))
        for table, parts in self.rows.items():
            self._insert(table, pa.concat_tables(parts))
        for _, numbers in sorted(self.waves.items()):
            self.connection.execute(
                f"INSERT INTO rule BY NAME {script('store/apply_verdicts')}", {"compactions": numbers}
            )
