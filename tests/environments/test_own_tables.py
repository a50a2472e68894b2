"""An environment's table `P` is believed only where its real steps bear it out."""

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv

import alcs_db as alcs


class Honest(FrozenLakeEnv):
    steps = 0

    def step(self, action):
        self.steps += 1
        return super().step(action)


class HonestTaxi(TaxiEnv):
    def step(self, action):
        return super().step(action)


class Mirrored(FrozenLakeEnv):
    def step(self, action):
        return super().step(3 - action)


class FarTrapdoor(FrozenLakeEnv):
    """Random play all but never gets to the one move that differs."""

    def __init__(self, **args):
        super().__init__(map_name="8x8", **args)

    def step(self, action):
        if (self.s, action) == (62, 0):
            self.s = 0
        return super().step(action)


class Tolled(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 0.01, *rest


class Endless(FrozenLakeEnv):
    def step(self, action):
        state, reward, _, *rest = super().step(action)
        return state, reward, reward > 0, *rest


class RarelySlips(FrozenLakeEnv):
    def step(self, action):
        return super().step(action if self.np_random.random() > 0.01 else (action + 2) % 4)


class StartsElsewhere(FrozenLakeEnv):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = int(self.np_random.choice([0, 0, 0, 2]))
        return self.s, {}


class OneMoreAction(FrozenLakeEnv):
    def __init__(self, **args):
        super().__init__(**args)
        self.action_space = spaces.Discrete(5)

    def step(self, action):
        return super().step(action % 4)


class BetterGrip(FrozenLakeEnv):
    """Each of its outcomes is in the table, but with another chance."""

    def step(self, action):
        _, self.s, reward, ends = self.P[self.s][action][self.np_random.choice(3, p=[0.25, 0.5, 0.25])]
        return self.s, reward, ends, False, {}


@pytest.mark.parametrize("slippery", [False, True])
@pytest.mark.parametrize("kind", [Mirrored, FarTrapdoor, Tolled, Endless, RarelySlips, StartsElsewhere, OneMoreAction])
def test_a_table_that_the_steps_contradict_is_not_used(kind, slippery):
    assert alcs.environment(kind(is_slippery=slippery)).model is None


def test_a_table_with_other_chances_than_the_steps_is_not_used():
    assert alcs.environment(BetterGrip()).model is None


@pytest.mark.parametrize("args", [{"is_slippery": False}, {"is_slippery": True}, {"map_name": "8x8"}])
def test_a_true_table_is_used_and_the_users_object_is_not_stepped(args):
    model = alcs.environment(lake := Honest(**args)).model
    assert np.array_equal(model.moves, alcs.environment("FrozenLake-v1", args=args).model.moves)
    assert lake.steps == 0


def test_a_large_true_table_is_used():
    assert alcs.environment(HonestTaxi()).model is not None


@pytest.mark.usefixtures("brief_play")
def test_knowledge_is_not_measured_against_a_false_table(store):
    alcs.train(store, "acs2", Mirrored(is_slippery=False), name="run", trials=300, seed=1)
    assert store.one("run")["knowledge"] is None
