"""Running a grid into a store: train, compact, evaluate. Each stage does only what is missing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from alcs_db.compaction.compacting import compact
from alcs_db.compaction.options import MERGE
from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.errors import AlcsError, ConflictError
from alcs_db.experiments.grid import Grid, load_grid
from alcs_db.experiments.interrupts import deferring_interrupts
from alcs_db.experiments.workers import Workers
from alcs_db.rules.disk import naming
from alcs_db.store.archives import rescue
from alcs_db.store.base import Store
from alcs_db.store.records import Run, RunRecord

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


def _described(error: BaseException) -> str:
    return str(error) if isinstance(error, AlcsError) else f"{type(error).__name__}: {error}"


def _missing(store: Store, planned: Sequence[Run]) -> list[Run]:
    """The runs still to train. One that is stored with other settings is refused."""
    taken = store.names()
    names = [run.name for run in planned if run.name in taken]
    stored = {record.run.name: record.run for record in store.read(names, labels=[])} if names else {}
    for run in planned:
        for field in ("experiment", "environment", "parameters", "trials"):
            if run.name in stored and getattr(stored[run.name], field) != getattr(run, field):
                raise ConflictError(
                    f"The stored run {run.name} differs from this grid in its {field}. "
                    "Give the changed experiment another name with --name."
                )
    return [run for plan in planned if (run := stored.get(plan.name, plan)).status != "finished"]


def _write_as_they_come(store: Store, arrivals: Iterator[list[RunRecord]], report: Callable[[int], None]) -> int:
    held: list[RunRecord] = []
    done, last_write = 0, time.monotonic()

    def flush() -> None:
        records, held[:] = list(held), []
        try:
            if records:
                store.write(records)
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
    workers: Workers
    progress: Progress
    failed: dict[str, str]

    def _fail(self, run: Run, error: BaseException) -> RunRecord:
        self.failed[run.name] = _described(error)
        logger.warning("%s failed: %s", run.name, self.failed[run.name])
        return RunRecord(run.but(status="failed", error=self.failed[run.name]))

    def _gather(self, stage: str, work: Any, tasks: Any, count: int, run_of: Callable[[Any], Run]) -> int:
        def arrivals(stop: threading.Event) -> Iterator[list[RunRecord]]:
            for finished in self.workers.map(work, tasks, stop):
                yield [
                    self._fail(run_of(task), got) if isinstance(got, BaseException) else got for task, got in finished
                ]

        with deferring_interrupts() as stop:
            done = _write_as_they_come(self.store, arrivals(stop), lambda done: self.progress(done, count, stage))
        if stop.is_set():
            logger.warning("Stopped. What was finished is stored; the same command does the rest.")
            raise KeyboardInterrupt
        return done

    def train(self, runs: Sequence[Run]) -> int:
        from alcs_db.experiments import tasks

        return self._gather("Training", tasks.learn, runs, len(runs), lambda run: run) - len(self.failed)

    def compact(self, names: Sequence[str]) -> None:
        for options, label in zip(self.grid.compactions, self.grid.labels[1:], strict=True):
            report = partial(lambda stage, done, total: self.progress(done, total, stage), f"Compacting: {label}")
            compact(self.store, names, progress=report, **options.model_dump())

    def evaluate(self, names: Sequence[str]) -> None:
        from alcs_db.experiments import tasks

        trials, labels = self.grid.evaluation_trials, [*self.grid.labels, MERGE]
        rows = self.store.sql(
            "SELECT run, list(label ORDER BY population_id) AS labels FROM populations "
            "WHERE run IN (SELECT unnest($names::VARCHAR[])) AND list_contains($labels, label) "
            "AND (reliable IS NULL OR (steps IS NULL AND $trials > 0)) GROUP BY run ORDER BY min(population_id)",
            {"names": list(names), "labels": labels, "trials": trials},
        )
        unmeasured = {row["run"]: row["labels"] for row in rows}
        records = (record for batch in self.store.stream(list(unmeasured), labels) for record in batch)
        work = ((record, unmeasured[record.run.name], trials) for record in records)
        self._gather("Evaluating", tasks.measure, work, len(unmeasured), lambda task: task[0].run)


def _compile_for(runs: Sequence[Run]) -> None:
    """Once, here, rather than in every worker at the same time."""
    from alcs_db.learners.agent import Agent

    for run in {(run.learner, repr(run.environment)): run for run in runs}.values():
        Agent(str(run.learner), make_environment(run.environment), parameters=run.parameters)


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
    """Run a grid from a TOML file, a shipped name or a dictionary. `overrides` replace its keys.

    With several workers, a script must call this under `if __name__ == "__main__":`.
    """
    grid = load_grid(source, learners=learners, environments=environments, **overrides)
    with naming(grid.name):
        planned = grid.runs()
    store.write([])  # so that a store that cannot be written is found before any time is spent
    missing = _missing(store, planned)
    if not scheduler:
        _compile_for(missing)
    with Workers(workers, scheduler) as pool:
        stages = _Stages(store, grid, pool, progress or (lambda *_: None), {})
        trained = stages.train(missing)
        names = [run.name for run in planned if run.name not in stages.failed]
        stages.compact(names)
        stages.evaluate(names)
    return Outcome(grid.name, len(planned), trained, stages.failed)
