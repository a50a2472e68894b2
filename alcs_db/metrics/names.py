"""The names of the metrics, as the store, the tables and the page have them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

Metrics = dict[str, float | None]


class PlayFigures(NamedTuple):
    """The names of the metrics of one way to play: two means, the trials behind them, and their standard errors."""

    steps: str
    reward: str
    trials: str
    steps_error: str
    reward_error: str


# The three ways to play: as the CRACS paper evaluates, with the rules exactly as stored, and at random.
PAPERS = PlayFigures("steps", "reward", "exploit_trials", "steps_error", "reward_error")
FROZEN = PlayFigures(*(f"frozen_{name}" for name in PlayFigures._fields))
RANDOM_PLAY = PlayFigures(*(f"random_{name}" for name in PlayFigures._fields))
WAYS_TO_PLAY = (PAPERS, FROZEN, RANDOM_PLAY)

PLAYED = (PAPERS.steps, PAPERS.reward, FROZEN.steps, FROZEN.reward)
RANDOM = (RANDOM_PLAY.steps, RANDOM_PLAY.reward)  # These belong to the environment, and stand beside the rules' own.
PRECISION = tuple(name for way in WAYS_TO_PLAY for name in (way.trials, way.steps_error, way.reward_error))
ERROR_OF = {way.steps: way.steps_error for way in WAYS_TO_PLAY} | {way.reward: way.reward_error for way in WAYS_TO_PLAY}

# What may be expected of a log's policy: its reward with a 90% interval, and how it differs from the log.
ESTIMATED = ("estimated_reward", "estimated_low", "estimated_high")
LOGGED_REWARD, DEPARTURES = "logged_reward", "departures"
EXPECTED = (*ESTIMATED, LOGGED_REWARD, DEPARTURES)

OF_LOGS_AND_POLICIES = ("accuracy", "unmet", *EXPECTED)
NAMES = ("rules", "reliable", "knowledge", "specificity", "ep_error", *PLAYED, *OF_LOGS_AND_POLICIES)
CHANGED_CODE = "changed_code"  # It marks figures from an environment whose class was edited after training.
LEGEND = (
    "steps and reward are the CRACS paper's, whose evaluation goes on learning rewards. "
    "frozen_steps and frozen_reward are for the rules exactly as stored."
)

_CLEARLY = 3  # standard errors


def earns_less_than_chance(figures: Mapping[str, Any]) -> bool:
    """Whether frozen play is behind random play by more than their standard errors can explain."""
    frozen_error, random_error = figures.get(FROZEN.reward_error), figures.get(RANDOM_PLAY.reward_error)
    if frozen_error is None or random_error is None:
        return False
    lag = figures[RANDOM_PLAY.reward] - figures[FROZEN.reward]
    return bool(lag > _CLEARLY * math.hypot(frozen_error, random_error))
