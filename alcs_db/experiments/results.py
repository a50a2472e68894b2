"""An experiment's stored metrics as the tables of its report."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

from alcs_db.analysis.statistics import Sample, holm, welch
from alcs_db.errors import unknown
from alcs_db.rules.rows import Rows
from alcs_db.store.base import Store
from alcs_db.store.records import FINAL
from alcs_db.store.scripts import script

Row = dict[str, Any]
METRICS = ("rules", "compression", "specificity", "generalisation", "knowledge", "ep_error", "steps", "reward")
_TESTED = ("steps", "ep_error")


def grouped(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def sample(rows: Sequence[Row], metric: str) -> Sample:
    return Sample.of([row[metric] for row in rows])


def _tell_apart(rows: Sequence[Row], settings: str, base: str, into: str) -> None:
    """Name each row by `base`, plus whichever of its settings vary among the rows that share that base."""
    for (name,), alike in grouped(rows, base).items():
        keys = dict.fromkeys(key for row in alike for key in row[settings])
        varying = [key for key in keys if len({repr(row[settings].get(key)) for row in alike}) > 1]
        for row in alike:
            row[into] = " ".join([name, *(f"{key}={row[settings].get(key)}" for key in varying)])


@dataclass(frozen=True)
class Results:
    """`variant` is a learner with the parameters that the grid varies, and `place` the same for an environment."""

    name: str
    rows: list[Row]  # one per population

    @classmethod
    def of(cls, store: Store, name: str) -> Self:
        rows = store.sql(script("experiment_results"), {"experiment": name}).to_dicts()
        if not rows:
            known = store.sql("SELECT DISTINCT experiment FROM runs WHERE status = 'finished' AND experiment NOTNULL")
            raise unknown("experiment with finished runs named", name, known["experiment"])
        for row in rows:
            for column in ("parameters", "environment_spec", "settings"):
                row[column] = json.loads(row[column] or "{}")
            row["environment"] = row["environment_spec"]["id"]
        _tell_apart(rows, "parameters", "learner", "variant")
        _tell_apart(rows, "environment_spec", "environment", "place")
        return cls(name, sorted(rows, key=lambda row: (row["variant"], row["place"])))

    def distinct(self, key: str) -> list[str]:
        return list(dict.fromkeys(row[key] for row in self.rows))

    def has(self, metric: str) -> bool:
        return any(row[metric] is not None for row in self.rows)

    @cached_property
    def cells(self) -> dict[tuple[Any, ...], list[Row]]:
        return grouped(self.rows, "variant", "place", "label")

    def by_cell(self) -> Rows:
        rows = []
        for (variant, place, label), runs in self.cells.items():
            row = {"learner": variant, "environment": place, "population": label, "runs": len(runs)}
            for metric in filter(self.has, METRICS):
                found = sample(runs, metric)
                row |= {metric: found.mean, f"{metric}_sd": found.sd}
            rows.append(row)
        return Rows.of(rows)

    def by_learner(self) -> Rows:
        """Means over the environments, each weighing the same."""
        return Rows.of(
            [
                {"learner": learner, "population": label}
                | {metric: sample(cells, metric).mean for metric in filter(self.has, METRICS)}
                for (learner, label), cells in grouped(self.by_cell(), "learner", "population").items()
            ]
        )

    def tests(self) -> Rows:
        """Each compaction against the original. Holm's correction is over each compaction's tests of a metric."""
        rows = []
        for (variant, place, label), runs in self.cells.items():
            for metric in _TESTED if label != FINAL else ():
                before, after = sample(self.cells[variant, place, FINAL], metric), sample(runs, metric)
                t, p = welch(before, after)
                if p is not None:
                    row = {"population": label, "metric": metric, "learner": variant, "environment": place}
                    rows.append(row | {"before": before.mean, "after": after.mean, "t": t, "p": p})
        for family in grouped(rows, "population", "metric").values():
            for row, adjusted in zip(family, holm([row["p"] for row in family]), strict=True):
                row["p_holm"] = adjusted
        return Rows.of(rows)

    def learner_tests(self) -> Rows:
        """Steps of each pair of learners in each environment, before compaction."""
        rows = []
        for place in self.distinct("place"):
            steps = {
                v: sample(runs, "steps") for (v, at, label), runs in self.cells.items() if (at, label) == (place, FINAL)
            }
            for a, b in combinations(steps, 2):
                t, p = welch(steps[a], steps[b])
                if p is not None:
                    row = {"environment": place, "a": a, "b": b, "steps_a": steps[a].mean, "steps_b": steps[b].mean}
                    rows.append(row | {"t": t, "p": p})
        adjusted = holm([row["p"] for row in rows])
        return Rows.of([row | {"p_holm": p} for row, p in zip(rows, adjusted, strict=True)])
