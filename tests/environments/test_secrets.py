"""Secrets among an environment's arguments: their forms, the user's mark, and the notice of what is kept."""

import os
from pathlib import Path

import gymnasium
import pytest
import walks

import alcs_db as alcs
from alcs_db.environments import secret_args
from alcs_db.errors import InputError, NotFoundError
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.secrets import WITHHELD, withholding

pytestmark = pytest.mark.usefixtures("brief_play")

WORDS = "open: sesame"  # which no pattern knows, and which could name code


class Door(walks.Walk):
    def __init__(self, words, label=""):
        if words != WORDS:
            raise PermissionError(f"{words!r} does not open it")
        super().__init__()


gymnasium.register("Door-v0", Door, disable_env_checker=True)


@pytest.mark.parametrize(
    ("args", "kept"),
    [
        ({"headers": ["Authorization: Bearer xyzzy", "Accept: */*"]}, "Accept: */*"),
        ({"headers": "Accept: */*\r\ncookie: id=xyzzy\r\nHost: there"}, "Host: there"),
        ({"headers": [["X-Api-Key", "xyzzy"], ["Accept", "text"]]}, "text"),
        ({"header": "X-Api-Key: xyzzy"}, "X-Api-Key"),
        ({"header": "Bearer xyzzy"}, "Bearer"),
        ({"dsn": "user:xyzzy@tcp(db)/x"}, "@tcp(db)/x"),
        ({"dsn": "user:x@xyzzy@db:5432"}, "@db:5432"),
        ({"dsn": "host=db password='a xyzzy' port=1"}, "port=1"),
        ({"dsn": "Server=db;Pwd={a;xyzzy};Database=x"}, "Database=x"),
        ({"db_pass_prod": "xyzzy"}, "db_pass_prod"),
        ({"config": '{"size": 3, "api_key": "xyzzy", "name": "n"}'}, '"name": "n"'),
        ({"command": "serve --token xyzzy --port 1"}, "--port 1"),
        ({"command": ["serve", "--password", "xyzzy", "--port", "1"]}, "--port"),
        ({"model": "ghp_xyzzy0123456789abcdef"}, "model"),
    ],
    ids=str,
)
def test_a_secret_is_withheld_from_records_and_errors_and_the_rest_is_kept(args, kept):
    stored = withholding(args)
    assert "xyzzy" not in repr(stored)
    assert kept in repr(stored)
    assert withholding(stored) == stored
    assert "xyzzy" not in EnvironmentSpec(id="Door-v0", args=args).without_secrets(f"refused {args}")


def test_ordinary_arguments_are_kept():
    args = {"pass_reward": 2, "low_pass_filter": "butter", "url": "http://localhost:80/a?n=1", "maker": "my_envs:Flip"}
    args |= {"mail": "me@example.org", "task": "Basic navigation", "items": ["key", "red door 1"], "at": "12:30"}
    assert withholding(args) == args


def test_a_marked_argument_reaches_the_environment_and_no_file(store, cli, monkeypatch):
    marked, unmarked = (["--env-arg", f"{mark}words={WORDS}"] for mark in ("secret:", ""))
    assert cli("train", "acs2", "Door-v0", "--env-arg", "secret:words=mistyped").refused(f"'{WITHHELD}' does not")
    assert cli("train", "acs2", "Door-v0", *marked, "--name", "run", "--trials", 5).code == 0
    monkeypatch.setattr(secret_args, "_whole_args", {})  # as in a later command
    assert cli("train", "acs2", "--from", "run").refused("--env-arg words=")
    assert cli("train", "acs2", "--from", "run", *unmarked, "--name", "more", "--trials", 5).code == 0
    assert cli("train", "acs2", "Door-v0", "--from", "run", *unmarked, "--name", "again", "--trials", 5).code == 0
    grid = {"name": "g", "learners": "acs2", "environments": {"id": "Door-v0", "args": {"secret:words": WORDS}}}
    alcs.run_experiment(store, grid, trials=5, evaluation_trials=5, workers=1)
    assert [store.run(name).environment.args for name in store.names()] == [{"words": WITHHELD}] * 4
    alcs.export(store, "more", "more.json")
    files = [path for folder in (".", os.environ["XDG_CONFIG_HOME"]) for path in Path(folder).rglob("*")]
    assert not [path for path in files if path.is_file() and b"sesame" in path.read_bytes()]


def test_an_objects_argument_is_marked_by_name():
    made = gymnasium.make("Door-v0", words=WORDS)
    assert alcs.environment(made, secrets=["words"]).spec.document()["args"] == {"words": WITHHELD}
    with pytest.raises(NotFoundError, match="Did you mean words"):
        alcs.environment(made, secrets=["word"])


def test_a_mark_in_a_record_earns_no_trust():
    with pytest.raises(InputError, match="not named yourself"):
        alcs.environment(EnvironmentSpec(id="Door-v0", args={"words": WORDS}, secrets=["words"]))


def test_the_user_is_told_once_which_text_is_kept(cli):
    secret_args._say_once.cache_clear()
    args = ["--env-arg", f"secret:words={WORDS}", "--env-arg", "label=front"]
    said = cli("train", "acs2", "Door-v0", *args, "--trials", 5, "--name", "run", "--compact").err
    assert said.count("keep the text of label. To withhold an argument, give it as secret:label=") == 1
    secret_args._say_once.cache_clear()
    assert "keep the text" not in cli("evaluate", "run", "--trials", 5).err
