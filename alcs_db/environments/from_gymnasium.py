"""Any Gymnasium environment with discrete actions."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.bins import Bins, cut_points
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.model import MOVE, Model
from alcs_db.environments.phenotype_actions import PhenotypeActions
from alcs_db.environments.spaces import Symbols, extents, flattener
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import EnvironmentSpec

Env = gymnasium.Env[Any, Any]

DEFAULT_MAX_STEPS = 1000  # for an environment with no limit of its own
_SAMPLED_STEPS = 5000
# Gymnasium documents these names, but does not expose them.
_NAMES = {
    "CartPole": (["position", "velocity", "angle", "angular velocity"], ["push left", "push right"]),
    "MountainCar": (["position", "velocity"], ["accelerate left", "coast", "accelerate right"]),
    "FrozenLake": (["cell"], ["left", "down", "right", "up"]),
    "CliffWalking": (["cell"], ["up", "right", "down", "left"]),
    "Taxi": (["state"], ["south", "north", "east", "west", "pick up", "drop off"]),
    "Blackjack": (["sum", "dealer's card", "usable ace"], ["stick", "hit"]),
}


class _Simulator:
    def __init__(self, env: Env, read: Callable[[Any], Observation], first_action: int) -> None:
        self.env, self.read, self.first_action = env, read, first_action

    def reset(self, seed: int) -> Observation:
        return self.read(self.env.reset(seed=seed)[0])

    def step(self, action: int) -> tuple[Observation, float, bool]:
        observation, reward, terminated, truncated, _ = self.env.step(self.first_action + action)
        return self.read(observation), float(reward), bool(terminated or truncated)


def make(spec: EnvironmentSpec) -> Env:
    try:
        return gymnasium.make(spec.id, max_episode_steps=spec.max_steps, **spec.args)  # type: ignore[arg-type]
    except Exception as error:  # an environment's constructor may refuse its arguments in any way
        reason = str(error).split(" was raised from")[0]
        raise InputError(f"Gymnasium cannot make {spec.id}: {type(error).__name__}: {reason}") from None


def describe(env: Env) -> EnvironmentSpec:
    """The record of an object. It is `live` unless id and arguments make the same environment again."""
    if env.spec is None:
        return EnvironmentSpec(id=type(env.unwrapped).__name__, live=True)
    registered = gymnasium.registry.get(env.spec.id)
    args = {k: v for k, v in env.spec.kwargs.items() if not registered or repr(registered.kwargs.get(k)) != repr(v)}
    plain = json.loads(json.dumps(args, default=repr))
    live = registered is None or bool(env.spec.additional_wrappers) or repr(plain) != repr(args)
    own_limit = registered and registered.max_episode_steps
    max_steps = None if env.spec.max_episode_steps == own_limit else env.spec.max_episode_steps
    return EnvironmentSpec(id=env.spec.id, args=plain, max_steps=max_steps, live=live)


def _ranges(env: Env) -> NDArray[Any]:
    """Each continuous value's bounds; where it has none, the middle 98% of what random actions reach."""
    found = extents(env.observation_space)
    continuous = [not isinstance(extent, range) for extent in found]
    bounds = np.array([extent for extent in found if not isinstance(extent, range)])
    unbounded = np.abs(bounds) > 1e30
    if not unbounded.any():
        return bounds
    flatten, seen = flattener(env.observation_space), []
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(_SAMPLED_STEPS):
        observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
        seen.append(flatten(observation))
        if terminated or truncated:
            env.reset()
    return np.where(unbounded, np.quantile(np.array(seen)[:, continuous], [0.01, 0.99], axis=0).T, bounds)


def _model(env: Env) -> Model | None:
    """From the `P` table of toy-text environments, unless a wrapper may have changed what it says."""
    inner: Any = env.unwrapped
    layer: Any = env
    while layer is not inner:
        if type(layer).__module__ != gymnasium.wrappers.TimeLimit.__module__ or "Autoreset" in type(layer).__name__:
            return None
        layer = layer.env
    start: Any = getattr(inner, "initial_state_distrib", None)
    tabular = isinstance(getattr(inner, "P", None), dict) and start is not None
    if not tabular or not isinstance(env.observation_space, gymnasium.spaces.Discrete):
        return None
    if getattr(inner, "fickle_passenger", False):  # Taxi's P leaves this out
        return None
    reached, moves = set(np.flatnonzero(start).tolist()), []
    waiting = list(reached)
    while waiting:
        state = waiting.pop()
        for action, outcomes in inner.P[state].items():
            for chance, following, reward, ends in outcomes:
                if chance > 0:
                    moves.append((state, action, following, chance, reward, ends))
                    if not ends and following not in reached:
                        reached.add(following)
                        waiting.append(following)
    table = np.array(sorted(moves), MOVE)
    seen = [(str(state),) for state in range(int(env.observation_space.n))]
    return Model(seen, np.asarray(start, float), table, table["state"] != table["next"])


def adapt(env: Env, spec: EnvironmentSpec, bins: Bins | None = None) -> Environment:
    if spec.phenotypes:
        env = PhenotypeActions(env, spec.phenotypes, spec.resolution)
    actions = env.action_space
    if not isinstance(actions, gymnasium.spaces.Discrete):
        raise InputError(f"{spec.id} has the actions {actions}, but the learners need Discrete ones. See --phenotypes.")
    continuous = sum(not isinstance(extent, range) for extent in extents(env.observation_space))
    if bins is not None and not continuous:
        raise InputError(f"{spec.id} has no continuous observations, so it takes no bins.")
    if bins is not None:
        spec = spec.model_copy(update={"bins": cut_points(bins, continuous, cache(lambda: _ranges(env)))})
    if continuous and spec.bins is None:
        raise InputError(f"{spec.id} has {continuous} continuous values. Say how to cut them, such as --bins 6.")
    symbols = Symbols(env.observation_space, spec.bins or ())
    attribute_names, action_names = (None, None) if spec.live else _NAMES.get(spec.id.split("-")[0], (None, None))
    if isinstance(env, PhenotypeActions):
        action_names = env.action_names
    return Environment(
        spec=spec,
        alphabets=symbols.alphabets,
        actions=int(actions.n),
        max_steps=spec.max_steps or (env.spec and env.spec.max_episode_steps) or DEFAULT_MAX_STEPS,
        model=_model(env),
        simulator=_Simulator(env, symbols.read, int(actions.start)),
        attribute_names=attribute_names,
        action_names=action_names,
        coarse=bool(continuous),
        reader=symbols.read,
    )


def with_phenotypes(own: Environment) -> Environment:
    """One of our own environments, stepped through the wrapper."""
    from alcs_db.environments.to_gymnasium import ShippedEnv

    plain = replace(own, spec=own.spec.model_copy(update={"phenotypes": None, "resolution": None}))
    env = PhenotypeActions(ShippedEnv(plain), own.spec.phenotypes or 1, own.spec.resolution)
    simulator = _Simulator(env, own.positions_of, 0)
    return replace(
        own, actions=len(env.phenotypes), action_names=env.action_names, model=None, simulator=simulator, grid=None
    )
