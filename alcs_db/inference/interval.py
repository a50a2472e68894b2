"""The 90% interval around an estimate of what an episode earns."""

import math
from dataclasses import dataclass

from scipy.special import stdtrit

_CONFIDENCE = 0.9
# An outcome that n episodes never showed has a chance below this number over n, with that confidence.
_UNSEEN_OUTCOMES = -math.log(1 - _CONFIDENCE)
_CLEARLY = 3  # standard errors
_SAYS_NOTHING = 0.9  # the share of the range of the logged episodes' rewards that an interval must not span


class NoEstimate(Exception):
    """The log allows no honest estimate. The message completes the sentence "There is no estimate, because"."""


@dataclass(frozen=True)
class Evidence:
    """What the held-out episodes say of a policy's reward."""

    reward: float
    variance: float  # of that estimate
    episodes: float  # as many episodes of the policy's own play would say as much
    # How far the reward could fall and rise through choices that the episodes never made.
    unknown_loss: float = 0
    unknown_gain: float = 0

    def contradicts(self, other: "Evidence") -> bool:
        """Whether the two rewards are further apart than chance and what is unknown can explain."""
        unknown = sum(max(one.unknown_loss, one.unknown_gain) for one in (self, other))
        doubt = unknown + _CLEARLY * math.sqrt(self.variance + other.variance)
        return abs(self.reward - other.reward) > doubt and not math.isclose(self.reward, other.reward)

    def interval(self, logged: tuple[float, float], possible: tuple[float, float]) -> tuple[float, float]:
        """The ends. Both arguments are the least and the most that an episode earns: in the log, and at all.

        A standard error is 0 if every episode went the same way, however few there were. So each side also allows for
        an extreme outcome that is too rare to have come up.
        """
        worst, best = logged
        sampling = float(stdtrit(max(self.episodes - 1, 1), (1 + _CONFIDENCE) / 2)) * math.sqrt(self.variance)
        unseen = min(1, _UNSEEN_OUTCOMES / self.episodes)
        below, above = (math.hypot(sampling, unseen * max(0, gap)) for gap in (self.reward - worst, best - self.reward))
        low = max(possible[0], self.reward - below - self.unknown_loss)
        high = min(possible[1], self.reward + above + self.unknown_gain)
        if worst < best and min(high, best) - max(low, worst) >= _SAYS_NOTHING * (best - worst):
            raise NoEstimate("so few held-out steps act as the policy does that an interval would rule nothing out")
        return float(low), float(high)
