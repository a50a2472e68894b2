"""Training one run into a store, with checkpoints."""

import logging
import secrets
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.environments.environment import Environment
from alcs_db.errors import AlcsError, ConflictError, InputError, StoreUnavailableError
from alcs_db.experiments.interrupts import deferring_interrupts
from alcs_db.learners.presets import check_can_continue
from alcs_db.learners.protocol import assess, quick_trials
from alcs_db.rules.parameters import default_trials, learner_named, parameters_for
from alcs_db.rules.population import Population
from alcs_db.store.archives import rescue
from alcs_db.store.base import Store, free_name, listed
from alcs_db.store.records import FINAL, Run, RunRecord, Snapshot, metric_rows, split_reference

if TYPE_CHECKING:
    from alcs_db.experiments.learning import Learning

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]  # done, and in all


def planned_run(
    learner: str,
    environment: Environment,
    parameters: Mapping[str, Any] | None,
    start: Population | None = None,
    **fields: Any,
) -> Run:
    """The record of a run that has yet to start, with every parameter and a seed."""
    learner = learner_named(learner)
    inherited = {"consider_all": environment.coarse, **(start.parameters if start is not None else {})}
    return Run.checked(
        {
            "name": f"{learner}-{environment.spec.id}".replace(":", "-"),
            "status": "running",
            "learner": learner,
            "environment": environment.spec,
            "parameters": parameters_for(learner, parameters or {}, inherited),
            "trials": default_trials(learner),
            "seed": secrets.randbelow(2**31),
            "attribute_names": environment.attribute_names,
            "action_names": environment.action_names,
            **{name: value for name, value in fields.items() if value is not None},
        }
    )


def _reserve(store: Store, record: RunRecord, rename: bool) -> Run:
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
        return run


def _learn(store: Store, learning: "Learning", unsaved: dict[str, Snapshot], progress: Progress | None) -> Run:
    agent, trials, every = learning.agent, learning.trials, learning.run.checkpoint_every
    with deferring_interrupts() as interrupted:
        while agent.trials < trials and not interrupted.is_set():
            learning.advance(min(trials, (agent.trials // every + 1) * every) if every else trials)
            if progress:
                progress(agent.trials, trials)
            if every and agent.trials % every == 0 and agent.trials < trials:
                unsaved[f"trial-{agent.trials}"] = learning.snapshot()
                try:
                    store.write([learning.record("running", unsaved)])
                    unsaved = {}
                except AlcsError as error:
                    logger.warning("%s The checkpoint is held until the next write.", error)

        finished = agent.trials == trials
        label = FINAL if finished else f"trial-{agent.trials}"
        unsaved[label] = learning.snapshot()
        record = learning.record("finished" if finished else "interrupted", unsaved)
        if finished:
            found = assess(unsaved[label].population, agent.environment, agent.seed, quick_trials(agent.environment))
            record = replace(record, metrics=pa.concat_tables([record.metrics, metric_rows(found, label=FINAL)]))
        try:
            store.write([record])
        except AlcsError as error:
            raise rescue([record], error) from None
    if not finished:
        name = record.run.name
        logger.warning("Stopped, and stored %s:%s. To finish: alcs train --resume %s", name, label, shlex.quote(name))
        raise KeyboardInterrupt
    return record.run


def train(
    store: Store,
    learner: str,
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
) -> Run:
    """Train a learner and store its rules as `NAME:final`.

    `environment` is anything that `alcs_db.environment` takes or gives. `start` is a stored population to go on
    from; its parameters and environment are then the defaults.
    """
    population = store.population(start) if start else None
    if environment is None:
        if population is None or population.environment is None:
            raise InputError("Name an environment to train in. `alcs envs` lists the shipped ones.")
        environment = population.environment
    place = make_environment(environment, slip=slip)
    fields = {"name": name, "trials": trials, "seed": seed, "checkpoint_every": checkpoint_every, "origin": start}
    run = planned_run(learner, place, parameters, population, **fields, tags=sorted(listed(tags)))
    if population is not None:
        check_can_continue(str(run.learner), population)
        place.check_fits(population)

    from alcs_db.experiments.learning import Learning

    learning = Learning(run, place, None if population is None else Snapshot(population))
    # The run keeps its own copy of where it started, so deleting the other run cannot break it.
    first = {"trial-0": learning.snapshot()} if start else {}
    if start and population is not None and population.environment == place.spec:
        seen = "SELECT * EXCLUDE (run) FROM transitions WHERE run = ?"
        learning.recall(store.sql(seen, [split_reference(start)[0]]).to_arrow())
    learning.run = _reserve(store, learning.record("running", first), rename=name is None)
    return _learn(store, learning, first, progress)


def resume(store: Store, name: str, *, environment: Any = None, progress: Progress | None = None) -> Run:
    """Finish an interrupted run, with exactly the rules that it would have had."""
    [record] = store.read([name])
    run = record.run
    if FINAL in record.populations or run.trials is None or run.environment is None:
        reason = "is finished" if run.trials is not None else "was not trained here"
        raise InputError(f"{name} {reason}. To train its rules further in a new run, use --from {shlex.quote(name)}.")
    place = make_environment(
        run.environment if environment is None else environment,
        bins=None if environment is None else run.environment.bins,
        attribute_names=run.attribute_names,
        action_names=run.action_names,
    )
    checkpoints = [entry for entry in record.populations.values() if isinstance(entry, Snapshot) and entry.checkpoint]

    from alcs_db.experiments.learning import Learning

    learning = Learning(run.but(error=None), place, max(checkpoints, key=lambda entry: entry.trial or 0, default=None))
    learning.recall(record.transitions)
    return _learn(store, learning, {}, progress)
