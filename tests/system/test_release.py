"""What release 0.1.0 stored opens whole, and goes on as it began."""

import gzip
import json
import subprocess
from pathlib import Path

import pytest
from make_revision_store import contents
from samples import ALCS, DATA, load_json, rules_of, unprivileged

import alcs_db as alcs
from alcs_db.evaluation.assessing import assess
from alcs_db.evaluation.budget import Budget
from alcs_db.store.records import Snapshot, content_hash

STORES = DATA / "stores"
GRID = {"name": "grid", "learners": "acs2", "environments": ["FrozenLake-v1", "MazeF1"], "trials": 50}


@pytest.fixture
def old(store):
    store.path.write_bytes(gzip.decompress((STORES / "0.1.0.duckdb.gz").read_bytes()))
    return store


def test_the_same_seed_gives_the_same_rules_and_steps_in_every_maze():
    expected = json.loads((STORES / "0.1.0-mazes.json").read_text())
    assert len(expected) == 5 * 23
    for case, (digest, steps) in expected.items():
        learner, maze = case.split()
        agent = alcs.Agent(learner, place := alcs.environment(maze, slip=0.25), seed=7)
        agent.explore(300)
        assert content_hash(Snapshot(agent.population()))[:16] == digest, case
        assert assess(agent.population(), place, 7, Budget(20))["steps"] == steps, case


def test_its_store_and_its_archive_open_whole(old):
    alcs.import_files(other := alcs.open_store("other.duckdb"), STORES / "0.1.0.alcs")
    assert contents(old) == contents(other) == load_json(STORES / "0.1.0.json.gz")
    assert not len(alcs.check(old))


def test_its_store_can_be_read_in_a_folder_that_cannot_be_written(old, tmp_path):
    before = old.path.read_bytes()
    tmp_path.chmod(0o555)
    try:
        listing = subprocess.run([*unprivileged(), ALCS, "runs"], capture_output=True, text=True)
    finally:
        tmp_path.chmod(0o755)
    assert "lake-whole" in listing.stdout, listing.stderr
    assert old.path.read_bytes() == before


@pytest.mark.usefixtures("brief_play")
def test_its_run_in_a_maze_resumes_to_the_same_rules(old):
    alcs.resume(old, "woods-stopped")
    assert rules_of(old.population("woods-stopped")) == rules_of(old.population("woods-whole"))


@pytest.mark.parametrize("name", ["lake", "pole"])
@pytest.mark.usefixtures("brief_play")
def test_its_runs_in_gymnasium_resume_under_the_parameters_that_they_began_with(old, name):
    """Their further trials have other seeds than that release gave them, so the rules differ."""
    whole, resumed = old.run(f"{name}-whole"), alcs.resume(old, f"{name}-stopped")
    assert (resumed.status, resumed.trials, resumed.parameters) == ("finished", whole.trials, whole.parameters)
    assert old.population(resumed.name).settings == old.population(whole.name).settings


def test_its_experiment_takes_more_seeds_once_the_grid_names_its_defaults_and_gains_frozen_figures(old, render_only):
    render_only()
    assert "no frozen figures yet" in alcs.write_report(old, "grid", "report").read_text()
    with pytest.raises(alcs.AlcsError, match="since it has consider_all = false, bootstrap_truncated = false"):
        alcs.run_experiment(old, GRID, seeds=3, workers=1)
    switches = ("consider_all", "bootstrap_truncated", "inherit_reward", "guide_exploring")
    grid = GRID | {"parameters": dict.fromkeys(switches, False) | {"max_action_set": None}}
    trained = [alcs.run_experiment(old, grid, seeds=3, evaluation_trials=20, workers=1).trained for _ in range(2)]
    assert trained == [2, 0]
    assert old.sql("SELECT count(frozen_steps) AS n FROM populations WHERE experiment = 'grid'")["n"] == [12]
    alcs.write_report(old, "grid", "report")
    assert [line.split(",")[3] for line in Path("report/cells.csv").read_text().splitlines()] == ["runs", *"3333"]


@pytest.mark.usefixtures("brief_play")
def test_its_awkward_tags_and_names_can_be_chosen(old, cli):
    old.annotate("pole-whole", add_tags=["x"])
    assert "end it with a comma" in cli("evaluate", "tag=x").err
    assert old.group("tag=x,") == ["pole-whole"]
    old.delete("tag=x")
    for selector in ("tag=t,u", "tag=x:y", "tag=x:y,learner=beacs,tag=t,u"):
        assert [row["label"] for row in old.resolve([selector, f"{selector}:cracs"])] == ["final", "cracs"]


@pytest.mark.usefixtures("brief_play")
def test_rules_that_were_saved_without_a_ga_go_on_without_it(old):
    for name, parameters, merged in (("without", {}, False), ("with", {"do_ga": True}, True)):
        alcs.train(old, "acs2", "Maze4", start="tag=x", name=name, trials=300, seed=1, parameters=parameters)
        assert (old.population(name).column("numerosity").max() > 1) == merged


def test_a_run_that_it_should_never_have_stored_does_not_spoil_its_archive(cli, store):
    result = cli("import", STORES / "0.1.0-unsound.alcs")
    assert (result.code, store.names()) == (0, {"sound"})
    assert "unsound is left out" in result.err
