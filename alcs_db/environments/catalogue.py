"""Making an Environment from whatever a user names or passes: a name, a file, a class, an object, a log or a record."""

import inspect
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from alcs_db.environments.bins import Bins
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.builtin.multiplexer import REAL_ADDRESS_BITS, real_cuts
from alcs_db.environments.builtin.shipped import (
    GYMNASIUM_NAMESPACE,
    builtin_environment,
    check_slip,
    identify,
    is_builtin,
)
from alcs_db.environments.dynamics import Dynamics
from alcs_db.environments.environment import Environment
from alcs_db.environments.logs.sources import is_log, name_of
from alcs_db.environments.options import EnvironmentOptions, EnvironmentRequest
from alcs_db.environments.secret_args import point_out_free_text, remember_secrets, trust_args, with_secrets
from alcs_db.errors import InputError, naming
from alcs_db.plugins import trust
from alcs_db.plugins.loading import blaming, code_of
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.presets import preset_named
from alcs_db.rules.text import WILDCARD

logger = logging.getLogger(__name__)

# The modules for Gymnasium and for logs take a while to import, so each function imports the one that it needs.


def _refuse_any(what: str, **options: Any) -> None:
    """Refuse the first of these `options` that is set, since `what` has no use for it."""
    for name, value in options.items():
        if value not in (None, False, {}):
            raise InputError(f"{what} takes no {name.replace('_', ' ')}.")


def _builtin(spec: EnvironmentSpec, bins: Bins | None) -> Environment:
    if bins is not None and spec.id in REAL_ADDRESS_BITS and not spec.grid:
        with naming(spec.id):
            spec, bins = spec.model_copy(update={"bins": real_cuts(spec.id, bins)}), None
    _refuse_any(spec.id, arguments=spec.args, bins=bins, split=spec.split, action_mask=spec.action_mask)
    _refuse_any(spec.id, reward_weights=spec.reward_weights)
    if not spec.phenotypes:
        return builtin_environment(spec)

    from alcs_db.environments.gymnasium.from_gymnasium import with_phenotypes

    return with_phenotypes(builtin_environment(spec))


def _gymnasium(spec: EnvironmentSpec, bins: Bins | None, is_named_by_user: bool) -> Environment:
    """A Gymnasium environment. Code that the user has just named becomes trusted, and a record may import no other."""
    from alcs_db.environments.gymnasium import from_gymnasium, makers

    if is_named_by_user:
        maker = makers.maker_named(spec.id)
        spec = spec.model_copy(update={"id": maker.id})
    else:
        if spec.live and ":" not in spec.id:  # With a colon, the id names code that can make it.
            raise InputError(f"The environment {spec.id} cannot be made from its record. Name it, or pass the object.")
        trust.check_named(spec)
        maker, spec = makers.maker_of(spec), from_gymnasium.unrendered(spec)
    spec = spec.model_copy(update={"digest": maker.digest, "live": False})
    made = from_gymnasium.from_record(maker, with_secrets(spec), bins, is_named_by_user)
    remember_secrets(made.spec)
    if is_named_by_user:
        trust_args(spec, spec.args)
        trust.remember([*trust.code_in(spec.as_stored()), *filter(None, [maker.location])])
    check_slip(made)
    return made


def _from_record(spec: EnvironmentSpec, bins: Bins | None, is_named_by_user: bool = False) -> Environment:
    if spec.log:
        from alcs_db.environments.logs.from_log import without_steps

        _refuse_any("The record of a log", arguments=spec.args, bins=bins, slip=spec.slip)
        return without_steps(spec)
    return _builtin(spec, bins) if is_builtin(spec) else _gymnasium(spec, bins, is_named_by_user)


def _from_environment(original: Environment, options: EnvironmentOptions) -> Environment:
    """The same environment if the options change nothing in it, and else a new one with the same names."""
    spec = options.applied_to(original.spec)
    if spec == original.spec and options.bins is None:
        return original
    made = _from_record(spec, options.bins)
    attribute_names = original.attribute_names if spec.split == original.spec.split else made.attribute_names
    return replace(made, attribute_names=attribute_names, action_names=original.action_names)


def _from_name(name: str, options: EnvironmentOptions) -> Environment:
    fields = identify(name, options.all_args)
    if "grid" in fields:  # The arguments were the legend of a maze file, which has now been read.
        options = options.model_copy(update={"args": None, "reset_options": None})
    return _from_record(options.applied_to(fields), options.bins, is_named_by_user=True)


def _from_object(source: Any, options: EnvironmentOptions) -> Environment:
    """From a user's object, or from a class that no later process could find, such as one in a notebook."""
    from alcs_db.environments.gymnasium.from_gymnasium import adapt, describe

    constructor_args = options.applied_to({"id": "object"}).constructor_args
    if inspect.isclass(source):
        with blaming(source.__name__):
            source = source(**constructor_args)
    elif constructor_args:
        raise InputError("Arguments are for making an environment, and this object is made already.")
    env, described = describe(source, options.max_steps)
    if not described.live and described.id.startswith(f"{GYMNASIUM_NAMESPACE}/"):
        # It is one of ours that Gymnasium has wrapped, and ours can be played without the wrappers.
        max_steps = described.max_steps if source.spec.max_episode_steps else None
        wrapped = EnvironmentOptions.checked({"slip": described.args.get("slip"), "max_steps": max_steps})
        return _from_name(described.id, options.over(wrapped))
    # `describe` has worked out the limit from the user's and the object's own.
    spec = options.model_copy(update={"max_steps": None}).applied_to(described)
    made = adapt(env, spec, options.bins)
    remember_secrets(made.spec)
    trust_args(spec, spec.args)
    check_slip(made)
    return made


def _from_log(source: Any, options: EnvironmentOptions) -> Environment:
    from alcs_db.environments.logs.from_log import from_log

    not_for_logs = {
        name: value for name, value in options.record_fields.items() if name not in ("split", "reward_weights")
    }
    _refuse_any("A log", arguments=options.all_args, **not_for_logs)
    return from_log(source, options.applied_to({"id": name_of(source)}), options)


def _from_anything_but_a_log(source: Any, options: EnvironmentOptions) -> Environment:
    if isinstance(source, Environment):
        return _from_environment(source, options)
    if isinstance(source, EnvironmentSpec):
        return _from_record(options.applied_to(source), options.bins)
    if isinstance(source, str | Path):
        return _from_name(str(source), options)
    if inspect.isclass(source) and (location := code_of(source).location):
        return _from_record(options.applied_to({"id": location}), options.bins, is_named_by_user=True)
    if hasattr(source, "step"):
        return _from_object(source, options)
    raise InputError(f"An environment is a name, a file, a Gymnasium object or a data frame, not {source!r}.")


def environment_from(source: Any, options: EnvironmentOptions) -> Environment:
    """The environment that a `source` stands for, with the `options` applied."""
    record = source.spec if isinstance(source, Environment) else source if isinstance(source, EnvironmentSpec) else None
    if record:
        trust_args(options.applied_to(record), options.all_args)
    elif is_log(source, options.all_args):
        return _from_log(source, options)
    if log_options := list(options.log_reading.model_dump(exclude_defaults=True)):
        raise InputError(f"--{log_options[0].replace('_', '-')} is for a log, and this environment is not one.")
    _refuse_any("An environment that is no log", holdout=options.holdout)
    if options.resolution and not (options.phenotypes or (record and record.phenotypes)):
        raise InputError("A resolution applies to phenotype actions. Say how many genes they have, with --phenotypes.")
    made = _from_anything_but_a_log(source, options)
    point_out_free_text(made.spec, options.all_args if record else made.spec.args)
    return made.with_names(options.attribute_names, options.action_names)


def environment(source: Any, **options: Any) -> Environment:
    """An environment to learn or measure in.

    Args:
        source: A shipped name or a maze file; a Gymnasium id, class or object, or FILE.py:CLASS; a log of steps,
            as a file, a Minari folder or a data frame; or a run's record.
        options: Any of those below.

    Keyword Args:
        slip: For a maze, the chance of a random move in place of the chosen one.
        args: The arguments of the environment's constructor. For a maze file, what its characters mean: {"X": "wall"}.
        bins: How to cut real values: 6 for all of them, or an entry for each, as in "1,3:-2:2,-0.5/0/0.5".
            Named values can go by name: "angle=6,speed=3:-2:2".
        max_steps: The number of steps after which a trial is cut. Default: the environment's own limit.
        phenotypes: The actions become the paired-effector phenotypes of so many genes.
        resolution: How the votes of those genes are resolved: random, majority or blend.
        attribute_names: The names that views and commands give to the attributes.
        action_names: The names of the actions. Where an action has several parts, these can name the parts.
        split: Read one number as several attributes, the last varying fastest: "row=5,column=5", or a dictionary.
        action_mask: Take only the actions that the environment's mask allows.
        secrets: The names of arguments that are not to be stored. "secret:NAME" in `args` says the same.
        reset_options: The options that the environment's `reset` gets at the start of every trial.
        reward_weights: What each value of a reward counts for, where it has several.
        holdout: The share of a log's episodes that is kept from the learner, to measure it on. Default: 0.2.
        columns: Which of a log's columns holds what: "action=treatment,episode=patient", or a dictionary.
        keep: The only columns or attributes of a log that are to make up its state.
        ignore: Columns or attributes of a log to leave out.
        characters: A log's column in which each character is an attribute, as on a board.
        first_state: The number from which a log counts the states that are split. Default: 0, unless it shows 1.
    """
    request = EnvironmentRequest.of(source, **options)
    return environment_from(request.source, request.options)


def under_preset(original: Environment, preset: str | None) -> Environment:
    """The environment as the preset's library has it. A maze gets that library's limit of steps, unless it has one."""
    if preset is None:
        return original
    limit = preset_named(preset).maze_steps
    if original.spec.id == "Maze7" and not original.spec.grid:
        logger.warning("Maze7 is the CRACS paper's, of 9 cells. The one that pyalcs calls so is Maze7-pyalcs.")
    return environment(original, max_steps=limit) if maze_of(original) and original.spec.max_steps is None else original


def outline(name: str, symbols: Mapping[str, Sequence[object]], actions: Sequence[str]) -> Environment:
    """An environment that only your own loop can step.

    Args:
        name: What the record calls it.
        symbols: The symbols of each attribute, by the attribute's name.
        actions: The names of the actions.
    """
    alphabets = [list(dict.fromkeys(map(str, alphabet))) for alphabet in symbols.values()]
    if any(not alphabet or {"", WILDCARD} & set(alphabet) for alphabet in alphabets):
        raise InputError("Each attribute needs symbols, and none can be empty or the wildcard #.")
    spec = EnvironmentSpec.checked({"id": name, "live": True})
    return Environment(
        spec, alphabets, len(actions), 1, Dynamics(), attribute_names=list(symbols), action_names=list(actions)
    )
