"""A run's record makes the environment that it was trained in, and keeps no secret."""

import gzip
import zipfile
from dataclasses import replace
from pathlib import Path

import duckdb
import gymnasium
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import walks
from samples import population, reference_path, rule, rules_of
from test_training import interrupt_at

import alcs_db as alcs
from alcs_db.errors import ConflictError, InputError
from alcs_db.experiments.results import Results
from alcs_db.rules.secrets import WITHHELD, withholding

SECRET = "sk-open-sesame"


def played_steps(place):
    return alcs.Agent("acs2", place).explore(1).steps


@pytest.mark.parametrize("as_object", [False, True])
def test_a_lake_that_was_drawn_at_random_is_recorded(as_object):
    source = gymnasium.make("FrozenLake-v1", map_name=None) if as_object else "FrozenLake-v1"
    place = alcs.environment(source, args=None if as_object else {"map_name": None})
    assert alcs.environment(place.spec).model.moves.tolist() == place.model.moves.tolist()
    with pytest.raises(InputError, match="not recorded"):
        alcs.environment(place.spec.model_copy(update={"args": {"map_name": None}}))


def test_what_cannot_be_made_again_is_not_claimed_to_be():
    changed = gymnasium.make("FrozenLake-v1")
    changed.unwrapped.P[0][0] = [(1.0, 15, 1.0, True)]
    for source in ("Shuffled-v0", changed):
        with pytest.raises(InputError, match="cannot be made from its record"):
            alcs.environment(alcs.environment(source).spec)
    with pytest.raises(InputError, match="made already"):
        alcs.environment(changed, args={"is_slippery": False})


@pytest.mark.parametrize(
    ("shape", "max_steps", "steps"),
    [
        (lambda env: env, None, 10),
        (lambda env: env, 50, 50),
        (lambda env: env, 5, 5),
        (lambda env: env.unwrapped, None, 1000),
        (lambda env: gymnasium.wrappers.TimeLimit(env, 30), None, 10),
        (lambda env: gymnasium.wrappers.TimeLimit(env.unwrapped, 30), None, 30),
    ],
)
def test_an_objects_time_limit_is_the_recorded_one(shape, max_steps, steps):
    place = alcs.environment(shape(gymnasium.make("Still-v0")), max_steps=max_steps)
    assert played_steps(place) == played_steps(place.spec) == steps


def test_how_an_environment_is_shown_is_not_recorded():
    by_id = alcs.environment("FrozenLake-v1", args={"render_mode": "ansi"})
    assert by_id.spec.args == alcs.environment(gymnasium.make("FrozenLake-v1", render_mode="ansi")).spec.args == {}
    old = by_id.spec.model_copy(update={"args": {"render_mode": "human"}})
    assert alcs.environment(old).dynamics.code.env.render_mode is None


def test_a_run_resumes_in_its_own_environment_alone(store):
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "acs2", "Maze4", slip=0.25, name="run", trials=1000, progress=interrupt_at(300))
    assert (store.runs()["trials"], store.sql("FROM runs")["planned_trials"]) == ([300], [1000])
    for other, words in (("Maze4", "slip is 0.0, not 0.25"), ("Woods101", "id is 'Woods101'")):
        with pytest.raises(InputError, match=words):
            alcs.resume(store, "run", environment=other)
    assert alcs.resume(store, "run", environment=alcs.environment("Maze4", slip=0.25)).status == "finished"


def test_an_object_resumes_with_what_was_laid_over_it(store):
    def place():
        return alcs.environment(walks.Boxed(), bins="0.5/1.5", max_steps=7)

    alcs.train(store, "acs2", place(), name="whole", trials=200, seed=1)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "acs2", place(), name="run", trials=200, seed=1, progress=interrupt_at(50))
    alcs.resume(store, "run", environment=walks.Boxed())
    assert rules_of(store.population("run")) == rules_of(store.population("whole"))
    assert alcs.evaluate(store, "run", environment=place(), trials=5, save=True)[0]["frozen_steps"] == 3


def test_environments_that_we_make_are_closed_and_a_users_own_is_not(store):
    own, before = walks.Walk(), set(walks.OPEN)
    alcs.train(store, "acs2", own, trials=5)
    alcs.train(store, "acs2", "Walk-v0", name="run", trials=5)
    alcs.evaluate(store, "run", trials=5)
    alcs.run_experiment(store, {"name": "g", "learners": "acs2", "environments": "Walk-v0", "trials": 5}, workers=1)
    with pytest.raises(InputError, match="no bins"):
        alcs.environment("Walk-v0", bins=3)
    assert before >= walks.OPEN
    assert id(own) in walks.OPEN


@pytest.mark.parametrize(
    "args",
    [
        {"api_key": 12345},
        {"OPENAI_API_KEY": "abc"},
        {"accessToken": "abc"},
        {"hf_token": "hf_abcdef"},
        {"db": {"user": "me", "password": "abc"}},
        {"headers": [{"Authorization": "Bearer abc"}]},
        {"url": "postgres://me:abc@host/db"},
        {"url": "https://host/run?size=3&apikey=abc"},
        {"key": "12345abc"},
        {"openai_key": "sk-abcdefg"},
    ],
    ids=str,
)
def test_secrets_are_recognised(args):
    kept = repr(withholding(args))
    assert WITHHELD in kept
    assert "abc" not in kept
    assert "12345" not in kept


def test_a_tasks_own_keys_and_tokens_are_not():
    args = {"has_key": True, "key": 3, "door_key": "red", "token": "X", "max_tokens": 9, "passenger": "in the taxi"}
    args["reward_key"] = "profit_margin"
    assert withholding(args) == args


def test_a_secret_is_used_but_stays_out_of_the_store_and_all_that_comes_from_it(store, cli, monkeypatch):
    from alcs_db.environments import secret_args

    key, grid = ["--env-arg", f"api_key={SECRET}"], {"name": "g", "learners": "acs2", "trials": 5}
    failed = cli(
        "train", "acs2", "Locked-v0", *key, "--env-arg", "trouble=raise", "--name", "run", "--trials", 70, "--seed", 1
    )
    assert failed.refused("no answer", WITHHELD, "is not stored", "--resume run --env-arg api_key=...")
    assert cli("train", "acs2", "Locked-v0", "--env-arg", r"api_key=sk\mistyped").refused(f"'{WITHHELD}' is wrong")
    monkeypatch.setattr(secret_args, "_whole_args", {})  # as in a later command
    assert cli("train", "--resume", "run").refused("--env-arg api_key=")
    assert cli("train", "--resume", "run", *key).code == 0
    assert SECRET not in repr(alcs.environment(store.run("run").environment).spec)
    grid["environments"] = {"id": "Locked-v0", "args": {"api_key": SECRET}}
    assert [alcs.run_experiment(store, grid, workers=1).trained for _ in range(2)] == [1, 0]
    monkeypatch.setattr(secret_args, "_whole_args", {})
    assert cli("evaluate", "g/*", *key, "--save", "--format", "json").rows[0]["frozen_steps"]
    for name in ("out.json.gz", "out.csv"):
        alcs.export(store, "run", name)
    alcs.archive(store, sorted(store.names()), "all.alcs")
    with zipfile.ZipFile("all.alcs") as archive:
        runs = repr(pq.read_table(archive.open("runs/0000.parquet")).to_pylist())
    exported = gzip.decompress(Path("out.json.gz").read_bytes()).decode()
    for text in (runs, repr(store.sql("FROM run").to_dicts()), Path("out.csv").read_text(), exported):
        assert WITHHELD in text
        assert SECRET not in text


def test_an_imported_run_gets_its_environment_afterwards(store, cli):
    rules = alcs.read_populations(reference_path("acs2-Maze4"))["final"]
    alcs.write_population(replace(rules, environment=None, attribute_names=None, action_names=None), "bare.json")
    assert "alcs set-env bare ENV" in cli("import", "bare.json").err
    alcs.compact(store, "bare")
    assert cli("set-env", "bare", "Multiplexer6").refused("8 attributes")
    assert cli("set-env", "bare", "Maze5").code == cli("evaluate", "bare", "--save").code == 0
    alcs.compact(store, "bare", method="cover")
    assert cli("set-env", "bare", "Maze4").refused("bare:cover")
    assert cli("delete", "bare:cover", "--yes").code == cli("set-env", "bare", "Maze4").code == 0
    assert store.one("bare")["knowledge"] is None
    assert alcs.evaluate(store, "bare:cracs")["knowledge"] == [100]
    assert store.run("bare").action_names[0] == "north"

    alcs.import_files(store, "bare.json", name="twice")
    assert alcs.import_files(store, "bare.json", name="twice", environment="Maze4")["environment"] == ["Maze4"]
    with pytest.raises(ConflictError):
        alcs.import_files(store, "bare.json", name="twice", environment="Maze5")
    alcs.train(store, "acs2", "Maze4", name="trained", trials=1)
    assert cli("set-env", "trained", "Maze5").refused("trained here")


def test_a_report_tells_secrets_apart_without_showing_them(store):
    places = [{"id": "Walk-v0", "name": name, "args": {"token": f"sk-{name}"}} for name in ("one", "two")]
    alcs.run_experiment(
        store,
        {"name": "g", "learners": "acs2", "environments": places, "trials": 5, "seeds": 2},
        workers=1,
        evaluation_trials=5,
    )
    with duckdb.connect(store.path) as connection:  # as release 0.1.0 stored it
        connection.execute(
            "UPDATE run SET environment = replace(environment, ?, 'sk-one') WHERE run_id = 1", [WITHHELD]
        )
    cells = Results.of(store, "g").by_cell()
    assert {(row["environment"], row["runs"]) for row in cells} == {("Walk-v0 name=one", 2), ("Walk-v0 name=two", 2)}


def _changed(rules, part, column, value, row=-1):
    table = rules.tables[part]
    values = table[column].to_pylist()
    values[row] = value
    changed = table.set_column(table.column_names.index(column), column, pa.array(values, table[column].type))
    return replace(rules, **{part: changed})


@pytest.mark.parametrize(
    ("effects", "change", "words"),
    [
        ([["1", "#"], ["0", "#"]], ("effects", "symbol", "1"), "the same outcome stands twice"),
        ([[{"0": 0.5, "1": 0.5}, "#"]], ("effects", "probability", 0.4), "add up to 0.9"),
        ([[{"0": 0.5, "1": 0.5}, "#"]], ("effects", "symbol", "0"), "add up to 0.5"),
        ([["1", "#"]], ("rules", "aliased_state", ["0", "#"]), "is the wildcard"),
        ([["1", "#"]], ("rules", "pai_state", ["", "0"]), "at least 1 character"),
    ],
)
def test_a_users_tables_are_held_to_the_json_form_in_every_rule(store, effects, change, words):
    one = rule("0#", 0, "1#") | {"effects": [{"symbols": symbols} for symbols in effects]}
    alcs.save(store, "sound", sound := population([one] * 50))
    with pytest.raises(alcs.AlcsError, match=f"rule 49: .*{words}"):
        alcs.save(store, "unsound", _changed(sound, *change))
