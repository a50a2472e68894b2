"""The figure of play against size."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from alcs_db.analysis.runs.curves import TITLES
from alcs_db.plots.drawing import colour, legend_below, styled
from alcs_db.policies.frontier import frontier
from alcs_db.rules.decision_list import POLICY
from alcs_db.store.base import Store, on_store

_MARKERS = (("s", 11), ("D", 7), ("^", 7))  # shrinking, since their points can coincide


@on_store
def plot_frontier(store: Store, population: str, *, max_rules: int | None = None, environment: Any = None) -> Figure:
    """Frozen play against the number of rules: a line of policies, and points for the rules and their compactions.

    A bar spans one standard error each way.

    Args:
        store: Holds it. Nothing is stored.
        population: The rules; or a policy, for those that it was made from.
        max_rules: The longest list. Default: the one that `alcs.policy` gives.
        environment: The object that the run was trained in, where no record can make it again.
    """
    *rows, at_random = frontier(store, population, max_rules=max_rules, environment=environment)
    lists, others = rows[: -(count := sum(row["population"] != POLICY for row in rows))], rows[-count:]
    metrics = [name for name in ("frozen_reward", "frozen_steps") if len({row[name] for row in (*rows, at_random)}) > 1]
    with styled():
        figure = Figure(figsize=(1.5 + 4 * max(1, len(metrics)), 3.8))
        panels = figure.subplots(1, max(1, len(metrics)), squeeze=False)[0]
        for axes, metric in zip(panels, metrics or ["frozen_reward"], strict=True):
            sizes, values = ([row[key] for row in lists] for key in ("rules", metric))
            axes.plot(sizes, values, "o-", color=colour(0), markersize=3.5, linewidth=1.3, label="policy")
            errors = [row[f"{metric}_error"] or 0 for row in rows]
            every_size, every_value = [max(1, row["rules"]) for row in rows], [row[metric] for row in rows]
            axes.errorbar(every_size, every_value, errors, fmt="none", ecolor="#444444", linewidth=0.8, zorder=3)
            last = f"{sizes[-1]} rule{'s' * (sizes[-1] > 1)}: {values[-1]:.4g}"
            axes.annotate(last, (sizes[-1], values[-1]), (6, 4), textcoords="offset points", color=colour(0))
            for number, (row, (marker, size)) in enumerate(zip(others, _MARKERS, strict=False), 1):
                name = f"{row['population']} ({row['rules']:,} rules)"
                axes.plot(max(1, row["rules"]), row[metric], marker, color=colour(number), ms=size, label=name)
            if at_random[metric] is not None:
                axes.axhline(at_random[metric], color="#888888", linestyle="--", linewidth=1, label="random actions")
            axes.set(xscale="log", xlabel="Rules", ylabel=TITLES[metric])
            axes.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.margins(y=0.1)
            axes.grid()
        figure.suptitle(population, fontsize=10)
        legend_below(figure)
    return figure
