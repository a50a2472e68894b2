"""What all figures share: colours, axis titles, curves and files."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from alcs_db.analysis.runs.curves import Curve
from alcs_db.errors import InputError
from alcs_db.formats.file_kinds import SIGNATURE
from alcs_db.formats.outputs import replacing
from alcs_db.store.records import Schedule

# Okabe and Ito's palette, which stays distinct with the common kinds of colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#444444")
EXIT_FILL, WALL_FILL, INK = "#7fd3b4", "#4a525c", "#14202e"
_DASHES = ("-", "--", ":")  # These tell curves apart once the colours are used up.
_LONG_AXIS = 100_000  # From here on, the labels of ticks would overlap unless they are shortened, as in 100k.
_CHARACTERS_PER_INCH = 13
_CHARACTERS_BESIDE_LABEL = 8  # the room that a legend's mark and gaps take
_CELLS_PER_TICK = 25  # Each further so many cells of a maze put its ticks one cell further apart.
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "text.parse_math": False,  # names are the user's text, not TeX
    "pdf.fonttype": 42,
    "savefig.dpi": 160,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        yield


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def draw_curves(axes: Axes, curves: Mapping[str, Curve], order: list[str]) -> None:
    """Each curve with its band, coloured by its position in `order`."""
    for name, whole in curves.items():
        number = order.index(name)
        curve = whole.thinned()
        dashes = _DASHES[number // len(COLOURS) % len(_DASHES)]
        axes.plot(curve.at, curve.mean, color=colour(number), linestyle=dashes, linewidth=1.3, label=name)
        axes.fill_between(curve.at, curve.low, curve.high, color=colour(number), alpha=0.2, linewidth=0)
    axes.grid(axis="y")
    if max((curve.at[-1] for curve in curves.values()), default=0) >= _LONG_AXIS:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def columns_for(figure: Figure, labels: Collection[str]) -> int:
    """As many columns as a legend of these labels can have within the figure's width."""
    column_width = _CHARACTERS_BESIDE_LABEL + max(map(len, labels), default=0)
    fitting = int(figure.get_figwidth() * _CHARACTERS_PER_INCH // column_width)
    return max(1, min(len(labels), fitting))


def tick_cells(axes: Axes, height: int, width: int) -> None:
    """Number the rows and columns of a maze, leaving some out in a large one."""
    axes.set_xticks(range(0, width, 1 + width // _CELLS_PER_TICK))
    axes.set_yticks(range(0, height, 1 + height // _CELLS_PER_TICK))


def legend_below(figure: Figure, order: Sequence[str] = ()) -> None:
    """One legend for all panels. The entries in `order` come first."""
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    entries = {label: entries[label] for label in (*order, *entries) if label in entries}
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", ncols=columns_for(figure, entries))


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a `figure` to a `path` that ends in .png, .svg or .pdf."""
    path = Path(path)
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot tell what to write from the name {path.name}. End it in .png, .svg or .pdf.")
    with replacing(path) as scratch, styled():
        figure.savefig(scratch, format=path.suffix[1:].lower(), metadata={"Creator": SIGNATURE})


def mark_phases(axes: Axes, schedules: Iterable[Schedule]) -> None:
    """Draw a dotted line at each trial where a new phase begins."""
    starts: set[int] = set()
    for schedule in schedules:
        starts.update(accumulate(phase.trials for phase in schedule.phases[:-1]))
    for start in starts:
        axes.axvline(start, color="#888888", linestyle=":", linewidth=1)
