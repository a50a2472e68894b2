"""Our environments as Gymnasium's."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.shipped import GYMNASIUM_NAMESPACE, builtin_environment, identify, is_builtin, shipped
from alcs_db.environments.environment import Environment
from alcs_db.environments.model import Model
from alcs_db.environments.quiz import REWARD
from alcs_db.errors import unknown
from alcs_db.rules.environment_spec import EnvironmentSpec

RawObservation = NDArray[Any]


def _builtin_named(name: str, slip: float | None) -> Environment:
    spec = EnvironmentSpec.checked(identify(str(name)) | {"slip": slip or 0.0})
    if not is_builtin(spec):
        raise unknown("shipped environment", name, shipped())
    return builtin_environment(spec)


class ShippedEnv(gymnasium.Env[RawObservation, int]):
    """A shipped environment or a maze file as a Gymnasium environment.

    Observations are the symbols as numbers: in a maze, 0 for path, 1 for wall and 9 for exit. The real multiplexer
    gives its inputs as they are, before any bins.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, name: str | Environment, slip: float | None = None, render_mode: str | None = None) -> None:
        self.environment = name if isinstance(name, Environment) else _builtin_named(name, slip)
        self.render_mode = render_mode
        alphabets = self.environment.alphabets
        self.observation_space = (
            gymnasium.spaces.Box(0, 1, (len(alphabets),), np.float64)
            if self.environment.spec.bins
            else gymnasium.spaces.MultiDiscrete([max(map(int, alphabet)) + 1 for alphabet in alphabets])
        )
        self.action_space = gymnasium.spaces.Discrete(self.environment.actions)  # type: ignore[assignment]
        self.state = 0
        self._observation: RawObservation = np.zeros(0, np.int64)

    def _enter(self, model: Model, state: int) -> RawObservation:
        self.state, self._observation = state, np.array(model.seen[state], np.int64)
        return self._observation

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[RawObservation, dict[str, Any]]:
        super().reset(seed=seed)
        if model := self.environment.model:
            return self._enter(model, model.first_state(self.np_random.random())), {}
        quiz = self.environment.dynamics.quiz
        assert quiz
        self._observation = np.append(quiz.inputs([int(self.np_random.integers(2**63))]), 0)
        return self._observation, {}

    def step(self, action: int) -> tuple[RawObservation, float, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise gymnasium.error.InvalidAction(f"{action!r} is not in {self.action_space}")
        if model := self.environment.model:
            if self.state not in model.moves["state"]:
                raise gymnasium.error.ResetNeeded("The trial is over. Call reset.")
            state, reward, ends = model.move(self.state, action, self.np_random.random())
            return self._enter(model, state), reward, ends, False, {}
        quiz, inputs = self.environment.dynamics.quiz, self._observation[:-1]
        assert quiz
        [answer] = quiz.answers(inputs[np.newaxis])
        right = int(action == answer)
        self._observation = np.append(inputs, right)
        return self._observation, REWARD * right, True, False, {}

    def render(self) -> str | None:
        """A maze's grid with the agent as A, or any other environment's observation."""
        if self.render_mode is None:
            return None
        if (maze := maze_of(self.environment)) is None:
            symbols = list(map(str, self._observation))
            return (" " if max(map(len, symbols), default=0) > 1 else "").join(symbols)
        rows = [list(row) for row in maze.grid]
        y, x = maze.cells[self.state]
        rows[y][x] = "A"
        return "\n".join(map("".join, rows))


def register() -> None:
    """Register each shipped environment with Gymnasium, as alcs/NAME-v0."""
    for name, (_, limit) in shipped().items():
        if (identifier := f"{GYMNASIUM_NAMESPACE}/{name}-v0") not in gymnasium.registry:
            gymnasium.register(identifier, f"{__name__}:ShippedEnv", max_episode_steps=limit, kwargs={"name": name})
