"""The metrics that need play: with the rules as they are stored, as the CRACS paper plays them, and at random."""

import logging
from collections import Counter
from collections.abc import Callable, Set

from alcs_db.environments.environment import Environment
from alcs_db.evaluation.budget import ROUNDS, Budget
from alcs_db.evaluation.players import Player, player_for, random_agent
from alcs_db.learners.playing import Limit, Trials
from alcs_db.metrics.measuring import measure
from alcs_db.metrics.names import FROZEN, PAPERS, RANDOM_PLAY, Metrics, PlayFigures
from alcs_db.progress import counting_trials
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

logger = logging.getLogger(__name__)


def _figures(played: Trials, names: PlayFigures) -> Metrics:
    if not played.trials:
        return dict.fromkeys(names)
    means = played.steps / played.trials, played.reward / played.trials
    return dict(zip(names, (*means, played.trials, *played.standard_errors()), strict=True))


def _play_whole_budget(play: Callable[[int, Limit], Trials], budget: Budget, title: str) -> Trials:
    """Frozen rules need no rounds in which to settle, so they are measured on the trials of all the rounds."""
    with counting_trials(title, ROUNDS * budget.trials):
        return play(ROUNDS * budget.trials, Limit(budget.steps))


def frozen_figures(player: Player, budget: Budget) -> Metrics:
    """The frozen figures of `assess` alone."""
    return _figures(_play_whole_budget(player.play, budget, "Measuring the rules"), FROZEN)


def _played_figures(player: Player, budget: Budget) -> Metrics:
    frozen = _play_whole_budget(player.play, budget, "Measuring the rules")
    if not frozen.trials:
        message = "A trial had not ended after %s steps, so play is not measured. --max-steps sets a limit."
        logger.warning(message, f"{budget.steps:,.0f}")
        return {}
    with counting_trials("Measuring them as they go on learning", ROUNDS * budget.trials):
        settled = player.settled_round(budget.trials, Limit(budget.steps / ROUNDS))
    return _figures(settled or frozen, PAPERS) | _figures(frozen, FROZEN)


def _unmet(decisions: Counter[Perception], environment: Environment, met: Set[Perception]) -> float | None:
    """The percentage of decisions at perceptions that training never `met`. A log's held-out steps count as such."""
    if held_out := environment.dynamics.held_out:
        for row in held_out.select(["perception", "count"]).to_pylist():
            decisions[tuple(row["perception"])] += row["count"]
    unmet = sum(count for perception, count in decisions.items() if perception not in met)
    return 100 * unmet / decisions.total() if met and decisions else None


def assess(
    population: Population,
    environment: Environment | None,
    seed: int,
    budget: Budget,
    met: Set[Perception] = frozenset(),
) -> Metrics:
    """All metrics of the rules. A policy's decisions are also held against the perceptions that training `met`."""
    metrics = measure(population, environment)
    if environment is None:
        return metrics
    player = player_for(population, environment, seed)
    if environment.playable and budget.trials:
        metrics |= _played_figures(player, budget)
    if (decisions := player.decisions()) is not None:
        metrics["unmet"] = _unmet(decisions, environment, met)
    return metrics


def random_play(learner: str | None, environment: Environment | None, seed: int, budget: Budget) -> Metrics:
    """What uniformly random actions achieve. The `learner` is one that is likely to be compiled already."""
    if not (environment and environment.playable and budget.trials):
        return dict.fromkeys(RANDOM_PLAY)
    agent = random_agent(learner, environment, seed)
    played = _play_whole_budget(
        lambda trials, limit: agent.play_frozen(trials, limit=limit), budget, "Measuring random play"
    )
    return _figures(played, RANDOM_PLAY)
