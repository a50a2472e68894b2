"""From what a user names or passes to an Environment."""

import inspect
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from alcs_db.environments.bins import Bins
from alcs_db.environments.builtin.multiplexer import REAL_ADDRESS_BITS, real_cuts
from alcs_db.environments.builtin.shipped import GYMNASIUM_NAMESPACE, check_slip, identify, is_own, own_environment
from alcs_db.environments.environment import Environment
from alcs_db.environments.logs.sources import is_log, name_of
from alcs_db.environments.reward_weights import weights_of
from alcs_db.environments.symbols import Split, split_of
from alcs_db.errors import AlcsError, InputError, naming, unknown
from alcs_db.plugins import trust
from alcs_db.plugins.loading import blaming, code_of
from alcs_db.rules.environment_spec import EnvironmentSpec, LogReading, with_reset_options
from alcs_db.rules.population import Population
from alcs_db.rules.presets import preset_named
from alcs_db.rules.secrets import MARK, WITHHELD, has_free_text, unmarked

logger = logging.getLogger(__name__)

_OF_LOGS_TOO = ("split", "reward_weights")

# Secrets last as long as the process. They go by the whole record, so that no other record can borrow them.
_secret_args: dict[str, list[dict[str, Any]]] = {}


def _with_secrets(spec: EnvironmentSpec) -> EnvironmentSpec:
    given = _secret_args.setdefault(spec.model_dump_json(include={"id", "args"}), [])
    if not spec.withheld:
        given += [spec.args] * (spec.args not in given)
        return spec
    if len(given) != 1:
        name = spec.withheld[0]
        raise InputError(
            f"{spec.id} needs {name}, a secret that is not stored. train and evaluate take it as --env-arg {name}=..."
        )
    return spec.model_copy(update={"args": given[0]})


@cache
def _say_once(message: str) -> None:
    logger.warning("%s", message)


def _point_out_free_text(spec: EnvironmentSpec, given: Collection[str]) -> None:
    """No list of patterns knows every secret, so the user is told which of the `given` arguments are kept as text."""
    if names := [name for name, value in spec.as_stored().args.items() if name in given and has_free_text(value)]:
        _say_once(
            f"Stores and exports of {spec.id} keep the text of {', '.join(names)}. "
            f"To withhold an argument, give it as {MARK}{names[0]}=..."
        )


def _trust_args(spec: EnvironmentSpec, given: Collection[str]) -> None:
    """The list of what the user has named is kept on disk, so a secret is trusted only while this process lasts."""
    for record, keep in ((spec, trust.trust_for_now), (spec.as_stored(), trust.remember)):
        keep(trust.code_in_args(spec.id, {name: record.args[name] for name in given}))


def _from_gymnasium(spec: EnvironmentSpec, bins: Bins | None, named: bool) -> Environment:
    from alcs_db.environments.gymnasium import from_gymnasium, makers

    if named:
        maker = makers.maker_named(spec.id)
        spec = spec.model_copy(update={"id": maker.id, "digest": maker.digest})
    else:
        if spec.live and ":" not in spec.id:  # release 0.1.0 marked every module:Name from outside as live
            raise InputError(f"The environment {spec.id} cannot be made from its record. Name it, or pass the object.")
        trust.check_named(spec)
        maker, spec = makers.maker_of(spec), from_gymnasium.unrendered(spec)
        spec = spec.model_copy(update={"digest": maker.digest})  # of the code that will be played
    made = from_gymnasium.from_record(maker, _with_secrets(spec.model_copy(update={"live": False})), bins, named)
    _with_secrets(made.spec)
    if named:
        _trust_args(spec, spec.args)
        trust.remember([*trust.code_in(spec.as_stored()), *filter(None, [maker.location])])
    return made


def _check_none(kind: str, **options: Any) -> None:
    for name in (name for name, value in options.items() if value not in (None, False, {})):
        raise InputError(f"{kind} takes no {name.replace('_', ' ')}.")


def _made(spec: EnvironmentSpec, bins: Bins | None, given: Any = None, named: bool = False) -> Environment:
    """`given` is the user's object. `named` says that the user, and not a record, gave the id."""
    if spec.resolution and not spec.phenotypes:
        raise InputError("A resolution applies to phenotype actions. Say how many genes they have, with --phenotypes.")
    if spec.log:
        from alcs_db.environments.logs.from_log import without_steps

        _check_none("The record of a log", arguments=spec.args, bins=bins, slip=spec.slip)
        return without_steps(spec)
    if is_own(spec):
        if bins is not None and spec.id in REAL_ADDRESS_BITS and not spec.grid:
            with naming(spec.id):
                spec, bins = spec.model_copy(update={"bins": real_cuts(spec.id, bins)}), None
        _check_none(spec.id, arguments=spec.args, bins=bins, split=spec.split, action_mask=spec.action_mask)
        _check_none(spec.id, reward_weights=spec.reward_weights)
        made = own_environment(spec)
        if spec.phenotypes:
            from alcs_db.environments.gymnasium.from_gymnasium import with_phenotypes

            return with_phenotypes(made)
        return made
    if given is None:
        made = _from_gymnasium(spec, bins, named)
    else:
        from alcs_db.environments.gymnasium.from_gymnasium import adapt

        made = adapt(given, spec, bins)
        _with_secrets(made.spec)
        _trust_args(spec, spec.args)
    check_slip(made)
    return made


def _log_reading(
    columns: str | Mapping[str, str] | None, first_state: int | None, **lists: str | Sequence[str] | None
) -> LogReading:
    if isinstance(columns, str):
        pairs = [part.partition("=") for part in columns.split(",")]
        if not all(role.strip() and header.strip() for role, _, header in pairs):
            raise InputError(f"Columns are given as ROLE=COLUMN, such as action=treatment, and not as {columns!r}.")
        columns = {role.strip(): header.strip() for role, _, header in pairs}
    listed = {name: given.split(",") if isinstance(given, str) else list(given or ()) for name, given in lists.items()}
    return LogReading.checked({"columns": dict(columns or {}), "first_state": first_state, **listed})


def environment(
    source: Any,
    *,
    slip: float | None = None,
    args: Mapping[str, Any] | None = None,
    bins: Bins | None = None,
    max_steps: int | None = None,
    phenotypes: int | None = None,
    resolution: str | None = None,
    attribute_names: Sequence[str] | None = None,
    action_names: Sequence[str] | None = None,
    split: Split | None = None,
    action_mask: bool | None = None,
    holdout: float | None = None,
    secrets: Sequence[str] = (),
    reset_options: Mapping[str, Any] | None = None,
    reward_weights: str | Sequence[float] | None = None,
    columns: str | Mapping[str, str] | None = None,
    keep: str | Sequence[str] | None = None,
    ignore: str | Sequence[str] | None = None,
    characters: str | Sequence[str] | None = None,
    first_state: int | None = None,
) -> Environment:
    """An environment to learn or measure in.

    Args:
        source: A shipped name or a maze file; a Gymnasium id, class or object, or FILE.py:CLASS; a log of steps,
            as a file, a Minari folder or a data frame; or a run's record.
        slip: For a maze, the chance of a random move in place of the chosen one.
        args: For the environment's constructor. For a maze file, what its characters mean: {"X": "wall"}.
        bins: How to cut real values: 6 for all of them, or an entry for each, as in "1,3:-2:2,-0.5/0/0.5".
            Named values can go by name: "angle=6,speed=3:-2:2".
        max_steps: After which a trial is cut. Default: the environment's own limit.
        phenotypes: Its actions become the paired-effector phenotypes of so many genes.
        resolution: Of their votes: random, majority or blend.
        attribute_names: For views and commands.
        action_names: The same. Where an action has several parts, these can name the parts.
        split: Read one number as several attributes, the last varying fastest: "row=5,column=5", or a dictionary.
        action_mask: Take only the actions that the environment's mask allows.
        holdout: The share of a log's episodes that is kept from the learner, to measure it on. Default: 0.2.
        secrets: The names of arguments that are not to be stored. "secret:NAME" in `args` says the same.
        reset_options: For the environment's `reset`, at the start of every trial.
        reward_weights: What each value of a reward counts for, where it has several.
        columns: Which of a log's columns holds what: "action=treatment,episode=patient", or a dictionary.
        keep: The only columns or attributes of a log that are to make up its state.
        ignore: Columns or attributes of a log to leave out.
        characters: A log's column in which each character is an attribute, as on a board.
        first_state: The number from which a log counts the states that are split. Default: 0, unless it shows 1.
    """
    options: dict[str, Any] = {"slip": slip, "max_steps": max_steps, "phenotypes": phenotypes, "resolution": resolution}
    options |= {"split": None if split is None else split_of(split), "action_mask": action_mask}
    options["reward_weights"] = None if reward_weights is None else weights_of(reward_weights)
    reading = _log_reading(columns, first_state, keep=keep, ignore=ignore, characters=characters)
    changes = {key: value for key, value in options.items() if value is not None}

    args, marked = unmarked(with_reset_options(args or {}, reset_options or {}))
    marked += [secrets] if isinstance(secrets, str) else secrets

    def changed(record: Any, more: Mapping[str, Any] | None = args) -> EnvironmentSpec:
        fields = dict(record)
        merged = {**fields.get("args", {}), **(more or {})}
        for name in set(marked) - merged.keys():  # A mark may be for an argument that is left out, but not mistyped.
            if get_close_matches(name, merged.keys() - marked):
                raise unknown("argument", name, merged)
        all_marked = sorted(merged.keys() & {*marked, *(fields.get("secrets") or ())}) or None
        return EnvironmentSpec.checked(fields | changes | {"args": merged, "secrets": all_marked})

    is_record = isinstance(source, Environment | EnvironmentSpec)
    if is_record:
        _trust_args(changed(source.spec if isinstance(source, Environment) else source), args)
    elif is_log(source, args):
        from alcs_db.environments.logs.from_log import from_log

        _check_none("A log", arguments=args, **{key: one for key, one in changes.items() if key not in _OF_LOGS_TOO})
        return from_log(source, changed({"id": name_of(source)}), reading, bins, holdout, attribute_names, action_names)
    for option in reading.model_dump(exclude_defaults=True):
        raise InputError(f"--{option.replace('_', '-')} is for a log, and this environment is not one.")
    _check_none("An environment that is no log", holdout=holdout)
    if isinstance(source, Environment):
        spec = changed(source.spec)
        made = source if spec == source.spec and bins is None else _made(spec, bins)
        kept = source if spec.split == source.spec.split else made
        made = replace(made, attribute_names=kept.attribute_names, action_names=source.action_names)
    elif isinstance(source, EnvironmentSpec):
        made = _made(changed(source), bins)
    elif isinstance(source, str | Path):
        made = _made(changed(identify(str(source), args), None), bins, named=True)
    elif inspect.isclass(source) and (location := code_of(source).location):
        made = _made(changed({"id": location}), bins, named=True)
    elif hasattr(source, "step"):
        from alcs_db.environments.gymnasium.from_gymnasium import describe

        own_args = changed({"id": "object"}).constructor_args if args else {}
        if own_args and not inspect.isclass(source):
            raise InputError("Arguments are for making an environment, and this object is made already.")
        with blaming(getattr(source, "__name__", None)):
            source = source(**own_args) if inspect.isclass(source) else source
        env, spec = describe(source, max_steps)
        if not spec.live and spec.id.startswith(f"{GYMNASIUM_NAMESPACE}/"):
            limit = source.spec.max_episode_steps and spec.max_steps
            own: dict[str, Any] = {"slip": spec.args.get("slip"), "max_steps": limit, "bins": bins, **changes}
            made = environment(spec.id, **own)
        else:
            changes.pop("max_steps", None)
            made = _made(changed(spec), bins, env)
    else:
        raise InputError(f"An environment is a name, a file, a Gymnasium object or a data frame, not {source!r}.")
    _point_out_free_text(made.spec, args if is_record else made.spec.args)
    return made.with_names(attribute_names, action_names)


def under_preset(place: Environment, name: str | None) -> Environment:
    """A maze gets the library's limit on a trial's steps, unless it has been given one."""
    if name is None:
        return place
    limit = preset_named(name).maze_steps
    if place.spec.id == "Maze7" and not place.spec.grid:
        logger.warning("Maze7 is the CRACS paper's, of 9 cells. The one that pyalcs calls so is Maze7-pyalcs.")
    return environment(place, max_steps=limit) if place.grid and place.spec.max_steps is None else place


def _laid_over(spec: EnvironmentSpec) -> dict[str, Any]:
    options = spec.model_dump(include={"bins", "max_steps", "phenotypes", "resolution", "split", "action_mask"})
    options |= {"secrets": spec.secrets or (), "reward_weights": spec.reward_weights}
    if log := spec.log:
        options |= {"bins": spec.bins and dict(zip(log.binned, spec.bins, strict=False)), "holdout": log.holdout}
        options |= dict(log.reading or {}) | {"first_state": log.first_state if spec.split else None}
    return options


def inherited_options(start: Population | None, source: Any) -> dict[str, Any]:
    """For going on from these rules in their Gymnasium environment, or in a log if they come from one."""
    if start is None or (spec := start.environment) is None or isinstance(source, Environment):
        return {}
    names = {"attribute_names": start.attribute_names, "action_names": start.action_names}
    if source is spec:
        return names
    if spec.log or is_own(spec):
        return _laid_over(spec) if spec.log and is_log(source) else {}
    return _laid_over(spec) | names if isinstance(source, str) and spec.id in (source, Path(source).name) else {}


def _log_as_filed(source: Any, spec: EnvironmentSpec, options: Mapping[str, Any]) -> Environment | None:
    """A record without fields took its log's rows in the file's order. This is the source, if it is that log."""
    from alcs_db.environments.logs.from_log import from_log

    unread = EnvironmentSpec(id=name_of(source), split=spec.split)
    reading = {name: options[name] for name in ("bins", "holdout", "attribute_names", "action_names")}
    made = from_log(source, unread, LogReading(first_state=options["first_state"]), **reading, as_filed=True)
    return made if made.spec.log and spec.log and made.spec.log.digest == spec.log.digest else None


def as_recorded(given: Any, spec: EnvironmentSpec, args: Mapping[str, Any] | None = None) -> Environment:
    """What the user gives in place of a recorded environment, with what was laid over that laid over it again."""
    if isinstance(given, Environment) or is_log(given) != bool(spec.log):
        return environment(given, args=args, secrets=spec.secrets or ())
    options = _laid_over(spec)
    reset_options = {name: value for name, value in spec.reset_options.items() if WITHHELD not in repr(value)}
    if log := spec.log:
        options |= {
            "attribute_names": log.attributes,
            "action_names": log.action_names or list(map(str, range(log.actions))),
        }
        if log.fields is None and (as_filed := _log_as_filed(given, spec, options)):
            return as_filed
    return environment(given, args=with_reset_options({}, reset_options) | dict(args or {}), **options)


def outline(name: str, symbols: Mapping[str, Sequence[object]], actions: Sequence[str]) -> Environment:
    """An environment that only your own loop can step.

    Args:
        name: For the record.
        symbols: Those of each attribute, by its name.
        actions: Their names.
    """
    alphabets = [list(dict.fromkeys(map(str, alphabet))) for alphabet in symbols.values()]
    if any(not alphabet or {"", "#"} & set(alphabet) for alphabet in alphabets):
        raise InputError("Each attribute needs symbols, and none can be empty or the wildcard #.")
    spec = EnvironmentSpec.checked({"id": name, "live": True})
    return Environment(spec, alphabets, len(actions), 1, attribute_names=list(symbols), action_names=list(actions))


def environment_of(
    population: Population, given: Any = None, slip: float | None = None, args: Mapping[str, Any] | None = None
) -> Environment | None:
    """The environment given, or else the population's own if it has one that can be made."""
    if given is not None:
        own = population.environment
        if own and (own.log or (own.live and hasattr(given, "step"))):
            given = as_recorded(given, own if own.log else own.model_copy(update={"max_steps": None}))
        place = environment(given, slip=slip, args=args)
        if place.log and place.spec.log and place.spec.log.digest != (own and own.log and own.log.digest):
            from alcs_db.environments.logs.from_log import all_held_out

            return all_held_out(place)
        return place
    if population.environment is None:
        return None
    try:
        return environment(population.environment, slip=slip, args=args)
    except AlcsError as error:
        if slip is not None or args:
            raise
        logger.warning("%s", error)
        return None
