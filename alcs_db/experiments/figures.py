"""The figures of an experiment's report."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from alcs_db.analysis.runs.curves import AXES, TITLES, TRIALS, mean_curves
from alcs_db.experiments.published import COMPARED, Agreement, follows_protocol, published_mean
from alcs_db.experiments.results import Results, grouped, sample
from alcs_db.plots.drawing import colour, draw_curves, legend_below, mark_phases
from alcs_db.store.base import Store
from alcs_db.store.records import FINAL

_MARKERS = "osD^vP"
_WIDTH = 10.0


def _panels(count: int, columns: int, height: float, **sharing: bool) -> tuple[Figure, list]:  # type: ignore[type-arg]
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = Figure(figsize=(min(_WIDTH, 2.5 + 3.5 * columns), 0.6 + rows * height))
    panels = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)  # type: ignore[call-overload]
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def by_environment(results: Results, metric: str) -> Figure:
    """A panel per learner, a row per environment, and a mark per population."""
    variants, places = results.distinct("variant"), results.distinct("place")
    all_labels = results.distinct("label")
    labels = [
        label for label in all_labels if any(row[metric] is not None for row in results.rows if row["label"] == label)
    ]
    figure, panels = _panels(
        len(variants), 3, 0.8 + len(places) * max(0.2, 0.065 * len(labels)), sharex=True, sharey=True
    )
    offsets = (np.arange(len(labels)) - (len(labels) - 1) / 2) * 0.75 / len(labels)
    means = []
    for axes, variant in zip(panels, variants, strict=True):
        for y, place in enumerate(places):
            if y % 2:
                axes.axhspan(y - 0.5, y + 0.5, color="#f2f2f2", linewidth=0, zorder=0)
            for label, offset in zip(labels, offsets, strict=True):
                found = sample(results.cells.get((variant, place, label), []), metric)
                if found.mean is not None:
                    means.append(found.mean)
                    number = all_labels.index(label)
                    style = {"color": colour(number), "marker": _MARKERS[number % len(_MARKERS)], "markersize": 3.5}
                    name = "before compaction" if label == FINAL and len(labels) > 1 else label
                    axes.errorbar(found.mean, y + offset, xerr=found.margin, linestyle="", lw=1, label=name, **style)
            if (
                (runs := results.cells.get((variant, place, FINAL)))
                and follows_protocol(runs[0])
                and metric in (*COMPARED, "compression", "generalisation")
            ):
                theirs = published_mean(runs[0]["learner"], runs[0]["environment"], metric, after=True)
                axes.plot([theirs] * 2, [y - 0.45, y + 0.45], color="black", lw=1, label="published, after compaction")
        axes.set(title=variant, xlabel=TITLES[metric], yticks=range(len(places)), yticklabels=places)
        axes.set_ylim(len(places) - 0.5, -0.5)
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labelbottom=True)
        axes.grid(axis="x")
    if metric in ("steps", "frozen_steps", "rules") and max(means) > 10 * min(means) > 0:
        panels[0].set_xscale("log")
        panels[0].xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
        panels[0].xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(means) < 200 else (1,)))
    else:
        panels[0].locator_params(axis="x", nbins=4)  # long labels, such as -10000, would overlap
    legend_below(figure)
    return figure


def learning_curves(store: Store, results: Results, metric: str, by: str) -> Figure | None:
    """A panel per environment, and a curve per learner."""
    finals = [row for row in results.rows if row["label"] == FINAL]
    variants, places = results.distinct("variant"), results.distinct("place")
    curves = mean_curves(store, {row["run"]: f"{row['place']}\n{row['variant']}" for row in finals}, metric, by)
    if not curves:
        return None
    places = [place for place in places if any(key.startswith(f"{place}\n") for key in curves)]
    figure, panels = _panels(len(places), 4, 1.9 if len(places) > 4 else 2.8)
    for axes, place in zip(panels, places, strict=True):
        draw_curves(axes, {v: curves[key] for v in variants if (key := f"{place}\n{v}") in curves}, variants)
        mark_phases(axes, [row["schedule"] for row in finals if row["place"] == place and by == TRIALS])
        axes.set(title=place)
        axes.set_ylim(bottom=min(0, axes.dataLim.y0))
    for axes in panels[-4:]:
        axes.set_xlabel(TITLES[AXES[by]])
    figure.supylabel(f"{TITLES[metric]}, while learning", fontsize=9)
    legend_below(figure)
    return figure


def against_published(agreement: Agreement) -> Figure:
    """A panel per population: our mean number of rules against theirs, a point per learner and maze."""
    groups = grouped((cell for cell in agreement.cells if cell["metric"] == "rules"), "population")
    figure, panels = _panels(len(groups), 3, 3.2, sharex=True, sharey=True)
    counts = [cell[side] for cells in groups.values() for cell in cells for side in ("ours", "published")]
    ends = np.array([max(min(counts), 1) / 1.4, max(counts) * 1.4])
    for axes, ((label,), cells) in zip(panels, groups.items(), strict=True):
        axes.fill_between(ends, 0.85 * ends, 1.15 * ends, color="#dddddd", linewidth=0, label="within 15%")
        for number, ((learner,), own) in enumerate(grouped(cells, "learner").items()):
            theirs, ours = ([cell[side] for cell in own] for side in ("published", "ours"))
            axes.plot(theirs, ours, _MARKERS[number], color=colour(number), markersize=3.5, label=learner)
        title = "Before compaction" if label == FINAL else f"After compaction: {label}"
        axes.set(title=title, xscale="log", yscale="log", xlabel="Rules, published", xlim=ends, ylim=ends)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    panels[0].set_ylabel("Rules, alcs-db")
    legend_below(figure)
    return figure
