"""Runs as one ZIP file of tables: Parquet in an archive, Arrow on the way to and from a server.

Each table is a folder of numbered parts, and each part holds whole runs, so any size can be streamed.
"""

import io
import json
import struct
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from alcs_db.errors import InputError
from alcs_db.formats.arrow import arrow_bytes, arrow_table
from alcs_db.formats.parquet import parquet_table
from alcs_db.rules.limits import MAX_FILE_BYTES, MAX_PACKING
from alcs_db.rules.rule_tables import SCHEMAS, conforming, in_order
from alcs_db.store.base import run_of_row
from alcs_db.store.integrity import hashes_of, problems_of
from alcs_db.store.reading import snapshot_of, split_by
from alcs_db.store.records import (
    OF_RUNS,
    VERDICTS,
    Compaction,
    Run,
    RunRecord,
    Snapshot,
    check_name,
)
from alcs_db.store.writing import keyed, run_row, snapshot_header

FORMAT = "alcs-archive/1"
Encoding = Literal["parquet", "arrow"]

_MANIFEST = "manifest.json"
_LONGEST_MANIFEST = 2**20
_POPULATIONS = pa.schema(
    {
        **dict.fromkeys(("population_id", "run_id", "attributes", "action_count"), pa.int32()),
        **dict.fromkeys(("label", "content_hash", "learner", "parameters", "checkpoint"), pa.string()),
        **dict.fromkeys(("source", "method", "settings"), pa.string()),
        **dict.fromkeys(("trial", "time"), pa.int64()),
    }
)
_RUNS = pa.schema(
    {
        "run_id": pa.int32(),
        **dict.fromkeys(Run.model_fields, pa.string()),  # but for these:
        **dict.fromkeys(("seed", "trials", "checkpoint_every", "unrecorded_steps"), pa.int64()),
        **dict.fromkeys(("attribute_names", "action_names", "tags"), pa.list_(pa.string())),
        **dict.fromkeys(("started_at", "finished_at"), pa.timestamp("us")),
        "seconds": pa.float64(),
    }
)
_OF_POPULATIONS = {**SCHEMAS, "verdicts": VERDICTS}
_TABLES = {
    "runs": _RUNS,
    "populations": _POPULATIONS,
    **{name: schema.append(pa.field("population_id", pa.int32())) for name, schema in _OF_POPULATIONS.items()},
    **{name: schema.append(pa.field("run_id", pa.int32())) for name, schema in OF_RUNS.items()},
}


def _tables(records: Sequence[RunRecord], last_id: dict[str, int]) -> dict[str, pa.Table]:
    runs, headers = [], []
    rows: dict[str, list[pa.Table]] = defaultdict(list)
    for record in records:
        last_id["run"] += 1
        runs.append(run_row(record.run) | {"run_id": last_id["run"]})
        for name in OF_RUNS:
            rows[name].append(keyed(getattr(record, name), "run_id", last_id["run"]))
        for label, digest in hashes_of(record).items():
            last_id["population"] += 1
            entry = record.populations[label]
            if isinstance(entry, Snapshot):
                header, tables = snapshot_header(entry), entry.population.tables
            else:
                header = {"source": entry.source, "method": entry.method, "settings": json.dumps(dict(entry.settings))}
                tables = {"verdicts": entry.verdicts}
            ids = {"population_id": last_id["population"], "run_id": last_id["run"]}
            headers.append(header | ids | {"label": label, "content_hash": digest})
            for name, table in tables.items():
                rows[name].append(keyed(table, "population_id", last_id["population"]))
    rows["runs"], rows["populations"] = (
        [pa.Table.from_pylist(runs, _RUNS)],
        [pa.Table.from_pylist(headers, _POPULATIONS)],
    )
    return {name: pa.concat_tables([schema.empty_table(), *rows[name]]) for name, schema in _TABLES.items()}


def _parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    # A large table that packs too well would look like a bomb to a reader, so it is then left unpacked.
    pq.write_table(table, sink, compression="zstd")
    if 2 * table.nbytes > max(MAX_FILE_BYTES, MAX_PACKING * sink.tell()):
        pq.write_table(table, sink := pa.BufferOutputStream(), compression="none", use_dictionary=False)
    return bytes(sink.getvalue())


def write_bundle(target: Path | IO[bytes], parts: Iterable[Sequence[RunRecord]], encoding: Encoding) -> None:
    last_id, count = {"run": 0, "population": 0}, 0
    encode = _parquet_bytes if encoding == "parquet" else arrow_bytes
    with zipfile.ZipFile(target, "w") as bundle:
        for records in parts:
            for name, table in _tables(records, last_id).items():
                bundle.writestr(f"{name}/{count:04}.{encoding}", encode(table))
            count += 1
        bundle.writestr(
            _MANIFEST, json.dumps({"format": FORMAT, "encoding": encoding, "parts": count, "history": True})
        )


def bundle_bytes(records: Sequence[RunRecord]) -> bytes:
    """Records as they travel to and from a server."""
    buffer = io.BytesIO()
    write_bundle(buffer, [records], "arrow")
    return buffer.getvalue()


def _member(bundle: zipfile.ZipFile, name: str, most_bytes: int = MAX_FILE_BYTES) -> bytes:
    if name not in bundle.namelist():
        raise InputError(f"is not a whole alcs-db archive: it has no {name}.")
    with bundle.open(name) as member:
        content = member.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"{name} holds more than the limit of {most_bytes // 2**20:,} MiB.")
    return content


def _table(content: bytes, encoding: Encoding, schema: pa.Schema, most_bytes: int) -> pa.Table:
    table = parquet_table(content, most_bytes) if encoding == "parquet" else arrow_table(content, schema)
    table.validate(full=True)
    return conforming(table, schema)  # a column that a later revision added is null in an older archive


def _records(tables: dict[str, pa.Table], unsound: Callable[[str], object] | None) -> Iterator[RunRecord]:
    runs, headers = tables["runs"].to_pylist(), tables["populations"].to_pylist()
    rows = {name: split_by(tables[name], "run_id", [row["run_id"] for row in runs]) for name in OF_RUNS}
    for name in _OF_POPULATIONS:
        rows[name] = split_by(tables[name], "population_id", [row["population_id"] for row in headers])
    for row in runs:
        run, own = run_of_row(row), [header for header in headers if header["run_id"] == row["run_id"]]
        entries: dict[str, Snapshot | Compaction] = {}
        for header in own:
            number, label = header["population_id"], check_name(header["label"], "label")
            if header["source"] is None:
                entries[label] = snapshot_of(run, header, {name: rows[name][number] for name in SCHEMAS})
            else:
                settings, verdicts = dict(json.loads(header["settings"])), in_order(rows["verdicts"][number])
                entries[label] = Compaction(
                    header["source"], check_name(header["method"], "method"), settings, verdicts
                )
        record = RunRecord(run, entries, *(rows[name][row["run_id"]] for name in OF_RUNS))
        recorded = {header["label"]: header["content_hash"] for header in own}
        if (fault := next(problems_of(record, recorded), None)) is None:
            yield record
        elif unsound and hashes_of(record) == recorded:
            unsound(f"{run.name} is left out, since {fault[0]} was stored with a fault: {fault[1]}.")
        else:
            raise InputError(f"{fault[0]} is damaged: {fault[1]}.")


def read_bundle(
    source: Path | io.BytesIO, upload: bool = False, unsound: Callable[[str], object] | None = None
) -> Iterator[list[RunRecord]]:
    """The records of each part, checked. An `upload` must not unpack to more than it is.

    A run that is as it was written, but breaks the rules of a population, is an error unless `unsound` is told of it.
    """
    try:
        size = source.stat().st_size if isinstance(source, Path) else source.getbuffer().nbytes
        most = max(MAX_FILE_BYTES, MAX_PACKING * size)
        with zipfile.ZipFile(source) as bundle:
            manifest: dict[str, Any] = json.loads(_member(bundle, _MANIFEST)[:_LONGEST_MANIFEST])
            if manifest["format"] != FORMAT:
                raise InputError(f"has the format {manifest['format']!r}, not {FORMAT}. A newer alcs-db may read it.")
            encoding = manifest["encoding"]
            packed = encoding != "arrow" or any(member.compress_type for member in bundle.infolist())
            if upload and (packed or manifest["parts"] != 1):
                raise InputError("must be one part of uncompressed Arrow tables. Send archives with `alcs import`.")
            for part in range(manifest["parts"]):
                tables = {name: schema.empty_table() for name, schema in _TABLES.items()}
                for name in (name for name in _TABLES if name != "ancestors" or manifest.get("history")):
                    content = _member(bundle, f"{name}/{part:04}.{encoding}", max(MAX_FILE_BYTES, size))
                    tables[name] = _table(content, encoding, _TABLES[name], most)
                yield list(_records(tables, unsound))
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, pa.ArrowException),
        *(struct.error, OSError, AttributeError),
        *(KeyError, TypeError, ValueError, OverflowError),  # the manifest and headers may hold anything
    ) as error:
        raise InputError(f"is not a whole alcs-db archive ({error}).") from None
