"""What keeping rules' history costs, beside an install that keeps none. As a script, it times one side."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import alcs_db as alcs

if TYPE_CHECKING:
    from .tools import Bench

_CASES = (
    ("acs2", "Maze5", None),
    ("bacs", "MazeE2", 0.25),
    ("pepacs", "Maze5", 0.25),
    ("beacs", "MazeE2", 0.25),
    ("beacs", "Woods101", 0.25),
    ("acs2", "Multiplexer20", None),
    ("paired", "Woods100", None),
)
_SEEDS, _ROUNDS = (1, 2, 3), 7


def _one_side(learner: str, environment: str, slip: float | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        store = alcs.open_store(Path(folder, "store.duckdb"))
        alcs.train(store, learner, environment, slip=slip, seed=0, name="warming")
        started = time.perf_counter()
        runs = [alcs.train(store, learner, environment, slip=slip, seed=seed) for seed in _SEEDS]
        whole = time.perf_counter() - started
        hashes = store.sql("SELECT content_hash FROM populations ORDER BY population_id")["content_hash"]
    return {"learning": sum(run.seconds or 0 for run in runs), "training": whole, "hashes": hashes}


def cost(bench: "Bench") -> Iterator[dict[str, Any]]:
    """The sides take turns. Each figure is our shortest time over theirs, since a shared machine only adds time."""
    if bench.before is None:
        yield {"skipped": "Name a folder with an earlier alcs-db, with --before."}
        return

    def timed(case: Any, *path: Path) -> Any:
        variables = os.environ | {"PYTHONPATH": os.pathsep.join(str(one.resolve()) for one in path)}
        command = [sys.executable, "-P", __file__, json.dumps(case)]
        return json.loads(subprocess.run(command, env=variables, check=True, stdout=subprocess.PIPE).stdout)

    for case in _CASES:
        rounds = [(timed(case), timed(case, bench.before)) for _ in range(_ROUNDS)]
        ratios = {
            name: min(ours[name] for ours, _ in rounds) / min(theirs[name] for _, theirs in rounds)
            for name in ("learning", "training")
        }
        same = all(ours["hashes"] == theirs["hashes"] for ours, theirs in rounds)
        yield {"learner": case[0], "environment": case[1], **ratios, "same_rules": same}


if __name__ == "__main__":
    print(json.dumps(_one_side(*json.loads(sys.argv[1]))))
