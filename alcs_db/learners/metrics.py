"""The metrics that need no play: counts, specificity, knowledge and EP error."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from alcs_db.environments.environment import Environment
from alcs_db.environments.model import Model
from alcs_db.learners.reading import NO_RULE, Reading
from alcs_db.rules.bits import expand, unpack
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception, Transitions


class PlayFigures(NamedTuple):
    """The names of the metrics of one way to play: two means, the trials behind them, and their standard errors."""

    steps: str
    reward: str
    trials: str
    steps_error: str
    reward_error: str


Metrics = dict[str, float | None]
PAPERS = PlayFigures("steps", "reward", "exploit_trials", "steps_error", "reward_error")
FROZEN, RANDOM_PLAY = (PlayFigures(*(f"{way}_{name}" for name in PlayFigures._fields)) for way in ("frozen", "random"))
WAYS_TO_PLAY = (PAPERS, FROZEN, RANDOM_PLAY)
PRECISION = tuple(name for way in WAYS_TO_PLAY for name in (way.trials, way.steps_error, way.reward_error))
ERROR_OF = {way.steps: way.steps_error for way in WAYS_TO_PLAY} | {way.reward: way.reward_error for way in WAYS_TO_PLAY}
PLAYED = ("steps", "reward", "frozen_steps", "frozen_reward")
ESTIMATED = ("estimated_reward", "estimated_low", "estimated_high")  # of a log's policy, with its 90% interval
LOGGED_REWARD, DEPARTURES = "logged_reward", "departures"
EXPECTED = (*ESTIMATED, LOGGED_REWARD, DEPARTURES)
SELDOM = ("accuracy", "unmet", *EXPECTED)  # only logs and policies have them
NAMES = ("rules", "reliable", "knowledge", "specificity", "ep_error", *PLAYED, *SELDOM)
RANDOM = ("random_steps", "random_reward")  # of the environment, to set beside the rules' own
CHANGED_CODE = "changed_code"  # It marks figures from an environment whose class was edited after training.
LEGEND = (
    "steps and reward are the CRACS paper's, whose evaluation goes on learning rewards. "
    "frozen_steps and frozen_reward are for the rules exactly as stored."
)
_STEPS_AT_ONCE = 5000  # bounds the memory of their match sets
_CLEARLY = 3  # standard errors


def earns_less_than_chance(figures: Mapping[str, Any]) -> bool:
    """Whether frozen play is behind random play by more than their standard errors can explain."""
    errors = [figures.get(way.reward_error) for way in (FROZEN, RANDOM_PLAY)]
    if errors[0] is None or errors[1] is None:
        return False
    return bool(figures[RANDOM_PLAY.reward] - figures[FROZEN.reward] > _CLEARLY * math.hypot(errors[0], errors[1]))


def specificity(population: Population) -> float | None:
    reliable = (population.column("quality") > population.settings.theta_r) | population.is_policy
    symbols = int(population.tested()[reliable].sum())
    return symbols / (int(reliable.sum()) * population.attributes) if reliable.any() else None


def knowledge(reading: Reading, transitions: Transitions) -> float | None:
    triples = transitions.triples
    return 100 * len(np.unique(reading.knowers(triples)[0])) / len(triples) if len(triples) else None


def ep_error(reading: Reading, model: Model) -> float:
    moves, acting, layout = model.moves, model.transitions.acting, reading.layout
    here = np.searchsorted(acting, model.perception_of[moves["state"]])
    lookalikes = np.bincount(model.perception_of[np.unique(moves["state"])])[acting]
    _, bit = unpack(reading.looks)
    move, member = expand(
        model.perception_of[moves["next"]] * layout.attributes, np.full(len(moves), layout.attributes)
    )
    true = np.zeros((len(acting), reading.actions, layout.size))
    np.add.at(true, (here[move], moves["action"][move], bit[member]), (moves["chance"] / lookalikes[here])[move])

    predictors = reading.predictors()[acting]
    at, action = np.nonzero(predictors != NO_RULE)
    believed = np.zeros_like(true)
    believed[at, action] = reading.symbol_chances(acting[at], predictors[at, action])
    possible = (true > 0).any(axis=1, keepdims=True)
    return float(100 * (np.abs(true - believed) * possible).sum() / (len(acting) * reading.actions * layout.attributes))


def on_steps(population: Population, steps: pa.Table) -> Metrics:
    """Knowledge and accuracy on a table of TRANSITIONS."""
    known = changing = right = 0
    for start in range(0, len(steps), _STEPS_AT_ONCE):
        part = steps.slice(start, _STEPS_AT_ONCE)
        numbers: dict[Perception, int] = {}
        before, after = (
            [numbers.setdefault(tuple(one), len(numbers)) for one in part[side].to_pylist()]
            for side in ("perception", "next_perception")
        )
        triples = np.column_stack([before, part["action"].to_numpy(), after])
        reading = Reading(population, list(numbers), max(population.action_span, triples[:, 1].max() + 1))
        moves = triples[triples[:, 0] != triples[:, 2]]
        known, changing = known + len(np.unique(reading.knowers(moves)[0])), changing + len(moves)
        right += part["count"].to_numpy()[reading.predicts(triples)].sum()
    total = steps["count"].to_numpy().sum()
    return {
        "knowledge": 100 * known / changing if changing else None,
        "accuracy": 100 * right / total if total else None,
    }


def measure(population: Population, environment: Environment | None) -> Metrics:
    """Every metric by name. Those that need a model or play are None where there is none."""
    found: Metrics = dict.fromkeys((*NAMES, *PAPERS, *FROZEN))
    found |= {"rules": len(population), "specificity": specificity(population)}
    if environment:
        environment.check_fits(population)
        if environment.spec.has_other_code_than(population.environment):
            found[CHANGED_CODE] = 1
    if population.is_policy:
        return found
    found["reliable"] = int((population.column("quality") > population.settings.theta_r).sum())
    if environment:
        if (model := environment.model) and not population.paired:
            reading = Reading(population, model.transitions.perceptions, environment.actions)
            found["knowledge"] = knowledge(reading, model.transitions)
            found["ep_error"] = None if environment.masks else ep_error(reading, model)  # it counts every action
        if (quiz := environment.quiz) and not population.paired:
            found["knowledge"] = knowledge(Reading.over(population, quiz.sampled_transitions), quiz.sampled_transitions)
        if environment.held_out and not population.paired:
            found |= on_steps(population, environment.held_out)
    return found
