"""An experiment's stored metrics as the tables of its report."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any, Self

from alcs_db.analysis.runs.statistics import Sample, holm, paired, welch
from alcs_db.environments.builtin.shipped import is_maze
from alcs_db.errors import unknown
from alcs_db.metrics.names import PLAYED
from alcs_db.rows import Rows
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.parameters import completed_parameters
from alcs_db.rules.presets import by_preset
from alcs_db.rules.secrets import WITHHELD, withholding
from alcs_db.rules.text import natural_order
from alcs_db.store.base import Store
from alcs_db.store.records import FINAL, Schedule
from alcs_db.store.scripts import script

Row = dict[str, Any]
METRICS = (
    "rules",
    "compression",
    "specificity",
    "generalisation",
    "knowledge",
    "accuracy",
    "ep_error",
    *PLAYED,
    "unmet",
)
_BY_STEPS, _BY_REWARD = ("steps", "frozen_steps"), ("reward", "frozen_reward")


def grouped(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def sample(rows: Sequence[Row], metric: str) -> Sample:
    return Sample.of([row[metric] for row in rows])


def _corrected(tests: Sequence[Row], *family: str) -> Rows:
    for rows in grouped(tests, *family).values():
        for row, adjusted in zip(rows, holm([row["p"] for row in rows]), strict=True):
            row["p_holm"] = adjusted
    return Rows.of(tests)


def _tell_apart(rows: Sequence[Row], settings: str, base: str, into: str, *within: str) -> None:
    """Name each row by `base`, plus whichever of its settings vary among the rows that share that and `within`."""
    for (name,), alike in grouped(rows, base).items():
        keys, parts = dict.fromkeys(key for row in alike for key in row[settings]), grouped(alike, *within).values()
        varying = [
            key for key in keys if any(len({repr(row[settings].get(key)) for row in part}) > 1 for part in parts)
        ]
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
            for column in ("parameters", "environment_spec", "settings", "schedule"):
                row[column] = json.loads(row[column] or "{}")
            row["schedule"] = Schedule.checked(row["schedule"])
            row["in_maze"] = is_maze(EnvironmentSpec.checked(row["environment_spec"]))
            row["environment_spec"] = row["schedule"].route() or row["environment_spec"]
            spec = row["environment_spec"] = withholding(row["environment_spec"])  # an older store has them in clear
            # Two entries of the grid may differ in nothing that is on record.
            if (WITHHELD in repr(spec) or spec.get("live")) and row["trials"] is not None:
                spec["name"] = row["run"].removeprefix(f"{name}/{row['learner']}/").partition("/")[0]
            row["environment"] = row["environment_spec"]["id"]
            row["parameters"] = completed_parameters(row["learner"], row["parameters"])
            row["varied"] = {"trials": row["trials"], **by_preset(row["parameters"])}
            if "log" in spec:  # as it tells one from another
                spec |= {"holdout": spec["log"]["holdout"], "log": spec["log"]["digest"][:6]}
        for alike in grouped(rows, "environment").values():
            if len({row["environment_spec"].get("name") for row in alike} - {None}) == 1:
                for row in alike:
                    row["environment_spec"].pop("name", None)
        _tell_apart(rows, "environment_spec", "environment", "place")
        _tell_apart(rows, "varied", "learner", "variant", "place")
        return cls(name, sorted(rows, key=lambda row: (natural_order(row["variant"]), natural_order(row["place"]))))

    def distinct(self, key: str) -> list[str]:
        return list(dict.fromkeys(row[key] for row in self.rows))

    def has(self, metric: str) -> bool:
        return any(row[metric] is not None for row in self.rows)

    @cached_property
    def play(self) -> tuple[str, ...]:
        """The metrics that judge play. In a maze, steps say it all."""
        return _BY_STEPS + _BY_REWARD * (not all(row["in_maze"] for row in self.rows))

    @cached_property
    def cells(self) -> dict[tuple[Any, ...], list[Row]]:
        return grouped(self.rows, "variant", "place", "label")

    def by_cell(self) -> Rows:
        rows, stops = [], any(row["schedule"].until for row in self.rows)
        for (variant, place, label), runs in self.cells.items():
            row = {"learner": variant, "environment": place, "population": label, "runs": len(runs)}
            if stops:
                row |= {"trials": sample(runs, "trials_done").mean, "trials_sd": sample(runs, "trials_done").sd}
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
        """Each compaction against its original, run by run. Holm's correction is over its tests of a metric."""
        rows = []
        for (variant, place, label), runs in self.cells.items():
            final_of = {row["run"]: row for row in self.cells[variant, place, FINAL]}
            originals = [final_of[row["run"]] for row in runs]
            for metric in (*self.play, "ep_error") if label != FINAL else ():
                before, after = sample(originals, metric), sample(runs, metric)
                t, p = paired(*([row[metric] for row in side] for side in (originals, runs)))
                if p is not None:
                    row = {"population": label, "metric": metric, "learner": variant, "environment": place}
                    rows.append(row | {"before": before.mean, "after": after.mean, "t": t, "p": p})
        return _corrected(rows, "population", "metric")

    def learner_tests(self) -> Rows:
        """Each pair of learners in each environment, before compaction. Holm's correction is over a metric's tests."""
        rows = []
        for metric, place in product(self.play, self.distinct("place")):
            found = {
                v: sample(runs, metric) for (v, at, label), runs in self.cells.items() if (at, label) == (place, FINAL)
            }
            for a, b in combinations(found, 2):
                t, p = welch(found[a], found[b])
                if p is not None:
                    row = {"metric": metric, "environment": place, "a": a, "b": b}
                    rows.append(row | {"mean_a": found[a].mean, "mean_b": found[b].mean, "t": t, "p": p})
        return _corrected(rows, "metric")
