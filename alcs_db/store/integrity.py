"""Whether a record is whole. What is written is held to the same test as what is read."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.errors import AlcsError, InputError
from alcs_db.rules.history import history_problem
from alcs_db.rules.invariants import RANGES, between, distinct_rows, problem_of
from alcs_db.rules.parameters import recorded_learner
from alcs_db.store.records import CHANGEABLE, Compaction, RunRecord, Snapshot, content_hash


def hashes_of(record: RunRecord) -> dict[str, str]:
    hashes: dict[str, str] = {}
    for label, entry in record.populations.items():
        hashes[label] = content_hash(entry, hashes.get(entry.source, "") if isinstance(entry, Compaction) else "")
    return hashes


def _snapshot_problem(snapshot: Snapshot) -> str | None:
    try:
        _ = snapshot.population.settings, recorded_learner(snapshot.population.learner or "acs2")
    except AlcsError as error:
        return str(error).rstrip(".")
    return problem_of(snapshot.population)


def verdicts_problem(verdicts: pa.Table, numbers: NDArray[Any]) -> str | None:
    if any(verdicts[name].null_count for name in ("rule_no", "kept", "reason")):
        return "a verdict is incomplete"
    if (np.diff(verdicts["rule_no"].to_numpy()) <= 0).any():
        return "a rule has two verdicts"
    named = np.concatenate([verdicts["rule_no"].to_numpy(), verdicts["subsumer"].drop_null().to_numpy()])
    if not np.isin(named, numbers).all():
        return "a verdict names a rule that its source does not have"
    changed = (name for name in CHANGEABLE if verdicts[name].null_count < len(verdicts))
    if not all(between(verdicts[name].drop_null().to_numpy(), *RANGES[name]) for name in changed):
        return "a verdict sets a value out of range"
    return None


def problems_of(record: RunRecord, recorded_hashes: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each damaged population, as its RUN:LABEL and what is wrong."""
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
            yield f"{record.run.name}:{label}", problem
        else:
            sound.add(label)
    yield from _figure_problems(record)


def check_storable(record: RunRecord) -> None:
    """A compaction may come without its source, so only what learners and users hand over is looked at."""
    snapshots = {label: entry for label, entry in record.populations.items() if isinstance(entry, Snapshot)}
    problems = ((f"{record.run.name}:{label}", _snapshot_problem(entry)) for label, entry in snapshots.items())
    for subject, problem in chain(problems, _figure_problems(record)):
        if problem:
            raise InputError(f"{subject} cannot be stored: {problem}.")


def _metrics_problem(metrics: pa.Table) -> str | None:
    if metrics["name"].null_count or not np.isfinite(metrics["value"].to_numpy()).all():
        return "a metric has no name or no finite value"
    return "a metric is stored twice" if distinct_rows(metrics, "label", "trial", "name") < len(metrics) else None


def _ancestors_problem(ancestors: pa.Table) -> str | None:
    if ancestors["rule_id"].null_count or ancestors["condition"].null_count:
        return "an ancestor is incomplete"
    return (problem := history_problem(ancestors)) and f"among its ancestors, {problem}"


def _transitions_problem(transitions: pa.Table) -> str | None:
    if any(transitions[name].null_count for name in ("perception", "action", "next_perception", "count")):
        return "a transition is incomplete"
    trials = pc.max_element_wise(transitions["terminated"], transitions["starts"])
    if pc.any(pc.greater(trials, transitions["count"])).as_py():
        return "a transition began or ended more trials than it has steps"
    if pc.any(pc.greater(pc.list_value_length(transitions["positions"]), transitions["count"])).as_py():
        return "a transition has more positions in its log than it has steps"
    rewards, positions = (pc.list_value_length(transitions[name]) for name in ("rewards", "positions"))
    are_finite = pc.is_finite(pc.list_flatten(transitions["rewards"])).fill_null(False)
    if pc.any(pc.not_equal(rewards, positions.fill_null(0))).as_py() or pc.any(pc.invert(are_finite)).as_py():
        return "a transition's single rewards are not one number for each of its positions"
    if pc.list_flatten(transitions["positions"]).null_count:
        return "a transition's position in its log is null"
    return None


def _figure_problems(record: RunRecord) -> Iterator[tuple[str, str]]:
    for table, problem_in in (
        (record.metrics, _metrics_problem),
        (record.ancestors, _ancestors_problem),
        (record.transitions, _transitions_problem),
    ):
        if len(table) and (problem := problem_in(table)):
            yield record.run.name, problem
