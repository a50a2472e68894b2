"""A run in progress: an agent and its learning curve. It needs no store, so any worker can do it."""

import json
import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa

from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError, described
from alcs_db.learners.engine.compiler.entries import clock
from alcs_db.learners.learner import Learner
from alcs_db.learners.playing import Played
from alcs_db.learners.registry import Recipe
from alcs_db.plugins.loading import blaming
from alcs_db.rules.history import ancestors_among, as_ancestors
from alcs_db.rules.parameters import completed_parameters
from alcs_db.rules.population import Population
from alcs_db.store.base import free_name
from alcs_db.store.liveness import this_process
from alcs_db.store.records import FINAL, Run, RunRecord, Schedule, Snapshot, now
from alcs_db.training.curve import Curve
from alcs_db.training.stopping import Callback, Stopping

# Compiled code cannot hear Ctrl-C, so it plays only so many trials at a time.
_TRIALS_AT_ONCE = 200
_QUICK_TRIALS_AT_ONCE = 2000  # where a trial is one step, or the learner is one that needs very many
# These parts of a checkpoint do not hold in another environment.
_OF_THE_ENVIRONMENT = ("aliased", "evidence", "guide", "buffer")


class _Taken(NamedTuple):
    """Of which agent a snapshot was taken, at which trial, and under which label."""

    agent: Learner
    trial: int
    label: str


class Learning:
    def __init__(
        self,
        run: Run,
        recipe: Recipe,
        environments: Sequence[Environment],
        start: Snapshot | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        """Begin a run, or go on with it from the snapshot `start`. `environments` has one for each phase."""
        self.run, self.trials, self.schedule = run, run.trials or 0, run.schedule or Schedule()
        self._recipe, self._environments = recipe, environments
        self._phase_ends = list(accumulate(phase.trials for phase in self.schedule.phases)) or [self.trials]
        checkpoint = (start and start.checkpoint) or {}
        self._phase = bisect_left(self._phase_ends[:-1], start.trial or 0) if start and checkpoint else 0
        self.agent = self._agent(start.population if start else None, checkpoint)
        self.stopping = Stopping([*self.schedule.until, *callbacks])
        self.stopped_by: str | None = None
        self.curve = Curve(self.trials, self.agent.default_trials if self.schedule.until else None)
        if start and checkpoint:
            self.curve.restore(checkpoint, start.population.time or 0)
        self.seconds, self._compacted_at = run.seconds or 0.0, checkpoint.get("compacted_at", 0)
        self._labels: set[str] = set()
        # The rules and ancestors of earlier phases, whose ends are not stored.
        self._earlier_phases: list[pa.Table] = []
        self._latest: _Taken | None = None

    def _agent(self, population: Population | None, checkpoint: Mapping[str, Any]) -> Learner:
        phases, run = self.schedule.phases, self.run
        parameters = completed_parameters(run.learner, phases[self._phase].parameters if phases else run.parameters)
        with blaming(run.code):
            environment = self._environments[self._phase]
            agent = self._recipe.make(environment, parameters=parameters, seed=run.seed or 0, population=population)
            if checkpoint:
                agent.restore(checkpoint)
        return agent

    @classmethod
    def resumed(
        cls, record: RunRecord, recipe: Recipe, environments: Sequence[Environment], callbacks: Sequence[Callback] = ()
    ) -> "Learning":
        """The run as it stood at its last checkpoint, or at its start if it has none."""
        checkpoints = [
            (label, snapshot)
            for label, snapshot in record.populations.items()
            if isinstance(snapshot, Snapshot) and snapshot.checkpoint
        ]
        label, last = max(reversed(checkpoints), key=lambda entry: entry[1].trial or 0, default=("", None))
        learning = cls(record.run, recipe, environments, last, callbacks)
        if last:
            learning.recall(record.transitions, record.run.unrecorded_steps)
            learning.curve.recall(record.metrics, learning.agent.trials)
            learning._latest = _Taken(learning.agent, learning.agent.trials, label)
        learning._labels = set(record.populations)
        return learning

    @property
    def finished(self) -> bool:
        return self.agent.trials >= self.trials or self.stopped_by is not None

    @property
    def expected_trials(self) -> int:
        """How many trials the run will have in all. Under a time limit, that is an estimate."""
        done = self.agent.trials
        in_time = done * self.stopping.seconds / self.seconds + 1 if done and self.seconds else math.inf
        return done if self.finished else int(min(self.trials, in_time))

    def check_can_start(self) -> None:
        self.agent.check_can_learn()
        if self.schedule.alternate:
            self.agent.check_can_alternate()
        self._check_conditions()

    def _check_conditions(self) -> None:
        """Refuse to stop on an unknown curve. A user's learner may add curves, so it is checked at its first point."""
        if self.schedule.until and (not self.run.code or self.curve.values):
            with blaming(self.run.code):
                known = {"steps", "reward", "total_steps", "specificity", *(self.curve.values or self.agent.census())}
            known |= {"exploit_steps", "exploit_reward"} if self.schedule.alternate else set()
            self.stopping.check_known(sorted(known))

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = clock()
        yield
        self.seconds += clock() - started

    def _go_on(self, population: Population) -> None:
        """Replace the agent by one that has these rules, and all else that the last one had."""
        last_agent, checkpoint = self.agent, self._checkpoint()
        has_moved = self._environments[self._phase].spec != last_agent.environment.spec
        if has_moved:
            checkpoint = {key: value for key, value in checkpoint.items() if key not in _OF_THE_ENVIRONMENT}
        self.agent = self._agent(population, checkpoint)
        if not has_moved:
            self.agent.experience().take_over(last_agent.experience())

    @property
    def compaction_due(self) -> bool:
        every = self.schedule.compact_every
        return bool(every and self.agent.trials % every == 0 and self.agent.trials != self._compacted_at)

    def go_on_compacted(self, population: Population) -> None:
        self._go_on(population.renumbered(0))
        self._compacted_at = self.agent.trials

    def _begin_next_phase(self) -> None:
        self._phase += 1
        rules = self.agent.recorded_population()
        self._earlier_phases += [self.agent.recorded_ancestors(), as_ancestors(rules)]
        self._go_on(rules)

    def _trials_at_once(self) -> int:
        agent = self.agent
        if agent.stepped_in_python:
            return 1
        is_quick = agent.environment.max_steps == 1 or agent.default_trials > Learner.default_trials
        return _QUICK_TRIALS_AT_ONCE if is_quick else _TRIALS_AT_ONCE

    def _add_point(self) -> str | None:
        """Add a point to the curve, and give the condition that this fulfils, if there is one."""
        is_first = not self.curve.values
        with self.timed(), blaming(self.run.code):
            figures = self.curve.add_point(self.agent.trials, self.agent.census())
        if is_first:
            self._check_conditions()
        with blaming("The callback"):
            point = figures | {"trial": self.agent.trials, "seconds": self.seconds}
            return self.stopping.at_point(self.curve.values, point)

    def advance(self, until: int) -> None:
        """Explore a little further, but not past trial `until`."""
        with self.timed(), blaming(self.run.code):
            if self.agent.trials == self._phase_ends[self._phase]:
                self._begin_next_phase()
            agent = self.agent
            next_point = min(self.curve.next_point(agent.trials), self._phase_ends[self._phase])
            trials = min(self._trials_at_once(), min(until, next_point) - agent.trials)
            played = agent.explore_exploit(trials) if self.schedule.alternate else Played(agent.explore(trials))
            self.curve.count(played)
        stopped_by = self.stopping.out_of_time(self.seconds)
        if agent.trials == next_point or stopped_by:
            stopped_by = self._add_point() or stopped_by
        self.stopped_by = stopped_by

    def _checkpoint(self) -> dict[str, Any]:
        with blaming(self.run.code):
            return dict(json.loads(json.dumps(self.agent.checkpoint())))

    @property
    def present_label(self) -> str | None:
        """The label of a snapshot of the rules as they stand now, if one was taken."""
        latest = self._latest
        return latest.label if latest and latest.agent is self.agent and latest.trial == self.agent.trials else None

    def snapshot(self, label: str | None = None) -> dict[str, Snapshot]:
        """The rules as they stand, by their label. A second snapshot at one trial gets a number too."""
        label = label or (FINAL if self.finished else free_name(f"trial-{self.agent.trials}", self._labels))
        self._labels.add(label)
        self._latest = _Taken(self.agent, self.agent.trials, label)
        of_the_run = self.curve.checkpoint() | ({"compacted_at": self._compacted_at} if self._compacted_at else {})
        # Nothing goes on from the end, and a user's buffers can outweigh the rules.
        checkpoint = None if label == FINAL else self._checkpoint() | of_the_run
        with blaming(self.run.code):
            return {label: Snapshot(self.agent.recorded_population(), self.agent.trials, checkpoint)}

    def last_snapshot(self, failure: BaseException | None) -> tuple[dict[str, Snapshot], BaseException | None]:
        """The snapshot with which the run ends, and its first failure, which may be that it cannot give its rules."""
        try:
            return self.snapshot(), failure
        except InputError as error:
            return {}, failure or error

    def recall(self, transitions: pa.Table, unrecorded: int | None) -> None:
        """Add the steps of an earlier record to the agent's."""
        experience = self.agent.experience()
        experience.recall(transitions, self.agent.environment.positions_of)
        experience.unrecorded += unrecorded or 0

    def as_it_stands(self, status: str = "running", error: BaseException | None = None) -> Run:
        """The run, with this status and the time that it has taken so far."""
        spec = self.agent.environment.spec
        return self.run.but(
            status=status,
            error=error and spec.without_secrets(described(error)),
            process=this_process() if status == "running" else None,
            seconds=self.seconds,
            finished_at=now() if status == "finished" else None,
            stopped_by=self.stopped_by if status == "finished" else None,
        )

    def record(self, status: str, populations: Mapping[str, Snapshot], error: BaseException | None = None) -> RunRecord:
        """What a store is to be given: the run, these `populations`, its curve, its steps and its ancestors."""
        self.run = self.run.but(unrecorded_steps=self.agent.experience().unrecorded or None)
        ancestors = self.agent.recorded_ancestors()
        if self._earlier_phases:
            stored = (snapshot.population for snapshot in populations.values())
            ancestors = ancestors_among(pa.concat_tables([*self._earlier_phases, ancestors]), stored)
        return RunRecord(
            self.as_it_stands(status, error),
            populations,
            self.curve.table(),
            self.agent.recorded_transitions(),
            ancestors,
        )
