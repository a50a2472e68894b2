"""Calls share a DuckDB instance, and must behave as if each had its own."""

import gzip
import multiprocessing
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from pathlib import Path

import duckdb
import psutil
import pytest
from samples import DATA, population, rule

import alcs_db as alcs
from alcs_db.errors import InputError, NotFoundError, StoreError, StoreUnavailableError
from alcs_db.store import instance
from alcs_db.store.queries import CHANGING_FUNCTIONS

pytestmark = pytest.mark.core

SMALL = population([rule("0#", 0, "1#")])
STATE = """
    SELECT name || '=' || value AS fact FROM duckdb_settings() WHERE name <> 'temp_directory'
    UNION ALL SELECT name FROM duckdb_variables()
    UNION ALL SELECT table_name FROM duckdb_tables()
    UNION ALL SELECT view_name FROM duckdb_views() WHERE NOT internal
    UNION ALL SELECT type_name FROM duckdb_types() WHERE NOT internal
    UNION ALL SELECT count(*)::VARCHAR FROM duckdb_databases()
    ORDER BY fact
"""


def store_with(path, run):
    alcs.save(store := alcs.open_store(path), run, SMALL)
    return store


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    return {run: store_with(folder / f"{run}.duckdb", run).path for run in "ab"}


@pytest.fixture
def first(originals):
    return alcs.open_store(shutil.copy(originals["a"], "first.duckdb"))


@pytest.fixture
def second(originals):
    return alcs.open_store(shutil.copy(originals["b"], "second.duckdb"))


@pytest.fixture
def built(monkeypatch):
    """The instances that are built from here on. The test's own growth in memory replaces none."""
    instances, build = [], instance.Instance.__init__
    monkeypatch.setattr(instance, "_MOST_GROWTH", 2**40)
    monkeypatch.setattr(instance.Instance, "__init__", lambda new, config: instances.append(new) or build(new, config))
    instance.close_kept()
    return instances


def is_open(store):
    return str(store.path) in [file.path for file in psutil.Process().open_files()]


def another_process_can_write(store):
    code = f"import duckdb; duckdb.connect({str(store.path)!r})"
    return subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_calls_share_one_instance_and_leave_the_file_closed(built, first, second):
    for call in (first.runs, second.names, lambda: first.annotate("a", note="x"), lambda: alcs.compact(second)):
        call()
        assert not (is_open(first) or is_open(second))
    assert len(built) == 1
    assert another_process_can_write(first)


def test_a_group_is_resolved_and_a_run_is_streamed_with_the_file_attached_once(first, monkeypatch):
    attached, attach = [], instance.Instance.attach
    monkeypatch.setattr(instance.Instance, "attach", lambda *arguments: attached.append(attach(*arguments)))
    assert [row["run"] for row in first.resolve(["*", "a*:fin*"])] == ["a"]
    assert [record.run.name for part in first.stream(["a"]) for record in part] == ["a"]
    assert len(attached) == 2


@pytest.mark.parametrize("in_one_block", [False, True])
@pytest.mark.parametrize(
    "query",
    [
        "SET default_order = 'DESC'; SELECT 1",
        "PRAGMA threads = 7",
        "SET GLOBAL TimeZone = 'Asia/Tokyo'; SELECT error('and then it fails')",
        "SET enable_external_access = false; SET lock_configuration = true",
        "EXPLAIN ANALYZE SET default_null_order = 'NULLS_FIRST'",
        "SET VARIABLE living_runs = [1]",
        "CREATE TEMP TABLE run AS SELECT 'mine' AS name; CREATE TEMP VIEW mine AS FROM run",
        "CREATE TABLE memory.main.mine AS SELECT 1",
        'CREATE TABLE ".idle".main.mine AS SELECT 1',
        "PIVOT run ON name USING count(*)",
        "FROM query('FROM enable_' || 'logging()')",
        "FROM read_duckdb('second.duckdb', table_name = 'run')",
    ],
)
def test_nothing_of_a_query_reaches_a_later_call_or_another_store(first, second, query, in_one_block):
    before = first.sql(STATE)["fact"]
    with first.reading() if in_one_block else nullcontext():
        with suppress(InputError):
            first.sql(query)
        assert first.sql(STATE)["fact"] == before
    assert second.sql(STATE)["fact"] == before
    assert not is_open(second)
    assert (first.names(), second.names()) == ({"a"}, {"b"})


def test_a_query_sees_its_own_settings_and_the_file_under_its_own_name(first):
    assert first.sql("SET default_order = 'DESC'; FROM range(2) ORDER BY 1")["range"] == [1, 0]
    assert first.sql("SHOW DATABASES")["database_name"] == ["first"]
    assert first.sql("FROM first.runs")["run"] == ["a"]
    assert first.sql("SELECT current_setting('temp_directory') AS folder")["folder"] == [f"{first.path}.tmp"]


def test_every_table_function_is_known_to_read_or_to_change_the_instance(first):
    """A new release of DuckDB can bring a function that `CHANGING_FUNCTIONS` must name."""
    reading = ("duckdb_", "pragma_", "read_", "parquet_", "arrow_", "pandas_", "python_", "test_", "icu_", "pg_")
    reading += ("json_each", "json_tree", "generate_series", "glob", "range", "repeat", "seq_scan", "sniff_csv")
    reading += ("summary", "unnest", "which_secret", "query_table", "checkpoint", "force_checkpoint")
    names = first.sql("FROM duckdb_functions() WHERE function_type = 'table'")["function_name"]
    assert {name for name in names if not (name.startswith(reading) or CHANGING_FUNCTIONS.search(name))} == set()


def test_an_instance_that_has_gained_an_extension_is_not_kept(built, first):
    first.names()
    built[0]._extensions = [(0,)]  # as if it had been built without those that it has now
    assert first.names() == first.names() == {"a"}
    assert len(built) == 2


@pytest.mark.parametrize("name", ["memory.duckdb", "main.duckdb", "temp", "run.duckdb", ".idle", "it's a.b.duckdb"])
def test_a_store_can_have_any_name(name):
    store = store_with(name, "a")
    alcs.vacuum(store)
    assert len(store.sql("FROM rules_of('a')")) == 1


def test_stores_of_one_name_are_used_at_once_by_threads_and_within_each_other():
    stores = [store_with(f"{run}/alcs.duckdb", run) for run in "abc"]
    all_inside = threading.Barrier(len(stores), timeout=60)

    def names_while_the_others_are_held(store):
        with store.reading():
            all_inside.wait()
            return store.names(), len(store.sql("SHOW DATABASES"))

    with ThreadPoolExecutor(len(stores)) as pool:
        assert list(pool.map(names_while_the_others_are_held, stores)) == [({run}, 1) for run in "abc"]
    with stores[0].connection():
        stores[1].write(stores[0].read(["a"]))
        assert (stores[0].names(), stores[1].names()) == ({"a"}, {"a", "b"})


def test_a_file_can_be_replaced_deleted_or_made_older_between_calls(first, second):
    assert first.names() == {"a"}
    shutil.copyfile(second.path, first.path)
    assert first.names() == {"b"}
    first.path.unlink()
    with pytest.raises(NotFoundError, match="no store"):
        first.runs()
    first.path.write_text("a,b\n1,2\n")
    with pytest.raises(StoreError, match="not an alcs-db store"):
        first.runs()
    first.path.write_bytes(gzip.decompress((DATA / "stores" / "alcs0002.duckdb.gz").read_bytes()))
    with first.reading():
        assert "beacs" in first.names()


def test_a_reading_block_holds_the_file_and_sees_its_own_writes(first):
    with first.reading():
        first.names()
        assert not another_process_can_write(first)
        first.annotate("a", note="new")
        alcs.vacuum(first)
        alcs.save(first, "b", SMALL)
        assert (first.names(), first.run("a").note) == ({"a", "b"}, "new")
    assert not is_open(first)


def test_the_users_own_connection_allows_reads_unless_it_can_write(first):
    with duckdb.connect(first.path, read_only=True) as own:
        assert first.names() == {"a"}
        assert own.execute("SELECT name FROM run").fetchall() == [("a",)]
    with duckdb.connect(first.path), pytest.raises(StoreUnavailableError, match="Close that connection"):
        first.names()
    assert first.names() == {"a"}


def _save_in_child(path):
    store = store_with(path, "child")
    assert store.sql("SELECT count(DISTINCT n) AS n FROM range(500000) AS t(n)")["n"] == [500000]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_child_uses_the_store_and_so_does_its_parent(first):
    child = multiprocessing.get_context("fork").Process(target=_save_in_child, args=(first.path,), daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    assert first.names() == {"a", "child"}


def test_the_memory_of_a_large_query_is_given_back(first):
    before = psutil.Process().memory_info().rss
    first.sql("SELECT count(*) FROM (SELECT n::VARCHAR, count(*) FROM range(4000000) AS t(n) GROUP BY ALL)")
    assert psutil.Process().memory_info().rss - before < 100 * 2**20


def test_a_folder_of_spilled_rows_goes_with_its_call(first, second):
    with first.connection() as connection:
        connection.execute("SET memory_limit = '20MB'; SET threads = 1")
        connection.execute("CREATE TEMP TABLE large AS SELECT hash(range) FROM range(4000000)")
        assert Path(f"{first.path}.tmp").exists()
    assert not Path(f"{first.path}.tmp").exists()
    assert second.names() == {"b"}
