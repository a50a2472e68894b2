import gc
import json
import os
import shutil
import sys
from dataclasses import dataclass

import pytest
from alcs_db.cli.main import main
from filelock import FileLock

import alcs_db as alcs
from alcs_db.environments import secret_args
from alcs_db.evaluation import budget
from alcs_db.plugins import trust
from alcs_db.store import locking, revisions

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


@pytest.fixture
def render_only(monkeypatch):
    """Call this with the figures of a report that a test reads. The others are built, but their files stay empty."""
    from alcs_db.experiments import report  # here, since Matplotlib takes a while to import

    def choose(*names):
        save_figure = report.save_figure
        monkeypatch.setattr(
            report,
            "save_figure",
            lambda figure, path: save_figure(figure, path) if path.name in names else path.touch(),
        )

    return choose


def _built_once(tmp_path_factory, name, build):
    """By whichever of pytest-xdist's workers needs it first."""
    base = tmp_path_factory.getbasetemp()
    path = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"{name}.duckdb"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            build(scratch := tmp_path_factory.mktemp(name) / path.name)
            scratch.rename(path)
    return path


@pytest.fixture(scope="session")
def _empty_file(tmp_path_factory):
    return _built_once(tmp_path_factory, "empty", revisions.create)


@pytest.fixture(autouse=True)
def _copied_schema(request, monkeypatch, _empty_file):
    """A new store starts as a copy of an empty one, which is much quicker than making its tables and views.

    The tests of the store, and those of the whole system, make theirs as a user's program does.
    """
    if request.path.parent.name not in ("store", "system"):
        monkeypatch.setattr(revisions, "new_file", lambda path: locking.new_file(shutil.copy(_empty_file, path)))
        monkeypatch.setattr(revisions, "empty_store_script", lambda: "SELECT 1")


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
