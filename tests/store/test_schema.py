import gzip
import os
import shutil
import subprocess
import sys
import zipfile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.script import ScriptDirectory
from make_revision_store import contents, tables_script
from reference import plain
from samples import DATA, load_json, rules_of

import alcs_db as alcs
from alcs_db.errors import StoreError
from alcs_db.rules.rule_tables import SCHEMAS
from alcs_db.rules.transitions import TRANSITIONS
from alcs_db.store.columns import DERIVED
from alcs_db.store.records import METRICS, VERDICTS
from alcs_db.store.revisions import HEAD, alembic_config
from alcs_db.store.scripts import script

REVISIONS = sorted(one.revision for one in ScriptDirectory.from_config(alembic_config()).walk_revisions())


def old_store(store, revision):
    content = gzip.decompress((DATA / "stores" / f"{revision}.duckdb.gz").read_bytes())
    store.path.write_bytes(content)
    return content


def test_the_migrations_give_the_declared_schema(store):
    assert REVISIONS[-1] == HEAD
    store.write([])
    with sa.create_engine(f"duckdb:///{store.path}", poolclass=sa.NullPool).begin() as connection:
        config = alembic_config()
        config.attributes["connection"] = connection
        command.check(config)
        connection.exec_driver_sql("ALTER TABLE rule ADD COLUMN drift INTEGER")
        with pytest.raises(Exception, match="drift"):
            command.check(config)


def test_a_new_store_is_made_as_the_migrations_would_make_it(tmp_path):
    assert script("tables") == tables_script(tmp_path)


def test_a_change_to_the_views_comes_with_a_revision(store, tmp_path):
    query = (
        "SELECT sql FROM duckdb_views() WHERE NOT internal UNION ALL "
        "SELECT macro_definition FROM duckdb_functions() WHERE NOT internal ORDER BY ALL"
    )
    old_store(store, HEAD)
    fresh = alcs.open_store(tmp_path / "fresh.duckdb")
    fresh.write([])
    assert store.sql(query).to_dicts() == fresh.sql(query).to_dicts()


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.usefixtures("brief_play")
def test_a_store_of_each_revision_opens_whole(store, revision):
    before = old_store(store, revision)
    assert contents(store) == load_json(DATA / "stores" / f"{revision}.json.gz")
    assert not len(alcs.check(store))
    backups = list(store.path.parent.glob("*backup*"))
    assert [path.read_bytes() for path in backups] == [before] * (revision != HEAD)
    alcs.train(store, "beacs", start="beacs:cracs", trials=10)
    assert len(alcs.compare(store, "beacs", "beacs:cracs").rules)


@pytest.mark.parametrize("revision", REVISIONS)
def test_an_archive_of_each_revision_opens_whole(store, revision):
    alcs.import_files(store, DATA / "stores" / f"{revision}.alcs")
    assert contents(store) == load_json(DATA / "stores" / f"{revision}.json.gz")


def test_a_newer_store_is_refused_untouched(trained):
    with duckdb.connect(trained.path) as connection:
        connection.execute("UPDATE alembic_version SET version_num = 'alcs9999'")
    before = trained.path.read_bytes()
    with pytest.raises(StoreError, match="newer alcs-db"):
        alcs.open_store(trained.path).delete("beacs")
    assert trained.path.read_bytes() == before


def test_macros_refuse_what_would_otherwise_give_no_rows(trained, cli):
    assert cli("sql", "SELECT count(*) FROM rules_of('beacs:crac')").refused("no population beacs:crac")
    assert cli("sql", "SELECT count(*) FROM match_set('beacs', '1100100')").refused("has 8 symbols")
    counted = trained.sql("SELECT rules, (SELECT count(*) FROM rules_of(run || ':' || label)) AS n FROM populations")
    assert counted["rules"] == counted["n"]


def test_the_populations_of_some_runs_are_their_rows_of_the_view(trained):
    expected = trained.sql("FROM populations WHERE run IN ('bacs', 'paired') ORDER BY population_id").to_dicts()
    assert trained.populations_of(["paired", "bacs", "no such run"]).to_dicts() == expected != []
    assert not len(trained.populations_of([]))


def test_the_views_work_in_a_store_that_a_client_attaches_beside_its_own_tables(trained):
    with duckdb.connect() as connection:
        connection.execute(f"CREATE TABLE run (mine INTEGER); ATTACH '{trained.path}' AS theirs (READ_ONLY)")
        counts = connection.execute("SELECT (SELECT count(*) FROM theirs.rules), sum(rules) FROM theirs.populations")
        [(rules, expected)] = counts.fetchall()
    assert rules == expected > 0


def test_views_and_macros_work_from_a_plain_client(trained, tmp_path):
    rules, perception = rules_of(trained.population("beacs:cracs")), "11001001"
    with duckdb.connect(shutil.copy(trained.path, tmp_path / "copy.duckdb"), read_only=True) as connection:
        for (view,) in connection.execute("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall():
            assert connection.execute(f"FROM {view} LIMIT 5").description
        found = connection.execute(
            "SELECT rule_no FROM match_set('beacs:cracs', ?) ORDER BY 1", [perception]
        ).fetchall()
        assert [number for (number,) in found] == [
            r["rule_no"] for r in rules if plain.covers(r["condition"], perception)
        ]
        cases = (
            "SELECT matches('10 # 3', '10 7 3'), matches('10 # 3', '1 7 3'), matches('0#', '011'), matches('#', '12')"
        )
        assert connection.execute(cases).fetchall() == [(True, False, False, True)]
        parts = connection.execute("SELECT count(*) FROM conditions WHERE run = 'beacs' AND label = 'cracs'").fetchall()
        assert parts == [(sum(cell != "#" for r in rules for cell in r["condition"]),)]


_READ_EVERYTHING = """
import duckdb
print(duckdb.__version__)
connection = duckdb.connect("alcs.duckdb", read_only=True)
views = [view for (view,) in connection.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall()]
equal_rules = "(SELECT list_sort(list(rule_no)) FROM rule_shapes([4, 5, 6]) GROUP BY shape)"
passing = "(SELECT matches('{1:3} {a,b} {<0:0..1}', '2 b ' || x) FROM (VALUES ('0.5'), ('1'), ('<0')) AS t (x))"
macros = ["populations_of_runs(['beacs'])"]
macros += ["match_set('beacs:cracs', '11001001')", "decision('acs2-1:policy', '01110111')", equal_rules, passing]
for source in [*sorted(views), *macros]:
    print(source, sorted(map(repr, connection.sql(f"FROM {source}").fetchall())))
"""


@pytest.mark.skipif("ALCS_OLD_DUCKDB" not in os.environ, reason="ALCS_OLD_DUCKDB names no folder with DuckDB 1.5")
@pytest.mark.parametrize("vacuumed", [False, True])
def test_duckdb_1_5_reads_the_same_rows(trained, vacuumed):
    alcs.policy(trained, "acs2-1", play=0)
    if vacuumed:
        alcs.vacuum(trained)
    old, current = (
        subprocess.check_output([sys.executable, "-c", _READ_EVERYTHING], env=os.environ | extra).splitlines()
        for extra in ({"PYTHONPATH": os.environ["ALCS_OLD_DUCKDB"]}, {})
    )
    assert old[0].startswith(b"1.5")
    assert [line.split()[0] for line in old[1:] if line not in current] == []


def test_the_sqlalchemy_objects_have_the_columns_and_types_of_the_file(store):
    store.write([])
    found = store.sql(
        "FROM duckdb_columns() WHERE NOT internal AND table_name != 'alembic_version' ORDER BY column_index"
    )
    assert set(found["table_name"]) == set(alcs.tables.__all__)
    for name in alcs.tables.__all__:
        empty = store.sql(sa.select(*(sa.cast(sa.null(), c.type).label(c.name) for c in getattr(alcs.tables, name).c)))
        actual = store.sql(f"FROM {name}")
        assert dict(zip(empty.arrow.schema.names, empty.arrow.schema.types, strict=True)) == dict(
            zip(actual.arrow.schema.names, actual.arrow.schema.types, strict=True)
        ), name


def test_records_tables_and_archives_have_the_same_columns(trained):
    alcs.archive(trained, "beacs", "run.alcs")
    archived = pq.read_schema(pa.BufferReader(zipfile.Path("run.alcs", "runs/0000.parquet").read_bytes()))
    parts = {"rule": pa.unify_schemas([SCHEMAS["rules"], DERIVED]), "verdict": VERDICTS, "metric": METRICS}
    parts |= {"transition": TRANSITIONS, **{name[:-1]: SCHEMAS[name] for name in ("conditions", "effects", "marks")}}
    assert set(archived.names) == {*alcs.Run.model_fields, "run_id"}
    for name, schema in (parts | {"run": archived}).items():
        stored = trained.sql(f"FROM {name} LIMIT 0").arrow.schema
        assert set(stored.names) - set(schema.names) <= {"population_id", "run_id", "heard_at"}, name
        assert [field.name for field in schema if stored.field(field.name).type != field.type] == [], name
