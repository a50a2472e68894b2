"""Learning curves, averaged over groups of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from alcs_db.store.base import Store

TRIALS = "trials"
AXES = {TRIALS: "trial", "steps": "total_steps", "updates": "updates"}  # and what each is among the metrics
MOST_CURVES = 21  # that colours and dashes can tell apart
MOST_POINTS = 2000  # of one curve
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

_RANGES = {"knowledge": (0, 100), "accuracy": (0, 100), "specificity": (0, 1)} | dict.fromkeys(
    ("steps", "greedy_steps", "exploit_steps", "rules", "reliable", "diversity"), (0, np.inf)
)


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
        """With no more points than a figure has room for. Each stretch keeps its lowest and its highest."""
        if len(self.at) <= MOST_POINTS:
            return self
        stretches = np.array_split(np.arange(len(self.at)), MOST_POINTS // 2 - 1)
        extremes = (one[pick(self.mean[one])] for one in stretches for pick in (np.argmin, np.argmax))
        kept = np.unique([0, *extremes, len(self.at) - 1])
        return Curve(self.at[kept], self.mean[kept], self.low[kept], self.high[kept], self.runs)


def _smoothed(run: Mapping[str, Any], points: int) -> dict[str, Any]:
    """Each mean stands at the last of its points, so that nothing shows before it was learned."""
    sums, points = np.cumsum(np.append(0, run["values"])), min(points, len(run["values"]))
    return {"at": run["at"][points - 1 :], "values": (sums[points:] - sums[:-points]) / points}


def _mean_curve(runs: Sequence[Mapping[str, Any]], metric: str, by: str) -> Curve:
    """Runs share their trials. Along any other axis each has points of its own, between which it is interpolated."""
    places = np.unique(np.concatenate([run["at"] for run in runs]))
    if by != TRIALS and len(runs) > 1:
        places = np.linspace(places[0], places[-1], max(len(run["at"]) for run in runs))
        places = np.union1d(places, [end for run in runs for end in (run["at"][0], run["at"][-1])])
    values = np.ma.masked_invalid([np.interp(places, run["at"], run["values"], np.nan, np.nan) for run in runs])
    if by == TRIALS:
        values[[~np.isin(places, run["at"]) for run in runs]] = np.ma.masked
    elif (shared := values.count(axis=0) == len(runs)).any():  # or the mean would jump as runs drop out
        places, values = places[shared], values[:, shared]
    n, mean = values.count(axis=0), values.mean(axis=0).filled(np.nan)
    margin = stdtrit(np.maximum(n - 1, 1), 0.975) * values.std(axis=0, ddof=1).filled(0) / np.sqrt(np.maximum(n, 1))
    low, high = np.clip([mean - margin, mean + margin], *_RANGES.get(metric, (-np.inf, np.inf)))
    return Curve(places, mean, low, high, int(n.max()))


def recorded_curves(store: Store, runs: Sequence[str]) -> list[str]:
    query = "SELECT DISTINCT name FROM metrics WHERE label IS NULL AND run IN (SELECT unnest(?::VARCHAR[])) ORDER BY 1"
    return list(store.sql(query, [list(runs)])["name"])


def default_smoothing(store: Store, runs: Sequence[str], metric: str) -> int:
    """None for a curve whose points can all be drawn, and else over a 500th of them."""
    query = (
        "SELECT count(*) AS points FROM metrics "
        "WHERE label IS NULL AND name = ? AND run IN (SELECT unnest(?::VARCHAR[])) GROUP BY run"
    )
    points: int = max(store.sql(query, [metric, list(runs)])["points"], default=0)
    return points // 500 if points > MOST_POINTS else 1


def mean_curves(
    store: Store, group_of: Mapping[str, str], metric: str, by: str = TRIALS, smooth: int = 1
) -> dict[str, Curve]:
    """A curve for each group that has the metric, in the order that the groups first appear.

    Each run is first made `smooth`, by a moving mean over so many of its points.
    """
    rows = store.sql(
        'SELECT run, list(place ORDER BY trial) AS "at", list(found ORDER BY trial) AS values FROM ('
        "SELECT run, trial, any_value(value) FILTER (name = $metric) AS found, "
        "CASE WHEN $axis = 'trial' THEN trial ELSE any_value(value) FILTER (name = $axis) END AS place FROM metrics "
        "WHERE label IS NULL AND name IN ($metric, $axis) AND run IN (SELECT unnest($runs::VARCHAR[])) "
        "GROUP BY run, trial) WHERE found NOTNULL AND place NOTNULL GROUP BY run",
        {"runs": list(group_of), "metric": metric, "axis": AXES[by]},
    )
    runs: dict[str, list[dict[str, Any]]] = {group: [] for group in group_of.values()}
    for row in sorted(rows, key=lambda row: row["run"]):
        runs[group_of[row["run"]]].append(_smoothed(row, smooth) if smooth > 1 else row)
    return {group: _mean_curve(own, metric, by) for group, own in runs.items() if own}
