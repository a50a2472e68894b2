"""Evaluation: the rules as they are stored, the same as the CRACS paper plays them, and random play."""

import logging
import math
from typing import TYPE_CHECKING

from alcs_db.environments.environment import Environment
from alcs_db.learners.metrics import RANDOM, Metrics, measure
from alcs_db.rules.parameters import LEARNERS
from alcs_db.rules.population import Population

if TYPE_CHECKING:
    from alcs_db.learners.agent import Agent
    from alcs_db.learners.playing import Trials

logger = logging.getLogger(__name__)

EXPLOIT_TRIALS = 500
UNASKED_SECONDS = 4.0  # for each of the five rounds, where the user did not ask for an evaluation

_RANDOM_STEPS = 50_000
_UNSEEN_TRIALS = 2**30  # a simulator is seeded by the trial's number, and must not repeat those of training


def player_of(population: Population, environment: Environment, seed: int) -> "Agent":
    from alcs_db.learners.agent import Agent

    learner = population.acting_learner()
    choosing = population.settings.model_dump(include={"consider_all", "max_sequence"} & set(LEARNERS[learner]))
    agent = Agent(learner, environment, parameters=choosing, seed=seed, population=population)
    agent.trials = _UNSEEN_TRIALS
    return agent


def _means(played: "Trials", prefix: str = "") -> Metrics:
    totals = {"steps": played.steps, "reward": played.reward}
    return {prefix + name: total / played.trials if played.trials else None for name, total in totals.items()}


def assess(
    population: Population,
    environment: Environment | None,
    seed: int,
    trials: int = EXPLOIT_TRIALS,
    seconds: float = math.inf,
) -> Metrics:
    """All metrics of the rules, with at most about `seconds` for each round of play.

    As in the paper, a copy plays two rounds to settle its rewards, and a third is measured. Frozen rules need not
    settle, so they play as many trials and all are measured. Paired-effector rules learn nothing in play.
    """
    found = measure(population, environment)
    if not (environment and trials and environment.playable):
        return found

    from alcs_db.learners.playing import Limit

    agent = player_of(population, environment, seed)
    frozen = last = agent.play_frozen(3 * trials, limit=Limit(seconds=seconds))
    if not frozen.trials:
        logger.warning("No trial ended in the time allowed, so play is not measured. `alcs evaluate` has no limit.")
        return found
    cut = frozen.trials < 3 * trials
    for epsilon in () if population.paired else (0.2, 0, 0):
        last = agent.exploit(trials, epsilon, limit=Limit(seconds=seconds))
        cut |= last.trials < trials
    if cut:
        said = "To save time, the frozen figures are over %s trials and the paper's over %s. `alcs evaluate` plays all."
        logger.warning(said, f"{frozen.trials:,}", f"{last.trials:,}")
    return found | _means(last) | _means(frozen, "frozen_")


def random_play(
    environment: Environment | None, seed: int, trials: int = EXPLOIT_TRIALS, seconds: float = math.inf
) -> Metrics:
    """What uniformly random actions achieve. That is how a learner without rules plays."""
    if not (environment and trials and environment.playable):
        return dict.fromkeys(RANDOM)

    from alcs_db.learners.agent import Agent
    from alcs_db.learners.playing import Limit

    agent = Agent("acs2", environment, seed=seed)
    agent.trials = _UNSEEN_TRIALS
    return _means(agent.play_frozen(3 * trials, limit=Limit(_RANDOM_STEPS, seconds)), "random_")
