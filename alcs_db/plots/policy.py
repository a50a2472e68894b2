"""The figure of a policy: arrows and values on a maze, or bars of action probabilities elsewhere."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from alcs_db.analysis.maze_view import Cell, maze_cells
from alcs_db.analysis.perceptions import perception_text
from alcs_db.analysis.policy import greedy_choices
from alcs_db.analysis.words import Words
from alcs_db.environments.catalogue import environment_of
from alcs_db.environments.environment import Environment
from alcs_db.environments.maze import DIRECTIONS
from alcs_db.environments.shipped import is_own
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError
from alcs_db.plots.drawing import colour, legend_below, styled
from alcs_db.plots.policy_map import policy_map
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.population import Population
from alcs_db.store.base import Store, listed, on_store

_SHADES = LinearSegmentedColormap.from_list("value", ["#f7fbff", "#6baed6"])
_MOVES = list(DIRECTIONS.values())
_MOST_PANELS = 9
_MOST_BARS = 64


def _draw_cell(axes: Axes, cell: Cell, shades: ScalarMappable, size: float) -> None:
    x, y, choice = cell.column, cell.row, cell.choice
    text: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 14 * size}
    small: dict[str, Any] = text | {"fontsize": 11 * size}
    fill: Any = (
        "#7fd3b4" if choice is None else "white" if choice.value is None else shades.to_rgba(np.array(choice.value))
    )
    axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=fill, edgecolor="white", linewidth=0.5))
    if choice is None or not choice.chances:
        axes.text(x, y, "?" if choice else "exit", **text)
    for action, chance in choice.chances.items() if choice else ():
        dy, dx = (step / math.hypot(*_MOVES[action]) for step in _MOVES[action])
        back, ahead = (0.24, 0.24) if chance == 1 else (0, 0.14 + 0.4 * chance)
        style: dict[str, Any] = {"color": "#14202e", "width": 0.035, "head_width": 0.16, "head_length": 0.13, "lw": 0}
        axes.arrow(
            x - back * dx,
            y - back * dy,
            (back + ahead) * dx,
            (back + ahead) * dy,
            length_includes_head=True,
            zorder=3,
            **style,
        )
    if choice and len(choice.chances) > 1:
        shares = "/".join(f"{100 * chance:.0f}" for chance in sorted(choice.chances.values(), reverse=True)[:2])
        axes.text(x, y + 0.33, f"{shares}%", **small)
    if choice and choice.further:
        axes.text(x + 0.28, y - 0.32, f"+{choice.further}", **small)
    if choice and choice.rule is not None and choice.value is None:
        axes.text(x + 0.33, y + 0.34, str(choice.rule), color=colour(0), **small)
    if cell.alias:
        axes.add_patch(Rectangle((x - 0.46, y - 0.46), 0.92, 0.92, fill=False, edgecolor=colour(1), linewidth=1.2))
        axes.text(x - 0.31, y - 0.29, str(cell.alias), color=colour(1), weight="bold", **small)


def _mazes(panels: dict[str, Population], place: Environment, grid: Sequence[str]) -> Figure:
    cells = {title: maze_cells(population, place) for title, population in panels.items()}
    values = [c.choice.value for own in cells.values() for c in own if c.choice and c.choice.value is not None]
    shades = ScalarMappable(Normalize(min(values, default=0), max(values, default=0)), _SHADES)
    height, width = len(grid), len(grid[0])
    size, columns = (
        min(0.6, 7 / max(height, width)),
        min(len(panels), 1 if width > 2 * height else 3 if len(panels) % 3 == 0 else 2),
    )
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(6.5, columns * width * size + 1.2), rows * (height * size + 0.5) + 0.5))
    for number, (title, own) in enumerate(cells.items(), 1):
        axes = figure.add_subplot(rows, columns, number, facecolor="#4a525c", aspect="equal")
        for cell in own:
            _draw_cell(axes, cell, shades, size)
        axes.set(title=title, xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
        axes.set(xticks=range(0, width, 1 + width // 25), yticks=range(0, height, 1 + height // 25))
        axes.tick_params(length=0, labelsize=7, colors="#666666")
    if values:
        figure.colorbar(shades, ax=figure.axes, label="Value of the greedy choice", shrink=0.8)
    drawn = [cell for own in cells.values() for cell in own]
    caption = "Arrows show the first greedy action."
    if any(cell.choice and cell.choice.further for cell in drawn):
        caption += " +N marks a sequence with N more."
    if any(population.is_policy for population in panels.values()):
        caption += "\nIn a policy, a blue number is the rule that decides."
    if any(cell.alias for cell in drawn):
        caption += "\nOutlined cells are aliased: those with the same number look alike."
    figure.supxlabel(caption, fontsize=9)
    return figure


def _bars(panels: dict[str, Population], place: Environment) -> Figure:
    if place.model is None or len(place.model.transitions.acting) > _MOST_BARS:
        raise InputError(
            f"A policy is drawn for a maze, or for an environment that lists up to {_MOST_BARS} perceptions."
        )
    seen = [place.model.transitions.perceptions[at] for at in place.model.transitions.acting]
    figure = Figure(figsize=(1.5 + 3.5 * len(panels), 1.6 + 0.25 * len(seen)))
    for number, (title, population) in enumerate(panels.items(), 1):
        axes, choices = figure.add_subplot(1, len(panels), number), greedy_choices(population, seen)
        for action in range(place.actions):
            widths = [choice.chances.get(action, 0) for choice in choices]
            left = [sum(p for other, p in choice.chances.items() if other < action) for choice in choices]
            bars = axes.barh(
                range(len(seen)), widths, 0.8, left, color=colour(action), label=Words(population).action(action)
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
    place = environment_of(population, given) if given is not None or (spec and is_own(spec)) else None
    return bool(place and place.grid)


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
        if row["learner"] == POLICY and not _in_maze(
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
        return _mazes(panels, place, place.grid) if place.grid else _bars(panels, place)
