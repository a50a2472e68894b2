"""Our environments as Gymnasium's."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.environment import Environment
from alcs_db.environments.maze import MAX_STEPS, open_cells
from alcs_db.environments.model import Model
from alcs_db.environments.multiplexer import ADDRESS_BITS
from alcs_db.environments.shipped import GYMNASIUM_NAMESPACE, identify, is_own, own_environment, shipped
from alcs_db.errors import unknown
from alcs_db.rules.environment_spec import EnvironmentSpec

Seen = NDArray[np.int64]


def _named(name: str, slip: float | None) -> Environment:
    spec = EnvironmentSpec.checked(identify(str(name)) | {"slip": slip or 0.0})
    if not is_own(spec):
        raise unknown("shipped environment", name, shipped())
    return own_environment(spec)


class ShippedEnv(gymnasium.Env[Seen, int]):
    """Observations are the symbols as numbers: in a maze, 0 for path, 1 for wall and 9 for exit."""

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, name: str | Environment, slip: float | None = None, render_mode: str | None = None) -> None:
        self.environment = name if isinstance(name, Environment) else _named(name, slip)
        self.render_mode = render_mode
        highest = [max(map(int, alphabet)) for alphabet in self.environment.alphabets]
        self.observation_space = gymnasium.spaces.MultiDiscrete(np.array(highest) + 1)
        self.action_space = gymnasium.spaces.Discrete(self.environment.actions)  # type: ignore[assignment]
        self.state = 0
        self._seen = np.zeros(0, np.int64)

    def _enter(self, model: Model, state: int) -> Seen:
        self.state, self._seen = state, np.array(model.seen[state], np.int64)
        return self._seen

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Seen, dict[str, Any]]:
        super().reset(seed=seed)
        if model := self.environment.model:
            return self._enter(model, model.first_state(self.np_random.random())), {}
        assert self.environment.simulator
        self._seen = np.array(self.environment.simulator.reset(int(self.np_random.integers(2**63))))
        return self._seen, {}

    def step(self, action: int) -> tuple[Seen, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise gymnasium.error.InvalidAction(f"{action!r} is not in {self.action_space}")
        if model := self.environment.model:
            if self.state not in model.moves["state"]:
                raise gymnasium.error.ResetNeeded("The trial is over. Call reset.")
            state, reward, ends = model.move(self.state, action, self.np_random.random())
            return self._enter(model, state), reward, ends, False, {}
        assert self.environment.simulator
        seen, reward, ended = self.environment.simulator.step(action)
        self._seen = np.array(seen)
        return self._seen, reward, bool(ended), False, {}

    def render(self) -> str | None:
        if self.render_mode is None:
            return None
        if self.environment.grid is None:
            return "".join(map(str, self._seen))
        rows = [list(row) for row in self.environment.grid]
        y, x = open_cells(self.environment.grid)[self.state]
        rows[y][x] = "A"
        return "\n".join(map("".join, rows))


def register() -> None:
    for name in shipped():
        if (identifier := f"{GYMNASIUM_NAMESPACE}/{name}-v0") not in gymnasium.registry:
            limit = None if name in ADDRESS_BITS else MAX_STEPS  # a multiplexer ends after one step
            gymnasium.register(identifier, f"{__name__}:ShippedEnv", max_episode_steps=limit, kwargs={"name": name})
