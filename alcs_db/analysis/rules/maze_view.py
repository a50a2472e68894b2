"""A maze as a population sees it, cell by cell."""

from collections import Counter
from dataclasses import dataclass

from alcs_db.analysis.rules.choices import Choice, greedy_choices
from alcs_db.environments.builtin.maze import Maze
from alcs_db.rules.population import Population


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    choice: Choice | None  # None at an exit
    alias: int | None  # cells that look alike share a number, from 1


def maze_cells(population: Population, maze: Maze) -> list[Cell]:
    """The open cells, each with the population's choice there."""
    paths = maze.seen_from()
    counts = Counter(paths.values())
    aliases = {seen: number for number, seen in enumerate((seen for seen in counts if counts[seen] > 1), 1)}
    choices = dict(zip(counts, greedy_choices(population, list(counts)), strict=True))
    return [
        Cell(*at, choices[paths[at]], aliases.get(paths[at])) if at in paths else Cell(*at, None, None)
        for at in maze.cells
    ]
