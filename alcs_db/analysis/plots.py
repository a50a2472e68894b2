"""Figures of learning curves, and of what compaction removed."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from alcs_db.analysis.curves import mean_curves
from alcs_db.analysis.drawing import TITLES, colour, draw_curves, legend_below, styled
from alcs_db.analysis.explanation import compactions_of
from alcs_db.errors import InputError, unknown
from alcs_db.store.base import Store, listed
from alcs_db.store.records import split_reference

_MOST_CURVES = 21
_MOST_BARS = 60


def _settings_of(store: Store, names: Sequence[str]) -> dict[str, str]:
    """For each run, its learner and environment, with whichever of its other settings tell it apart."""
    runs = [record.run for record in store.read(names, labels=[])]
    settings = [
        {"slip": run.environment and run.environment.slip, "trials": run.trials, **run.parameters} for run in runs
    ]
    values: dict[str, set[str]] = {}
    for own in settings:
        for key, value in own.items():
            values.setdefault(key, set()).add(repr(value))
    return {
        run.name: " ".join(
            [run.learner or run.name, *([run.environment.id] if run.environment else [])]
            + [f"{key}={value}" for key, value in own.items() if len(values[key]) > 1]
        )
        for run, own in zip(runs, settings, strict=True)
    }


def plot_curves(store: Store, runs: str | Sequence[str], metrics: str | Sequence[str] = ()) -> Figure:
    """A curve for each setting among the runs, with the 95% confidence band over its seeds."""
    names = list(dict.fromkeys(name for choice in listed(runs) for name in store.group(split_reference(choice)[0])))
    query = "SELECT DISTINCT name FROM metrics WHERE label IS NULL AND run IN (SELECT unnest(?::VARCHAR[])) ORDER BY 1"
    if not (recorded := store.sql(query, [names])["name"]):
        raise InputError("These runs have no learning curves. Imported populations come without them.")
    usual = [name for name in ("steps", "knowledge", "rules", "greedy_steps") if name in recorded]
    shown = listed(metrics) or usual or recorded[:3]
    if missing := [metric for metric in shown if metric not in recorded]:
        raise unknown("learning curve named", missing[0], recorded)
    setting_of = _settings_of(store, names)
    counts = list(setting_of.values())
    group_of = {run: f"{setting} (n = {counts.count(setting)})" for run, setting in setting_of.items()}
    order = list(dict.fromkeys(group_of.values()))
    if len(order) > _MOST_CURVES:
        raise InputError(f"These runs have {len(order)} settings, and a figure can show {_MOST_CURVES}. Choose fewer.")
    with styled():
        figure = Figure(figsize=(max(5.0, 3.3 * len(shown)), 3.1 + 0.07 * len(order)))
        for number, metric in enumerate(shown, 1):
            axes = figure.add_subplot(1, len(shown), number)
            draw_curves(axes, mean_curves(store, group_of, metric), order)
            axes.set(xlabel="Trial", ylabel=TITLES.get(metric, metric))
        legend_below(figure)
    return figure


def plot_removals(store: Store, populations: str | Sequence[str]) -> Figure:
    """A bar for each compaction. A population that is not one stands for all of its own."""
    made = {
        row["population_id"]: f"{row['run']}:{row['label']}"
        for source in store.resolve(listed(populations))
        for row in ([source] if source["source"] else compactions_of(store, source))
    }
    if not 0 < len(made) <= _MOST_BARS:
        raise InputError(f"Choose from 1 to {_MOST_BARS} compactions; these populations have {len(made)}.")
    rows = store.sql(
        "SELECT population_id, reason, count(*) AS rules FROM verdict "
        "WHERE NOT kept AND population_id IN (SELECT unnest($ids::INTEGER[])) GROUP BY ALL UNION ALL "
        "SELECT population_id, 'kept', rules FROM population WHERE list_contains($ids, population_id) ORDER BY 3 DESC",
        {"ids": list(made)},
    )
    counts = {(row["population_id"], row["reason"]): row["rules"] for row in rows}
    totals = [sum(rules for (one, _), rules in counts.items() if one == number) for number in made]
    with styled():
        figure = Figure(figsize=(8, 1.3 + 0.4 * len(made)))
        axes, left = figure.add_subplot(), [0] * len(made)
        for position, reason in enumerate(dict.fromkeys(["kept", *rows["reason"]])):
            widths = [counts.get((number, reason), 0) for number in made]
            shade, ink = ("#cfd4da", "black") if reason == "kept" else (colour(position - 1), "white")
            bars = axes.barh(range(len(made)), widths, 0.65, left, color=shade, label=reason)
            texts = [f"{width:,}" if width > 0.06 * max(totals) else "" for width in widths]
            axes.bar_label(bars, texts, label_type="center", color=ink)
            left = [start + width for start, width in zip(left, widths, strict=True)]
        axes.set(yticks=range(len(made)), yticklabels=list(made.values()), xlabel="Rules")
        axes.invert_yaxis()
        legend_below(figure)
    return figure
