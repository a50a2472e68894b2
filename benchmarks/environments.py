"""Gymnasium environments learned with default settings, stored and compacted, beside a random policy."""

from functools import partial
from statistics import mean
from typing import Any

import alcs_db as alcs
import alcs_db.gym

from . import workloads
from .tools import TAXI, Bench, Figures

_SEEDS = range(1, 6)
_CASES: list[tuple[str, str, dict[str, Any], int]] = [
    *((learner, "Blackjack-v1", {}, 5000) for learner in ("acs2", "bacs", "pepacs", "beacs")),
    *((learner, "FrozenLake-v1", {}, 10_000) for learner in ("acs2", "pepacs", "beacs")),
    ("acs2", TAXI, {}, 5000),
    *((learner, "CartPole-v1", {"bins": "1,1,6:-0.2:0.2,6:-1.5:1.5"}, 2000) for learner in ("acs2", "pepacs")),
    ("acs2", "alcs/Multiplexer11-v0", {}, 50_000),
    ("acs2", "Pendulum-v1", {"bins": "6,6,9", "phenotypes": 1}, 1000),
]


def added_to_a_step(bench: Bench) -> Figures:
    for case in _CASES:
        if case[0] in ("acs2", "beacs") and not case[1].startswith("alcs/"):
            measure = partial(lambda case, side: side.call(workloads.added_to_a_step, *case), case)
            yield from bench.on_each_side(f"{case[0]} in {case[1]}", measure, 3)


def measure(bench: Bench) -> Figures:
    store = alcs.open_store(bench.fresh("gymnasium"))
    for learner, name, options, trials in _CASES:
        place = alcs.environment(name, **options)
        names = [alcs.train(store, learner, place, trials=trials, seed=seed).name for seed in _SEEDS]
        row: dict[str, Any] = {"environment": name, "learner": learner}
        for label in ("final", "cracs", "cover"):
            if label != "final":
                alcs.compact(store, names, method=label)
            found = alcs.evaluate(store, [f"{run}:{label}" for run in names], trials=200)
            row |= {f"{label}_{metric}": mean(found[metric]) for metric in ("rules", "frozen_reward")}
            if label == "final":
                row |= {metric: mean(found[metric]) for metric in ("random_reward", "reward")}
                row["worst_frozen_reward"] = min(found["frozen_reward"])
        yield row | {"knowledge": mean(found["knowledge"]) if place.model else None}
