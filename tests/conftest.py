import gc
import json
import os
import shutil
import sys
from dataclasses import dataclass

import pytest
from alcs_db.cli.main import main
from filelock import FileLock
from samples import MARKUP, population

import alcs_db as alcs
from alcs_db.environments import secret_args
from alcs_db.evaluation import budget
from alcs_db.plugins import trust
from benchmarks.service import serving

# These fork, and set limits on a process, which Windows cannot.
collect_ignore = ["system/test_faults.py", "system/test_fuzzing.py"] if sys.platform == "win32" else []

gc.set_threshold(50_000)  # Numba, Matplotlib and the plain learners make many small objects


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Only the core: no servers, browsers, kills or long runs.")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if item.get_closest_marker("core") and not item.get_closest_marker("slow")]


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = tmp_path_factory.mktemp("config")  # for what is trusted, and the receipts of outputs
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(settings))
    monkeypatch.setattr(trust, "_named_here", set())
    monkeypatch.setattr(secret_args, "_whole_args", {})
    for name in ("ALCS_STORE", "ALCS_TOKEN", "ALCS_WAIT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def store(tmp_path):
    """Empty, and where commands look by default."""
    return alcs.open_store(tmp_path / "alcs.duckdb")


@pytest.fixture
def brief_play(monkeypatch):
    """The figures that nobody asked for can take seconds of play. This is for tests that do not need them all."""
    monkeypatch.setattr(budget, "MOST_STEPS", 2000)


def _built_once(tmp_path_factory, name, build):
    """By whichever of pytest-xdist's workers needs it first."""
    base = tmp_path_factory.getbasetemp()
    path = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"{name}.duckdb"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            build(scratch := tmp_path_factory.mktemp(name) / path.name)
            scratch.rename(path)
    return path


def _train_every_learner(path):
    store = alcs.open_store(path)
    for learner in ("bacs", "pepacs", "beacs"):
        alcs.train(store, learner, "Woods101", name=learner, slip=0.25, trials=1500, seed=1, tags="slippery")
    for seed in (1, 2, 3):
        alcs.train(store, "acs2", "Maze4", name=f"acs2-{seed}", trials=1500, seed=seed, tags="plain")
    alcs.train(store, "paired", "Woods100", name="paired", seed=1)
    alcs.compact(store)


@pytest.fixture(scope="session")
def trained_file(tmp_path_factory):
    return _built_once(tmp_path_factory, "trained", _train_every_learner)


@pytest.fixture
def trained(store, trained_file):
    """A run of every learner, each compacted."""
    shutil.copy(trained_file, store.path)
    return store


def _fill_for_the_page(path, trained_file):
    store = alcs.open_store(shutil.copy(trained_file, path))
    pole = alcs.environment("CartPole-v1", bins="1,1,-0.03/0/0.03,-0.3/0/0.3")
    alcs.train(store, "acs2", pole, name="pole", trials=90, seed=1, checkpoint_every=10, parameters={"gamma": 0.99999})
    lake = alcs.environment("FrozenLake-v1", args={"is_slippery": True})
    alcs.train(store, "pepacs", lake, name="lake", trials=200, seed=1)
    for seed in (1, 2):
        alcs.train(store, "acs2", "Multiplexer11", name=f"mux-{seed}", trials=300, seed=seed)
    alcs.train(store, "acs2", "Maze4", name="once", trials=1, seed=1)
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


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def refused(self, *words):
        assert self.code != 0
        assert "Traceback" not in self.err
        return all(word in self.err for word in words)


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return Result(stopped.value.code, *capsys.readouterr())

    return run
