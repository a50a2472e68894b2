"""A Gymnasium environment as the learners step it."""

import logging
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium

from alcs_db.environments.dynamics import Ending, Simulated
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.gymnasium.spaces import MASK
from alcs_db.environments.masks import Masks
from alcs_db.environments.reward_weights import weighted
from alcs_db.errors import InputError, SimulatorError

logger = logging.getLogger(__name__)

Env = gymnasium.Env[Any, Any]


def close(env: Env) -> None:
    """Close an environment. A failure is only a warning, since nothing depends on the environment any more."""
    try:
        env.close()
    except Exception as error:  # Its message is left out, since that may hold a secret.
        logger.warning("Closing %s raised %s.", type(env.unwrapped).__name__, type(error).__name__)


def mask_of(env: Env, observation: Any, info: Mapping[str, Any]) -> Any:
    """The action mask, from wherever Gymnasium, PettingZoo or Stable-Baselines3 would have it."""
    for holder in (info, observation):
        if isinstance(holder, Mapping) and MASK in holder:
            return holder[MASK]
    for holder in (env, getattr(env.unwrapped, "inner", None)):
        while holder is not None:
            if hasattr(holder, "action_masks"):
                return holder.action_masks()
            holder = getattr(holder, "env", None)
    raise SimulatorError(f"It gives no mask: no {MASK} in its info or observation, and no method action_masks.")


@dataclass
class GymnasiumSimulator:
    """The Simulator that steps a Gymnasium object."""

    env: Env
    read: Callable[[Any], Observation]
    first_action: int = 0  # the environment's own number for our action 0
    closes_env: bool = False  # once nothing can step it any more. An object that the user made stays open.
    masks: Masks | None = None
    reward_weights: Sequence[float] | None = None
    _observation: Observation = ()

    def __post_init__(self) -> None:
        if self.closes_env:
            weakref.finalize(self, close, self.env)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy that is sent to another process has its own environment to close."""
        vars(self).update(state)
        self.__post_init__()

    def _arrive(self, observation: Any, info: Any, terminated: bool = False) -> Observation:
        """Read a raw observation, and note its mask unless no action will be taken there."""
        self._observation = self.read(observation)
        if self.masks and not terminated:
            self.masks.note(self._observation, mask_of(self.env, observation, info))
        return self._observation

    def reset(self, seed: int) -> Observation:
        return self._arrive(*self.env.reset(seed=seed))

    def step(self, action: int) -> tuple[Observation, float, Ending]:
        if self.masks and not self.masks.at(self._observation)[action]:
            raise InputError(
                f"The learner chose action {action}, which the mask forbids. "
                "self.environment.allowed(observation) lists those that it may take."
            )
        observation, reward, terminated, truncated, info = self.env.step(self.first_action + action)
        ending = Ending.TERMINATED if terminated else Ending.TRUNCATED if truncated else Ending.NO
        try:
            reward = weighted(reward, self.reward_weights)
        except (TypeError, ValueError):
            raise SimulatorError(f"The environment gave the reward {reward!r}, which is not a number.") from None
        return self._arrive(observation, info, terminated), reward, ending


def gymnasium_simulator(environment: Environment | None) -> GymnasiumSimulator | None:
    """The simulator behind an environment, if that is one of Gymnasium's."""
    code = environment.dynamics.code if environment and isinstance(environment.dynamics, Simulated) else None
    return code if isinstance(code, GymnasiumSimulator) else None
