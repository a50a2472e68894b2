"""These benchmarks learn Gymnasium's environments with default settings, and set the result beside random play."""

from operator import methodcaller
from statistics import mean
from typing import Any

import alcs_db as alcs
import alcs_db.gym

from . import workloads
from .tools import TAXI, Bench, Figures

_SEEDS = range(1, 6)
# Each case is a learner, an environment, its options and a number of trials.
_CASES: list[tuple[str, str, dict[str, Any], int]] = [
    *((learner, "Blackjack-v1", {}, 5000) for learner in ("acs2", "bacs", "pepacs", "beacs")),
    *((learner, "FrozenLake-v1", {}, 10_000) for learner in ("acs2", "pepacs", "beacs")),
    ("acs2", TAXI, {}, 5000),
    *((learner, "CartPole-v1", {"bins": "1,1,6:-0.2:0.2,6:-1.5:1.5"}, 2000) for learner in ("acs2", "pepacs")),
    ("acs2", "alcs/Multiplexer11-v0", {}, 50_000),
    ("acs2", "Pendulum-v1", {"bins": "6,6,9", "phenotypes": 1}, 1000),
]


def added_to_a_step(bench: Bench) -> Figures:
    """Measure the time that learning adds to each step of an environment."""
    for learner, name, options, trials in _CASES:
        if learner in ("acs2", "beacs") and not name.startswith("alcs/"):
            time_it = methodcaller("call", workloads.added_to_a_step, learner, name, options, trials)
            yield from bench.on_each_side(f"{learner} in {name}", time_it, rounds=3)


def measure(bench: Bench) -> Figures:
    store = alcs.open_store(bench.fresh("gymnasium"))
    for learner, name, options, trials in _CASES:
        environment = alcs.environment(name, **options)
        names = [alcs.train(store, learner, environment, trials=trials, seed=seed).name for seed in _SEEDS]
        row: dict[str, Any] = {"environment": name, "learner": learner}
        for label in ("final", "cracs", "cover"):
            if label != "final":
                alcs.compact(store, names, method=label)
            figures = alcs.evaluate(store, [f"{run}:{label}" for run in names], trials=200)
            row |= {f"{label}_{metric}": mean(figures[metric]) for metric in ("rules", "frozen_reward")}
            if label == "final":
                row |= {metric: mean(figures[metric]) for metric in ("random_reward", "reward")}
                row["worst_frozen_reward"] = min(figures["frozen_reward"])
        yield row | {"knowledge": mean(figures["knowledge"]) if environment.model else None}
