"""How much play goes into figures that nobody asked for. It is counted in steps, so any machine gives the same."""

import math
from typing import NamedTuple

from alcs_db.environments.environment import Environment
from alcs_db.evaluation.players import ListPlayer, random_list
from alcs_db.learners.playing import Limit
from alcs_db.rules.population import Population

EXPLOIT_TRIALS = 500  # in each round of the CRACS paper's evaluation
ROUNDS = 3  # Frozen rules, a policy and random actions each play as many trials as all of its rounds together.

MOST_STEPS = 150_000
_MOST_COMPILED_STEPS = 1_500_000
_MOST_CELLS = 4_000_000  # Steps times attributes, since wide observations are slow.
_STEPS_PER_TRAINING_STEP = 4  # A slow environment gets a short training, and so a short evaluation.
_ROUND_SIZES = (EXPLOIT_TRIALS, 200, 100, 50, 20, 10, 4)  # There are few, so that similar runs play as many trials.
_PILOT_TRIALS = 10
_LONGER_THAN_RANDOM = 10  # Rules that are stuck, or that keep a pole up, play this much longer than random actions.
_OVERRUN = 5  # Play stops at this many times the steps that it was expected to take.


class Budget(NamedTuple):
    trials: int = EXPLOIT_TRIALS  # in each round
    steps: float = math.inf  # after which play stops, however few trials it has done


def _expected_length(environment: Environment, seed: int, steps: float) -> float:
    """How long a trial may be expected to last, whoever plays it."""
    if ROUNDS * EXPLOIT_TRIALS * environment.max_steps <= steps:
        return environment.max_steps
    pilot = ListPlayer(random_list(environment.actions), environment, seed).play(_PILOT_TRIALS, Limit(MOST_STEPS))
    length = _LONGER_THAN_RANDOM * pilot.steps / pilot.trials if pilot.trials else math.inf
    return min(length, environment.max_steps, MOST_STEPS)


def default_budget(population: Population, environment: Environment | None, seed: int) -> Budget:
    """The budget for these rules. It does not depend on how they play, so their compactions and policies share it."""
    if not (environment and environment.playable):
        return Budget()
    steps = _MOST_COMPILED_STEPS
    if not environment.dynamics.is_compiled:
        steps = min(MOST_STEPS, _MOST_CELLS // len(environment.alphabets))
        steps = min(steps, _STEPS_PER_TRAINING_STEP * (population.time or steps))
    length = _expected_length(environment, seed, steps)
    trials = next((size for size in _ROUND_SIZES if ROUNDS * size * length <= steps), _ROUND_SIZES[-1])
    return Budget(trials, _OVERRUN * max(steps, ROUNDS * trials * length))
