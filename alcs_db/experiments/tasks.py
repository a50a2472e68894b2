"""What a worker does. Records go in and out; the store stays with the caller."""

import pyarrow as pa

from alcs_db.environments.catalogue import environment as make_environment
from alcs_db.experiments.learning import Learning
from alcs_db.learners.protocol import assess
from alcs_db.store.records import FINAL, Run, RunRecord, metric_rows, now


def learn(run: Run) -> RunRecord:
    learning = Learning(run.but(started_at=now()), make_environment(run.environment))
    while learning.agent.trials < learning.trials:
        learning.advance(learning.trials)
    return learning.record("finished", {FINAL: learning.snapshot()})


def measure(task: tuple[RunRecord, list[str], int]) -> RunRecord:
    """The metrics of some labels of a run, with so many trials of play."""
    record, labels, trials = task
    place, seed = make_environment(record.run.environment), record.run.seed or 0
    rows = [metric_rows(assess(record.population(label), place, seed, trials), label=label) for label in labels]
    return RunRecord(record.run, metrics=pa.concat_tables(rows))
