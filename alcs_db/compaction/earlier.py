"""The compactors that the CRACS paper reviews. They were made for supervised classifiers.

Here an instance is a transition, a rule is correct on one that it anticipates, accuracy is quality, and generality is
the share of wildcards. Only single-action rules take part. On a tie the oldest rule wins.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.compaction.function_method import compaction_method
from alcs_db.compaction.instances import action_sets
from alcs_db.compaction.set_cover import greedy_set_cover
from alcs_db.rules.matching import Indices
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Transitions

_SEQUENCE = {"action sequence": "it is an action sequence, and only single actions take part"}


def _pairs(population: Population, transitions: Transitions, only_correct: bool = True) -> tuple[Indices, Indices]:
    """Every instance, with the position of each rule that is correct on it, or that merely matches it."""
    pairs = action_sets(population, transitions).arrow
    pairs = pairs.filter(pairs["correct"]) if only_correct else pairs
    return pairs["transition"].to_numpy(), population.owners(pairs)


def _best_for_each(instance: Indices, rule: Indices, score: NDArray[Any]) -> Indices:
    """The rules that have the highest score on some instance."""
    order = np.lexsort((rule, -score[rule], instance))
    _, first = np.unique(instance[order], return_index=True)
    return np.unique(rule[order[first]])


def _all_but(kept: Indices, population: Population, reason: str) -> pa.Table:
    """The verdicts that remove every rule but the `kept` ones."""
    removed = np.setdiff1d(np.arange(len(population)), kept)
    reasons = np.where(population.lengths("actions")[removed] > 1, "action sequence", reason)
    return pa.table({"rule_no": population.column("rule_no")[removed], "reason": reasons})


def _accuracy_times_generality(population: Population) -> NDArray[Any]:
    specified = np.bincount(population.owners(population.conditions), minlength=len(population))
    return np.asarray(population.column("quality") * (1 - specified / max(population.attributes, 1)))


@compaction_method(
    reasons=_SEQUENCE | {"adds nothing": "it is correct on no transition that the kept rules leave"},
    needs_transitions=True,
)
def cra(population: Population, transitions: Transitions) -> pa.Table:
    """Wilson's compact ruleset algorithm, 2001.

    Its first two steps go through the rules by numerosity, and leave those that are the first to be correct on some
    instance. The third is a greedy set cover among these.
    """
    instance, rule = _pairs(population, transitions)
    remains = np.isin(rule, _best_for_each(instance, rule, population.column("numerosity")))
    return _all_but(greedy_set_cover(instance[remains], rule[remains]), population, "adds nothing")


@compaction_method(
    reasons=_SEQUENCE | {"never the best": "on no transition is it the correct rule of highest quality * generality"},
    needs_transitions=True,
)
def cra2(population: Population, transitions: Transitions) -> pa.Table:
    """Dixon's compact ruleset algorithm, 2002."""
    kept = _best_for_each(*_pairs(population, transitions), _accuracy_times_generality(population))
    return _all_but(kept, population, "never the best")


@compaction_method(
    reasons=_SEQUENCE
    | {"never the best": "on no transition is it the correct rule of highest quality * generality * numerosity"},
    needs_transitions=True,
)
def pdrc(population: Population, transitions: Transitions) -> pa.Table:
    """Tan's parameter-driven rule compaction, 2013."""
    score = _accuracy_times_generality(population) * population.column("numerosity")
    return _all_but(_best_for_each(*_pairs(population, transitions), score), population, "never the best")


@compaction_method(
    reasons=_SEQUENCE | {"adds nothing": "it matches no transition that rules of higher quality leave"},
    needs_transitions=True,
)
def qrc(population: Population, transitions: Transitions) -> pa.Table:
    """Tan's quick rule compaction, 2013. In order of accuracy, the first rule to match an instance takes it."""
    kept = _best_for_each(*_pairs(population, transitions, only_correct=False), population.column("quality"))
    return _all_but(kept, population, "adds nothing")
