"""A run under way: exploring, storing checkpoints, and storing the end of it, however it ends."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NoReturn

import pyarrow as pa

from alcs_db.compaction.compacting import compact_as
from alcs_db.compaction.request import CompactionRequest
from alcs_db.environments.environment import Environment
from alcs_db.environments.objects import keep_object
from alcs_db.errors import AlcsError, DeletedError, DivergedError, RewardShapeError
from alcs_db.evaluation.assessing import assess, random_play
from alcs_db.evaluation.budget import default_budget
from alcs_db.exchange.archives import rescue
from alcs_db.metrics.measuring import measure
from alcs_db.progress import StopRequest, setting, stop_request
from alcs_db.rules.population import Population
from alcs_db.shell import quoted
from alcs_db.store.base import Store
from alcs_db.store.records import FINAL, Run, RunRecord, Snapshot, metric_rows
from alcs_db.training.heartbeat import heartbeat
from alcs_db.training.interrupts import deferring_interrupts

if TYPE_CHECKING:  # The engine takes a while to import, so that is left until a run starts.
    from alcs_db.training.learning import Learning

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]  # It is given the trials done, and their number.


def figures_of(population: Population, environment: Environment | None, seed: int) -> pa.Table:
    """The metrics of a run's final rules, with play in proportion to their training."""
    budget = default_budget(population, environment, seed)
    metrics = assess(population, environment, seed, budget)
    return metric_rows(metrics | random_play(population.acting_learner(), environment, seed, budget), label=FINAL)


def _may_fail(environment: Environment) -> bool:
    """Whether playing in it runs someone else's code."""
    return environment.playable and not environment.dynamics.is_compiled


def _command_to_resume(run: Run, environment: Environment) -> str:
    words = ["alcs", "train"]
    if environment.spec.log:  # The steps of a log are not stored, so it must be named again.
        words += [quoted(run.code or str(run.learner)), "LOG"]
    words += ["--resume", quoted(run.name)]
    words += [f"--env-arg {name}=..." for name in environment.spec.secret_args]
    return " ".join(words)


@dataclass
class Training:
    store: Store
    learning: "Learning"
    unsaved: dict[str, Snapshot]
    reserved: bool  # whether the store has had the run, so that its absence would mean that it was deleted
    compaction: CompactionRequest | None = None  # how to compact the live rules, if the run does that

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
        learning, checkpoint_every = self.learning, self.learning.run.checkpoint_every
        periods = [period for period in (checkpoint_every, learning.schedule.compact_every) if period]
        while not (learning.finished or stop.is_set()):
            if self.compaction and learning.compaction_due:
                self._compact(self.compaction)
            pauses = [(learning.agent.trials // period + 1) * period for period in periods]
            learning.advance(min(pauses, default=learning.trials))
            if progress:
                progress(learning.agent.trials, learning.expected_trials)
            is_due = checkpoint_every and learning.agent.trials % checkpoint_every == 0
            if is_due and not (learning.finished or stop.is_set()):
                self.unsaved |= learning.snapshot()
                try:
                    self._write(learning.record("running", self.unsaved))
                except DeletedError:
                    return
                except AlcsError as error:
                    logger.warning("%s The checkpoint is held until the next write.", error)

    def _store_the_end(self, last: dict[str, Snapshot], failure: BaseException | None) -> Run:
        """Store the `last` snapshot. If the store cannot take it, it is rescued into a file."""
        learning, environment = self.learning, self.learning.agent.environment
        if FINAL in last:
            record = learning.record("finished", self.unsaved | last)
            rules = last[FINAL].population
            if _may_fail(environment):  # Then play waits until the rules are safe.
                figures = metric_rows(measure(rules, environment), label=FINAL)
            else:
                figures = figures_of(rules, environment, learning.agent.seed)
            record = replace(record, metrics=pa.concat_tables([record.metrics, figures]))
        elif failure is None or isinstance(failure, KeyboardInterrupt):
            record = learning.record("interrupted", self.unsaved | last)
        else:
            record = learning.record("failed", self.unsaved | last, failure)
        try:
            self._write(record)
        except AlcsError as error:
            raise rescue([record], error) from failure
        return record.run

    def _point_out_what_was_missed(self, run: Run, is_finished: bool) -> None:
        learning = self.learning
        if run.unrecorded_steps:
            message = "The record of transitions is full at %s. %s steps, of other ones, are left out of it."
            logger.warning(message, f"{learning.agent.experience().most:,}", f"{run.unrecorded_steps:,}")
        waits_for_buffer = run.parameters.get("buffer_min") and run.parameters.get("replays")
        if is_finished and waits_for_buffer and learning.curve.values.get("updates", [None])[-1] == 0:
            message = "Nothing was learned: replay begins at buffer_min=%s steps, and the run took %s."
            logger.warning(message, run.parameters.get("buffer_min"), f"{learning.curve.total_steps:,}")

    def _raise_stop(self, run: Run, last_label: str | None, failure: BaseException | None) -> NoReturn:
        """End an unfinished run, saying what was stored and how to go on."""
        advice = f"stored {run.name}:{last_label}." if last_label else "could store no rules."
        if not isinstance(failure, DivergedError):
            advice += f" To finish: {_command_to_resume(run, self.learning.agent.environment)}"
        if isinstance(failure, AlcsError):
            raise type(failure)(f"{run.error}\nTraining stopped, and {advice}") from failure.__cause__
        logger.warning("Stopped%s, and %s", " in the middle of a trial" if failure else "", advice)
        raise failure or KeyboardInterrupt

    def finish(self, progress: Progress | None) -> Run:
        """Explore to the end of the run. Whatever stops it, the rules are stored before that is raised."""
        learning, failure = self.learning, None
        keep_object(learning.run.uuid, learning.agent.environment)
        with deferring_interrupts() as stop:
            try:
                with heartbeat(self.store, learning.as_it_stands), setting(stop_request, stop):
                    self._explore(stop, progress)
            except BaseException as error:
                failure = error
            if isinstance(failure, RewardShapeError) and not learning.agent.trials:
                # Only a step could show this, and the run can never go on, so it gives back its name.
                if self.reserved:
                    self.store.delete(learning.run.name)
                raise failure
            last, failure = learning.last_snapshot(failure)
            run = self._store_the_end(last, failure)
        self._point_out_what_was_missed(run, is_finished=FINAL in last)
        if FINAL not in last:
            self._raise_stop(run, next(iter(last), None), failure)
        if failure:
            raise failure
        if _may_fail(environment := learning.agent.environment):
            try:
                figures = figures_of(last[FINAL].population, environment, learning.agent.seed)
                self._write(RunRecord(run, metrics=figures))
            except AlcsError as error:
                logger.warning("%s is stored, but its play could not be measured: %s", run.name, error)
        return run
