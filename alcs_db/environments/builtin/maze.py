"""Grid mazes in which the agent sees its eight neighbours. Where an edge has no wall, it wraps."""

import re
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from alcs_db.environments.builtin.maze_text import EXITS, PATH, SYMBOLS, WALLS, recorded_grid
from alcs_db.environments.environment import Environment
from alcs_db.environments.model import MOVE, Model
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import EnvironmentSpec

DIRECTIONS = {
    "north": (-1, 0),
    "northeast": (-1, 1),
    "east": (0, 1),
    "southeast": (1, 1),
    "south": (1, 0),
    "southwest": (1, -1),
    "west": (0, -1),
    "northwest": (-1, -1),
}
EXIT_REWARD = 1000.0
MAX_STEPS = 100
CELL = re.compile(r"(\d{1,9}) *, *(\d{1,9})")

_SHIPPED = files("alcs_db.environments.builtin") / "mazes"
_WILSON = {".": "0", "O": "1", "Q": "2", "F": "9", "G": "8"}  # as pyalcs's woods are seen


def shipped_mazes() -> list[str]:
    return sorted(entry.name.removesuffix(".txt") for entry in _SHIPPED.iterdir())


def open_cells(grid: Sequence[str]) -> list[tuple[int, int]]:
    """The (row, column) of each state."""
    return [(y, x) for y, row in enumerate(grid) for x, cell in enumerate(row) if cell not in WALLS]


def state_at(text: str, place: Environment) -> int:
    """From ROW,COLUMN."""
    cell, cells = CELL.fullmatch(text.strip()), open_cells(place.grid or ())
    if not cell or (at := (int(cell[1]), int(cell[2]))) not in cells:
        raise InputError(f"{text} is not an open cell of {place.spec.id}. Rows and columns count from 0, walls too.")
    return cells.index(at)


def _model(grid: list[str], slip: float) -> Model:
    cells = open_cells(grid)
    state_of = {cell: state for state, cell in enumerate(cells)}
    exits = np.array([grid[y][x] in EXITS for y, x in cells])
    around = [[((y + dy) % len(grid), (x + dx) % len(grid[0])) for dy, dx in DIRECTIONS.values()] for y, x in cells]
    moves, knowable = [], []
    for state, neighbours in enumerate(around):
        if exits[state]:
            continue
        targets = [state_of.get(cell, state) for cell in neighbours]
        for action, intended in enumerate(targets):
            chances = {intended: 1 - slip}
            for target in targets if slip else ():
                chances[target] = chances.get(target, 0) + slip / len(targets)
            for target, chance in chances.items():
                moves.append((state, action, target, chance, EXIT_REWARD * exits[target], exits[target]))
                knowable.append(target == intended != state)
    seen = [tuple(SYMBOLS[grid[y][x]] for y, x in neighbours) for neighbours in around]
    return Model(seen, ~exits / (~exits).sum(), np.array(moves, MOVE), np.array(knowable))


def maze(spec: EnvironmentSpec) -> Environment:
    grid = recorded_grid(spec.grid or (_SHIPPED / f"{spec.id}.txt").read_text(encoding="utf-8"))
    names = {SYMBOLS[PATH]: "path"}
    for noun, kinds in (("wall", WALLS), ("exit", EXITS)):
        drawn = [kind for kind in kinds if kind == kinds[0] or any(kind in row for row in grid)]
        names |= {SYMBOLS[kind]: f"{noun} {n}" if drawn[1:] else noun for n, kind in enumerate(drawn, 1)}
    return Environment(
        spec=spec,
        alphabets=[list(names)] * len(DIRECTIONS),
        actions=len(DIRECTIONS),
        max_steps=spec.max_steps or MAX_STEPS,
        model=_model(grid, spec.slip),
        attribute_names=list(DIRECTIONS),
        action_names=list(DIRECTIONS),
        symbol_names=names,
        synonyms={theirs: ours for theirs, ours in _WILSON.items() if ours in names},
        grid=grid,
    )
