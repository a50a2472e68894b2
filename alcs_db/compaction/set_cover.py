"""The greedy set cover."""

import numpy as np

from alcs_db.rules.matching import Indices


def greedy_set_cover(transition: Indices, rule: Indices) -> Indices:
    """Rules that between them cover every transition of some distinct pairs of transition and rule.

    The rule that covers most of the remaining transitions is taken each time, and the lowest on a tie.
    """
    chosen = []
    while len(rule):
        chosen.append(np.bincount(rule).argmax())
        remaining = ~np.isin(transition, transition[rule == chosen[-1]])
        transition, rule = transition[remaining], rule[remaining]
    return np.array(chosen, np.intp)
