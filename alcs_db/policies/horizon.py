"""Planning for trials that a time limit cuts.

A discount of 0.99 looks about 100 steps ahead. A policy is measured by what it earns in a trial, and where trials are
much shorter or longer than that, the same discount can buy what never pays back, or sell what would have paid for long.
"""

from collections.abc import Callable

import numpy as np

from alcs_db.inference.record import Floats
from alcs_db.policies.model import LearnedModel

_LONGEST = 1000  # steps. A trial that may be longer is planned as if it ended there.
_WORTH_IT = 0.02  # the share of a trial's value that another discount must gain
_HORIZONS = (1, 0.3, 3)  # to try, as multiples of the limit


def _total_within(model: LearnedModel, limit: int, shares: Floats | None = None) -> float:
    """What a trial earns in so many steps: with a share of each choice, or else at best, knowing the time left."""
    values, rewards = np.zeros(model.shape[0]), model.rewards
    for _ in range(min(limit, _LONGEST)):
        by_choice = rewards + (model.onward @ values).reshape(model.shape) / model.gamma
        if shares is None:
            values = np.where(model.is_barred, -np.inf, by_choice).max(axis=1)
        else:
            values = (by_choice * shares).sum(axis=1)
    return float(model.start @ values)


def _planned_total(model: LearnedModel, limit: int) -> float:
    return _total_within(model, limit, np.eye(model.shape[1])[model.regrets.argmin(axis=1)])


def suited_to_limit(model: LearnedModel, limit: int, with_discount: Callable[[float], LearnedModel]) -> LearnedModel:
    """The `model` itself, unless the plan of another discount earns clearly more in a trial."""
    best, total = model, _planned_total(model, limit)
    most = _total_within(model, limit)
    margin = _WORTH_IT * max(abs(most), abs(total)) + model.tie
    for horizon in dict.fromkeys(min(multiple * limit, _LONGEST) for multiple in _HORIZONS):
        if most - total > margin and horizon > 1:
            other = with_discount(1 - 1 / horizon)
            if (other_total := _planned_total(other, limit)) - total > margin:
                best, total = other, other_total
    return best
