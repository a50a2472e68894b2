"""The environment of stored rules: the recorded one, or one that the user names, with the user's options applied.

A user who names an environment again need not repeat the options that its record has, such as its bins.
"""

import logging
from pathlib import Path
from typing import Any

from alcs_db.environments.builtin.shipped import is_builtin
from alcs_db.environments.catalogue import environment_from
from alcs_db.environments.environment import Environment
from alcs_db.environments.logs.sources import is_log, name_of
from alcs_db.environments.options import EnvironmentOptions, EnvironmentRequest
from alcs_db.errors import AlcsError
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.population import Population
from alcs_db.rules.secrets import WITHHELD

logger = logging.getLogger(__name__)

# The fields of a record that are options too, and that say how the environment is seen and played.
_SHAPING = {"bins", "max_steps", "phenotypes", "resolution", "split", "action_mask", "secrets", "reward_weights"}


def _options_in(spec: EnvironmentSpec, **more: Any) -> EnvironmentOptions:
    """The options that shaped a recorded environment. The arguments of its constructor are not among them."""
    options = spec.model_dump(include=_SHAPING)
    options["reset_options"] = {
        name: value for name, value in spec.reset_options.items() if WITHHELD not in repr(value)
    }
    if log := spec.log:
        options |= dict(log.reading or {})
        options["bins"] = spec.bins and dict(zip(log.binned, spec.bins, strict=False))
        options |= {"holdout": log.holdout, "first_state": log.first_state if spec.split else None}
    return EnvironmentOptions(**options | more)


def _log_in_its_files_order(source: Any, spec: EnvironmentSpec, options: EnvironmentOptions) -> Environment | None:
    """The log with its rows in the file's order, if that gives the recorded steps.

    Old records, which have no `fields`, took the rows so, whether or not they followed on from each other.
    """
    from alcs_db.environments.logs.from_log import from_log

    made = from_log(source, EnvironmentSpec(id=name_of(source), split=spec.split), options, as_filed=True)
    return made if made.spec.log and spec.log and made.spec.log.digest == spec.log.digest else None


def in_place_of(spec: EnvironmentSpec, request: EnvironmentRequest) -> Environment:
    """The environment that the user gives for a recorded one, shaped as that was wherever they do not say otherwise."""
    source = request.source
    if source is None:
        return environment_from(spec, request.options)
    if isinstance(source, Environment) or is_log(source) != bool(spec.log):
        return environment_from(source, request.options.over(EnvironmentOptions(secrets=spec.secrets)))
    if not (log := spec.log):
        return environment_from(source, request.options.over(_options_in(spec)))
    action_names = log.action_names or list(map(str, range(log.actions)))
    options = request.options.over(_options_in(spec, attribute_names=log.attributes, action_names=action_names))
    same_log = _log_in_its_files_order(source, spec, options) if log.fields is None else None
    return same_log or environment_from(source, options)


def environment_to_go_on_in(start: Population, request: EnvironmentRequest) -> Environment:
    """Where training goes on from stored rules. Their own environment, or a log after a log, is shaped as before."""
    spec, source, inherited = start.environment, request.source, EnvironmentOptions()
    names: dict[str, Any] = {"attribute_names": start.attribute_names, "action_names": start.action_names}
    if source is None:
        source, inherited = spec, EnvironmentOptions(**names)
    elif spec and spec.log:
        inherited = _options_in(spec) if is_log(source) else inherited
    elif spec and not is_builtin(spec) and isinstance(source, str) and spec.id in (source, Path(source).name):
        inherited = _options_in(spec, **names)
    return environment_from(source, request.options.over(inherited))


def _named_for(spec: EnvironmentSpec | None, request: EnvironmentRequest) -> Environment:
    """A log is read as the rules' own was, and an object is shaped as theirs was but keeps its own limit of steps."""
    if spec and spec.log:
        return in_place_of(spec, request)
    if spec and spec.live and hasattr(request.source, "step"):
        return in_place_of(spec.model_copy(update={"max_steps": None}), request)
    return environment_from(request.source, request.options)


def environment_of(population: Population, environment: Any = None, **options: Any) -> Environment | None:
    """The environment in which to measure rules: the one that is named, or else their own if that can be made."""
    spec, request = population.environment, EnvironmentRequest.of(environment, **options)
    if request.source is not None:
        named = _named_for(spec, request)
        is_their_own_log = spec and spec.log and named.spec.log and spec.log.digest == named.spec.log.digest
        if named.dynamics.log and not is_their_own_log:
            from alcs_db.environments.logs.from_log import all_held_out

            return all_held_out(named)
        return named
    if spec is None:
        return None
    try:
        return environment_from(spec, request.options)
    except AlcsError as error:
        if not request.is_empty:
            raise
        logger.warning("%s", error)
        return None
