"""A run's learning curve, as it grows."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from alcs_db.learners.playing import Played, Trials
from alcs_db.store.records import METRICS

POINTS = 100  # on the curve of a whole run


class Curve:
    def __init__(self, trials: int, usual_trials: int | None) -> None:
        """A curve for a run of so many `trials`.

        A run that may stop early gives `usual_trials`. Its points are then as close as those of a run of that
        length, and their gap doubles each time that the run has become twice as long.
        """
        self._trials, self._usual = trials, usual_trials
        self._rows: list[dict[str, Any]] = []
        self.values: dict[str, list[float]] = defaultdict(list)
        self._window = Played()  # the trials since the last point
        self.total_steps = 0  # counts only exploring steps

    def checkpoint(self) -> dict[str, Any]:
        explored, exploited = ([played.trials, played.steps, played.reward] for played in self._window)
        return {"window": explored, "exploited": exploited, "total_steps": self.total_steps}

    def restore(self, checkpoint: Mapping[str, Any], time: int) -> None:
        """Go on from a checkpoint. One that lacks a count of steps takes the learner's `time` for it."""
        self._window = Played(*(Trials(*checkpoint.get(key, ())) for key in ("window", "exploited")))
        self.total_steps = checkpoint.get("total_steps", time)

    def next_point(self, trial: int) -> int:
        """The trial, after this one, at which the next point is due."""
        gap = self._trials // POINTS
        if self._usual:
            doublings = max(0, (trial // self._usual).bit_length() - 1)
            gap = min(gap, self._usual // POINTS * 2**doublings)
        gap = max(1, gap)
        return min(self._trials, (trial // gap + 1) * gap)

    def count(self, played: Played) -> None:
        self._window = self._window.plus(played)
        self.total_steps += played.explored.steps

    def _add(self, trial: int, name: str, value: float) -> None:
        self._rows.append({"trial": trial, "name": name, "value": value})
        self.values[name].append(value)

    def add_point(self, trial: int, census: Mapping[str, float]) -> dict[str, float]:
        """Add the means of the trials since the last point, with the learner's `census`, and give that point."""
        figures: dict[str, float] = {}
        for prefix, played in (("", self._window.explored), ("exploit_", self._window.exploited)):
            if played.trials:
                figures[f"{prefix}steps"] = played.steps / played.trials
                figures[f"{prefix}reward"] = played.reward / played.trials
        figures |= {"total_steps": self.total_steps, **census}
        self._window = Played()
        point = {str(name): float(value) for name, value in figures.items() if math.isfinite(value)}
        for name, value in point.items():
            self._add(trial, name, value)
        return point

    def recall(self, metrics: pa.Table, until: int) -> None:
        """Take in the stored points of a resumed run, up to trial `until`."""
        for row in metrics.sort_by("trial").to_pylist():
            if row["label"] is None and row["trial"] is not None and row["trial"] <= until:
                self._add(row["trial"], row["name"], row["value"])

    def table(self) -> pa.Table:
        return pa.Table.from_pylist(self._rows, METRICS)
