"""Real faults. ALCS_KILLS sets how many kills each operation gets; add -s to see the counts."""

import gzip
import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import time
from random import Random

import pytest
from samples import ALCS, DATA, reference_path, unprivileged

import alcs_db as alcs
from alcs_db.errors import StoreError, StoreUnavailableError

KILLS = int(os.environ.get("ALCS_KILLS", 2))
OPERATIONS = {
    "train": "alcs.train(store, 'bacs', 'MazeF4', name='new', slip=0.25, trials=300, seed=1, checkpoint_every=100)",
    "import": f"alcs.import_files(store, {[str(reference_path(n)) for n in ('bacs-MazeE2', 'pepacs-MazeF4')]})",
    "compact": "alcs.compact(store, label='again', transfer_rewards=True)",
    "delete": "store.delete(['bacs', 'acs2-2'])",
    "upgrade": "store.names()",
    "vacuum": "alcs.vacuum(store)",
}
# Everything slow is loaded before "ready", so that the kills land in the operation itself.
_CHILD = """
import alembic.command, duckdb_sqlalchemy, pandas, alcs_db as alcs
alcs.train, alcs.compact, alcs.import_files, alcs.vacuum
{warm_up}
store = alcs.open_store()
print("ready", flush=True)
{operation}
print("done", flush=True)
"""


def python(code, **options):
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, **options)


def hashes(path):
    return {(row["run"], row["label"], row["content_hash"]) for row in alcs.open_store(path).sql("FROM populations")}


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_kill_leaves_each_population_whole_or_absent(name, trained_file, tmp_path):
    content = trained_file.read_bytes()
    if name == "upgrade":
        content = gzip.decompress((DATA / "stores" / "alcs0001.duckdb.gz").read_bytes())
    code = _CHILD.format(warm_up="alcs.Agent('bacs', 'MazeF4')" * (name == "train"), operation=OPERATIONS[name])
    folder, random = tmp_path / "victim", Random(name)
    path = folder / "alcs.duckdb"

    def attempt(delay):
        """How long the operation took, or None if it was killed first."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        path.write_bytes(content)
        with python(code, cwd=folder) as child:
            assert child.stdout.readline() == "ready\n"
            started = time.monotonic()
            if delay is not None:
                time.sleep(delay)
                child.kill()
            return time.monotonic() - started if child.stdout.readline() == "done\n" else None

    (tmp_path / "before.duckdb").write_bytes(content)
    before, duration = hashes(tmp_path / "before.duckdb"), attempt(None)
    after, killed, changed = hashes(path), 0, 0
    while killed < KILLS:
        killed += attempt(random.uniform(0, duration)) is None
        found = hashes(path)
        assert not len(alcs.check(alcs.open_store(path)))
        assert before & after <= found <= before | after
        assert name == "train" or found in (before, after)
        changed += found != before
    alcs.vacuum(alcs.open_store(path))
    assert hashes(path) == found
    print(f"{name}: {killed} kills during the operation; {changed} attempts left a change")


def test_eight_processes_create_and_write_one_file(store):
    code = (
        "import sys, alcs_db as alcs\n"
        f"rules = alcs.read_populations({str(reference_path('beacs-MazeF4'))!r})['final']\n"
        "print(flush=True); who = sys.stdin.readline().strip()\n"
        "for n in range(3): alcs.save(alcs.open_store(), f'{who}-{n}', rules)"
    )
    children = [python(code, stdin=subprocess.PIPE) for _ in range(8)]
    for child in children:
        child.stdout.readline()
    for number, child in enumerate(children):
        print(number, file=child.stdin, flush=True)
    for child in children:
        child.communicate(timeout=200)
    assert [child.returncode for child in children] == [0] * 8
    assert store.names() == {f"{who}-{n}" for who in range(8) for n in range(3)}
    assert not len(alcs.check(store))


def rescued_file(message):
    return re.search(r"alcs import (\S+)", message)[1]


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
