"""The metrics of stored populations."""

import logging
from collections.abc import Sequence
from typing import Any

from alcs_db.errors import InputError
from alcs_db.learners.metrics import NAMES
from alcs_db.learners.protocol import EXPLOIT_TRIALS, assess, quick_trials
from alcs_db.rules.disk import naming
from alcs_db.rules.parameters import check_seed
from alcs_db.rules.rows import Rows
from alcs_db.store.base import Store, listed
from alcs_db.store.records import RunRecord, metric_rows
from alcs_db.store.worlds import environment_of

logger = logging.getLogger(__name__)


def evaluate(
    store: Store,
    populations: str | Sequence[str],
    *,
    environment: Any = None,
    slip: float | None = None,
    trials: int | None = EXPLOIT_TRIALS,
    seed: int | None = None,
    save: bool = False,
) -> Rows:
    """A row of metrics per population. The stored rules are left alone.

    `steps` and `reward` are means over `trials` greedy trials; 0 skips them, and None skips them unless
    play is compiled. `seed` defaults to the run's.
    """
    if trials is not None and trials < 0:
        raise InputError(f"The number of trials cannot be negative: {trials}.")
    if save and (environment is not None or slip is not None):
        raise InputError("Only metrics from a run's own environment can be saved with it.")
    sources = store.resolve(listed(populations))
    wanted: dict[tuple[str, str], dict[str, Any]] = {(source["run"], source["label"]): {} for source in sources}
    for records in store.stream([run for run, _ in wanted], sorted({label for _, label in wanted})):
        measured = []
        for record in records:
            for label in (label for label in record.populations if (record.run.name, label) in wanted):
                reference, population = f"{record.run.name}:{label}", record.population(label)
                if environment is None and population.environment is None:
                    logger.warning("%s has no environment. Give one with --env for the other metrics.", reference)
                place = environment_of(population, environment, slip)
                with naming(reference):
                    used_seed = (record.run.seed or 0) if seed is None else check_seed(seed)
                    found = assess(population, place, used_seed, quick_trials(place) if trials is None else trials)
                wanted[record.run.name, label] = {"population": reference, **found}
                measured.append(RunRecord(record.run, metrics=metric_rows(found, label=label)))
        if save:
            store.write(measured)
    return Rows.of(list(wanted.values()), ("population", *NAMES))
