"""Only the user names code. The module of these tests notes each process that imports it."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from samples import ALCS, ROOT

import alcs_db as alcs
import alcs_db.gym
from alcs_db.errors import InputError
from alcs_db.plugins import trust
from alcs_db.rules.environment_spec import EnvironmentSpec
from benchmarks.service import serving

NAME = "mine:Mine-v0"
_MODULE = """
import os, gymnasium
with open({log!r}, "a") as log:
    print(os.getpid(), file=log)
gymnasium.register("Mine-v0", "gymnasium.envs.toy_text:FrozenLakeEnv", max_episode_steps=20)
"""


@pytest.fixture
def importers(tmp_path, monkeypatch):
    (log := tmp_path / "imports.log").touch()
    (tmp_path / "mine.py").write_text(_MODULE.format(log=str(log)))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{ROOT / 'tests'}")
    monkeypatch.syspath_prepend(tmp_path)
    yield lambda: list(map(int, log.read_text().split()))
    assert "mine" not in sys.modules


def command(*arguments):
    with subprocess.Popen(
        [ALCS, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        out, err = run.communicate()
    assert run.returncode == 0, err
    return run.pid, out


def test_no_store_file_or_server_causes_an_import(store, cli, importers):
    alcs.train(store, "acs2", "FrozenLake-v1", name="run", trials=20, checkpoint_every=10)
    with duckdb.connect(store.path) as connection:
        connection.execute("UPDATE run SET environment = ?", [json.dumps({"id": NAME})])
    alcs.export(store, "run", "file.json")
    alcs.archive(store, "run", "theirs.alcs")
    assert cli("import", "file.json", "theirs.alcs", "--store", "other.duckdb").code == 0
    with serving(store.path) as (url, _):
        for location in (store.path, "other.duckdb", url):
            for arguments in (
                ["evaluate", "run"],
                ["predict", "run", "0"],
                ["plan", "run", "0", "0"],
                ["compare", "run", "run:trial-10"],
                ["compact", "run", "--method", "cover", "--dry-run"],
                ["train", "acs2", "--from", "run"],
            ):
                assert f"alcs trust {NAME}" in cli(*arguments, "--store", location).err
    assert importers() == []


def test_trust_that_a_full_disk_refuses_is_an_error_and_can_be_given_later(cli, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert cli("trust", NAME).refused("No space left")
    assert (alcs.trust(), list(trust._folder().iterdir())) == ([], [])
    assert cli("trust", NAME).code == 0
    assert alcs.trust() == [NAME]


@pytest.mark.parametrize("damage", [b"", b"mine:Mi", b"\xff\xfe"])
def test_a_damaged_entry_trusts_nothing_and_is_mended_by_naming_the_code(damage):
    alcs.trust(NAME)
    [entry] = trust._folder().iterdir()
    entry.write_bytes(damage)
    assert alcs.trust() == []
    trust.remember([NAME])
    assert alcs.trust() == [NAME]


def test_a_file_with_a_space_in_its_name_is_trusted_by_its_location(tmp_path):
    Path("my env.py").touch()
    assert alcs.trust("my env.py:Mine") == [f"{tmp_path / 'my env.py'}:Mine"]


def test_nor_does_an_argument_that_names_code(importers):
    with pytest.raises(InputError, match="not named yourself"):
        alcs.environment(EnvironmentSpec(id="alcs/Maze4-v0", args={"name": NAME}))
    alcs.environment("walks:Walk-v0", args={"level": NAME})
    with pytest.raises(InputError, match="not named yourself"):
        alcs.environment(EnvironmentSpec(id=NAME))
    assert importers() == []


def test_code_named_once_goes_on_working_through_a_server_which_never_imports_it(store, cli, importers):
    text = f'learners = "acs2"\nenvironments = "{NAME}"\ntrials = 50\nseeds = 2\nevaluation_trials = 5\n'
    Path("grid.toml").write_text(text + '[[compactions]]\nmethod = "cover"\n')
    with serving(store.path) as (url, _):
        clients = [command("experiment", "run", "grid.toml", "--workers", 1, "--store", url)[0] for _ in range(2)]
        pid, out = command("evaluate", "grid/*:cover", "--trials", 5, "--format", "json", "--store", url)
        assert all(row["frozen_steps"] and row["knowledge"] is not None for row in json.loads(out))
        assert alcs.compact(alcs.open_store(url), "grid/*", theta_r=0.5)["knowledge"] == ["kept"] * 2
    assert len(importers()) == 3
    if sys.platform != "win32":  # where the command is a launcher, and Python its child
        assert importers() == [*clients, pid]
    assert cli("trust", "--format", "json").rows == [{"trusted": NAME}]
    assert cli("trust", NAME, "--remove", "--format", "json").rows == []
    assert "alcs trust" in cli("evaluate", "grid/*").err
    assert cli("trust", NAME).code == 0
    assert json.loads(command("evaluate", "grid/*", "--trials", 5, "--format", "json")[1])[0]["frozen_steps"]


def test_workers_import_what_the_grid_names_and_say_what_to_do_otherwise(store, importers):
    import walks  # noqa: F401

    grid = {"name": "g", "learners": "acs2", "trials": 20}
    outcome = alcs.run_experiment(store, grid | {"environments": "Walk-v0"}, workers=2)
    assert "my_module:Walk-v0" in outcome.failed["g/acs2/Walk-v0/1"]
    assert alcs.run_experiment(store, grid | {"environments": "walks:Walk-v0"}, workers=2).trained == 1
