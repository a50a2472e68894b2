"""The figures of an experiment's report."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from alcs_db.analysis.runs.curves import AXES, TITLES, TRIALS, RecordedCurves
from alcs_db.experiments.published import CLOSE_PERCENT, COMPARED, RATE_OF, Agreement, follows_protocol, published_mean
from alcs_db.experiments.results import Results, grouped, sample
from alcs_db.plots.drawing import colour, draw_curves, legend_below, mark_phases
from alcs_db.store.records import FINAL

_MARKERS = "osD^vP"
_WIDEST = 10.0  # inches
_CURVE_PANELS_ACROSS = 4
_MAY_BE_LOGARITHMIC = ("steps", "frozen_steps", "rules")  # if their means span more than a factor of ten


def _panels(count: int, most_columns: int, height: float, share_axes: bool = False) -> tuple[Figure, list[Axes]]:
    columns = min(count, most_columns)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(min(_WIDEST, 2.5 + 3.5 * columns), 0.6 + rows * height))
    panels = list(figure.subplots(rows, columns, squeeze=False, sharex=share_axes, sharey=share_axes).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def _draw_means(
    axes: Axes, results: Results, metric: str, variant: str, environment: str, y: int, labels: Sequence[str]
) -> list[float]:
    """Draw one environment's row, with a mark for each population, and give the means that were drawn."""
    offsets = (np.arange(len(labels)) - (len(labels) - 1) / 2) * 0.75 / len(labels)
    all_labels = results.distinct("label")
    means = []
    for label, offset in zip(labels, offsets, strict=True):
        over_seeds = sample(results.cells.get((variant, environment, label), []), metric)
        if over_seeds.mean is None:
            continue
        means.append(over_seeds.mean)
        number = all_labels.index(label)
        axes.errorbar(
            over_seeds.mean,
            y + offset,
            xerr=over_seeds.margin,
            label="before compaction" if label == FINAL and len(labels) > 1 else label,
            color=colour(number),
            marker=_MARKERS[number % len(_MARKERS)],
            markersize=3.5,
            linestyle="",
            linewidth=1,
        )
    runs = results.cells.get((variant, environment, FINAL))
    if runs and follows_protocol(runs[0]) and metric in (*COMPARED, *RATE_OF):
        published = published_mean(runs[0]["learner"], runs[0]["environment"], metric, after=True)
        axes.plot([published] * 2, [y - 0.45, y + 0.45], color="black", lw=1, label="published, after compaction")
    return means


def _scale_bottom_axis(axes: Axes, metric: str, means: Sequence[float]) -> None:
    if metric in _MAY_BE_LOGARITHMIC and max(means) > 10 * min(means) > 0:
        axes.set_xscale("log")
        axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(means) < 200 else (1,)))
    else:
        axes.locator_params(axis="x", nbins=4)  # With more, long labels such as -10000 would overlap.


def by_environment(results: Results, metric: str) -> Figure:
    """A panel for each learner, with a row for each environment and a mark for each population."""
    variants, environments = results.distinct("variant"), results.distinct("environment_variant")
    measured = {row["label"] for row in results.rows if row[metric] is not None}
    labels = [label for label in results.distinct("label") if label in measured]
    row_height = max(0.2, 0.065 * len(labels))
    figure, panels = _panels(len(variants), 3, 0.8 + len(environments) * row_height, share_axes=True)
    means = []
    for axes, variant in zip(panels, variants, strict=True):
        for y, environment in enumerate(environments):
            if y % 2:
                axes.axhspan(y - 0.5, y + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
            means += _draw_means(axes, results, metric, variant, environment, y, labels)
        axes.set(title=variant, xlabel=TITLES[metric], yticks=range(len(environments)), yticklabels=environments)
        axes.set_ylim(len(environments) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labelbottom=True)
        axes.grid(axis="x")
    _scale_bottom_axis(panels[0], metric, means)
    legend_below(figure)
    return figure


def learning_curves(recorded: RecordedCurves, results: Results, metric: str, by: str) -> Figure | None:
    """A panel for each environment, with a curve for each learner. It is None if no run recorded the metric."""
    runs_in = grouped(results.finals, "environment_variant")
    curves_in = {}
    for environment in results.distinct("environment_variant"):
        variant_of = {row["run"]: row["variant"] for row in runs_in.get((environment,), [])}
        if curves := recorded.means(variant_of, metric, by):
            curves_in[environment] = curves
    if not curves_in:
        return None
    height = 1.9 if len(curves_in) > _CURVE_PANELS_ACROSS else 2.8
    figure, panels = _panels(len(curves_in), _CURVE_PANELS_ACROSS, height)
    for axes, (environment, curves) in zip(panels, curves_in.items(), strict=True):
        draw_curves(axes, curves, results.distinct("variant"))
        if by == TRIALS:
            mark_phases(axes, [row["schedule"] for row in runs_in[(environment,)]])
        axes.set(title=environment)
        axes.set_ylim(bottom=min(0, axes.dataLim.y0))
    for axes in panels[-_CURVE_PANELS_ACROSS:]:
        axes.set_xlabel(TITLES[AXES[by]])
    figure.supylabel(f"{TITLES[metric]}, while learning", fontsize=9)
    legend_below(figure)
    return figure


def against_published(agreement: Agreement) -> Figure:
    """A panel for each population: our mean number of rules against theirs, with a point for each learner and maze."""
    of_rules = [cell for cell in agreement.cells if cell["metric"] == "rules"]
    by_population = grouped(of_rules, "population")
    figure, panels = _panels(len(by_population), 3, 3.2, share_axes=True)
    counts = [cell[side] for cell in of_rules for side in ("ours", "published")]
    ends = np.array([max(min(counts), 1) / 1.4, max(counts) * 1.4])
    low, high = ends * (1 - CLOSE_PERCENT / 100), ends * (1 + CLOSE_PERCENT / 100)
    for axes, ((label,), cells) in zip(panels, by_population.items(), strict=True):
        axes.fill_between(ends, low, high, color="#dddddd", linewidth=0, label=f"within {CLOSE_PERCENT}%")
        for number, ((learner,), of_learner) in enumerate(grouped(cells, "learner").items()):
            published = [cell["published"] for cell in of_learner]
            ours = [cell["ours"] for cell in of_learner]
            axes.plot(published, ours, _MARKERS[number], color=colour(number), markersize=3.5, label=learner)
        title = "Before compaction" if label == FINAL else f"After compaction: {label}"
        axes.set(title=title, xscale="log", yscale="log", xlabel="Rules, published", xlim=ends, ylim=ends)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    panels[0].set_ylabel("Rules, alcs-db")
    legend_below(figure)
    return figure
