"""The figure of a policy: arrows and values on a maze, or bars of action probabilities elsewhere."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.shipped import is_builtin
from alcs_db.environments.environment import Environment
from alcs_db.environments.recorded import environment_of
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError
from alcs_db.plots.drawing import colour, legend_below, styled
from alcs_db.plots.maze_policy import maze_policies
from alcs_db.plots.policy_map import policy_map
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.population import Population
from alcs_db.store.base import Store, listed, on_store

_MOST_PANELS = 9
_MOST_BARS = 64


def _bars(panels: dict[str, Population], place: Environment) -> Figure:
    if place.model is None or len(place.model.transitions.acting) > _MOST_BARS:
        raise InputError(
            f"Rules are drawn in a maze, or in an environment that lists up to {_MOST_BARS} perceptions. "
            "Elsewhere, make a list with `alcs policy`, and draw RUN:policy."
        )
    seen = [place.model.transitions.perceptions[at] for at in place.model.transitions.acting]
    figure = Figure(figsize=(1.5 + 3.5 * len(panels), 1.6 + 0.25 * len(seen)))
    for number, (title, population) in enumerate(panels.items(), 1):
        axes, choices = figure.add_subplot(1, len(panels), number), greedy_choices(population, seen)
        for action in range(place.actions):
            widths = [choice.chances.get(action, 0) for choice in choices]
            left = [sum(p for other, p in choice.chances.items() if other < action) for choice in choices]
            bars = axes.barh(
                range(len(seen)), widths, 0.8, left, color=colour(action), label=words_for(population).action(action)
            )
            axes.bar_label(
                bars, [f"{p:.0%}" if 0.1 < p < 1 else "" for p in widths], label_type="center", color="white"
            )
        axes.set(title=title, xlim=(0, 1), xlabel="Probability of each action", ylabel="Perception")
        axes.set(yticks=range(len(seen)), yticklabels=list(map(perception_text, seen)), ylim=(len(seen) - 0.5, -0.5))
    legend_below(figure)
    return figure


def _in_maze(population: Population, given: Any) -> bool:
    spec = population.environment
    place = environment_of(population, given) if given is not None or (spec and is_builtin(spec)) else None
    return maze_of(place) is not None


@on_store
def plot_policy(store: Store, populations: str | Sequence[str], *, environment: Any = None) -> Figure:
    """A panel for each population. A lone one is shown beside its source, or else beside its compactions.

    Outside mazes, a lone policy is drawn as a map of which rule decides where.

    Args:
        store: Holds them.
        populations: Each RUN, RUN:LABEL or group.
        environment: To draw them in. Default: their own.
    """
    rows = store.resolve(listed(populations))
    if len(rows) == 1:
        [row] = rows
        if kind_of(row["learner"]).is_ordered and not _in_maze(
            lone := store.population(f"{row['run']}:{row['label']}"), environment
        ):
            with styled():
                figure = policy_map(lone, store.perceptions(row["run"]))
                figure.suptitle(f"{row['run']}:{row['label']}", fontsize=10)
            return figure
        rows = [store.one(f"{row['run']}:{row['source']}"), row] if row["source"] else [row, *store.compactions_of(row)]
    if len(rows) > _MOST_PANELS:
        raise InputError(f"That is {len(rows)} populations, and a figure can show {_MOST_PANELS}. Name fewer.")
    names = [f"{row['run']}:{row['label']}" for row in rows]
    panels = {f"{name}\n{row['rules']:,} rules": store.population(name) for name, row in zip(names, rows, strict=True)}
    if (place := environment_of(next(iter(panels.values())), environment)) is None:
        raise InputError(f"{names[0]} has no environment to draw. Give one with --env.")
    if environment is None and len({row["environment"] for row in rows}) > 1:
        raise InputError("These populations come from different environments. Draw each in a figure of its own.")
    panels = {title: translated(population, place) for title, population in panels.items()}
    with styled():
        return maze_policies(panels, maze) if (maze := maze_of(place)) else _bars(panels, place)
