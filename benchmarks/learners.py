"""This times an exploring step in Maze4, here and in the other libraries, over the same first trials.

Every time is in microseconds a step.
"""

import importlib
import random
import sys
import warnings
from functools import partial
from typing import Any

import gymnasium

import alcs_db as alcs
from alcs_db.environments.gymnasium.to_gymnasium import ShippedEnv

from .tools import Bench, Figures, seconds

TRIALS = 500


def _ours(learner: str, slip: float, trials: int) -> float:
    agents = [alcs.Agent(learner, alcs.environment("Maze4", slip=slip), seed=seed) for seed in range(10)]
    steps: list[int] = []
    return 1e6 * seconds(lambda: steps.extend(agent.explore(trials).steps for agent in agents)) / sum(steps)


class OldGymMaze:
    """This gives one of our mazes the interface of gym 0.x, which pyalcs 1.5 expects."""

    def __init__(self, name: str) -> None:
        self.inner, self.steps, self.all_steps = ShippedEnv(name), 0, 0
        self.action_space, self.env = self.inner.action_space, self
        self.inner.reset(seed=0)

    def reset(self) -> list[str]:
        self.steps = 0
        return list(map(str, self.inner.reset()[0]))

    def step(self, action: int) -> tuple[list[str], float, bool, dict[str, Any]]:
        seen, reward, ended, _, info = self.inner.step(action)
        self.steps, self.all_steps = self.steps + 1, self.all_steps + 1
        return list(map(str, seen)), reward, ended or self.steps >= 100, info


def _pyalcs() -> float:
    from lcs.agents.acs2 import ACS2, Configuration

    maze = OldGymMaze("Maze4")
    agent = ACS2(Configuration(8, 8, epsilon=0.8, do_ga=True, metrics_trial_frequency=TRIALS))
    return 1e6 * seconds(partial(agent.explore, maze, TRIALS)) / maze.all_steps


def _authors(learner: str) -> float:
    importlib.import_module("gymnasium_mazes")
    adapter = importlib.import_module("agents.common.EnvironmentAdapter").EnvironmentAdapter()
    package, name = importlib.import_module(f"agents.{learner}"), learner.upper()
    sequences = {} if learner == "pepacs" else {"bs_max": 2}
    settings = getattr(package, f"{name}Configuration")(
        8, 8, environment_adapter=adapter, epsilon=0.8, seed=1, metrics_trial_frequency=TRIALS, **sequences
    )
    maze: Any = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("Maze4-v0", slippery_prob=0.25), TRIALS)
    with warnings.catch_warnings(action="ignore"):
        return (
            1e6 * seconds(partial(getattr(package, name)(settings).explore, maze, TRIALS)) / int(sum(maze.length_queue))
        )


def measure(bench: Bench) -> Figures:
    random.seed(1)
    if bench.authors:
        sys.path.insert(0, str(bench.authors))
    for learner, slip in (("acs2", 0), ("bacs", 0.25), ("pepacs", 0.25), ("beacs", 0.25)):
        theirs = None
        if learner == "acs2":
            theirs = _pyalcs()
        elif bench.authors:
            theirs = _authors(learner)
        ours = _ours(learner, slip, TRIALS)
        figures = {"peer_us": theirs, "ours_us": ours, "times_faster": theirs and theirs / ours}
        yield {"learner": learner, **figures, "ours_us_over_5000_trials": _ours(learner, slip, 5000)}
