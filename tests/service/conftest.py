import shutil

import pytest
from samples import MARKUP, population

import alcs_db as alcs
from alcs_db.evaluation import budget
from benchmarks.service import serving


def _train_more_kinds_of_run(store):
    pole = alcs.environment("CartPole-v1", bins="1,1,-0.03/0/0.03,-0.3/0/0.3")
    alcs.train(store, "acs2", pole, name="pole", trials=90, seed=1, checkpoint_every=10, parameters={"gamma": 0.99999})
    lake = alcs.environment("FrozenLake-v1", args={"is_slippery": True})
    alcs.train(store, "pepacs", lake, name="lake", trials=200, seed=1)
    for seed in (1, 2):
        alcs.train(store, "acs2", "Multiplexer11", name=f"mux-{seed}", trials=300, seed=seed)
    alcs.train(store, "acs2", "Maze4", name="once", trials=1, seed=1)


def _fill_for_the_page(path, trained_file):
    store = alcs.open_store(shutil.copy(trained_file, path))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget, "MOST_STEPS", 10_000)  # The page needs these runs to have figures, but not precise ones.
        _train_more_kinds_of_run(store)
    alcs.compact(store, "beacs", label="strict", theta_exp=100)
    alcs.policy(store, "acs2-1")
    turns = range(400)
    visits = {"episode": turns, "fever": [turn % 2 for turn in turns], "action": [turn // 2 % 2 for turn in turns]}
    alcs.train(store, "acs2", visits | {"reward": [int(turn % 4 in (0, 3)) for turn in turns]}, name="visits", seed=1)
    alcs.policy(store, "visits")
    grid = {"name": "sweep", "learners": ["acs2", "bacs"], "environments": ["MazeF1", "Woods100"], "trials": 100}
    alcs.run_experiment(store, grid, seeds=2, evaluation_trials=20, workers=1)
    rules = [{"condition": [MARKUP], "actions": [0], "effects": [{"symbols": ["<b>"]}]}]
    alcs.save(store, MARKUP, population(rules, action_names=[MARKUP], attribute_names=[MARKUP]))
    store.annotate(MARKUP, add_tags=[MARKUP], note=MARKUP)


@pytest.fixture(scope="session")
def site(trained_file, tmp_path_factory):
    """The URL of a server with every kind of run, and its store."""
    path = tmp_path_factory.mktemp("page") / "page.duckdb"
    _fill_for_the_page(path, trained_file)
    with serving(path) as (url, _):
        yield url, alcs.open_store(path)
