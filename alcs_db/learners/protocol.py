"""Evaluation as the CRACS paper does it."""

from alcs_db.environments.environment import Environment
from alcs_db.learners.metrics import Metrics, measure
from alcs_db.rules.population import Population

EXPLOIT_TRIALS = 500


def assess(population: Population, environment: Environment | None, seed: int, trials: int = EXPLOIT_TRIALS) -> Metrics:
    """All metrics. A copy of the rules plays two rounds to settle its rewards, and a third is measured.

    Paired-effector rules learn nothing in play, so all three rounds are measured.
    """
    found = measure(population, environment)
    if environment and trials and environment.playable:
        from alcs_db.learners.agent import Agent

        agent = Agent(population.acting_learner(), environment, seed=seed, population=population)
        if not population.paired:
            agent.exploit(trials, epsilon=0.2)
            agent.exploit(trials)
        played = agent.exploit(3 * trials if population.paired else trials)
        found |= {"steps": played.steps / played.trials, "reward": played.reward / played.trials}
    return found


def quick_trials(environment: Environment | None) -> int:
    """The trials to play unasked: all where play is compiled and costs milliseconds, else none."""
    return 0 if environment is None or environment.simulator else EXPLOIT_TRIALS
