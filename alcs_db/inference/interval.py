"""The 90% interval around an estimate of what an episode earns."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from scipy.special import stdtrit

_CONFIDENCE = 0.9
# An outcome that n episodes never showed has a chance below this number over n, with that confidence.
_UNSEEN_OUTCOMES = -math.log(1 - _CONFIDENCE)
_CONTRADICTING_ERRORS = 3  # Two estimates contradict each other beyond this many standard errors.
_USELESS_WIDTH = 0.9  # An interval says nothing if it spans this share of the range of the logged episodes' rewards.


class NoEstimate(Exception):
    """The log allows no honest estimate. The message completes the sentence "There is no estimate, because"."""


class Bounds(NamedTuple):
    """The least and the most that an episode earns."""

    least: float
    most: float


@dataclass(frozen=True)
class Evidence:
    """What the held-out episodes say of a policy's reward."""

    reward: float
    variance: float  # of that estimate
    episodes: float  # This many episodes of the policy's own play would say as much.
    # The reward could fall and rise this far through choices that the episodes never made.
    unknown_loss: float = 0
    unknown_gain: float = 0

    def contradicts(self, other: "Evidence") -> bool:
        """Whether the two rewards are further apart than chance and what is unknown can explain."""
        unknown = max(self.unknown_loss, self.unknown_gain) + max(other.unknown_loss, other.unknown_gain)
        explained = unknown + _CONTRADICTING_ERRORS * math.sqrt(self.variance + other.variance)
        return abs(self.reward - other.reward) > explained and not math.isclose(self.reward, other.reward)

    def interval(self, logged: Bounds, possible: Bounds) -> Bounds:
        """The interval, given what the `logged` episodes earned and what is `possible` at all.

        A standard error is 0 if every episode went the same way, however few there were. So each side also allows for
        an extreme outcome that is too rare to have come up.
        """
        t_quantile = float(stdtrit(max(self.episodes - 1, 1), (1 + _CONFIDENCE) / 2))
        sampling_margin = t_quantile * math.sqrt(self.variance)
        unseen_chance = min(1, _UNSEEN_OUTCOMES / self.episodes)
        below = math.hypot(sampling_margin, unseen_chance * max(0, self.reward - logged.least))
        above = math.hypot(sampling_margin, unseen_chance * max(0, logged.most - self.reward))
        low = max(possible.least, self.reward - below - self.unknown_loss)
        high = min(possible.most, self.reward + above + self.unknown_gain)

        logged_width = logged.most - logged.least
        if logged_width > 0 and min(high, logged.most) - max(low, logged.least) >= _USELESS_WIDTH * logged_width:
            raise NoEstimate("so few held-out steps act as the policy does that an interval would rule nothing out")
        return Bounds(float(low), float(high))
