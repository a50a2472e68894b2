"""`Side.call` runs these functions under either install, so they use only the public API, and import no sibling."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
import numpy as np

import alcs_db as alcs

_PARTIAL = """
    SELECT count(*) AS wrong
    FROM population LEFT JOIN (SELECT population_id, count(*) AS n FROM rule GROUP BY ALL) USING (population_id)
    WHERE n IS DISTINCT FROM rules
"""


def first_value(path: str, query: str) -> Any:
    return next(iter(alcs.open_store(path).sql(query)[0].values()))


def random_population(rules: int, attributes: int, effects: int, seed: int = 1) -> alcs.Population:
    """Few distinct effects make large families of rules, which is the hard case. Any seed has the same effects."""
    symbols = np.array(list("019" if attributes == 8 else "01"))

    def lines(count: int, wild: float, random: np.random.Generator) -> list[list[str]]:
        shape = (count, attributes)
        return list(np.where(random.random(shape) < wild, "#", random.choice(symbols, shape)).tolist())

    outcomes, random = lines(effects, 0.7, np.random.default_rng(0)), np.random.default_rng(seed)
    documents = [
        {"condition": condition, "actions": [n % 2], "effects": [{"symbols": outcomes[n // 2 % effects]}]}
        | {"quality": random.random()}
        for n, condition in enumerate(lines(rules, 0.4 if attributes == 8 else 0.7, random))
    ]
    return alcs.from_document({"format": "alcs-population/1", "attributes": attributes, "rules": documents})


def save_random_pair(path: str, rules: int, attributes: int, effects: int) -> None:
    """Save the runs a and b, which have a tenth of their rules in common."""
    a, b, both = (alcs.to_document(random_population(rules, attributes, effects, seed)) for seed in (1, 2, 3))
    for name, document in (("a", a), ("b", b)):
        document["rules"][: rules // 10] = both["rules"][: rules // 10]
        alcs.save(alcs.open_store(path), name, alcs.from_document(document))


def train_in_large_maze(path: str, side: int) -> None:
    """Train the run `large`, in a square maze with walls drawn at random."""
    cells = np.where(np.random.default_rng(1).random((side, side)) < 0.2, "#", ".")
    cells[[0, -1]], cells[:, [0, -1]], cells[side // 2, side // 2] = "#", "#", "G"
    (maze := Path(path).with_name("large.txt")).write_text("\n".join(map("".join, cells)))
    alcs.train(store := alcs.open_store(path), "acs2", str(maze), name="large", trials=1000, seed=1)
    alcs.compact(store, "large")


def log_long_curve(path: str, points: int) -> None:
    """Log the run `long`, whose curve of steps is noisy and falls."""
    noise = np.random.default_rng(1).exponential(size=points)
    with alcs.Logbook(alcs.open_store(path), "long") as log:
        for trial, value in enumerate(noise.tolist(), 1):
            log.log_metrics(trial, steps=5 + 50 * value / (1 + trial / 20_000))


class _Stopwatch(gymnasium.Wrapper[Any, Any, Any, Any]):
    """This wrapper counts an environment's steps, and the time that it spends on them and on its resets."""

    steps = 0
    seconds = 0.0

    def step(self, action: Any) -> Any:
        started = time.perf_counter()
        result = self.env.step(action)
        self.seconds += time.perf_counter() - started
        self.steps += 1
        return result

    def reset(self, **options: Any) -> Any:
        started = time.perf_counter()
        result = self.env.reset(**options)
        self.seconds += time.perf_counter() - started
        return result


def added_to_a_step(learner: str, name: str, options: dict[str, Any], trials: int) -> dict[str, float]:
    """Both times come from one run, because the machine's speed drifts by more than their difference."""
    env = _Stopwatch(gymnasium.make(name))
    plain = alcs.Agent(learner, alcs.environment(name, **options))
    plain.explore(100)  # so that all is compiled
    agent = alcs.Agent(learner, alcs.environment(env, **options), parameters=dict(plain.parameters), seed=1)
    env.steps, env.seconds, started = 0, 0.0, time.perf_counter()
    agent.explore(trials)
    return {"microseconds": 1e6 * (time.perf_counter() - started - env.seconds) / env.steps}


def clients(url: str, duration: float, writers: int, readers: int) -> dict[str, Any]:
    """Run threads that save one population again and again, and others that look for one that is only partly there."""
    agent = alcs.Agent("beacs", alcs.environment("Woods101", slip=0.25), seed=1)
    agent.explore(2000)
    population, acknowledged, errors, answers = agent.population(), dict[str, float](), list[str](), list[int]()
    alcs.save(alcs.open_store(url), "first", population)

    def client(number: int) -> None:
        store, deadline = alcs.open_store(url), time.monotonic() + duration
        while (started := time.monotonic()) < deadline:
            try:
                if number < writers:
                    alcs.save(store, name := f"client{number}-{time.monotonic_ns()}", population)
                    acknowledged[name] = time.monotonic() - started
                else:
                    answers.append(store.sql(_PARTIAL)[0]["wrong"])
            except alcs.AlcsError as error:
                errors.append(str(error))

    started = time.monotonic()
    with ThreadPoolExecutor(writers + readers) as pool:
        list(pool.map(client, range(writers + readers)))
    elapsed = time.monotonic() - started
    same = "SELECT run FROM populations WHERE content_hash = (SELECT content_hash FROM populations WHERE run = 'first')"
    return {
        "writes_a_second": len(acknowledged) / elapsed,
        "median_write_seconds": median(acknowledged.values()),
        "queries_a_second": len(answers) / elapsed,
        "errors": len(errors),
        "lost": len(acknowledged.keys() - set(alcs.open_store(url).sql(same)["run"])),
        "partial_reads": sum(answers),
    }


if __name__ == "__main__":
    function, *arguments = json.loads(sys.argv[1])
    print(json.dumps(globals()[function](*arguments)))
