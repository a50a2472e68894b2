"""Write sql/tables.sql and the revision's sample store. Run it once for a new revision; never change an old sample.

python tests/make_revision_store.py
"""

import gzip
import json
import tempfile
import textwrap
from pathlib import Path

import duckdb

import alcs_db as alcs
from alcs_db.rules.parameters import LEARNERS
from alcs_db.rules.rule_tables import HISTORY
from alcs_db.store.revisions import HEAD, migrate

TARGET = Path(__file__).parent / "data" / "stores"


def history(record):
    """Nothing for a run that has none."""
    tables = {label: record.population(label).rules.select(HISTORY.names) for label in record.populations}
    kept = {label: table.to_pydict() for label, table in tables.items() if table["rule_id"].drop_null()}
    ancestors = record.ancestors.sort_by("rule_id").to_pylist()
    return {"history": kept, "ancestors": ancestors} if kept or ancestors else {}


def document_of(population):
    """Without a policy's digest, which is worked out for each export and is no part of a store."""
    return {key: value for key, value in alcs.to_document(population).items() if key != "measured_digest"}


def contents(store):
    """Everything that a store holds, as JSON can."""
    return {
        record.run.name: {
            # The default for versions is whatever is installed, so they are always given.
            "run": record.run.model_dump(mode="json", exclude_defaults=True) | {"versions": record.run.versions},
            "populations": {label: document_of(record.population(label)) for label in record.populations},
            "metrics": sorted(map(json.dumps, record.metrics.to_pylist())),
            "transitions": sorted(
                json.dumps({name: value for name, value in row.items() if value is not None})
                for row in record.transitions.to_pylist()
            ),
            **history(record),
        }
        for record in store.read(sorted(store.names()))
    }


def tables_script(folder):
    migrate(path := Path(folder) / "migrated.duckdb")
    with duckdb.connect(path) as connection:
        tables = connection.execute("SELECT sql FROM duckdb_tables() ORDER BY table_name").fetchall()
        [(revision,)] = connection.execute("FROM alembic_version").fetchall()
    wrapped = [textwrap.fill(sql, 120, subsequent_indent="    ") for (sql,) in tables]
    header = "-- A new store's tables, as the migrations leave them. tests/make_revision_store.py writes this file."
    return "\n\n".join([header, *wrapped, f"INSERT INTO alembic_version VALUES ('{revision}');\n"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (Path(__file__).parents[1] / "sql" / "tables.sql").write_text(tables_script(folder))
        store = alcs.open_store(Path(folder) / "sample.duckdb")
        for learner in LEARNERS:
            alcs.train(store, learner, "Woods100", name=learner, slip=0.25, trials=120, seed=1, checkpoint_every=100)
        alcs.train(
            store, "paired", "ShortCorridor", name="binary", trials=2000, seed=1, parameters={"encoding": "binary"}
        )
        alcs.train(store, "acs2", "Multiplexer20", name="wide", trials=10, seed=1, tags=["sample"])
        log = {
            "x": [0, 1, 0, 1],
            "action": [0] * 4,
            "reward": [0, 1, 0, 2],
            "next_x": [1, 2, 1, 2],
            "done": [0, 1, 0, 1],
        }
        alcs.train(store, "acs2", log, name="logged", seed=1, passes=9, until="rules=2")
        alcs.import_files(store, TARGET.parent / "peers" / "pyalcs3-grid20.tuple.pkl", name="imported")
        alcs.compact(store)
        alcs.compact(store, "beacs", label="transfer", transfer_rewards=True)
        alcs.compact(store, "bacs", method="cover")
        alcs.policy(store, ["beacs", "paired", "logged"], play=5000)
        alcs.train(store, "acs2", alcs.environment("CartPole-v1", bins="1,1,4,4"), name="binned", trials=30, seed=1)
        alcs.policy(store, "binned", max_rules=3, play=0)
        store.annotate("beacs", note="A note.")
        (TARGET / f"{HEAD}.alcs").unlink(missing_ok=True)
        alcs.archive(store, sorted(store.names()), TARGET / f"{HEAD}.alcs")
        (TARGET / f"{HEAD}.json.gz").write_bytes(gzip.compress(json.dumps(contents(store)).encode(), mtime=0))
        (TARGET / f"{HEAD}.duckdb.gz").write_bytes(gzip.compress(store.path.read_bytes(), mtime=0))
