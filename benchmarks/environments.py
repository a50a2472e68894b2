"""Gymnasium environments learned with default settings, stored and compacted, beside a random policy."""

from statistics import mean
from time import perf_counter
from typing import Any

import gymnasium

import alcs_db as alcs
import alcs_db.gym

from .tools import TAXI, Bench, Figures, seconds

_SEEDS = range(1, 6)
_CASES: list[tuple[str, str, dict[str, Any], int]] = [
    *((learner, "Blackjack-v1", {}, 5000) for learner in ("acs2", "bacs", "pepacs", "beacs")),
    *((learner, "FrozenLake-v1", {}, 10_000) for learner in ("acs2", "pepacs", "beacs")),
    ("acs2", TAXI, {}, 5000),
    *((learner, "CartPole-v1", {"bins": "1,1,6:-0.2:0.2,6:-1.5:1.5"}, 2000) for learner in ("acs2", "pepacs")),
    ("acs2", "alcs/Multiplexer11-v0", {}, 50_000),
    ("acs2", "Pendulum-v1", {"bins": "6,6,9", "phenotypes": 1}, 1000),
]


class _Stopwatch(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Counts an environment's steps, and the time that it spends on them and on its resets."""

    steps = 0
    seconds = 0.0

    def step(self, action: Any) -> Any:
        started = perf_counter()
        result = self.env.step(action)
        self.seconds += perf_counter() - started
        self.steps += 1
        return result

    def reset(self, **options: Any) -> Any:
        started = perf_counter()
        result = self.env.reset(**options)
        self.seconds += perf_counter() - started
        return result


def _added_microseconds(learner: str, name: str, options: dict[str, Any], trials: int) -> float:
    """Both times come from one run, because the machine's speed drifts by more than their difference."""
    env = _Stopwatch(gymnasium.make(name))
    defaults = alcs.Agent(learner, alcs.environment(name, **options)).parameters  # a wrapper hides the model
    agent = alcs.Agent(learner, alcs.environment(env, **options), parameters=defaults, seed=_SEEDS[0])
    env.steps, env.seconds = 0, 0.0
    whole = seconds(lambda: agent.explore(trials))
    return 1e6 * (whole - env.seconds) / env.steps


def measure(bench: Bench) -> Figures:
    store = alcs.open_store(bench.fresh("gymnasium"))
    for learner, name, options, trials in _CASES:
        place = alcs.environment(name, **options)
        names = [alcs.train(store, learner, place, trials=trials, seed=seed).name for seed in _SEEDS]
        row: dict[str, Any] = {"environment": name, "learner": learner}
        if place.simulator:
            row["added_us"] = _added_microseconds(learner, name, options, trials)
        for label in ("final", "cracs", "cover"):
            if label != "final":
                alcs.compact(store, names, method=label)
            found = alcs.evaluate(store, [f"{run}:{label}" for run in names], trials=200)
            row |= {f"{label}_{metric}": mean(found[metric]) for metric in ("rules", "frozen_reward")}
            if label == "final":
                row |= {metric: mean(found[metric]) for metric in ("random_reward", "reward")}
                row["worst_frozen_reward"] = min(found["frozen_reward"])
        yield row | {"knowledge": mean(found["knowledge"]) if place.model else None}
