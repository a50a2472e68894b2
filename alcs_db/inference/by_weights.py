"""Estimating a policy's reward by weighing whole episodes, each by how much likelier the policy makes its actions.

This is weighted importance sampling. It holds whatever the perceptions hide, as long as the log's actions depended on
the perception alone. Few long episodes act as the policy does throughout, so it serves for short ones.
"""

import numpy as np

from alcs_db.inference.interval import Evidence, NoEstimate
from alcs_db.inference.record import Floats, Record

_FEWEST_EPISODES = 20  # effective ones
_LEAST_MEAN_WEIGHT = 0.7  # The weights average 1 if the episodes show all that the policy would do.


def by_weights(held_out: Record, shares: Floats, logged_shares: Floats) -> Evidence:
    """Both kinds of shares are [perception, action]."""
    steps, firsts = held_out.steps, held_out.first_steps
    chosen = held_out.here[steps], held_out.action[steps]
    with np.errstate(divide="ignore"):
        weights = np.exp(np.add.reduceat(np.log(shares[chosen] / logged_shares[chosen]), firsts))
    episodes = weights.sum() ** 2 / (weights @ weights) if weights.mean() >= _LEAST_MEAN_WEIGHT else 0
    if episodes < _FEWEST_EPISODES:
        raise NoEstimate(
            "outcomes depend on more than a perception shows, and too few held-out episodes act as the policy does"
        )
    # What the weights lack of 1 stands for episodes of the policy that none is like, which are mostly the long ones.
    unknown = max(0, 1 - float(weights.mean()))
    totals, weights = np.add.reduceat(held_out.step_rewards, firsts), weights / weights.sum()
    reward = float(weights @ totals)
    doubts = unknown * (reward - totals.min()), unknown * (totals.max() - reward)
    return Evidence(reward, float(weights**2 @ (totals - reward) ** 2), episodes, *doubts)
