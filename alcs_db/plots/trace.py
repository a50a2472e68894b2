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
from alcs_db.plots.drawing import colour, save_figure, styled

_FILLS = dict(zip(WALLS, ("#4a525c", "#7a6a58", "#5d4a6b", "#3f5f55", "#22262b"), strict=True))
_FILLS |= dict.fromkeys(EXITS, "#7fd3b4")
_STYLES: dict[str | None, dict[str, Any]] = {  # by surprise. The lines differ too, for those who cannot tell colours.
    None: {"color": colour(0), "linestyle": "-", "label": "step"},
    LESS_LIKELY: {"color": colour(4), "linestyle": ":", "label": "less likely outcome"},
    UNEXPECTED: {"color": colour(1), "linestyle": "--", "label": "unexpected outcome"},
}
_MILLISECONDS, _LAST_MILLISECONDS = 900, 2500
_MOST_FRAMES = 1000


def _maze(trace: Trace) -> tuple[Figure, Axes, float]:
    """With the size of a cell, in inches."""
    if (maze := maze_of(trace.environment)) is None:
        raise InputError(f"A trial is drawn in a maze, and {trace.environment.spec.id} is none. Write a .csv instead.")
    grid = maze.grid
    height, width = len(grid), len(grid[0])
    size = min(0.8, 9 / max(height, width))
    figure = Figure(figsize=(max(6.5, width * size + 0.6), height * size + 1.8), layout="compressed")
    figure.suptitle("\n".join([trace.reference, trace.summary.replace(". ", ".\n", 1)]), fontsize=9)
    axes = figure.add_subplot()
    axes.imshow([[to_rgb(_FILLS.get(cell, "#f4f6f9")) for cell in row] for row in grid], interpolation="nearest")
    axes.set(xticks=range(0, width, 1 + width // 25), yticks=range(0, height, 1 + height // 25))
    lines: dict[str, Any] = {"color": "#c8cfd9", "linewidth": 0.5 * size, "zorder": 0.5}
    axes.hlines([y + 0.5 for y in range(height - 1)], -0.5, width - 0.5, **lines)
    axes.vlines([x + 0.5 for x in range(width - 1)], -0.5, height - 0.5, **lines)
    axes.tick_params(length=0, labelsize=7, colors="#666666")
    for y, x in ((y, x) for y, row in enumerate(grid) for x, cell in enumerate(row) if cell in EXITS):
        axes.text(x, y + 0.3, "exit", ha="center", va="center", fontsize=11 * size)
    return figure, axes, size


def _draw_step(axes: Axes, trace: Trace, at: int, size: float) -> None:
    step, verdict = trace.played[at], trace.verdicts[at]
    assert step.cell
    assert step.next_cell
    (y, x), (to_y, to_x) = step.cell, step.next_cell
    style = _STYLES[verdict.surprise if verdict else None] | {"linewidth": 2.2 * size**0.5}
    if step.cell == step.next_cell:
        dy, dx = list(DIRECTIONS.values())[step.action % len(DIRECTIONS)]
        axes.plot(x + 0.38 * dx, y + 0.38 * dy, "x", color=style["color"], markersize=9 * size, mew=1.5)
        return
    # Across an edge that wraps, the arrow leaves on one side and comes in at the other.
    dy, dx = (moved if abs(moved) <= 1 else -moved // abs(moved) for moved in (to_y - y, to_x - x))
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


def plot_trace(trace: Trace) -> Figure:
    """A `trace` in its maze. Each cell has the numbers of the steps that were taken from it."""
    with styled():
        figure, axes, size = _maze(trace)
        numbers: dict[Any, list[str]] = {}
        for at, step in enumerate(trace.played):
            _draw_step(axes, trace, at, size)
            numbers.setdefault(step.cell, []).append(str(at + 1))
        for (y, x), own in numbers.items():
            text = ", ".join(own) if len(own) <= 3 else f"{own[0]}, {own[1]}\nand {len(own) - 2} more"
            box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
            axes.text(x, y, text, ha="center", va="center", fontsize=(12 if len(own) <= 2 else 9) * size, bbox=box)
        if sequences := _sequences(trace):
            axes.set_xlabel(
                fill(f"Sequences, each taken as one decision: steps {abridged(sequences, 8)}.", 100), fontsize=8
            )
        _legend(figure, trace)
    return figure


def _sequences(trace: Trace) -> list[str]:
    lengths = Counter(step.decision for step in trace.played)
    firsts = ((at, lengths[step.decision]) for at, step in enumerate(trace.played, 1) if step.position == 0)
    return [f"{at} to {at + length - 1}" for at, length in firsts if length > 1]


def _captions(trace: Trace) -> list[str]:
    captions = []
    for row, step in zip(trace.rows(words=True), trace.played, strict=True):
        who = "no rule" if row["rule_no"] is None else f"rule {row['rule_no']}"
        doing = f"Step {row['step']}: {who}, {'and goes on' if step.position else 'go'} {row['name']}."
        surprise = f" The outcome is {row['surprise']}." if row["surprise"] else ""
        captions.append(doing + surprise + f" Reward {row['reward']:g}." * bool(row["reward"]))
    return captions


def _frames(trace: Trace) -> Sequence[Image.Image]:
    if len(trace.played) > _MOST_FRAMES:
        raise InputError(f"This trial has {len(trace.played):,} steps, and a GIF takes {_MOST_FRAMES:,}. Draw a .png.")
    with styled():
        figure, axes, size = _maze(trace)
        _legend(figure, trace)
        [marker] = axes.plot([], [], "o", color="#14202e", markersize=22 * size)
        canvas, frames = FigureCanvasAgg(figure), []
        for at, caption in enumerate(["The start.", *_captions(trace)]):
            if at:
                _draw_step(axes, trace, at - 1, size)
            y, x = (trace.played[at - 1].next_cell if at else trace.played[0].cell) or (0, 0)
            marker.set_data([x], [y])
            axes.set_xlabel(caption)
            canvas.print_png(picture := io.BytesIO(), pil_kwargs={"compress_level": 0})  # type: ignore[no-untyped-call]
            figure.set_layout_engine("none")  # so that nothing shifts from frame to frame
            frames.append(Image.open(picture).convert("RGB").quantize(dither=Image.Dither.NONE))
    return frames


def save_trace(trace: Trace, path: str | Path) -> None:
    """Draw a `trace` in its maze, to a `path` that ends in .gif for a frame a step, or in .png, .svg or .pdf."""
    if Path(path).suffix.lower() != ".gif":
        save_figure(plot_trace(trace), path)
        return
    first, *others = _frames(trace)
    durations = [_MILLISECONDS] * len(others) + [_LAST_MILLISECONDS]
    with replacing(Path(path)) as scratch:
        first.save(scratch, "GIF", save_all=True, append_images=others, duration=durations, loop=0)
