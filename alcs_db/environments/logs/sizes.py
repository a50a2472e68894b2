"""The limits on a log's size. They are checked before its rows are kept, since a small file can unpack to any size."""

from collections import Counter
from typing import Any

from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_LOG_BYTES, MAX_LOG_CELLS, MAX_LOG_ROWS

_BLOCK_BYTES = 2**22
_ADVICE = "Learn from a part of it, and go on with the next part by --from."


def check_size(rows: int, cells: int, size_in_bytes: int = 0) -> None:
    if rows > MAX_LOG_ROWS:
        raise InputError(f"has more than the limit of {MAX_LOG_ROWS:,} rows. {_ADVICE}")
    if cells > MAX_LOG_CELLS:
        raise InputError(f"has more than the limit of {MAX_LOG_CELLS:,} cells. {_ADVICE}")
    if size_in_bytes > MAX_LOG_BYTES:
        raise InputError(f"holds more than the limit of {MAX_LOG_BYTES // 2**20:,} MiB. {_ADVICE}")


def check_text_size(file: Any, lines_before_rows: int, columns: int) -> None:
    """Read a stream of CSV only as far as the first limit that it passes."""
    line_ends, size_in_bytes = Counter[bytes](), 0
    while block := file.read(_BLOCK_BYTES):
        size_in_bytes += len(block)
        line_ends.update({end: block.count(end) for end in (b"\n", b"\r")})
        rows = max(line_ends.values()) - lines_before_rows
        check_size(rows, rows * columns, size_in_bytes)
