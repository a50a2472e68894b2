"""Workers that die, and a grid that is stopped or cannot be stored."""

import os
import threading
from concurrent.futures import BrokenExecutor

import pytest
from samples import interrupt_at, rescued_file

import alcs_db as alcs
from alcs_db.errors import StoreError
from alcs_db.experiments.workers import Workers

GRID = {"name": "g", "learners": "acs2", "environments": "MazeF1", "trials": 5, "seeds": 20, "evaluation_trials": 2}


def double_unless_three(number):
    return 2 * number if number != 3 else os._exit(1)


def test_a_task_that_kills_its_process_fails_alone():
    with Workers(2) as workers:
        results = dict(
            pair for pairs in workers.map(double_unless_three, range(1, 5), threading.Event()) for pair in pairs
        )
    assert isinstance(results.pop(3), BrokenExecutor)
    assert results == {1: 2, 2: 4, 4: 8}


def test_ctrl_c_stores_the_finished_runs_and_the_same_call_does_the_rest(store):
    with pytest.raises(KeyboardInterrupt):
        alcs.run_experiment(store, GRID, workers=1, progress=interrupt_at(1))
    stored = len(store.names())
    assert 0 < stored < 20
    assert alcs.run_experiment(store, GRID, workers=1).trained == 20 - stored


def test_runs_that_the_store_refuses_are_rescued_into_a_file(store, monkeypatch):
    def write(records, **options):
        if records:
            raise StoreError("The disk is gone.")
        return working_write(records, **options)

    working_write = store.write
    with monkeypatch.context() as patch, pytest.raises(StoreError, match="safe in a file") as refusal:
        patch.setattr(store, "write", write)
        alcs.run_experiment(store, GRID, seeds=1, workers=1)
    alcs.import_files(store, rescued_file(str(refusal.value)))
    assert store.run("g/acs2/MazeF1/1").status == "finished"
