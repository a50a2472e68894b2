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

_TRIALS, _SLIP = 5000, 0.25
COMPARED = ("rules", "specificity", "knowledge", "ep_error", "steps")


@cache
def _published() -> dict[tuple[str, str], dict[str, str]]:
    lines = files("alcs_db.experiments").joinpath("shipped/cracs-2023.csv").read_text(encoding="utf-8").splitlines()
    return {(row["learner"], row["maze"]): row for row in csv.DictReader(lines)}


def published_mean(learner: str, maze: str, metric: str, after: bool) -> float:
    """Their rates are not in the table, so these are the rates between their means."""
    if rate_of := {"compression": "rules", "generalisation": "specificity"}.get(metric):
        return 100 * (1 - published_mean(learner, maze, rate_of, True) / published_mean(learner, maze, rate_of, False))
    stage = "" if metric == "knowledge" else "_after" if after else "_before"
    return float(_published()[learner, maze][f"{metric}{stage}_mean"])


def follows_protocol(row: Row) -> bool:
    learner, maze = row["learner"], row["environment"]
    return (
        (learner, maze) in _published()
        and (row["trials"], row["environment_spec"]) == (_TRIALS, {"id": maze, "slip": _SLIP})
        and not row["schedule"].summary()
        and row["parameters"] == completed_parameters(learner, {})
    )


def _is_plain_cracs(row: Row) -> bool:
    changed = {name for name, value in row["settings"].items() if value and value != row["parameters"].get(name)}
    return row["method"] == "cracs" and changed <= {"as_published"}


@dataclass(frozen=True)
class Agreement:
    cells: list[Row]  # a row per learner, maze, population and metric

    @classmethod
    def of(cls, results: Results) -> Self:
        rows = [
            row for row in results.rows if follows_protocol(row) and (row["label"] == FINAL or _is_plain_cracs(row))
        ]
        cells = [
            {"learner": learner, "maze": maze, "population": label, "metric": metric}
            | {"ours": ours, "published": published_mean(learner, maze, metric, after=label != FINAL)}
            for (learner, maze, label), runs in grouped(rows, "learner", "environment", "label").items()
            for metric in COMPARED
            if (ours := sample(runs, metric).mean) is not None
        ]
        return cls([cell | {"difference_percent": percent_off(cell["ours"], cell["published"])} for cell in cells])

    def by_learner(self) -> Rows:
        rows = []
        for (learner, label, metric), cells in grouped(self.cells, "learner", "population", "metric").items():
            ours, theirs = (sample(cells, side).mean or 0 for side in ("ours", "published"))
            close = sum(abs(cell["difference_percent"] or 0) <= 15 for cell in cells)
            rows.append(
                {"learner": learner, "population": label, "metric": metric, "ours": ours, "published": theirs}
                | {"difference_percent": percent_off(ours, theirs), "mazes_within_15%": close, "mazes": len(cells)}
            )
        return Rows.of(rows)


def percent_off(ours: float, theirs: float) -> float | None:
    return 100 * (ours / theirs - 1) if theirs else None
