"""The figure of what compactions removed."""

from collections import Counter
from collections.abc import Sequence

from matplotlib.figure import Figure

from alcs_db.errors import InputError
from alcs_db.plots.drawing import COLOURS, legend_below, styled
from alcs_db.rows import Rows
from alcs_db.rules.text import natural_order
from alcs_db.store.base import Store, listed, on_store

_MOST_BARS = 60
_KEPT = ""  # which no reason can be
# Each of these has the same colour in every figure.
_REASONS = ("subsumed", "inexperienced", "no change", "unreliable", "not needed", "matches nothing")


def _by_shown_reason(rows: Rows) -> Counter[tuple[int, str]]:
    """Each reason needs a colour, so the rarest are pooled."""
    totals, counts = Counter[str](), Counter[tuple[int, str]]()
    for row in sorted(rows, key=lambda row: row["reason"]):
        totals[row["reason"]] += row["rules"]
    del totals[_KEPT]
    own = totals if len(totals) <= len(COLOURS) else dict(totals.most_common(len(COLOURS) - 1))
    for row in rows:
        reason = row["reason"] if row["reason"] in (_KEPT, *own) else "other reasons"
        counts[row["population_id"], reason] += row["rules"]
    return counts


def _colours(reasons: set[str]) -> dict[str, str]:
    usual = {reason: COLOURS[at] for at, reason in enumerate(_REASONS) if reason in reasons}
    spare = (colour for colour in reversed(COLOURS) if colour not in usual.values())
    return usual | dict(zip(sorted(reasons - usual.keys()), spare, strict=False))


@on_store
def plot_removals(store: Store, populations: str | Sequence[str]) -> Figure:
    """A bar for each compaction among these `populations` of the `store`, or made from one of them."""
    made = {
        row["population_id"]: f"{row['run']}:{row['label']}"
        for source in store.resolve(listed(populations))
        for row in ([source] if source["method"] else store.compactions_of(source))
    }
    if not 0 < len(made) <= _MOST_BARS:
        advice = "Choose fewer runs, or one label, as in 'NAME/*:cracs'." if made else "Compact them first."
        raise InputError(f"These populations have {len(made)} compactions; a figure shows 1 to {_MOST_BARS}. {advice}")
    made = dict(sorted(made.items(), key=lambda item: natural_order(item[1])))
    rows = store.sql(
        "SELECT population_id, reason, count(*) AS rules FROM verdict "
        "WHERE NOT kept AND population_id IN (SELECT unnest($ids::INTEGER[])) GROUP BY ALL UNION ALL "
        "SELECT population_id, '', rules FROM population WHERE list_contains($ids, population_id)",
        {"ids": list(made)},
    )
    counts = _by_shown_reason(rows)
    shown = {reason for _, reason in counts}
    totals = [sum(rules for (one, _), rules in counts.items() if one == number) for number in made]
    with styled():
        figure = Figure(figsize=(8, 1.3 + 0.4 * len(made)))
        axes, left = figure.add_subplot(), [0] * len(made)
        colours = _colours(shown - {_KEPT})
        for reason in (_KEPT, *colours):
            widths = [counts.get((number, reason), 0) for number in made]
            shade, ink = ("#cfd4da", "black") if reason == _KEPT else (colours[reason], "white")
            bars = axes.barh(range(len(made)), widths, 0.65, left, color=shade, label=reason.lstrip("_") or "kept")
            texts = [f"{width:,}" if width > 0.06 * max(totals) else "" for width in widths]
            axes.bar_label(bars, texts, label_type="center", color=ink)
            left = [start + width for start, width in zip(left, widths, strict=True)]
        axes.set(yticks=range(len(made)), yticklabels=list(made.values()), xlabel="Rules", ylim=(len(made) - 0.4, -0.6))
        legend_below(figure)
    return figure
