"""Gymnasium environments learned, stored and compacted, beside a random policy."""

from statistics import mean
from typing import Any

import gymnasium

import alcs_db as alcs
import alcs_db.gym

from .tools import Bench, Figures, seconds

_SEEDS = range(1, 6)
_TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
_CASES: list[tuple[str, str, dict[str, Any], int, dict[str, Any]]] = [
    ("pepacs", "FrozenLake-v1", {}, 10_000, {"consider_all": True, "gamma": 0.99}),
    ("beacs", "FrozenLake-v1", {}, 10_000, {"consider_all": True, "gamma": 0.99, "max_sequence": 1}),
    ("beacs", "FrozenLake-v1", {}, 10_000, {"consider_all": True, "gamma": 0.99}),
    ("acs2", _TAXI, {}, 5000, {}),
    ("acs2", "CartPole-v1", {"bins": "1,1,6:-0.2:0.2,6:-1.5:1.5"}, 2000, {"gamma": 0.99}),
    ("acs2", "alcs/Multiplexer11-v0", {}, 50_000, {}),
    ("acs2", "Pendulum-v1", {"bins": "6,6,9", "phenotypes": 1}, 1000, {}),
]


def _random_policy(name: str, trials: int = 2000) -> tuple[float, float]:
    """Its mean reward, and the environment's own microseconds a step."""
    env, rewards = gymnasium.make(name), list[float]()
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(10_007)]

    def play() -> None:
        for trial in range(trials):
            env.reset(seed=trial)
            over = False
            while not over:
                _, reward, terminated, truncated, _ = env.step(actions[len(rewards) % len(actions)])
                rewards.append(float(reward))
                over = terminated or truncated

    elapsed = seconds(play)
    return sum(rewards) / trials, 1e6 * elapsed / len(rewards)


def measure(bench: Bench) -> Figures:
    store = alcs.open_store(bench.fresh("gymnasium"))
    for learner, name, options, trials, parameters in _CASES:
        place = alcs.environment(name, **options)
        runs = [alcs.train(store, learner, place, trials=trials, seed=seed, parameters=parameters) for seed in _SEEDS]
        names = [run.name for run in runs]
        random_reward, own_time = _random_policy(name)
        steps = trials * sum(store.sql("SELECT avg(steps) AS n FROM curves WHERE run IN ? GROUP BY run", [names])["n"])
        row = {"environment": name, "learner": learner, "random_reward": random_reward}
        if place.simulator:
            row["added_us"] = 1e6 * sum(run.seconds or 0 for run in runs) / steps - own_time
        for label in ("final", "cracs", "cover"):
            if label != "final":
                alcs.compact(store, names, method=label)
            found = alcs.evaluate(store, [f"{run}:{label}" for run in names], trials=200)
            row |= {f"{label}_{metric}": mean(found[metric]) for metric in ("rules", "reward")}
        yield row | {"knowledge": mean(found["knowledge"]) if place.model else None}
