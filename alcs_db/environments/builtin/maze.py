"""Grid mazes in which the agent sees its eight neighbours. Where an edge has no wall, it wraps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files

import numpy as np

from alcs_db.environments.builtin.maze_text import EXITS, PATH, SYMBOLS, WALLS, recorded_grid
from alcs_db.environments.dynamics import Tabulated
from alcs_db.environments.environment import Environment
from alcs_db.environments.model import MOVE, Model
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.transitions import Perception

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
Cell = tuple[int, int]  # a row and a column

EXIT_REWARD = 1000.0
MAX_STEPS = 100
CELL = re.compile(r"(\d{1,9}) *, *(\d{1,9})")  # as users write one: ROW,COLUMN

_SHIPPED = files("alcs_db.environments.builtin") / "mazes"
# Our symbol for each of Wilson's, which are what an agent sees in pyalcs's woods.
_WILSONS_SYMBOLS = {".": "0", "O": "1", "Q": "2", "F": "9", "G": "8"}


def shipped_mazes() -> list[str]:
    """The names of the mazes that ship with alcs-db."""
    return sorted(entry.name.removesuffix(".txt") for entry in _SHIPPED.iterdir())


def _open_cells(grid: Sequence[str]) -> list[Cell]:
    return [(row, column) for row, line in enumerate(grid) for column, sign in enumerate(line) if sign not in WALLS]


@dataclass(frozen=True)
class Maze(Tabulated):
    """A model that can be drawn. Its states are the open cells of the grid, in reading order."""

    name: str
    grid: Sequence[str]  # its rows

    @cached_property
    def cells(self) -> list[Cell]:
        """The cell of each state."""
        return _open_cells(self.grid)

    def is_exit(self, cell: Cell) -> bool:
        row, column = cell
        return self.grid[row][column] in EXITS

    def seen_from(self, exits: bool = False) -> dict[Cell, Perception]:
        """What is seen from each open cell that is no exit, or else from each of the `exits`."""
        views = zip(self.cells, self.model.seen, strict=True)
        return {cell: perception for cell, perception in views if self.is_exit(cell) == exits}

    def state_at(self, text: str) -> int:
        """The state of the cell that is written as ROW,COLUMN."""
        written = CELL.fullmatch(text.strip())
        if not written or (cell := (int(written[1]), int(written[2]))) not in self.cells:
            raise InputError(f"{text} is not an open cell of {self.name}. Rows and columns count from 0, walls too.")
        return self.cells.index(cell)

    def starting_at(self, text: str) -> "Maze":
        """The same maze, in which every trial starts at the cell that is written as ROW,COLUMN."""
        state = self.state_at(text)
        if self.is_exit(self.cells[state]):
            raise InputError(f"{text} is an exit, where a trial is over.")
        start = np.zeros(len(self.cells))
        start[state] = 1
        return replace(self, model=replace(self.model, start=start))


def maze_of(environment: Environment | None) -> Maze | None:
    """The maze that an environment is, if it is one."""
    return environment.dynamics if environment and isinstance(environment.dynamics, Maze) else None


def _model(grid: list[str], slip: float) -> Model:
    """A move into a wall stays put. With the chance `slip`, a random move replaces the chosen one."""
    cells = _open_cells(grid)
    state_of = {cell: state for state, cell in enumerate(cells)}
    exits = np.array([grid[y][x] in EXITS for y, x in cells])
    neighbours_by_state = [
        [((y + dy) % len(grid), (x + dx) % len(grid[0])) for dy, dx in DIRECTIONS.values()] for y, x in cells
    ]
    moves, knowable = [], []
    for state, neighbours in enumerate(neighbours_by_state):
        if exits[state]:
            continue
        targets = [state_of.get(cell, state) for cell in neighbours]
        for action, intended in enumerate(targets):
            chances = {intended: 1 - slip}
            if slip:
                for target in targets:
                    chances[target] = chances.get(target, 0) + slip / len(targets)
            for target, chance in chances.items():
                moves.append((state, action, target, chance, EXIT_REWARD * exits[target], exits[target]))
                knowable.append(target == intended and target != state)
    seen = [tuple(SYMBOLS[grid[y][x]] for y, x in neighbours) for neighbours in neighbours_by_state]
    start = ~exits / (~exits).sum()
    return Model(seen, start, np.array(moves, MOVE), np.array(knowable))


def _symbol_names(grid: Sequence[str]) -> dict[str, str]:
    """What each symbol of a maze is called. Several kinds of wall or of exit are numbered, as in "wall 2"."""
    names = {SYMBOLS[PATH]: "path"}
    for noun, (usual, *others) in (("wall", list(WALLS)), ("exit", list(EXITS))):
        kinds = [usual, *(kind for kind in others if any(kind in row for row in grid))]
        for number, kind in enumerate(kinds, 1):
            names[SYMBOLS[kind]] = f"{noun} {number}" if len(kinds) > 1 else noun
    return names


def maze(spec: EnvironmentSpec) -> Environment:
    """The maze whose grid is in the record, or else the shipped one of its id."""
    grid = recorded_grid(spec.grid or (_SHIPPED / f"{spec.id}.txt").read_text(encoding="utf-8"))
    names = _symbol_names(grid)
    return Environment(
        spec=spec,
        alphabets=[list(names)] * len(DIRECTIONS),
        actions=len(DIRECTIONS),
        max_steps=spec.max_steps or MAX_STEPS,
        dynamics=Maze(_model(grid, spec.slip), spec.id, grid),
        attribute_names=list(DIRECTIONS),
        action_names=list(DIRECTIONS),
        symbol_names=names,
        synonyms={theirs: ours for theirs, ours in _WILSONS_SYMBOLS.items() if ours in names},
    )
