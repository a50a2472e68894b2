"""A trial drawn in its maze: as a still picture, or a frame for each step."""

import io
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from textwrap import fill
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from PIL import Image

from alcs_db.analysis.rules.tracing import LESS_LIKELY, UNEXPECTED, Trace
from alcs_db.environments.builtin.maze import DIRECTIONS, maze_of
from alcs_db.environments.builtin.maze_text import EXITS, WALLS
from alcs_db.errors import InputError, abridged
from alcs_db.formats.outputs import replacing
from alcs_db.plots.drawing import EXIT_FILL, INK, WALL_FILL, colour, save_figure, styled, tick_cells

_FILLS = dict(zip(WALLS, (WALL_FILL, "#7a6a58", "#5d4a6b", "#3f5f55", "#22262b"), strict=True))
_FILLS |= dict.fromkeys(EXITS, EXIT_FILL)
_STYLES: dict[str | None, dict[str, Any]] = {  # by surprise. The lines differ too, for those who cannot tell colours.
    None: {"color": colour(0), "linestyle": "-", "label": "step"},
    LESS_LIKELY: {"color": colour(4), "linestyle": ":", "label": "less likely outcome"},
    UNEXPECTED: {"color": colour(1), "linestyle": "--", "label": "unexpected outcome"},
}
_FRAME_MILLISECONDS = 900
_LAST_FRAME_MILLISECONDS = 2500
_MOST_FRAMES = 1000


def _maze(trace: Trace) -> tuple[Figure, Axes, float]:
    """A figure with the empty maze, its axes, and the size of a cell in inches."""
    if (maze := maze_of(trace.environment)) is None:
        raise InputError(f"A trial is drawn in a maze, and {trace.environment.spec.id} is none. Write a .csv instead.")
    grid = maze.grid
    height, width = len(grid), len(grid[0])
    size = min(0.8, 9 / max(height, width))
    figure = Figure(figsize=(max(6.5, width * size + 0.6), height * size + 1.8), layout="compressed")
    figure.suptitle("\n".join([trace.reference, trace.summary.replace(". ", ".\n", 1)]), fontsize=9)
    axes = figure.add_subplot()
    axes.imshow([[to_rgb(_FILLS.get(cell, "#f4f6f9")) for cell in row] for row in grid], interpolation="nearest")
    tick_cells(axes, height, width)
    lines: dict[str, Any] = {"color": "#c8cfd9", "linewidth": 0.5 * size, "zorder": 0.5}
    axes.hlines([y + 0.5 for y in range(height - 1)], -0.5, width - 0.5, **lines)
    axes.vlines([x + 0.5 for x in range(width - 1)], -0.5, height - 0.5, **lines)
    axes.tick_params(length=0, labelsize=7, colors="#666666")
    for y, x in maze.cells:
        if grid[y][x] in EXITS:
            axes.text(x, y + 0.3, "exit", ha="center", va="center", fontsize=11 * size)
    return figure, axes, size


def _direction(change: int) -> int:
    """The direction of a move, from its change in a row or column. One that wraps round an edge goes the other way."""
    if abs(change) <= 1:
        return change
    return -1 if change > 0 else 1


def _draw_step(axes: Axes, trace: Trace, index: int, size: float) -> None:
    step, verdict = trace.played[index], trace.verdicts[index]
    assert step.cell
    assert step.next_cell
    y, x = step.cell
    to_y, to_x = step.next_cell
    style = _STYLES[verdict.surprise if verdict else None] | {"linewidth": 2.2 * size**0.5}
    if step.cell == step.next_cell:
        dy, dx = list(DIRECTIONS.values())[step.action % len(DIRECTIONS)]
        axes.plot(x + 0.38 * dx, y + 0.38 * dy, "x", color=style["color"], markersize=9 * size, mew=1.5)
        return
    # Across an edge that wraps, the arrow leaves on one side and comes in at the other.
    dy, dx = _direction(to_y - y), _direction(to_x - x)
    for tail_x, tail_y in {(x, y), (to_x - dx, to_y - dy)}:
        shape: dict[str, Any] = {"connectionstyle": "arc3,rad=0.2", "shrinkA": 13 * size, "shrinkB": 13 * size}
        tail, tip = (tail_x, tail_y), (tail_x + dx, tail_y + dy)
        axes.add_artist(FancyArrowPatch(tail, tip, arrowstyle="->", mutation_scale=16 * size, **shape, **style))


def _legend(figure: Figure, trace: Trace) -> None:
    used = {verdict and verdict.surprise for verdict in trace.verdicts}
    handles = [Line2D([], [], **style) for surprise, style in _STYLES.items() if surprise in used]
    if any(step.cell == step.next_cell for step in trace.played):
        handles.append(Line2D([], [], marker="x", linestyle="", color="#444444", label="tried, but did not move"))
    figure.legend(handles=handles, loc="outside lower center", ncols=len(handles), fontsize=8)


def _write_step_numbers(axes: Axes, trace: Trace, size: float) -> None:
    numbers_in: dict[Any, list[str]] = {}
    for number, step in enumerate(trace.played, 1):
        numbers_in.setdefault(step.cell, []).append(str(number))
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
    for (y, x), numbers in numbers_in.items():
        text = ", ".join(numbers) if len(numbers) <= 3 else f"{numbers[0]}, {numbers[1]}\nand {len(numbers) - 2} more"
        axes.text(x, y, text, ha="center", va="center", fontsize=(12 if len(numbers) <= 2 else 9) * size, bbox=box)


def plot_trace(trace: Trace) -> Figure:
    """A `trace` in its maze. Each cell has the numbers of the steps that were taken from it."""
    with styled():
        figure, axes, size = _maze(trace)
        for index in range(len(trace.played)):
            _draw_step(axes, trace, index, size)
        _write_step_numbers(axes, trace, size)
        if sequences := _sequences(trace):
            axes.set_xlabel(
                fill(f"Sequences, each taken as one decision: steps {abridged(sequences, 8)}.", 100), fontsize=8
            )
        _legend(figure, trace)
    return figure


def _sequences(trace: Trace) -> list[str]:
    """The range of steps of each decision that took several."""
    lengths = Counter(step.decision for step in trace.played)
    return [
        f"{number} to {number + lengths[step.decision] - 1}"
        for number, step in enumerate(trace.played, 1)
        if step.position == 0 and lengths[step.decision] > 1
    ]


def _captions(trace: Trace) -> list[str]:
    captions = []
    for row, step in zip(trace.rows(words=True), trace.played, strict=True):
        rule = "no rule" if row["rule_no"] is None else f"rule {row['rule_no']}"
        caption = f"Step {row['step']}: {rule}, {'and goes on' if step.position else 'go'} {row['name']}."
        if row["surprise"]:
            caption += f" The outcome is {row['surprise']}."
        if row["reward"]:
            caption += f" Reward {row['reward']:g}."
        captions.append(caption)
    return captions


def _frames(trace: Trace) -> Sequence[Image.Image]:
    if len(trace.played) > _MOST_FRAMES:
        raise InputError(f"This trial has {len(trace.played):,} steps, and a GIF takes {_MOST_FRAMES:,}. Draw a .png.")
    with styled():
        figure, axes, size = _maze(trace)
        _legend(figure, trace)
        [marker] = axes.plot([], [], "o", color=INK, markersize=22 * size)
        canvas = FigureCanvasAgg(figure)
        cells = [trace.played[0].cell, *(step.next_cell for step in trace.played)]
        frames = []
        for steps_taken, (cell, caption) in enumerate(zip(cells, ["The start.", *_captions(trace)], strict=True)):
            assert cell
            if steps_taken:
                _draw_step(axes, trace, steps_taken - 1, size)
            y, x = cell
            marker.set_data([x], [y])
            axes.set_xlabel(caption)
            picture = io.BytesIO()
            canvas.print_png(picture, pil_kwargs={"compress_level": 0})  # type: ignore[no-untyped-call]
            figure.set_layout_engine("none")  # so that nothing shifts from frame to frame
            frames.append(Image.open(picture).convert("RGB").quantize(dither=Image.Dither.NONE))
    return frames


def save_trace(trace: Trace, path: str | Path) -> None:
    """Draw a `trace` in its maze, to a `path` that ends in .gif for a frame a step, or in .png, .svg or .pdf."""
    if Path(path).suffix.lower() != ".gif":
        save_figure(plot_trace(trace), path)
        return
    first, *others = _frames(trace)
    durations = [_FRAME_MILLISECONDS] * len(others) + [_LAST_FRAME_MILLISECONDS]
    with replacing(Path(path)) as scratch:
        first.save(scratch, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
