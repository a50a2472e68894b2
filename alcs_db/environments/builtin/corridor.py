"""The short corridor of Sutton and Barto (example 13.1), where only a stochastic policy reaches the exit."""

import numpy as np

from alcs_db.environments.builtin.maze import MAX_STEPS
from alcs_db.environments.dynamics import Tabulated
from alcs_db.environments.environment import Environment
from alcs_db.environments.model import MOVE, Model
from alcs_db.rules.environment_spec import EnvironmentSpec

_EXIT = 3
_NEXT = [(0, 1), (2, 0), (1, _EXIT)]  # by cell and action; the middle cell swaps left and right


def short_corridor(spec: EnvironmentSpec) -> Environment:
    """Three cells that look alike, and then the exit. Every step costs 1."""
    moves = np.array(
        [
            (cell, action, target, 1.0, -1.0, target == _EXIT)
            for cell, targets in enumerate(_NEXT)
            for action, target in enumerate(targets)
        ],
        MOVE,
    )
    seen = [("0",)] * len(_NEXT) + [("9",)]
    return Environment(
        spec=spec,
        alphabets=[["0", "9"]],
        actions=2,
        max_steps=spec.max_steps or MAX_STEPS,
        dynamics=Tabulated(Model(seen, np.array([1.0, 0, 0, 0]), moves, moves["state"] != moves["next"])),
        attribute_names=["place"],
        action_names=["left", "right"],
        symbol_names={"0": "corridor", "9": "exit"},
    )
