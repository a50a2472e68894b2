"""Estimating a policy's reward by playing it in the model that held-out steps give.

This holds where what follows a step depends on its perception and action alone. It pieces an episode together from the
steps of many, so it needs far fewer of them than weighing whole episodes does.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from alcs_db.inference.interval import Evidence, NoEstimate
from alcs_db.inference.record import ENDED, Flags, Floats, Numbers, Record, example_rows, group_numbers

_MOST_UNKNOWN = 0.5  # the share of episodes that may come to a choice of which nothing is known
_MOST_UNFINISHED = 0.05  # the share of episodes that may still be going where the horizon ends
_WELL_SEEN_STEPS = 5  # With this many steps, the outcomes of a perception and an action are trusted.
_NEARLY_ONE = 1 - 1e-9  # Chances that add up to 1 can fall this short by rounding.
_STAGES = 50  # An episode is cut into at most so many stages, within which the values are taken to be constant.


class Horizon(NamedTuple):
    """How long episodes are allowed to last."""

    uncut: Floats  # for each step in turn, the chance that an episode which goes on is not cut off after it

    @property
    def steps(self) -> int:
        return len(self.uncut)


class _Chain:
    """The Markov chain of a policy, which has a row for each outcome in a record.

    A pair is a perception and an action. A choice is unknown if the policy makes it and the record has no step of it.
    """

    def __init__(self, record: Record, shares: Floats, has_chance: bool) -> None:
        self.size = len(record.perceptions)
        transition, self.following, self.count = record.outcomes()
        self.goes_on = self.following != ENDED
        self.here = record.here[transition]
        self.reward = record.reward[transition]
        self.reward_variance = record.reward_variance[transition]
        action = record.action[transition]
        self.pair = group_numbers(self.here, action)
        self.pair_steps = np.bincount(self.pair, self.count)

        self.share = shares[self.here, action]
        if has_chance:
            self.share = self.share * ~self._seems_a_trap()[self.here]
        self.chance = self.share * self.count / self.pair_steps[self.pair]
        self.unknown_share = np.maximum(0, 1 - self._sum_by_perception(self.chance))
        entries = self.chance[self.goes_on], (self.here[self.goes_on], self.following[self.goes_on])
        self.moves = sparse.csr_array(entries, shape=(self.size, self.size))

    def _seems_a_trap(self) -> Flags:
        """For each perception, whether rarely seen choices only lead round in a circle from there.

        One step that happened to stay put would hold the policy there for ever, so such choices count as unknown.
        """
        is_taken = self.share > 0
        steps = self.pair_steps[self.pair]
        is_trusted = is_taken & (~self.goes_on | (steps >= _WELL_SEEN_STEPS))
        has_trusted_choice = self._sum_by_perception(is_trusted.astype(float)) > 0
        has_unknown_choice = self._sum_by_perception(self.share * self.count / steps) < _NEARLY_ONE
        is_free = has_trusted_choice | has_unknown_choice
        while True:
            leads_out = is_taken & is_free[self.following] & ~is_free[self.here]
            if not leads_out.any():
                return np.asarray(~is_free)
            is_free[self.here[leads_out]] = True

    def _sum_by_perception(self, amounts: Floats) -> Floats:
        return np.bincount(self.here, amounts, self.size).astype(float)

    def _returns(self, values: Floats) -> Floats:
        """Each outcome's reward, plus the value of where it leads."""
        return np.asarray(self.reward + np.where(self.goes_on, values[self.following], 0))

    def backward(self, horizon: Horizon) -> Iterator[tuple[Floats, Floats]]:
        """From the last step to the first, each perception's value, and what unknown choices may lose and gain.

        An unknown choice is guessed to do as the logged ones do. At best it has the best outcome of any step. At worst
        it has the worst, or is stuck and earns a usual step's reward until the end.
        """
        visits = self._sum_by_perception(self.count)
        rewards, counts = self.reward[self.goes_on], self.count[self.goes_on]
        usual_reward = np.quantile(rewards, 0.5, weights=counts, method="inverted_cdf") if len(counts) else math.inf
        values = np.zeros(self.size)
        doubts = np.zeros((self.size, 2))  # the possible loss and the possible gain
        steps_left = 0.0
        for uncut in horizon.uncut[::-1].tolist():
            returns = self._returns(uncut * values)
            steps_left = 1 + uncut * steps_left
            totals = self._sum_by_perception(self.count * returns)
            guess = np.where(visits > 0, totals / np.maximum(visits, 1), totals.sum() / visits.sum())
            worst = min(returns.min(), steps_left * usual_reward)
            gaps = np.column_stack([guess - worst, returns.max() - guess])
            values = self._sum_by_perception(self.chance * returns) + self.unknown_share * guess
            doubts = uncut * (self.moves @ doubts) + self.unknown_share[:, None] * gaps
            yield values, doubts

    def variance(self, visits: Floats, values: Floats) -> float:
        """The variance that chance in the pairs' outcomes gives the estimate. Both arguments are [stage, perception].

        This is the delta method. Each pair borrows one step of the usual spread, since a single step shows none.
        """
        influence = np.zeros(len(self.count))
        for stage_visits, returns in zip(visits, map(self._returns, values), strict=True):
            pair_means = np.bincount(self.pair, self.count * returns) / self.pair_steps
            influence += stage_visits[self.here] * self.share * (returns - pair_means[self.pair])
        times_taken = visits.sum(axis=0)[self.here] * self.share
        squares = np.bincount(self.pair, self.count * (influence**2 + times_taken**2 * self.reward_variance))
        weights = times_taken[example_rows(self.pair)] ** 2
        repeats = weights @ (1 - 1 / self.pair_steps)
        usual_spread = (squares / self.pair_steps).sum() / repeats if repeats > 0 else 0
        return float(((squares + weights * usual_spread) / self.pair_steps**2).sum())

    def effective_episodes(self, visits: Floats) -> float:
        """How many episodes of the policy's own play would have tried its choices as well as the record has."""
        times_taken = (visits[self.here] * self.share)[example_rows(self.pair)]
        return float(times_taken.sum() / (times_taken**2 / self.pair_steps).sum())


def _visits_by_stage(chain: _Chain, starts: Numbers, horizon: Horizon, stage_length: int) -> Floats:
    """[stage, perception]: the visits of an average episode. It raises NoEstimate if they leave too much unknown."""
    visits = np.zeros((math.ceil(horizon.steps / stage_length), chain.size))
    present = np.bincount(starts, minlength=chain.size) / len(starts)
    for step in range(horizon.steps):
        visits[step // stage_length] += present
        present = np.asarray(chain.moves.T @ present) * horizon.uncut[step]
    unknown = visits.sum(axis=0) @ chain.unknown_share
    if unknown > _MOST_UNKNOWN:
        raise NoEstimate(f"{unknown:.0%} of the policy's episodes come to a choice that no held-out step made")
    if present.sum() > _MOST_UNFINISHED:
        raise NoEstimate(f"{present.sum():.0%} of the policy's episodes would not end, and the log shows no time limit")
    return visits


def by_counts(record: Record, shares: Floats, starts: Numbers, horizon: Horizon, has_chance: bool) -> Evidence:
    """The evidence for the policy with these `shares`, which are [perception, action].

    `starts` has the first perception of each held-out episode.
    """
    chain = _Chain(record, shares, has_chance)
    stage_length = math.ceil(horizon.steps / _STAGES)
    visits = _visits_by_stage(chain, starts, horizon, stage_length)

    values_ahead = np.zeros_like(visits)  # the values after the first step of each stage
    for steps_left, (values, doubts) in enumerate(chain.backward(horizon), 1):  # noqa: B007
        stage, step_in_stage = divmod(horizon.steps - steps_left - 1, stage_length)
        if stage >= 0 and step_in_stage == 0:
            values_ahead[stage] = values * horizon.uncut[stage * stage_length]
    unknown_loss, unknown_gain = doubts[starts].mean(axis=0).tolist()
    return Evidence(
        reward=float(values[starts].mean()),
        variance=chain.variance(visits, values_ahead) + values[starts].var(ddof=1) / len(starts),
        episodes=min(len(starts), chain.effective_episodes(visits.sum(axis=0))),
        unknown_loss=unknown_loss,
        unknown_gain=unknown_gain,
    )
