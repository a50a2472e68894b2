"""Policies from the logs of random problems, after Laroche, Trichelair and Tachet des Combes (2019).

A problem has 50 states and 4 actions, each of which leads to one of 4 states. Only the goal pays. The log's behaviour
is a softmax of the true action values, with a temperature that puts it a given share of the way from random to best.
"""

from dataclasses import dataclass
from statistics import mean, median
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

import alcs_db as alcs
from alcs_db.policies.choosing import Chooser, Options
from alcs_db.rules.decision_list import DecisionList

from .tools import Bench, Figures

GAMMA = 0.95
_STATES, _ACTIONS, _SUCCESSORS = 50, 4, 4
_LONGEST_EPISODE = 50
_PROBLEMS = 100

Array = NDArray[Any]


def _action_values(moves: Array, goal: int, shares: Array | None = None) -> Array:
    """`moves` is [state, action, next state]. Without `shares` the values are the best policy's."""
    values = np.zeros(_STATES)
    for _ in range(300):
        by_action: Array = moves @ np.where(np.arange(_STATES) == goal, 1, GAMMA * values)
        values = by_action.max(axis=1) if shares is None else (by_action * shares).sum(axis=1)
    return by_action


@dataclass(frozen=True)
class Problem:
    moves: Array
    goal: int

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Problem":
        """Trials start in state 0, and the goal is the hardest of a few states to reach."""
        moves = np.zeros((_STATES, _ACTIONS, _STATES))
        for chances in moves.reshape(-1, _STATES):
            chances[random.choice(_STATES, _SUCCESSORS, replace=False)] = random.dirichlet([1] * _SUCCESSORS)
        best = {goal: _action_values(moves, goal)[0].max() for goal in range(1, 9)}
        return cls(moves, min((goal for goal in best if best[goal] > GAMMA**_LONGEST_EPISODE), key=best.__getitem__))

    def worth(self, shares: Array) -> float:
        return float(_action_values(self.moves, self.goal, shares)[0] @ shares[0])

    @property
    def best(self) -> float:
        return float(_action_values(self.moves, self.goal)[0].max())

    def behaviour(self, skill: float) -> Array:
        values = _action_values(self.moves, self.goal)
        chance = self.worth(np.full(values.shape, 1 / _ACTIONS))
        wanted = chance + skill * (self.best - chance)
        sharpness = brentq(lambda one: self.worth(softmax(one * values, axis=1)) - wanted, -1, 10_000, rtol=1e-3)
        return np.asarray(softmax(sharpness * values, axis=1))

    def log(self, shares: Array, episodes: int, random: np.random.Generator) -> pa.Table:
        rows, actions, successors = [], shares.cumsum(axis=1)[:, :-1], self.moves.cumsum(axis=2)[:, :, :-1]
        for episode in range(episodes):
            state = 0
            for _ in range(_LONGEST_EPISODE):
                action = int(actions[state].searchsorted(random.random()))
                following = int(successors[state, action].searchsorted(random.random()))
                rows.append((episode, state, action, float(following == self.goal), following, following == self.goal))
                if (state := following) == self.goal:
                    break
        names = ["episode", "state", "action", "reward", "next_state", "done"]
        return pa.table(list(zip(*rows, strict=True)), names)


def policy_of(log: pa.Table, seed: int) -> DecisionList:
    agent = alcs.Agent("acs2", place := alcs.environment(log, holdout=0))
    assert place.log
    agent.explore(len(place.log.trials))
    options = Options(gamma=GAMMA, seed=seed)
    return Chooser(agent.population(), agent.recorded_transitions(), place, options).best().rules


def shares_of(policy: DecisionList) -> Array:
    acts = [policy.matching((str(state),))[0].act for state in range(_STATES)]
    return np.array([[act.chances.get(action, 0) for action in range(_ACTIONS)] for act in acts])


def _plain_plan(problem: Problem, log: pa.Table) -> Array:
    """The best policy by the log's counts, among the actions that it has."""
    counts = np.zeros(problem.moves.shape)
    np.add.at(counts, tuple(log[name].to_numpy() for name in ("state", "action", "next_state")), 1)
    values = _action_values(counts / np.maximum(counts.sum(axis=2, keepdims=True), 1), problem.goal)
    return np.asarray(np.eye(_ACTIONS)[values.argmax(axis=1)])


def gains(seed: int, skill: float, episodes: int) -> tuple[float, float, int]:
    """Those of our policy and of a plain plan over the log's behaviour, as shares of the best value; and our rules."""
    random = np.random.default_rng(seed)
    problem = Problem.drawn(random)
    log = problem.log(behaviour := problem.behaviour(skill), episodes, random)
    policy, own = policy_of(log, seed), problem.worth(behaviour)
    ours, plain = ((problem.worth(way) - own) / problem.best for way in (shares_of(policy), _plain_plan(problem, log)))
    return ours, plain, len(policy.rules)


def measure(_: Bench) -> Figures:
    """Gains are in percent of the best value."""
    for skill in (0, 0.5, 0.9):
        for episodes in (10, 100, 1000):
            ours, plain, rules = zip(*(gains(seed, skill, episodes) for seed in range(_PROBLEMS)), strict=True)
            yield {"skill": skill, "episodes": episodes, "rules": median(rules)} | {
                f"{name}_{figure}": round(100 * mean(sorted(found)[:count]), 1)
                for name, found in (("ours", ours), ("plain", plain))
                for figure, count in (("mean", _PROBLEMS), ("worst_5%", _PROBLEMS // 20))
            }
