"""The figure of learning curves."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from matplotlib.figure import Figure

from alcs_db.analysis.runs.curves import AXES, MOST_CURVES, TITLES, TRIALS, RecordedCurves, title_of_curve
from alcs_db.analysis.runs.settings import Setting, runs_named, told_apart
from alcs_db.environments.builtin.shipped import is_maze
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.plots.drawing import draw_curves, legend_below, mark_phases, styled
from alcs_db.rules.text import natural_order
from alcs_db.store.base import Store, name_list, on_store
from alcs_db.store.records import Run

_MOST_ROWS = 8
_USUAL_METRICS = ("steps", "reward", "exploit_steps", "knowledge", "rules", "greedy_steps", "rho")
_MOST_UNUSUAL_METRICS = 3  # These are shown where a run has none of the usual ones.


def _curve_names_by_row(runs: Sequence[Run]) -> dict[str, dict[str, str]]:
    """For each row of panels, the name of each run's curve. Environments share a row if nothing else differs."""
    settings = told_apart(runs)
    if len({setting.variant for setting in settings.values()}) == 1:
        settings = {
            run: Setting("", f"{setting.variant} {setting.environment}".strip()) for run, setting in settings.items()
        }
    run_counts: dict[str, set[int]] = defaultdict(set)  # A variant may have more seeds in one row than in another.
    for setting, count in Counter(settings.values()).items():
        run_counts[setting.variant].add(count)
    environments = sorted({setting.environment for setting in settings.values()}, key=natural_order)
    rows: dict[str, dict[str, str]] = {environment: {} for environment in environments}
    for run, (environment, variant) in settings.items():
        rows[environment][run] = f"{variant} (n = {' or '.join(map(str, sorted(run_counts[variant])))})"
    return rows


def _metrics_to_show(wanted: Sequence[str], recorded: Sequence[str], runs: Sequence[Run]) -> Sequence[str]:
    for metric in wanted:
        if metric not in recorded:
            raise unknown("learning curve named", metric, recorded)
    are_in_mazes = all(run.environment and is_maze(run.environment) for run in runs)  # There, steps say it all.
    usual = [name for name in _USUAL_METRICS if name in recorded and not (are_in_mazes and name == "reward")]
    return wanted or usual or recorded[:_MOST_UNUSUAL_METRICS]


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
        store: The store that holds the runs.
        runs: The names of runs, or groups of them.
        metrics: The metrics to draw. Default: steps, reward outside mazes, knowledge, rules, and learners' own.
        by: The bottom axis: trials, exploring steps, or updates, of which replay makes several a step.
        smooth: Draw a moving mean over so many points. Default: 1, or a 500th of a curve with over 2,000.
    """
    if smooth is not None and smooth < 1:
        raise InputError(f"Smoothing is over at least one point, not {smooth}.")
    if by not in AXES:
        raise unknown("axis", by, AXES)
    names = list(dict.fromkeys(name for choice in name_list(runs) for name in store.group(store.split(choice)[0])))
    recorded = RecordedCurves(store, names)
    if not recorded.metrics:
        raise InputError("These runs have no learning curves. Imported populations come without them.")
    records = runs_named(store, names)
    shown = _metrics_to_show(name_list(metrics), recorded.metrics, records)
    if by != TRIALS and (lacking := sorted(name for name in names if not recorded.has(name, AXES[by]))):
        raise InputError(f"There is no curve of {AXES[by]} to draw by in {abridged(lacking, 3)}.")
    rows = _curve_names_by_row(records)
    order = sorted({curve for curve_of in rows.values() for curve in curve_of.values()}, key=natural_order)
    if len(order) > MOST_CURVES or len(rows) > _MOST_ROWS:
        raise InputError(
            f"These runs need {len(order)} curves in {len(rows)} rows of panels, and a figure can show "
            f"{MOST_CURVES} in {_MOST_ROWS}. Choose fewer runs, as in experiment=NAME,env=Maze4."
        )
    schedules = {run.name: run.schedule for run in records if run.schedule}
    with styled():
        figure = Figure(figsize=(max(5.0, 3.3 * len(shown)), 0.8 + 2.3 * len(rows) + 0.07 * len(order)))
        panels = figure.subplots(len(rows), len(shown), squeeze=False)
        for row, (environment, curve_of) in zip(panels, rows.items(), strict=True):
            for axes, metric in zip(row, shown, strict=True):
                points = smooth or recorded.default_smoothing(curve_of, metric)
                draw_curves(axes, recorded.means(curve_of, metric, by, points), order)
                if by == TRIALS:
                    mark_phases(axes, [schedules[run] for run in curve_of if run in schedules])
                axes.set(title=environment, xlabel=TITLES[AXES[by]], ylabel=title_of_curve(metric))
                if points > 1:
                    axes.set_ylabel(f"{axes.get_ylabel()}\n(moving mean of {points:,} points)")
        legend_below(figure, order)
    return figure
