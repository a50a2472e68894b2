"""Training one run into a store, with checkpoints."""

import logging
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.catalogue import under_preset
from alcs_db.environments.environment import Environment
from alcs_db.environments.objects import object_of
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.environments.recorded import environment_to_go_on_in
from alcs_db.environments.translation import translated
from alcs_db.errors import ConflictError, InputError, StoreUnavailableError
from alcs_db.evaluation.belonging import point_out_other_bins, point_out_other_maze
from alcs_db.learners.defaults import unfollowed_settings
from alcs_db.rules.history import without_history
from alcs_db.rules.limits import MAX_NAME_LENGTH
from alcs_db.rules.parameters import AUTO
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import conforming
from alcs_db.rules.transitions import TRANSITIONS
from alcs_db.store.base import Store, free_name, name_list, on_store
from alcs_db.store.records import Run, RunRecord, Schedule, Snapshot, installed_versions, split_reference
from alcs_db.store.selectors import check_new_name, check_new_tags
from alcs_db.training.running import Progress, Training
from alcs_db.training.stopping import Stopping, Until

if TYPE_CHECKING:  # The engine takes a while to import, so that is left until a run starts.
    from alcs_db.learners.learner import Learner
    from alcs_db.learners.registry import Recipe
    from alcs_db.training.learning import Learning

logger = logging.getLogger(__name__)


_ENDLESS = 10**9  # the trials of a run that is given only a time limit


def planned_run(
    recipe: "Recipe",
    environment: Environment,
    parameters: Mapping[str, Any] | None,
    start: Population | None = None,
    preset: str | None = None,
    **fields: Any,
) -> Run:
    """The record of a run that has yet to start, with every parameter and a seed."""
    trials = recipe.kind.default_trials
    if (trials_of_a_log := environment.dynamics.default_trials) is not None:
        trials = trials_of_a_log
    elif fields.get("schedule") and math.isfinite(Stopping(fields["schedule"].until).seconds):
        trials = _ENDLESS
    if fields.get("name") is not None:
        check_new_name(fields["name"])
    return Run.checked(
        {
            "name": f"{recipe.name}-{environment.spec.id}".replace(":", "-")[:MAX_NAME_LENGTH],
            "status": "running",
            "learner": recipe.name,
            "code": recipe.code,
            "versions": installed_versions() | dict(recipe.versions),
            "environment": environment.spec,
            "parameters": recipe.kind.starting_parameters(environment, parameters, start, preset),
            "trials": trials,
            "seed": secrets.randbelow(2**31),
            "attribute_names": environment.attribute_names,
            "action_names": environment.action_names,
            **{name: value for name, value in fields.items() if value is not None},
        }
    )


def _reserve(store: Store, record: RunRecord, rename: bool) -> tuple[Run, bool]:
    """Take the name before any time is spent, and find out whether the store can be written."""
    run, wanted = record.run, record.run.name
    while True:
        try:
            run = run.but(name=free_name(wanted, store.names())) if rename else run
            store.write([replace(record, run=run)])
        except ConflictError:
            if rename:
                continue
            raise
        except StoreUnavailableError as error:
            logger.warning("%s Training goes on, and will try the store again.", error)
            return run, False
        return run, True


def _starting_rules(store: Store, reference: str) -> Population:
    """Stored rules to go on from, without their births, which belong to the other run.

    A parameter that the other run left to `auto`, and never switched on, is left to `auto` again.
    """
    population, run = store.population(reference), store.run(split_reference(reference)[0])
    when_off = {"consider_all": False, "max_sequence": 1}
    parameters = {
        name: value
        for name, value in population.parameters.items()
        if run.parameters.get(name) != AUTO or value != when_off.get(name)
    }
    return replace(without_history(population, keep_identity=True).renumbered(0), parameters=parameters)


def _environment_for(
    store: Store, request: EnvironmentRequest, start: str | None, rules: Population | None
) -> Environment:
    """The environment that is asked for, or else the one of the `rules` at `start`."""
    if request.source is None:
        if not (start and rules is not None and rules.environment):
            raise InputError("Name an environment to train in. `alcs envs` lists the shipped ones.")
        request = replace(request, source=object_of(store.run(split_reference(start)[0]).uuid))
    return make_environment(request) if rules is None else environment_to_go_on_in(rules, request)


def _schedule(
    stopping: Stopping, compaction: CompactionRequest | None, compact_every: int | None, alternate: bool
) -> Schedule | None:
    if not (stopping.texts or compact_every is not None or alternate):
        return None
    fields = {"until": stopping.texts, "compact_every": compact_every, "alternate": alternate}
    return Schedule.checked(fields | {"compact_with": compaction and compaction.method.name})


def _fitted(rules: Population, environment: Environment, run: Run) -> Population:
    """The rules in the environment's terms. The user is told of whatever about them will not carry over."""
    point_out_other_bins(rules, environment)
    fitted = translated(rules, environment)
    if rules.environment is None:
        point_out_other_maze(fitted, environment)
    if settings := unfollowed_settings(fitted, run.parameters):
        logger.warning("%s was made with %s, which learning here does not follow.", run.origin, ", ".join(settings))
    return fitted


def _recall_steps(learning: "Learning", store: Store, earlier_run: str) -> None:
    steps = store.sql("FROM transitions WHERE run = ?", [earlier_run]).to_arrow()
    learning.recall(conforming(steps, TRANSITIONS), store.run(earlier_run).unrecorded_steps)


@on_store
def train(
    store: Store,
    learner: "str | type[Learner]",
    environment: Any = None,
    *,
    name: str | None = None,
    trials: int | None = None,
    slip: float | None = None,
    seed: int | None = None,
    parameters: Mapping[str, Any] | None = None,
    start: str | None = None,
    checkpoint_every: int | None = None,
    tags: str | Sequence[str] = (),
    progress: Progress | None = None,
    passes: int | None = None,
    until: Until = (),
    compact_every: int | None = None,
    compact_with: str | Path | Callable[..., Any] | None = None,
    preset: str | None = None,
    alternate: bool = False,
) -> Run:
    """Train a learner, and store its rules as NAME:final.

    Args:
        store: The store that is to have the run.
        learner: acs2, acs2er, aacs2, bacs, pepacs, beacs or paired; or your own, as FILE.py:CLASS, MODULE:CLASS,
            the name of an entry point, or the class.
        environment: Anything that `alcs.environment` takes or gives.
        name: The name of the run. Default: LEARNER-ENVIRONMENT, numbered if it is taken.
        trials: How many trials to explore for. Default: 5,000, and 1,000,000 for paired.
        slip: For a maze, the chance of a random move in place of the chosen one.
        seed: The same seed gives the same rules. Default: one is drawn, and recorded.
        parameters: Values in place of the defaults.
        start: A stored population to go on from. Its parameters and environment become the defaults.
        checkpoint_every: Store the rules after so many trials, each time.
        tags: The tags of the run.
        progress: Called with the trials done, and their number.
        passes: How often to go through a log, in place of `trials`. Default: 1.
        until: Stop early, and keep the rules, as soon as any of these holds: "knowledge=100", "steps<=8",
            "reward=plateau", "minutes=5", or a function that is given each point of the curve as a dictionary.
        compact_every: After so many trials, each time, store the rules, compact them, and go on from the result.
        compact_with: The method for that, as `alcs.compact` takes it. Default: cracs.
        preset: "pyalcs" for that library's defaults, and its limit of steps in a maze.
        alternate: Exploit in the first trial and every second one, and record curves of those too. They count
            among the `trials`.
    """
    from alcs_db.learners.registry import learner_named
    from alcs_db.training.learning import Learning

    recipe = learner_named(learner)
    rules = _starting_rules(store, start) if start else None
    environment = _environment_for(store, EnvironmentRequest.of(environment, slip=slip), start, rules)
    environment = under_preset(environment, preset).with_passes(passes)
    if passes and trials is not None:
        raise InputError("Give passes or trials, but not both.")
    if compact_with and not compact_every:
        raise InputError("Say how often to compact the live rules, with --compact-every.")
    compaction = CompactionRequest.of({"method": compact_with or "cracs"}) if compact_every else None
    stopping = Stopping(until)
    run = planned_run(
        recipe,
        environment,
        parameters,
        rules,
        preset,
        name=name,
        trials=trials,
        seed=seed,
        checkpoint_every=checkpoint_every,
        origin=start,
        schedule=_schedule(stopping, compaction, compact_every, alternate),
        tags=check_new_tags(name_list(tags)),
    )
    first_rules = None if rules is None else Snapshot(_fitted(rules, environment, run))
    if secret_args := environment.spec.secret_args:
        logger.warning("%s looks like a secret, so it is not stored.", " and ".join(secret_args))

    learning = Learning(run, recipe, [environment], first_rules, stopping.callbacks)
    learning.check_can_start()
    recipe.remember()
    # The run keeps its own copy of where it started, so deleting the other run cannot break it.
    snapshots = learning.snapshot("trial-0") if start else {}
    came_from = None if rules is None else rules.environment
    if start and came_from and not (environment.spec.log or environment.spec.difference_from(came_from)):
        _recall_steps(learning, store, split_reference(start)[0])
    learning.run, reserved = _reserve(store, learning.record("running", snapshots), rename=name is None)
    return Training(store, learning, snapshots, reserved, compaction).finish(progress)
