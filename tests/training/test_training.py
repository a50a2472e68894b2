import signal
import subprocess

import pytest
from samples import ALCS, interrupt_at, reference_path, rules_of, wait_for

import alcs_db as alcs
from alcs_db.errors import ConflictError, InputError
from alcs_db.rules.parameters import LEARNERS


def curve(store, run):
    return store.sql(
        "SELECT trial, name, value FROM metrics WHERE run = ? AND trial NOTNULL ORDER BY ALL", [run]
    ).to_dicts()


@pytest.mark.usefixtures("brief_play")
@pytest.mark.parametrize(
    ("learner", "environment"),
    [*((learner, "Woods101") for learner in LEARNERS), ("beacs", "FrozenLake-v1"), ("acs2", "Multiplexer20")],
)
def test_a_resumed_run_equals_an_uninterrupted_one(store, learner, environment):
    options = {"trials": 600, "seed": 3, "slip": 0.25 if environment == "Woods101" else None}
    alcs.train(store, learner, environment, name="straight", **options)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(
            store, learner, environment, name="broken", checkpoint_every=133, progress=interrupt_at(320), **options
        )
    assert store.run("broken").status == "interrupted"
    assert alcs.resume(store, "broken").status == "finished"
    assert rules_of(store.population("broken")) == rules_of(store.population("straight"))
    assert curve(store, "broken") == curve(store, "straight")
    assert {"trial-133", "trial-399", "final"} <= set(store.runs("broken")[0]["populations"])
    seen = "SELECT * EXCLUDE (run) FROM transitions WHERE run = ? ORDER BY ALL"
    assert store.sql(seen, ["broken"]).to_dicts() == store.sql(seen, ["straight"]).to_dicts()


def test_ctrl_c_at_the_command_line_stores_a_checkpoint(trained):
    arguments = [
        ALCS,
        "train",
        "acs2",
        "Maze4",
        "--name",
        "long",
        "--trials",
        "100000000",
        "--checkpoint-every",
        "200000",
    ]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(found := trained.runs("long")) and found[0]["populations"], process)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert "alcs train --resume long" in said
    assert "Traceback" not in said
    label = trained.runs("long")[0]["populations"][-1]
    assert f"stored long:{label}." in said
    assert len(trained.population(f"long:{label}")) > 100


def test_a_run_records_what_repeats_it(store):
    first = alcs.train(store, "pepacs", "MazeF4", trials=200, slip=0.1, parameters={"beta": 0.1})
    run = store.run(first.name)
    assert set(run.parameters) == set(LEARNERS["pepacs"])
    assert {"alcs-db", "python", "numba"} <= set(run.versions)
    again = alcs.train(store, run.learner, run.environment, trials=run.trials, seed=run.seed, parameters=run.parameters)
    assert (first.name, again.name) == ("pepacs-MazeF4", "pepacs-MazeF4-2")
    assert rules_of(store.population(again.name)) == rules_of(store.population(first.name))
    assert store.sql("SELECT max(trial) AS last FROM curves")["last"] == [200]
    with pytest.raises(ConflictError):
        alcs.train(store, "acs2", "Maze4", name=first.name, trials=1)


def test_training_goes_on_from_imported_and_compacted_rules_and_outlives_them(store):
    alcs.import_files(store, reference_path("beacs-Woods101"), name="old")
    alcs.compact(store, "old")
    start = store.population("old:cracs")
    alcs.train(store, "beacs", start="old:cracs", name="new", trials=5, seed=1)
    alcs.compact(store, "new")
    with pytest.raises(InputError, match="Use beacs"):
        alcs.train(store, "acs2", start="old")
    store.delete("old")
    assert rules_of(store.population("new:trial-0")) == rules_of(start.renumbered(0))
    assert min(alcs.evaluate(store, ["new", "new:cracs"])["knowledge"]) > 90
    assert not len(alcs.check(store))


def test_a_users_maze_is_stored_with_its_run(store, tmp_path):
    (tmp_path / "own.txt").write_text("#####\n#..G#\n#.#.#\n#####\n")
    alcs.train(store, "acs2", "own.txt", trials=500, seed=1)
    (tmp_path / "own.txt").unlink()
    assert alcs.evaluate(store, "acs2-own")[0]["knowledge"] == 100


def test_evaluating_leaves_the_file_alone(trained):
    before = trained.path.read_bytes()
    assert alcs.evaluate(trained, "beacs").to_dicts() == alcs.evaluate(trained, "beacs").to_dicts()
    assert trained.path.read_bytes() == before


def test_your_own_loop_logs_to_a_run(store):
    agent = alcs.Agent("acs2", "Maze4", seed=1)
    with pytest.raises(ZeroDivisionError), alcs.Logbook(store, "mine", learner="acs2", environment="Maze4") as log:
        for trial in (50, 100):
            log.log_metrics(trial, length=agent.explore(50).steps)
            log.log_population(agent, trial=trial)
        raise ZeroDivisionError
    assert store.run("mine").status == "failed"
    assert rules_of(store.population("mine:trial-100")) == rules_of(agent.population())
    assert [row["trial"] for row in curve(store, "mine")] == [50, 100]
