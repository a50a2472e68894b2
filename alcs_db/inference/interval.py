"""The 90% interval around an estimate of what an episode earns."""

import math
from dataclasses import dataclass

from scipy.special import stdtrit

_CONFIDENCE = 0.9
# An outcome that n episodes never showed has a chance below this number over n, with that confidence.
_UNSEEN_OUTCOMES = -math.log(1 - _CONFIDENCE)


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

    def interval(self, worst: float, best: float) -> tuple[float, float]:
        """The ends, where an episode can earn from `worst` to `best`.

        A standard error is 0 if every episode went the same way, however few there were. So each side also allows for
        an extreme outcome that is too rare to have come up.
        """
        sampling = float(stdtrit(max(self.episodes - 1, 1), (1 + _CONFIDENCE) / 2)) * math.sqrt(self.variance)
        unseen = min(1, _UNSEEN_OUTCOMES / self.episodes)
        below, above = (math.hypot(sampling, unseen * max(0, gap)) for gap in (self.reward - worst, best - self.reward))
        return self.reward - below - self.unknown_loss, self.reward + above + self.unknown_gain
