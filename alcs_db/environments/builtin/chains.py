"""The problems with long chains of actions that pyalcs's users publish on: corridor, grid and finite-state world."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from alcs_db.environments.dynamics import Tabulated
from alcs_db.environments.environment import Environment
from alcs_db.environments.model import MOVE, Model
from alcs_db.rules.environment_spec import EnvironmentSpec

CORRIDOR_LIMIT, GRID_LIMIT = 200, 2000
_GRID_MOVES = {"left": (-1, 0), "right": (1, 0), "up": (0, 1), "down": (0, -1)}


def _toward_last_state(
    spec: EnvironmentSpec,
    sizes: dict[str, int],
    action_names: Sequence[str],
    following: Callable[[int, int], int],
    reward: float,
    limit: int,
    starts: int,
) -> Environment:
    """States are numbered by their attributes, the last varying fastest. Trials begin in the first `starts`."""
    alphabets = [list(map(str, range(size))) for size in sizes.values()]
    seen = list(product(*alphabets))
    goal = len(seen) - 1
    moves = np.array(
        [
            (state, action, to, 1.0, reward * (to == goal), to == goal)
            for state, action in product(range(goal), range(len(action_names)))
            for to in [following(state, action)]
        ],
        MOVE,
    )
    return Environment(
        spec=spec,
        alphabets=alphabets,
        actions=len(action_names),
        max_steps=spec.max_steps or limit,
        dynamics=Tabulated(
            Model(seen, (np.arange(len(seen)) < starts) / starts, moves, moves["state"] != moves["next"])
        ),
        attribute_names=list(sizes),
        action_names=list(action_names),
    )


def corridor(size: int, spec: EnvironmentSpec) -> Environment:
    def following(position: int, action: int) -> int:
        return position + 1 if action else max(position - 1, 0)

    return _toward_last_state(spec, {"position": size}, ["left", "right"], following, 1000, CORRIDOR_LIMIT, size - 1)


def grid(size: int, spec: EnvironmentSpec) -> Environment:
    steps = list(_GRID_MOVES.values())

    def following(state: int, action: int) -> int:
        x, y = state // size + steps[action][0], state % size + steps[action][1]
        return x * size + y if 0 <= x < size and 0 <= y < size else state

    return _toward_last_state(spec, {"x": size, "y": size}, list(_GRID_MOVES), following, 1000, GRID_LIMIT, size**2 - 1)


def finite_state_world(size: int, spec: EnvironmentSpec) -> Environment:
    """The main states come first. Each has a side state, `size` further on, which is a detour of one step."""

    def following(state: int, action: int) -> int:
        if state < size and action != state % 2:
            return size + state
        return 2 * size if state % size == size - 1 else state % size + 1

    return _toward_last_state(spec, {"state": 2 * size + 1}, ["even", "odd"], following, 100, 2 * size, 1)
