"""Playing one frozen trial, and noting the rule behind each step."""

from dataclasses import replace
from random import Random
from typing import NamedTuple

from alcs_db.environments.builtin.maze import Cell, maze_of
from alcs_db.environments.dynamics import ModelSimulator
from alcs_db.environments.environment import Environment, Observation
from alcs_db.errors import InputError
from alcs_db.evaluation.players import player_for
from alcs_db.learners.engine.memory import BEGIN, TERMINATED
from alcs_db.learners.playing import Limit, simulate
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception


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


def watch(population: Population, environment: Environment, seed: int, start: str | None = None) -> list[Step]:
    """The steps of one trial, which in a maze can `start` at a cell. The rules must be in the environment's terms."""
    maze = maze_of(environment)
    if start is not None:
        if maze is None:
            raise InputError(f"only in a maze can a trial start at a cell, and {environment.spec.id} is none.")
        environment = replace(environment, dynamics=maze.starting_at(start))
    draw = Random(seed).random
    player, simulator = player_for(population, environment, seed, draw), environment.simulator(draw)
    steps: list[Step] = []
    under_way: tuple[Perception, Cell | None, int, int, int | None, int]  # the first six fields of the next Step

    def step(observation: Observation, reward: float, phase: int) -> int:
        nonlocal under_way
        perception = environment.symbols_of(observation)
        cell = maze.cells[simulator.state] if maze and isinstance(simulator, ModelSimulator) else None
        if phase != BEGIN:
            steps.append(Step(*under_way, perception, cell, reward, phase == TERMINATED))
        move = player.move(observation, reward, phase)
        last_decision = steps[-1].decision if steps else 0
        under_way = perception, cell, last_decision + 1 if move.position == 0 else last_decision, *move
        return move.action

    simulate(environment, simulator, step, [seed], Limit())
    return steps
