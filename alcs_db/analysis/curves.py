"""Learning curves, averaged over groups of runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from alcs_db.store.base import Store

_RANGES = {"knowledge": (0, 100), "accuracy": (0, 100), "specificity": (0, 1)} | dict.fromkeys(
    ("steps", "greedy_steps", "rules", "reliable", "diversity"), (0, np.inf)
)


@dataclass(frozen=True)
class Curve:
    trials: NDArray[Any]
    mean: NDArray[Any]
    low: NDArray[Any]  # the ends of the 95% confidence interval, within what the metric can be
    high: NDArray[Any]
    runs: int


def mean_curves(store: Store, group_of: Mapping[str, str], metric: str) -> dict[str, Curve]:
    """A curve for each group that has the metric, in the order that the groups first appear."""
    rows = store.sql(
        'SELECT "group", list(trial ORDER BY trial) AS trials, list(mean ORDER BY trial) AS mean, '
        "list(sd ORDER BY trial) AS sd, list(n ORDER BY trial) AS n "
        'FROM (SELECT "group", trial, avg(value) AS mean, coalesce(stddev(value), 0) AS sd, count(*) AS n FROM metrics '
        'JOIN (SELECT unnest($runs::VARCHAR[]) AS run, unnest($groups::VARCHAR[]) AS "group") USING (run) '
        'WHERE label IS NULL AND name = $metric GROUP BY ALL) GROUP BY "group"',
        {"runs": list(group_of), "groups": list(group_of.values()), "metric": metric},
    )
    curves = {}
    for row in rows:
        n = np.array(row["n"])
        margin = stats.t.ppf(0.975, np.maximum(n - 1, 1)) * np.array(row["sd"]) / np.sqrt(n)
        mean = np.array(row["mean"])
        low, high = np.clip([mean - margin, mean + margin], *_RANGES.get(metric, (-np.inf, np.inf)))
        curves[row["group"]] = Curve(np.array(row["trials"]), mean, low, high, int(n.max()))
    return {group: curves[group] for group in group_of.values() if group in curves}
