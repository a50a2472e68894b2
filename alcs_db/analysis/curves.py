"""Learning curves, averaged over groups of runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from alcs_db.store.base import Store

TRIALS = "trials"
AXES = {TRIALS: "trial", "steps": "total_steps", "updates": "updates"}  # and what each is among the metrics
MOST_CURVES = 21  # that colours and dashes can tell apart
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
    margin = stats.t.ppf(0.975, np.maximum(n - 1, 1)) * values.std(axis=0, ddof=1).filled(0) / np.sqrt(np.maximum(n, 1))
    low, high = np.clip([mean - margin, mean + margin], *_RANGES.get(metric, (-np.inf, np.inf)))
    return Curve(places, mean, low, high, int(n.max()))


def recorded_curves(store: Store, runs: Sequence[str]) -> list[str]:
    query = "SELECT DISTINCT name FROM metrics WHERE label IS NULL AND run IN (SELECT unnest(?::VARCHAR[])) ORDER BY 1"
    return list(store.sql(query, [list(runs)])["name"])


def mean_curves(store: Store, group_of: Mapping[str, str], metric: str, by: str = TRIALS) -> dict[str, Curve]:
    """A curve for each group that has the metric, in the order that the groups first appear."""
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
        runs[group_of[row["run"]]].append(row)
    return {group: _mean_curve(own, metric, by) for group, own in runs.items() if own}
