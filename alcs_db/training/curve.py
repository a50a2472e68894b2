"""A run's learning curve, as it grows."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from alcs_db.store.records import METRICS

if TYPE_CHECKING:
    from alcs_db.learners.playing import Trials

POINTS = 100


class Curve:
    def __init__(self, trials: int, usual_trials: int | None) -> None:
        """A run that may stop at any point has them as close as one of `usual_trials`, or of those done so far."""
        self._trials, self._usual = trials, usual_trials
        self._rows: list[dict[str, Any]] = []
        self.values: dict[str, list[float]] = defaultdict(list)
        self.window: list[float] = [0, 0, 0]  # trials, steps and reward since the last point

    def next_point(self, trial: int) -> int:
        gap = self._trials // POINTS
        if self._usual:
            gap = min(gap, self._usual // POINTS << max(0, (trial // self._usual).bit_length() - 1))
        return min(self._trials, (trial // max(1, gap) + 1) * max(1, gap))

    def count(self, played: "Trials") -> None:
        self.window = [a + b for a, b in zip(self.window, (played.trials, played.steps, played.reward), strict=True)]

    def _add(self, trial: int, name: str, value: float) -> None:
        self._rows.append({"trial": trial, "name": name, "value": value})
        self.values[name].append(value)

    def add_point(self, trial: int, census: Mapping[str, float]) -> dict[str, float]:
        (trials, steps, reward), self.window = self.window, [0, 0, 0]
        figures = {"steps": steps / trials, "reward": reward / trials, **census}
        point = {str(name): float(value) for name, value in figures.items() if math.isfinite(value)}
        for name, value in point.items():
            self._add(trial, name, value)
        return point

    def recall(self, metrics: pa.Table, until: int) -> None:
        for row in metrics.sort_by("trial").to_pylist():
            if row["label"] is None and row["trial"] is not None and row["trial"] <= until:
                self._add(row["trial"], row["name"], row["value"])

    def table(self) -> pa.Table:
        return pa.Table.from_pylist(self._rows, METRICS)
