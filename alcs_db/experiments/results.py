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
_DIGEST_SHOWN = 6  # These characters of its digest tell one log from another.


def grouped(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    """The rows by their values for the `keys`, in the order in which those first appear."""
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return groups


def sample(rows: Sequence[Row], metric: str) -> Sample:
    return Sample.of([row[metric] for row in rows])


def _corrected(tests: Sequence[Row], *family: str) -> Rows:
    """The tests with `p_holm`, which corrects for all that have the same values in the `family` columns."""
    for rows in grouped(tests, *family).values():
        for row, adjusted in zip(rows, holm([row["p"] for row in rows]), strict=True):
            row["p_holm"] = adjusted
    return Rows.of(tests)


def unfinished_runs(store: Store, experiment: str) -> int:
    return sum(status != "finished" for status in store.runs(experiment=experiment)["status"])


def _decode(row: Row, experiment: str) -> None:
    """Turn the JSON in a row of the query into the settings by which runs are told apart."""
    for column in ("parameters", "environment_spec", "settings", "schedule"):
        row[column] = json.loads(row[column] or "{}")
    row["schedule"] = Schedule.checked(row["schedule"])
    row["in_maze"] = is_maze(EnvironmentSpec.checked(row["environment_spec"]))
    row["parameters"] = completed_parameters(row["learner"], row["parameters"])
    row["learner_settings"] = {"trials": row["trials"], **by_preset(row["parameters"])}

    spec = withholding(row["schedule"].route() or row["environment_spec"])  # An older store has secrets in clear.
    if (WITHHELD in repr(spec) or spec.get("live")) and row["trials"] is not None:
        # Two entries of the grid may differ in nothing that is on record, but the run's name has its entry's.
        spec["name"] = row["run"].removeprefix(f"{experiment}/{row['learner']}/").partition("/")[0]
    if log := spec.get("log"):
        spec |= {"holdout": log["holdout"], "log": log["digest"][:_DIGEST_SHOWN]}
    row["environment_spec"] = spec
    row["environment"] = spec["id"]


def _drop_needless_entry_names(rows: Sequence[Row]) -> None:
    for alike in grouped(rows, "environment").values():
        if len({row["environment_spec"].get("name") for row in alike} - {None}) == 1:
            for row in alike:
                row["environment_spec"].pop("name", None)


def _name_variants(rows: Sequence[Row], *, base: str, settings: str, into: str, within: Sequence[str] = ()) -> None:
    """Give each row a name `into` a new column: its `base`, and whichever of its `settings` vary.

    A setting varies if it differs among rows that have the same base and the same values `within` those columns.
    """
    for (name,), alike in grouped(rows, base).items():
        parts = grouped(alike, *within).values()
        keys = dict.fromkeys(key for row in alike for key in row[settings])
        varying = [
            key for key in keys if any(len({repr(row[settings].get(key)) for row in part}) > 1 for part in parts)
        ]
        for row in alike:
            row[into] = " ".join([name, *(f"{key}={row[settings].get(key)}" for key in varying)])


@dataclass(frozen=True)
class Results:
    """The metrics of an experiment, with a row for each population.

    A row's `variant` is its learner with the parameters that the grid varies, and its `environment_variant` is its
    environment with the options that the grid varies.
    """

    name: str
    rows: list[Row]

    @classmethod
    def of(cls, store: Store, name: str) -> Self:
        rows = store.sql(script("experiment_results"), {"experiment": name}).to_dicts()
        if not rows:
            known = store.sql("SELECT DISTINCT experiment FROM runs WHERE status = 'finished' AND experiment NOTNULL")
            raise unknown("experiment with finished runs named", name, known["experiment"])
        for row in rows:
            _decode(row, name)
        _drop_needless_entry_names(rows)
        _name_variants(rows, base="environment", settings="environment_spec", into="environment_variant")
        _name_variants(
            rows, base="learner", settings="learner_settings", into="variant", within=["environment_variant"]
        )
        rows.sort(key=lambda row: (natural_order(row["variant"]), natural_order(row["environment_variant"])))
        return cls(name, rows)

    @cached_property
    def finals(self) -> list[Row]:
        """The rows of the populations before compaction, of which each run has one."""
        return [row for row in self.rows if row["label"] == FINAL]

    def distinct(self, key: str) -> list[str]:
        return list(dict.fromkeys(row[key] for row in self.rows))

    def has(self, metric: str) -> bool:
        return any(row[metric] is not None for row in self.rows)

    @cached_property
    def play(self) -> tuple[str, ...]:
        """The metrics that judge play. In a maze, steps say it all."""
        if all(row["in_maze"] for row in self.rows):
            return "steps", "frozen_steps"
        return "steps", "frozen_steps", "reward", "frozen_reward"

    @cached_property
    def cells(self) -> dict[tuple[Any, ...], list[Row]]:
        """The rows that differ only in their seeds, by variant, environment and label."""
        return grouped(self.rows, "variant", "environment_variant", "label")

    def by_cell(self) -> Rows:
        """The mean and standard deviation of each metric over the seeds."""
        columns = {metric: metric for metric in METRICS if self.has(metric)}
        if any(row["schedule"].until for row in self.rows):
            columns = {"trials": "trials_done"} | columns
        rows = []
        for (variant, environment, label), runs in self.cells.items():
            row = {"learner": variant, "environment": environment, "population": label, "runs": len(runs)}
            for column, metric in columns.items():
                over_seeds = sample(runs, metric)
                row |= {column: over_seeds.mean, f"{column}_sd": over_seeds.sd}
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
        for (variant, environment, label), runs in self.cells.items():
            if label == FINAL:
                continue
            final_of = {row["run"]: row for row in self.cells[variant, environment, FINAL]}
            originals = [final_of[row["run"]] for row in runs]
            for metric in (*self.play, "ep_error"):
                t, p = paired([row[metric] for row in originals], [row[metric] for row in runs])
                if p is not None:
                    row = {"population": label, "metric": metric, "learner": variant, "environment": environment}
                    means = {"before": sample(originals, metric).mean, "after": sample(runs, metric).mean}
                    rows.append(row | means | {"t": t, "p": p})
        return _corrected(rows, "population", "metric")

    def learner_tests(self) -> Rows:
        """Each pair of learners in each environment, before compaction. Holm's correction is over a metric's tests."""
        rows = []
        variants = self.distinct("variant")
        for metric, environment in product(self.play, self.distinct("environment_variant")):
            samples = {
                variant: sample(self.cells[variant, environment, FINAL], metric)
                for variant in variants
                if (variant, environment, FINAL) in self.cells
            }
            for a, b in combinations(samples, 2):
                t, p = welch(samples[a], samples[b])
                if p is not None:
                    row = {"metric": metric, "environment": environment, "a": a, "b": b}
                    rows.append(row | {"mean_a": samples[a].mean, "mean_b": samples[b].mean, "t": t, "p": p})
        return _corrected(rows, "metric")
