"""A seed repeats in an environment of the old API, whatever it draws from and however it is wrapped."""

import random

import gym
import gymnasium
import numpy as np
import pytest

import alcs_db as alcs


class Old(gym.Env):
    """Each observation is a fresh draw."""

    def __init__(self):
        self.observation_space, self.action_space = gym.spaces.Discrete(1000), gym.spaces.Discrete(2)
        self.own = np.random.RandomState()

    def draw(self):
        return random.randrange(500) + np.random.randint(500)

    def reset(self):
        return self.draw()

    def step(self, action):
        return self.draw(), 0.0, False, {}


class WithSeedMethod(Old):
    def seed(self, seed=None):
        self.hidden = [np.random.RandomState(seed)]

    def draw(self):
        return getattr(self, "hidden", [self.own])[0].randint(1000)


class WithOwnGenerator(Old):
    def draw(self):
        return self.own.randint(1000)


class WithSeedParameter(Old):
    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.hidden = [np.random.RandomState(seed)]
        return self.draw(), {}

    draw = WithSeedMethod.draw


class PassesKeywordsOn(Old):
    def reset(self, **kwargs):
        gym.Env.reset(self, **kwargs)
        return self.draw(), {}

    def draw(self):
        return int(self.np_random.integers(1000))


class IgnoresKeywords(WithSeedMethod):
    def reset(self, **kwargs):
        return self.draw()


class Ported(gymnasium.Env):
    """Its import was changed, and nothing else."""

    observation_space, action_space = gymnasium.spaces.Discrete(1000), gymnasium.spaces.Discrete(2)
    draw, step = Old.draw, Old.step

    def reset(self, **kwargs):
        return self.draw()


class TakesNoSeed(gym.Wrapper):
    def reset(self):
        return self.env.reset()


class HandWritten:
    """A wrapper with a generator of its own."""

    def __init__(self, game):
        self.game, self.noise = game, np.random.default_rng()
        self.observation_space, self.action_space = game.observation_space, game.action_space

    def reset(self):
        return self.game.reset()

    def step(self, action):
        observation, *rest = self.game.step(action)
        return (observation + self.noise.integers(9) + self.action_space.sample()) % 1000, *rest


class Shim(gymnasium.Env):
    """It has the new API, and keeps the seed to itself."""

    observation_space, action_space = Ported.observation_space, Ported.action_space

    def __init__(self, old):
        self.old = old

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        shown = self.old.reset()
        return shown if isinstance(shown, tuple) else (shown, {})

    def step(self, action):
        return *self.old.step(action)[:3], False, {}


def trial(env, seed):
    simulator = alcs.environment(env).dynamics.code
    return [simulator.reset(seed), *(simulator.step(0)[0] for _ in range(5))]


@pytest.mark.parametrize(
    "wrap",
    [lambda env: env, gym.Wrapper, TakesNoSeed, HandWritten, Shim, lambda env: gym.Wrapper(HandWritten(env))],
    ids=["bare", "gym.Wrapper", "TakesNoSeed", "HandWritten", "Shim", "twice"],
)
@pytest.mark.parametrize(
    "kind", [Old, WithSeedMethod, WithOwnGenerator, WithSeedParameter, PassesKeywordsOn, IgnoresKeywords, Ported]
)
def test_a_seed_repeats_and_another_differs(kind, wrap):
    first, again, other = (trial(wrap(kind()), seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_new_environment_under_a_wrapper_that_drops_the_seed_repeats():
    class Dropping(gymnasium.Wrapper):
        def reset(self, **kwargs):
            return self.env.reset()

    first, again, other = (trial(Dropping(gymnasium.make("Blackjack-v1")), seed) for seed in (1, 1, 2))
    assert first == again != other
