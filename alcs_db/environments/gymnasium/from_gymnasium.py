"""Any Gymnasium environment with discrete actions."""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import EnumType
from functools import cache
from operator import getitem
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import TimeLimit

from alcs_db.environments.action_parts import name_of_parts
from alcs_db.environments.bins import Bins
from alcs_db.environments.dynamics import Simulated
from alcs_db.environments.environment import Environment
from alcs_db.environments.gymnasium.cutting import chosen_cuts, random_observations
from alcs_db.environments.gymnasium.documented import documented_names
from alcs_db.environments.gymnasium.makers import Maker, maker_named
from alcs_db.environments.gymnasium.old_gym import modernised
from alcs_db.environments.gymnasium.own_model import Table, declared_table, is_borne_out
from alcs_db.environments.gymnasium.phenotype_actions import PhenotypeActions
from alcs_db.environments.gymnasium.simulator import Env, GymnasiumSimulator, close
from alcs_db.environments.gymnasium.spaces import Shape, Symbols
from alcs_db.environments.gymnasium.to_gymnasium import ShippedEnv
from alcs_db.environments.gymnasium.wrappers import CombinedActions, WithResetOptions, has_parts
from alcs_db.environments.masks import Masks
from alcs_db.environments.model import Model
from alcs_db.environments.reward_weights import wrong_weights
from alcs_db.errors import AlcsError, InputError, SimulatorError, naming, raised
from alcs_db.rules.environment_spec import EnvironmentSpec

logger = logging.getLogger(__name__)

DEFAULT_MAX_STEPS = 1000  # for an environment with no limit of its own


def unrendered(spec: EnvironmentSpec) -> EnvironmentSpec:
    """How an environment is shown is no part of it, and a record must not open a window."""
    return spec.model_copy(update={"args": {name: value for name, value in spec.args.items() if name != "render_mode"}})


def _is_remade(env: Env, spec: EnvironmentSpec, maker: Maker) -> bool:
    """Whether the record gives the same table of moves again. Without such a table, it is taken on trust."""
    if (moves := _moves(env)) is None:
        return True
    twin = maker.make(spec)
    again = _moves(twin)
    close(twin)
    return again is not None and all(map(np.array_equal, moves, again))


def _is_drawn_at_random(env: Env, spec: EnvironmentSpec) -> bool:
    return (
        isinstance(env.unwrapped, FrozenLakeEnv) and spec.args.get("map_name", "") is None and not spec.args.get("desc")
    )


def _pinned(env: Env, spec: EnvironmentSpec, maker: Maker | None = None) -> EnvironmentSpec:
    """The record with what the constructor drew at random; `live` if it still makes another environment."""
    spec = unrendered(spec)
    if _is_drawn_at_random(env, spec):
        lake = [row.tobytes().decode() for row in env.get_wrapper_attr("desc")]
        spec = spec.model_copy(update={"args": spec.args | {"desc": lake}})
    return (
        spec
        if spec.live or _is_remade(env, spec, maker or maker_named(spec.id))
        else spec.model_copy(update={"live": True})
    )


def from_record(maker: Maker, spec: EnvironmentSpec, bins: Bins | None, new: bool) -> Environment:
    env = maker.make(spec)
    try:
        if not new and _is_drawn_at_random(env, spec):
            raise InputError(f"The lake of this {spec.id} was drawn at random and not recorded, so it is lost.")
        return adapt(env, _pinned(env, spec, maker) if new else spec, bins, ours=True)
    except BaseException:
        close(env)
        raise


def _layers(env: Env) -> Iterator[Env]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _limits(env: Env) -> list[int]:
    return [layer._max_episode_steps for layer in _layers(env) if isinstance(layer, TimeLimit)]


def describe(given: Any, max_steps: int | None) -> tuple[Env, EnvironmentSpec]:
    """An object as it will be played, and its record. That is `live` unless it makes the same environment again."""
    name = getattr(getattr(given, "spec", None), "id", type(getattr(given, "unwrapped", given)).__name__)
    with naming(name), _blamed():
        env = modernised(given)
    record = env.spec
    while max_steps is not None and isinstance(env, TimeLimit):  # the user's limit replaces the object's
        env = env.env
    limit = min(_limits(env) if max_steps is None else [*_limits(env), max_steps], default=DEFAULT_MAX_STEPS)
    registered = record and gymnasium.registry.get(record.id)
    usual = (registered and registered.max_episode_steps) or DEFAULT_MAX_STEPS
    fields: dict[str, Any] = {"id": name, "live": True}
    if record:
        shown = {name: value for name, value in record.kwargs.items() if name != "render_mode"}
        defaults = registered.kwargs if registered else {}
        args = {
            name: value for name, value in shown.items() if not registered or repr(defaults.get(name)) != repr(value)
        }
        plain = json.loads(json.dumps(args, default=repr))
        live = registered is None or bool(record.additional_wrappers) or repr(plain) != repr(args)
        fields = {"id": record.id, "args": plain, "live": live}
    fields["max_steps"] = None if limit == usual and max_steps is None else limit
    return env, _pinned(env, EnvironmentSpec.checked(fields))


def _moves(env: Env) -> Table | None:
    """The table `P` of toy-text environments, unless a wrapper may have changed its moves."""
    if any(kind.__module__ != TimeLimit.__module__ or "Autoreset" in kind.__name__ for kind in map(type, _layers(env))):
        return None
    return declared_table(env.unwrapped) if isinstance(env.observation_space, gymnasium.spaces.Discrete) else None


@cache
def _say_not_believed(identifier: str) -> None:
    """Once for each environment."""
    logger.warning("The steps of %s do not bear out its table P, so only its steps are used.", identifier)


def _model(env: Env, spec: EnvironmentSpec, symbols: Symbols) -> Model | None:
    if spec.reward_weights or (table := _moves(env)) is None:
        return None
    if not is_borne_out(env.unwrapped, table):
        _say_not_believed(spec.id)
        return None
    (start, moves), space = table, cast(Any, env.observation_space)
    shown = map(symbols.read, range(space.start, space.start + space.n))
    seen = [tuple(map(getitem, symbols.alphabets, observation)) for observation in shown]
    return Model(seen, start, moves, moves["state"] != moves["next"])


@contextmanager
def _blamed() -> Iterator[None]:
    try:
        yield
    except AlcsError:
        raise
    except Exception as error:  # it is someone else's code, which can fail in any way
        raise SimulatorError(f"reset {raised(error)}") from error


def _action_names(env: Env, actions: int) -> list[str] | None:
    """As MiniGrid gives them, in an enumeration, or as the Atari games do."""
    inner = env.unwrapped
    if isinstance(kinds := getattr(inner, "actions", None), EnumType):
        found: dict[Any, str] = {one.value: one.name for one in cast(Any, kinds)}
    else:
        found = dict(enumerate(getattr(inner, "get_action_meanings", list)()))
    return [str(found[action]) for action in range(actions)] if found.keys() >= set(range(actions)) else None


def _wrapped(env: Env, spec: EnvironmentSpec) -> Env:
    """With the record's options for reset, and with actions that are single numbers."""
    declared = getattr(env.unwrapped, "reward_space", None)  # as MO-Gymnasium's have
    with naming(spec.id):
        if (shape := getattr(declared, "shape", None)) and math.prod(shape) != len(spec.reward_weights or [1]):
            raise InputError(wrong_weights(math.prod(shape), spec.reward_weights))
        env = WithResetOptions(env, spec.reset_options) if spec.reset_options else env
        if has_parts(getattr(env, "action_space", None)) and not spec.phenotypes:
            return CombinedActions(env)
    return PhenotypeActions(env, spec.phenotypes, spec.resolution) if spec.phenotypes else env


def adapt(env: Env, spec: EnvironmentSpec, bins: Bins | None, ours: bool = False) -> Environment:
    env = _wrapped(env, spec)
    actions = getattr(env, "action_space", None)
    if not isinstance(actions, gymnasium.spaces.Discrete):
        raise InputError(f"{spec.id} has the actions {actions}, but the learners need discrete ones. See --phenotypes.")

    @cache
    def example() -> Any:
        return next(random_observations(env, spec))

    attribute_names, action_names = documented_names(spec)
    with naming(spec.id):
        shape = Shape(getattr(env, "observation_space", gymnasium.Space()), example, spec)
        if bins is not None:
            spec = spec.model_copy(update={"bins": chosen_cuts(env, shape, spec, bins, shape.names or attribute_names)})
        symbols = Symbols(shape, spec.bins or ())
    if isinstance(env, PhenotypeActions):
        action_names = env.action_names
    combined = env if isinstance(env, CombinedActions) else None
    if combined:
        action_names = [name_of_parts(values, combined.part_names) for values in combined.combinations]
    masks = Masks(int(actions.n), combined.sizes if combined else None) if spec.action_mask else None
    simulator = GymnasiumSimulator(env, symbols.read, int(actions.start), ours, masks, spec.reward_weights)
    return Environment(
        spec=spec,
        alphabets=symbols.alphabets,
        actions=int(actions.n),
        max_steps=spec.max_steps or min(_limits(env), default=DEFAULT_MAX_STEPS),
        dynamics=Simulated(simulator, _model(env, spec, symbols)),
        attribute_names=shape.names or attribute_names,
        action_names=action_names or _action_names(env, int(actions.n)),
        pictorial=any(extent.in_picture for extent in shape.extents),
        reader=symbols.read,
        masks=masks,
        action_parts=combined.combinations if combined else None,
    )


def with_phenotypes(own: Environment) -> Environment:
    """One of our own environments, stepped through the wrapper."""
    env = PhenotypeActions(ShippedEnv(own), own.spec.phenotypes or 1, own.spec.resolution)
    simulator = GymnasiumSimulator(env, own.read)
    return replace(own, actions=len(env.phenotypes), action_names=env.action_names, dynamics=Simulated(simulator))
