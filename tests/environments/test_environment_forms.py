"""Environments with actions of several parts, options for reset, or rewards of several values."""

import runpy
from pathlib import Path

import duckdb
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import alcs_db as alcs
from alcs_db.errors import InputError

pytestmark = pytest.mark.usefixtures("brief_play")

SOURCE = """
import gymnasium
import numpy
from gymnasium import spaces


class Shelf(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        self.at, self.goal = 2, (options or {}).pop("goal", 0)
        return self.at, {}

    def step(self, action):
        self.at = min(max(self.at + 2 * action - 1, 0), 4)
        return self.at, -1.0, self.at == self.goal, False, {}


class Fork(gymnasium.Env):
    action_space = spaces.Discrete(2)
    observation_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1 + action, numpy.array([[1.0, -1.0], [5.0, -2.0]][action]), True, False, {}
"""


@pytest.fixture
def own_file():
    Path("own.py").write_text(SOURCE)


class Dials(gymnasium.Env):
    """One action pays. With a mask, the first value of each part is forbidden."""

    observation_space = spaces.Discrete(2)

    def __init__(self, space, wanted, mask=None):
        self.action_space, self.wanted, self.mask = space, wanted, mask

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": self.mask}

    def step(self, action):
        assert self.action_space.contains(action)
        assert self.mask is None or action.all()
        hit = np.array_equal(*(spaces.flatten(self.action_space, one) for one in (action, self.wanted)))
        return int(hit), float(hit), True, False, {}


SPACES = {
    "MultiDiscrete": (spaces.MultiDiscrete([3, 2], start=[-1, 0]), np.array([1, 0]), 6, "(1, 0)"),
    "MultiBinary": (spaces.MultiBinary([2, 2]), np.array([[0, 1], [1, 0]]), 16, "(0, 1, 1, 0)"),
    "Dict": (spaces.Dict(aim=spaces.Discrete(3), fire=spaces.Discrete(2)), {"aim": 2, "fire": 0}, 6, "(aim=2, fire=0)"),
    "Tuple": (spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(2)]), (1, np.array([0, 1])), 8, "(1, 0, 1)"),
}


@pytest.mark.parametrize("kind", SPACES)
def test_actions_of_several_parts_are_learned_named_and_exported(store, kind):
    space, wanted, count, name = SPACES[kind]
    environment = alcs.environment(env := Dials(space, wanted))
    assert environment.actions == count
    alcs.train(store, "acs2", environment, name="run", trials=400, seed=1)
    alcs.policy(store, "run", play=0)
    assert alcs.list_rules(store.population("run:policy"))["rule"] == [f"otherwise, action {name}"]
    for population in ("run:policy", "run"):
        alcs.export(store, population, "exported.py")
        [action] = (module := runpy.run_path("exported.py"))["decide"](0)
        assert env.step(action)[1] == 1
    assert list(module["predict"](0, action)) == [("1",)]
    alcs.export(store, "run:policy", "policy.sql")
    [(values,)] = duckdb.sql(f'SELECT {Path("policy.sql").read_text()} FROM (SELECT 0 AS "attribute 0")').fetchall()
    assert tuple(values) == environment.action_parts[environment.action_names.index(name)]


def test_parts_take_names_and_masks(store):
    env = Dials(spaces.MultiDiscrete([3, 3]), np.array([2, 1]), mask=(np.array([0, 1, 1]), np.array([0, 1, 1])))
    environment = alcs.environment(env, action_names=["left", "right"], action_mask=True)
    assert environment.action_names[7] == "(left=2, right=1)"
    alcs.train(store, "acs2", environment, name="run", trials=100, seed=1)
    alcs.policy(store, "run", play=0)
    alcs.export(store, "run:policy", "policy.py")
    decide = runpy.run_path("policy.py")["decide"]
    assert [decide(0, mask)[0].tolist() for mask in (env.mask, [1, 0, 0, 0, 0, 1])] == [[2, 1], [0, 2]]
    with pytest.raises(InputError, match="1,099,511,627,776 combinations"):
        alcs.environment(Dials(spaces.MultiBinary(40), None))


def test_options_reach_every_reset_and_stay_on_record(cli, store, own_file):
    options = ["--reset-option", "goal=4", "--reset-option", "secret:login=hunter22", "--max-steps", 9]
    assert cli("train", "acs2", "own.py:Shelf", *options, "--trials", 100, "--name", "run", "--seed", 1).code == 0
    assert store.one("run")["frozen_reward"] == -2
    assert store.run("run").environment.reset_options == {"goal": 4, "login": "<withheld>"}
    other = cli("evaluate", "run", "--reset-option", "goal=0", "--reset-option", "login=x", "--format", "json")
    assert other.rows[0]["frozen_reward"] == -9
    made = runpy.run_path("own.py")["Shelf"]()
    alcs.environment(made, reset_options={"goal": 3}).dynamics.code.reset(0)
    assert made.goal == 3


def test_a_reward_of_several_values_needs_its_weights(cli, store, own_file):
    train = ["train", "acs2", "own.py:Fork", "--trials", 100, "--name", "run"]
    refusal = cli(*train)
    assert refusal.refused("2 values", "--reward-weights 1,1")
    assert "--resume" not in refusal.err
    assert cli(*train, "--reward-weights", "1,1,1").refused("2 values, but 3 weights")
    assert cli(*train, "--reward-weights", "1,much").refused("numbers")
    assert not store.names()
    assert cli(*train, "--reward-weights", "0.5,0.5").code == 0
    assert alcs.evaluate(store, "run", trials=5)["frozen_reward"] == [1.5]
    declared = runpy.run_path("own.py")["Fork"]()
    declared.reward_space = spaces.Box(-9, 9, (2,))
    with pytest.raises(InputError, match="2 values"):
        alcs.environment(declared)


def test_a_one_of_with_parts_of_two_lengths_is_refused_at_once():
    env = Dials(spaces.Discrete(2), 0)
    env.observation_space = spaces.OneOf([spaces.Discrete(2), spaces.MultiBinary(3)])
    with pytest.raises(InputError, match="1 or 3 values"):
        alcs.environment(env)


@pytest.mark.parametrize("command", ["import", "set-env"])
def test_imported_rules_take_an_environment_with_all_its_options(cli, store, own_file, command):
    options = ["--reward-weights", "1,2", "--reset-option", "goal=1", "--max-steps", 3, "--action-names", "left,right"]
    Path("rules.csv").write_text("condition,actions,effect\n0,1,2\n")
    if command == "set-env":
        assert cli("import", "rules.csv").code == cli("set-env", "rules", "own.py:Fork", *options).code == 0
    else:
        assert cli("import", "rules.csv", "--env", "own.py:Fork", *options).code == 0
    run = store.run("rules")
    assert (run.environment.max_steps, run.environment.reset_options) == (3, {"goal": 1})
    assert (run.action_names, alcs.evaluate(store, "rules", trials=5)["frozen_reward"]) == (["left", "right"], [1])


def test_a_table_of_xcs_rules_is_refused_by_name(cli):
    Path("xcs.csv").write_text("a,b,Class,Fitness,Prediction,Prediction Error\n1.0,#,1.0,0.9,1000.0,0.0\n")
    assert cli("import", "xcs.csv").refused("XCS classifiers")
