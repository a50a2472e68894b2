"""Portable archives of whole runs, and the file that saves a run when its store cannot take it."""

import logging
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from alcs_db.errors import AlcsError, ConflictError, StoreError
from alcs_db.rules.disk import naming, replacing
from alcs_db.store.base import Store, free_name, listed
from alcs_db.store.bundle import SUFFIX, read_bundle, write_bundle
from alcs_db.store.records import Run, RunRecord

logger = logging.getLogger(__name__)


def archive(store: Store, runs: str | Sequence[str], path: str | Path) -> None:
    """Write runs, with their populations, compactions and metrics, as one ZIP file of Parquet tables."""
    path = store.output_path(path)
    if path.exists():  # it may be the only copy of runs that have since been deleted
        raise ConflictError(f"{path} exists already. Choose another name for the archive, or remove that file first.")
    with replacing(path) as scratch:
        write_bundle(scratch, store.stream(listed(runs)), "parquet")


def archived_runs(path: Path) -> list[Run]:
    """Check a whole archive, and give its runs."""
    with naming(path):
        return [record.run for part in read_bundle(path) for record in part]


def _add_annotations(store: Store, archived: Run, stored: Mapping[str, Any]) -> None:
    """Bring over the tags and note that a run has gained elsewhere, without replacing any."""
    tags = [tag for tag in archived.tags if tag not in stored["tags"]]
    note = None if stored["note"] else archived.note
    if tags or note:
        store.annotate(stored["name"], add_tags=tags, note=note)
        logger.warning("%s gained the archive's tags and note.", stored["name"])
    if stored["note"] and archived.note and stored["note"] != archived.note:
        logger.warning("%s keeps its own note. The archive's is: %s", stored["name"], archived.note)


def restore(store: Store, path: Path, name: str | None = None) -> tuple[list[str], int]:
    """Add an archive's runs; one whose name is taken gets a number. Gives their names, and the populations added."""
    taken, stored_as = store.names(), []
    known = {row["uuid"]: row for row in store.sql("SELECT uuid, name, tags, note FROM run")} if taken else {}
    added = 0
    for part in read_bundle(path):
        records = []
        for record in part:
            if stored := known.get(record.run.uuid):
                _add_annotations(store, record.run, stored)
            stored_as.append(stored["name"] if stored else free_name(name or record.run.name, taken))
            taken.add(stored_as[-1])
            if stored_as[-1] != record.run.name and not name:
                logger.warning("The archive's %s is named %s in this store.", record.run.name, stored_as[-1])
            records.append(replace(record, run=record.run.but(name=stored_as[-1]).distrusted()))
        added += store.write(records)
    return stored_as, added


def rescue(records: Sequence[RunRecord], cause: AlcsError) -> StoreError:
    """Put records in a local archive, and give the error that says so."""
    run = records[0].run
    name = re.sub(r"[^\w.-]+", "-", run.name)[:80] + f"-{run.uuid[:8]}{SUFFIX}"
    for folder in (Path.cwd(), Path.home(), Path(tempfile.gettempdir())):
        path = folder / name
        try:
            with replacing(path) as scratch:
                write_bundle(scratch, [records], "parquet")
        except AlcsError:
            continue
        what = "The run is" if len(records) == 1 else f"{len(records)} runs are"
        return StoreError(
            f"{cause}\n{what} safe in a file. When the store is back: alcs import {shlex.quote(str(path))}"
        )
    return StoreError(f"{cause}\nNo file could be written in this folder, your home or the temporary one either.")
