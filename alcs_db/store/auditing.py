"""Checking a whole store: the links between its tables, every population's rules, and what is derived from them."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from typing import NamedTuple

import duckdb
import pyarrow as pa

from alcs_db.errors import AlcsError, StoreUnavailableError
from alcs_db.rows import Rows
from alcs_db.rules.rule_tables import RULES, in_order
from alcs_db.store.base import Store, batches, on_store
from alcs_db.store.columns import DERIVED
from alcs_db.store.integrity import Fault, faults_of
from alcs_db.store.local import LocalStore, as_local
from alcs_db.store.locking import Connection
from alcs_db.store.reading import Row, fetch_dicts, read_records, rows_by_id
from alcs_db.store.records import RunRecord, Snapshot
from alcs_db.store.scripts import script
from alcs_db.store.writing import rule_rows

_RULES_PER_BATCH_OF_RUNS = 250_000  # which are read into Python
_RULES_PER_BATCH_OF_COMPACTIONS = 1_000_000  # which are compared in SQL
_OVERHEAD_OF_POPULATION = 50  # checking one costs as much as checking so many more rules
_NUMBER_AND_DERIVED = DERIVED.insert(0, RULES.field("rule_no"))

FindFaults = Callable[[LocalStore, Mapping[str, int]], list[Fault]]


class _Batch(NamedTuple):
    """Runs or compactions that are checked while the store is held once."""

    find_faults: FindFaults
    ids: Mapping[str, int]  # by name


def _faults_of_record(
    record: RunRecord, headers: Mapping[str, Row], derived: Mapping[int, pa.Table]
) -> Iterator[Fault]:
    """The record's own faults; or, if it has none, the faults of the columns that are derived from its rules."""
    if faults := list(faults_of(record, {label: header["content_hash"] for label, header in headers.items()})):
        yield from faults
        return
    for label, entry in record.populations.items():
        if isinstance(entry, Snapshot):
            expected = rule_rows(entry.population).select(_NUMBER_AND_DERIVED.names).cast(_NUMBER_AND_DERIVED)
            if not in_order(derived[headers[label]["population_id"]]).equals(expected):
                yield Fault(f"{record.run.name}:{label}", "the text of its rules does not match their parts")


def _faults_of_runs(store: LocalStore, runs: Mapping[str, int]) -> list[Fault]:
    """The faults in all that is stored of the runs, except in the rules of their compactions."""
    run_ids = list(runs.values())
    with store.connection() as connection:
        # A run may have been deleted since the batches were planned.
        query = "SELECT name FROM run WHERE run_id IN (SELECT unnest(?::INTEGER[])) ORDER BY run_id"
        names = [row["name"] for row in fetch_dicts(connection, query, [run_ids])]
        headers = fetch_dicts(connection, script("check/content_hashes"), {"runs": run_ids})
        snapshot_ids = [header["population_id"] for header in headers if header["source_id"] is None]
        derived = rows_by_id(connection, "rule", _NUMBER_AND_DERIVED, "population_id", snapshot_ids)
        records = read_records(connection, names, None)
    faults: list[Fault] = []
    for record in records:
        headers_by_label = {header["label"]: header for header in headers if header["run"] == record.run.name}
        faults += _faults_of_record(record, headers_by_label, derived)
    return faults


def _faults_of_compactions(store: LocalStore, compactions: Mapping[str, int]) -> list[Fault]:
    with store.connection() as connection:
        connection.execute(script("check/compacted_rules"), {"compactions": list(compactions.values())})
        return list(map(Fault._make, connection.fetchall()))


def _faults_of_batch(store: LocalStore, batch: _Batch) -> list[Fault]:
    """The batch's faults. If it cannot be read, its members are tried singly to find the one that is to blame."""
    try:
        return batch.find_faults(store, batch.ids)
    except StoreUnavailableError:
        raise
    except (AlcsError, duckdb.Error, pa.ArrowException, LookupError, TypeError, ValueError) as error:
        if len(batch.ids) == 1:
            [name] = batch.ids
            return [Fault(name, f"it cannot be read ({type(error).__name__}: {str(error).splitlines()[0]})")]
        singles = [_Batch(batch.find_faults, {name: member_id}) for name, member_id in batch.ids.items()]
        return [fault for single in singles for fault in _faults_of_batch(store, single)]


def _plan_batches(connection: Connection, sizes_script: str, find_faults: FindFaults, most_rules: int) -> list[_Batch]:
    members = fetch_dicts(connection, script(sizes_script))
    sizes = [member["rules"] + _OVERHEAD_OF_POPULATION * member["populations"] for member in members]
    return [
        _Batch(find_faults, {member["name"]: member["id"] for member in batch})
        for batch in batches(members, sizes, most_rules)
    ]


@on_store
def check(store: Store, progress: Callable[[int, int], None] | None = None) -> Rows:
    """Check a whole store. Gives a row for each fault, and none for a sound store.

    Args:
        store: A local one. Others can use it between batches.
        progress: Called with the number of batches done, and the number of all batches.
    """
    local = as_local(store)
    with local.connection() as connection:
        faults = list(map(Fault._make, connection.execute(script("check/links")).fetchall()))
        of_runs = _plan_batches(connection, "check/sizes_of_runs", _faults_of_runs, _RULES_PER_BATCH_OF_RUNS)
        of_compactions = _plan_batches(
            connection, "check/sizes_of_compactions", _faults_of_compactions, _RULES_PER_BATCH_OF_COMPACTIONS
        )
    # The two kinds alternate, so that one thread works in DuckDB while the other works in Python.
    work = [batch for pair in zip_longest(of_runs, of_compactions) for batch in pair if batch]
    with ThreadPoolExecutor(2) as pool:
        for done, batch_faults in enumerate(pool.map(lambda batch: _faults_of_batch(local, batch), work), 1):
            faults += batch_faults
            if progress:
                progress(done, len(work))
    return Rows.of_tuples(faults, ("damaged", "problem"))
