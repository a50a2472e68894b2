"""Whatever is written can be read, and replaces only a file that we wrote, of the same kind."""

import json
import os
from dataclasses import replace
from pathlib import Path
from random import Random

import pyarrow as pa
import pytest
from make_revision_store import contents
from samples import population, random_rules, rule, rules_of

import alcs_db as alcs
from alcs_db.errors import InputError
from alcs_db.exchange import archives
from alcs_db.formats import files, json_reading, outputs
from alcs_db.store import bundle
from alcs_db.store.records import RunRecord, Snapshot

SMALL = population([rule("0#", 0, "1#"), rule("00", 1, "1#")])
GRID = {"name": "g", "learners": "acs2", "environments": "MazeF1", "trials": 20, "seeds": 2, "evaluation_trials": 5}


def files_here():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_no_output_replaces_a_file_of_another_kind(trained, cli):
    alcs.archive(trained, "beacs", "paper.alcs")
    alcs.backup(trained, "safe.bak")
    alcs.export(trained, "beacs", "rules.json")
    for disguise in ("archive.csv", "archive.json", "archive.parquet", "archive.png"):
        Path(disguise).write_bytes(Path("paper.alcs").read_bytes())
    Path("store.csv").write_bytes(trained.path.read_bytes())
    Path("link.csv").symlink_to("safe.bak")
    Path("notes.txt").write_text("Dear me,\nthese are my notes.\n")
    Path("package.json").write_text('{"name": "mine"}')
    Path("thesis.pdf").write_bytes(b"%PDF-1.5\n/Producer (pdfTeX)")
    before = files_here()
    names = [path.name for path in before if path.name != "thesis.pdf"]
    for name in (*names, "alcs.duckdb.wal", "new.alcs", "NEW.DUCKDB", os.devnull):
        assert cli("sql", "SELECT 1", "--format", "csv", "-o", name).refused(name)
    for arguments in (
        *(["export", "beacs", "-o", name] for name in ("archive.json", "archive.parquet", "store.csv", "package.json")),
        *(["plot", "removals", "beacs", "-o", name] for name in ("archive.png", "thesis.pdf")),
        ["compare", "beacs", "bacs", "-o", "rules.json"],
        ["archive", "beacs", "-o", "alcs.duckdb.wal"],
        ["db", "backup", "alcs.duckdb.wal"],
    ):
        assert cli(*arguments).refused(arguments[-1])
    assert files_here() == before


@pytest.mark.parametrize(
    "arguments",
    [
        *(
            ["sql", "SELECT * FROM rules_of('{}') LIMIT 3", "-o", f"out.{end}"]
            for end in ("csv", "json", "parquet", "txt")
        ),
        ["sql", "SELECT '{}' AS name", "--format", "csv", "-o", "out"],
        *(["export", "{}", "-o", f"out.{end}"] for end in ("csv", "json", "json.gz", "parquet")),
        *(["plot", "removals", "{}", "-o", f"out.{end}"] for end in ("png", "svg", "pdf")),
    ],
    ids=lambda arguments: f"{arguments[0]}-{arguments[-1]}",
)
def test_a_command_replaces_its_own_earlier_output(trained, cli, arguments):
    versions = set()
    for run in ("acs2-1", "beacs"):
        assert cli(*(argument.format(run) for argument in arguments)).code == 0
        versions.add(Path(arguments[-1]).read_bytes())
    assert len(versions) == 2


def test_a_report_replaces_only_a_report(store, cli, render_only):
    render_only("compression.svg", "compression.pdf")
    alcs.run_experiment(store, GRID, workers=1)
    for folder, name in (("site", "index.html"), ("paper", "summary.tex")):
        Path(folder).mkdir()
        Path(folder, name).write_text("mine")
        assert cli("experiment", "report", "g", "-o", folder).refused(name)
        assert [(path.name, path.read_text()) for path in Path(folder).iterdir()] == [(name, "mine")]
    assert [cli("experiment", "report", "g", "-o", "report").code for _ in range(2)] == [0, 0]
    Path("report").rename("moved")  # so that only its page says which files are ours
    alcs.run_experiment(store, GRID | {"seeds": 3}, workers=1)
    assert cli("experiment", "report", "g", "-o", "moved").code == 0
    Path("moved/cells.csv").write_text("my,own\n1,2\n")
    assert cli("experiment", "report", "g", "-o", "moved").refused("cells.csv", "no longer as")


def test_what_a_kill_would_leave_ends_in_tmp():
    with outputs.replacing(Path("x" * 250 + ".csv")) as scratch:
        scratch.write_text("a")
        assert (scratch.name[0], scratch.suffix) == (".", ".tmp")


@pytest.mark.parametrize(
    "query",
    [
        "EXPLAIN ANALYZE COPY (SELECT 1) TO 'mine.json'",
        "explain /* é */ (analyze, format json) copy (select 1) to 'mine.json'",
        "WITH x AS (COPY (SELECT 1) TO 'mine.json') SELECT 1",
        "COPY (PIVOT populations ON label) TO 'mine.json'",
        "CREATE PERSISTENT SECRET s (TYPE http)",
        "SET log_query_path = 'mine.json'; SELECT 1",
        "PRAGMA enable_profiling = 'json'; PRAGMA profiling_output = 'mine.json'; SELECT 1",
        "FROM enable_profiling(format = 'json', save_location = 'mine.json'); SELECT 1",
        "PRAGMA import_database('.')",
    ],
)
def test_sql_writes_no_file(store, cli, query):
    store.write([])
    assert cli("sql", query).refused("read-only")
    assert list(Path().iterdir()) == [Path(store.path.name)]


def test_sql_still_does_all_that_only_reads(store, cli):
    store.write([])
    Path("mine.csv").write_text("copy,log\n1,2\n")
    query = "SET threads = 1; SET VARIABLE log = 3; CREATE TEMP TABLE t AS FROM 'mine.csv'; SELECT (copy), log FROM t"
    assert store.sql(query).to_dicts() == [{"copy": 1, "log": 2}]
    assert cli("sql", "EXPLAIN ANALYZE FROM rules").code == 0
    assert [cli("sql", "FROM test_all_types()", "--format", form).code for form in ("table", "csv", "json")] == [0] * 3
    assert cli("sql", "FROM test_all_types()", "-o", "all.parquet").refused("Parquet cannot hold")


def with_column(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values, table[name].type))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rules": with_column(SMALL.rules, "quality", [7, 0.5])}, "quality"),
        ({"rules": with_column(SMALL.rules, "reward", [float("nan"), 0])}, "reward"),
        ({"effects": with_column(SMALL.effects, "probability", [0.5, None])}, "add up"),
        ({"attributes": 1}, "attribute"),
        ({"attribute_names": ["only one"]}, "names"),
        ({"parameters": {"beta": 9}}, "beta"),
        ({"learner": "mi\nne"}, "learner"),
        ({"time": -1}, "time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_save_refuses_what_import_would(store, change, words):
    with pytest.raises(alcs.AlcsError, match=words):
        alcs.save(store, "bad", replace(SMALL, **change))
    assert store.names() == set()


def test_tables_in_another_order_are_stored_in_ours(store):
    alcs.save(store, "run", replace(SMALL, rules=SMALL.rules.take([1, 0]), conditions=SMALL.conditions.take([2, 0, 1])))
    assert rules_of(store.population("run")) == rules_of(SMALL)
    assert not len(alcs.check(store))


@pytest.mark.parametrize("ending", ["csv", "parquet", "json"])
@pytest.mark.parametrize("learner", ["beacs", "paired"])
def test_an_empty_population_keeps_what_is_known_of_it(ending, learner):
    empty = alcs.Agent(learner, alcs.environment("Maze4", slip=0.1)).population()
    alcs.write_population(empty, f"empty.{ending}")
    assert alcs.to_document(alcs.read_populations(f"empty.{ending}")["final"]) == alcs.to_document(empty)


@pytest.mark.parametrize("packing", [500, 3])
def test_an_archive_of_any_size_can_be_imported(trained, tmp_path, monkeypatch, packing):
    """The limits are scaled down. At the lower packing, the writer must leave tables unpacked."""
    [record] = trained.read(["pepacs"])
    trained.write([RunRecord(record.run, {f"copy-{n}": Snapshot(record.population("final")) for n in range(20)})])
    monkeypatch.setattr(bundle, "MAX_FILE_BYTES", 20_000)
    monkeypatch.setattr(bundle, "MAX_PACKING", packing)
    monkeypatch.setattr(archives, "_BYTES_PER_WRITE", 500_000)
    alcs.archive(trained, "pepacs", "big.alcs")
    assert len(alcs.import_files(other := alcs.open_store("other.duckdb"), "big.alcs")) == 22
    assert contents(other)["pepacs"] == contents(trained)["pepacs"]


def test_an_archive_that_unpacks_beyond_all_reason_is_still_refused(trained, monkeypatch):
    alcs.archive(trained, "pepacs", "packed.alcs")
    monkeypatch.setattr(bundle, "MAX_FILE_BYTES", 20_000)
    monkeypatch.setattr(bundle, "MAX_PACKING", 0)
    with pytest.raises(InputError, match="unpacks to more"):
        alcs.import_files(trained, "packed.alcs")


@pytest.mark.parametrize("ending", ["csv", "parquet", "json.gz"])
def test_a_file_that_could_not_be_read_back_is_not_written(monkeypatch, ending):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="alcs archive"):
        alcs.write_population(SMALL, f"big.{ending}")
    assert not files_here()


@pytest.mark.parametrize("indent", [None, 2])
def test_long_json_reads_as_short_json_does(monkeypatch, indent):
    document = alcs.to_document(population(random_rules(Random(1), "lists", 200, 4), learner="beacs"))
    monkeypatch.setattr(json_reading, "_LONGEST_VALUE", 4000)
    for ordered in (document, dict(reversed(document.items()))):
        text = json.dumps(ordered, indent=indent)
        assert alcs.to_document(json_reading.from_json(f" {text}\r\n")) == document
        for broken, words in (
            (text[:-300], "JSON"),
            (f"{text}x", "JSON"),
            (text.replace("quality", "qality"), "qality"),
        ):
            with pytest.raises(InputError, match=words):
                json_reading.from_json(broken)


def test_a_name_of_the_greatest_length_can_be_numbered(store):
    name = "n" * 200
    alcs.train(store, "acs2", "MazeF1", name=name, trials=1)
    alcs.archive(store, name, "long.alcs")
    store.delete(name)
    alcs.save(store, name, SMALL)
    assert alcs.import_files(store, "long.alcs")["population"] == [f"{'n' * 198}-2:final"]
