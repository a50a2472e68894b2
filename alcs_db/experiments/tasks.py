"""What a worker does. Records go in and out; the store stays with the caller."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import cloudpickle
import pyarrow as pa

from alcs_db.errors import InputError, naming
from alcs_db.evaluation.assessing import assess, random_play
from alcs_db.evaluation.budget import Budget
from alcs_db.experiments.grid_environments import Parcel
from alcs_db.learners.registry import Recipe
from alcs_db.plugins.loading import blaming
from alcs_db.policies.building import make_policy_record
from alcs_db.policies.choosing import PolicyOptions
from alcs_db.store.records import FINAL, RunRecord, installed_versions, metric_rows, now
from alcs_db.training.learning import Learning

Recipes = Mapping[str, Recipe | bytes]  # by name. They come from the user's grid too.


class Task(NamedTuple):
    record: RunRecord
    places: Sequence[Parcel]  # of its phases
    labels: Sequence[str] = ()  # to measure, or to make


def packed(recipes: Sequence[Recipe], in_process: bool) -> Recipes:
    """A class from a file or a notebook travels whole. It is unpacked within the task, so that a failure is a run's."""
    found: dict[str, Recipe | bytes] = {}
    for recipe in recipes:
        with naming("This learner cannot be sent to workers, so use --workers 1"), blaming(recipe.code):
            found[recipe.name] = recipe if in_process or not recipe.code else cloudpickle.dumps(recipe)
    return found


@lru_cache(maxsize=16)
def _unpacked(recipe: Recipe | bytes) -> Recipe:
    return cloudpickle.loads(recipe) if isinstance(recipe, bytes) else recipe


def learn(recipes: Recipes, task: Task) -> RunRecord:
    """Finish a run, from the checkpoint in its record if it has one."""
    record, run = task.record, task.record.run
    if not record.populations:
        record = RunRecord(run.but(started_at=now(), versions=run.versions | installed_versions()))
    opened = {id(parcel): parcel.opened() for parcel in {id(one): one for one in task.places}.values()}
    learning = Learning.resumed(record, _unpacked(recipes[str(run.learner)]), [opened[id(one)] for one in task.places])
    failure: BaseException | None = None
    try:
        while not learning.finished:
            learning.advance(learning.trials)
    except InputError as error:
        failure = error
    last, failure = learning.last_snapshot(failure)
    return learning.record("failed" if failure else "finished", {} if failure and FINAL in last else last, failure)


def measure(trials: int, task: Task) -> RunRecord:
    """The metrics of some labels of a run, with so many trials of play."""
    record, places, labels = task
    place, seed = places[-1].opened(), record.run.seed or 0
    at_random = random_play(record.run.learner, place, seed, budget := Budget(trials))
    rows = [
        metric_rows(assess(record.population(name), place, seed, budget) | at_random, label=name) for name in labels
    ]
    return RunRecord(record.run, metrics=pa.concat_tables(rows))


def make_policies(trials: int, options: Mapping[str, PolicyOptions], task: Task) -> RunRecord:
    """Those of some labels, measured with so many trials of play. The record has the run's transitions."""
    record, places, labels = task
    place = places[-1].opened()
    made = [make_policy_record(record, FINAL, label, place, options[label], Budget(trials)) for label in labels]
    populations = {label: entry for one in made for label, entry in one.populations.items()}
    return RunRecord(record.run, populations, pa.concat_tables(one.metrics for one in made))
