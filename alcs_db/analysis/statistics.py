"""Means, intervals and tests over runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

Values = Sequence[float | None]


@dataclass(frozen=True)
class Sample:
    """The values that are not null. What needs more of them than there are is None."""

    n: int
    mean: float | None
    sd: float | None

    @classmethod
    def of(cls, values: Values) -> "Sample":
        known = np.array([value for value in values if value is not None], float)
        spread = None if len(known) < 2 else float(known.std(ddof=1)) if np.ptp(known) else 0.0
        return cls(len(known), float(known.mean()) if len(known) else None, spread)

    @property
    def margin(self) -> float | None:
        """Half the width of the mean's 95% confidence interval."""
        return None if self.sd is None else float(stats.t.ppf(0.975, self.n - 1) * self.sd / self.n**0.5)


def welch(a: Sample, b: Sample) -> tuple[float | None, float | None]:
    """t and the two-sided p for b's mean minus a's. There is no test where neither sample varies."""
    if a.mean is None or b.mean is None or a.sd is None or b.sd is None or not (a.sd or b.sd):
        return None, None
    result = stats.ttest_ind_from_stats(b.mean, b.sd, b.n, a.mean, a.sd, a.n, equal_var=False)
    return float(result.statistic), float(result.pvalue)


def holm(p_values: Values) -> list[float | None]:
    """Holm's step-down correction over the tests that were made."""
    ranked = sorted((p, at) for at, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, at) in enumerate(ranked):
        adjusted[at] = highest = min(1.0, max(highest, (len(ranked) - rank) * p))
    return adjusted
