"""Finishing a run from its last checkpoint."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alcs_db.compaction.registry import SHIPPED
from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.environment import Environment
from alcs_db.environments.objects import object_of
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.environments.recorded import in_place_of
from alcs_db.errors import ConflictError, InputError
from alcs_db.plugins import trust
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.parameters import LEARNERS
from alcs_db.shell import quoted
from alcs_db.store.base import Store, on_store
from alcs_db.store.records import FINAL, Run, RunRecord
from alcs_db.training.running import Progress, Training
from alcs_db.training.stopping import Callback

if TYPE_CHECKING:  # The engine takes a while to import, so that is left until a run starts.
    from alcs_db.learners.learner import Learner
    from alcs_db.learners.registry import Recipe

logger = logging.getLogger(__name__)


def _location_of(run: Run) -> str:
    """The file or module of a run's learner. Only a location that this user has named is ever loaded."""
    assert run.code
    if len(locations := trust.locations_of(run.code)) != 1:
        raise InputError(
            f"{run.name} is learned by {run.code}. Say where that is: "
            f"alcs train {quoted(run.code)} --resume {quoted(run.name)}"
        )
    return locations[0]


def _recipe_of(run: Run, given: "str | type[Learner] | None") -> "Recipe":
    from alcs_db.learners.registry import DIGEST, learner_named

    if given is None and not run.code and run.learner not in LEARNERS:
        raise InputError(f"{run.name} does not say which code learned it.")
    recipe = learner_named(given or (_location_of(run) if run.code else str(run.learner)))
    if recipe.name != run.learner and not (run.code and recipe.code == run.code):
        raise InputError(f"{run.name} is a run of {run.learner}, not of {recipe.name}. To go on so, use --from.")
    if recipe.digest != run.versions.get(DIGEST):
        logger.warning("%s has changed since %s began, and goes on as it is now.", recipe.code, run.name)
    return replace(recipe, name=str(run.learner))


def _as_recorded(run: Run, spec: EnvironmentSpec, given: Any, args: Mapping[str, Any] | None) -> Environment:
    """The run's environment, from its record or from what the user gives in its place."""
    request = EnvironmentRequest.of(given, args=args)
    if request.source is None:
        request = replace(request, source=object_of(run.uuid))
    environment = in_place_of(spec, request).with_names(run.attribute_names, run.action_names)
    if spec.log and request.source is None:
        raise InputError(
            f"The steps of {spec.id} are not stored. "
            f"Name the log: alcs train {run.learner} LOG --resume {quoted(run.name)}"
        )
    if difference := environment.spec.difference_from(spec):
        raise InputError(
            f"{run.name} goes on in the environment that it began in, but in this one {difference}. "
            "To train its rules elsewhere, start a new run with --from."
        )
    return environment


def _compaction(run: Run, given: Any) -> CompactionRequest | None:
    """How the run compacts its live rules. The name of a user's method in a record is never enough to load it."""
    recorded = run.schedule and run.schedule.compact_with
    if not recorded:
        return None
    if given is None and recorded not in SHIPPED:
        raise InputError(f"{run.name} is compacted by {recorded}. Say where that is, with --compact-with.")
    if (request := CompactionRequest.of({"method": given or recorded})).method.name != recorded:
        raise InputError(f"{run.name} is compacted by {recorded}, not by {request.method.name}.")
    return request


@on_store
def resume(
    store: Store,
    name: str,
    *,
    learner: "str | type[Learner] | None" = None,
    environment: Any = None,
    args: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    until: Callback | None = None,
    compact_with: str | Path | Callable[..., Any] | None = None,
) -> Run:
    """Finish a run from its last checkpoint, under the settings that it began with.

    Args:
        store: The store that has the run.
        name: The name of the run.
        learner: A learner of your own, if it cannot be found where you last named it.
        environment: A log, or an object that its record cannot make again.
        args: The environment's secrets, which are not stored.
        progress: Called with the trials done, and their number.
        until: The function that was to stop it, which is not stored.
        compact_with: A method of your own that compacts it as it learns.
    """
    [record] = store.read([name])
    run = record.run
    if FINAL in record.populations or run.trials is None or run.environment is None:
        reason = "is finished" if run.trials is not None else "was not trained here"
        raise InputError(f"{name} {reason}. To train its rules further in a new run, use --from {quoted(name)}.")
    if run.status == "running":
        raise ConflictError(f"{name} is still being trained by another process.")

    from alcs_db.training.learning import Learning

    recipe = _recipe_of(run, learner)
    record = replace(record, run=run.but(versions=run.versions | dict(recipe.versions)))
    last_environment = _as_recorded(run, run.environment, environment, args)
    compaction = _compaction(run, compact_with)
    phase_specs = [phase.environment for phase in run.schedule.phases] if run.schedule else []
    environments = [last_environment if spec == run.environment else make_environment(spec) for spec in phase_specs]
    learning = Learning.resumed(record, recipe, environments or [last_environment], [until] if until else [])
    store.write([RunRecord(learning.as_it_stands())], create=False)
    return Training(store, learning, {}, reserved=True, compaction=compaction).finish(progress)
