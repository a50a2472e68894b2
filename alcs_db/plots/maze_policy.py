"""Policies on a maze: arrows on cells that are shaded by their value."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from alcs_db.analysis.rules.maze_view import Cell, maze_cells
from alcs_db.environments.builtin.maze import DIRECTIONS, Maze
from alcs_db.plots.drawing import colour
from alcs_db.rules.population import Population

_SHADES = LinearSegmentedColormap.from_list("value", ["#f7fbff", "#6baed6"])
_HEADINGS = [complex(dx, dy) / math.hypot(dx, dy) for dy, dx in DIRECTIONS.values()]
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
_EXIT = "#7fd3b4"
# Inches to a cell: the most, the least with room for writing, and the least in which an arrow can be made out.
_LARGEST, _WRITTEN, _SMALLEST = 0.6, 0.3, 0.11
_USUAL_PANEL, _LARGEST_PANEL = 7, 24


def _fill(axes: Axes, cells: Sequence[Cell], shades: ScalarMappable, size: float) -> None:
    values = np.array([cell.choice and cell.choice.value for cell in cells], float)
    fills = np.where(np.isnan(values)[:, None], to_rgba("white"), shades.to_rgba(values))
    fills[[cell.choice is None for cell in cells]] = to_rgba(_EXIT)
    squares: Any = np.array([(cell.column, cell.row) for cell in cells])[:, None] + _SQUARE
    axes.add_collection(PolyCollection(squares, facecolors=fills, edgecolors="white", linewidths=min(0.5, size)))


def _arrows(axes: Axes, cells: Sequence[Cell], scale: float) -> None:
    """A sure action's goes through the middle of its cell. The others start there, and are longer the likelier."""
    drawn = [
        (complex(cell.column, cell.row), _HEADINGS[action], chance)
        for cell in cells
        for action, chance in (cell.choice.chances.items() if cell.choice else ())
    ]
    middle, heading, chance = np.reshape(drawn, (-1, 3)).T
    tail, tip = np.where(chance == 1, -0.24 * scale, 0), np.where(chance == 1, 0.24 * scale, 0.14 + 0.4 * chance.real)
    neck, shaft, barb = tip - 0.13 * scale**1.5, 0.0175j * scale**2, 0.08j * scale**1.5
    outline = np.array([tail - shaft, neck - shaft, neck - barb, tip, neck + barb, neck + shaft, tail + shaft])
    corners = (middle + heading * outline).T
    shapes: Any = np.stack([corners.real, corners.imag], axis=-1)
    axes.add_collection(PolyCollection(shapes, facecolors="#14202e", linewidths=0, zorder=3))


def _write(axes: Axes, cell: Cell, size: float) -> None:
    x, y, choice = cell.column, cell.row, cell.choice
    text: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 14 * size}
    small: dict[str, Any] = text | {"fontsize": 11 * size}
    if choice is None or not choice.chances:
        axes.text(x, y, "?" if choice else "exit", **text)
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


def _ring_exits(axes: Axes, cells: Sequence[Cell]) -> None:
    exits = [(cell.column, cell.row) for cell in cells if cell.choice is None]
    axes.plot(
        *zip(*exits, strict=True), "o", color=colour(1), fillstyle="none", markersize=22, markeredgewidth=3, zorder=4
    )


def _caption(cells: Sequence[Cell], of_policy: bool, written: bool) -> str:
    caption, aliased = "Arrows show the first greedy action.", sum(bool(cell.alias) for cell in cells)
    if not written:
        share = f" {100 * aliased // len(cells)}% of the cells are aliased." * bool(aliased)
        return f"{caption} Where there is none, no rule applies. Exits are ringed.{share}"
    if any(cell.choice and cell.choice.further for cell in cells):
        caption += " +N marks a sequence with N more."
    if of_policy:
        caption += "\nIn a policy, a blue number is the rule that decides."
    return caption + "\nOutlined cells are aliased: those with the same number look alike." * bool(aliased)


def maze_policies(panels: Mapping[str, Population], maze: Maze) -> Figure:
    """The figure grows with a large maze, whose cells have arrows but no writing."""
    cells = {title: maze_cells(population, maze) for title, population in panels.items()}
    values = [c.choice.value for own in cells.values() for c in own if c.choice and c.choice.value is not None]
    shades = ScalarMappable(Normalize(min(values, default=0), max(values, default=0)), _SHADES)
    height, width = len(maze.grid), len(maze.grid[0])
    longest = max(height, width)
    size = min(_LARGEST, max(_USUAL_PANEL / longest, _SMALLEST), _LARGEST_PANEL / longest)
    written, font = size >= _WRITTEN, 9 * max(1, longest * size / _USUAL_PANEL)
    columns = min(len(panels), 1 if width > 2 * height else 3 if len(panels) % 3 == 0 else 2)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(max(6.5, columns * width * size + 1.2), rows * (height * size + 0.5) + 0.5))
    for number, (title, own) in enumerate(cells.items(), 1):
        axes = figure.add_subplot(rows, columns, number, facecolor="#4a525c" if written else "#9aa1a9", aspect="equal")
        _fill(axes, own, shades, size)
        _arrows(axes, own, 1 if written else 1.6)
        for cell in own if written else ():
            _write(axes, cell, size)
        if not written:
            _ring_exits(axes, own)
        axes.set_title(title, fontsize=font + 1)
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
        axes.set(xticks=range(0, width, 1 + width // 25), yticks=range(0, height, 1 + height // 25))
        axes.tick_params(length=0, labelsize=font - 2, colors="#666666")
    if values:
        bar = figure.colorbar(shades, ax=figure.axes, shrink=0.8)
        bar.set_label("Value of the greedy choice", fontsize=font)
        bar.ax.tick_params(labelsize=font)
    drawn = [cell for own in cells.values() for cell in own]
    figure.supxlabel(_caption(drawn, any(rules.kind.is_ordered for rules in panels.values()), written), fontsize=font)
    return figure
