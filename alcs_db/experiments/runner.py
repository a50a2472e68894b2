"""Running a grid into a store: train, compact, evaluate, make policies. Each stage does only what is missing."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from alcs_db.analysis.runs.evaluation import recorded_transitions
from alcs_db.analysis.runs.settings import runs_named
from alcs_db.compaction.compacting import compact_as
from alcs_db.compaction.registry import MERGE
from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.objects import keep_object
from alcs_db.errors import AlcsError, ConflictError, abridged, described, naming
from alcs_db.exchange.archives import rescue
from alcs_db.experiments import tasks
from alcs_db.experiments.grid import Grid, Plan, load_grid
from alcs_db.experiments.grid_environments import Parcel
from alcs_db.experiments.workers import Workers
from alcs_db.learners.registry import DIGEST, Recipe
from alcs_db.policies.building import check_made_as_asked, with_run_seed
from alcs_db.policies.choosing import PolicyOptions
from alcs_db.rules.parameters import completed_parameters
from alcs_db.store.base import Store, on_store
from alcs_db.store.records import FINAL, Run, RunRecord
from alcs_db.store.scripts import script
from alcs_db.training.interrupts import deferring_interrupts
from alcs_db.training.learning import Learning

logger = logging.getLogger(__name__)

Progress = Callable[[int, int, str], None]  # It is given the runs done, the runs in all, and the stage.

_SECONDS_BETWEEN_WRITES = 5
_RECORDS_PER_WRITE = 60


@dataclass(frozen=True)
class Outcome:
    name: str
    runs: int
    trained: int  # by this call
    failed: dict[str, str]  # each failed run's error


def _schedule_of(run: Run) -> Any:
    """The run's schedule, without secrets or the digests of code, and with every parameter of each phase."""
    if run.schedule is None:
        return None
    schedule = run.schedule.model_dump(exclude={"phases": {"__all__": {"environment": {"digest"}}}})
    for phase in schedule["phases"]:
        phase["parameters"] = completed_parameters(run.learner, phase["parameters"])
    return schedule


def _digest(run: Run) -> str | None:
    return run.environment.digest if run.environment else None


def _other_parameters(stored: Run, planned: Run) -> str | None:
    """The parameters in which the runs differ, with the values that the stored one has."""
    before, now = (completed_parameters(run.learner, run.parameters) for run in (stored, planned))
    differing = [name for name in before | now if (name in before, before.get(name)) != (name in now, now.get(name))]
    return ", ".join(f"{name} = {json.dumps(before.get(name))}" for name in differing) or None


def _difference(stored: Run, planned: Run) -> str | None:
    """The first part in which a stored run is not what the grid plans. Code may be mended until a run is finished."""
    if stored.experiment != planned.experiment:
        return "experiment"
    if not (planned.environment and stored.environment) or planned.environment.difference_from(stored.environment):
        return "environment"
    if parameters := _other_parameters(stored, planned):
        return f"parameters, since it has {parameters}"
    if stored.trials != planned.trials:
        return "trials"
    if _schedule_of(stored) != _schedule_of(planned):
        return "phases or conditions"
    if stored.status == "finished" and _digest(stored) != _digest(planned):
        return "environment's code"
    if stored.status == "finished" and stored.versions.get(DIGEST) != planned.versions.get(DIGEST):
        return "learner's code"
    return None


def _runs_to_train(store: Store, planned: Sequence[Run]) -> list[Run]:
    """The runs still to train. One that is stored with other settings is refused."""
    taken = store.names()
    names = [run.name for run in planned if run.name in taken]
    stored_runs = {run.name: run for run in runs_named(store, names)} if names else {}
    missing = []
    changed_code: set[str] = set()
    for run in planned:
        stored = stored_runs.get(run.name)
        if stored is None:
            missing.append(run)
        elif part := _difference(stored, run):
            raise ConflictError(
                f"The stored run {run.name} differs from this grid in its {part}. "
                "Give the changed experiment another name with --name."
            )
        elif stored.status != "finished":
            if stored.versions.get(DIGEST) != run.versions.get(DIGEST):
                changed_code.add(str(run.code))
            versions = stored.versions | run.versions
            missing.append(stored.but(environment=run.environment, schedule=run.schedule, versions=versions))
    for code in sorted(changed_code):
        logger.warning("%s has changed since its unfinished runs began. They go on with it as it is now.", code)
    return missing


def _added_by_users(store: Store, grid: Grid, planned: Sequence[Plan]) -> dict[str, Plan]:
    """A plan for each run that a user's own loop added to the experiment, in one of the grid's environments."""
    names = store.sql(script("experiments/added_runs"), {"experiment": grid.name})["run"]
    if not names:
        return {}
    environments = {id(plan.environments[-1]): plan.environments[-1] for plan in planned}.values()
    return {
        run.name: Plan(run, [environment])
        for run in runs_named(store, names)
        for environment in environments
        if run.environment and not environment.spec.difference_from(run.environment)
    }


def _write_as_they_come(
    store: Store, arrivals: Iterator[list[RunRecord]], report: Callable[[int], None], create: bool
) -> int:
    """Write the arriving records in batches, and give their number. What has arrived is written even on an error."""
    held: list[RunRecord] = []
    done = 0
    last_write = time.monotonic()

    def flush() -> None:
        records = held.copy()
        held.clear()
        try:
            if records:
                store.write(records, create=create)
        except AlcsError as error:
            if any(record.populations for record in records):
                raise rescue(records, error) from None
            raise

    try:
        for records in arrivals:
            held += records
            done += len(records)
            report(done)
            if len(held) >= _RECORDS_PER_WRITE or (held and time.monotonic() - last_write > _SECONDS_BETWEEN_WRITES):
                flush()
                last_write = time.monotonic()
    finally:
        flush()
    return done


@dataclass
class _Stages:
    """The stages of one call of `run_experiment`, and the runs that have failed in them."""

    store: Store
    grid: Grid
    requests: Mapping[str, CompactionRequest]
    workers: Workers
    progress: Progress
    plans: Mapping[str, Plan]
    failed: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Many runs share an environment, which is packed only once.
        distinct = {id(environment): environment for plan in self.plans.values() for environment in plan.environments}
        self._parcels = {key: Parcel.of(environment, self.workers.in_process) for key, environment in distinct.items()}

    def _task(self, record: RunRecord, labels: Sequence[str] = ()) -> tasks.Task:
        environments = self.plans[record.run.name].environments
        return tasks.Task(record, [self._parcels[id(environment)] for environment in environments], labels)

    def _records(self, names: Sequence[str], labels: Sequence[str]) -> Iterator[RunRecord]:
        for batch in self.store.stream(names, labels):
            yield from batch

    def _report(self, stage: str, done: int, total: int) -> None:
        self.progress(done, total, stage)

    def _record_of_result(self, run: Run, result: RunRecord | BaseException) -> RunRecord:
        """The record to store for a task's result or error. A failure is noted and logged."""
        if isinstance(result, BaseException):
            message = run.environment.without_secrets(described(result)) if run.environment else described(result)
            result = RunRecord(run.but(status="failed", error=message))
        if result.run.status == "failed":
            self.failed[run.name] = str(result.run.error)
            logger.warning("%s failed: %s", run.name, result.run.error)
        return result

    def _gather(self, stage: str, work: Any, waiting: Iterable[tasks.Task], count: int, create: bool = False) -> int:
        """Have the workers do the `waiting` tasks, store the results, and give the number done."""

        def arrivals(stop: threading.Event) -> Iterator[list[RunRecord]]:
            for finished in self.workers.map(work, waiting, stop):
                yield [self._record_of_result(task.record.run, result) for task, result in finished]

        with deferring_interrupts() as stop:
            done = _write_as_they_come(
                self.store, arrivals(stop), lambda done: self.progress(done, count, stage), create
            )
        if stop.is_set():
            logger.warning("Stopped. What was finished is stored; the same command does the rest.")
            raise KeyboardInterrupt
        return done

    def train(self, runs: Sequence[Run], recipes: Sequence[Recipe]) -> int:
        learn = partial(tasks.learn, tasks.packed(recipes, self.workers.in_process))
        query = "SELECT DISTINCT run FROM populations WHERE run IN (SELECT unnest(?::VARCHAR[]))"
        begun = set(self.store.sql(query, [[run.name for run in runs]])["run"])
        fresh = [self._task(RunRecord(run)) for run in runs if run.name not in begun]
        resumed = (self._task(replace(self.store.read([run.name])[0], run=run)) for run in runs if run.name in begun)
        done = self._gather("Training", learn, fresh, len(fresh), create=True)
        if begun:
            done += self._gather("Resuming", learn, resumed, len(begun))
        return done - len(self.failed)

    def compact(self, names: Sequence[str]) -> None:
        for label, request in self.requests.items():
            compact_as(self.store, names, request, False, partial(self._report, f"Compacting: {label}"))

    def evaluate(self, names: Sequence[str]) -> None:
        trials = self.grid.evaluation_trials
        labels = [FINAL, *self.requests, MERGE]
        playable = [name for name in names if trials and self.plans[name].environments[-1].playable]
        wanted = {"runs": list(names), "labels": labels, "playable": playable}
        unmeasured = {row["run"]: row["labels"] for row in self.store.sql(script("experiments/unmeasured"), wanted)}
        work = (self._task(record, unmeasured[record.run.name]) for record in self._records(list(unmeasured), labels))
        self._gather("Evaluating", partial(tasks.measure, trials), work, len(unmeasured))

    def make_policies(self, names: Sequence[str], wanted: Mapping[str, PolicyOptions]) -> None:
        lacking = {name: list(wanted) for name in names}
        for record in self._records(names, list(wanted)):
            for label in record.populations.keys() & wanted.keys():
                options = with_run_seed(wanted[label], record.run)
                check_made_as_asked(record.population(label), f"{record.run.name}:{label}", FINAL, options)
                lacking[record.run.name].remove(label)
        waiting = [name for name in names if lacking[name]]
        records = (
            replace(record, transitions=recorded_transitions(self.store, record.run.name))
            for record in self._records(waiting, [FINAL])
        )
        work = (self._task(record, lacking[record.run.name]) for record in records)
        make = partial(tasks.make_policies, self.grid.evaluation_trials, wanted)
        self._gather("Making policies", make, work, len(waiting))


def _check_can_start(plans: Iterable[Plan], recipes: Sequence[Recipe]) -> None:
    """Start each learner in each environment, to compile the engine once and find mistakes before workers start."""
    by_name = {recipe.name: recipe for recipe in recipes}
    one_of_each = {(plan.run.learner, id(plan.environments[0])): plan for plan in plans}
    for plan in one_of_each.values():
        Learning(plan.run, by_name[str(plan.run.learner)], plan.environments).check_can_start()


@on_store
def run_experiment(
    store: Store,
    source: str | Path | Mapping[str, Any],
    *,
    learners: Sequence[str] = (),
    environments: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **overrides: Any,
) -> Outcome:
    """Train, compact and evaluate whatever of a grid is missing.

    With several workers, a script must call this under `if __name__ == "__main__":`.

    Args:
        store: The store that takes the runs.
        source: A TOML file, a shipped name, or a dictionary, whose learners, environments and methods can be objects.
        learners: Run only these of its learners.
        environments: Run only these of its environments.
        workers: The number of processes on this machine. Default: one for each core.
        scheduler: The address of a Dask cluster to use instead.
        progress: Called with the runs done, their number, and the stage.
        overrides: Values that replace those of the grid's keys.
    """
    grid = load_grid(source, learners=learners, environments=environments, **overrides)
    with naming(grid.name):
        planned = grid.plans()
        recipes = grid.recipes()
        requests = grid.requests()
        policies = grid.policy_options()
    for recipe in recipes:
        recipe.remember()
    store.write([])  # so that a store that cannot be written is found before any time is spent
    plans = {plan.run.name: plan for plan in planned}
    missing = _runs_to_train(store, [plan.run for plan in planned])
    if not scheduler:
        _check_can_start((plans[run.name] for run in missing), recipes)
    with Workers(workers, scheduler) as pool:
        plans |= _added_by_users(store, grid, planned)
        stages = _Stages(store, grid, requests, pool, progress or (lambda *_: None), plans)
        trained = stages.train(missing, recipes)
        finished = [name for name in plans if name not in stages.failed]
        stages.compact(finished)
        stages.evaluate(finished)
        if policies:
            stages.make_policies(finished, policies)
    if trained_in_objects := [name for name in finished if plans[name].environments[-1].spec.live]:
        for run in runs_named(store, trained_in_objects):
            keep_object(run.uuid, plans[run.name].environments[-1])
    if full := store.sql("SELECT run FROM runs WHERE experiment = ? AND unrecorded_steps > 0", [grid.name])["run"]:
        logger.warning("The record of transitions is full in %s.", abridged(full, 3))
    return Outcome(grid.name, len(planned), trained, stages.failed)
