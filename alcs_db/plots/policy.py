"""The figure of a policy: arrows and values on a maze, or bars of action probabilities elsewhere."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.stored import StoredPopulation
from alcs_db.analysis.words.perceptions import acting_perceptions, perception_text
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
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.store.base import Store, name_list, on_store

_MOST_PANELS = 9
_MOST_BARS = 64
_LEAST_CHANCE_WRITTEN = 0.1  # A narrower bar has no room for its figure.


def _draw_chances(axes: Axes, population: Population, perceptions: Sequence[Perception], actions: int) -> None:
    """Draw a bar for each perception, divided among the actions by their chances."""
    choices, words = greedy_choices(population, perceptions), words_for(population)
    rows = range(len(perceptions))
    for action in range(actions):
        widths = [choice.chances.get(action, 0) for choice in choices]
        starts = [sum(chance for other, chance in choice.chances.items() if other < action) for choice in choices]
        bars = axes.barh(rows, widths, 0.8, starts, color=colour(action), label=words.action(action))
        texts = [f"{chance:.0%}" if _LEAST_CHANCE_WRITTEN < chance < 1 else "" for chance in widths]
        axes.bar_label(bars, texts, label_type="center", color="white")
    axes.set(xlim=(0, 1), xlabel="Probability of each action", ylabel="Perception")
    axes.set(yticks=rows, yticklabels=list(map(perception_text, perceptions)), ylim=(len(perceptions) - 0.5, -0.5))


def _bars(panels: dict[str, Population], environment: Environment) -> Figure:
    if environment.model is None or len(environment.model.transitions.acting) > _MOST_BARS:
        raise InputError(
            f"Rules are drawn in a maze, or in an environment that lists up to {_MOST_BARS} perceptions. "
            "Elsewhere, make a list with `alcs policy`, and draw RUN:policy."
        )
    perceptions = acting_perceptions(environment.model.transitions)
    figure = Figure(figsize=(1.5 + 3.5 * len(panels), 1.6 + 0.25 * len(perceptions)))
    for number, (title, population) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), number, title=title)
        _draw_chances(axes, population, perceptions, environment.actions)
    legend_below(figure)
    return figure


def _is_in_maze(population: Population, named_environment: Any) -> bool:
    """Whether the rules are to be drawn in a maze. No user's code is run to find that out, unless they name it."""
    if named_environment is None and not (population.environment and is_builtin(population.environment)):
        return False
    return maze_of(environment_of(population, named_environment)) is not None


def _map_of(policy: StoredPopulation) -> Figure:
    with styled():
        figure = policy_map(policy.rules, policy.store.perceptions(policy.run_name))
        figure.suptitle(policy.reference, fontsize=10)
    return figure


@on_store
def plot_policy(store: Store, populations: str | Sequence[str], *, environment: Any = None) -> Figure:
    """A panel for each population. A lone one is shown beside its source, or else beside its compactions.

    Outside mazes, a lone policy is drawn as a map of which rule decides where.

    Args:
        store: The store that holds the populations.
        populations: The populations, each as RUN, RUN:LABEL or a group.
        environment: The environment to draw them in. Default: their own.
    """
    shown = [StoredPopulation(store, row) for row in store.resolve(name_list(populations))]
    if len(shown) == 1:
        [lone] = shown
        if lone.kind.is_ordered and not _is_in_maze(lone.rules, environment):
            return _map_of(lone)
        shown = [lone.sibling(lone.row["source"]), lone] if lone.row["source"] else [lone, *lone.compactions()]
    if len(shown) > _MOST_PANELS:
        raise InputError(f"That is {len(shown)} populations, and a figure can show {_MOST_PANELS}. Name fewer.")
    StoredPopulation.read_together(shown)
    drawn_in = environment_of(shown[0].rules, environment)
    if drawn_in is None:
        raise InputError(f"{shown[0].reference} has no environment to draw. Give one with --env.")
    if environment is None and len({stored.row["environment"] for stored in shown}) > 1:
        raise InputError("These populations come from different environments. Draw each in a figure of its own.")
    panels = {
        f"{stored.reference}\n{len(stored.rules):,} rules": translated(stored.rules, drawn_in) for stored in shown
    }
    maze = maze_of(drawn_in)
    with styled():
        return maze_policies(panels, maze) if maze else _bars(panels, drawn_in)
