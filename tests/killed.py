"""The operations that test_faults.py kills. A fork server has this imported, so the kills land in the work itself."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import alembic.command  # noqa: F401
import duckdb_sqlalchemy  # noqa: F401
import pandas  # noqa: F401
from samples import DATA, reference_path

import alcs_db as alcs
from alcs_db.evaluation import budget
from alcs_db.exchange.importing import imported_run
from alcs_db.service.write_queue import WriteQueue
from alcs_db.store.writing import prepare

_LOADED = alcs.train, alcs.compact, alcs.import_files, alcs.vacuum, alcs.policy, alcs.consensus, alcs.run_experiment
_LOG = {"x": [0, 1, 0, 1], "action": [0] * 4, "reward": [0, 1, 0, 2], "next_x": [1, 2, 1, 2], "done": [0, 1, 0, 1]}
_GRID = {"name": "g", "learners": "acs2", "environments": "MazeF1", "trials": 50, "seeds": 2, "evaluation_trials": 9}
_MAZE = {"name": "new", "slip": 0.25, "trials": 300, "seed": 1}


def _queued(store):
    """As a server's threads write. Each leaves a file once its write is acknowledged."""
    queue, rules = WriteQueue(store), alcs.read_populations(reference_path("beacs-MazeF4"))

    def write(name):
        queue.write(prepare([imported_run(name, rules, None)]), True)
        Path(f"{name}.acknowledged").touch()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [f"queued-{number}" for number in range(12)]))


def _logged(store):
    agent = alcs.Agent("acs2", "MazeF1", seed=1)
    with alcs.Logbook(store, "new", learner="acs2", environment="MazeF1") as run:
        for trial in (20, 40):
            run.log_metrics(trial, steps=agent.explore(20).steps)
            run.log_population(agent, trial=trial)


# Each is one write, so it leaves all or nothing.
SINGLE = {
    "import": lambda store: alcs.import_files(store, [reference_path(n) for n in ("bacs-MazeE2", "pepacs-MazeF4")]),
    "compact": lambda store: alcs.compact(store, label="again", transfer_rewards=True),
    "cover": lambda store: alcs.compact(store, ["bacs", "beacs"], method="cover"),
    "policy": lambda store: alcs.policy(store, "acs2-1", max_rules=3, play=0),
    "consensus": lambda store: alcs.consensus(store, "tag=plain"),
    "delete": lambda store: store.delete(["bacs", "acs2-2"]),
    "delete a compaction": lambda store: store.delete(["bacs:cracs", "pepacs:cracs"]),
    "set-env": lambda store: alcs.set_environment(store, "imported", "Maze4"),
    "upgrade": lambda store: store.names(),
    "vacuum": alcs.vacuum,
    "create": lambda store: alcs.import_files(store, reference_path("pepacs-MazeF4")),
}
OPERATIONS = SINGLE | {
    "train": lambda store: alcs.train(store, "bacs", "MazeF4", **_MAZE, checkpoint_every=100),
    "train and compact": lambda store: alcs.train(store, "bacs", "MazeF4", **_MAZE, compact_every=150),
    "train from a log": lambda store: alcs.train(store, "acs2", _LOG, name="new", seed=1, passes=9),
    "logbook": _logged,
    "archive import": lambda store: alcs.import_files(store, DATA / "stores" / "alcs0006.alcs"),
    "experiment": lambda store: alcs.run_experiment(store, _GRID, workers=1, policies={"max_rules": 2, "play": 0}),
    "queued writes": _queued,
}


def save_three_runs(path, writer, all_ready):
    rules = alcs.read_populations(reference_path("beacs-MazeF4"))["final"]
    all_ready.wait()
    for number in range(3):
        alcs.save(alcs.open_store(path), f"{writer}-{number}", rules)


def run(name, folder, pipe):
    os.chdir(folder)
    budget.MOST_STEPS = 2000  # no test reads the figures of play, and a kill during play tests no write
    store = alcs.open_store()
    pipe.send("ready")
    OPERATIONS[name](store)
    pipe.send("done")
