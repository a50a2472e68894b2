"""Real faults. ALCS_KILLS sets how many kills each operation gets; add -s to see the counts."""

import gzip
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random

import duckdb
import killed
import pytest
from samples import ALCS, DATA, rescued_file, unprivileged

import alcs_db as alcs
from alcs_db.errors import StoreError, StoreUnavailableError

KILLS = int(os.environ.get("ALCS_KILLS", 2))


def python(code, **options):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, **options)


def hashes(path):
    rows = alcs.open_store(path).sql("FROM populations") if path.exists() else ()
    return {(row["run"], row["label"], row["content_hash"], row["environment"]) for row in rows}


def _store_before(name, trained):
    if name == "upgrade":
        return gzip.decompress((DATA / "stores" / "alcs0001.duckdb.gz").read_bytes())
    if name == "set-env":
        alcs.save(trained, "imported", replace(trained.population("acs2-1"), environment=None))
    return None if name in ("create", "archive import") else trained.path.read_bytes()


@pytest.fixture
def forks(monkeypatch):
    """Starts processes that have everything imported already."""
    monkeypatch.setenv("PYTHONPATH", str(Path(killed.__file__).parent))  # the fork server is not given sys.path
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["killed"])
    return context


@pytest.mark.parametrize("name", killed.OPERATIONS)
def test_a_kill_leaves_each_population_whole_or_absent(name, trained, tmp_path, forks):
    content, folder, random = _store_before(name, trained), tmp_path / "victim", Random(name)
    path = folder / "alcs.duckdb"

    def attempt(delay):
        """How long the operation took, or None if it was killed first."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        if content:
            path.write_bytes(content)
        ours, theirs = forks.Pipe()
        (child := forks.Process(target=killed.run, args=(name, folder, theirs))).start()
        theirs.close()
        assert ours.recv() == "ready"
        started = time.monotonic()
        if not ours.poll(delay):
            child.kill()
        spent = time.monotonic() - started
        child.join()
        assert child.exitcode in (0, -signal.SIGKILL)
        with suppress(EOFError):
            return ours.recv() and spent
        return None

    if content:
        (tmp_path / "before.duckdb").write_bytes(content)
    before, duration = hashes(tmp_path / "before.duckdb"), attempt(None)
    after, kills, changed = hashes(path), 0, 0
    assert before != after or name in ("upgrade", "vacuum")
    while kills < KILLS:
        spent = attempt(random.uniform(0, duration))
        kills, duration, found = kills + (spent is None), spent or duration, hashes(path)
        assert not (path.exists() and len(alcs.check(alcs.open_store(path))))
        assert before & after <= found <= before | after
        assert name not in killed.SINGLE or found in (before, after)
        assert {file.stem for file in folder.glob("*.acknowledged")} <= {run for run, *_ in found}
        changed += spent is None and found != before
    alcs.open_store(path).write([])
    alcs.vacuum(alcs.open_store(path))
    assert hashes(path) == found
    print(f"{name}: {kills} kills during the operation, of which {changed} left a change")


def test_eight_processes_create_and_write_one_file(store, forks):
    all_ready = forks.Barrier(8, timeout=200)
    children = [forks.Process(target=killed.save_three_runs, args=(store.path, who, all_ready)) for who in range(8)]
    for child in children:
        child.start()
    for child in children:
        child.join(timeout=200)
    assert [child.exitcode for child in children] == [0] * 8
    assert store.names() == {f"{who}-{n}" for who in range(8) for n in range(3)}
    assert not len(alcs.check(store))


@pytest.mark.usefixtures("brief_play")
def test_a_notebook_that_holds_the_file_costs_no_run(trained, monkeypatch):
    monkeypatch.setenv("ALCS_WAIT", "0.3")
    code = "import duckdb; held = duckdb.connect('alcs.duckdb'); print(flush=True); input()"
    with python(code, stdin=subprocess.PIPE) as notebook:
        notebook.stdout.readline()
        with pytest.raises(StoreUnavailableError, match=f"PID {notebook.pid}"):
            trained.runs()
        with pytest.raises(StoreError, match="safe in a file") as refusal:
            alcs.train(trained, "acs2", "Maze4", name="precious", trials=200)
        notebook.communicate("\n")
    alcs.import_files(trained, rescued_file(str(refusal.value)))
    assert trained.run("precious").status == "finished"


@pytest.mark.parametrize("read_only", [True, False])
def test_a_connection_of_the_same_program_is_named_as_the_cause(trained, read_only):
    with duckdb.connect(trained.path, read_only=read_only), pytest.raises(StoreUnavailableError, match="Close that"):
        trained.delete("bacs")
    assert "bacs" in trained.names()


def test_a_disk_that_fills_costs_no_run(trained):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    before = hashes(trained.path)
    arguments = [ALCS, "train", "pepacs", "Maze4", "--slip", "0.25", "--trials", "300", "--name", "precious"]
    result = subprocess.run(arguments, preexec_fn=limit_file_size, capture_output=True, text=True)
    assert result.returncode == 1
    assert "is full" in result.stderr
    assert "Traceback" not in result.stderr
    assert hashes(trained.path) == before
    alcs.import_files(trained, rescued_file(result.stderr))
    assert len(trained.population("precious")) > 1000
    assert not len(alcs.check(trained))


def test_a_read_only_folder_can_be_read_and_refuses_training_at_once(trained, tmp_path):
    before = trained.path.read_bytes()
    tmp_path.chmod(0o555)
    try:
        listing, training = (
            subprocess.run([*unprivileged(), ALCS, *arguments], capture_output=True, text=True)
            for arguments in (["runs"], ["train", "acs2", "Maze4"])
        )
    finally:
        tmp_path.chmod(0o755)
    assert "beacs" in listing.stdout
    assert training.returncode == 1
    assert "read-only" in training.stderr
    assert "Traceback" not in training.stderr
    assert trained.path.read_bytes() == before
