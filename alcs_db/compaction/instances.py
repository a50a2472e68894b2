"""Which rules meet which transitions: what a method that needs the data starts from."""

import numpy as np
import pyarrow as pa

from alcs_db.rows import Rows
from alcs_db.rules.matching import MatchSets
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Transitions


def action_sets(population: Population, transitions: Transitions) -> Rows:
    """A row for each transition and each single-action rule that matches it and has its action.

    The columns are `transition`, its position among them; `rule_no`; and `correct`, whether the rule anticipates it.

    Args:
        population: The rules.
        transitions: As a compaction function is given them.
    """
    match_sets = MatchSets.over(population, transitions)
    transition, rule = match_sets.action_sets(transitions.triples, np.ones(len(population), bool))
    correct = match_sets.anticipates(transitions.triples, transition, rule)
    return Rows(pa.table({"transition": transition, "rule_no": population.column("rule_no")[rule], "correct": correct}))
