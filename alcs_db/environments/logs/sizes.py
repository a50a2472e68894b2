"""The limits on a log's size. They are checked before its rows are kept, since a small file can unpack to any size."""

from collections import Counter
from typing import Any
from zipfile import ZipFile

from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_LOG_BYTES, MAX_LOG_CELLS, MAX_LOG_ROWS

_BLOCK_BYTES = 2**22
_ADVICE = "Learn from a part of it, and go on with the next part by --from."


def check_size(rows: int = 0, cells: int = 0, size_in_bytes: int = 0) -> None:
    """Refuse a log that passes a limit in any of these sizes."""
    if rows > MAX_LOG_ROWS:
        raise InputError(f"has more than the limit of {MAX_LOG_ROWS:,} rows. {_ADVICE}")
    if cells > MAX_LOG_CELLS:
        raise InputError(f"has more than the limit of {MAX_LOG_CELLS:,} cells. {_ADVICE}")
    if size_in_bytes > MAX_LOG_BYTES:
        raise InputError(f"holds more than the limit of {MAX_LOG_BYTES // 2**20:,} MiB. {_ADVICE}")


def check_unzipped_size(archive: ZipFile) -> None:
    """Refuse an archive whose members would pass the limit once they are unpacked."""
    check_size(size_in_bytes=sum(member.file_size for member in archive.infolist()))


def check_text_size(file: Any, lines_before_rows: int, columns: int) -> None:
    """Refuse a stream of text that passes a limit, without reading further than that."""
    line_ends, size_in_bytes = Counter[bytes](), 0
    while block := file.read(_BLOCK_BYTES):
        size_in_bytes += len(block)
        line_ends.update({end: block.count(end) for end in (b"\n", b"\r")})
        rows = max(line_ends.values()) - lines_before_rows
        check_size(rows, rows * columns, size_in_bytes)
