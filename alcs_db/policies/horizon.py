"""Planning for trials that a time limit cuts.

A discount of 0.99 looks about 100 steps ahead. A policy is measured by what it earns in a trial, and where trials are
much shorter or longer than that, the same discount can buy what never pays back, or sell what would have paid for long.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from alcs_db.inference.record import Floats
from alcs_db.policies.model import LearnedModel

_MOST_STEPS = 1000  # A trial that may be longer is planned as if it ended there.
_LEAST_GAIN = 0.02  # the share of a trial's value that another discount must gain
_HORIZONS = (1, 0.3, 3)  # Discounts are tried that look so many times the limit ahead.


def _total_within(model: LearnedModel, limit: int, shares: Floats | None = None) -> float:
    """What a trial earns in so many steps: with a share of each choice, or else at best, knowing the time left."""
    values = np.zeros(len(model.perceptions))
    for _ in range(min(limit, _MOST_STEPS)):
        _, values = model.backup(values, shares, discounted=False)
    return float(model.start @ values)


def _planned_total(model: LearnedModel, limit: int) -> float:
    return _total_within(model, limit, np.eye(len(model.acts))[model.best_choices])


class Discount(NamedTuple):
    """The discount to plan with."""

    gamma: float
    is_fixed: bool  # The user gave it, so no other may replace it.

    def best_model(self, model_with: Callable[[float], LearnedModel], limit: int | None) -> LearnedModel:
        """The model with this discount, unless the plan of another earns clearly more within the step `limit`."""
        best = model_with(self.gamma)
        if self.is_fixed or not limit:
            return best
        best_total = _planned_total(best, limit)
        possible_total = _total_within(best, limit)
        margin = _LEAST_GAIN * max(abs(possible_total), abs(best_total)) + best.tie
        for horizon in dict.fromkeys(min(multiple * limit, _MOST_STEPS) for multiple in _HORIZONS):
            if possible_total - best_total > margin and horizon > 1:
                rival = model_with(1 - 1 / horizon)
                rival_total = _planned_total(rival, limit)
                if rival_total - best_total > margin:
                    best, best_total = rival, rival_total
        return best
