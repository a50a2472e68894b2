"""Policies from the logs of random problems, after Laroche, Trichelair and Tachet des Combes (2019).

A problem has 50 states and 4 actions, each of which leads to one of 4 states. Only the goal pays. The log's behaviour
is a softmax of the true action values, with a temperature that puts it a given share of the way from random to best.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import mean, median, stdev
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

import alcs_db as alcs
from alcs_db.analysis.runs.expectation import expectation
from alcs_db.metrics.names import ESTIMATED
from alcs_db.policies.choosing import Chooser, PolicyOptions
from alcs_db.rules.decision_list import DecisionList

from .tools import Bench, Figures

GAMMA = 0.95
_STATES, _ACTIONS, _SUCCESSORS = 50, 4, 4
_LONGEST_EPISODE = 50
_PROBLEMS = 200
_SKILLS = (0.5, 0.9)
_SIZES = (10, 50, 200, 2000)  # episodes
_WELL_KNOWN = 10  # With so many steps of a state and action, SPIBB may depart from the log there.
_ROUNDS_OF_SPIBB = 20
_ROUNDS_OF_VALUE_ITERATION = 300
_POSSIBLE_GOALS = range(1, 9)
_SHARPNESS_BOUNDS = (-1, 10_000)  # for 1 over the temperature of the log's behaviour
_BOOTSTRAP_SAMPLES = 1000

Array = NDArray[Any]


def _action_values(moves: Array, goal: int, shares: Array | None = None) -> Array:
    """The action values under these `shares`, or else the best policy's. `moves` is [state, action, next state]."""
    values = np.zeros(_STATES)
    for _ in range(_ROUNDS_OF_VALUE_ITERATION):
        by_action: Array = moves @ np.where(np.arange(_STATES) == goal, 1, GAMMA * values)
        values = by_action.max(axis=1) if shares is None else (by_action * shares).sum(axis=1)
    return by_action


@dataclass(frozen=True)
class Problem:
    moves: Array
    goal: int
    hazard: float = 0  # the chance that a step which misses the goal ends its episode

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Problem":
        """A random problem. Trials start in state 0, and the goal is the hardest of a few states to reach."""
        moves = np.zeros((_STATES, _ACTIONS, _STATES))
        for chances in moves.reshape(-1, _STATES):
            chances[random.choice(_STATES, _SUCCESSORS, replace=False)] = random.dirichlet([1] * _SUCCESSORS)
        best = {goal: _action_values(moves, goal)[0].max() for goal in _POSSIBLE_GOALS}
        reachable = [goal for goal in _POSSIBLE_GOALS if best[goal] > GAMMA**_LONGEST_EPISODE]
        return cls(moves, min(reachable, key=best.__getitem__))

    def worth(self, shares: Array) -> float:
        """The discounted return."""
        return float(_action_values(self.moves, self.goal, shares)[0] @ shares[0])

    def reward(self, shares: Array) -> float:
        """What an episode earns, which is its chance of reaching the goal in time."""
        moves = np.einsum("sa,san->sn", shares, self.moves)
        values = np.zeros(_STATES)
        for _ in range(_LONGEST_EPISODE):
            values = moves @ np.where(np.arange(_STATES) == self.goal, 1, (1 - self.hazard) * values)
        return float(values[0])

    @property
    def best(self) -> float:
        return float(_action_values(self.moves, self.goal)[0].max())

    def behaviour(self, skill: float) -> Array:
        """The softmax policy that is worth this share of the way from random to best."""
        values = _action_values(self.moves, self.goal)
        chance = self.worth(np.full(values.shape, 1 / _ACTIONS))
        wanted = chance + skill * (self.best - chance)

        def surplus(sharpness: float) -> float:
            return self.worth(softmax(sharpness * values, axis=1)) - wanted

        sharpness = brentq(surplus, *_SHARPNESS_BOUNDS, rtol=1e-3)
        return np.asarray(softmax(sharpness * values, axis=1))

    def log(self, shares: Array, episodes: int, random: np.random.Generator) -> pa.Table:
        action_bounds = shares.cumsum(axis=1)[:, :-1]
        successor_bounds = self.moves.cumsum(axis=2)[:, :, :-1]
        rows = []
        for episode in range(episodes):
            state = 0
            for _ in range(_LONGEST_EPISODE):
                action = int(action_bounds[state].searchsorted(random.random()))
                following = int(successor_bounds[state, action].searchsorted(random.random()))
                is_over = following == self.goal or bool(self.hazard and random.random() < self.hazard)
                rows.append((episode, state, action, float(following == self.goal), following, is_over))
                if is_over:
                    break
                state = following
        names = ["episode", "state", "action", "reward", "next_state", "done"]
        return pa.table(list(zip(*rows, strict=True)), names)


def policy_of(log: pa.Table, seed: int, gamma: float | None = None) -> tuple[DecisionList, dict[str, Any]]:
    """The list that `alcs train --policy` would store, and its estimate, without the time that a store takes."""
    environment = alcs.environment(log)
    assert environment.dynamics.log
    agent = alcs.Agent("acs2", environment)
    agent.explore(len(environment.dynamics.log.trials))
    steps = agent.experience().table()
    chooser = Chooser(agent.population(), steps, environment, PolicyOptions(gamma=gamma, seed=seed))
    policy = chooser.population(chooser.best(), "final")
    figures, _ = expectation(policy, environment, steps)
    return DecisionList.of(policy), figures


def shares_of(policy: DecisionList, states: int = _STATES, actions: int = _ACTIONS) -> Array:
    acts = [policy.matching((str(state),))[0].act for state in range(states)]
    return np.array([[act.chances.get(action, 0) for action in range(actions)] for act in acts])


def _counted(log: pa.Table) -> tuple[Array, Array]:
    """The steps of each state and action, and the moves that they show."""
    counts = np.zeros((_STATES, _ACTIONS, _STATES))
    np.add.at(counts, tuple(log[name].to_numpy() for name in ("state", "action", "next_state")), 1)
    return counts.sum(axis=2), counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)


def _plain_plan(log: pa.Table, goal: int) -> Array:
    """The best policy by the log's counts, among the actions that it has."""
    return np.asarray(np.eye(_ACTIONS)[_action_values(_counted(log)[1], goal).argmax(axis=1)])


def _spibb(log: pa.Table, goal: int) -> Array:
    """The policy of SPIBB. Rare actions keep their shares of the log, and the best of the others takes the rest.

    Like us, it has only the log to tell it how the log's player acted (Simão, Laroche and Tachet des Combes, 2020).
    """
    steps, moves = _counted(log)
    logged = np.where(steps.any(axis=1, keepdims=True), steps, 1)
    shares = logged = logged / logged.sum(axis=1, keepdims=True)
    is_rare = steps < _WELL_KNOWN
    for _ in range(_ROUNDS_OF_SPIBB):
        best = np.where(is_rare, -np.inf, _action_values(moves, goal, shares)).argmax(axis=1)
        free = (logged * ~is_rare).sum(axis=1, keepdims=True)
        before = shares
        shares = logged * is_rare + free * np.eye(_ACTIONS)[best]
        if np.array_equal(shares, before):
            break
    return np.asarray(shares)


class Outcome(NamedTuple):
    gains: dict[str, float]  # over the log's behaviour, by method, as shares of the best discounted return
    rules: int
    reward: float  # what our policy truly earns
    interval: tuple[float, float] | None


def outcome(seed: int, skill: float, episodes: int, hazard: float = 0) -> Outcome:
    """How each method does on one problem. Without a hazard, each is told the discount that it is measured by."""
    random = np.random.default_rng(seed)
    problem = replace(Problem.drawn(random), hazard=hazard)
    behaviour = problem.behaviour(skill)
    log = problem.log(behaviour, episodes, random)
    policy, figures = policy_of(log, seed, None if hazard else GAMMA)
    methods = {"ours": shares_of(policy), "spibb": _spibb(log, problem.goal), "plain": _plain_plan(log, problem.goal)}
    logged_worth = problem.worth(behaviour)
    best_worth = problem.best
    gains = {name: (problem.worth(shares) - logged_worth) / best_worth for name, shares in methods.items()}
    _, low, high = map(figures.get, ESTIMATED)
    interval = None if low is None or high is None else (low, high)
    return Outcome(gains, len(policy.rules), problem.reward(methods["ours"]), interval)


def _of_intervals(outcomes: list[Outcome]) -> dict[str, Any]:
    estimates = [(result.reward, *result.interval) for result in outcomes if result.interval]
    return {
        "estimates": len(estimates),
        "holding_%": round(100 * mean(low <= true <= high for true, low, high in estimates), 1) if estimates else None,
        "width": round(median(high - low for _, low, high in estimates), 3) if estimates else None,
    }


def _of_gains(outcomes: list[Outcome]) -> Iterator[tuple[str, float]]:
    """Each method's mean gain and that of its worst hundredth, in percent.

    The errors are those of our lead over SPIBB, and that of the worst hundredth is by the bootstrap.
    """
    gains = {name: 100 * np.array([result.gains[name] for result in outcomes]) for name in outcomes[0].gains}

    def worst(percents: Array) -> Array:
        return np.asarray(np.sort(percents)[..., : len(outcomes) // 100].mean(axis=-1))

    yield from ((f"{name}_mean", percents.mean()) for name, percents in gains.items())
    yield "mean_error", stdev(gains["ours"] - gains["spibb"]) / len(outcomes) ** 0.5
    yield from ((f"{name}_worst_1%", float(worst(percents))) for name, percents in gains.items())
    redrawn = np.random.default_rng(0).integers(len(outcomes), size=(_BOOTSTRAP_SAMPLES, len(outcomes)))
    yield "worst_error", (worst(gains["ours"][redrawn]) - worst(gains["spibb"][redrawn])).std()


def measure(_: Bench) -> Figures:
    for skill in _SKILLS:
        for episodes in _SIZES:
            outcomes = [outcome(seed, skill, episodes) for seed in range(_PROBLEMS)]
            gains = {name: round(float(figure), 1) for name, figure in _of_gains(outcomes)}
            yield {"skill": skill, "episodes": episodes, "rules": median(result.rules for result in outcomes), **gains}


def intervals(_: Bench, hazard: float = 0) -> Figures:
    """How often the intervals hold. Nearly any policy reaches the goal in the end, so a hazard is the harder test."""
    for episodes in _SIZES:
        outcomes = [outcome(seed, _SKILLS[seed % len(_SKILLS)], episodes, hazard) for seed in range(_PROBLEMS)]
        yield {"episodes": episodes, **_of_intervals(outcomes)}
