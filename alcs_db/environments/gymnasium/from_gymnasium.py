"""Making an Environment from any Gymnasium environment with discrete actions.

`from_record` makes the Gymnasium object from a record, and `describe` makes the record from an object. Either way,
`adapt` then turns the two into an Environment.
"""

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
from gymnasium.envs.registration import EnvSpec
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
    """The record without its render_mode, which is no part of the task and could open a window."""
    return spec.model_copy(update={"args": {name: value for name, value in spec.args.items() if name != "render_mode"}})


def _is_made_again(env: Env, spec: EnvironmentSpec, maker: Maker) -> bool:
    """Whether the record gives the same table of moves again. Without such a table, it is taken on trust."""
    if (table := _table_of(env)) is None:
        return True
    twin = maker.make(spec)
    twins_table = _table_of(twin)
    close(twin)
    return twins_table is not None and all(map(np.array_equal, table, twins_table))


def _has_random_lake(env: Env, spec: EnvironmentSpec) -> bool:
    """Whether it is a FrozenLake that draws its own map, as it does when `map_name` is None and there is no `desc`."""
    has_no_map = spec.args.get("map_name", "") is None and not spec.args.get("desc")
    return isinstance(env.unwrapped, FrozenLakeEnv) and has_no_map


def _pinned(env: Env, spec: EnvironmentSpec, maker: Maker | None = None) -> EnvironmentSpec:
    """The record with what the constructor drew at random. If it still makes another environment, it is `live`."""
    spec = unrendered(spec)
    if _has_random_lake(env, spec):
        lake = [row.tobytes().decode() for row in env.get_wrapper_attr("desc")]
        spec = spec.model_copy(update={"args": spec.args | {"desc": lake}})
    if spec.live or _is_made_again(env, spec, maker or maker_named(spec.id)):
        return spec
    return spec.model_copy(update={"live": True})


def from_record(maker: Maker, spec: EnvironmentSpec, bins: Bins | None, is_new: bool) -> Environment:
    """The environment that the `maker` makes. A record that `is_new` comes from the user, and not from a store."""
    env = maker.make(spec)
    try:
        if not is_new and _has_random_lake(env, spec):
            raise InputError(f"The lake of this {spec.id} was drawn at random and not recorded, so it is lost.")
        return adapt(env, _pinned(env, spec, maker) if is_new else spec, bins, closes_env=True)
    except BaseException:
        close(env)
        raise


def _wrappers_of(env: Env) -> Iterator[Env]:
    """The Gymnasium wrappers around an environment, outermost first."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _time_limits(env: Env) -> list[int]:
    return [wrapper._max_episode_steps for wrapper in _wrappers_of(env) if isinstance(wrapper, TimeLimit)]


def _fields_from(env_spec: EnvSpec) -> dict[str, Any]:
    """The id and arguments with which Gymnasium made an object, and whether it is `live`: they cannot make it again."""
    registered = gymnasium.registry.get(env_spec.id)
    args = {name: value for name, value in env_spec.kwargs.items() if name != "render_mode"}
    if registered:
        args = {name: value for name, value in args.items() if repr(registered.kwargs.get(name)) != repr(value)}
    args_in_json = json.loads(json.dumps(args, default=repr))
    live = registered is None or bool(env_spec.additional_wrappers) or repr(args_in_json) != repr(args)
    return {"id": env_spec.id, "args": args_in_json, "live": live}


def describe(source: Any, max_steps: int | None) -> tuple[Env, EnvironmentSpec]:
    """A user's object as it will be played, and its record. `max_steps` replaces the object's own time limit."""
    class_name = type(getattr(source, "unwrapped", source)).__name__
    name = getattr(getattr(source, "spec", None), "id", class_name)
    with naming(name), _blaming_reset():
        env = modernised(source)
    env_spec = env.spec
    fields = _fields_from(env_spec) if env_spec else {"id": name, "live": True}
    if max_steps is None:  # The record has the object's limit only if its id would give another.
        registered = gymnasium.registry.get(env_spec.id) if env_spec else None
        usual_limit = (registered and registered.max_episode_steps) or DEFAULT_MAX_STEPS
        limit = min(_time_limits(env), default=DEFAULT_MAX_STEPS)
        fields["max_steps"] = None if limit == usual_limit else limit
    else:
        while isinstance(env, TimeLimit):
            env = env.env
        fields["max_steps"] = min([max_steps, *_time_limits(env)])  # A limit under another wrapper still holds.
    return env, _pinned(env, EnvironmentSpec.checked(fields))


def _leaves_moves_alone(wrapper: Env) -> bool:
    """TimeLimit's module has the wrappers that only check, count or stop a trial, and also Autoreset."""
    kind = type(wrapper)
    return kind.__module__ == TimeLimit.__module__ and "Autoreset" not in kind.__name__


def _table_of(env: Env) -> Table | None:
    """The table `P` of toy-text environments, unless a wrapper may have changed its moves."""
    if not all(map(_leaves_moves_alone, _wrappers_of(env))):
        return None
    return declared_table(env.unwrapped) if isinstance(env.observation_space, gymnasium.spaces.Discrete) else None


@cache
def _say_not_believed(identifier: str) -> None:
    """Warn that a table is not used. The cache lets that be said once for each environment."""
    logger.warning("The steps of %s do not bear out its table P, so only its steps are used.", identifier)


def _model(env: Env, spec: EnvironmentSpec, symbols: Symbols) -> Model | None:
    """The model that the environment's own table gives, if it has one and its steps bear that out."""
    if spec.reward_weights or (table := _table_of(env)) is None:
        return None
    if not is_borne_out(env.unwrapped, table):
        _say_not_believed(spec.id)
        return None
    space = cast(Any, env.observation_space)
    observations = map(symbols.read, range(space.start, space.start + space.n))
    seen = [tuple(map(getitem, symbols.alphabets, observation)) for observation in observations]
    return Model(seen, table.start, table.moves, knowable=table.moves["state"] != table.moves["next"])


@contextmanager
def _blaming_reset() -> Iterator[None]:
    """Report an exception as one of the environment's `reset`, which is what `modernised` calls."""
    try:
        yield
    except AlcsError:
        raise
    except Exception as error:  # it is someone else's code, which can fail in any way
        raise SimulatorError(f"reset {raised(error)}") from error


def _action_names(env: Env, actions: int) -> list[str] | None:
    """The names that an environment gives its actions: in an enumeration as MiniGrid does, or as Atari games do."""
    inner = env.unwrapped
    if isinstance(enumeration := getattr(inner, "actions", None), EnumType):
        names: dict[Any, str] = {member.value: member.name for member in cast(Any, enumeration)}
    else:
        names = dict(enumerate(getattr(inner, "get_action_meanings", list)()))
    return [str(names[action]) for action in range(actions)] if names.keys() >= set(range(actions)) else None


def _wrapped(env: Env, spec: EnvironmentSpec) -> Env:
    """The environment with the record's options for reset, and with actions that are single numbers."""
    reward_space = getattr(env.unwrapped, "reward_space", None)  # MO-Gymnasium's environments have one.
    with naming(spec.id):
        if (shape := getattr(reward_space, "shape", None)) and math.prod(shape) != len(spec.reward_weights or [1]):
            raise InputError(wrong_weights(math.prod(shape), spec.reward_weights))
        env = WithResetOptions(env, spec.reset_options) if spec.reset_options else env
        if has_parts(getattr(env, "action_space", None)) and not spec.phenotypes:
            return CombinedActions(env)
    return PhenotypeActions(env, spec.phenotypes, spec.resolution) if spec.phenotypes else env


def adapt(env: Env, spec: EnvironmentSpec, bins: Bins | None, closes_env: bool = False) -> Environment:
    """The Environment that steps `env`, with the cut points of any `bins` added to its record.

    With `closes_env`, the object is closed once nothing can step it any more.
    """
    env = _wrapped(env, spec)
    action_space = getattr(env, "action_space", None)
    if not isinstance(action_space, gymnasium.spaces.Discrete):
        raise InputError(
            f"{spec.id} has the actions {action_space}, but the learners need discrete ones. See --phenotypes."
        )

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
    masks = Masks(int(action_space.n), combined.sizes if combined else None) if spec.action_mask else None
    simulator = GymnasiumSimulator(env, symbols.read, int(action_space.start), closes_env, masks, spec.reward_weights)
    return Environment(
        spec=spec,
        alphabets=symbols.alphabets,
        actions=int(action_space.n),
        max_steps=spec.max_steps or min(_time_limits(env), default=DEFAULT_MAX_STEPS),
        dynamics=Simulated(simulator, _model(env, spec, symbols)),
        attribute_names=shape.names or attribute_names,
        action_names=action_names or _action_names(env, int(action_space.n)),
        pictorial=any(extent.in_picture for extent in shape.extents),
        reader=symbols.read,
        masks=masks,
        action_parts=combined.combinations if combined else None,
    )


def with_phenotypes(builtin: Environment) -> Environment:
    """One of our own environments, with phenotypes for its actions."""
    env = PhenotypeActions(ShippedEnv(builtin), builtin.spec.phenotypes or 1, builtin.spec.resolution)
    simulator = GymnasiumSimulator(env, builtin.read)
    return replace(builtin, actions=len(env.phenotypes), action_names=env.action_names, dynamics=Simulated(simulator))
