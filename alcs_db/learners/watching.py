"""Playing one frozen trial, and noting the rule behind each step."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from alcs_db.environments.builtin.maze import open_cells, state_at
from alcs_db.environments.builtin.maze_text import EXITS
from alcs_db.environments.environment import Environment, Observation
from alcs_db.errors import InputError
from alcs_db.learners.engine.memory import BEGIN, END, NONE, TRUNCATED
from alcs_db.learners.evaluation import player_of
from alcs_db.learners.list_play import Actor, first_allowed
from alcs_db.learners.playing import Limit, ModelSimulator, simulate, simulator_of
from alcs_db.learners.reading import Reading
from alcs_db.rules.decision_list import Act, DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

Cell = tuple[int, int]


class Step(NamedTuple):
    perception: Perception
    cell: Cell | None  # in a maze
    decision: int  # from 1. The steps of a sequence share one.
    rule_no: int | None  # None where no rule could be chosen, so that the action was drawn at random
    position: int  # in the sequence, from 0
    action: int
    next: Perception
    next_cell: Cell | None
    reward: float
    terminated: bool


# From an observation, its reward and its phase: the next action, its rule, and its position in that rule's sequence.
Player = Callable[[Observation, float, int], tuple[int, int | None, int]]


def _rules_player(population: Population, place: Environment, seed: int) -> Player:
    agent, choosable = player_of(population, place, seed, beta_rl=0), set[int]()
    if len(population):
        choosable = set(population.column("rule_no")[Reading(population, [], place.actions).choosable].tolist())

    def play(observation: Observation, reward: float, phase: int) -> tuple[int, int | None, int]:
        seen = place.symbols_of(observation)
        action = (
            agent.begin(seen, explore=False)
            if phase == BEGIN
            else agent.observe(seen, reward, phase == END, phase == TRUNCATED)
        )
        if action is None or (used := agent.last_rule) is None:
            return NONE if action is None else action, None, 0
        return action, used.rule_no if used.rule_no in choosable else None, used.position

    return play


def _policy_player(policy: Population, place: Environment, draw: Callable[[], float]) -> Player:
    rules = DecisionList.of(policy)
    rule_no: int | None = None
    position = 0

    def decide(observation: Observation, allowed: list[int] | None) -> Act:
        nonlocal rule_no, position
        matching = rules.matching(place.symbols_of(observation))
        usable = (rule.rule_no for rule in matching if allowed is None or rule.act.within(allowed))
        rule_no, position = next(usable, None), 0
        return first_allowed((rule.act for rule in matching), allowed)

    def play(observation: Observation, reward: float, phase: int) -> tuple[int, int | None, int]:
        nonlocal position
        position += 1
        return actor.step(observation, reward, phase), rule_no, position

    actor = Actor(place, decide, draw)
    return play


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


def watch(population: Population, place: Environment, seed: int, start: str | None = None) -> list[Step]:
    """The rules must be in the environment's terms."""
    draw, place = Random(seed).random, place if start is None else _starting_at(place, start)
    player = _policy_player(population, place, draw) if population.is_policy else _rules_player(population, place, seed)
    simulator, cells = simulator_of(place, draw), open_cells(place.grid or ())
    steps: list[Step] = []
    under_way: tuple[Perception, Cell | None, int, int | None, int, int]

    def step(observation: Observation, reward: float, phase: int) -> int:
        nonlocal under_way
        seen = place.symbols_of(observation)
        cell = cells[simulator.state] if cells and isinstance(simulator, ModelSimulator) else None
        if phase != BEGIN:
            steps.append(Step(*under_way, seen, cell, reward, phase == END))
        action, rule_no, position = player(observation, reward, phase)
        under_way = seen, cell, (steps[-1].decision if steps else 0) + (position == 0), rule_no, position, action
        return action

    simulate(place, simulator, step, [seed], Limit())
    return steps
