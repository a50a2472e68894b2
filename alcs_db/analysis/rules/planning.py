"""The most probable way from one perception to another, through the learned model."""

import heapq
import math
from collections.abc import Sequence

from alcs_db.analysis.rules.forecasts import Forecast, Forecaster, recorded_outcomes
from alcs_db.analysis.words.perceptions import Typed, perception_text, read_perceptions
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.maze_text import EXITS, SYMBOLS
from alcs_db.environments.recorded import environment_of
from alcs_db.errors import InputError
from alcs_db.rows import Rows
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD
from alcs_db.rules.transitions import Perception

COLUMNS = ("step", "perception", "action", "name", "next", "probability", "so_far", "rule")
_MOST_PERCEPTIONS = 20_000
_NEARLY_SURE = 0.99  # Such a step counts as sure, or a detour would win by the last digits of its rules' quality.

Way = tuple[Forecast, ...]


def _fits(perception: Perception, goals: Sequence[Perception]) -> bool:
    return any(all(wanted in (WILDCARD, got) for wanted, got in zip(goal, perception, strict=True)) for goal in goals)


def _enters_exit(way: Way, first: Perception) -> bool:
    """A dead end can look just like the exit, so the last move must also head for an exit in sight."""
    before = way[-2].perception if way[1:] else first
    return before[way[-1].action] in map(SYMBOLS.get, EXITS)


def _rows(population: Population, here: Perception, way: Way) -> Rows:
    words, rows, so_far = words_for(population), [], 1.0
    for number, step in enumerate(way, 1):
        so_far *= step.chance
        move = (perception_text(here), step.action, words.action(step.action), perception_text(step.perception))
        rows.append((number, *move, step.chance, so_far, step.rule))
        here = step.perception
    return Rows.of_tuples(rows, COLUMNS)


def plan(population: Population, start: Typed, goal: Typed) -> Rows | None:
    """A row for each step of the most probable way, or None if the rules know none. The shortest wins a tie.

    Where the environment lists its perceptions, a way goes only through those.

    Args:
        population: The model to plan through.
        start: A perception, as `predict` takes it.
        goal: The same, with # for any symbol; or "exit", in a maze.
    """
    if not population.kind.has_effects:
        population.kind.require_learned("to plan through")
        raise InputError(
            f"{population.kind.description.capitalize()} have no effects, so there is no model to plan through."
        )
    place = environment_of(population)
    first = read_perceptions(start, population, place)[0]
    goals = read_perceptions(goal, population, place, wildcards=True)
    to_exit = isinstance(goal, str) and goal.strip().lower() == "exit" and maze_of(place) is not None
    known = place.transitions if place else None
    real = known and set(known.perceptions)
    passable = known and {first, *(known.perceptions[at] for at in known.acting)}
    forecaster, settled = Forecaster(population, [first], recorded_outcomes(population)), set[Perception]()
    ways: list[Way] = [()]
    queue = [(0.0, 0, 0, first)]
    while queue:
        cost, steps, number, here = heapq.heappop(queue)
        if _fits(here, goals) and (not to_exit or (steps and _enters_exit(ways[number], first))):
            return _rows(population, first, ways[number])
        if here in settled or (passable and here not in passable):
            continue
        settled.add(here)
        if len(settled) > _MOST_PERCEPTIONS:
            raise InputError(f"No way was found among the {_MOST_PERCEPTIONS:,} likeliest perceptions.")
        for step in forecaster.at(here):
            new = step.perception not in settled or _fits(step.perception, goals)
            if step.probability * step.chance > 0 and new and (not real or step.perception in real):
                ways.append((*ways[number], step))
                doubt = 0.0 if step.chance >= _NEARLY_SURE else -math.log(step.chance)
                heapq.heappush(queue, (cost + doubt, steps + 1, len(ways) - 1, step.perception))
    return None
