"""Two groups of runs, metric by metric."""

import logging
from collections.abc import Sequence
from typing import Any

from alcs_db.analysis.runs.evaluation import with_play
from alcs_db.analysis.runs.settings import settings_of
from alcs_db.analysis.runs.statistics import Sample, holm, mean_of_means, paired, stratified
from alcs_db.metrics.names import NAMES
from alcs_db.rows import Rows
from alcs_db.store.base import Store, listed, on_store

logger = logging.getLogger(__name__)

Group = list[dict[str, Any]]  # rows of the `populations` view


def _pairs(a: Group, b: Group) -> tuple[Group, Group] | None:
    """Both in one order, if they are other populations of the same runs."""
    several = any(len({row["run"] for row in group}) < len(group) for group in (a, b))

    def origin(row: dict[str, Any]) -> tuple[str, str | None]:
        """A pickle can hold a whole study, and each of its populations then stands for a run."""
        return row["run"], (row["source"] or row["label"]) if several and row["trial"] is None else None

    first, second = ({origin(row): row for row in group} for group in (a, b))
    runs = [run for run in first if run in second]
    alike = any(first[run]["label"] == second[run]["label"] for run in runs)
    if not runs or alike or len(first) < len(a) or len(second) < len(b):
        if runs:
            logger.warning("A and B have %s runs in common, but not as pairs, so they are not independent.", len(runs))
        return None
    if apart := len(first.keys() ^ second.keys()):
        logger.warning("%s runs are in only one group, and are left out.", apart)
    return [first[run] for run in runs], [second[run] for run in runs]


def _strata(store: Store, a: Group, b: Group) -> list[tuple[Group, Group]]:
    """The groups, divided by the settings that vary within both in the same way."""
    settings = settings_of(store, listed([row["run"] for row in a + b]))
    keys = [
        key
        for key in dict.fromkeys(key for own in settings.values() for key in own)
        if {settings[row["run"]].get(key) for row in a} == {settings[row["run"]].get(key) for row in b}
    ]
    strata: dict[tuple[Any, ...], tuple[Group, Group]] = {}
    for side, group in enumerate((a, b)):
        for row in group:
            strata.setdefault(tuple(map(settings[row["run"]].get, keys)), ([], []))[side].append(row)
    usable = all(len(group) > 1 for stratum in strata.values() for group in stratum)
    found = list(strata.values()) if usable else [(a, b)]
    for side, name in enumerate("AB"):
        count = max(len({tuple(settings[row["run"]].items()) for row in stratum[side]}) for stratum in found)
        if count > 1:
            logger.warning("%s pools %s settings, so its spread is not that of the seeds alone.", name, count)
    if {row["environment"] for row in a} != {row["environment"] for row in b}:
        logger.warning("A and B do not come from the same environments.")
    return found


def _described(parts: Sequence[Sample], side: str) -> dict[str, Any]:
    mean, margin = mean_of_means(parts)
    ends = (None, None) if mean is None or margin is None else (mean - margin, mean + margin)
    return {
        f"n_{side}": sum(part.n for part in parts),
        f"mean_{side}": mean,
        f"low_{side}": ends[0],
        f"high_{side}": ends[1],
    }


@on_store
def compare_groups(store: Store, a: str | Sequence[str], b: str | Sequence[str]) -> Rows:
    """Means with 95% confidence intervals, and a t-test of B against A; p_holm corrects for all metrics.

    Populations of the same runs are tested as pairs, and others by Welch's test within like settings.

    Args:
        store: Holds them.
        a: A list of populations, or a selector such as "tag=old", "experiment=x,learner=bacs",
            "x/*:cracs" or "study:a.*".
        b: The same.
    """
    first, second = (with_play(store, store.resolve(listed(group))) for group in (a, b))
    pairs = _pairs(first, second)
    strata, rows = [pairs] if pairs else _strata(store, first, second), []
    kind = "paired" if pairs else "Welch" if len(strata) == 1 else f"Welch in {len(strata)} strata"
    for name in NAMES:
        values = [[[row.get(name) for row in group] for group in stratum] for stratum in strata]
        samples = [(Sample.of(x), Sample.of(y)) for x, y in values]
        if samples := [pair for pair in samples if pair[0].n or pair[1].n]:
            t, p = paired(*values[0]) if pairs else stratified(samples)
            sides = _described([x for x, _ in samples], "a") | _described([y for _, y in samples], "b")
            rows.append({"metric": name, **sides, "t": t, "p": p})
    adjusted = holm([row["p"] for row in rows])
    return Rows.of([row | {"p_holm": p, "test": kind} for row, p in zip(rows, adjusted, strict=True)])
