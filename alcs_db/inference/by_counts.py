"""Estimating a policy's reward by playing it in the model that held-out steps give.

This holds where what follows a step depends on its perception and action alone. It pieces an episode together from the
steps of many, so it needs far fewer of them than weighing whole episodes does.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from alcs_db.inference.interval import Evidence, NoEstimate
from alcs_db.inference.record import Floats, Numbers, Record, numbered, one_of_each

_MOST_UNKNOWN = 0.5  # the share of episodes that may come to a choice of which nothing is known
_MOST_UNFINISHED = 0.05  # the share of episodes that may still be going where the horizon ends
_WELL_SEEN = 5  # steps of a perception and action
_ALL = 1 - 1e-9  # of a perception's choices, but for rounding
_STAGES = 50  # An episode is cut into at most so many stages, within which the values are taken to be constant.


class Horizon(NamedTuple):
    uncut: Floats  # for each step in turn, the chance that an episode which goes on is not cut off after it

    @property
    def steps(self) -> int:
        return len(self.uncut)


class _Chain:
    """The outcomes of some steps, each with the chance that the policy gives it at its perception."""

    def __init__(self, record: Record, shares: Floats, has_chance: bool) -> None:
        self.size = len(record.perceptions)
        transition, self.following, self.count = record.outcomes()
        self.here, action = record.here[transition], record.action[transition]
        self.reward, self.reward_variance = record.reward[transition], record.reward_variance[transition]
        self.pair = numbered(self.here, action)
        self.pair_steps = np.bincount(self.pair, self.count)
        self.share = shares[self.here, action]
        if has_chance:
            self.share = self.share * ~self._seems_a_trap()[self.here]
        self.chance = self.share * self.count / self.pair_steps[self.pair]
        self.unknown = np.maximum(0, 1 - self.by_perception(self.chance))
        self.goes_on = goes_on = self.following >= 0
        entries = self.chance[goes_on], (self.here[goes_on], self.following[goes_on])
        self.moves = sparse.csr_array(entries, shape=(self.size, self.size))

    def _seems_a_trap(self) -> NDArray[np.bool_]:
        """The perceptions from which rarely seen choices only lead round in a circle.

        One step that happened to stay put would hold the policy there for ever, so they count as unknown.
        """
        is_taken, steps = self.share > 0, self.pair_steps[self.pair]
        is_sure_exit = is_taken & ((self.following < 0) | (steps >= _WELL_SEEN))
        is_free = (self.by_perception(is_sure_exit.astype(float)) > 0) | (
            self.by_perception(self.share * self.count / steps) < _ALL
        )
        while (freed := is_taken & is_free[self.following] & ~is_free[self.here]).any():
            is_free[self.here[freed]] = True
        return np.asarray(~is_free)

    def by_perception(self, amounts: Floats) -> Floats:
        return np.bincount(self.here, amounts, self.size).astype(float)

    def worth(self, values: Floats) -> Floats:
        """Each outcome's reward, with the value of where it leads."""
        return np.asarray(self.reward + np.where(self.goes_on, values[self.following], 0))

    def backward(self, horizon: Horizon) -> Iterator[tuple[Floats, Floats]]:
        """From the last step to the first: each perception's value, and what unknown choices may lose and gain.

        An unknown choice is guessed to do as the logged ones do. At best it has the best outcome of any step. At worst
        it has the worst, or is stuck and earns a usual step's reward until the end.
        """
        visits, values, doubts = self.by_perception(self.count), np.zeros(self.size), np.zeros((self.size, 2))
        rewards, counts = self.reward[self.goes_on], self.count[self.goes_on]
        usual = np.quantile(rewards, 0.5, weights=counts, method="inverted_cdf") if len(counts) else math.inf
        steps_left = 0.0
        for uncut in horizon.uncut[::-1].tolist():
            worth, steps_left = self.worth(uncut * values), 1 + uncut * steps_left
            totals = self.by_perception(self.count * worth)
            guess = np.where(visits > 0, totals / np.maximum(visits, 1), totals.sum() / visits.sum())
            gaps = np.column_stack([guess - min(worth.min(), steps_left * usual), worth.max() - guess])
            values = self.by_perception(self.chance * worth) + self.unknown * guess
            doubts = uncut * (self.moves @ doubts) + self.unknown[:, None] * gaps
            yield values, doubts

    def variance(self, visits: Floats, values: Floats) -> float:
        """Of the estimate, from the chance in each pair's outcomes. Both arguments are [stage, perception].

        This is the delta method. Each pair borrows one step of the usual spread, since a single step shows none.
        """
        influence = np.zeros(len(self.count))
        for stage_visits, worth in zip(visits, map(self.worth, values), strict=True):
            pair_means = np.bincount(self.pair, self.count * worth) / self.pair_steps
            influence += stage_visits[self.here] * self.share * (worth - pair_means[self.pair])
        taken = visits.sum(axis=0)[self.here] * self.share
        squares = np.bincount(self.pair, self.count * (influence**2 + taken**2 * self.reward_variance))
        weights, steps = taken[one_of_each(self.pair)] ** 2, self.pair_steps
        repeats = weights @ (1 - 1 / steps)
        usual_spread = (squares / steps).sum() / repeats if repeats > 0 else 0
        return float(((squares + weights * usual_spread) / steps**2).sum())

    def effective_episodes(self, visits: Floats) -> float:
        """How many episodes of the policy's own would have tried its choices as well."""
        taken = (visits[self.here] * self.share)[one_of_each(self.pair)]
        return float(taken.sum() / (taken**2 / self.pair_steps).sum())


def by_counts(record: Record, shares: Floats, starts: Numbers, horizon: Horizon, has_chance: bool) -> Evidence:
    """`shares` is [perception, action], and `starts` has the first perception of each held-out episode."""
    chain, stage_length = _Chain(record, shares, has_chance), math.ceil(horizon.steps / _STAGES)
    visits = np.zeros((math.ceil(horizon.steps / stage_length), chain.size))
    present = np.bincount(starts, minlength=chain.size) / len(starts)
    for step in range(horizon.steps):
        visits[step // stage_length] += present
        present = np.asarray(chain.moves.T @ present) * horizon.uncut[step]
    if (unknown := visits.sum(axis=0) @ chain.unknown) > _MOST_UNKNOWN:
        raise NoEstimate(f"{unknown:.0%} of the policy's episodes come to a choice that no held-out step made")
    if present.sum() > _MOST_UNFINISHED:
        raise NoEstimate(f"{present.sum():.0%} of the policy's episodes would not end, and the log shows no time limit")

    ahead = np.zeros_like(visits)  # the values after the first step of each stage
    for steps_left, (values, doubts) in enumerate(chain.backward(horizon), 1):  # noqa: B007
        stage, within = divmod(horizon.steps - steps_left - 1, stage_length)
        if stage >= 0 and not within:
            ahead[stage] = values * horizon.uncut[stage * stage_length]
    variance = chain.variance(visits, ahead) + values[starts].var(ddof=1) / len(starts)
    episodes = min(len(starts), chain.effective_episodes(visits.sum(axis=0)))
    return Evidence(float(values[starts].mean()), variance, episodes, *doubts[starts].mean(axis=0).tolist())
