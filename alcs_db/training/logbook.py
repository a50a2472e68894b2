"""Storing what your own code learned: a population in one call, or a whole run as it goes."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from types import TracebackType
from typing import Any, Self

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
from alcs_db.store.base import Store, check_store, listed, on_store
from alcs_db.store.liveness import this_process
from alcs_db.store.records import FINAL, METRICS, Run, RunRecord, Snapshot, check_name, now
from alcs_db.store.selectors import check_new_name, check_new_tags
from alcs_db.training.heartbeat import heartbeat
from alcs_db.training.train import figures_of

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_WRITES = 10


def _rules_of(source: Any) -> tuple[Population, dict[str, pa.Table], int | None]:
    """The population of anything that has one. Our agents also give their records, and the steps left out of those."""
    if hasattr(source, "recorded_transitions"):
        kept = {"transitions": source.recorded_transitions(), "ancestors": source.recorded_ancestors()}
        return source.recorded_population(), kept, source.experience().unrecorded or None
    return population_of(source), {}, None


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
        store: Takes it.
        name: Of the run.
        rules: A Population, an Agent, or a live agent or population of pyalcs or the CRACS authors' library.
        environment: Where they were learned, if they do not say. Anything that `alcs.environment` takes or
            gives.
        slip: For a maze, the chance of a random move in place of the chosen one.
        learner: The name of the one that made them, which can be any.
    """
    population, kept, unrecorded = _rules_of(rules)
    place = None if environment is None else make_environment(environment, slip=slip)
    record = imported_run(name, {FINAL: as_described_by_user(population, place, slip, learner)}, origin=None)
    store.write([record := replace(record, run=record.run.but(unrecorded_steps=unrecorded), **kept)])
    if isinstance(place := place or getattr(rules, "environment", None), Environment):
        keep_object(record.run.uuid, place)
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
            store: Takes it.
            name: Of the run.
            learner: Its name, which can be any.
            environment: Anything that `alcs.environment` takes or gives.
            slip: For a maze, the chance of a random move in place of the chosen one.
            parameters: For the record. Reports and filters tell runs apart by them. Secrets are withheld.
            seed: For the record.
            tags: For the run.
            experiment: One to join. The run's final population is then measured when the block ends.
        """
        check_store(store)
        if experiment is not None and not (learner and environment is not None):
            raise InputError("A run of an experiment needs its learner's name and its environment.")
        self._final: Population | None = None
        self._store, self._rows = store, dict[tuple[int, str], float]()
        self._place = None if environment is None else make_environment(environment, slip=slip)
        fields: dict[str, Any] = {
            "name": check_new_name(name),
            "status": "running",
            "process": this_process(),
            "learner": learner and recorded_learner(learner),
            "seed": seed,
            "experiment": None if experiment is None else check_name(experiment),
        }
        given = dict(parameters or {})
        given |= {name: withholding(given[name], name) for name in secret_parameters(given)}
        fields |= {"parameters": given, "tags": check_new_tags(listed(tags))}
        if place := self._place:
            fields |= {
                "environment": place.spec,
                "attribute_names": place.attribute_names,
                "action_names": place.action_names,
            }
        self.run = Run.checked(fields)
        self._started = self._written = time.monotonic()
        self._while_open = ExitStack()
        store.write([RunRecord(self.run)])
        if place:
            keep_object(self.run.uuid, place)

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
        population, kept, unrecorded = _rules_of(rules)
        self.run = self.run.but(unrecorded_steps=unrecorded or self.run.unrecorded_steps)
        label = check_name(label or (FINAL if trial is None else f"trial-{trial}"), "label")
        snapshot = Snapshot(as_described_by_user(population, self._place, None, self.run.learner), trial)
        self._write(RunRecord(self.run, {label: snapshot}, **kept))
        if label == FINAL:
            self._final = snapshot.population

    def _measure(self, population: Population) -> None:
        """As a grid's own runs are measured, so that a report can set this one beside them."""
        try:
            figures = figures_of(population, self._place, self.run.seed or 0)
            self._store.write([RunRecord(self.run, metrics=figures)], create=False)
        except AlcsError as error:
            logger.warning("%s is stored, but could not be measured: %s", self.run.name, error)

    def __enter__(self) -> Self:
        self._while_open.enter_context(heartbeat(self._store, lambda: self.run))
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        status = "finished" if error is None else "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        self._while_open.close()
        said = described(error) if error and status == "failed" else None
        said = self._place.spec.without_secrets(said) if said and self._place else said
        ending = {"error": said, "seconds": time.monotonic() - self._started, "process": None}
        self.run = self.run.but(status=status, finished_at=now(), **ending)
        if not isinstance(error, DeletedError):
            self._write(RunRecord(self.run))
        if self.run.experiment and self._final is not None and error is None:
            self._measure(self._final)
