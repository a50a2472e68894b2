"""A task in which the reward is far from the step that earns it."""

from typing import Any

import gymnasium
from gymnasium import spaces


class KeyDoor(gymnasium.Env[Any, Any]):
    """Six cells in a row. The key lies in the first, and opens the door in the last."""

    action_space = spaces.Discrete(4)
    observation_space = spaces.Dict(cell=spaces.Discrete(6), door=spaces.Discrete(2), key=spaces.Discrete(2))

    def get_action_meanings(self) -> list[str]:
        return ["go left", "go right", "take", "open"]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict[str, int], dict[str, Any]]:
        super().reset(seed=seed)
        self.cell, self.key = int(self.np_random.integers(6)), 0
        return {"cell": self.cell, "door": 0, "key": 0}, {}

    def step(self, action: int) -> tuple[dict[str, int], float, bool, bool, dict[str, Any]]:
        self.cell = min(5, max(0, self.cell + {0: -1, 1: 1}.get(action, 0)))
        self.key |= (action, self.cell) == (2, 0)
        won = (action, self.cell, self.key) == (3, 5, 1)
        return {"cell": self.cell, "door": int(won), "key": self.key}, float(won), won, False, {}
