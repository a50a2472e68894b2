"""Two groups of runs, compared metric by metric."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from alcs_db.analysis.runs.evaluation import with_play
from alcs_db.analysis.runs.settings import runs_named, settings_of
from alcs_db.analysis.runs.statistics import Sample, holm, mean_of_means, paired, stratified
from alcs_db.metrics.names import NAMES
from alcs_db.rows import Rows
from alcs_db.store.base import Store, name_list, on_store

logger = logging.getLogger(__name__)

Group = list[dict[str, Any]]  # rows of the `populations` view
Stratum = tuple[Group, Group]  # the parts of A and of B that have the same settings


def _as_pairs(a: Group, b: Group) -> Stratum | None:
    """Both groups in one order, if they are different populations of the same runs."""
    has_several_of_a_run = any(len({row["run"] for row in group}) < len(group) for group in (a, b))

    def origin(row: dict[str, Any]) -> tuple[str, str | None]:
        """The run that a population counts as. A pickle can hold a whole study, with a population for each run."""
        if has_several_of_a_run and row["trial"] is None:
            return row["run"], row["source"] or row["label"]
        return row["run"], None

    in_a, in_b = ({origin(row): row for row in group} for group in (a, b))
    shared = [run for run in in_a if run in in_b]
    if not shared:
        return None
    overlap = any(in_a[run]["label"] == in_b[run]["label"] for run in shared)
    if overlap or len(in_a) < len(a) or len(in_b) < len(b):
        logger.warning("A and B have %s runs in common, but not as pairs, so they are not independent.", len(shared))
        return None
    if unpaired := len(in_a.keys() ^ in_b.keys()):
        logger.warning("%s runs are in only one group, and are left out.", unpaired)
    return [in_a[run] for run in shared], [in_b[run] for run in shared]


def _warn_of_pooled_settings(strata: Sequence[Stratum], settings: Mapping[str, Mapping[str, str]]) -> None:
    for side, name in enumerate("AB"):
        count = max(len({tuple(settings[row["run"]].items()) for row in stratum[side]}) for stratum in strata)
        if count > 1:
            logger.warning("%s pools %s settings, so its spread is not that of the seeds alone.", name, count)


def _strata(store: Store, a: Group, b: Group) -> list[Stratum]:
    """The groups, divided by the settings that vary within both in the same way."""
    settings = {run.name: settings_of(run) for run in runs_named(store, [row["run"] for row in a + b])}

    def values_in(group: Group, name: str) -> set[str | None]:
        return {settings[row["run"]].get(name) for row in group}

    names = dict.fromkeys(name for of_run in settings.values() for name in of_run)
    shared = [name for name in names if values_in(a, name) == values_in(b, name)]
    by_values: dict[tuple[Any, ...], Stratum] = {}
    for side, group in enumerate((a, b)):
        for row in group:
            values = tuple(settings[row["run"]].get(name) for name in shared)
            by_values.setdefault(values, ([], []))[side].append(row)
    strata = list(by_values.values())
    if any(len(group) < 2 for stratum in strata for group in stratum):  # One run has no spread to test with.
        strata = [(a, b)]
    _warn_of_pooled_settings(strata, settings)
    if {row["environment"] for row in a} != {row["environment"] for row in b}:
        logger.warning("A and B do not come from the same environments.")
    return strata


def _side_columns(samples: Sequence[Sample], side: str) -> dict[str, Any]:
    """The size, mean and confidence interval of one group, from its sample in each stratum."""
    mean, margin = mean_of_means(samples)
    low, high = (None, None) if mean is None or margin is None else (mean - margin, mean + margin)
    size = sum(sample.n for sample in samples)
    return {f"n_{side}": size, f"mean_{side}": mean, f"low_{side}": low, f"high_{side}": high}


def _tested(metric: str, strata: Sequence[Stratum], are_pairs: bool) -> dict[str, Any] | None:
    """The row of one metric, or None if no population has that metric."""
    values = [([row.get(metric) for row in a], [row.get(metric) for row in b]) for a, b in strata]
    samples = [(Sample.of(of_a), Sample.of(of_b)) for of_a, of_b in values]
    samples = [(a, b) for a, b in samples if a.n or b.n]
    if not samples:
        return None
    t, p = paired(*values[0]) if are_pairs else stratified(samples)
    sides = _side_columns([a for a, _ in samples], "a") | _side_columns([b for _, b in samples], "b")
    return {"metric": metric, **sides, "t": t, "p": p}


@on_store
def compare_groups(store: Store, a: str | Sequence[str], b: str | Sequence[str]) -> Rows:
    """Means with 95% confidence intervals, and a t-test of B against A; p_holm corrects for all metrics.

    Populations of the same runs are tested as pairs, and others by Welch's test within like settings.

    Args:
        store: The store that holds the runs.
        a: A list of populations, or a selector such as "tag=old", "experiment=x,learner=bacs",
            "x/*:cracs" or "study:a.*".
        b: The other group, in any of those forms.
    """
    first, second = (with_play(store, store.resolve(name_list(group))) for group in (a, b))
    if pairs := _as_pairs(first, second):
        strata, test = [pairs], "paired"
    else:
        strata = _strata(store, first, second)
        test = "Welch" if len(strata) == 1 else f"Welch in {len(strata)} strata"
    rows = list(filter(None, (_tested(metric, strata, pairs is not None) for metric in NAMES)))
    adjusted = holm([row["p"] for row in rows])
    return Rows.of([row | {"p_holm": p, "test": test} for row, p in zip(rows, adjusted, strict=True)])
