"""A run's learning curve, as it grows."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from alcs_db.learners.playing import Played, Trials
from alcs_db.store.records import METRICS

POINTS = 100


class Curve:
    def __init__(self, trials: int, usual_trials: int | None) -> None:
        """A run that may stop at any point has them as close as one of `usual_trials`, or of those done so far."""
        self._trials, self._usual = trials, usual_trials
        self._rows: list[dict[str, Any]] = []
        self.values: dict[str, list[float]] = defaultdict(list)
        self._window = Played()  # since the last point
        self.total_steps = 0  # of exploring

    def checkpoint(self) -> dict[str, Any]:
        explored, exploited = ([played.trials, played.steps, played.reward] for played in self._window)
        return {"window": explored, "exploited": exploited, "total_steps": self.total_steps}

    def restore(self, checkpoint: Mapping[str, Any], time: int) -> None:
        """Release 0.1.0 kept no count of steps but the learner's `time`."""
        self._window = Played(*(Trials(*checkpoint.get(key, ())) for key in ("window", "exploited")))
        self.total_steps = checkpoint.get("total_steps", time)

    def next_point(self, trial: int) -> int:
        gap = self._trials // POINTS
        if self._usual:
            gap = min(gap, self._usual // POINTS << max(0, (trial // self._usual).bit_length() - 1))
        return min(self._trials, (trial // max(1, gap) + 1) * max(1, gap))

    def count(self, played: Played) -> None:
        self._window = self._window.plus(played)
        self.total_steps += played.explored.steps

    def _add(self, trial: int, name: str, value: float) -> None:
        self._rows.append({"trial": trial, "name": name, "value": value})
        self.values[name].append(value)

    def add_point(self, trial: int, census: Mapping[str, float]) -> dict[str, float]:
        figures = {
            prefix + name: getattr(played, name) / played.trials
            for prefix, played in zip(("", "exploit_"), self._window, strict=True)
            for name in ("steps", "reward")
            if played.trials
        }
        figures |= {"total_steps": self.total_steps, **census}
        self._window = Played()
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
