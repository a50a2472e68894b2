"""Grid mazes in which the agent sees its eight neighbours."""

import re
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from alcs_db.environments.environment import Environment
from alcs_db.environments.model import MOVE, Model
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import EnvironmentSpec

WALL, PATH, EXIT = "#", ".", "G"
SYMBOLS = {PATH: "0", WALL: "1", EXIT: "9"}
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
MAX_CELLS = 10_000

_SHIPPED = files("alcs_db.environments") / "mazes"
_SEPARATORS = re.compile(r'[\s,;|"]')


def shipped_mazes() -> list[str]:
    return sorted(entry.name.removesuffix(".txt") for entry in _SHIPPED.iterdir())


def parse_grid(text: str) -> list[str]:
    """The rows of a maze. Blank lines, a spreadsheet's separators and a title above it do not count."""
    lines = [(number, _SEPARATORS.sub("", line).upper()) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line]
    while lines and sum(cell in SYMBOLS for cell in lines[0][1]) * 2 < len(lines[0][1]):
        del lines[0]
    if not lines:
        raise InputError("holds no maze. Draw one with # for walls, . for paths and G for exits.")
    rows = [line for _, line in lines]
    if sum(map(len, rows)) > MAX_CELLS:
        raise InputError(f"the maze has more than the limit of {MAX_CELLS:,} cells.")
    for position, (number, row) in enumerate(lines):
        if strange := set(row) - set(SYMBOLS):
            raise InputError(f"line {number} has {min(strange)!r}; a maze has only # (wall), . (path) and G (exit).")
        if len(row) != len(rows[0]):
            raise InputError(f"line {number} has {len(row)} cells, but the first row has {len(rows[0])}.")
        if set(row if position in (0, len(rows) - 1) else row[0] + row[-1]) != {WALL}:
            raise InputError(f"line {number} is open to the outside; a maze needs walls all round.")
    for cell, name in ((PATH, "path cell (.)"), (EXIT, "exit (G)")):
        if not any(cell in row for row in rows):
            raise InputError(f"the maze has no {name}.")
    return rows


def open_cells(grid: Sequence[str]) -> list[tuple[int, int]]:
    """The (row, column) of each state."""
    return [(y, x) for y, row in enumerate(grid) for x, cell in enumerate(row) if cell != WALL]


def _model(grid: list[str], slip: float) -> Model:
    cells = open_cells(grid)
    state_at = {cell: state for state, cell in enumerate(cells)}
    exits = np.array([grid[y][x] == EXIT for y, x in cells])
    moves, knowable = [], []
    for state, (y, x) in enumerate(cells):
        if exits[state]:
            continue
        targets = [state_at.get((y + dy, x + dx), state) for dy, dx in DIRECTIONS.values()]
        for action, intended in enumerate(targets):
            chances = {intended: 1 - slip}
            for target in targets if slip else ():
                chances[target] = chances.get(target, 0) + slip / len(targets)
            for target, chance in chances.items():
                moves.append((state, action, target, chance, EXIT_REWARD * exits[target], exits[target]))
                knowable.append(target == intended != state)
    seen = [tuple(SYMBOLS[grid[y + dy][x + dx]] for dy, dx in DIRECTIONS.values()) for y, x in cells]
    return Model(seen, ~exits / (~exits).sum(), np.array(moves, MOVE), np.array(knowable))


def maze(spec: EnvironmentSpec) -> Environment:
    grid = parse_grid(spec.grid or (_SHIPPED / f"{spec.id}.txt").read_text(encoding="utf-8"))
    return Environment(
        spec=spec,
        alphabets=[list(SYMBOLS.values())] * len(DIRECTIONS),
        actions=len(DIRECTIONS),
        max_steps=spec.max_steps or MAX_STEPS,
        model=_model(grid, spec.slip),
        attribute_names=list(DIRECTIONS),
        action_names=list(DIRECTIONS),
        symbol_names={"0": "path", "1": "wall", "9": "exit"},
        grid=grid,
    )
