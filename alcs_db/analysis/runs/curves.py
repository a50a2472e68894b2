"""The learning curves of runs, and their means over groups of runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from alcs_db.store.base import Store
from alcs_db.store.scripts import script

TRIALS = "trials"
AXES = {TRIALS: "trial", "steps": "total_steps", "updates": "updates"}  # each with the metric that measures it
MOST_CURVES = 21  # Colours and dashes can tell so many apart.
MOST_POINTS = 2000  # A figure has room for so many points of one curve.
_WINDOWS_IN_LONG_CURVE = 500  # By default, a curve with more points is smoothed over a 500th of them.
_UPPER_QUANTILE = 0.975  # of a 95% interval
TITLES = {
    "steps": "Steps per trial",
    "frozen_steps": "Steps per trial, rules frozen",
    "frozen_reward": "Reward per trial, rules frozen",
    "greedy_steps": "Steps per greedy trial",
    "reward": "Reward per trial",
    "exploit_steps": "Steps per exploiting trial",
    "exploit_reward": "Reward per exploiting trial",
    "rho": "Estimated reward per step (rho)",
    "trial": "Trial",
    "total_steps": "Exploring steps",
    "updates": "Updates",
    "rules": "Rules",
    "reliable": "Reliable rules",
    "knowledge": "Knowledge (%)",
    "accuracy": "Right predictions (%)",
    "unmet": "Decisions at unmet perceptions (%)",
    "specificity": "Specificity",
    "ep_error": "EP error (0 to 200)",
    "compression": "Compression (%)",
    "generalisation": "Generalisation (%)",
    "diversity": "Genetic diversity (bits)",
}

_RANGES = {
    "knowledge": (0, 100),
    "accuracy": (0, 100),
    "specificity": (0, 1),
    **dict.fromkeys(("steps", "greedy_steps", "exploit_steps", "rules", "reliable", "diversity"), (0, np.inf)),
}


def title_of_curve(metric: str) -> str:
    return TITLES.get(metric, metric).replace("per trial", "per exploring trial")


@dataclass(frozen=True)
class Curve:
    at: NDArray[Any]  # trials, steps or updates
    mean: NDArray[Any]
    low: NDArray[Any]  # the ends of the 95% confidence interval, within what the metric can be
    high: NDArray[Any]
    runs: int

    def thinned(self) -> "Curve":
        """The curve with no more points than a figure has room for. Each stretch keeps its lowest and its highest."""
        if len(self.at) <= MOST_POINTS:
            return self
        stretches = np.array_split(np.arange(len(self.at)), MOST_POINTS // 2 - 1)
        extremes = [stretch[pick(self.mean[stretch])] for stretch in stretches for pick in (np.argmin, np.argmax)]
        kept = np.unique([0, *extremes, len(self.at) - 1])
        return Curve(self.at[kept], self.mean[kept], self.low[kept], self.high[kept], self.runs)


class _Points(NamedTuple):
    """One metric of one run."""

    at: NDArray[Any]
    values: NDArray[Any]

    def smoothed(self, window: int) -> "_Points":
        """The moving mean. Each mean stands at the last of its points, so that nothing shows before it was learned."""
        window = min(window, len(self.values))
        sums = np.cumsum(np.append(0, self.values))
        return _Points(self.at[window - 1 :], (sums[window:] - sums[:-window]) / window)


def _on_one_axis(runs: Sequence[_Points], by: str) -> tuple[NDArray[Any], Any]:
    """Points along the axis, and a row for each run with its values there, masked where it has none.

    Runs share their trials. Along any other axis each has points of its own, between which it is interpolated.
    """
    axis = np.unique(np.concatenate([run.at for run in runs]))
    if by != TRIALS and len(runs) > 1:
        axis = np.linspace(axis[0], axis[-1], max(len(run.at) for run in runs))
        axis = np.union1d(axis, [end for run in runs for end in (run.at[0], run.at[-1])])
    values = np.ma.masked_invalid([np.interp(axis, run.at, run.values, np.nan, np.nan) for run in runs])
    if by == TRIALS:
        values[[~np.isin(axis, run.at) for run in runs]] = np.ma.masked
        return axis, values
    is_shared = values.count(axis=0) == len(runs)  # Beyond these points, the mean would jump as runs drop out.
    return (axis[is_shared], values[:, is_shared]) if is_shared.any() else (axis, values)


def _mean_curve(runs: Sequence[_Points], metric: str, by: str) -> Curve:
    axis, values = _on_one_axis(runs, by)
    counts = values.count(axis=0)
    mean = values.mean(axis=0).filled(np.nan)
    deviation = values.std(axis=0, ddof=1).filled(0)
    margin = stdtrit(np.maximum(counts - 1, 1), _UPPER_QUANTILE) * deviation / np.sqrt(np.maximum(counts, 1))
    low, high = np.clip([mean - margin, mean + margin], *_RANGES.get(metric, (-np.inf, np.inf)))
    return Curve(axis, mean, low, high, int(counts.max()))


class RecordedCurves:
    """The learning curves of some runs, read in one query. Given `metrics`, only those are read."""

    def __init__(self, store: Store, runs: Sequence[str], metrics: Sequence[str] | None = None) -> None:
        wanted = {"runs": list(runs), "metrics": None if metrics is None else list(metrics)}
        table = store.sql(script("analysis/curves"), wanted).arrow
        self._by_trial = {
            (run.as_py(), metric.as_py()): _Points(np.asarray(trials.values, float), np.asarray(values.values))
            for run, metric, trials, values in zip(*table.columns, strict=True)
        }
        self.metrics: list[str] = sorted({metric for _, metric in self._by_trial})

    def has(self, run: str, metric: str) -> bool:
        return (run, metric) in self._by_trial

    def default_smoothing(self, runs: Iterable[str], metric: str) -> int:
        """The points in a moving mean. It is 1, which is no smoothing, if all points can be drawn."""
        longest = max((len(self._by_trial[run, metric].at) for run in runs if self.has(run, metric)), default=0)
        return longest // _WINDOWS_IN_LONG_CURVE if longest > MOST_POINTS else 1

    def _points(self, run: str, metric: str, by: str) -> _Points | None:
        """A run's metric along an axis, if the run has recorded both at some trials."""
        points = self._by_trial.get((run, metric))
        if by == TRIALS or points is None:
            return points
        if (axis := self._by_trial.get((run, AXES[by]))) is None:
            return None
        shared, in_points, in_axis = np.intersect1d(points.at, axis.at, return_indices=True)
        return _Points(axis.values[in_axis], points.values[in_points]) if len(shared) else None

    def means(self, group_of: Mapping[str, str], metric: str, by: str = TRIALS, smooth: int = 1) -> dict[str, Curve]:
        """A curve for each group of runs that has the metric, in the order that the groups first appear.

        Each run is first made `smooth`, by a moving mean over so many of its points.
        """
        groups: dict[str, list[_Points]] = {group: [] for group in group_of.values()}
        for run in sorted(group_of):
            if points := self._points(run, metric, by):
                groups[group_of[run]].append(points.smoothed(smooth) if smooth > 1 else points)
        return {group: _mean_curve(runs, metric, by) for group, runs in groups.items() if runs}


def mean_curves(store: Store, group_of: Mapping[str, str], metric: str, by: str = TRIALS) -> dict[str, Curve]:
    """The mean curve of one metric for each group. `group_of` gives the group of each run."""
    return RecordedCurves(store, list(group_of), [metric, AXES[by]]).means(group_of, metric, by)
