"""Playing one frozen trial, and noting the rule behind each step."""

from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from alcs_db.environments.builtin.maze import open_cells, state_at
from alcs_db.environments.builtin.maze_text import EXITS
from alcs_db.environments.environment import Environment, Observation
from alcs_db.errors import InputError
from alcs_db.evaluation.players import player_for
from alcs_db.learners.engine.memory import BEGIN, END
from alcs_db.learners.playing import Limit, ModelSimulator, simulate, simulator_of
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

Cell = tuple[int, int]


class Step(NamedTuple):
    perception: Perception
    cell: Cell | None  # in a maze
    decision: int  # counted from 1. The steps of a sequence share one.
    action: int
    rule_no: int | None  # None where no rule could be chosen, so that the action was drawn at random
    position: int  # in the rule's sequence, from 0
    next: Perception
    next_cell: Cell | None
    reward: float
    terminated: bool


def _starting_at(place: Environment, cell: str) -> Environment:
    if not (place.grid and place.model):
        raise InputError(f"only in a maze can a trial start at a cell, and {place.spec.id} is none.")
    state = state_at(cell, place)
    row, column = open_cells(place.grid)[state]
    if place.grid[row][column] in EXITS:
        raise InputError(f"{cell} is an exit, where a trial is over.")
    return replace(
        place, model=replace(place.model, start=np.asarray(np.arange(len(place.model.seen)) == state, float))
    )


def watch(population: Population, environment: Environment, seed: int, start: str | None = None) -> list[Step]:
    """The steps of one trial, which in a maze can `start` at a cell. The rules must be in the environment's terms."""
    if start is not None:
        environment = _starting_at(environment, start)
    draw = Random(seed).random
    player, simulator = player_for(population, environment, seed, draw), simulator_of(environment, draw)
    cells = open_cells(environment.grid or ())
    steps: list[Step] = []
    under_way: tuple[Perception, Cell | None, int, int, int | None, int]  # the first six fields of the next Step

    def step(observation: Observation, reward: float, phase: int) -> int:
        nonlocal under_way
        perception = environment.symbols_of(observation)
        cell = cells[simulator.state] if cells and isinstance(simulator, ModelSimulator) else None
        if phase != BEGIN:
            steps.append(Step(*under_way, perception, cell, reward, phase == END))
        move = player.move(observation, reward, phase)
        last_decision = steps[-1].decision if steps else 0
        under_way = perception, cell, last_decision + 1 if move.position == 0 else last_decision, *move
        return move.action

    simulate(environment, simulator, step, [seed], Limit())
    return steps
