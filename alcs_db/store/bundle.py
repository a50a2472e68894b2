"""Runs as one ZIP file of tables: Parquet in an archive, Arrow on the way to and from a server.

Each table is a folder of numbered parts, and each part holds whole runs, so any size can be streamed.
"""

import io
import json
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from alcs_db.errors import InputError
from alcs_db.formats.arrow import arrow_bytes, arrow_table
from alcs_db.formats.parquet import parquet_table
from alcs_db.rules.limits import MAX_FILE_BYTES, MAX_PACKING
from alcs_db.rules.rule_tables import SCHEMAS
from alcs_db.store import old_records
from alcs_db.store.columns import COLUMNS, JSON, POPULATION_ID, RUN_FIELDS, RUN_ID, with_key
from alcs_db.store.headers import compaction_header, compaction_of, run_of_row, run_row, snapshot_header, snapshot_of
from alcs_db.store.integrity import faults_of, hashes_of
from alcs_db.store.reading import Row, split_by
from alcs_db.store.records import RUN_TABLES, VERDICTS, Compaction, RunRecord, Snapshot, check_name

FORMAT = "alcs-archive/1"
Encoding = Literal["parquet", "arrow"]

_MANIFEST = "manifest.json"
_MOST_MANIFEST_BYTES = 2**20
# A store works these out as it writes a population. In place of `source_id`, a bundle has the source's label.
_SET_BY_THE_STORE = ("parts_id", "source_id", "rules", "theta_r", "theta_exp", "created_at")
# What a damaged file can raise. The last four are there because the manifest and the headers may hold anything.
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, pa.ArrowException),
    *(struct.error, OSError, AttributeError),
    *(KeyError, TypeError, ValueError, OverflowError),
)


def _plain_schema(fields: Iterable[pa.Field]) -> pa.Schema:
    """A schema in which JSON is text, and any column can be null."""
    return pa.schema({field.name: pa.string() if field.type == JSON else field.type for field in fields})


_OF_POPULATIONS = {**SCHEMAS, "verdicts": VERDICTS}
_TABLES = {
    "runs": _plain_schema([RUN_ID, *RUN_FIELDS]),
    "populations": _plain_schema(
        [
            *(field for field in COLUMNS["population"] if field.name not in _SET_BY_THE_STORE),
            pa.field("source", pa.string()),
        ]
    ),
    **{name: _plain_schema([*schema, POPULATION_ID]) for name, schema in _OF_POPULATIONS.items()},
    **{name: _plain_schema([*schema, RUN_ID]) for name, schema in RUN_TABLES.items()},
}


def _member_name(table: str, part_no: int, encoding: Encoding) -> str:
    return f"{table}/{part_no:04}.{encoding}"


def _tables_of(
    records: Sequence[RunRecord], run_ids: Iterator[int], population_ids: Iterator[int]
) -> dict[str, pa.Table]:
    """The tables of one part. Its runs and populations take the next ids, so that no two parts share any."""
    runs: list[Row] = []
    headers: list[Row] = []
    pieces: dict[str, list[pa.Table]] = defaultdict(list)
    for record in records:
        run_id = next(run_ids)
        runs.append(run_row(record.run) | {"run_id": run_id})
        for name in RUN_TABLES:
            pieces[name].append(with_key(getattr(record, name), "run_id", run_id))
        for label, digest in hashes_of(record).items():
            entry, population_id = record.populations[label], next(population_ids)
            if isinstance(entry, Snapshot):
                header = snapshot_header(entry)
            else:
                header = compaction_header(entry) | {"source": entry.source}
            header |= {"population_id": population_id, "run_id": run_id, "label": label, "content_hash": digest}
            headers.append(header)
            for name, table in entry.tables.items():
                pieces[name].append(with_key(table, "population_id", population_id))
    pieces["runs"].append(pa.Table.from_pylist(runs, _TABLES["runs"]))
    pieces["populations"].append(pa.Table.from_pylist(headers, _TABLES["populations"]))
    return {name: pa.concat_tables([schema.empty_table(), *pieces[name]]) for name, schema in _TABLES.items()}


def _most_unpacked_bytes(packed_bytes: int) -> int:
    """The size beyond which a reader takes a file for a compression bomb."""
    return max(MAX_FILE_BYTES, MAX_PACKING * packed_bytes)


def _parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    # A table that packs so well that it comes within half of a reader's limit is left unpacked.
    if table.nbytes > _most_unpacked_bytes(sink.tell()) / 2:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, compression="none", use_dictionary=False)
    return bytes(sink.getvalue())


def write_bundle(target: Path | IO[bytes], parts: Iterable[Sequence[RunRecord]], encoding: Encoding) -> None:
    """Write a bundle, of which only one of the `parts` need be in memory at a time."""
    encode = _parquet_bytes if encoding == "parquet" else arrow_bytes
    run_ids, population_ids, part_count = count(1), count(1), 0
    with zipfile.ZipFile(target, "w") as bundle:
        for records in parts:
            for name, table in _tables_of(records, run_ids, population_ids).items():
                bundle.writestr(_member_name(name, part_count, encoding), encode(table))
            part_count += 1
        manifest = {"format": FORMAT, "encoding": encoding, "parts": part_count, "history": True}
        bundle.writestr(_MANIFEST, json.dumps(manifest))


def bundle_bytes(records: Sequence[RunRecord]) -> bytes:
    """Records as they travel to and from a server."""
    buffer = io.BytesIO()
    write_bundle(buffer, [records], "arrow")
    return buffer.getvalue()


def _read_member(bundle: zipfile.ZipFile, name: str, most_bytes: int = MAX_FILE_BYTES) -> bytes:
    if name not in bundle.namelist():
        raise InputError(f"is not a whole alcs-db archive: it has no {name}.")
    with bundle.open(name) as member:
        content = member.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"{name} holds more than the limit of {most_bytes // 2**20:,} MiB.")
    return content


def _read_manifest(bundle: zipfile.ZipFile, is_upload: bool) -> dict[str, Any]:
    manifest: dict[str, Any] = json.loads(_read_member(bundle, _MANIFEST)[:_MOST_MANIFEST_BYTES])
    if manifest["format"] != FORMAT:
        raise InputError(f"has the format {manifest['format']!r}, not {FORMAT}. A newer alcs-db may read it.")
    is_packed = manifest["encoding"] != "arrow" or any(member.compress_type for member in bundle.infolist())
    if is_upload and (is_packed or manifest["parts"] != 1):
        raise InputError("must be one part of uncompressed Arrow tables. Send archives with `alcs import`.")
    return manifest


def _read_part(
    bundle: zipfile.ZipFile, manifest: Mapping[str, Any], part_no: int, bundle_size: int
) -> dict[str, pa.Table]:
    encoding, tables = manifest["encoding"], {}
    for name, schema in _TABLES.items():
        if not old_records.archive_has_table(manifest, name):
            tables[name] = schema.empty_table()
            continue
        content = _read_member(bundle, _member_name(name, part_no, encoding), max(MAX_FILE_BYTES, bundle_size))
        if encoding == "parquet":
            table = parquet_table(content, _most_unpacked_bytes(bundle_size))
        else:
            table = arrow_table(content, schema)
        table.validate(full=True)
        tables[name] = old_records.with_later_columns(table, schema)
    return tables


def _records_of(tables: Mapping[str, pa.Table]) -> Iterator[tuple[RunRecord, dict[str, str]]]:
    """Each run of a part, unchecked, with the content hashes that were recorded for its populations."""
    runs, headers = tables["runs"].to_pylist(), tables["populations"].to_pylist()
    run_ids, population_ids = [run["run_id"] for run in runs], [header["population_id"] for header in headers]
    rows = {name: split_by(tables[name], "run_id", run_ids) for name in RUN_TABLES}
    rows |= {name: split_by(tables[name], "population_id", population_ids) for name in _OF_POPULATIONS}
    for run_id, run in zip(run_ids, map(run_of_row, runs), strict=True):
        entries: dict[str, Snapshot | Compaction] = {}
        hashes: dict[str, str] = {}
        for header in (header for header in headers if header["run_id"] == run_id):
            population_id, label = header["population_id"], check_name(header["label"], "label")
            hashes[label] = header["content_hash"]
            if header["source"] is None:
                entries[label] = snapshot_of(run, header, {name: rows[name][population_id] for name in SCHEMAS})
            else:
                check_name(header["method"], "method")
                entries[label] = compaction_of(header["source"], header, rows["verdicts"][population_id])
        yield RunRecord(run, entries, **{name: rows[name][run_id] for name in RUN_TABLES}), hashes


def _sound_records(tables: Mapping[str, pa.Table], on_left_out: Callable[[str], object] | None) -> Iterator[RunRecord]:
    for record, hashes in _records_of(tables):
        fault = next(faults_of(record, hashes), None)
        if fault is None:
            yield record
        elif on_left_out and old_records.was_stored_unsound(record, hashes):
            on_left_out(
                f"{record.run.name} is left out, since {fault.subject} was stored with a fault: {fault.problem}."
            )
        else:
            raise InputError(f"{fault.subject} is damaged: {fault.problem}.")


def read_bundle(
    source: Path | io.BytesIO, upload: bool = False, on_left_out: Callable[[str], object] | None = None
) -> Iterator[list[RunRecord]]:
    """The records of each part of a bundle, checked.

    Args:
        source: The bundle's file or bytes.
        upload: Whether it came from the network, and so must be no larger unpacked than it is.
        on_left_out: Takes a message about each run that was unsound before it was bundled. Without this, such a run
            is an error.
    """
    try:
        size = source.stat().st_size if isinstance(source, Path) else source.getbuffer().nbytes
        with zipfile.ZipFile(source) as bundle:
            manifest = _read_manifest(bundle, upload)
            for part_no in range(manifest["parts"]):
                yield list(_sound_records(_read_part(bundle, manifest, part_no, size), on_left_out))
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"is not a whole alcs-db archive ({error}).") from None
