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
from alcs_db.training.interrupts import deferring_interrupts
from alcs_db.training.learning import Learning

logger = logging.getLogger(__name__)

Progress = Callable[[int, int, str], None]  # done, in all, and the stage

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


def _missing(store: Store, planned: Sequence[Run]) -> list[Run]:
    """The runs still to train. One that is stored with other settings is refused."""
    taken = store.names()
    names = [run.name for run in planned if run.name in taken]
    stored_runs = {record.run.name: record.run for record in store.read(names, labels=[])} if names else {}
    missing, changed_code = [], set[str]()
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


def _joined(store: Store, grid: Grid, planned: Sequence[Plan]) -> dict[str, Plan]:
    """The runs that users' own loops added in one of the grid's environments, each with that as the grid gives it."""
    query = (
        "SELECT run FROM runs JOIN populations USING (run) "
        "WHERE runs.experiment = ? AND planned_trials IS NULL AND status = 'finished' AND label = ?"
    )
    names = store.sql(query, [grid.name, FINAL])["run"]
    places = {id(plan.environments[-1]): plan.environments[-1] for plan in planned}.values()
    return {
        run.name: Plan(run, [place])
        for run in (record.run for record in (store.read(names, labels=[]) if names else ()))
        for place in places
        if run.environment and not place.spec.difference_from(run.environment)
    }


def _write_as_they_come(
    store: Store, arrivals: Iterator[list[RunRecord]], report: Callable[[int], None], create: bool
) -> int:
    held: list[RunRecord] = []
    done, last_write = 0, time.monotonic()

    def flush() -> None:
        records, held[:] = list(held), []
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
    store: Store
    grid: Grid
    requests: Mapping[str, CompactionRequest]
    workers: Workers
    progress: Progress
    plans: Mapping[str, Plan]
    failed: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        places = {id(place): place for plan in self.plans.values() for place in plan.environments}
        self._parcels = {key: Parcel.of(place, self.workers.in_process) for key, place in places.items()}

    def _task(self, record: RunRecord, labels: Sequence[str] = ()) -> tasks.Task:
        return tasks.Task(record, [self._parcels[id(one)] for one in self.plans[record.run.name].environments], labels)

    def _noted(self, run: Run, result: RunRecord | BaseException) -> RunRecord:
        if isinstance(result, BaseException):
            said = run.environment.without_secrets(described(result)) if run.environment else described(result)
            result = RunRecord(run.but(status="failed", error=said))
        if result.run.status == "failed":
            self.failed[run.name] = str(result.run.error)
            logger.warning("%s failed: %s", run.name, result.run.error)
        return result

    def _gather(self, stage: str, work: Any, waiting: Iterable[tasks.Task], count: int, create: bool = False) -> int:
        def arrivals(stop: threading.Event) -> Iterator[list[RunRecord]]:
            for finished in self.workers.map(work, waiting, stop):
                yield [self._noted(task.record.run, result) for task, result in finished]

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
        further = (self._task(replace(self.store.read([run.name])[0], run=run)) for run in runs if run.name in begun)
        done = self._gather("Training", learn, fresh, len(fresh), create=True)
        if begun:
            done += self._gather("Resuming", learn, further, len(begun))
        return done - len(self.failed)

    def compact(self, names: Sequence[str]) -> None:
        for label, request in self.requests.items():
            report = partial(lambda stage, done, total: self.progress(done, total, stage), f"Compacting: {label}")
            compact_as(self.store, names, request, False, report)

    def evaluate(self, names: Sequence[str]) -> None:
        trials, labels = self.grid.evaluation_trials, [FINAL, *self.requests, MERGE]
        playable = [name for name in names if self.plans[name].environments[-1].playable]
        rows = self.store.sql(
            "SELECT run, list(label ORDER BY population_id) AS labels FROM populations "
            "WHERE run IN (SELECT unnest($names::VARCHAR[])) AND list_contains($labels, label) "
            "AND (reliable IS NULL OR (frozen_steps IS NULL AND run IN (SELECT unnest($playable::VARCHAR[])))) "
            "GROUP BY run ORDER BY min(population_id)",
            {"names": list(names), "labels": labels, "playable": playable if trials else []},
        )
        unmeasured = {row["run"]: row["labels"] for row in rows}
        records = (record for batch in self.store.stream(list(unmeasured), labels) for record in batch)
        work = (self._task(record, unmeasured[record.run.name]) for record in records)
        self._gather("Evaluating", partial(tasks.measure, trials), work, len(unmeasured))

    def make_policies(self, names: Sequence[str], wanted: Mapping[str, PolicyOptions]) -> None:
        lacking = {name: list(wanted) for name in names}
        for record in (record for batch in self.store.stream(names, list(wanted)) for record in batch):
            for label in record.populations.keys() & wanted.keys():
                options = with_run_seed(wanted[label], record.run)
                check_made_as_asked(record.population(label), f"{record.run.name}:{label}", FINAL, options)
                lacking[record.run.name].remove(label)
        waiting = [name for name in names if lacking[name]]
        work = (
            self._task(
                replace(record, transitions=recorded_transitions(self.store, record.run.name)), lacking[record.run.name]
            )
            for batch in self.store.stream(waiting, [FINAL])
            for record in batch
        )
        make = partial(tasks.make_policies, self.grid.evaluation_trials, wanted)
        self._gather("Making policies", make, work, len(waiting))


def _try_out(plans: Iterable[Plan], recipes: Sequence[Recipe]) -> None:
    """So that the engine is compiled once, here, and a mistake is found before any worker starts."""
    by_name = {recipe.name: recipe for recipe in recipes}
    for plan in {(plan.run.learner, id(plan.environments[0])): plan for plan in plans}.values():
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
        store: Takes the runs.
        source: A TOML file, a shipped name, or a dictionary, whose learners, environments and methods can be objects.
        learners: Only these of its own.
        environments: The same.
        workers: Processes on this machine. Default: one for each core.
        scheduler: The address of a Dask cluster to use instead.
        progress: Called with the runs done, their number, and the stage.
        overrides: Values that replace those of the grid's keys.
    """
    grid = load_grid(source, learners=learners, environments=environments, **overrides)
    with naming(grid.name):
        planned, recipes, requests, policies = grid.plans(), grid.recipes(), grid.requests(), grid.policy_options()
    for recipe in recipes:
        recipe.remember()
    store.write([])  # so that a store that cannot be written is found before any time is spent
    missing, plans = _missing(store, [plan.run for plan in planned]), {plan.run.name: plan for plan in planned}
    if not scheduler:
        _try_out((plans[run.name] for run in missing), recipes)
    with Workers(workers, scheduler) as pool:
        plans |= _joined(store, grid, planned)
        stages = _Stages(store, grid, requests, pool, progress or (lambda *_: None), plans)
        trained = stages.train(missing, recipes)
        finished = [name for name in plans if name not in stages.failed]
        stages.compact(finished)
        stages.evaluate(finished)
        if policies:
            stages.make_policies(finished, policies)
    if objects := [name for name in finished if plans[name].environments[-1].spec.live]:
        for record in store.read(objects, labels=[]):
            keep_object(record.run.uuid, plans[record.run.name].environments[-1])
    if full := store.sql("SELECT run FROM runs WHERE experiment = ? AND unrecorded_steps > 0", [grid.name])["run"]:
        logger.warning("The record of transitions is full in %s.", abridged(full, 3))
    return Outcome(grid.name, len(planned), trained, stages.failed)
