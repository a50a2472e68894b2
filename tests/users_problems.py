"""Small problems of the kinds that users bring. `outcomes` is the true model, for measuring only."""

import itertools

import gymnasium
import numpy as np
from gymnasium import spaces


class Listed(gymnasium.Env):
    """A problem given by `starts`, `see(state)` and `outcomes(state, action)`: (chance, next, reward, terminated)."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.starts[self.np_random.integers(len(self.starts))]
        return self.see(self.state), {}

    def step(self, action):
        left = self.np_random.random()
        outcomes = self.outcomes(self.state, int(action))
        drawn = next((one for one in outcomes if (left := left - one[0]) < 0), outcomes[-1])
        _, following, reward, terminated = drawn
        self.state = following
        return self.see(following), float(reward), terminated, False, {}


class Queue(Listed):
    """Turn a job away or admit it. The three classes pay 1, 4 and 10, and a waiting job costs `hold` a step."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Dict({"queue": spaces.Discrete(9), "job": spaces.Discrete(3)})
    starts = ((0, 0), (0, 1), (0, 2))

    def __init__(self, hold=0.4):
        self.hold = hold

    def see(self, state):
        return {"queue": state[0], "job": state[1]}

    def outcomes(self, state, action):
        queue = min(state[0] + action, 8)
        reward = (queue - state[0]) * (1, 4, 10)[state[1]] - self.hold * queue
        return [
            (p * q, (max(queue - served, 0), job), reward, False)
            for served, p in enumerate((0.55, 0.45))
            for job, q in enumerate((0.5, 0.3, 0.2))
        ]


class Machine(Listed):
    """Run, service or replace a machine, which is broken at wear 5. `noise` adds bits that mean nothing."""

    action_space, starts = spaces.Discrete(3), (0,)

    def __init__(self, noise=0):
        self.bits = [f"n{n:02}" for n in range(noise)]
        self.observation_space = spaces.Dict(
            {"wear": spaces.Discrete(6), **dict.fromkeys(self.bits, spaces.Discrete(2))}
        )

    def see(self, wear):
        return {
            "wear": wear,
            **dict(zip(self.bits, self.np_random.integers(2, size=len(self.bits)).tolist(), strict=True)),
        }

    def outcomes(self, wear, action):
        if action == 2:
            return [(1, 0, -62 if wear == 5 else -12, False)]
        if wear == 5:
            return [(1, 5, -10, False)]
        if action == 1:
            return [(0.7, max(wear - 1, 0), -2, False), (0.3, wear, -2, False)]
        breaks, reward = (0, 0, 0.02, 0.08, 0.2)[wear], 10 - 1.5 * wear
        return [(breaks, 5, reward, False), (0.3, wear + 1, reward, False), (0.7 - breaks, wear, reward, False)]


class Hanoi(Listed):
    """Four discs, d0 the smallest, each on one of three pegs. Only the finished tower pays."""

    action_space, starts = spaces.Discrete(6), ((0, 0, 0, 0),)
    observation_space = spaces.Dict({f"d{n}": spaces.Discrete(3) for n in range(4)})

    def __init__(self, goal=2):
        self.goal = goal

    def see(self, pegs):
        return {f"d{n}": peg for n, peg in enumerate(pegs)}

    def outcomes(self, pegs, action):
        source, target = list(itertools.permutations(range(3), 2))[action]
        disc, beneath = ((*pegs, peg).index(peg) for peg in (source, target))
        pegs = (*pegs[:disc], target, *pegs[disc + 1 :]) if disc < beneath else pegs
        return [(1, pegs, float(set(pegs) == {self.goal}), set(pegs) == {self.goal})]


class Ring(gymnasium.Env):
    """Each computer that is up pays 1, and fails sooner if the one before it is down. Restart one, or none."""

    def __init__(self, size=10):
        self.action_space, self.observation_space = spaces.Discrete(size + 1), spaces.MultiBinary(size)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.up = np.ones(self.observation_space.n, np.int8)
        return self.up, {}

    def step(self, action):
        stays = self.np_random.random(len(self.up)) < np.where(np.roll(self.up, 1), 0.95, 0.7)
        reward, self.up = float(self.up.sum()), (self.up & stays | (np.arange(len(self.up)) == action)).astype(np.int8)
        return self.up, reward, False, False, {}


class Ward(gymnasium.Env):
    """700 unordered states and 25 actions. In each state one action wins more often: 0.9 against 0.7."""

    action_space, observation_space = spaces.Discrete(25), spaces.Discrete(701)
    best = np.random.default_rng(0).integers(25, size=700)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = int(self.np_random.integers(700))
        return self.at, {}

    def step(self, action):
        if self.np_random.random() < 0.1:
            return 700, float(self.np_random.random() < (0.9 if action == self.best[self.at] else 0.7)), True, False, {}
        self.at = int(self.np_random.integers(700))
        return self.at, 0.0, False, False, {}
