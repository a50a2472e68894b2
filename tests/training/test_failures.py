"""No failure of an environment costs the rules learned so far, and a run's status is true."""

import copy
import pickle
import subprocess
import sys
import time
from pathlib import Path

import duckdb
import pytest
import walks  # noqa: F401
from samples import ALCS, population, rule, rules_of, wait_for

import alcs_db as alcs
from alcs_db.environments.dynamics import Simulated
from alcs_db.errors import ConflictError, DeletedError, SimulatorError, StoreError
from alcs_db.learners.registry import learner_named
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.parameters import LEARNERS
from alcs_db.store import liveness
from alcs_db.store.records import Snapshot, content_hash


@pytest.mark.parametrize(
    ("trouble", "words"),
    [("raise", "ConnectionError"), ("nan", "reward nan"), ("stray", "9"), ("infinite", "inf"), ("fraction", "1.5")],
)
def test_a_failed_run_keeps_its_rules_and_its_cause_and_goes_on(store, cli, trouble, words):
    arguments = ("--env-arg", f"trouble={trouble}", "--name", "run", "--trials", 70, "--seed", 1)
    assert cli("train", "acs2", "Walk-v0", *arguments).refused(words, "alcs train --resume run")
    [row], run = store.runs(), store.run("run")
    assert (run.status, words in run.error, row["populations"]) == ("failed", True, [f"trial-{row['trials']}"])
    assert len(store.population(f"run:{row['populations'][0]}")) >= 5
    resumed = cli("train", "--resume", "run")
    assert (resumed.code, store.run("run").status, store.run("run").error) == (0, "finished", None)
    assert "play could not be measured" in resumed.err  # the trouble came back, but the rules were safe by then
    assert store.one("run")["reliable"] > 0


def test_failing_again_and_again_in_one_trial(store):
    place = alcs.environment("Walk-v0", args={"trouble": "raise", "at": 2})
    with pytest.raises(SimulatorError) as failure:
        alcs.train(store, "acs2", place, name="run")
    assert isinstance(failure.value.__cause__, ConnectionError)
    with pytest.raises(SimulatorError):
        alcs.resume(store, "run")
    first, second = (store.population(f"run:{label}") for label in ("trial-0", "trial-0-2"))
    assert (first.time, second.time) == (1, 2)


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt, SystemExit])
def test_an_error_in_progress_costs_nothing(store, error):
    def progress(done, _):
        if done >= 200:
            raise error

    alcs.train(store, "beacs", "Woods101", name="whole", trials=500, seed=1)
    with pytest.raises(error):
        alcs.train(store, "beacs", "Woods101", name="run", trials=500, seed=1, checkpoint_every=100, progress=progress)
    assert store.run("run").status == ("interrupted" if error is KeyboardInterrupt else "failed")
    alcs.resume(store, "run")
    assert rules_of(store.population("run")) == rules_of(store.population("whole"))


def test_a_grid_goes_on_from_where_a_run_failed(store):
    place = {"id": "Walk-v0", "args": {"trouble": "raise"}}
    grid = {"name": "g", "learners": "acs2", "environments": place, "trials": 70, "evaluation_trials": 5}
    assert "ConnectionError" in alcs.run_experiment(store, grid, workers=1).failed["g/acs2/Walk-v0/1"]
    [checkpoint] = store.runs()[0]["populations"]
    assert alcs.run_experiment(store, grid, workers=1).failed == {}
    assert store.runs()["populations"] == [[checkpoint, "final", "cracs"]]


def test_a_run_has_the_versions_of_the_worker_that_trained_it():
    from alcs_db.experiments import tasks
    from alcs_db.experiments.grid import load_grid
    from alcs_db.experiments.grid_environments import Parcel
    from alcs_db.store.records import RunRecord

    [plan] = load_grid({"name": "g", "learners": "acs2", "environments": "MazeF1", "trials": 5}).plans()
    task = tasks.Task(RunRecord(plan.run.but(versions={"numba": "the client's"})), [Parcel(plan.run.environment)])
    assert tasks.learn({"acs2": learner_named("acs2")}, task).run.versions == plan.run.versions


def test_a_simulator_cannot_leave_its_alphabets():
    class Stray:
        def reset(self, seed):
            return 0, 0

        def step(self, action):
            return (2, 0), 0.0, False

    place = alcs.Environment(EnvironmentSpec(id="stray", live=True), [["a", "b"]] * 2, 2, 5, Simulated(Stray()))
    with pytest.raises(SimulatorError, match="outside its alphabets"):
        alcs.Agent("acs2", place).explore(1)


def test_a_run_whose_process_is_gone_is_not_running(store, cli):
    store.write([])
    with subprocess.Popen([ALCS, "train", "acs2", "Maze4", "--name", "run", "--trials", "100000000"]) as process:
        try:
            wait_for(lambda: "run" in store.names(), process)
            assert store.run("run").status == "running"
            with pytest.raises(ConflictError, match="another process"):
                alcs.resume(store, "run")
        finally:
            process.kill()
    assert [store.run("run").status] == store.runs()["status"] == store.sql("FROM runs")["status"] == ["interrupted"]


def test_a_run_on_another_machine_goes_by_its_heartbeat(store, monkeypatch):
    monkeypatch.setattr(liveness, "HEARTBEAT_SECONDS", 0.1)
    logbook = alcs.Logbook(store, "far")
    logbook.run = logbook.run.but(process="another-machine 1 1")
    with duckdb.connect(store.path) as connection:
        connection.execute("UPDATE run SET process = ?, heard_at = heard_at - INTERVAL 6 MINUTE", [logbook.run.process])
    assert store.run("far").status == "interrupted"
    with logbook:
        deadline = time.monotonic() + 60
        while store.run("far").status != "running":
            assert time.monotonic() < deadline
        alcs.archive(store, "far", "far.alcs")
    alcs.import_files(other := alcs.open_store("other.duckdb"), "far.alcs")
    assert (store.run("far").status, other.run("far").status) == ("finished", "interrupted")


@pytest.mark.parametrize("every", [None, 100])
def test_a_run_that_is_deleted_while_it_trains_stays_deleted(store, every):
    def delete(done, _):
        if done == 250:
            store.delete("run")

    with pytest.raises(StoreError, match=r"(?s)has been deleted.*alcs import"):
        alcs.train(store, "acs2", "Maze4", name="run", trials=500, checkpoint_every=every, progress=delete)
    with pytest.raises(DeletedError), alcs.Logbook(store, "run"):
        store.delete("run")
    assert store.names() == set()


def test_two_rescues_of_one_run_are_both_kept(store):
    logbook = alcs.Logbook(store, "run")
    store.delete("run")
    for trial in (1, 2):
        with pytest.raises(StoreError, match="safe in a file"):
            logbook.log_population(population([rule("0", trial, "1")]), trial=trial)
    assert len(alcs.import_files(store, sorted(Path().glob("*.alcs")))) == 2


@pytest.mark.parametrize(
    ("learner", "environment"), [*((name, "Woods101") for name in LEARNERS), ("beacs", "Blackjack-v1")]
)
def test_a_copy_of_an_agent_goes_on_as_the_original_does(learner, environment):
    agent = alcs.Agent(learner, environment, seed=1)
    agent.explore(100)
    copies = [copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    played = agent.explore(300)
    for twin in copies:
        assert twin.explore(300) == played
        assert rules_of(twin.population()) == rules_of(agent.population())


def test_and_so_does_one_in_another_process():
    agent = alcs.Agent("beacs", "FrozenLake-v1", seed=1)
    agent.explore(100)
    code = (
        "import pickle, sys; agent = pickle.load(sys.stdin.buffer); agent.explore(100); "
        "pickle.dump(agent.population(), sys.stdout.buffer)"
    )
    theirs = pickle.loads(subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(agent)))
    agent.explore(100)
    assert content_hash(Snapshot(theirs)) == content_hash(Snapshot(agent.population()))
