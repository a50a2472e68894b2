"""The figure of play against size."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from alcs_db.analysis.runs.curves import TITLES
from alcs_db.metrics.names import FROZEN
from alcs_db.phrasing import counted
from alcs_db.plots.drawing import colour, legend_below, styled
from alcs_db.policies.frontier import frontier
from alcs_db.rules.decision_list import POLICY
from alcs_db.store.base import Store, on_store

_MARKERS = (("s", 11), ("D", 7), ("^", 7))  # Shapes and sizes. The first is largest, since points can coincide.

Row = dict[str, Any]


def _size(row: Row) -> int:
    """The number of rules, or 1 for none, which a logarithmic axis cannot show."""
    return max(1, int(row["rules"]))


def _draw_panel(axes: Axes, metric: str, policies: Sequence[Row], learned: Sequence[Row], at_random: Row) -> None:
    sizes = [row["rules"] for row in policies]
    values = [row[metric] for row in policies]
    axes.plot(sizes, values, "o-", color=colour(0), markersize=3.5, linewidth=1.3, label="policy")
    rows = [*policies, *learned]
    errors = [row[f"{metric}_error"] or 0 for row in rows]
    bars: dict[str, Any] = {"fmt": "none", "ecolor": "#444444", "linewidth": 0.8, "zorder": 3}
    axes.errorbar([_size(row) for row in rows], [row[metric] for row in rows], errors, **bars)
    longest = f"{counted(sizes[-1], 'rule')}: {values[-1]:.4g}"
    axes.annotate(longest, (sizes[-1], values[-1]), (6, 4), textcoords="offset points", color=colour(0))
    for number, (row, (marker, marker_size)) in enumerate(zip(learned, _MARKERS, strict=False), 1):
        name = f"{row['population']} ({row['rules']:,} rules)"
        axes.plot(_size(row), row[metric], marker, color=colour(number), markersize=marker_size, label=name)
    if at_random[metric] is not None:
        axes.axhline(at_random[metric], color="#888888", linestyle="--", linewidth=1, label="random actions")
    axes.set(xscale="log", xlabel="Rules", ylabel=TITLES[metric])
    axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.margins(y=0.1)
    axes.grid()


@on_store
def plot_frontier(store: Store, population: str, *, max_rules: int | None = None, environment: Any = None) -> Figure:
    """Frozen play against the number of rules: a line of policies, and points for the rules and their compactions.

    A bar spans one standard error each way.

    Args:
        store: The store that holds the population. Nothing is written to it.
        population: The rules; or a policy, for those that it was made from.
        max_rules: The length of the longest list. Default: the one that `alcs.policy` gives.
        environment: The object that the run was trained in, where no record can make it again.
    """
    *rows, at_random = frontier(store, population, max_rules=max_rules, environment=environment)
    policies = [row for row in rows if row["population"] == POLICY]
    learned = [row for row in rows if row["population"] != POLICY]
    varying = [name for name in (FROZEN.reward, FROZEN.steps) if len({row[name] for row in (*rows, at_random)}) > 1]
    metrics = varying or [FROZEN.reward]
    with styled():
        figure = Figure(figsize=(1.5 + 4 * len(metrics), 3.8))
        for axes, metric in zip(figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True):
            _draw_panel(axes, metric, policies, learned, at_random)
        figure.suptitle(population, fontsize=10)
        legend_below(figure)
    return figure
