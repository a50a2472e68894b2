"""Storing what your own code learned: a population in one call, or a whole run as it goes."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from types import TracebackType
from typing import Any, NamedTuple, Self

import pyarrow as pa

from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.environment import Environment
from alcs_db.environments.objects import keep_object
from alcs_db.errors import AlcsError, DeletedError, InputError, StoreError, described
from alcs_db.exchange.archives import rescue
from alcs_db.exchange.importing import as_described_by_user, imported_run
from alcs_db.formats.peers.objects import population_of
from alcs_db.rules.parameters import recorded_learner
from alcs_db.rules.population import Population
from alcs_db.rules.secrets import secret_parameters, withholding
from alcs_db.store.base import Store, check_store, name_list, on_store
from alcs_db.store.liveness import this_process
from alcs_db.store.records import FINAL, METRICS, Run, RunRecord, Snapshot, check_name, now
from alcs_db.store.selectors import check_new_name, check_new_tags
from alcs_db.training.heartbeat import heartbeat
from alcs_db.training.running import figures_of

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_WRITES = 10


class _Learned(NamedTuple):
    population: Population
    tables: dict[str, pa.Table]  # the transitions and ancestors of a RunRecord, which only our agents keep
    unrecorded_steps: int | None = None


def _learned_by(source: Any) -> _Learned:
    """What an agent has learned, or just the population of anything else that has one."""
    if not hasattr(source, "recorded_transitions"):
        return _Learned(population_of(source), {})
    tables = {"transitions": source.recorded_transitions(), "ancestors": source.recorded_ancestors()}
    return _Learned(source.recorded_population(), tables, source.experience().unrecorded or None)


@on_store
def save(
    store: Store,
    name: str,
    rules: Any,
    *,
    environment: Any = None,
    slip: float | None = None,
    learner: str | None = None,
) -> Run:
    """Store rules as a new run.

    Args:
        store: The store that is to have the run.
        name: The name of the run.
        rules: A Population, an Agent, or a live agent or population of pyalcs or the CRACS authors' library.
        environment: Where they were learned, if they do not say. Anything that `alcs.environment` takes or
            gives.
        slip: For a maze, the chance of a random move in place of the chosen one.
        learner: The name of the learner that made them, which can be any.
    """
    population, tables, unrecorded = _learned_by(rules)
    learned_in = None if environment is None else make_environment(environment, slip=slip)
    record = imported_run(name, {FINAL: as_described_by_user(population, learned_in, slip, learner)}, origin=None)
    record = replace(record, run=record.run.but(unrecorded_steps=unrecorded), **tables)
    store.write([record])
    learned_in = learned_in or getattr(rules, "environment", None)
    if isinstance(learned_in, Environment):
        keep_object(record.run.uuid, learned_in)
    return record.run


class Logbook:
    """A run that your own training loop writes. Use it in a `with` block, which records how the run ended."""

    def __init__(
        self,
        store: Store,
        name: str,
        *,
        learner: str | None = None,
        environment: Any = None,
        slip: float | None = None,
        parameters: Mapping[str, Any] | None = None,
        seed: int | None = None,
        tags: str | Sequence[str] = (),
        experiment: str | None = None,
    ) -> None:
        """Start the run.

        Args:
            store: The store that is to have the run.
            name: The name of the run.
            learner: The name of the learner, which can be any.
            environment: Anything that `alcs.environment` takes or gives.
            slip: For a maze, the chance of a random move in place of the chosen one.
            parameters: Its parameters, by which reports and filters tell runs apart. Secrets are withheld.
            seed: Its seed, for the record.
            tags: The tags of the run.
            experiment: An experiment to join. The run's final population is then measured when the block ends.
        """
        check_store(store)
        if experiment is not None and not (learner and environment is not None):
            raise InputError("A run of an experiment needs its learner's name and its environment.")
        self._final: Population | None = None
        self._store, self._rows = store, dict[tuple[int, str], float]()
        self._environment = None if environment is None else make_environment(environment, slip=slip)
        fields: dict[str, Any] = {
            "name": check_new_name(name),
            "status": "running",
            "process": this_process(),
            "learner": learner and recorded_learner(learner),
            "seed": seed,
            "experiment": None if experiment is None else check_name(experiment),
        }
        recorded_parameters = dict(parameters or {})
        recorded_parameters |= {
            name: withholding(recorded_parameters[name], name) for name in secret_parameters(recorded_parameters)
        }
        fields |= {"parameters": recorded_parameters, "tags": check_new_tags(name_list(tags))}
        if learned_in := self._environment:
            fields |= {
                "environment": learned_in.spec,
                "attribute_names": learned_in.attribute_names,
                "action_names": learned_in.action_names,
            }
        self.run = Run.checked(fields)
        self._started = self._written = time.monotonic()
        self._while_open = ExitStack()
        store.write([RunRecord(self.run)])
        if learned_in:
            keep_object(self.run.uuid, learned_in)

    def _write(self, record: RunRecord) -> None:
        rows = [{"trial": trial, "name": name, "value": value} for (trial, name), value in self._rows.items()]
        record = replace(record, metrics=pa.Table.from_pylist(rows, METRICS))
        try:
            self._store.write([record], create=False)
        except (StoreError, DeletedError) as error:
            if isinstance(error, DeletedError) and not record.populations:
                raise
            raise rescue([record], error) from None
        self._rows, self._written = {}, time.monotonic()

    def log_metrics(self, trial: int, **values: float) -> None:
        """Add `values`, by name, to the learning curves at this `trial`. They are written every few seconds."""
        for name, value in values.items():
            if not math.isfinite(value):
                raise InputError(f"The metric {name} must be finite, not {value}.")
            self._rows[int(trial), name] = float(value)
        if time.monotonic() - self._written > _SECONDS_BETWEEN_WRITES:
            self._write(RunRecord(self.run))

    def log_population(self, rules: Any, *, trial: int | None = None, label: str | None = None) -> None:
        """Store any `rules` that `save` takes. The `label` defaults to trial-N if a `trial` is given, else final."""
        population, tables, unrecorded = _learned_by(rules)
        self.run = self.run.but(unrecorded_steps=unrecorded or self.run.unrecorded_steps)
        label = check_name(label or (FINAL if trial is None else f"trial-{trial}"), "label")
        snapshot = Snapshot(as_described_by_user(population, self._environment, None, self.run.learner), trial)
        self._write(RunRecord(self.run, {label: snapshot}, **tables))
        if label == FINAL:
            self._final = snapshot.population

    def _measure(self, population: Population) -> None:
        """Measure the rules as a grid measures its own runs, so that a report can set this run beside them."""
        try:
            figures = figures_of(population, self._environment, self.run.seed or 0)
            self._store.write([RunRecord(self.run, metrics=figures)], create=False)
        except AlcsError as error:
            logger.warning("%s is stored, but could not be measured: %s", self.run.name, error)

    def __enter__(self) -> Self:
        self._while_open.enter_context(heartbeat(self._store, lambda: self.run))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        status = "finished" if error is None else "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        self._while_open.close()
        message = described(error) if error and status == "failed" else None
        message = self._environment.spec.without_secrets(message) if message and self._environment else message
        ending = {"error": message, "seconds": time.monotonic() - self._started, "process": None}
        self.run = self.run.but(status=status, finished_at=now(), **ending)
        if not isinstance(error, DeletedError):
            self._write(RunRecord(self.run))
        if self.run.experiment and self._final is not None and error is None:
            self._measure(self._final)
