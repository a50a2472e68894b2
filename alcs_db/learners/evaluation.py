"""Evaluation: the rules as they are stored, the same as the CRACS paper plays them, and random play."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Set
from typing import TYPE_CHECKING

from alcs_db.environments.environment import Environment
from alcs_db.learners.metrics import RANDOM, Metrics, measure
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.parameters import LEARNERS
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

if TYPE_CHECKING:
    from alcs_db.learners.agent import Agent
    from alcs_db.learners.playing import Trials

logger = logging.getLogger(__name__)

EXPLOIT_TRIALS = 500
UNASKED_SECONDS = 4.0  # for each of the five rounds, where the user did not ask for an evaluation

_CHOOSING = {"consider_all", "max_sequence", "weigh_numerosity", "random_ties", "divide_negative", "random_choice"}
_RANDOM_STEPS = 50_000
_UNSEEN_TRIALS = 2**30  # a simulator is seeded by the trial's number, and must not repeat those of training


def player_of(population: Population, environment: Environment, seed: int, **parameters: float) -> "Agent":
    from alcs_db.learners.agent import Agent

    learner = population.acting_learner()
    choosing = population.settings.model_dump(include=_CHOOSING & set(LEARNERS[learner]))
    agent = Agent(learner, environment, parameters=choosing | parameters, seed=seed, population=population)
    agent.trials = _UNSEEN_TRIALS
    return agent


def _means(played: "Trials", prefix: str = "") -> Metrics:
    totals = {"steps": played.steps, "reward": played.reward}
    return {prefix + name: total / played.trials if played.trials else None for name, total in totals.items()}


def play_frozen(population: Population, environment: Environment, seed: int, seconds: float) -> Metrics:
    """The frozen figures of `assess` alone."""
    from alcs_db.learners.playing import Limit

    agent = player_of(population, environment, seed)
    return _means(agent.play_frozen(3 * EXPLOIT_TRIALS, limit=Limit(seconds=seconds)), "frozen_")


def play_policy(
    policy: DecisionList, environment: Environment, seed: int, trials: int, seconds: float
) -> tuple[Metrics, Counter[Perception]]:
    """Its frozen figures, over the trials that frozen rules play, and its decisions at each perception."""
    from alcs_db.learners.list_play import play_list
    from alcs_db.learners.playing import Limit

    played, decisions = play_list(policy, environment, unseen_seeds(seed, 3 * trials), seed, Limit(seconds=seconds))
    if played.trials < 3 * trials:
        logger.warning("To save time, the policy's figures are over %s trials.", f"{played.trials:,}")
    return _means(played, "frozen_"), decisions


def unseen_seeds(seed: int, trials: int) -> Iterator[int]:
    from alcs_db.learners.playing import trial_seed

    return (trial_seed(seed, _UNSEEN_TRIALS + number, wide=False) for number in range(trials))


def _policy_figures(
    policy: Population, environment: Environment, seed: int, trials: int, seconds: float, met: Set[Perception]
) -> Metrics:
    found, decisions = Metrics(), Counter[Perception]()
    if environment.playable and trials:
        found, decisions = play_policy(DecisionList.of(policy), environment, seed, trials, seconds)
        found |= {name.removeprefix("frozen_"): value for name, value in found.items()}
    for row in environment.held_out.select(["perception", "count"]).to_pylist() if environment.held_out else ():
        decisions[tuple(row["perception"])] += row["count"]
    unmet = sum(count for perception, count in decisions.items() if perception not in met)
    return found | {"unmet": 100 * unmet / decisions.total() if met and decisions else None}


def assess(
    population: Population,
    environment: Environment | None,
    seed: int,
    trials: int = EXPLOIT_TRIALS,
    seconds: float = math.inf,
    met: Set[Perception] = frozenset(),
) -> Metrics:
    """All metrics of the rules, with at most about `seconds` for each round of play.

    As in the paper, a copy plays two rounds to settle its rewards, and a third is measured. Frozen rules need not
    settle, so they play as many trials and all are measured. Paired-effector rules learn nothing in play, and nor
    does a policy, whose decisions are held against the perceptions that training `met`.
    """
    found = measure(population, environment)
    if population.is_policy and environment:
        return found | _policy_figures(population, environment, seed, trials, seconds, met)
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
    learner: str | None,
    environment: Environment | None,
    seed: int,
    trials: int = EXPLOIT_TRIALS,
    seconds: float = math.inf,
) -> Metrics:
    """What uniformly random actions achieve. Any ACS plays so without rules, and this `learner` is compiled already."""
    if not (environment and trials and environment.playable):
        return dict.fromkeys(RANDOM)

    from alcs_db.learners.agent import Agent
    from alcs_db.learners.playing import Limit

    agent = Agent(str(learner) if learner in LEARNERS.keys() - {"paired"} else "acs2", environment, seed=seed)
    agent.trials = _UNSEEN_TRIALS
    return _means(agent.play_frozen(3 * trials, limit=Limit(_RANDOM_STEPS, seconds)), "random_")
