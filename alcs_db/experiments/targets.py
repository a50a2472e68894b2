"""Our figures beside those published with pyalcs, for the runs that follow a shipped experiment's protocol.

The experiment's CSV file has a row for each figure: a metric of the final rules, a curve's mean `at_trial`, or the
`trials_to` a value of that mean.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from alcs_db.analysis.runs.curves import mean_curves
from alcs_db.experiments.grid import SHIPPED, load_grid
from alcs_db.experiments.published import percent_off
from alcs_db.experiments.results import Results, Row, sample
from alcs_db.rows import Rows
from alcs_db.store.base import Store
from alcs_db.store.records import FINAL, Run, Schedule

SOURCES = {
    "replay-2022": "Unold, Kozlowski and Smierzchala (GECCO 2022 Companion), read by eye from their notebooks' plots",
    "average-reward-2021": "Kozlowski's thesis, whose AACS2 is that of Kozlowski and Unold (Applied Sciences, 2021)",
}


def _follows(row: Row, plan: Run) -> bool:
    assert plan.environment
    return (row["learner"], row["trials"], row["environment_spec"], row["parameters"], row["schedule"]) == (
        plan.learner,
        plan.trials,
        plan.environment.document(),
        plan.parameters,
        plan.schedule or Schedule(),
    )


def _figure(store: Store, runs: Sequence[Row], target: Mapping[str, str]) -> tuple[str, float | None]:
    """What it is, in words, and our value."""
    metric, at_trial, level = target["metric"], target["at_trial"], target["trials_to"]
    if not (at_trial or level):
        return f"{metric} at the end", sample(runs, metric).mean
    curve = mean_curves(store, {row["run"]: "" for row in runs}, metric)[""]
    if at_trial:
        return f"{metric} at trial {int(at_trial):,}", float(np.interp(int(at_trial), curve.at, curve.mean))
    said, reached = f"trials to {metric} {level}", np.flatnonzero(curve.mean >= float(level))
    if not len(reached):
        return said, None
    around = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return said, float(np.interp(float(level), curve.mean[around], curve.at[around]))


def _compared(store: Store, results: Results, experiment: str) -> Iterator[Row]:
    grid = load_grid(experiment, seeds=1)
    if not (places := [place for place in grid.environments if place.title in results.distinct("environment")]):
        return
    plans = {plan.run.name: plan.run for plan in grid.model_copy(update={"environments": places}).plans()}
    for target in csv.DictReader((SHIPPED / f"{experiment}.csv").read_text(encoding="utf-8").splitlines()):
        plan = plans.get(f"{experiment}/{target['setting']}/1")
        if runs := [row for row in results.rows if plan and row["label"] == FINAL and _follows(row, plan)]:
            (figure, ours), published = _figure(store, runs, target), float(target["published"])
            off, allowed = None if ours is None else percent_off(ours, published), int(target["tolerance_percent"])
            yield (
                {"environment": runs[0]["environment"], "learner": runs[0]["variant"], "figure": figure}
                | {"runs": len(runs), "ours": ours, "published": published, "difference_percent": off}
                | {"tolerance_percent": allowed, "agrees": off is not None and abs(off) <= allowed}
            )


def beside_targets(store: Store, results: Results) -> dict[str, Rows]:
    """For each shipped experiment that has a bearing on these results."""
    found = {experiment: list(_compared(store, results, experiment)) for experiment in SOURCES}
    return {name: Rows.of(sorted(rows, key=lambda row: row["figure"])) for name, rows in found.items() if rows}
