"""Two groups of runs, metric by metric."""

import logging
from collections.abc import Sequence
from typing import Any

from alcs_db.analysis.evaluation import evaluate
from alcs_db.analysis.settings import settings_of
from alcs_db.analysis.statistics import Sample, holm, welch
from alcs_db.learners.metrics import NAMES
from alcs_db.rules.rows import Rows
from alcs_db.store.base import Store, listed

logger = logging.getLogger(__name__)


def _tell_of_pooling(store: Store, groups: Sequence[list[dict[str, Any]]]) -> None:
    for side, rows in zip("AB", groups, strict=True):
        if (count := len(set(settings_of(store, listed([row["run"] for row in rows])).values()))) > 1:
            logger.warning("%s pools %s settings, so its spread is not that of the seeds alone.", side, count)
    first, second = ({row["environment"] for row in rows} for rows in groups)
    if first != second:
        logger.warning("A and B do not come from the same environments.")


def _measured(store: Store, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The stored metrics, and fresh ones for populations that have none."""
    unmeasured = [f"{row['run']}:{row['label']}" for row in rows if row["reliable"] is None]
    fresh = evaluate(store, unmeasured, trials=None).to_dicts() if unmeasured else []
    return [row for row in rows if row["reliable"] is not None] + fresh


def _described(found: Sample, side: str) -> dict[str, Any]:
    ends = (
        (None, None)
        if found.mean is None or found.margin is None
        else (found.mean - found.margin, found.mean + found.margin)
    )
    return {f"n_{side}": found.n, f"mean_{side}": found.mean, f"low_{side}": ends[0], f"high_{side}": ends[1]}


def compare_groups(store: Store, a: str | Sequence[str], b: str | Sequence[str]) -> Rows:
    """Means with 95% confidence intervals, and Welch's test of B against A; p_holm corrects for all metrics.

    A group is a list of populations, or a selector such as "tag=old", "experiment=x,learner=bacs" or "x/*:cracs".
    """
    members = [store.resolve(listed(group)) for group in (a, b)]
    _tell_of_pooling(store, members)
    groups, rows = [_measured(store, group) for group in members], []
    for name in NAMES:
        first, second = (Sample.of([row[name] for row in group]) for group in groups)
        if first.n or second.n:
            t, p = welch(first, second)
            rows.append({"metric": name, **_described(first, "a"), **_described(second, "b"), "t": t, "p": p})
    return Rows.of([row | {"p_holm": p} for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True)])
