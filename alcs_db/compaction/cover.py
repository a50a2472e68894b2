"""The cover method: the few rules that carry the model and the policy over the transitions that can occur."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.environments.model import Transitions
from alcs_db.learners.reading import NO_RULE, Indices, Reading
from alcs_db.rules.population import Population, conforming
from alcs_db.store.records import VERDICTS

_REMOVED = ("matches nothing", "not needed")


def _roles(reading: Reading, transitions: Transitions) -> dict[str, Indices]:
    """The rules that each part of the population's behaviour is read from."""
    return {
        "greedy choice": reading.greedy(),
        "bootstrap": np.concatenate(reading.bootstraps()),
        "prediction": reading.predictors()[transitions.acting].ravel(),
    }


def _set_cover(transition: Indices, rule: Indices, kept: NDArray[np.bool_]) -> Indices:
    """Rules that know every transition that the kept ones do not, each time taking the one that adds most."""
    chosen, fresh = [], kept
    while True:
        still_open = ~np.isin(transition, transition[fresh[rule]])
        transition, rule = transition[still_open], rule[still_open]
        if not len(rule):
            return np.array(chosen, np.intp)
        chosen.append(np.bincount(rule).argmax())
        fresh = np.arange(len(kept)) == chosen[-1]


def _behaviour(reading: Reading, transitions: Transitions) -> list[list[int]]:
    numbers = np.append(reading.population.column("rule_no"), NO_RULE)
    known = np.unique(reading.knowers(transitions.triples)[0])
    return [known.tolist(), *(numbers[rules].tolist() for rules in _roles(reading, transitions).values())]


def cover(population: Population, transitions: Transitions) -> pa.Table:
    """A verdict on every rule. A kept rule's reason is the first role that it has."""
    actions = max(population.action_span, int(transitions.triples[:, 1].max(initial=0)) + 1)
    reading = Reading(population, transitions.perceptions, actions)
    roles = _roles(reading, transitions)
    reasons = [*_REMOVED, *roles, "knowledge"]
    reason = np.zeros(len(population), np.intp)
    reason[reading.matches[1]] = 1
    for name, rules in reversed(roles.items()):
        reason[rules[rules != NO_RULE]] = reasons.index(name)
    pairs = np.unique(np.column_stack(reading.knowers(transitions.triples)), axis=0)
    reason[_set_cover(pairs[:, 0], pairs[:, 1], reason >= len(_REMOVED))] = reasons.index("knowledge")

    numbers, kept = population.column("rule_no"), reason >= len(_REMOVED)
    result = Reading(population.keep(numbers[kept]), transitions.perceptions, actions)
    if _behaviour(result, transitions) != _behaviour(reading, transitions):
        raise RuntimeError("The cover changed knowledge, a prediction or a choice, so it was not stored.")
    return conforming(pa.table({"rule_no": numbers, "kept": kept, "reason": pa.array(reasons).take(reason)}), VERDICTS)
