"""A run in progress: an agent and its learning curve. It needs no store, so any worker can do it."""

import json
import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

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

# So that Ctrl-C is heard. Trials of one step are quick, and so are those of a learner that needs many.
_TRIALS_AT_ONCE = 200
_OF_THE_ENVIRONMENT = ("aliased", "evidence", "guide", "buffer")  # what a checkpoint says that does not hold in another


class Learning:
    def __init__(
        self,
        run: Run,
        recipe: Recipe,
        environments: Sequence[Environment],
        start: Snapshot | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        """`environments` has one for each phase."""
        self.run, self.trials, self.schedule = run, run.trials or 0, run.schedule or Schedule()
        self._recipe, self._environments = recipe, environments
        self._ends = list(accumulate(phase.trials for phase in self.schedule.phases)) or [self.trials]
        checkpoint = (start and start.checkpoint) or {}
        self._phase = bisect_left(self._ends[:-1], start.trial or 0) if start and checkpoint else 0
        self.agent = self._agent(start.population if start else None, checkpoint)
        self.stopping = Stopping([*self.schedule.until, *callbacks])
        self.stopped_by: str | None = None
        self.curve = Curve(self.trials, self.agent.default_trials if self.schedule.until else None)
        if start and checkpoint:
            self.curve.restore(checkpoint, start.population.time or 0)
        self.seconds, self._compacted_at = run.seconds or 0.0, checkpoint.get("compacted_at", 0)
        self._labels: set[str] = set()
        self._earlier: list[pa.Table] = []  # the rules and ancestors of earlier phases, whose ends are not stored
        self._latest: tuple[Learner, int, str] | None = None  # snapshot: of whom, at which trial, and its label

    def _agent(self, population: Population | None, checkpoint: Mapping[str, Any]) -> Learner:
        phases, run = self.schedule.phases, self.run
        parameters = completed_parameters(run.learner, phases[self._phase].parameters if phases else run.parameters)
        with blaming(run.code):
            place = self._environments[self._phase]
            agent = self._recipe.make(place, parameters=parameters, seed=run.seed or 0, population=population)
            if checkpoint:
                agent.restore(checkpoint)
        return agent

    @classmethod
    def resumed(
        cls, record: RunRecord, recipe: Recipe, environments: Sequence[Environment], callbacks: Sequence[Callback] = ()
    ) -> "Learning":
        """From the run's last checkpoint, or from its start if it has none."""
        kept = [
            (label, one) for label, one in record.populations.items() if isinstance(one, Snapshot) and one.checkpoint
        ]
        label, last = max(reversed(kept), key=lambda entry: entry[1].trial or 0, default=("", None))
        learning = cls(record.run, recipe, environments, last, callbacks)
        if last:
            learning.recall(record.transitions, record.run.unrecorded_steps)
            learning.curve.recall(record.metrics, learning.agent.trials)
            learning._latest = learning.agent, learning.agent.trials, label
        learning._labels = set(record.populations)
        return learning

    @property
    def finished(self) -> bool:
        return self.agent.trials >= self.trials or self.stopped_by is not None

    @property
    def expected_trials(self) -> int:
        """In all. Under a time budget, that is an estimate."""
        done = self.agent.trials
        in_time = done * self.stopping.seconds / self.seconds + 1 if done and self.seconds else math.inf
        return done if self.finished else int(min(self.trials, in_time))

    def check_can_start(self) -> None:
        self.agent.check_can_learn()
        if self.schedule.alternate:
            self.agent.check_can_alternate()
        self._check_conditions()

    def _check_conditions(self) -> None:
        """A user's learner may add curves as it goes, so its conditions wait for the first point."""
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
        """With another agent, which has these rules and all else that the last one had."""
        last, checkpoint = self.agent, self._checkpoint()
        moved = self._environments[self._phase].spec != last.environment.spec
        self.agent = self._agent(
            population, {key: value for key, value in checkpoint.items() if not (moved and key in _OF_THE_ENVIRONMENT)}
        )
        if not moved:
            self.agent.experience().take_over(last.experience())

    @property
    def compaction_due(self) -> bool:
        every = self.schedule.compact_every
        return bool(every and self.agent.trials % every == 0 and self.agent.trials != self._compacted_at)

    def go_on_compacted(self, population: Population) -> None:
        self._go_on(population.renumbered(0))
        self._compacted_at = self.agent.trials

    def advance(self, until: int) -> None:
        """Explore a little further, but not past trial `until`."""
        with self.timed(), blaming(self.run.code):
            if self.agent.trials == self._ends[self._phase]:
                self._phase += 1
                rules = self.agent.recorded_population()
                self._earlier += [self.agent.recorded_ancestors(), as_ancestors(rules)]
                self._go_on(rules)
            agent = self.agent
            quick = agent.environment.max_steps == 1 or agent.default_trials > Learner.default_trials
            most = 1 if agent.stepped_in_python else _TRIALS_AT_ONCE * (10 if quick else 1)
            point = min(self.curve.next_point(agent.trials), self._ends[self._phase])
            trials = min(most, min(until, point) - agent.trials)
            self.curve.count(
                agent.explore_exploit(trials) if self.schedule.alternate else Played(agent.explore(trials))
            )
        stopped_by = self.stopping.out_of_time(self.seconds)
        if agent.trials == point or stopped_by:
            first = not self.curve.values
            with self.timed(), blaming(self.run.code):
                figures = self.curve.add_point(agent.trials, agent.census())
            if first:
                self._check_conditions()
            with blaming("The callback"):
                figures |= {"trial": agent.trials, "seconds": self.seconds}
                stopped_by = self.stopping.at_point(self.curve.values, figures) or stopped_by
        self.stopped_by = stopped_by

    def _checkpoint(self) -> dict[str, Any]:
        with blaming(self.run.code):
            return dict(json.loads(json.dumps(self.agent.checkpoint())))

    @property
    def present_label(self) -> str | None:
        """That of a snapshot of the rules as they stand, if one was taken."""
        return self._latest[2] if self._latest and self._latest[:2] == (self.agent, self.agent.trials) else None

    def snapshot(self, label: str | None = None) -> dict[str, Snapshot]:
        """By its label. A failure can leave other rules at the same trial, and those get a number."""
        label = label or (FINAL if self.finished else free_name(f"trial-{self.agent.trials}", self._labels))
        self._labels.add(label)
        self._latest = self.agent, self.agent.trials, label
        ours = self.curve.checkpoint() | ({"compacted_at": self._compacted_at} if self._compacted_at else {})
        # Nothing goes on from the end, and a user's buffers can outweigh the rules.
        checkpoint = None if label == FINAL else self._checkpoint() | ours
        with blaming(self.run.code):
            return {label: Snapshot(self.agent.recorded_population(), self.agent.trials, checkpoint)}

    def last_snapshot(self, failure: BaseException | None) -> tuple[dict[str, Snapshot], BaseException | None]:
        """With the first failure, which may be that a user's learner cannot give its rules."""
        try:
            return self.snapshot(), failure
        except InputError as error:
            return {}, failure or error

    def recall(self, transitions: pa.Table, unrecorded: int | None) -> None:
        """Count on from what was met before."""
        experience = self.agent.experience()
        experience.recall(transitions, self.agent.environment.positions_of)
        experience.unrecorded += unrecorded or 0

    def as_it_stands(self, status: str = "running", error: BaseException | None = None) -> Run:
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
        self.run = self.run.but(unrecorded_steps=self.agent.experience().unrecorded or None)
        figures = self.curve.table(), self.agent.recorded_transitions()
        ancestors = self.agent.recorded_ancestors()
        if self._earlier:
            stored = (snapshot.population for snapshot in populations.values())
            ancestors = ancestors_among(pa.concat_tables([*self._earlier, ancestors]), stored)
        return RunRecord(self.as_it_stands(status, error), populations, *figures, ancestors)
