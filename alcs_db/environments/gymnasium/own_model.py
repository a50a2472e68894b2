"""The table of moves that an environment may have as `P`, and whether its real steps bear that table out.

A subclass inherits `P` whatever its own `step` does, and knowledge, plans and policies would all rest on it. So a copy
of the environment is walked through every state and action of the table, and what happens is compared with it.
"""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from random import Random
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.model import MOVE

_TOY_TEXT = "gymnasium.envs.toy_text."
_FEWEST_STEPS = 3_000  # enough to meet a slip of one in 500 that the table leaves out
_FEWEST_RESETS = 100
_TRIES_IF_CERTAIN, _TRIES_IF_CHANCY = 2, 8  # of each state and action, with one outcome or with several
_MOST_STEPS_PER_TRY = 200  # spent on getting there, on average, before the table counts as one that cannot be checked
_SIMULATED_WALKS = 2_000  # a true table is doubted about once in half as many environments


class Outcome(NamedTuple):
    """Where a choice leads."""

    state: int
    reward: float
    ends: bool


Choice = tuple[int, int]  # a state and an action
_RESET: Choice = (-1, -1)  # stands for the start of a trial, whose outcomes the table gives too


class Table(NamedTuple):
    """An environment's own table, in the form that a Model has."""

    start: NDArray[np.float64]  # each state's chance of starting a trial
    moves: NDArray[Any]  # MOVE records


def declared_table(env: Any) -> Table | None:
    """The starts and the reachable moves in `P`, if that has the form of Gymnasium's toy-text environments."""
    if getattr(env, "fickle_passenger", False):  # Taxi's table leaves this out
        return None
    try:
        start, actions = np.asarray(env.initial_state_distrib, float), range(env.action_space.n)
        reached, moves = set(np.flatnonzero(start).tolist()), []
        waiting = list(reached)
        while waiting:
            state = waiting.pop()
            for action in actions:
                for chance, following, reward, ends in env.P[state][action]:
                    if chance > 0:
                        moves.append((state, action, following, chance, reward, ends))
                        if not ends and following not in reached:
                            reached.add(following)
                            waiting.append(following)
        table = Table(start, np.array(sorted(moves), MOVE))
        in_space = len(start) == env.observation_space.n and min(table.moves["next"]) >= 0
        return table if in_space and max(table.moves["next"]) < len(start) else None
    except (AttributeError, LookupError, TypeError, ValueError):  # it has none, or means something else by the name
        return None


def _steps_by_its_table(env: Any) -> bool:
    """Whether its `step` and `reset` are Gymnasium's own toy-text code, which reads each step from `P`."""
    return all(str(getattr(method, "__module__", "")).startswith(_TOY_TEXT) for method in (env.step, env.reset))


def _chances(table: Table) -> dict[Choice, dict[Outcome, float]]:
    """The chance of each outcome of each choice, the start of a trial included."""
    chances: dict[Choice, dict[Outcome, float]] = defaultdict(lambda: defaultdict(float))
    for state in np.flatnonzero(table.start).tolist():
        chances[_RESET][Outcome(state, 0.0, False)] = table.start[state]
    for state, action, following, chance, reward, ends in table.moves.tolist():
        chances[state, action][Outcome(following, reward, ends)] += chance
    return dict(chances)


class _Walk:
    """Real steps, steered by the table to the choices that have not been tried often enough."""

    def __init__(self, env: gymnasium.Env[Any, Any], table: Table) -> None:
        self.env, self.random, self.chances = env, Random(0), _chances(table)
        self.actions = range(int(table.moves["action"].max()) + 1)
        self.counts = {choice: Counter[Outcome]() for choice in self.chances}
        self.tries_left = {
            choice: _TRIES_IF_CHANCY if len(outcomes) > 1 else _TRIES_IF_CERTAIN
            for choice, outcomes in self.chances.items()
        }
        self.tries_left[_RESET] = _FEWEST_RESETS
        self.steps_needed: dict[int | None, float] = defaultdict(float)  # by state; None is between two trials

    def _steps_after(self, choice: Choice) -> float:
        """The expected number of steps, after this choice, to get to one that is still to be tried."""
        outcomes = self.chances[choice].items()
        return sum(chance * self.steps_needed[None if ends else state] for (state, _, ends), chance in outcomes)

    def _steer(self, state: int | None) -> Choice:
        """A choice that is still to be tried, or else the way to one, found by real-time dynamic programming."""
        choices = [_RESET] if state is None else [(state, action) for action in self.actions]
        if untried := [choice for choice in choices if choice in self.tries_left]:
            return self.random.choice(untried)
        steps = {choice: self._steps_after(choice) for choice in choices}
        steps.setdefault(_RESET, self.steps_needed[None])  # some states can be left in no other way
        best = min(steps, key=steps.__getitem__)
        self.steps_needed[state] = 1 + steps[best]
        return self._steer(None) if best == _RESET and state is not None else best

    def _take(self, choice: Choice) -> tuple[Outcome | None, bool]:
        """The table's outcome that really happened, if there is one, and whether the trial is over."""
        if choice == _RESET:
            state, _ = self.env.reset(seed=self.random.getrandbits(31))
            reward, ends, truncated = 0.0, False, False
        else:
            state, given_reward, ends, truncated, _ = self.env.step(choice[1])
            reward = float(given_reward)
        for outcome in self.chances[choice]:
            if (outcome.state, outcome.ends) == (state, ends) and math.isclose(outcome.reward, reward, rel_tol=1e-6):
                return outcome, ends or truncated
        return None, True

    def meets_only_what_the_table_lists(self) -> bool:
        """Walk until every choice has been tried. False if a step is not in the table, or the walk takes too long."""
        state: int | None = None
        for step in range(_FEWEST_STEPS + _MOST_STEPS_PER_TRY * sum(self.tries_left.values())):
            if self.tries_left:
                choice = self._steer(state)
            elif step < _FEWEST_STEPS:
                choice = _RESET if state is None else (state, self.random.choice(self.actions))
            else:
                return True
            outcome, is_over = self._take(choice)
            if outcome is None:
                return False
            self.counts[choice][outcome] += 1
            if choice in self.tries_left:
                self.tries_left[choice] -= 1
                if not self.tries_left[choice]:
                    del self.tries_left[choice]
            state = None if is_over else outcome.state
        return False


def _chances_fit(chances: Mapping[Choice, Mapping[Outcome, float]], counts: Mapping[Choice, Counter[Outcome]]) -> bool:
    """Whether the `counts` of outcomes fit the table's chances.

    This is a G-test against walks that are drawn from the table itself, since many outcomes are too rare for
    chi-square. The sum of the deviances finds a small error in many choices, and their maximum a large error in one.
    """
    generator, deviances = np.random.default_rng(0), []
    for choice, outcomes in chances.items():
        if len(outcomes) > 1:
            shares, tries = np.array(list(outcomes.values())), counts[choice].total()
            shares /= shares.sum()
            simulated = generator.multinomial(tries, shares, _SIMULATED_WALKS)
            walks = np.vstack([[counts[choice][outcome] for outcome in outcomes], simulated])  # the real one first
            deviances.append((walks * np.log(np.maximum(walks, 1) / (tries * shares))).sum(axis=1))
    statistics = (np.sum(deviances, axis=0), np.max(deviances, axis=0)) if deviances else ()
    return all(statistic[0] <= statistic[1:].max() for statistic in statistics)


def is_borne_out(env: Any, table: Table) -> bool:
    """Whether the unwrapped `env` steps as the table says. It is left as it was."""
    if _steps_by_its_table(env):
        return True
    try:
        twin = copy.deepcopy(env)
        twin.render_mode = None
        walk = _Walk(twin, table)
        if not walk.meets_only_what_the_table_lists():
            return False
    except Exception:  # it is someone else's code. If it fails in training too, that is reported there.
        return False
    return _chances_fit(walk.chances, walk.counts)
