"""The problems with long chains of actions that pyalcs's users publish on: corridor, grid and finite-state world."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from alcs_db.environments.dynamics import Tabulated
from alcs_db.environments.environment import Environment
from alcs_db.environments.model import MOVE, Model
from alcs_db.rules.environment_spec import EnvironmentSpec

CORRIDOR_LIMIT, GRID_LIMIT = 200, 2000  # steps in a trial
_GRID_MOVES = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}


def _toward_last_state(
    spec: EnvironmentSpec,
    next_state: Callable[[int, int], int],
    *,
    sizes: dict[str, int],
    action_names: Sequence[str],
    reward: float,
    max_steps: int,
    starts: int,
) -> Environment:
    """An environment in which reaching the last state pays the `reward` and ends the trial.

    `sizes` has the number of values of each attribute. States are numbered by those, the last varying fastest.
    `next_state` takes a state and an action. A trial begins in any of the first `starts` states.
    """
    alphabets = [list(map(str, range(size))) for size in sizes.values()]
    seen = list(product(*alphabets))
    goal = len(seen) - 1
    rows = []
    for state, action in product(range(goal), range(len(action_names))):
        target = next_state(state, action)
        rows.append((state, action, target, 1.0, reward if target == goal else 0, target == goal))
    moves = np.array(rows, MOVE)
    start = (np.arange(len(seen)) < starts) / starts
    return Environment(
        spec=spec,
        alphabets=alphabets,
        actions=len(action_names),
        max_steps=spec.max_steps or max_steps,
        dynamics=Tabulated(Model(seen, start, moves, knowable=moves["state"] != moves["next"])),
        attribute_names=list(sizes),
        action_names=list(action_names),
    )


def corridor(size: int, spec: EnvironmentSpec) -> Environment:
    """A row of cells, with the goal at its right end."""

    def next_state(position: int, action: int) -> int:
        return position + 1 if action else max(position - 1, 0)

    return _toward_last_state(
        spec,
        next_state,
        sizes={"position": size},
        action_names=["left", "right"],
        reward=1000,
        max_steps=CORRIDOR_LIMIT,
        starts=size - 1,
    )


def grid(size: int, spec: EnvironmentSpec) -> Environment:
    """A square of cells, with the goal in its upper right corner."""
    offsets = list(_GRID_MOVES.values())

    def next_state(state: int, action: int) -> int:
        dx, dy = offsets[action]
        x, y = state // size + dx, state % size + dy
        return x * size + y if 0 <= x < size and 0 <= y < size else state

    return _toward_last_state(
        spec,
        next_state,
        sizes={"x": size, "y": size},
        action_names=list(_GRID_MOVES),
        reward=1000,
        max_steps=GRID_LIMIT,
        starts=size**2 - 1,
    )


def finite_state_world(size: int, spec: EnvironmentSpec) -> Environment:
    """A chain of `size` main states, in which the right action says whether the state is even or odd.

    The wrong action leads to a side state, whose number is `size` higher, and which is a detour of one step.
    """
    goal = 2 * size

    def next_state(state: int, action: int) -> int:
        if state < size and action != state % 2:
            return size + state
        return goal if state % size == size - 1 else state % size + 1

    return _toward_last_state(
        spec,
        next_state,
        sizes={"state": goal + 1},
        action_names=["even", "odd"],
        reward=100,
        max_steps=2 * size,
        starts=1,
    )
