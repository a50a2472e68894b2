"""Our figures beside those published with pyalcs, for the runs that follow a shipped experiment's protocol.

The experiment's CSV file has a row for each figure: a metric of the final rules, a curve's mean `at_trial`, or the
`trials_to` a value of that mean.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from alcs_db.analysis.runs.curves import mean_curves
from alcs_db.experiments.grid import SHIPPED, load_grid
from alcs_db.experiments.published import side_by_side
from alcs_db.experiments.results import Results, Row, sample
from alcs_db.rows import Rows
from alcs_db.store.base import Store
from alcs_db.store.records import Run, Schedule

SOURCES = {
    "replay-2022": "Unold, Kozlowski and Smierzchala (GECCO 2022 Companion), read by eye from their notebooks' plots",
    "average-reward-2021": "Kozlowski's thesis, whose AACS2 is that of Kozlowski and Unold (Applied Sciences, 2021)",
}


def _follows(row: Row, planned: Run) -> bool:
    """Whether the run of a row was trained just as a shipped experiment plans."""
    assert planned.environment
    return bool(
        row["learner"] == planned.learner
        and row["trials"] == planned.trials
        and row["environment_spec"] == planned.environment.document()
        and row["parameters"] == planned.parameters
        and row["schedule"] == (planned.schedule or Schedule())
    )


def _our_figure(store: Store, runs: Sequence[Row], target: Mapping[str, str]) -> tuple[str, float | None]:
    """What a target measures, in words, and our value for that."""
    metric, at_trial, level = target["metric"], target["at_trial"], target["trials_to"]
    if not (at_trial or level):
        return f"{metric} at the end", sample(runs, metric).mean
    curve = mean_curves(store, {row["run"]: "all" for row in runs}, metric)["all"]
    if at_trial:
        return f"{metric} at trial {int(at_trial):,}", float(np.interp(int(at_trial), curve.at, curve.mean))
    description = f"trials to {metric} {level}"
    reached = np.flatnonzero(curve.mean >= float(level))
    if not len(reached):
        return description, None
    crossing = slice(max(reached[0] - 1, 0), reached[0] + 1)  # the points just before and after
    return description, float(np.interp(float(level), curve.mean[crossing], curve.at[crossing]))


def _compared(store: Store, results: Results, experiment: str) -> Iterator[Row]:
    grid = load_grid(experiment, seeds=1)
    entries = [entry for entry in grid.environments if entry.title in results.distinct("environment")]
    if not entries:
        return
    planned_runs = {plan.run.name: plan.run for plan in grid.model_copy(update={"environments": entries}).plans()}
    for target in csv.DictReader((SHIPPED / f"{experiment}.csv").read_text(encoding="utf-8").splitlines()):
        planned = planned_runs.get(f"{experiment}/{target['setting']}/1")
        runs = [row for row in results.finals if _follows(row, planned)] if planned else []
        if not runs:
            continue
        description, ours = _our_figure(store, runs, target)
        comparison = side_by_side(ours, float(target["published"]))
        difference, tolerance = comparison["difference_percent"], int(target["tolerance_percent"])
        yield {
            "environment": runs[0]["environment"],
            "learner": runs[0]["variant"],
            "figure": description,
            "runs": len(runs),
            **comparison,
            "tolerance_percent": tolerance,
            "agrees": difference is not None and abs(difference) <= tolerance,
        }


def beside_targets(store: Store, results: Results) -> dict[str, Rows]:
    """A table of our figures beside the published ones, for each shipped experiment that some of these runs follow."""
    compared = {experiment: list(_compared(store, results, experiment)) for experiment in SOURCES}
    return {name: Rows.of(sorted(rows, key=lambda row: row["figure"])) for name, rows in compared.items() if rows}
