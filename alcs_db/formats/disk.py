"""Reading files within a size limit."""

import gzip
import json
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

from alcs_db.errors import InputError, naming
from alcs_db.rules.limits import MAX_FILE_BYTES, MAX_PACKING

NOT_UTF8 = "is not UTF-8 text. Save it as UTF-8."
_ALWAYS_SMALL_ENOUGH = 4 * 2**20  # bytes, however tightly they were packed


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in .gz."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"is not a whole gzip file ({error}).") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"holds more than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
    # JSON is checked as it is read, so junk is found early. Other forms are split up first.
    must_check_packing = path.suffix.lower() == ".gz" and not path.stem.lower().endswith(".json")
    if must_check_packing and len(content) > max(_ALWAYS_SMALL_ENOUGH, MAX_PACKING * path.stat().st_size):
        raise InputError(f"unpacks to over {MAX_PACKING} times its size, which real rules do not. Unpack it first.")
    return content


def as_text(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(NOT_UTF8) from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(repeated, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"the key {repeated!r} stands twice in one object.")
    return mapping


JSON_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def parse_json(text: str) -> Any:
    try:
        return JSON_DECODER.decode(text)
    except ValueError as error:
        raise InputError(f"is not valid JSON: {error}.") from None
    except RecursionError:
        raise InputError("is nested too deeply to be a population.") from None


def read_text(path: Path) -> str:
    with naming(path):
        return as_text(read_bytes(path))
