"""These benchmarks hold the paired learner to known optima, and repeat Booker's comparison of encodings."""

from statistics import mean, median
from typing import Any

import alcs_db as alcs
from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.runs.statistics import Sample, holm, welch
from alcs_db.experiments.results import grouped

from .tools import Bench, Figures

_OPTIMA = {"ShortCorridor": 11.66, "Woods100": 3.33, "Maze4": 3.5}  # the last is the mean shortest path
_FRESH_SEEDS = range(101, 131)  # the defaults were chosen on others

# A run has learned when its greedy play first comes within 10% of where it ends.
_RUNS = """
    WITH curve AS (
        SELECT run, trial, value, avg(value) FILTER (trial > 900000) OVER (PARTITION BY run) AS last
        FROM metrics WHERE name = 'greedy_steps'
    )
    SELECT runs.environment, parameters ->> 'encoding' AS encoding, steps, learned, diversity
    FROM runs JOIN populations USING (run)
    JOIN (SELECT run, min(trial) FILTER (value <= 1.1 * last) AS learned FROM curve GROUP BY run) USING (run)
    JOIN (SELECT run, arg_max(value, trial) AS diversity FROM metrics WHERE name = 'diversity' GROUP BY run) USING (run)
    ORDER BY ALL
"""


def optima(bench: Bench) -> Figures:
    store = alcs.open_store(bench.fresh("paired"))
    for name, optimum in _OPTIMA.items():
        runs = [alcs.train(store, "paired", name, seed=seed) for seed in _FRESH_SEEDS]
        steps = alcs.evaluate(store, [run.name for run in runs])["steps"]
        model = alcs.environment(name).model
        assert model
        seen = [model.transitions.perceptions[at] for at in model.transitions.acting]
        choices = [choice for run in runs for choice in greedy_choices(store.population(run.name), seen)]
        yield {
            "environment": name,
            "optimum": optimum,
            "mean_steps": mean(steps),
            "within_10_percent": sum(abs(value / optimum - 1) <= 0.1 for value in steps),
            "deterministic_share": mean(len(choice.chances) == 1 for choice in choices),
            "seconds": mean(run.seconds or 0 for run in runs),
        }


def booker(bench: Bench) -> Figures:
    path = bench.folder / "booker.duckdb"
    bench.ours.command("experiment", "run", "booker", "--store", path)
    rows: list[dict[str, Any]] = []
    for (name,), runs in grouped(alcs.open_store(path).sql(_RUNS), "environment").items():
        rows.append({"environment": name})
        by_encoding = {encoding: group for (encoding,), group in grouped(runs, "encoding").items()}
        steps = {encoding: Sample.of([run["steps"] for run in group]) for encoding, group in by_encoding.items()}
        for encoding, group in by_encoding.items():
            rows[-1][f"{encoding}_steps"] = steps[encoding].mean
            rows[-1][f"{encoding}_learned"] = median(run["learned"] for run in group)
            rows[-1][f"{encoding}_diversity"] = mean(run["diversity"] for run in group)
        rows[-1] |= {f"p_{other}": welch(steps["paired"], steps[other])[1] for other in ("binary", "symbol")}
    for name in ("p_binary", "p_symbol"):
        for row, corrected in zip(rows, holm([row[name] for row in rows]), strict=True):
            row[name] = corrected
    yield from rows
