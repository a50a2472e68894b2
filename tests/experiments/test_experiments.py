import codecs
import csv
import json
import logging
import os
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import LocalCluster
from samples import ALCS, wait_for
from scipy import stats

import alcs_db as alcs
from alcs_db.errors import AlcsError, ConflictError
from alcs_db.experiments import tasks
from alcs_db.experiments.grid import load_grid
from alcs_db.experiments.workers import Workers

GRID = {
    "name": "g",
    "learners": ["acs2", "beacs"],
    "environments": ["MazeF4", "Woods101"],
    "slip": 0.25,
    "trials": 200,
    "seeds": 2,
    "evaluation_trials": 20,
}
LONGER = 'learners = "acs2"\nenvironments = "MazeF4"\nslip = 0.25\ntrials = 200\nseeds = 24\nevaluation_trials = 5\n'


def results(store):
    return store.sql("SELECT run, label, content_hash, knowledge, steps FROM populations ORDER BY ALL").to_dicts()


def test_the_shipped_grids():
    runs = [plan.run for plan in load_grid("cracs-2023").plans()]
    assert len(runs) == 3 * 23 * 30
    assert {(run.trials, run.environment.slip) for run in runs} == {(5000, 0.25)}
    aliased = {row["name"] for row in alcs.shipped_environments() if row["aliased"]}
    assert {entry.id for entry in load_grid("booker").environments} == aliased - {"Woods2", "MazeT4"}


def test_any_number_of_workers_gives_the_same_results(store, tmp_path):
    other = alcs.open_store(tmp_path / "other.duckdb")
    assert (
        alcs.run_experiment(store, GRID, workers=1).trained == alcs.run_experiment(other, GRID, workers=2).trained == 8
    )
    assert results(store) == results(other)
    assert len(results(store)) == 16
    assert alcs.run_experiment(store, GRID, workers=1).trained == 0
    with pytest.raises(ConflictError, match="trials"):
        alcs.run_experiment(store, GRID, workers=1, trials=7)


def test_a_failed_run_is_recorded_and_tried_again(store, monkeypatch):
    learn = tasks.learn
    with monkeypatch.context() as patch:
        patch.setattr(
            tasks, "learn", lambda sent, task: 1 / 0 if task.record.run.name == "g/acs2/MazeF4/2" else learn(sent, task)
        )
        outcome = alcs.run_experiment(store, GRID, workers=1)
    assert (outcome.trained, list(outcome.failed)) == (7, ["g/acs2/MazeF4/2"])
    assert "ZeroDivisionError" in store.run("g/acs2/MazeF4/2").error
    assert alcs.run_experiment(store, GRID, workers=1).trained == 1
    assert set(store.runs()["status"]) == {"finished"}


def test_after_a_kill_only_the_missing_runs_are_trained(store):
    Path("long.toml").write_text(LONGER)
    with subprocess.Popen([ALCS, "experiment", "run", "long.toml", "--workers", "1", "--seeds", "500"]) as process:
        try:
            wait_for(store.names)  # which also shows that the store can be read meanwhile
        finally:
            process.kill()
    done = len(store.names())
    assert alcs.run_experiment(store, "long.toml", workers=1, seeds=max(map(int, store.runs()["seed"])) + 2).runs > done
    assert store.sql("SELECT count(*) AS n FROM populations WHERE steps NOTNULL")["n"] == [2 * len(store.names())]
    assert store.sql("SELECT max(run_id) AS n FROM run")["n"] == [len(store.names())]


def test_a_dask_cluster_that_loses_a_worker(store, tmp_path):
    Path("long.toml").write_text(LONGER)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    dask, address_file = Path(ALCS).with_name("dask"), tmp_path / "scheduler.json"
    alcs.Agent("acs2", "MazeF4")  # so that no worker has to compile
    with ExitStack() as stack:

        def start(*arguments):
            quiet = [
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
                "--scheduler-file",
                address_file,
            ]
            process = stack.enter_context(
                subprocess.Popen([dask, *arguments, *quiet], cwd=elsewhere, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_for(lambda: address_file.exists() and address_file.read_text().endswith("}"))

        def kill_one_midway(done, total, stage):
            if done >= 6 and workers[0].poll() is None:
                assert (stage, done < total) == ("Training", True)
                workers[0].kill()
                workers[0].wait()

        outcome = alcs.run_experiment(
            store, "long.toml", scheduler=json.loads(address_file.read_text())["address"], progress=kill_one_midway
        )
        assert (outcome.trained, outcome.failed, workers[0].returncode) == (24, {}, -9)
    assert not os.listdir(elsewhere)  # noqa: PTH208
    local = alcs.open_store(tmp_path / "local.duckdb")
    alcs.run_experiment(local, "long.toml", workers=1, seeds=8)
    assert all(row in results(store) for row in results(local))


def test_parameter_values_multiply_only_the_learners_that_have_them():
    text = 'learners = ["acs2", "BACS"]\n\nenvironments = ["maze4"]\n[parameters]\nmax_sequence = [2, 3]\nbeta = 0.1\n'
    Path("sweep.toml").write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    runs = [plan.run for plan in load_grid("sweep.toml").plans()]
    assert [run.name for run in runs] == [
        "sweep/acs2/Maze4/1",
        "sweep/bacs/Maze4/max_sequence=2/1",
        "sweep/bacs/Maze4/max_sequence=3/1",
    ]
    assert {run.parameters["beta"] for run in runs} == {0.1}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seed": 3}, "seeds"),
        ({"environments": "Maze44"}, "Maze4"),
        ({"parameters": {"bta": 1}}, "beta"),
        ({"slip": 2}, "slip"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(store, change, words):
    with pytest.raises(AlcsError, match=words):
        alcs.run_experiment(store, GRID | change)
    assert not store.path.exists()


def test_the_report(store, cli, render_only):
    render_only("frozen_steps.svg", "compression.pdf", "agreement.svg")
    narrowed = ["--learner", "bacs,beacs", "--env", "MazeF4", "--seeds", 3, "--workers", 1, "--name", "a<b>&_"]
    assert cli("experiment", "run", "cracs-2023", *narrowed).code == 0
    assert cli("experiment", "report", "a<b>&_", "-o", "report").code == 0
    page = Path("report/index.html").read_text()
    assert "a&lt;b&gt;&amp;_" in page
    assert 'src="http' not in page
    assert all(
        Path("report", name).stat().st_size
        for name in ("frozen_steps.svg", "compression.pdf", "agreement.svg", "summary.tex")
    )

    def table(name):
        return list(csv.DictReader(Path("report", name).read_text().splitlines()))

    before, after = (alcs.evaluate(store, f"learner=bacs:{label}")["steps"] for label in ("final", "cracs"))
    [test] = [
        row
        for row in table("tests.csv")
        if (row["learner"], row["population"], row["metric"]) == ("bacs", "cracs", "steps")
    ]
    assert float(test["p"]) == pytest.approx(stats.ttest_rel(before, after).pvalue)
    assert {"steps", "frozen_steps"} <= {row["metric"] for row in table("learner_tests.csv")} & set(
        table("summary.csv")[0]
    )
    assert {row["population"] for row in table("published.csv")} == {"final", "cracs", "as-published"}
    assert {row["population"] for row in table("summary.csv")} == {
        "final",
        "cracs",
        "as-published",
        "transfer",
        "cover",
    }


def test_a_scheduler_without_workers_is_not_waited_for_in_silence(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("alcs_db"), "propagate", False)
    monkeypatch.setattr(logging.getLogger("alcs_db"), "handlers", [caplog.handler])
    quiet = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=0, **quiet) as cluster, Workers(scheduler=cluster.scheduler_address) as workers:
        waiting = workers.map(abs, [1], threading.Event())
        assert next(waiting) == next(waiting) == []
    assert caplog.text.count("has no workers") == 1
