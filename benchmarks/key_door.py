"""This is a task in which the reward is far from the step that earns it."""

from typing import Any

import gymnasium
from gymnasium import spaces

LEFT, RIGHT, TAKE, OPEN = range(4)
KEY_CELL, DOOR_CELL = 0, 5


class KeyDoor(gymnasium.Env[Any, Any]):
    """There are six cells in a row. The key lies in the first, and opens the door in the last."""

    action_space = spaces.Discrete(4)
    observation_space = spaces.Dict(cell=spaces.Discrete(6), door=spaces.Discrete(2), key=spaces.Discrete(2))

    def get_action_meanings(self) -> list[str]:
        return ["go left", "go right", "take", "open"]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, int], dict[str, Any]]:
        super().reset(seed=seed)
        self.cell, self.key = int(self.np_random.integers(6)), 0
        return {"cell": self.cell, "door": 0, "key": 0}, {}

    def step(self, action: int) -> tuple[dict[str, int], float, bool, bool, dict[str, Any]]:
        self.cell = min(DOOR_CELL, max(KEY_CELL, self.cell + {LEFT: -1, RIGHT: 1}.get(action, 0)))
        if action == TAKE and self.cell == KEY_CELL:
            self.key = 1
        won = action == OPEN and self.cell == DOOR_CELL and self.key == 1
        return {"cell": self.cell, "door": int(won), "key": self.key}, float(won), won, False, {}
