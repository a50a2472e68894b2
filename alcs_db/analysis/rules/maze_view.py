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
    perception_at = maze.seen_from()
    cell_counts = Counter(perception_at.values())
    aliased = [perception for perception, count in cell_counts.items() if count > 1]
    aliases = {perception: number for number, perception in enumerate(aliased, 1)}
    choices = dict(zip(cell_counts, greedy_choices(population, list(cell_counts)), strict=True))
    cells = []
    for row, column in maze.cells:
        if perception := perception_at.get((row, column)):
            cells.append(Cell(row, column, choices[perception], aliases.get(perception)))
        else:
            cells.append(Cell(row, column, choice=None, alias=None))
    return cells
