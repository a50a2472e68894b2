"""The most probable path from one perception to another, through the learned model."""

import heapq
import math
from collections.abc import Sequence

from alcs_db.analysis.rules.forecasts import Forecast, Forecaster, recorded_outcomes
from alcs_db.analysis.words.perceptions import Typed, acting_perceptions, perception_text, read_perceptions
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.maze_text import EXITS, SYMBOLS
from alcs_db.environments.recorded import environment_of
from alcs_db.errors import InputError
from alcs_db.rows import Rows
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD
from alcs_db.rules.transitions import Perception, Transitions

_COLUMNS = ("step", "perception", "action", "name", "next", "probability", "so_far", "rule")
_MOST_PERCEPTIONS = 20_000
_NEARLY_SURE = 0.99  # Such a step counts as sure, or a detour would win by the last digits of its rules' quality.

Steps = tuple[Forecast, ...]


def _is_goal(perception: Perception, goals: Sequence[Perception]) -> bool:
    return any(
        all(wanted in (WILDCARD, symbol) for wanted, symbol in zip(goal, perception, strict=True)) for goal in goals
    )


def _enters_exit(path: Steps, start: Perception) -> bool:
    """Whether the last move heads for an exit in sight. That is needed since a dead end can look like the exit."""
    if not path:
        return False
    before_last_move = path[-2].perception if len(path) > 1 else start
    return before_last_move[path[-1].action] in map(SYMBOLS.get, EXITS)


def _likeliest_path(
    population: Population, start: Perception, goals: Sequence[Perception], to_exit: bool, listed: Transitions | None
) -> Steps | None:
    """The path that Dijkstra's search finds, where a step costs minus the logarithm of its chance."""
    possible = set(listed.perceptions) if listed else None
    passable = {start, *acting_perceptions(listed)} if listed else None
    forecaster = Forecaster(population, [start], recorded_outcomes(population))
    settled: set[Perception] = set()
    paths: list[Steps] = [()]
    queue = [(0.0, 0, 0, start)]  # Each entry has a path's cost, its length, its position in `paths`, and its end.
    while queue:
        cost, length, position, here = heapq.heappop(queue)
        path = paths[position]
        if _is_goal(here, goals) and (not to_exit or _enters_exit(path, start)):
            return path
        if here in settled or (passable and here not in passable):
            continue
        settled.add(here)
        if len(settled) > _MOST_PERCEPTIONS:
            raise InputError(f"No way was found among the {_MOST_PERCEPTIONS:,} likeliest perceptions.")
        for step in forecaster.at(here):
            is_new = step.perception not in settled or _is_goal(step.perception, goals)
            if step.probability * step.chance > 0 and is_new and (not possible or step.perception in possible):
                step_cost = 0.0 if step.chance >= _NEARLY_SURE else -math.log(step.chance)
                heapq.heappush(queue, (cost + step_cost, length + 1, len(paths), step.perception))
                paths.append((*path, step))
    return None


def _rows(population: Population, here: Perception, path: Steps) -> Rows:
    words = words_for(population)
    rows = []
    chance_so_far = 1.0
    for number, step in enumerate(path, 1):
        chance_so_far *= step.chance
        move = (perception_text(here), step.action, words.action(step.action), perception_text(step.perception))
        rows.append((number, *move, step.chance, chance_so_far, step.rule))
        here = step.perception
    return Rows.of_tuples(rows, _COLUMNS)


def plan(population: Population, start: Typed, goal: Typed) -> Rows | None:
    """A row for each step of the most probable way, or None if the rules know none. The shortest wins a tie.

    Where the environment lists its perceptions, a way goes only through those.

    Args:
        population: The model to plan through.
        start: A perception, as `predict` takes it.
        goal: A perception, with # for any symbol; or "exit", in a maze.
    """
    if not population.kind.has_effects:
        population.kind.require_learned("to plan through")
        raise InputError(
            f"{population.kind.description.capitalize()} have no effects, so there is no model to plan through."
        )
    environment = environment_of(population)
    first = read_perceptions(start, population, environment)[0]
    goals = read_perceptions(goal, population, environment, wildcards=True)
    to_exit = isinstance(goal, str) and goal.strip().lower() == "exit" and maze_of(environment) is not None
    path = _likeliest_path(population, first, goals, to_exit, environment.transitions if environment else None)
    return None if path is None else _rows(population, first, path)
