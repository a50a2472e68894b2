"""What a worker does. Records go in and out; the store stays with the caller."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import cloudpickle
import pyarrow as pa

from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError, naming
from alcs_db.evaluation.assessing import assess, random_play
from alcs_db.evaluation.budget import Budget
from alcs_db.experiments.grid_environments import Parcel
from alcs_db.learners.registry import Recipe
from alcs_db.plugins.loading import blaming
from alcs_db.policies.building import policy_run_record
from alcs_db.policies.choosing import PolicyOptions
from alcs_db.store.records import FINAL, RunRecord, installed_versions, metric_rows, now
from alcs_db.training.learning import Learning

Recipes = Mapping[str, Recipe | bytes]  # By name. They come from the user's grid, and never from a store.


class Task(NamedTuple):
    record: RunRecord
    environments: Sequence[Parcel]  # one for each phase
    labels: Sequence[str] = ()  # of the populations to measure, or of the policies to make


def packed(recipes: Sequence[Recipe], in_process: bool) -> Recipes:
    """The learners, ready to be sent to workers.

    A class from a file or a notebook travels whole. It is unpacked within the task, so that a failure is a run's.
    """
    by_name: dict[str, Recipe | bytes] = {}
    for recipe in recipes:
        with naming("This learner cannot be sent to workers, so use --workers 1"), blaming(recipe.code):
            by_name[recipe.name] = recipe if in_process or not recipe.code else cloudpickle.dumps(recipe)
    return by_name


@lru_cache(maxsize=16)
def _unpacked(recipe: Recipe | bytes) -> Recipe:
    return cloudpickle.loads(recipe) if isinstance(recipe, bytes) else recipe


def _opened(parcels: Sequence[Parcel]) -> list[Environment]:
    """The environment of each phase. Phases that share a parcel share the environment too."""
    distinct = {id(parcel): parcel for parcel in parcels}
    environments = {key: parcel.opened() for key, parcel in distinct.items()}
    return [environments[id(parcel)] for parcel in parcels]


def learn(recipes: Recipes, task: Task) -> RunRecord:
    """Finish a run, from the checkpoint in its record if it has one."""
    record, run = task.record, task.record.run
    if not record.populations:
        record = RunRecord(run.but(started_at=now(), versions=run.versions | installed_versions()))
    environments = _opened(task.environments)
    learning = Learning.resumed(record, _unpacked(recipes[str(run.learner)]), environments)
    failure: BaseException | None = None
    try:
        while not learning.finished:
            learning.advance(learning.trials)
    except InputError as error:
        failure = error
    snapshots, failure = learning.last_snapshot(failure)
    if failure and FINAL in snapshots:  # A failed run may keep a checkpoint, but has no final rules.
        snapshots = {}
    return learning.record("failed" if failure else "finished", snapshots, failure)


def measure(trials: int, task: Task) -> RunRecord:
    """The metrics of the task's populations, with so many trials of play."""
    run = task.record.run
    environment = task.environments[-1].opened()
    seed, budget = run.seed or 0, Budget(trials)
    at_random = random_play(run.learner, environment, seed, budget)
    rows = [
        metric_rows(assess(task.record.population(label), environment, seed, budget) | at_random, label=label)
        for label in task.labels
    ]
    return RunRecord(run, metrics=pa.concat_tables(rows))


def make_policies(trials: int, options: Mapping[str, PolicyOptions], task: Task) -> RunRecord:
    """The task's policies, measured with so many trials of play. Its record must have the run's transitions."""
    environment = task.environments[-1].opened()
    records = [
        policy_run_record(task.record, FINAL, label, environment, options[label], Budget(trials))
        for label in task.labels
    ]
    policies = {label: policy for record in records for label, policy in record.populations.items()}
    return RunRecord(task.record.run, policies, pa.concat_tables(record.metrics for record in records))
