"""Portable archives of whole runs, and the file that saves a run when its store cannot take it."""

import logging
import re
import secrets
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from alcs_db.errors import AlcsError, ConflictError, InputError, NotFoundError, StoreError, abridged, naming
from alcs_db.formats.outputs import ARCHIVE_SUFFIX, replacing
from alcs_db.shell import quoted
from alcs_db.store.base import Store, batches, free_name, name_list, on_store
from alcs_db.store.bundle import read_bundle, write_bundle
from alcs_db.store.integrity import check_storable
from alcs_db.store.records import Compaction, Placement, Run, RunRecord, Snapshot

logger = logging.getLogger(__name__)

_BYTES_PER_WRITE = 32 * 2**20  # well within what a server takes at once
_LONGEST_RESCUE_NAME = 80  # characters of the run's name that go into the file's
_NAMES_IN_A_WARNING = 3


def _at_rest(record: RunRecord) -> RunRecord:
    """The record as a copy must have it. No process works on the copy, so a running run counts as interrupted."""
    status = "interrupted" if record.run.status == "running" else record.run.status
    return replace(record, run=record.run.but(status=status, process=None))


def _archivable(record: RunRecord) -> RunRecord:
    """The record as it goes into an archive, unless it is unsound."""
    try:
        check_storable(record)
    except InputError as error:
        raise InputError(f"{error} No archive could be read with it, so choose the other runs.") from None
    return _at_rest(record)


@on_store
def archive(store: Store, runs: str | Sequence[str], path: str | Path) -> None:
    """Write whole runs, with their compactions and metrics, as one ZIP file of Parquet tables.

    Args:
        store: The store that has the runs.
        runs: The names of the runs.
        path: A file that does not exist yet.
    """
    path = store.output_path(path)
    if path.exists():  # it may be the only copy of runs that have since been deleted
        raise ConflictError(f"{path} exists already. Choose another name for the archive, or remove that file first.")
    with replacing(path, ARCHIVE_SUFFIX) as scratch:
        write_bundle(scratch, (list(map(_archivable, part)) for part in store.stream(name_list(runs))), "parquet")


def archived_runs(path: Path) -> list[Run]:
    """Check a whole archive, and give its runs."""
    faults: list[str] = []
    with naming(path):
        runs = [record.run for part in read_bundle(path, on_left_out=faults.append) for record in part]
        if faults and not runs:
            raise InputError(faults[0])
    return runs


class _Gain(NamedTuple):
    """What a run has in an archive, and lacks in the store."""

    tags: tuple[str, ...]
    note: str | None
    placement: str | None  # as JSON, so that a gain can be a key

    @classmethod
    def of(cls, archived: Run, stored: Mapping[str, Any]) -> Self:
        gains_environment = archived.environment and not stored["environment"]
        return cls(
            tags=tuple(tag for tag in archived.tags if tag not in stored["tags"]),
            note=None if stored["note"] else archived.note,
            placement=Placement.of(archived).model_dump_json() if gains_environment else None,
        )


def _add_annotations(store: Store, archived_runs: Iterable[Run], stored_runs: Mapping[str, Mapping[str, Any]]) -> None:
    """Bring over the tags, note and environment that stored runs have gained elsewhere, without replacing any.

    Runs that gain the same share a write.
    """
    names_by_gain: dict[_Gain, list[str]] = defaultdict(list)
    for archived in archived_runs:
        if archived.uuid not in stored_runs:
            continue
        stored = stored_runs[archived.uuid]
        gain = _Gain.of(archived, stored)
        if any(gain):
            names_by_gain[gain].append(stored["name"])
        if stored["note"] and archived.note and stored["note"] != archived.note:
            logger.warning("%s keeps its own note. The archive's is: %s", stored["name"], archived.note)
    for gain, names in names_by_gain.items():
        placement = Placement.model_validate_json(gain.placement) if gain.placement else None
        store.annotate(names, add_tags=gain.tags, note=gain.note, placement=placement)
        if gain.tags or gain.note:
            logger.warning("%s gained the archive's tags and note.", abridged(names, _NAMES_IN_A_WARNING))


def _bytes_of(entry: Snapshot | Compaction) -> int:
    return sum(table.nbytes for table in entry.tables.values())


def _split_into_writes(records: Sequence[RunRecord]) -> Iterator[Sequence[RunRecord]]:
    """The records as one write, unless that is too large. Then each write has a few snapshots and their compactions."""
    if sum(_bytes_of(entry) for record in records for entry in record.populations.values()) <= _BYTES_PER_WRITE:
        yield records
        return
    for record in records:
        snapshot_behind: dict[str, str] = {}  # by label
        sizes = Counter[str]()  # of each snapshot with its compactions
        for label, entry in record.populations.items():
            snapshot_behind[label] = snapshot_behind[entry.source] if isinstance(entry, Compaction) else label
            sizes[snapshot_behind[label]] += _bytes_of(entry)
        for snapshots in batches(list(sizes), list(sizes.values()), _BYTES_PER_WRITE):
            entries = {
                label: entry for label, entry in record.populations.items() if snapshot_behind[label] in snapshots
            }
            yield [RunRecord(record.run, entries)]
        yield [replace(record, populations={})]  # last, since metrics need their populations


def _stored_runs(store: Store) -> dict[str, dict[str, Any]]:
    """The name and the annotations of each run in the store, by its uuid."""
    try:
        return {row["uuid"]: row for row in store.sql("SELECT uuid, name, tags, note, environment FROM run")}
    except NotFoundError:  # the store has yet to be created
        return {}


def restore(store: Store, path: Path, name: str | None = None) -> tuple[list[str], int]:
    """Add an archive's runs; one whose name is taken gets a number. Gives their names, and the populations added."""
    stored_runs = _stored_runs(store)
    taken = {row["name"] for row in stored_runs.values()}
    names, added = [], 0
    for part in read_bundle(path, on_left_out=logger.warning):
        _add_annotations(store, (record.run for record in part), stored_runs)
        records = []
        for record in part:
            run = record.run
            name_here = stored_runs[run.uuid]["name"] if run.uuid in stored_runs else free_name(name or run.name, taken)
            if name_here != run.name and not name:
                logger.warning("The archive's %s is named %s in this store.", run.name, name_here)
            taken.add(name_here)
            names.append(name_here)
            records.append(_at_rest(replace(record, run=run.but(name=name_here))))
        added += sum(map(store.write, _split_into_writes(records)))
    return names, added


def rescue(records: Sequence[RunRecord], cause: AlcsError) -> StoreError:
    """Put records that their store could not take in a local archive, and give the error that says so."""
    stem = re.sub(r"[^\w.-]+", "-", records[0].run.name)[:_LONGEST_RESCUE_NAME]
    name = f"{stem}-{secrets.token_hex(4)}{ARCHIVE_SUFFIX}"
    for folder in (Path.cwd(), Path.home(), Path(tempfile.gettempdir())):
        path = folder / name
        try:
            with replacing(path, ARCHIVE_SUFFIX) as scratch:
                write_bundle(scratch, [list(map(_at_rest, records))], "parquet")
        except AlcsError:
            continue
        subject = "The run is" if len(records) == 1 else f"{len(records)} runs are"
        return StoreError(f"{cause}\n{subject} safe in a file. To store it later: alcs import {quoted(str(path))}")
    return StoreError(f"{cause}\nNo file could be written in this folder, your home or the temporary one either.")
