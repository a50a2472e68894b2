"""The cover method: the few rules that carry the model and the policy over the transitions that can occur."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.compaction.function_method import compaction_method
from alcs_db.compaction.set_cover import greedy_set_cover
from alcs_db.rules.matching import NO_RULE, Indices, MatchSets, greedy_scores
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Transitions

_REMOVED = ("matches nothing", "not needed")
_REASONS = {
    "matches nothing": "it matches no perception that can occur",
    "not needed": "wherever it matches, kept rules give the choice, the value, the prediction and the knowledge",
    "greedy choice": "it is the greedy choice at some perception",
    "bootstrap": "it gives some perception its value",
    "prediction": "it predicts what an action does at some perception",
    "fallback": "it is one of the next best choices at some perception",
    "knowledge": "it anticipates a transition that the other kept rules would leave unknown",
}
_FALLBACKS = 8  # action sequences that are kept at each perception


def _fallbacks(match_sets: MatchSets) -> Indices:
    """At each perception, the fittest rule of each of the best few action sequences.

    BACS overrates some sequences through aliased states. Play marks those down, and then needs the next best.
    """
    population = match_sets.population
    if population.acting_learner() != "bacs":
        return np.zeros(0, np.intp)
    texts = pc.binary_join(population.rules["actions"].cast(pa.list_(pa.string())), " ").combine_chunks()
    sequence_of = texts.dictionary_encode().indices.to_numpy()
    perception, rule = match_sets.matches_of(match_sets.choosable)
    fittest_first = np.lexsort((-greedy_scores(population)[rule], perception))
    perception, rule = perception[fittest_first], rule[fittest_first]
    _, first_of_each_sequence = np.unique(perception * len(population) + sequence_of[rule], return_index=True)
    kept = np.sort(first_of_each_sequence)
    perception, rule = perception[kept], rule[kept]
    rank_at_its_perception = np.arange(len(perception)) - np.searchsorted(perception, perception)
    return np.asarray(rule[rank_at_its_perception < _FALLBACKS])


def _roles(match_sets: MatchSets, transitions: Transitions) -> dict[str, Indices]:
    """The rules that each part of the population's behaviour is read from."""
    masked = match_sets.population.masked  # Under a mask, any action may be the best one that is allowed.
    return {
        "greedy choice": match_sets.greedy(masked).ravel(),
        "bootstrap": np.concatenate(match_sets.bootstraps(masked)).ravel(),
        "prediction": match_sets.predictors()[transitions.acting].ravel(),
        "fallback": _fallbacks(match_sets),
    }


def _behaviour(match_sets: MatchSets, transitions: Transitions) -> list[list[int]]:
    """What a cover must leave as it is: the known transitions, and the rule in each role at each perception."""
    numbers = np.append(match_sets.population.column("rule_no"), NO_RULE)
    known = match_sets.known(transitions.triples)
    return [known.tolist(), *(numbers[rules].tolist() for rules in _roles(match_sets, transitions).values())]


@compaction_method(reasons=_REASONS, needs_transitions=True)
def cover(population: Population, transitions: Transitions) -> pa.Table:
    """A verdict on every rule. A kept rule's reason is the first role that it has."""
    match_sets = MatchSets.over(population, transitions)
    roles = _roles(match_sets, transitions)
    reasons = [*_REMOVED, *roles, "knowledge"]
    reason = np.full(len(population), reasons.index("matches nothing"))
    reason[match_sets.matches[1]] = reasons.index("not needed")
    for name, rules in reversed(roles.items()):
        reason[rules[rules != NO_RULE]] = reasons.index(name)
    transition, rule = np.unique(np.column_stack(match_sets.reliably_anticipating(transitions.triples)), axis=0).T
    unknown = ~np.isin(transition, transition[reason[rule] >= len(_REMOVED)])
    reason[greedy_set_cover(transition[unknown], rule[unknown])] = reasons.index("knowledge")

    numbers, kept = population.column("rule_no"), reason >= len(_REMOVED)
    result = MatchSets(population.keep(numbers[kept]), transitions.perceptions, match_sets.actions)
    if _behaviour(result, transitions) != _behaviour(match_sets, transitions):
        raise RuntimeError("The cover changed knowledge, a prediction or a choice, so it was not stored.")
    return pa.table({"rule_no": numbers, "kept": kept, "reason": pa.array(reasons).take(reason)})
