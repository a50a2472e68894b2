"""Learning curves, of single runs or averaged over seeds."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from alcs_db.analysis.runs.curves import (
    AXES,
    MOST_CURVES,
    MOST_POINTS,
    TITLES,
    Curve,
    mean_curves,
    recorded_curves,
    title_of_curve,
)
from alcs_db.analysis.runs.settings import told_apart
from alcs_db.errors import InputError, unknown
from alcs_db.rules.text import natural_order
from alcs_db.service.pages.paging import Reply
from alcs_db.store.local import LocalStore

_FIRST = ("steps", "reward", "exploit_steps", "exploit_reward", "greedy_steps", "knowledge", "accuracy", "rules")


def _line(name: str, curve: Curve, stride: int) -> Reply:
    kept = np.unique([*range(0, len(curve.at), stride), len(curve.at) - 1])
    parts = {"at": curve.at, "mean": curve.mean} | ({"low": curve.low, "high": curve.high} if curve.runs > 1 else {})
    return {"name": name} | {key: np.ma.masked_invalid(own[kept]).tolist() for key, own in parts.items()}


def _averaged(store: LocalStore, runs: Sequence[str]) -> dict[str, str]:
    settings = told_apart(store, runs)
    counts, places = Counter(settings.values()), {one.place for one in settings.values()}
    return {
        run: f"{one.variant}{f' in {one.place}' * (len(places) > 1)} ({counts[one]} run{'s' * (counts[one] > 1)})"
        for run, one in sorted(settings.items(), key=lambda entry: natural_order(" ".join(entry[1])))
    }


def curves(store: LocalStore, chosen: Sequence[str], by: str, averaged: bool) -> Reply:
    if by not in AXES:
        raise unknown("axis", by, AXES)
    runs = list(dict.fromkeys(name for one in chosen for name in store.group(one)))
    store.read(runs, labels=[])  # refuses a name that is not there
    line_of = _averaged(store, runs) if averaged else {run: run for run in runs}
    if len(names := list(dict.fromkeys(line_of.values()))) > MOST_CURVES:
        advice = "Choose fewer runs" + ", or average over the seeds" * (not averaged)
        raise InputError(f"That is {len(names):,} curves, and a chart can tell {MOST_CURVES} apart. {advice}.")
    recorded = recorded_curves(store, runs)
    charts = []
    for metric in sorted(recorded, key=lambda name: ([*_FIRST, name].index(name), name in AXES.values())):
        if metric != AXES[by] and (found := mean_curves(store, line_of, metric, by)):
            stride = -(-max(len(curve.at) for curve in found.values()) // MOST_POINTS)
            lines = [_line(name, curve, stride) for name, curve in found.items()]
            charts.append({"metric": metric, "title": title_of_curve(metric), "lines": lines, "stride": stride})
    return {"names": names, "axis": TITLES[AXES[by]], "charts": charts}
