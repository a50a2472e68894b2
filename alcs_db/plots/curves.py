"""The figure of learning curves."""

from collections import Counter
from collections.abc import Sequence

from matplotlib.figure import Figure

from alcs_db.analysis.runs.curves import (
    AXES,
    MOST_CURVES,
    TITLES,
    TRIALS,
    default_smoothing,
    mean_curves,
    recorded_curves,
    title_of_curve,
)
from alcs_db.analysis.runs.settings import Setting, told_apart
from alcs_db.environments.builtin.shipped import is_maze
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.plots.drawing import draw_curves, legend_below, mark_phases, styled
from alcs_db.rules.text import natural_order
from alcs_db.store.base import Store, listed, on_store

_MOST_ROWS = 8
_USUAL = ("steps", "reward", "exploit_steps", "knowledge", "rules", "greedy_steps", "rho")


def _panels_and_curves(store: Store, names: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each row of panels, the curve of each run. Environments share a row if nothing else differs."""
    settings = told_apart(store, names)
    if len({setting.variant for setting in settings.values()}) == 1:
        settings = {run: Setting("", f"{variant} {place}".strip()) for run, (place, variant) in settings.items()}
    counts = Counter(settings.values())
    sizes = {variant: sorted({n for (_, own), n in counts.items() if own == variant}) for _, variant in counts}
    return {
        place: {
            run: f"{variant} (n = {' or '.join(map(str, sizes[variant]))})"
            for run, (own, variant) in settings.items()
            if own == place
        }
        for place in sorted({setting.place for setting in counts}, key=natural_order)
    }


@on_store
def plot_curves(
    store: Store,
    runs: str | Sequence[str],
    metrics: str | Sequence[str] = (),
    *,
    by: str = TRIALS,
    smooth: int | None = None,
) -> Figure:
    """A curve for each setting among the runs, with the 95% confidence band over its seeds.

    Args:
        store: Holds them.
        runs: Names or groups.
        metrics: A panel for each. Default: steps, reward outside mazes, knowledge, rules, and learners' own.
        by: Along the bottom: trials, exploring steps, or updates, of which replay makes several a step.
        smooth: Draw a moving mean over so many points. Default: 1, or a 500th of a curve with over 2,000.
    """
    if smooth is not None and smooth < 1:
        raise InputError(f"Smoothing is over at least one point, not {smooth}.")
    if by not in AXES:
        raise unknown("axis", by, AXES)
    names = list(dict.fromkeys(name for choice in listed(runs) for name in store.group(store.split(choice)[0])))
    if not (recorded := recorded_curves(store, names)):
        raise InputError("These runs have no learning curves. Imported populations come without them.")
    stored = [record.run for record in store.read(names, labels=[])]
    by_steps = all(run.environment and is_maze(run.environment) for run in stored)
    usual = [name for name in _USUAL if name in recorded and not (by_steps and name == "reward")]
    shown = listed(metrics) or usual or recorded[:3]
    if missing := [metric for metric in shown if metric not in recorded]:
        raise unknown("learning curve named", missing[0], recorded)
    if by != TRIALS:
        query = "SELECT DISTINCT run FROM metrics WHERE name = ? AND run IN (SELECT unnest(?::VARCHAR[]))"
        if lacking := sorted(set(names) - set(store.sql(query, [AXES[by], names])["run"])):
            raise InputError(f"There is no curve of {AXES[by]} to draw by in {abridged(lacking, 3)}.")
    rows = _panels_and_curves(store, names)
    order = sorted({curve for curve_of in rows.values() for curve in curve_of.values()}, key=natural_order)
    if len(order) > MOST_CURVES or len(rows) > _MOST_ROWS:
        raise InputError(
            f"These runs need {len(order)} curves in {len(rows)} rows of panels, and a figure can show "
            f"{MOST_CURVES} in {_MOST_ROWS}. Choose fewer runs, as in experiment=NAME,env=Maze4."
        )
    schedules = {run.name: run.schedule for run in stored}
    with styled():
        figure = Figure(figsize=(max(5.0, 3.3 * len(shown)), 0.8 + 2.3 * len(rows) + 0.07 * len(order)))
        panels = figure.subplots(len(rows), len(shown), squeeze=False)
        for row, (place, curve_of) in zip(panels, rows.items(), strict=True):
            for axes, metric in zip(row, shown, strict=True):
                points = smooth or default_smoothing(store, list(curve_of), metric)
                draw_curves(axes, mean_curves(store, curve_of, metric, by, points), order)
                mark_phases(axes, filter(None, map(schedules.get, curve_of)) if by == TRIALS else ())
                axes.set(title=place, xlabel=TITLES[AXES[by]], ylabel=title_of_curve(metric))
                if points > 1:
                    axes.set_ylabel(f"{axes.get_ylabel()}\n(moving mean of {points:,} points)")
        legend_below(figure, order)
    return figure
