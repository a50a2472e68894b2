"""Evaluation: the rules as they are stored, the same as the CRACS paper plays them, and random play."""

import logging
from collections import Counter
from collections.abc import Set
from typing import TYPE_CHECKING

from alcs_db.environments.environment import Environment
from alcs_db.learners.budget import ROUNDS, Budget
from alcs_db.learners.metrics import FROZEN, PAPERS, RANDOM_PLAY, Metrics, PlayFigures, measure
from alcs_db.progress import counting_trials
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.parameters import LEARNERS
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

if TYPE_CHECKING:  # they import the engine, which takes a while
    from alcs_db.learners.agent import Agent
    from alcs_db.learners.playing import Trials

logger = logging.getLogger(__name__)

_CHOOSING = {"consider_all", "max_sequence", "weigh_numerosity", "random_ties", "divide_negative", "random_choice"}
_EPSILONS = (0.2, 0, 0)  # of the paper's rounds
_WHOLE = Budget()


def player_of(population: Population, environment: Environment, seed: int, **parameters: float) -> "Agent":
    from alcs_db.learners.agent import Agent
    from alcs_db.learners.playing import FIRST_UNSEEN_TRIAL

    learner = population.acting_learner()
    choosing = population.settings.model_dump(include=_CHOOSING & set(LEARNERS[learner]))
    agent = Agent(learner, environment, parameters=choosing | parameters, seed=seed, population=population)
    agent.trials = FIRST_UNSEEN_TRIAL
    return agent


def _figures(played: "Trials", names: PlayFigures) -> Metrics:
    if not played.trials:
        return dict.fromkeys(names)
    means = played.steps / played.trials, played.reward / played.trials
    return dict(zip(names, (*means, played.trials, *played.standard_errors()), strict=True))


def _play_as_stored(agent: "Agent", budget: Budget, what: str) -> "Trials":
    from alcs_db.learners.playing import Limit

    with counting_trials(what, ROUNDS * budget.trials):
        return agent.play_frozen(ROUNDS * budget.trials, limit=Limit(budget.steps))


def play_frozen(population: Population, environment: Environment, seed: int, budget: Budget = _WHOLE) -> Metrics:
    """The frozen figures of `assess` alone."""
    return _figures(_play_as_stored(player_of(population, environment, seed), budget, "Measuring the rules"), FROZEN)


def play_policy(
    policy: DecisionList, environment: Environment, seed: int, budget: Budget = _WHOLE
) -> tuple[Metrics, Counter[Perception]]:
    """Its frozen figures, over the trials that frozen rules play, and its decisions at each perception."""
    from alcs_db.learners.list_play import play_list
    from alcs_db.learners.playing import Limit, unseen_seeds

    seeds = unseen_seeds(environment, seed, ROUNDS * budget.trials)
    with counting_trials("Measuring the policy", ROUNDS * budget.trials):
        played, decisions = play_list(policy, environment, seeds, seed, Limit(budget.steps))
    return _figures(played, FROZEN), decisions


def _policy_figures(
    policy: Population, environment: Environment, seed: int, budget: Budget, met: Set[Perception]
) -> Metrics:
    found, decisions = Metrics(), Counter[Perception]()
    if environment.playable and budget.trials:
        found, decisions = play_policy(DecisionList.of(policy), environment, seed, budget)
        found |= {papers: found[frozen] for papers, frozen in zip(PAPERS, FROZEN, strict=True)}
    for row in environment.held_out.select(["perception", "count"]).to_pylist() if environment.held_out else ():
        decisions[tuple(row["perception"])] += row["count"]
    unmet = sum(count for perception, count in decisions.items() if perception not in met)
    return found | {"unmet": 100 * unmet / decisions.total() if met and decisions else None}


def assess(
    population: Population,
    environment: Environment | None,
    seed: int,
    budget: Budget = _WHOLE,
    met: Set[Perception] = frozenset(),
) -> Metrics:
    """All metrics of the rules.

    As in the paper, a copy plays two rounds to settle its rewards, and a third is measured. Frozen rules need not
    settle, so they play as many trials and all are measured. Paired-effector rules learn nothing in play, and nor
    does a policy, whose decisions are held against the perceptions that training `met`.
    """
    found = measure(population, environment)
    if population.is_policy and environment:
        return found | _policy_figures(population, environment, seed, budget, met)
    if not (environment and budget.trials and environment.playable):
        return found

    from alcs_db.learners.playing import Limit

    agent = player_of(population, environment, seed)
    frozen = last = _play_as_stored(agent, budget, "Measuring the rules")
    if not frozen.trials:
        said = "A trial had not ended after %s steps, so play is not measured. --max-steps sets a limit."
        logger.warning(said, f"{budget.steps:,.0f}")
        return found
    if not population.paired:
        with counting_trials("Measuring them as they go on learning", ROUNDS * budget.trials):
            for epsilon in _EPSILONS:
                last = agent.exploit(budget.trials, epsilon, limit=Limit(budget.steps / ROUNDS))
    return found | _figures(last, PAPERS) | _figures(frozen, FROZEN)


def random_play(learner: str | None, environment: Environment | None, seed: int, budget: Budget = _WHOLE) -> Metrics:
    """What uniformly random actions achieve. Any ACS plays so without rules, and this `learner` is compiled already."""
    if not (environment and budget.trials and environment.playable):
        return dict.fromkeys(RANDOM_PLAY)

    from alcs_db.learners.agent import Agent
    from alcs_db.learners.playing import FIRST_UNSEEN_TRIAL

    agent = Agent(str(learner) if learner in LEARNERS.keys() - {"paired"} else "acs2", environment, seed=seed)
    agent.trials = FIRST_UNSEEN_TRIAL
    return _figures(_play_as_stored(agent, budget, "Measuring random play"), RANDOM_PLAY)
