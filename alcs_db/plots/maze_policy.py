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
from alcs_db.plots.drawing import EXIT_FILL, INK, WALL_FILL, colour, tick_cells
from alcs_db.rules.population import Population

_SHADES = LinearSegmentedColormap.from_list("value", ["#f7fbff", "#6baed6"])
_HEADINGS = [complex(dx, dy) / math.hypot(dx, dy) for dy, dx in DIRECTIONS.values()]
_SQUARE = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
# Sizes in inches.
_LARGEST_CELL = 0.6
_SMALLEST_CELL_WITH_WRITING = 0.3
_SMALLEST_CELL_WITH_ARROW = 0.11
_USUAL_PANEL, _LARGEST_PANEL = 7, 24
_ARROW_SCALE_WITHOUT_WRITING = 1.6


def _fill(axes: Axes, cells: Sequence[Cell], shades: ScalarMappable, size: float) -> None:
    values = np.array([cell.choice and cell.choice.value for cell in cells], float)
    fills = np.where(np.isnan(values)[:, None], to_rgba("white"), shades.to_rgba(values))
    fills[[cell.choice is None for cell in cells]] = to_rgba(EXIT_FILL)
    squares: Any = np.array([(cell.column, cell.row) for cell in cells])[:, None] + _SQUARE
    axes.add_collection(PolyCollection(squares, facecolors=fills, edgecolors="white", linewidths=min(0.5, size)))


def _arrows(axes: Axes, cells: Sequence[Cell], scale: float) -> None:
    """Draw an arrow for each action. A sure action's crosses its cell, and others grow from the middle by chance.

    Points are complex numbers, so that multiplying an outline by a heading turns it that way.
    """
    arrows = [
        (complex(cell.column, cell.row), _HEADINGS[action], chance)
        for cell in cells
        if cell.choice
        for action, chance in cell.choice.chances.items()
    ]
    middle, heading, chance = np.reshape(arrows, (-1, 3)).T
    is_sure = chance == 1
    # These are distances along an arrow, in cells from the middle.
    tail = np.where(is_sure, -0.24 * scale, 0)
    tip = np.where(is_sure, 0.24 * scale, 0.14 + 0.4 * chance.real)
    neck = tip - 0.13 * scale**1.5
    # These are half widths, across it.
    shaft = 0.0175j * scale**2
    barb = 0.08j * scale**1.5
    outline = np.array([tail - shaft, neck - shaft, neck - barb, tip, neck + barb, neck + shaft, tail + shaft])
    corners = (middle + heading * outline).T
    shapes: Any = np.stack([corners.real, corners.imag], axis=-1)
    axes.add_collection(PolyCollection(shapes, facecolors=INK, linewidths=0, zorder=3))


def _write_in(axes: Axes, cell: Cell, size: float) -> None:
    """Write what an arrow cannot show: shares, further actions, the deciding rule of a policy, and an alias."""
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


def _caption(cells: Sequence[Cell], of_policy: bool, has_writing: bool) -> str:
    caption = "Arrows show the first greedy action."
    aliased = sum(cell.alias is not None for cell in cells)
    if not has_writing:
        caption += " Where there is none, no rule applies. Exits are ringed."
        if aliased:
            caption += f" {100 * aliased // len(cells)}% of the cells are aliased."
        return caption
    if any(cell.choice and cell.choice.further for cell in cells):
        caption += " +N marks a sequence with N more."
    if of_policy:
        caption += "\nIn a policy, a blue number is the rule that decides."
    if aliased:
        caption += "\nOutlined cells are aliased: those with the same number look alike."
    return caption


def _draw_cells(axes: Axes, cells: Sequence[Cell], shades: ScalarMappable, size: float, has_writing: bool) -> None:
    """Draw the open cells. The walls are the background that is left."""
    _fill(axes, cells, shades, size)
    if has_writing:
        axes.set_facecolor(WALL_FILL)
        _arrows(axes, cells, scale=1)
        for cell in cells:
            _write_in(axes, cell, size)
    else:
        axes.set_facecolor("#9aa1a9")
        _arrows(axes, cells, _ARROW_SCALE_WITHOUT_WRITING)
        _ring_exits(axes, cells)


def _panels_across(count: int, height: int, width: int) -> int:
    if width > 2 * height:
        return 1
    return 3 if count % 3 == 0 else min(count, 2)


def maze_policies(panels: Mapping[str, Population], maze: Maze) -> Figure:
    """A panel for each titled population. The figure grows with a large maze, whose cells have no writing."""
    cells_by_title = {title: maze_cells(population, maze) for title, population in panels.items()}
    all_cells = [cell for cells in cells_by_title.values() for cell in cells]
    values = [cell.choice.value for cell in all_cells if cell.choice and cell.choice.value is not None]
    shades = ScalarMappable(Normalize(min(values, default=0), max(values, default=0)), _SHADES)

    height, width = len(maze.grid), len(maze.grid[0])
    longest = max(height, width)
    size = min(_LARGEST_CELL, max(_USUAL_PANEL / longest, _SMALLEST_CELL_WITH_ARROW), _LARGEST_PANEL / longest)
    has_writing = size >= _SMALLEST_CELL_WITH_WRITING
    font = 9 * max(1, longest * size / _USUAL_PANEL)
    columns = _panels_across(len(panels), height, width)
    rows = math.ceil(len(panels) / columns)

    figure = Figure(figsize=(max(6.5, columns * width * size + 1.2), rows * (height * size + 0.5) + 0.5))
    for number, (title, cells) in enumerate(cells_by_title.items(), 1):
        axes = figure.add_subplot(rows, columns, number, aspect="equal")
        _draw_cells(axes, cells, shades, size, has_writing)
        axes.set_title(title, fontsize=font + 1)
        axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
        tick_cells(axes, height, width)
        axes.tick_params(length=0, labelsize=font - 2, colors="#666666")
    if values:
        bar = figure.colorbar(shades, ax=figure.axes, shrink=0.8)
        bar.set_label("Value of the greedy choice", fontsize=font)
        bar.ax.tick_params(labelsize=font)
    of_policy = any(rules.kind.is_ordered for rules in panels.values())
    figure.supxlabel(_caption(all_cells, of_policy, has_writing), fontsize=font)
    return figure
