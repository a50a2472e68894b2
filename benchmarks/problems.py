"""These benchmarks cover long logs, MiniGrid, the record of transitions, and live compaction."""

from pathlib import Path
from statistics import mean, median
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

import alcs_db as alcs
from alcs_db.environments.experience import Experience

from .tools import TAXI, Bench, Figures

_ROWS = 1_000_000
_SEEDS = range(1, 6)


def random_play(name: str, columns: list[str]) -> pa.Table:
    env, rows = gymnasium.make(name), []
    env.action_space.seed(0)
    state, _ = env.reset(seed=0)
    for _ in range(_ROWS):
        following, reward, terminated, truncated, _ = env.step(action := env.action_space.sample())
        rows.append([*np.ravel(state), action, reward, *np.ravel(following), terminated, truncated])
        state = env.reset()[0] if terminated or truncated else following
    names = [*columns, "action", "reward", *(f"next_{column}" for column in columns), "terminated", "truncated"]
    return pa.table(list(np.array(rows, float).T), names)


def logs(bench: Bench) -> Figures:
    bench.ours.command("compile", "acs2", "beacs")
    for name, columns, options in (
        (TAXI, ["state"], ("--split", "row=5,column=5,passenger=5,destination=4")),
        ("CartPole-v1", ["position", "velocity", "angle", "spin"], ("--bins", "6")),
    ):
        table = random_play(name, columns)
        for ending, write in (("csv", csv.write_csv), ("parquet", parquet.write_table)):
            write(table, path := bench.folder / f"steps.{ending}")
            for learner in ("acs2", "beacs"):
                cost = bench.ours.command(
                    "train", learner, path, *options, "--seed", 1, "--store", stored := bench.fresh("log")
                )
                [row] = alcs.open_store(stored).sql("SELECT rules, knowledge, accuracy FROM populations")
                yield {"log": name, "form": ending, "mb": path.stat().st_size / 1e6, "learner": learner, **cost, **row}
            path.unlink()


def minigrid(bench: Bench) -> Figures:
    store, papers = alcs.open_store(bench.fresh("minigrid")), {"do_ga": True, "epsilon": 0.8}
    for name, parameters in (("Empty-5x5", {}), ("Empty-5x5", papers), ("Empty-8x8", {}), ("DoorKey-5x5", {})):
        environment = alcs.environment(f"minigrid:MiniGrid-{name}-v0")
        runs = [alcs.train(store, "acs2", environment, seed=seed, parameters=parameters) for seed in _SEEDS]
        rows = store.resolve([run.name for run in runs])
        yield (
            {"task": name, "parameters": str(parameters), "seconds": mean(run.seconds or 0 for run in runs)}
            | {key: mean(row[key] for row in rows) for key in ("rules", "random_reward", "frozen_reward")}
            | {"worst_frozen_reward": min(row["frozen_reward"] for row in rows)}
        )


def _seconds_of_recording(learner: str, environment: alcs.Environment) -> float:
    """Python's steps and quizzes are recorded again by themselves, since runs vary by more than the record costs."""
    agent, steps = alcs.Agent(learner, environment, seed=1), list[Any]()
    adding = "add" if agent.stepped_in_python else "add_whole_trials"
    vars(agent.experience())[adding] = lambda *step: steps.append(step)
    agent.explore(5000)
    started = perf_counter()
    record = Experience(environment.alphabets) if steps else agent.experience()
    for step in steps:
        getattr(record, adding)(*step)
    record.table()
    return perf_counter() - started


def recording(bench: Bench) -> Figures:
    store = alcs.open_store(bench.fresh("recording"))
    mazes = [("beacs", "Maze5", 0.25), ("bacs", "MazeF1", 0.25)]
    others = [
        ("acs2", name, None) for name in ("Multiplexer11", "Multiplexer20", "FrozenLake-v1", TAXI, "Blackjack-v1")
    ]
    for learner, name, slip in (*mazes, *others):
        environment = alcs.environment(name, slip=slip)
        learning = median(alcs.train(store, learner, environment, seed=1).seconds or 0 for _ in range(5))
        cost = median(_seconds_of_recording(learner, environment) for _ in range(5))
        yield {"environment": name, "learner": learner, "seconds": learning, "percent": 100 * cost / learning}


def _bytes_of_transitions(path: Path) -> int:
    query = (
        "SELECT count(DISTINCT block) * any_value(block_size) AS bytes FROM pragma_database_size(), "
        "(SELECT unnest(additional_block_ids || [block_id]) AS block FROM pragma_storage_info('transition'))"
    )
    return int(alcs.open_store(path).sql(query)["bytes"][0])


def transitions(bench: Bench) -> Figures:
    size, whole = _bytes_of_transitions(bench.ours.paper_store), bench.ours.paper_store.stat().st_size
    [rows] = alcs.open_store(bench.ours.paper_store).sql("SELECT count(*) AS rows FROM transition")
    yield {**rows, "mb": size / 1e6, "store_mb": whole / 1e6, "percent": 100 * size / whole}


def live_compaction(bench: Bench) -> Figures:
    for learner, maze in (("acs2", "Maze5"), ("bacs", "MazeE2"), ("pepacs", "Maze5"), ("beacs", "MazeE2")):
        store, slip = alcs.open_store(bench.fresh("live")), None if learner == "acs2" else 0.25
        for method, every in ((None, None), ("cracs", 1000), ("cracs", 250), ("cover", 1000)):
            options: dict[str, Any] = {"slip": slip, "compact_every": every, "compact_with": method}
            runs = [alcs.train(store, learner, maze, seed=seed, **options) for seed in _SEEDS]
            names = [run.name for run in runs]
            query = "SELECT avg(rules) AS mean_rules FROM curves WHERE run IN (SELECT unnest(?::VARCHAR[]))"
            yield (
                {"learner": learner, "maze": maze, "method": method, "every": every, **store.sql(query, [names])[0]}
                | {
                    key: mean(row[key] for row in store.resolve(names))
                    for key in ("rules", "knowledge", "steps", "frozen_steps")
                }
                | {
                    "then_cracs": mean(alcs.compact(store, names)["after"]),
                    "seconds": mean(run.seconds or 0 for run in runs),
                }
            )
