"""Stopping on a condition, compacting while learning, and grids with phases."""

import signal
from pathlib import Path

import gymnasium
import pandas
import pytest
from samples import interrupt_at, rules_of

import alcs_db as alcs
from alcs_db.errors import CodeError, ConflictError, InputError
from alcs_db.experiments import tasks
from alcs_db.training.learning import Learning
from alcs_db.training.stopping import Condition

pytestmark = pytest.mark.usefixtures("brief_play")  # No test here reads the play that follows `train`.


def curve(store, run, name):
    rows = store.sql(
        "SELECT trial, value FROM metrics WHERE run = ? AND name = ? AND trial NOTNULL ORDER BY 1", [run, name]
    )
    return dict(zip(rows["trial"], rows["value"], strict=True))


def test_a_run_stops_at_the_first_point_where_its_condition_holds(cli, store):
    alcs.train(store, "acs2", "Maze5", name="whole", seed=1)
    for until, name, holds in (
        ("knowledge=100", "knowledge", lambda v: v == 100),
        ("steps=30", "steps", lambda v: v <= 30),
        ("rules<500", "rules", lambda v: v < 500),
    ):
        assert f"stopped on {until}" in cli("train", "acs2", "Maze5", "--until", until, "--seed", 1, "--name", name).err
        first = next(trial for trial, value in curve(store, "whole", name).items() if holds(value))
        [row] = store.sql("FROM runs WHERE run = ?", [name])
        assert (row["status"], row["trials"], row["planned_trials"], row["stopped_by"]) == (
            "finished",
            first,
            5000,
            until,
        )
        (agent := alcs.Agent("acs2", "Maze5", seed=1)).explore(first)
        assert rules_of(store.population(name)) == rules_of(agent.population())
    assert "ran out" in cli("train", "acs2", "Woods101", "--until", "knowledge=100", "--trials", 100).err


def test_what_is_a_plateau():
    level = Condition.of("x=plateau:2").holds
    assert level([0, 9, 50, 50, 49, 51, 50.5, 50.5])
    assert not any(map(level, ([5] * 5, [0] * 9, [1, 2, 3, 3, 2, 1], [90, 91, 92, 93, 94, 95])))


def test_a_plateau_is_found_at_the_same_trial_after_a_resume(store):
    options = {"seed": 1, "until": "rules=plateau", "trials": 100_000}
    alcs.train(store, "acs2", "Maze4", name="straight", **options)
    stop = store.one("straight")["trial"]
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "acs2", "Maze4", name="broken", progress=interrupt_at(stop - 100), **options)
    assert alcs.resume(store, "broken").stopped_by == "rules=plateau"
    assert store.one("broken")["content_hash"] == store.one("straight")["content_hash"]


def test_a_time_budget_lifts_the_usual_number_of_trials(store):
    run = alcs.train(store, "acs2", "MazeF1", until="seconds=0.2")
    assert (run.stopped_by, run.seconds >= 0.2, run.trials > 10**6) == ("seconds=0.2", True, True)
    assert max(curve(store, run.name, "rules")) == store.one(run.name)["trial"]


def test_a_callback_stops_a_run_and_its_failure_keeps_the_rules(store):
    run = alcs.train(store, "acs2", "Maze4", until=lambda point: point["trial"] >= 120 and point["rules"] > 0)
    assert (run.stopped_by, store.one(run.name)["trial"]) == ("callback", 150)
    with pytest.raises(CodeError, match="KeyError"):
        alcs.train(store, "acs2", "Maze4", name="failed", until=lambda point: point["typo"])
    assert alcs.resume(store, "failed", until=lambda point: True).stopped_by == "callback"


@pytest.mark.parametrize(
    ("until", "words"),
    [
        ("knowlege=100", "knowledge?"),
        ("100", "Cannot read"),
        ("knowledge=101", "percentage"),
        ("minutes=-1", "Cannot read"),
    ],
)
def test_a_bad_condition_is_refused_before_anything_is_stored(cli, store, until, words):
    assert cli("train", "acs2", "Maze4", "--until", until).refused(words)
    assert not store.path.exists()


def test_live_compaction_is_compacting_and_going_on(store):
    environment = alcs.environment("Woods101", slip=0.25)
    options = {"trials": 900, "seed": 1, "compact_every": 300}
    alcs.train(store, "beacs", environment, name="live", **options)
    agent = alcs.Agent("beacs", environment, seed=1)
    for trial in (300, 600):
        agent.explore(300)
        assert rules_of(agent.population()) == rules_of(store.population(f"live:trial-{trial}"))
        checkpoint, compacted = agent.checkpoint(), store.population(f"live:trial-{trial}.cracs")
        assert len(compacted) < len(agent.population())
        (agent := alcs.Agent("beacs", environment, seed=1, population=compacted)).restore(checkpoint)
    agent.explore(300)
    assert rules_of(agent.population()) == rules_of(store.population("live"))
    assert store.sql("SELECT sum(starts) AS trials FROM transitions")["trials"] == [900]

    for trial in (300, 450):
        with pytest.raises(KeyboardInterrupt):
            alcs.train(store, "beacs", environment, name=f"at{trial}", progress=interrupt_at(trial), **options)
        alcs.resume(store, f"at{trial}")
        assert store.one(f"at{trial}")["content_hash"] == store.one("live")["content_hash"]


def test_live_compaction_by_a_method_of_your_own(cli, store):
    Path("weak.sql").write_text("SELECT rule_no, 'weak' AS reason FROM source WHERE quality < 0.5")
    with pytest.raises(KeyboardInterrupt):
        alcs.train(
            store,
            "acs2",
            "Maze4",
            name="run",
            trials=300,
            compact_every=100,
            compact_with="weak.sql",
            progress=interrupt_at(150),
        )
    assert cli("train", "--resume", "run").refused("--compact-with")
    assert cli("train", "--resume", "run", "--compact-with", "weak.sql").code == 0
    assert {"trial-100.weak", "trial-200.weak"} < set(store.runs()[0]["populations"])


PHASES = {
    "name": "g",
    "learners": "beacs",
    "environments": ["Maze4", "MazeF4"],
    "slip": 0.25,
    "trials": 300,
    "evaluation_trials": 20,
    "phases": [{}, {"trials": 100, "parameters": {"epsilon": 0.2}}, {"trials": 200, "environment": "Maze5"}],
}


def test_phases_make_one_run_with_one_curve(store, render_only):
    render_only()
    alcs.run_experiment(store, PHASES, workers=1)
    name, agent = "g/beacs/Maze4/1", alcs.Agent("beacs", alcs.environment("Maze4", slip=0.25), seed=1)
    agent.explore(300)
    for maze, trials in (("Maze4", 100), ("Maze5", 200)):
        checkpoint = agent.checkpoint() | ({"aliased": None} if maze == "Maze5" else {})
        agent = alcs.Agent(
            "beacs",
            alcs.environment(maze, slip=0.25),
            seed=1,
            population=agent.population(),
            parameters={"epsilon": 0.2},
        )
        agent.restore(checkpoint), agent.explore(trials)
    assert rules_of(store.population(name)) == rules_of(agent.population())
    known = curve(store, name, "knowledge")
    assert set(known) == {*range(6, 601, 6), 400}
    assert known[402] < known[400] / 2
    assert (store.one(name)["environment"], store.one(name)["knowledge"]) == ("Maze5", pytest.approx(known[600]))
    assert store.sql("SELECT sum(starts) AS trials FROM transitions WHERE run = ?", [name])["trials"] == [200]

    page = alcs.write_report(store, "g", "report").read_text()
    assert "Maze4 → Maze5" in page
    assert "MazeF4 → Maze5" in page
    assert alcs.run_experiment(store, PHASES, workers=1).trained == 0
    with pytest.raises(ConflictError, match="phases"):
        alcs.run_experiment(store, PHASES | {"phases": [{}, {"trials": 100}, PHASES["phases"][2]]}, workers=1)


@pytest.mark.parametrize("trial", [300, 348, 450])
def test_a_run_with_phases_resumes_exactly(store, monkeypatch, trial):
    grid, advance = PHASES | {"environments": "Maze4", "compactions": [], "evaluation_trials": 0}, Learning.advance
    alcs.run_experiment(store, grid | {"name": "straight"}, workers=1)

    def failing(self, until):
        if self.agent.trials == trial:
            raise InputError("The power went.")
        advance(self, until)

    with monkeypatch.context() as patch:
        patch.setattr(tasks.Learning, "advance", failing)
        assert alcs.run_experiment(store, grid, workers=1).failed
    alcs.resume(store, "g/beacs/Maze4/1")
    assert store.one("g/beacs/Maze4/1")["content_hash"] == store.one("straight/beacs/Maze4/1")["content_hash"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"phases": [{}, {"environment": "Multiplexer6"}]}, "phase 2: the rules of Maze4 cannot go on in Multiplexer6"),
        ({"phases": [{"parameters": {"epsilom": 1}}]}, "epsilon"),
        ({"phases": [{"trials": 5}]}, "trials is for the phases that give none"),
        ({"until": "knowledge=100"}, "not both"),
    ],
)
def test_bad_phases_are_refused(store, changes, words):
    with pytest.raises(alcs.AlcsError, match=words):
        alcs.run_experiment(store, PHASES | changes, workers=1)


def test_a_grid_sweeps_trials_and_its_report_ranks_the_settings(store, render_only):
    render_only()
    grid = {"name": "g", "learners": "acs2", "environments": ["Maze4", "Maze5"], "trials": [0, 2000, 30], "seeds": 3}
    alcs.run_experiment(store, grid | {"compactions": [], "evaluation_trials": 30}, workers=1)
    assert store.run("g/acs2/Maze5/trials=30/2").trials == 30
    alcs.write_report(store, "g", "report")
    runs = store.runs().to_pandas()
    ranks = (
        runs.groupby(["environment", "trials"])
        .frozen_steps.mean()
        .groupby("environment")
        .rank()
        .groupby("trials")
        .mean()
    )
    found = pandas.read_csv("report/ranking.csv")
    assert dict(zip(found.learner, found.mean_rank, strict=True)) == {
        f"acs2 trials={n}": rank for n, rank in ranks.items()
    }
    assert (found.learner[0], found.best_in[0], found.clearly_behind_in[0]) == ("acs2 trials=2000", 2, 0)


def test_ctrl_c_breaks_off_a_trial_that_will_not_end(store):
    class Endless(gymnasium.Env):
        action_space = observation_space = gymnasium.spaces.Discrete(2)
        steps = 0

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            self.steps += 1
            if self.steps == 10:
                signal.raise_signal(signal.SIGINT)
            return 0, 0.0, False, False, {}

    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "acs2", alcs.environment(Endless(), max_steps=2**40), name="run")
    assert store.runs("run")["status"] == ["interrupted"]
    assert len(store.population("run:trial-0"))
