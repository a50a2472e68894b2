"""Means, intervals and tests over runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

Values = Sequence[float | None]

_UPPER_QUANTILE = 0.975  # of a 95% interval


@dataclass(frozen=True)
class Sample:
    """The size, mean and standard deviation of the values that are not null. Too few values give None."""

    n: int
    mean: float | None
    sd: float | None

    @classmethod
    def of(cls, values: Values) -> "Sample":
        known = np.array([value for value in values if value is not None], float)
        mean = float(known.mean()) if len(known) else None
        if len(known) < 2:
            return cls(len(known), mean, None)
        are_all_equal = not np.ptp(known)  # Rounding could give those a deviation just above 0.
        return cls(len(known), mean, 0.0 if are_all_equal else float(known.std(ddof=1)))

    @property
    def margin(self) -> float | None:
        """Half the width of the mean's 95% confidence interval."""
        return mean_of_means([self])[1]


Test = tuple[float | None, float | None]  # t and the two-sided p, for b minus a


def _error_of_sum(samples: Sequence[Sample]) -> tuple[float | None, float]:
    """The standard error of a sum of independent means, and Satterthwaite's degrees of freedom."""
    if any(sample.sd is None for sample in samples):
        return None, 1
    variances = np.array([(sample.sd or 0) ** 2 / sample.n for sample in samples])
    if not (total := variances.sum()):
        return 0.0, 1
    return math.sqrt(total), float(1 / ((variances / total) ** 2 / [sample.n - 1 for sample in samples]).sum())


def mean_of_means(samples: Sequence[Sample]) -> tuple[float | None, float | None]:
    """The mean of the samples' means, and half the width of its 95% confidence interval."""
    error, freedom = _error_of_sum(samples)
    margin = None if error is None else float(stats.t.ppf(_UPPER_QUANTILE, freedom) * error / len(samples))
    return Sample.of([sample.mean for sample in samples]).mean, margin


def _t_test(difference: float, samples: Sequence[Sample]) -> Test:
    """The test of a difference between these samples. Equal constants have no test, and different ones a p of 0."""
    error, freedom = _error_of_sum(samples)
    if error is None or not (error or difference):
        return None, None
    t = difference / error if error else math.copysign(math.inf, difference)
    return t, float(2 * stats.t.sf(abs(t), freedom))


def _difference(a: float, b: float) -> float:
    """b minus a, or 0 if they differ only as sums in another order do, which a test would take for an effect."""
    return 0.0 if math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12) else b - a


def welch(a: Sample, b: Sample) -> Test:
    """Welch's test of two independent samples."""
    return stratified([(a, b)])


def stratified(strata: Sequence[tuple[Sample, Sample]]) -> Test:
    """Welch's test of the mean difference within strata, so that differences between strata count for nothing."""
    difference = sum(_difference(a.mean or 0, b.mean or 0) for a, b in strata)
    return _t_test(difference, [sample for pair in strata for sample in pair])


def paired(a: Values, b: Values) -> Test:
    """The paired test of two figures from each run."""
    changes = Sample.of([_difference(x, y) for x, y in zip(a, b, strict=True) if x is not None and y is not None])
    return _t_test(changes.mean or 0, [changes])


def holm(p_values: Values) -> list[float | None]:
    """Holm's step-down correction over the tests that were made."""
    ranked = sorted((p, position) for position, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, position) in enumerate(ranked):
        highest = min(1.0, max(highest, (len(ranked) - rank) * p))
        adjusted[position] = highest
    return adjusted
