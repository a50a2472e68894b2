"""Rules that go on in their environment, or meet another: its actions, bins and names."""

import runpy
from pathlib import Path

import numpy as np
import pandas
import pytest
from samples import policy

import alcs_db as alcs
from alcs_db.errors import InputError

MOVES = ["left", "down", "right", "up"]
CUTS = "position=1,velocity=1,angle=-0.03/0/0.03,angular velocity=-0.3/0/0.3"
PLAIN = ("--env", "FrozenLake-v1", "--env-arg", "is_slippery=false")


@pytest.fixture
def lake():
    return alcs.environment("FrozenLake-v1", args={"is_slippery": False})


def logged(lake, names):
    """Every move once."""
    moves = lake.model.moves
    steps = {"cell": moves["state"], "action": [names[action] for action in moves["action"]]}
    return pandas.DataFrame(steps | {"reward": moves["reward"], "next_cell": moves["next"], "done": moves["ends"]})


def test_a_logs_actions_go_by_name_in_both_directions(store, lake):
    log = alcs.environment(logged(lake, [name.title() for name in MOVES]), holdout=0)
    assert log.action_names == ["Down", "Left", "Right", "Up"]
    alcs.train(store, "acs2", log, name="logged", passes=150, seed=1)
    alcs.policy(store, "logged")
    assert alcs.evaluate(store, "logged", environment=lake, trials=0)["knowledge"] == [100]
    assert alcs.evaluate(store, "logged:policy", environment=lake, trials=5)["frozen_reward"] == [1]
    alcs.train(store, "acs2", lake, start="logged", name="further", trials=0)
    assert store.one("further")["knowledge"] == 100
    assert alcs.evaluate(store, "further", environment=log)["knowledge"] == [100]


def test_actions_that_cannot_be_matched_are_asked_for(store, lake, cli):
    logged(lake, "wsen").to_csv("steps.csv", index=False)
    assert cli("train", "acs2", "steps.csv", "--name", "log", "--holdout", 0, "--passes", 150, "--policy").code == 0
    for command in ("evaluate", "trace"):
        assert cli(command, "log:policy", *PLAIN).refused("e, n, s, w", "--action-names")
    named = (*PLAIN, "--action-names", "w,s,e,n", "--format", "json")
    assert cli("evaluate", "log:policy", *named).rows[0]["frozen_reward"] == 1
    assert cli("evaluate", "log:policy", *named, "--max-steps", 2).rows[0]["frozen_steps"] == 2
    assert cli("trace", "log:policy", *named).rows[-1]["reward"] == 1

    ordered = alcs.environment("steps.csv", holdout=0, action_names=list("wsen"))
    alcs.train(store, "acs2", ordered, name="ordered", passes=150)
    assert alcs.evaluate(store, "ordered", environment=lake, trials=0)["knowledge"] == [100]

    alcs.train(store, "acs2", alcs.environment(logged(lake, range(4)), holdout=0), name="numbered", passes=150)
    with pytest.raises(InputError, match="in the rules' order"):
        alcs.evaluate(store, "numbered", environment=alcs.environment("steps.csv"))
    part = alcs.environment(logged(lake, "wsen")[:20], action_names=list("wsen"))
    assert alcs.evaluate(store, "numbered", environment=part)["knowledge"] == [100]


def test_other_names_for_a_simulators_actions_only_rename_them(store, lake):
    alcs.train(store, "acs2", lake, name="lake", trials=300, seed=1)
    renamed = alcs.environment(lake, action_names=MOVES[::-1])
    assert list(alcs.evaluate(store, "lake", environment=renamed)) == list(alcs.evaluate(store, "lake"))


@pytest.mark.usefixtures("brief_play")
def test_going_on_keeps_bins_names_and_limit(store, cli, caplog):
    pole = alcs.environment("CartPole-v1", bins=CUTS, max_steps=30, action_names=["port", "starboard"])
    first = alcs.train(store, "acs2", pole, name="first", trials=30, seed=1)
    assert cli("train", "acs2", "CartPole-v1", "--from", "first", "--trials", 1, "--name", "command").code == 0
    alcs.train(store, "acs2", "CartPole-v1", start="first", trials=1, name="call")
    alcs.train(store, "acs2", start="first", trials=1, name="unnamed")
    for run in map(store.run, ("command", "call", "unnamed")):
        assert (run.environment, list(run.action_names)) == (first.environment, ["port", "starboard"])
    assert "never match" not in caplog.text
    recut = cli("train", "acs2", "CartPole-v1", "--from", "first", "--trials", 1, "--bins", CUTS.replace("0.3", "0.4"))
    [stale] = store.sql("SELECT count(*) AS n FROM conditions WHERE run = 'first' AND attribute = 3")["n"]
    assert f"{stale} of the {store.one('first')['rules']} rules will never match" in recut.err


def test_going_on_in_a_log_keeps_its_bins(store, cli):
    Path("steps.csv").write_text("x,action,reward,next_x,done\n0.1,0,0,0.7,0\n0.7,1,1,0.9,1\n")
    assert cli("train", "acs2", "steps.csv", "--bins", "x=0.5/0.8", "--name", "first").code == 0
    assert cli("train", "acs2", "steps.csv", "--from", "first", "--name", "second").code == 0
    assert store.run("second").environment.bins == [[0.5, 0.8]]


def test_bins_go_by_name_and_mistakes_name_the_values(cli, caplog):
    named = alcs.environment("MountainCar-v0", bins="velocity=0/,position=-0.5/0")
    assert named.spec.bins == [[-0.5, 0], [0]]
    alcs.environment("MountainCar-v0", bins="-0.5/0,-0.5/0.5")
    assert "No cut point of -0.5/0.5 lies within its value's bounds, -0.07 to 0.07" in caplog.text
    train = ("train", "acs2", "MountainCar-v0", "--bins")
    assert cli(*train, "position=4").refused("no bins were given for velocity")
    assert cli(*train, "positon=4,velocity=4").refused("Did you mean position")
    assert cli(*train, "4,4,4").refused("in order: position, velocity")
    assert cli("train", "acs2", "Acrobot-v1", "--bins", "angle=4").refused("no names")


def test_a_policy_without_its_environment_takes_a_dictionary_of_arrays(store):
    rules = [([{"from": "0.5..1", "to": "inf"}, "rush"], [1]), ("##", [0])]
    lost = {"id": "Gone-v0", "bins": [[0.5, 1]], "live": True}
    alcs.save(store, "lost", policy(rules, environment=lost, attribute_names=["wear", "order"]))
    alcs.export(store, "lost", "lost.py")
    decide = runpy.run_path("lost.py")["decide"]
    assert [decide({"order": "rush", "wear": np.array([wear])}) for wear in (0.2, 0.7)] == [(0,), (1,)]


def test_mistakes_say_what_to_do(trained, cli):
    Path("steps.csv").write_text("step,wear,move,reward,done\n0,1,0,0,1\n")
    assert cli("train", "acs2", "steps.csv").refused("no column named action", "--columns action=")
    Path("grid.toml").write_text('learners = "acs2"\nenvironments = "CartPole-v1"\nbins = 6\n')
    assert cli("experiment", "run", "grid.toml").refused("'bins' does not belong here, but in a table")
    assert cli("export", "beacs:policy", "-o", "beacs.py").refused("alcs policy beacs")
    assert cli("train", "--from", "beacs").refused("alcs train beacs --from")
