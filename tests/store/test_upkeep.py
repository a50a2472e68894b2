import gzip
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import psutil
import pytest
from make_revision_store import contents
from samples import DATA, load_json, population, rule

import alcs_db as alcs

_BEACS = "population_id = (SELECT population_id FROM populations WHERE run = 'beacs' AND label = '{}')"
FINAL, CRACS = _BEACS.format("final"), _BEACS.format("cracs")


@pytest.mark.parametrize(
    ("damage", "subject", "words"),
    [
        (f"UPDATE rule SET quality = quality / 2 WHERE {FINAL} AND rule_no = 3", "beacs:final", "content hash"),
        (f"UPDATE rule SET quality = quality / 2 WHERE {CRACS}", "beacs:cracs", "verdicts leave"),
        (f"UPDATE rule SET condition_text = '#' WHERE {FINAL} AND rule_no = 3", "beacs:final", "text"),
        (f"DELETE FROM rule WHERE {FINAL} AND rule_no = 3", "beacs:final", "should have"),
        (f"DELETE FROM condition WHERE {FINAL} AND rule_no = 3", "beacs:final", "content hash"),
        (f"INSERT INTO condition FROM condition WHERE {FINAL} LIMIT 1", "beacs:final", "two symbols"),
        (f"UPDATE effect SET outcome = outcome + 99 WHERE {FINAL}", "beacs:final", "no outcome"),
        (f"UPDATE verdict SET subsumer = 99999 WHERE {CRACS}", "beacs:cracs", "does not have"),
        (f"UPDATE population SET parts_id = 1 WHERE {CRACS}", "beacs:cracs", "parts_id"),
        (f"DELETE FROM population WHERE {FINAL}", "beacs:cracs", "source is missing"),
        ("DELETE FROM run WHERE name = 'beacs'", "metric", "is missing"),
        ("INSERT INTO mark VALUES (999, 0, 0, '1')", "mark", "population 999"),
        ("INSERT INTO metric FROM metric WHERE run_id = 1 LIMIT 1", "bacs", "twice"),
        ("UPDATE run SET status = 'odd' WHERE name = 'beacs'", "beacs", "cannot be read"),
    ],
)
def test_check_names_what_is_damaged(trained, cli, damage, subject, words):
    with duckdb.connect(trained.path) as connection:
        connection.execute(damage)
    faults = alcs.check(trained)
    assert any(row["damaged"] == subject and words in row["problem"] for row in faults), faults
    assert not any(row["damaged"].startswith("acs2") for row in faults)


def test_check_at_the_command_line(trained, cli):
    assert cli("db", "check", "--format", "json").rows == []
    with duckdb.connect(trained.path) as connection:
        connection.execute(f"DELETE FROM mark WHERE {FINAL}")
    result = cli("db", "check")
    assert result.refused("damaged")
    assert "beacs:final" in result.out


def test_vacuum_gives_back_space_and_keeps_everything_else(trained, cli):
    with duckdb.connect(trained.path) as connection:
        connection.execute("CREATE TABLE mine AS SELECT 42 AS answer")
        connection.execute("CREATE TABLE ballast AS SELECT random() FROM range(1000000)")
        connection.execute(
            "CHECKPOINT; CREATE TABLE after AS SELECT random() FROM range(100000); CHECKPOINT; DROP TABLE ballast"
        )
    trained.delete(["bacs", "pepacs"])
    trained.path.chmod(0o640)
    before, size, mode = contents(trained), trained.path.stat().st_size, trained.path.stat().st_mode
    assert cli("db", "vacuum").code == 0
    assert trained.path.stat().st_size < size / 2
    assert trained.path.stat().st_mode == mode
    assert contents(trained) == before
    assert trained.sql("FROM mine")["answer"] == [42]
    assert len(trained.sql("FROM match_set('beacs', '11001001')"))
    assert not len(alcs.check(trained))


def test_backups_and_vacuums_while_another_writes(trained, tmp_path):
    small = population([rule("0", 0, "1")])
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [alcs.save(trained, f"more-{n}", small) for n in range(15)])
        copies = []
        for number in range(3):
            copies.append(alcs.backup(trained, tmp_path / f"copy-{number}.duckdb"))
            alcs.vacuum(trained)
        writing.result()
    assert len(trained.runs("more-*")) == 15
    for copy in map(alcs.open_store, copies):
        assert "beacs" in copy.names()
        assert not len(alcs.check(copy))


def test_a_backup_never_replaces_a_file(trained, cli):
    assert cli("db", "backup", trained.path).refused("exists")
    assert cli("db", "backup").code == 0
    assert len(list(trained.path.parent.glob("alcs.*.duckdb"))) == 1


def _other_database(path, _):
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE run AS SELECT 1")


def _sqlite(path, _):
    connection = sqlite3.connect(path)
    connection.execute("CREATE TABLE t (x)")
    connection.close()


@pytest.mark.parametrize(
    "make",
    [
        _other_database,
        _sqlite,
        lambda path, _: path.write_text("a,b\n1,2\n"),
        lambda path, _: path.touch(),
        lambda path, whole: path.write_bytes(whole[:5000]),
        lambda path, whole: path.write_bytes(whole[: len(whole) // 2]),
        lambda path, whole: path.write_bytes(whole.rstrip(b"\0")[:-1000]),  # zeros at the end can be free blocks
    ],
)
def test_a_file_that_is_no_whole_store_is_refused_untouched(store, trained_file, cli, make):
    make(store.path, trained_file.read_bytes())
    before = store.path.read_bytes()
    for arguments in (["runs"], ["train", "acs2", "Maze4", "--trials", 1], ["db", "vacuum"], ["serve", "--port", 0]):
        assert cli(*arguments).refused(str(store.path), "untouched")
    assert store.path.read_bytes() == before
    assert [path.name for path in store.path.parent.iterdir()] == [store.path.name]


@pytest.fixture
def as_on_windows(monkeypatch):
    """A file that this process has open cannot be replaced."""
    replace = Path.replace

    def refusing(source, target):
        if str(target) in [file.path for file in psutil.Process().open_files()]:
            raise PermissionError(13, "Access is denied")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refusing)


def test_upgrade_and_vacuum_where_an_open_file_cannot_be_replaced(store, as_on_windows):
    store.path.write_bytes(gzip.decompress((DATA / "stores" / "alcs0002.duckdb.gz").read_bytes()))
    alcs.vacuum(store)
    assert contents(store) == load_json(DATA / "stores" / "alcs0002.json.gz")


def test_a_log_with_only_half_a_write_in_it_does_not_stall_an_upgrade(store):
    store.path.write_bytes(gzip.decompress((DATA / "stores" / "alcs0002.duckdb.gz").read_bytes()))
    with duckdb.connect(store.path) as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown; INSERT INTO metric FROM metric")
    log = Path(f"{store.path}.wal")
    log.write_bytes(log.read_bytes()[:-100])
    assert contents(store) == load_json(DATA / "stores" / "alcs0002.json.gz")
    assert not log.exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows lets nobody else lengthen a file that DuckDB holds")
def test_a_write_leaves_the_file_as_long_as_it_says_it_is(trained):
    """Or each process would have to look up every block, to tell it from one that was cut short."""
    for number in range(8):
        trained.annotate("bacs", note="n" * number)
        [size] = trained.sql("SELECT total_blocks * block_size AS blocks FROM pragma_database_size()")
        assert trained.path.stat().st_size > size["blocks"]


def test_an_upgrade_leaves_the_file_as_long_as_it_says_it_is(store):
    store.path.write_bytes(gzip.decompress((DATA / "stores" / "alcs0010.duckdb.gz").read_bytes()))
    [size] = store.sql("SELECT total_blocks * block_size AS blocks FROM pragma_database_size()")
    assert store.path.stat().st_size > size["blocks"]
