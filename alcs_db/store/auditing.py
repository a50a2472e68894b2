"""Checking a whole store: the links between its tables, every population's rules, and what is derived from them."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from typing import Any

import duckdb
import pyarrow as pa

from alcs_db.errors import AlcsError, StoreUnavailableError
from alcs_db.rows import Rows
from alcs_db.rules.rule_tables import in_order
from alcs_db.store.base import Store, batches, on_store
from alcs_db.store.integrity import problems_of
from alcs_db.store.local import LocalStore, as_local
from alcs_db.store.locking import Connection
from alcs_db.store.reading import among, dicts, read_records, rows_of
from alcs_db.store.records import RunRecord, Snapshot
from alcs_db.store.scripts import script
from alcs_db.store.writing import DERIVED, rule_rows

Fault = tuple[str, str]  # what is damaged, and how
Finder = Callable[[LocalStore, Mapping[str, int]], list[Fault]]  # among runs or populations, given by name and id

_RULES_PER_BATCH = 250_000
_RULES_PER_QUERY = 1_000_000
_RUNS = """
    SELECT name, run_id, coalesce(sum(rules) FILTER (source_id IS NULL), 0) + 50 * count(*)
    FROM run LEFT JOIN population USING (run_id) GROUP BY ALL ORDER BY run_id
"""
_COMPACTIONS = """
    SELECT name || ':' || made.label, made.population_id, coalesce(source.rules, 0) + 50
    FROM population AS made JOIN run USING (run_id)
    LEFT JOIN population AS source ON source.population_id = made.source_id
    WHERE made.source_id IS NOT NULL ORDER BY made.source_id
"""


def _record_faults(
    record: RunRecord, headers: dict[str, dict[str, Any]], derived: dict[int, pa.Table]
) -> Iterator[Fault]:
    if faults := list(problems_of(record, {label: row["content_hash"] for label, row in headers.items()})):
        yield from faults
        return
    for label, entry in record.populations.items():
        if isinstance(entry, Snapshot):
            due = rule_rows(entry.population).select(DERIVED.names).cast(DERIVED)
            if not in_order(derived[headers[label]["population_id"]]).equals(due):
                yield f"{record.run.name}:{label}", "the text of its rules does not match their parts"


def _run_faults(store: LocalStore, runs: Mapping[str, int]) -> list[Fault]:
    """All that is stored of them, but for the rules of their compactions."""
    with store.connection() as connection:
        of_runs = among("run_id", list(runs.values()))
        names = [row["name"] for row in dicts(connection, f"SELECT name FROM run WHERE {of_runs} ORDER BY run_id")]
        query = "SELECT name, label, population_id, source_id, content_hash FROM population JOIN run USING (run_id)"
        headers = dicts(connection, f"{query} WHERE {of_runs}")
        originals = [row["population_id"] for row in headers if row["source_id"] is None]
        derived = rows_of(connection, "rule", DERIVED, "population_id", originals)
        records = read_records(connection, names, None)
    return [
        fault
        for record in records
        for fault in _record_faults(
            record, {row["label"]: row for row in headers if row["name"] == record.run.name}, derived
        )
    ]


def _compaction_faults(store: LocalStore, compactions: Mapping[str, int]) -> list[Fault]:
    with store.connection() as connection:
        return connection.execute(
            script("check/compacted_rules"), {"compactions": list(compactions.values())}
        ).fetchall()


def _even_if_unreadable(store: LocalStore, find: Finder, ids: Mapping[str, int]) -> list[Fault]:
    try:
        return find(store, ids)
    except StoreUnavailableError:
        raise
    except (AlcsError, duckdb.Error, pa.ArrowException, LookupError, TypeError, ValueError) as error:
        if len(ids) == 1:
            return [(min(ids), f"it cannot be read ({type(error).__name__}: {str(error).splitlines()[0]})")]
        return [fault for name in ids for fault in _even_if_unreadable(store, find, {name: ids[name]})]


def _planned(connection: Connection, find: Finder, query: str, most: int) -> list[tuple[Finder, dict[str, int]]]:
    rows = connection.execute(query).fetchall()
    return [(find, dict(row[:2] for row in batch)) for batch in batches(rows, [row[2] for row in rows], most)]


@on_store
def check(store: Store, progress: Callable[[int, int], None] | None = None) -> Rows:
    """A row for each fault; none for a sound store.

    Args:
        store: A local one. Others can use it between batches.
        progress: Called with the batches done, and their number.
    """
    local = as_local(store)
    with local.connection() as connection:
        faults: list[Fault] = connection.execute(script("check/links")).fetchall()
        of_runs = _planned(connection, _run_faults, _RUNS, _RULES_PER_BATCH)
        of_compactions = _planned(connection, _compaction_faults, _COMPACTIONS, _RULES_PER_QUERY)
    work = [one for pair in zip_longest(of_runs, of_compactions) for one in pair if one]
    with ThreadPoolExecutor(2) as pool:  # one thread has the store while the other has Python
        for done, found in enumerate(pool.map(lambda one: _even_if_unreadable(local, *one), work), 1):
            faults += found
            if progress:
                progress(done, len(work))
    return Rows.of_tuples(faults, ("damaged", "problem"))
