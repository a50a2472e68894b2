"""The metrics that need no play: counts, specificity, knowledge, accuracy and EP error."""

import numpy as np
import pyarrow as pa

from alcs_db.environments.environment import Environment
from alcs_db.environments.model import Model
from alcs_db.metrics.names import CHANGED_CODE, FROZEN, NAMES, PAPERS, Metrics
from alcs_db.rules.bits import expand, unpack
from alcs_db.rules.matching import NO_RULE, MatchSets
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Transitions, numbered_steps

_STEPS_AT_ONCE = 5000  # This bounds the memory of their match sets.


def specificity(population: Population) -> float | None:
    """The mean share of the attributes that a reliable rule tests."""
    tested = population.tested()[population.kind.reliable()]
    return int(tested.sum()) / (len(tested) * population.attributes) if len(tested) else None


def knowledge(match_sets: MatchSets, transitions: Transitions) -> float | None:
    """The percentage of the transitions that some reliable rule anticipates."""
    triples = transitions.triples
    return 100 * len(match_sets.known(triples)) / len(triples) if len(triples) else None


def ep_error(match_sets: MatchSets, model: Model) -> float:
    """How far, in percent, the chances that the rules give to next symbols are from the model's."""
    moves, acting, layout = model.moves, model.transitions.acting, match_sets.layout
    start_of_move = np.searchsorted(acting, model.perception_of[moves["state"]])
    # The states that share a perception count equally towards it.
    states_alike = np.bincount(model.perception_of[np.unique(moves["state"])])[acting]
    weight_of_move = moves["chance"] / states_alike[start_of_move]
    _, bits_of_perceptions = unpack(match_sets.perception_bits)
    first_bit = model.perception_of[moves["next"]] * layout.attributes
    move, next_symbol = expand(first_bit, np.full(len(moves), layout.attributes))
    true = np.zeros((len(acting), match_sets.actions, layout.size))
    np.add.at(
        true, (start_of_move[move], moves["action"][move], bits_of_perceptions[next_symbol]), weight_of_move[move]
    )

    predictors = match_sets.predictors()[acting]
    perception, action = np.nonzero(predictors != NO_RULE)
    believed = np.zeros_like(true)
    believed[perception, action] = match_sets.symbol_chances(acting[perception], predictors[perception, action])
    can_follow = (true > 0).any(axis=1, keepdims=True)
    cells = len(acting) * match_sets.actions * layout.attributes
    return float(100 * (np.abs(true - believed) * can_follow).sum() / cells)


def on_steps(population: Population, steps: pa.Table) -> Metrics:
    """Knowledge and accuracy on a table of TRANSITIONS."""
    known = changing = predicted = 0
    for start in range(0, len(steps), _STEPS_AT_ONCE):
        part = steps.slice(start, _STEPS_AT_ONCE)
        before, after = part["perception"].to_pylist(), part["next_perception"].to_pylist()
        perceptions, triples = numbered_steps(before, part["action"].to_numpy(), after)
        match_sets = MatchSets(population, perceptions, max(population.action_span, triples[:, 1].max() + 1))
        changes = triples[triples[:, 0] != triples[:, 2]]
        known += len(match_sets.known(changes))
        changing += len(changes)
        predicted += part["count"].to_numpy()[match_sets.predicts(triples)].sum()
    total = steps["count"].to_numpy().sum()
    return {
        "knowledge": 100 * known / changing if changing else None,
        "accuracy": 100 * predicted / total if total else None,
    }


def _as_a_model(population: Population, environment: Environment) -> Metrics:
    """How well the rules anticipate whatever is known of the environment's transitions."""
    dynamics = environment.dynamics
    if dynamics.held_out:
        return on_steps(population, dynamics.held_out)
    if (knowable := dynamics.knowable) is None:
        return {}
    match_sets = MatchSets(population, knowable.perceptions, environment.actions)
    # EP error counts every action, so it would count those that a mask forbids.
    error = ep_error(match_sets, dynamics.model) if dynamics.model and not environment.masks else None
    return {"knowledge": knowledge(match_sets, knowable), "ep_error": error}


def measure(population: Population, environment: Environment | None) -> Metrics:
    """Every metric by name. Those that need play, or that the rules or the environment do not allow, are None."""
    kind = population.kind
    metrics: Metrics = dict.fromkeys((*NAMES, *PAPERS, *FROZEN))
    metrics |= {"rules": len(population), "specificity": specificity(population)}
    if kind.is_learned:
        metrics["reliable"] = int(kind.reliable().sum())
    if environment:
        environment.check_fits(population)
        if environment.spec.has_other_code_than(population.environment):
            metrics[CHANGED_CODE] = 1
        if kind.has_effects:
            metrics |= _as_a_model(population, environment)
    return metrics
