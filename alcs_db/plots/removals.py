"""The figure of what compactions removed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from matplotlib.figure import Figure

from alcs_db.errors import InputError
from alcs_db.plots.drawing import COLOURS, legend_below, styled
from alcs_db.rows import Rows
from alcs_db.rules.text import natural_order
from alcs_db.store.base import Store, name_list, on_store
from alcs_db.store.records import reference_of
from alcs_db.store.scripts import script

_MOST_BARS = 60
_KEPT = ""  # This stands for the rules that were kept, since no reason can be empty.
# Each of these has the same colour in every figure.
_USUAL_REASONS = ("subsumed", "inexperienced", "no change", "unreliable", "not needed", "matches nothing")
_LEAST_SHARE_WRITTEN = 0.06  # of the longest bar. A narrower part has no room for its count.


def _compactions_among(store: Store, populations: Sequence[str]) -> dict[int, str]:
    """The reference of each compaction that is named, or made from one that is, by its id and in natural order."""
    named = store.resolve(populations)
    compactions = [row for row in named if row["method"]]
    if sources := {(row["run"], row["label"]) for row in named if not row["method"]}:
        of_their_runs = store.populations_of([run for run, _ in sources])
        compactions += [row for row in of_their_runs if row["method"] and (row["run"], row["source"]) in sources]
    compactions.sort(key=lambda row: natural_order(reference_of(row)))
    return {row["population_id"]: reference_of(row) for row in compactions}


def _counts_by_reason(rows: Rows) -> dict[int, Counter[str]]:
    """Each compaction's rules by reason. Each reason needs a colour, so the rarest are pooled."""
    totals: Counter[str] = Counter()
    for row in sorted(rows, key=lambda row: row["reason"]):
        totals[row["reason"]] += row["rules"]
    del totals[_KEPT]
    coloured = totals if len(totals) <= len(COLOURS) else dict(totals.most_common(len(COLOURS) - 1))
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for row in rows:
        reason = row["reason"] if row["reason"] in (_KEPT, *coloured) else "other reasons"
        counts[row["population_id"]][reason] += row["rules"]
    return counts


def _colours(reasons: set[str]) -> dict[str, str]:
    usual = {reason: colour for reason, colour in zip(_USUAL_REASONS, COLOURS, strict=False) if reason in reasons}
    spare = (colour for colour in reversed(COLOURS) if colour not in usual.values())
    return usual | dict(zip(sorted(reasons - usual.keys()), spare, strict=False))


@on_store
def plot_removals(store: Store, populations: str | Sequence[str]) -> Figure:
    """A bar for each compaction among these `populations` of the `store`, or made from one of them."""
    compactions = _compactions_among(store, name_list(populations))
    count = len(compactions)
    if not 0 < count <= _MOST_BARS:
        advice = "Choose fewer runs, or one label, as in 'NAME/*:cracs'." if count else "Compact them first."
        raise InputError(f"These populations have {count} compactions; a figure shows 1 to {_MOST_BARS}. {advice}")
    counts = _counts_by_reason(store.sql(script("plots/removals"), {"compactions": list(compactions)}))
    colours = _colours({reason for by_reason in counts.values() for reason in by_reason} - {_KEPT})
    narrowest_written = _LEAST_SHARE_WRITTEN * max(by_reason.total() for by_reason in counts.values())
    with styled():
        figure = Figure(figsize=(8, 1.3 + 0.4 * count))
        axes = figure.add_subplot()
        starts = [0] * count
        for reason in (_KEPT, *colours):
            widths = [counts[population_id][reason] for population_id in compactions]
            fill, ink = ("#cfd4da", "black") if reason == _KEPT else (colours[reason], "white")
            label = reason.lstrip("_") or "kept"  # Matplotlib leaves a label out of the legend if it begins with _.
            bars = axes.barh(range(count), widths, 0.65, starts, color=fill, label=label)
            texts = [f"{width:,}" if width > narrowest_written else "" for width in widths]
            axes.bar_label(bars, texts, label_type="center", color=ink)
            starts = [start + width for start, width in zip(starts, widths, strict=True)]
        axes.set(yticks=range(count), yticklabels=list(compactions.values()), xlabel="Rules", ylim=(count - 0.4, -0.6))
        legend_below(figure)
    return figure
