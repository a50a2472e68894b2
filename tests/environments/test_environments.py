"""The shipped environments and Gymnasium's own, from their names to learned rules."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from samples import rules_of

import alcs_db as alcs
import alcs_db.gym

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))


@pytest.mark.parametrize("name", alcs.shipped_environments()["name"])
def test_shipped_environments_pass_gymnasiums_check(name):
    env = gymnasium.make(f"alcs/{name}-v0")
    check_env(env.unwrapped, skip_render_check=True)
    assert env.action_space.n == alcs.environment(name).actions


@pytest.mark.usefixtures("brief_play")
def test_frozen_lake_by_id_with_arguments(cli):
    options = ["--env-arg", "is_slippery=False", "--trials", 2000, "--seed", 1, "--format", "json"]
    [row] = cli("train", "acs2", "FrozenLake-v1", *options).rows
    [played] = cli("evaluate", row["population"], "--trials", 50, "--format", "json").rows
    assert (row["knowledge"], played["steps"], played["reward"]) == (100, 6, 1)
    assert "right" in cli("show", row["population"]).out


@pytest.mark.usefixtures("brief_play")
def test_taxi_with_its_negative_rewards(store):
    run = alcs.train(store, "acs2", TAXI, trials=3000, seed=1)
    assert alcs.evaluate(store, run.name, trials=100)[0]["reward"] > 5  # the optimum is about 8


def test_the_multiplexer(store):
    alcs.train(store, "acs2", "Multiplexer6", name="mux", trials=5000, seed=1)
    [row] = alcs.evaluate(store, "mux")
    assert (row["knowledge"], row["reward"]) == (100, 1000)
    env = gymnasium.make("alcs/Multiplexer37-v0")
    for seed in range(20):
        bits, _ = env.reset(seed=seed)
        assert env.step(int(bits[5 + int("".join(map(str, bits[:5])), 2)]))[1] == 1000


@pytest.mark.usefixtures("brief_play")
def test_bins_are_stored_and_read_in_the_users_units(store, cli):
    assert cli("train", "acs2", "CartPole-v1").refused("--bins")
    bins = "1,1,-0.05/0/0.05,2:-1:1"
    assert cli("train", "acs2", "CartPole-v1", "--bins", bins, "--trials", 100, "--name", "pole").code == 0
    assert store.run("pole").environment.bins == [[], [], [-0.05, 0, 0.05], [0]]
    angles = store.sql("SELECT DISTINCT symbol FROM conditions WHERE attribute_name = 'angle'")["symbol"]
    assert set(angles) == {"<-0.05", "-0.05..0", "0..0.05", ">=0.05"}
    assert alcs.predict(store.population("pole"), "0 0 0.01 -3").perception == ("any", "any", "0..0.05", "<0")
    assert alcs.evaluate(store, "pole", trials=0)["knowledge"] == [None]


class Switch(gymnasium.Env):
    """Action 6 turns the light on, which ends the trial."""

    observation_space = spaces.Tuple((spaces.Discrete(2, start=-1), spaces.MultiBinary(2), spaces.MultiDiscrete([12])))
    action_space = spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        return (-1, np.array([0, 1], np.int8), np.array([11])), {}

    def step(self, action):
        on = action == 6
        return (int(on) - 1, np.array([on, 1], np.int8), np.array([11])), float(on), on, False, {}


def test_an_object_with_nested_spaces_and_names(store):
    environment = alcs.environment(
        Switch(), attribute_names=["mode", "light", "power", "dial"], action_names=["wait", "press"]
    )
    run = alcs.train(store, "acs2", environment, trials=200, seed=1)
    rules = store.population(run.name)
    assert alcs.list_rules(rules, words=True)["rule"][0] == "mode is -1, light is 0; press; then mode is 0, light is 1"
    assert alcs.evaluate(store, run.name, environment=Switch(), trials=20)["steps"] == [1]


def test_your_own_loop_learns_what_the_built_in_loop_does():
    env = gymnasium.make("FrozenLake-v1")
    in_own_loop, built_in = (alcs.Agent("beacs", "FrozenLake-v1", seed=0) for _ in range(2))
    built_in.explore(100)
    for trial in range(100):
        action = in_own_loop.begin(env.reset(seed=trial)[0])
        while action is not None:
            observation, reward, terminated, truncated, _ = env.step(action)
            action = in_own_loop.observe(observation, reward, terminated, truncated)
    assert rules_of(in_own_loop.population()) == rules_of(built_in.population())
