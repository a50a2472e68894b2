"""Checking that a record is sound. What is written is held to the same checks as what is read."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.errors import AlcsError, InputError
from alcs_db.rules.history import history_problem
from alcs_db.rules.invariants import RANGES, distinct_rows, problem_of
from alcs_db.rules.limits import between
from alcs_db.rules.parameters import recorded_learner
from alcs_db.store.columns import lacks_required_values
from alcs_db.store.records import CHANGEABLE_FIGURES, Compaction, RunRecord, Snapshot, content_hash


class Fault(NamedTuple):
    subject: str  # a run, a population as RUN:LABEL, or a table
    problem: str


def hashes_of(record: RunRecord) -> dict[str, str]:
    """The content hash of each of the record's populations, by label."""
    hashes: dict[str, str] = {}
    for label, entry in record.populations.items():
        source_hash = hashes.get(entry.source, "") if isinstance(entry, Compaction) else ""
        hashes[label] = content_hash(entry, source_hash)
    return hashes


def _snapshot_problem(snapshot: Snapshot) -> str | None:
    population = snapshot.population
    try:
        _ = population.settings  # reading them checks the parameters
        if population.learner:
            recorded_learner(population.learner)
    except AlcsError as error:
        return str(error).rstrip(".")
    return problem_of(population)


def verdicts_problem(verdicts: pa.Table, numbers: NDArray[Any]) -> str | None:
    """What is wrong with a compaction's verdicts, if anything, given the `numbers` of its source's rules."""
    if lacks_required_values(verdicts, "verdict"):
        return "a verdict is incomplete"
    judged = verdicts["rule_no"].to_numpy()
    if (np.diff(judged) <= 0).any():
        return "a rule has two verdicts"
    subsumers = verdicts["subsumer"].drop_null().to_numpy()
    if not np.isin(np.concatenate([judged, subsumers]), numbers).all():
        return "a verdict names a rule that its source does not have"
    changed = (name for name in CHANGEABLE_FIGURES if verdicts[name].null_count < len(verdicts))
    if not all(between(verdicts[name].drop_null().to_numpy(), *RANGES[name]) for name in changed):
        return "a verdict sets a value out of range"
    return None


def _metrics_problem(metrics: pa.Table) -> str | None:
    if lacks_required_values(metrics, "metric") or not np.isfinite(metrics["value"].to_numpy()).all():
        return "a metric has no name or no finite value"
    if distinct_rows(metrics, "label", "trial", "name") < len(metrics):
        return "a metric is stored twice"
    return None


def _ancestors_problem(ancestors: pa.Table) -> str | None:
    if lacks_required_values(ancestors, "ancestor"):
        return "an ancestor is incomplete"
    if problem := history_problem(ancestors):
        return f"among its ancestors, {problem}"
    return None


def _is_any(truths: pa.ChunkedArray) -> bool:
    return bool(pc.any(truths).as_py())


def _transitions_problem(transitions: pa.Table) -> str | None:
    if lacks_required_values(transitions, "transition"):
        return "a transition is incomplete"
    steps = transitions["count"]
    if _is_any(pc.greater(pc.max_element_wise(transitions["terminated"], transitions["starts"]), steps)):
        return "a transition began or ended more trials than it has steps"
    position_counts = pc.list_value_length(transitions["positions"])
    if _is_any(pc.greater(position_counts, steps)):
        return "a transition has more positions in its log than it has steps"
    reward_counts = pc.list_value_length(transitions["rewards"])
    are_finite = pc.is_finite(pc.list_flatten(transitions["rewards"])).fill_null(False)
    if _is_any(pc.not_equal(reward_counts, position_counts.fill_null(0))) or _is_any(pc.invert(are_finite)):
        return "a transition's single rewards are not one number for each of its positions"
    if pc.list_flatten(transitions["positions"]).null_count:
        return "a transition's position in its log is null"
    return None


def _faults_in_run_tables(record: RunRecord) -> Iterator[Fault]:
    for table, problem_in in (
        (record.metrics, _metrics_problem),
        (record.ancestors, _ancestors_problem),
        (record.transitions, _transitions_problem),
    ):
        if len(table) and (problem := problem_in(table)):
            yield Fault(record.run.name, problem)


def faults_of(record: RunRecord, recorded_hashes: Mapping[str, str]) -> Iterator[Fault]:
    """The faults of a record that has been read: one for each damaged population, and then those of the run."""
    sound: set[str] = set()
    hashes = hashes_of(record)
    for label, entry in record.populations.items():
        if isinstance(entry, Snapshot):
            problem = _snapshot_problem(entry)
        elif entry.source in sound:
            problem = verdicts_problem(entry.verdicts, record.population(entry.source).column("rule_no"))
        else:
            problem = f"its source, {entry.source}, is missing or damaged"
        if problem is None and hashes[label] != recorded_hashes[label]:
            problem = "its rules do not match their content hash"
        if problem:
            yield Fault(f"{record.run.name}:{label}", problem)
        else:
            sound.add(label)
    yield from _faults_in_run_tables(record)


def check_storable(record: RunRecord) -> None:
    """Refuse a record that is not sound. Its compactions are passed over, since they may come without their sources."""
    for label, entry in record.populations.items():
        if isinstance(entry, Snapshot) and (problem := _snapshot_problem(entry)):
            raise InputError(f"{record.run.name}:{label} cannot be stored: {problem}.")
    if fault := next(_faults_in_run_tables(record), None):
        raise InputError(f"{fault.subject} cannot be stored: {fault.problem}.")
