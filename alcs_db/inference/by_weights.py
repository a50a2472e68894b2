"""Estimating a policy's reward by weighing whole episodes, each by how much likelier the policy makes its actions.

This is weighted importance sampling. It holds whatever the perceptions hide, as long as the log's actions depended on
the perception alone. Few long episodes act as the policy does throughout, so it serves for short ones.
"""

import numpy as np

from alcs_db.inference.interval import Evidence, NoEstimate
from alcs_db.inference.record import Floats, Record

_FEWEST_EFFECTIVE_EPISODES = 20
_LEAST_MEAN_WEIGHT = 0.7  # The weights average 1 if the episodes show all that the policy would do.


def by_weights(held_out: Record, shares: Floats, logged_shares: Floats) -> Evidence:
    """The evidence for the policy with these `shares`. Both those and the log's are [perception, action]."""
    taken = held_out.here[held_out.steps], held_out.action[held_out.steps]
    with np.errstate(divide="ignore"):
        log_ratios = np.log(shares[taken] / logged_shares[taken])
        weights = np.exp(np.add.reduceat(log_ratios, held_out.first_steps))
    effective_episodes = weights.sum() ** 2 / (weights @ weights) if weights.mean() >= _LEAST_MEAN_WEIGHT else 0
    if effective_episodes < _FEWEST_EFFECTIVE_EPISODES:
        raise NoEstimate(
            "outcomes depend on more than a perception shows, and too few held-out episodes act as the policy does"
        )
    # What the mean weight lacks of 1 is the share of the policy's episodes that are unlike any logged one.
    unknown_share = max(0, 1 - float(weights.mean()))
    totals = np.add.reduceat(held_out.step_rewards, held_out.first_steps)
    weights = weights / weights.sum()
    reward = float(weights @ totals)
    return Evidence(
        reward,
        variance=float(weights**2 @ (totals - reward) ** 2),
        episodes=effective_episodes,
        unknown_loss=unknown_share * (reward - totals.min()),
        unknown_gain=unknown_share * (totals.max() - reward),
    )
