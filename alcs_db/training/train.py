"""Training one run into a store, with checkpoints."""

import logging
import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from alcs_db.compaction.compacting import compact_as
from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.catalogue import under_preset
from alcs_db.environments.environment import Environment
from alcs_db.environments.objects import keep_object, object_of
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.environments.recorded import environment_to_go_on_in
from alcs_db.environments.translation import translated
from alcs_db.errors import (
    AlcsError,
    ConflictError,
    DeletedError,
    DivergedError,
    InputError,
    RewardShapeError,
    StoreUnavailableError,
)
from alcs_db.evaluation.assessing import assess, random_play
from alcs_db.evaluation.belonging import point_out_other_bins, point_out_other_maze
from alcs_db.evaluation.budget import default_budget
from alcs_db.exchange.archives import rescue
from alcs_db.learners.defaults import unfollowed_settings
from alcs_db.metrics.measuring import measure
from alcs_db.progress import StopRequest, setting, stop_request
from alcs_db.rules.history import without_history
from alcs_db.rules.limits import MAX_NAME_LENGTH
from alcs_db.rules.parameters import AUTO
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import conforming
from alcs_db.rules.transitions import TRANSITIONS
from alcs_db.shell import quoted
from alcs_db.store.base import Store, free_name, listed, on_store
from alcs_db.store.records import (
    FINAL,
    Run,
    RunRecord,
    Schedule,
    Snapshot,
    installed_versions,
    metric_rows,
    split_reference,
)
from alcs_db.store.selectors import check_new_name, check_new_tags
from alcs_db.training.heartbeat import heartbeat
from alcs_db.training.interrupts import deferring_interrupts
from alcs_db.training.stopping import Stopping, Until

if TYPE_CHECKING:  # they import Numba, which takes a second
    from alcs_db.learners.learner import Learner
    from alcs_db.learners.registry import Recipe
    from alcs_db.training.learning import Learning

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]  # done, and in all

_ENDLESS = 10**9  # trials, where only a time budget is given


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


def figures_of(population: Population, environment: Environment | None, seed: int) -> pa.Table:
    """The metrics of a run's final rules, with play in proportion to their training."""
    budget = default_budget(population, environment, seed)
    found = assess(population, environment, seed, budget)
    return metric_rows(found | random_play(population.acting_learner(), environment, seed, budget), label=FINAL)


@dataclass
class Training:
    store: Store
    learning: "Learning"
    unsaved: dict[str, Snapshot]
    reserved: bool  # the store has the run, so if it is gone it was deleted
    compaction: CompactionRequest | None = None  # of the live rules

    def _write(self, record: RunRecord) -> None:
        self.store.write([record], create=not self.reserved)
        self.reserved, self.unsaved = True, {}

    def _compact(self, request: CompactionRequest) -> None:
        learning = self.learning
        with learning.timed():
            if learning.present_label is None:
                self.unsaved |= learning.snapshot()
            if self.unsaved:
                self._write(learning.record("running", self.unsaved))
            [row] = compact_as(self.store, f"{learning.run.name}:{learning.present_label}", request, False, None)
            learning.go_on_compacted(self.store.population(row["population"]))

    def _explore(self, stop: StopRequest, progress: Progress | None) -> None:
        learning, every = self.learning, self.learning.run.checkpoint_every
        periods = [period for period in (every, learning.schedule.compact_every) if period]
        while not (learning.finished or stop.is_set()):
            if self.compaction and learning.compaction_due:
                self._compact(self.compaction)
            learning.advance(min(((learning.agent.trials // n + 1) * n for n in periods), default=learning.trials))
            if progress:
                progress(learning.agent.trials, learning.expected_trials)
            if every and learning.agent.trials % every == 0 and not (learning.finished or stop.is_set()):
                self.unsaved |= learning.snapshot()
                try:
                    self._write(learning.record("running", self.unsaved))
                except DeletedError:
                    return
                except AlcsError as error:
                    logger.warning("%s The checkpoint is held until the next write.", error)

    def finish(self, progress: Progress | None) -> Run:
        learning, failure = self.learning, None
        keep_object(learning.run.uuid, learning.agent.environment)
        with deferring_interrupts() as stop:
            try:
                with heartbeat(self.store, learning.as_it_stands), setting(stop_request, stop):
                    self._explore(stop, progress)
            except BaseException as error:  # whatever it is, the rules are stored first
                failure = error
            if isinstance(failure, RewardShapeError) and not learning.agent.trials:
                # Only a step could show this, and the run can never go on, so it gives back its name.
                if self.reserved:
                    self.store.delete(learning.run.name)
                raise failure
            last, failure = learning.last_snapshot(failure)
            final, place = last.get(FINAL), learning.agent.environment
            may_fail = place.playable and not place.dynamics.is_compiled
            failed = not (final or isinstance(failure, KeyboardInterrupt | None))
            status = "finished" if final else "failed" if failed else "interrupted"
            record = learning.record(status, self.unsaved | last, failure if failed else None)
            if final:  # a simulator may fail, so it is played only once the rules are safe
                static = metric_rows(measure(final.population, place), label=FINAL) if may_fail else None
                figures = figures_of(final.population, place, learning.agent.seed) if static is None else static
                record = replace(record, metrics=pa.concat_tables([record.metrics, figures]))
            try:
                self._write(record)
            except AlcsError as error:
                raise rescue([record], error) from failure
        run = record.run
        if run.unrecorded_steps:
            said = "The record of transitions is full at %s. %s steps, of other ones, are left out of it."
            logger.warning(said, f"{learning.agent.experience().most:,}", f"{run.unrecorded_steps:,}")
        if (
            final
            and run.parameters.get("buffer_min")
            and run.parameters.get("replays")
            and learning.curve.values.get("updates", [None])[-1] == 0
        ):
            said = "Nothing was learned: replay begins at buffer_min=%s steps, and the run took %s."
            logger.warning(said, run.parameters.get("buffer_min"), f"{learning.curve.total_steps:,}")
        if not final:
            stored = f"stored {run.name}:{next(iter(last))}" if last else "could store no rules"
            again = f"{quoted(run.code or str(run.learner))} LOG " * bool(place.spec.log)
            advice = f"{stored}. To finish: alcs train {again}--resume {quoted(run.name)}"
            advice += "".join(f" --env-arg {name}=..." for name in place.spec.secret_args)
            advice = f"{stored}." if isinstance(failure, DivergedError) else advice
            if isinstance(failure, AlcsError):
                raise type(failure)(f"{run.error}\nTraining stopped, and {advice}") from failure.__cause__
            logger.warning("Stopped%s, and %s", " in the middle of a trial" if failure else "", advice)
            raise failure or KeyboardInterrupt
        if failure:
            raise failure
        if may_fail:
            try:
                self._write(RunRecord(run, metrics=figures_of(final.population, place, learning.agent.seed)))
            except AlcsError as error:
                logger.warning("%s is stored, but its play could not be measured: %s", run.name, error)
        return run


def _starting_rules(store: Store, reference: str) -> Population:
    """Without their births, which are the other run's, or the parameters that it left to `auto` and never needed."""
    population, run = store.population(reference), store.run(split_reference(reference)[0])
    off = {"consider_all": False, "max_sequence": 1}
    kept = {
        name: value
        for name, value in population.parameters.items()
        if run.parameters.get(name) != AUTO or value != off.get(name)
    }
    return replace(without_history(population, keep_identity=True).renumbered(0), parameters=kept)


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
        store: Takes the run.
        learner: acs2, acs2er, aacs2, bacs, pepacs, beacs or paired; or your own, as FILE.py:CLASS, MODULE:CLASS,
            the name of an entry point, or the class.
        environment: Anything that `alcs.environment` takes or gives.
        name: Of the run. Default: LEARNER-ENVIRONMENT, numbered if it is taken.
        trials: To explore for. Default: 5,000, and 1,000,000 for paired.
        slip: For a maze, the chance of a random move in place of the chosen one.
        seed: Default: drawn, and recorded.
        parameters: Values in place of the defaults.
        start: A stored population to go on from. Its parameters and environment become the defaults.
        checkpoint_every: Store the rules after so many trials, each time.
        tags: For the run.
        progress: Called with the trials done, and their number.
        passes: Over a log, in place of `trials`. Default: 1.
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
    population = _starting_rules(store, start) if start else None
    came_from = None if population is None else population.environment
    request = EnvironmentRequest.of(environment, slip=slip)
    if request.source is None:
        if not (start and came_from):
            raise InputError("Name an environment to train in. `alcs envs` lists the shipped ones.")
        request = replace(request, source=object_of(store.run(split_reference(start)[0]).uuid))
    place = make_environment(request) if population is None else environment_to_go_on_in(population, request)
    place = under_preset(place, preset).with_passes(passes)
    if passes and trials is not None:
        raise InputError("Give passes or trials, but not both.")
    if compact_with and not compact_every:
        raise InputError("Say how often to compact the live rules, with --compact-every.")
    compaction, stopping = (
        CompactionRequest.of({"method": compact_with or "cracs"}) if compact_every else None,
        Stopping(until),
    )
    planned = {
        "until": stopping.texts,
        "compact_every": compact_every,
        "compact_with": compaction and compaction.method.name,
        "alternate": alternate,
    }
    fields = {"name": name, "trials": trials, "seed": seed, "checkpoint_every": checkpoint_every, "origin": start}
    schedule = Schedule.checked(planned) if stopping.texts or compact_every is not None or alternate else None
    run = planned_run(
        recipe, place, parameters, population, preset, **fields, schedule=schedule, tags=check_new_tags(listed(tags))
    )
    if population is not None:
        point_out_other_bins(population, place)
        population = translated(population, place)
        if came_from is None:
            point_out_other_maze(population, place)
        if settings := unfollowed_settings(population, run.parameters):
            logger.warning("%s was made with %s, which learning here does not follow.", start, ", ".join(settings))

    if secret := place.spec.secret_args:
        logger.warning("%s looks like a secret, so it is not stored.", " and ".join(secret))

    learning = Learning(run, recipe, [place], None if population is None else Snapshot(population), stopping.callbacks)
    learning.check_can_start()
    recipe.remember()
    # The run keeps its own copy of where it started, so deleting the other run cannot break it.
    first = learning.snapshot("trial-0") if start else {}
    if start and came_from and not (place.spec.log or place.spec.difference_from(came_from)):
        source = split_reference(start)[0]
        seen = store.sql("FROM transitions WHERE run = ?", [source]).to_arrow()
        learning.recall(conforming(seen, TRANSITIONS), store.run(source).unrecorded_steps)
    learning.run, reserved = _reserve(store, learning.record("running", first), rename=name is None)
    return Training(store, learning, first, reserved, compaction).finish(progress)
