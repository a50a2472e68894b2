"""A maze as a population sees it, cell by cell."""

from collections import Counter
from dataclasses import dataclass

from alcs_db.analysis.rules.choices import Choice, greedy_choices
from alcs_db.environments.builtin.maze import open_cells
from alcs_db.environments.builtin.maze_text import EXITS
from alcs_db.environments.environment import Environment
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception


@dataclass(frozen=True)
class Cell:
    row: int
    column: int
    choice: Choice | None  # None at an exit
    alias: int | None  # cells that look alike share a number, from 1


def seen_from_cells(place: Environment) -> dict[tuple[int, int], Perception]:
    """What is seen from each open cell of a maze that is no exit."""
    assert place.grid
    assert place.model
    seen_from = zip(open_cells(place.grid), place.model.seen, strict=True)
    return {(y, x): seen for (y, x), seen in seen_from if place.grid[y][x] not in EXITS}


def maze_cells(population: Population, place: Environment) -> list[Cell]:
    """The open cells; none if the environment is not a maze."""
    if place.grid is None or place.model is None:
        return []
    paths = seen_from_cells(place)
    counts = Counter(paths.values())
    aliases = {seen: number for number, seen in enumerate((seen for seen in counts if counts[seen] > 1), 1)}
    choices = dict(zip(counts, greedy_choices(population, list(counts)), strict=True))
    return [
        Cell(*at, choices[paths[at]], aliases.get(paths[at])) if at in paths else Cell(*at, None, None)
        for at in open_cells(place.grid)
    ]
