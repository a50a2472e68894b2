"""A server's writes share transactions, and each still succeeds or fails by itself."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import duckdb
import pytest
from samples import population, rule

import alcs_db as alcs
from alcs_db.errors import ConflictError, StoreUnavailableError
from alcs_db.exchange.importing import imported_run
from alcs_db.service import write_queue
from alcs_db.store.locking import turn
from alcs_db.store.records import metric_rows
from alcs_db.store.writing import prepare


def record(name, symbol="0"):
    return imported_run(name, {"final": population([rule(symbol, 0, "1")])}, None)


@pytest.fixture
def together(store, monkeypatch):
    """Write records while the store is busy, and give what each write gave, with the number of transactions."""
    store.write([record("taken")])
    queue, transactions, begin = write_queue.WriteQueue(store), [], store.transaction
    monkeypatch.setattr(store, "transaction", lambda: transactions.append(1) or begin())

    def write(*records):
        with ThreadPoolExecutor(len(records)) as pool, turn(store.path):
            futures = [pool.submit(queue.write, prepare([one]), True) for one in records]
            while not (transactions and len(queue._waiting) == len(records) - 1):
                time.sleep(0.01)
        return [future.exception() or future.result() for future in futures], len(transactions)

    return write


def test_writes_that_arrive_together_take_one_transaction(store, together):
    assert together(record("taken"), *(record(f"new-{n}", str(n)) for n in range(2, 7))) == ([0, 1, 1, 1, 1, 1], 1)
    conditions = store.sql("SELECT run, condition FROM rules WHERE run <> 'taken' ORDER BY run")
    assert [tuple(row.values()) for row in conditions] == [(f"new-{n}", str(n)) for n in range(2, 7)]


def test_one_that_is_refused_costs_the_others_nothing(store, together):
    (first, refused, last), _ = together(record("a"), record("taken", "2"), record("b"))
    assert (first, type(refused), last) == (1, ConflictError, 1)
    assert store.names() == {"taken", "a", "b"}


def test_a_write_that_arrives_twice_is_stored_once(store, together):
    twice = replace(record("a"), metrics=metric_rows({"steps": 3}, trial=1))
    assert sorted(together(twice, twice)[0]) == [0, 1]
    assert len(store.sql("FROM metric")) == 1
    assert not len(alcs.check(store))


def test_a_file_that_is_held_is_waited_for_once(store, together):
    with duckdb.connect(store.path):
        answers, transactions = together(record("a"), record("b"), record("c"))
    assert (list(map(type, answers)), transactions) == ([StoreUnavailableError] * 3, 1)
    assert store.names() == {"taken"}
