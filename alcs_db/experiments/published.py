"""Our figures beside those that the CRACS authors published, for the runs that follow their protocol."""

import csv
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Self

from alcs_db.experiments.results import Results, Row, grouped, sample
from alcs_db.rows import Rows
from alcs_db.rules.parameters import completed_parameters
from alcs_db.store.records import FINAL

_PUBLISHED_TRIALS = 5000
_PUBLISHED_SLIP = 0.25
CLOSE_PERCENT = 15  # A mean within this of the published one counts as close.
RATE_OF = {"compression": "rules", "generalisation": "specificity"}  # Each rate is the fall in this metric.
COMPARED = ("rules", "specificity", "knowledge", "ep_error", "steps")


@cache
def _published() -> dict[tuple[str, str], dict[str, str]]:
    lines = files("alcs_db.experiments").joinpath("shipped/cracs-2023.csv").read_text(encoding="utf-8").splitlines()
    return {(row["learner"], row["maze"]): row for row in csv.DictReader(lines)}


def published_mean(learner: str, maze: str, metric: str, after: bool) -> float:
    """A published mean, before or `after` compaction. Their table lacks rates, so those are worked out from means."""
    if falling := RATE_OF.get(metric):
        before_compaction = published_mean(learner, maze, falling, after=False)
        after_compaction = published_mean(learner, maze, falling, after=True)
        return 100 * (1 - after_compaction / before_compaction)
    stage = "_after" if after else "_before"
    if metric == "knowledge":  # Their table has one figure for both.
        stage = ""
    return float(_published()[learner, maze][f"{metric}{stage}_mean"])


def follows_protocol(row: Row) -> bool:
    """Whether a run was trained as the published ones were."""
    learner, maze = row["learner"], row["environment"]
    return (
        (learner, maze) in _published()
        and (row["trials"], row["environment_spec"]) == (_PUBLISHED_TRIALS, {"id": maze, "slip": _PUBLISHED_SLIP})
        and not row["schedule"].summary()
        and row["parameters"] == completed_parameters(learner, {})
    )


def _is_plain_cracs(row: Row) -> bool:
    changed = {name for name, value in row["settings"].items() if value and value != row["parameters"].get(name)}
    return row["method"] == "cracs" and changed <= {"as_published"}


def side_by_side(ours: float | None, published: float) -> Row:
    """The columns that set one of our figures beside the published one."""
    difference = 100 * (ours / published - 1) if ours is not None and published else None
    return {"ours": ours, "published": published, "difference_percent": difference}


@dataclass(frozen=True)
class Agreement:
    """Our means beside the published ones."""

    cells: list[Row]  # a row for each learner, maze, population and metric

    @classmethod
    def of(cls, results: Results) -> Self:
        rows = [
            row for row in results.rows if follows_protocol(row) and (row["label"] == FINAL or _is_plain_cracs(row))
        ]
        cells = []
        for (learner, maze, label), runs in grouped(rows, "learner", "environment", "label").items():
            for metric in COMPARED:
                if (ours := sample(runs, metric).mean) is not None:
                    cell = {"learner": learner, "maze": maze, "population": label, "metric": metric}
                    cells.append(cell | side_by_side(ours, published_mean(learner, maze, metric, after=label != FINAL)))
        return cls(cells)

    def by_learner(self) -> Rows:
        """The means over the mazes, with the number of mazes in which ours is close."""
        rows = []
        for (learner, label, metric), cells in grouped(self.cells, "learner", "population", "metric").items():
            close = sum(abs(cell["difference_percent"] or 0) <= CLOSE_PERCENT for cell in cells)
            rows.append(
                {
                    "learner": learner,
                    "population": label,
                    "metric": metric,
                    **side_by_side(sample(cells, "ours").mean, sample(cells, "published").mean or 0),
                    f"mazes_within_{CLOSE_PERCENT}%": close,
                    "mazes": len(cells),
                }
            )
        return Rows.of(rows)
