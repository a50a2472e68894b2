"""Portable archives of whole runs, and the file that saves a run when its store cannot take it."""

import logging
import re
import tempfile
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from alcs_db.errors import AlcsError, ConflictError, InputError, NotFoundError, StoreError, abridged, naming
from alcs_db.formats.outputs import ARCHIVE_SUFFIX, replacing
from alcs_db.shell import quoted
from alcs_db.store.base import Store, batches, free_name, listed, on_store
from alcs_db.store.bundle import read_bundle, write_bundle
from alcs_db.store.integrity import check_storable
from alcs_db.store.records import Compaction, Placement, Run, RunRecord, Snapshot

logger = logging.getLogger(__name__)

_BYTES_PER_WRITE = 32 * 2**20  # well within what a server takes at once


def _at_rest(record: RunRecord) -> RunRecord:
    """Nothing goes on in a copy of a run."""
    status = "interrupted" if record.run.status == "running" else record.run.status
    return replace(record, run=record.run.but(status=status, process=None))


def _archivable(record: RunRecord) -> RunRecord:
    try:
        check_storable(record)
    except InputError as error:
        raise InputError(f"{error} No archive could be read with it, so choose the other runs.") from None
    return _at_rest(record)


@on_store
def archive(store: Store, runs: str | Sequence[str], path: str | Path) -> None:
    """Write whole runs, with their compactions and metrics, as one ZIP file of Parquet tables.

    Args:
        store: Holds them.
        runs: Their names.
        path: A file that does not exist yet.
    """
    path = store.output_path(path)
    if path.exists():  # it may be the only copy of runs that have since been deleted
        raise ConflictError(f"{path} exists already. Choose another name for the archive, or remove that file first.")
    with replacing(path, ARCHIVE_SUFFIX) as scratch:
        write_bundle(scratch, (list(map(_archivable, part)) for part in store.stream(listed(runs))), "parquet")


def archived_runs(path: Path) -> list[Run]:
    """Check a whole archive, and give its runs."""
    faults: list[str] = []
    with naming(path):
        runs = [record.run for part in read_bundle(path, unsound=faults.append) for record in part]
        if faults and not runs:
            raise InputError(faults[0])
    return runs


def _add_annotations(store: Store, known: Sequence[tuple[Run, Mapping[str, Any]]]) -> None:
    """Bring over the tags, note and environment that runs have gained elsewhere, without replacing any.

    Runs that gain the same share a write.
    """
    gains: dict[tuple[tuple[str, ...], str | None, str | None], list[str]] = defaultdict(list)
    for archived, stored in known:
        tags = tuple(tag for tag in archived.tags if tag not in stored["tags"])
        note = None if stored["note"] else archived.note
        placement = (
            Placement.of(archived).model_dump_json() if archived.environment and not stored["environment"] else None
        )
        if tags or note or placement:
            gains[tags, note, placement].append(stored["name"])
        if stored["note"] and archived.note and stored["note"] != archived.note:
            logger.warning("%s keeps its own note. The archive's is: %s", stored["name"], archived.note)
    for (tags, note, placement), names in gains.items():
        store.annotate(
            names, add_tags=tags, note=note, placement=Placement.model_validate_json(placement) if placement else None
        )
        if tags or note:
            logger.warning("%s gained the archive's tags and note.", abridged(names, 3))


def _bytes_of(entry: Snapshot | Compaction) -> int:
    tables = entry.population.tables.values() if isinstance(entry, Snapshot) else [entry.verdicts]
    return sum(table.nbytes for table in tables)


def _writes(records: Sequence[RunRecord]) -> Iterator[Sequence[RunRecord]]:
    """All at once, unless that is too much. Then a few snapshots at a time, each with its compactions."""
    if sum(_bytes_of(entry) for record in records for entry in record.populations.values()) <= _BYTES_PER_WRITE:
        yield records
        return
    for record in records:
        root: dict[str, str] = {}
        sizes = Counter[str]()
        for label, entry in record.populations.items():
            root[label] = root[entry.source] if isinstance(entry, Compaction) else label
            sizes[root[label]] += _bytes_of(entry)
        for roots in batches(list(sizes), list(sizes.values()), _BYTES_PER_WRITE):
            yield [RunRecord(record.run, {label: record.populations[label] for label in root if root[label] in roots})]
        yield [replace(record, populations={})]


def restore(store: Store, path: Path, name: str | None = None) -> tuple[list[str], int]:
    """Add an archive's runs; one whose name is taken gets a number. Gives their names, and the populations added."""
    try:
        known = {row["uuid"]: row for row in store.sql("SELECT uuid, name, tags, note, environment FROM run")}
    except NotFoundError:  # the store has yet to be created
        known = {}
    taken, stored_as = {row["name"] for row in known.values()}, []
    added = 0
    for part in read_bundle(path, unsound=logger.warning):
        _add_annotations(store, [(record.run, known[record.run.uuid]) for record in part if record.run.uuid in known])
        records = []
        for record in part:
            stored = known.get(record.run.uuid)
            stored_as.append(stored["name"] if stored else free_name(name or record.run.name, taken))
            taken.add(stored_as[-1])
            if stored_as[-1] != record.run.name and not name:
                logger.warning("The archive's %s is named %s in this store.", record.run.name, stored_as[-1])
            records.append(_at_rest(replace(record, run=record.run.but(name=stored_as[-1]))))
        added += sum(map(store.write, _writes(records)))
    return stored_as, added


def rescue(records: Sequence[RunRecord], cause: AlcsError) -> StoreError:
    """Put records in a local archive, and give the error that says so."""
    run = records[0].run
    name = re.sub(r"[^\w.-]+", "-", run.name)[:80] + f"-{uuid.uuid4().hex[:8]}{ARCHIVE_SUFFIX}"
    for folder in (Path.cwd(), Path.home(), Path(tempfile.gettempdir())):
        path = folder / name
        try:
            with replacing(path, ARCHIVE_SUFFIX) as scratch:
                write_bundle(scratch, [list(map(_at_rest, records))], "parquet")
        except AlcsError:
            continue
        what = "The run is" if len(records) == 1 else f"{len(records)} runs are"
        return StoreError(f"{cause}\n{what} safe in a file. To store it later: alcs import {quoted(str(path))}")
    return StoreError(f"{cause}\nNo file could be written in this folder, your home or the temporary one either.")
