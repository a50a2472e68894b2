"""Learning curves, of single runs or averaged over seeds."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from alcs_db.analysis.runs.curves import (
    AXES,
    MOST_CURVES,
    MOST_POINTS,
    TITLES,
    Curve,
    RecordedCurves,
    title_of_curve,
)
from alcs_db.analysis.runs.settings import runs_named, told_apart
from alcs_db.errors import InputError, unknown
from alcs_db.phrasing import counted
from alcs_db.rules.text import natural_order
from alcs_db.service.pages.paging import Reply
from alcs_db.store.local import LocalStore
from alcs_db.store.records import Run

_LEADING = ("steps", "reward", "exploit_steps", "exploit_reward", "greedy_steps", "knowledge", "accuracy", "rules")


def _chart_order(metric: str) -> tuple[int, bool]:
    """The leading metrics come first, and those that can be an axis come last."""
    return _LEADING.index(metric) if metric in _LEADING else len(_LEADING), metric in AXES.values()


def _line(name: str, curve: Curve, stride: int) -> Reply:
    """A curve as lists, with one point in each `stride` and the last. Only a mean of several runs has a band."""
    kept = np.unique([*range(0, len(curve.at), stride), len(curve.at) - 1])
    series = {"at": curve.at, "mean": curve.mean}
    if curve.runs > 1:
        series |= {"low": curve.low, "high": curve.high}
    return {"name": name} | {key: np.ma.masked_invalid(values[kept]).tolist() for key, values in series.items()}


def _lines_over_seeds(runs: Sequence[Run]) -> dict[str, str]:
    """The name of each run's line, which it shares with the runs that differ from it only in their seeds."""
    settings = told_apart(runs)
    counts = Counter(settings.values())
    has_several_environments = len({setting.environment for setting in counts}) > 1
    line_of = {}
    for run, setting in sorted(settings.items(), key=lambda entry: natural_order(" ".join(entry[1]))):
        name = f"{setting.variant} in {setting.environment}" if has_several_environments else setting.variant
        line_of[run] = f"{name} ({counted(counts[setting], 'run')})"
    return line_of


def curves(store: LocalStore, selectors: Sequence[str], by: str, averaged: bool) -> Reply:
    if by not in AXES:
        raise unknown("axis", by, AXES)
    run_names = list(dict.fromkeys(name for selector in selectors for name in store.group(selector)))
    runs = runs_named(store, run_names)
    line_of = _lines_over_seeds(runs) if averaged else {name: name for name in run_names}
    names = list(dict.fromkeys(line_of.values()))
    if len(names) > MOST_CURVES:
        advice = "Choose fewer runs" if averaged else "Choose fewer runs, or average over the seeds"
        raise InputError(f"That is {len(names):,} curves, and a chart can tell {MOST_CURVES} apart. {advice}.")
    recorded = RecordedCurves(store, run_names)
    charts = []
    for metric in sorted(recorded.metrics, key=_chart_order):
        if metric != AXES[by] and (means := recorded.means(line_of, metric, by)):
            stride = math.ceil(max(len(curve.at) for curve in means.values()) / MOST_POINTS)
            lines = [_line(name, curve, stride) for name, curve in means.items()]
            charts.append({"metric": metric, "title": title_of_curve(metric), "lines": lines, "stride": stride})
    return {"names": names, "axis": TITLES[AXES[by]], "charts": charts}
