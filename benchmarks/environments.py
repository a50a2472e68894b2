"""Gymnasium environments learned with default settings, stored and compacted, beside a random policy."""

from statistics import mean
from typing import Any

import gymnasium

import alcs_db as alcs
import alcs_db.gym

from .tools import Bench, Figures, seconds

_SEEDS = range(1, 6)
_TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
_CASES: list[tuple[str, str, dict[str, Any], int]] = [
    *((learner, "Blackjack-v1", {}, 5000) for learner in ("acs2", "bacs", "pepacs", "beacs")),
    *((learner, "FrozenLake-v1", {}, 10_000) for learner in ("acs2", "pepacs", "beacs")),
    ("acs2", _TAXI, {}, 5000),
    *((learner, "CartPole-v1", {"bins": "1,1,6:-0.2:0.2,6:-1.5:1.5"}, 2000) for learner in ("acs2", "pepacs")),
    ("acs2", "alcs/Multiplexer11-v0", {}, 50_000),
    ("acs2", "Pendulum-v1", {"bins": "6,6,9", "phenotypes": 1}, 1000),
]


def _own_microseconds(name: str, steps: int = 50_000) -> float:
    """What a step costs the environment itself, its share of the resets included."""
    env = gymnasium.make(name)
    actions = [env.action_space.sample() for _ in range(steps)]

    def play() -> None:
        over = True
        for number, action in enumerate(actions):
            if over:
                env.reset(seed=number)
            over = any(env.step(action)[2:4])

    return 1e6 * seconds(play) / steps


def measure(bench: Bench) -> Figures:
    store = alcs.open_store(bench.fresh("gymnasium"))
    for learner, name, options, trials in _CASES:
        place = alcs.environment(name, **options)
        runs = [alcs.train(store, learner, place, trials=trials, seed=seed) for seed in _SEEDS]
        names = [run.name for run in runs]
        steps = trials * sum(store.sql("SELECT avg(steps) AS n FROM curves WHERE run IN ? GROUP BY run", [names])["n"])
        row: dict[str, Any] = {"environment": name, "learner": learner}
        if place.simulator:
            row["added_us"] = 1e6 * sum(run.seconds or 0 for run in runs) / steps - _own_microseconds(name)
        for label in ("final", "cracs", "cover"):
            if label != "final":
                alcs.compact(store, names, method=label)
            found = alcs.evaluate(store, [f"{run}:{label}" for run in names], trials=200)
            row |= {f"{label}_{metric}": mean(found[metric]) for metric in ("rules", "frozen_reward")}
            if label == "final":
                row |= {metric: mean(found[metric]) for metric in ("random_reward", "reward")}
                row["worst_frozen_reward"] = min(found["frozen_reward"])
        yield row | {"knowledge": mean(found["knowledge"]) if place.model else None}
