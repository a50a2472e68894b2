"""Writing a file whole or not at all, and only over a file that we wrote, of the same kind."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from alcs_db.errors import ConflictError, InputError
from alcs_db.formats import receipts
from alcs_db.formats.file_kinds import ARCHIVE, STORE, kind_of_file, says_it_is_ours
from alcs_db.formats.file_kinds import EXPORTED as EXPORTED
from alcs_db.scratch import is_scratch, scratch_beside

ARCHIVE_SUFFIX = ".alcs"
PICTURES = (".gif", ".png", ".svg", ".pdf")

_KEPT_SUFFIXES = {".duckdb": STORE, ".wal": "a store's log", ARCHIVE_SUFFIX: ARCHIVE}
_ON_WINDOWS = sys.platform == "win32"
# There a colon would name a hidden stream of another file, a last dot or space is dropped, and NUL is a device.
_FORBIDDEN_ON_WINDOWS = re.compile(r'[<>:"|?*\x00-\x1f]|[. ]$|^(CON|PRN|AUX|NUL|COM[1-9]|LPT[1-9]) *(\.|$)', re.I)


def check_name_is_allowed(path: Path) -> None:
    if _ON_WINDOWS and (forbidden := _FORBIDDEN_ON_WINDOWS.search(path.name)):
        raise InputError(f"Windows allows no file named {path.name}, because of {forbidden[0]!r}. Choose another name.")


def check_name_is_free(path: Path, own_suffix: str | None = None) -> None:
    """Refuse the name of a store or archive, even if no such file exists. A stray log would stop its store opening."""
    check_name_is_allowed(path)
    suffix = path.suffix.lower()
    if suffix in _KEPT_SUFFIXES and suffix != own_suffix:
        raise InputError(f"{path} is the name of {_KEPT_SUFFIXES[suffix]}. Choose another for the output.")


def _left_alone(path: Path, reason: str) -> ConflictError:
    return ConflictError(f"{path} exists and {reason}, so it was left alone. Choose another name, or remove it.")


def _hash_if_replaceable(path: Path, new: Path, new_hash: str, vouched_for: bool) -> str:
    """The hash of the file at `path`, which is refused unless the file `new` may replace it."""
    if not path.is_file():
        raise _left_alone(path, "is not a regular file")
    if not path.stat().st_size:
        return new_hash
    kind = kind_of_file(path, path)
    if kind in (STORE, ARCHIVE):
        raise _left_alone(path, f"is {kind}")
    if kind != (new_kind := kind_of_file(new, path)):
        raise _left_alone(path, f"is {kind}, not {new_kind}")
    old_hash, written_here = receipts.content_hash(path), receipts.written_to(path)
    if old_hash == new_hash or old_hash in written_here:
        return old_hash
    if written_here:
        raise _left_alone(path, "is no longer as alcs-db wrote it")
    if not (vouched_for or says_it_is_ours(path, kind)):  # A file from another machine has no receipt.
        raise _left_alone(path, f"is {kind} that alcs-db has no record of writing")
    return old_hash


def check_replaceable(path: Path, new: Path, vouched_for: bool = False) -> None:
    """Refuse unless the file `new` may be moved to `path`, and note that it is about to be.

    `vouched_for` says that another of our files names the one at `path` as ours.
    """
    new_hash = receipts.content_hash(new)
    hashes = {new_hash}
    if os.path.lexists(path):  # The old file keeps its receipt, in case the move never happens.
        hashes.add(_hash_if_replaceable(path, new, new_hash, vouched_for))
    if not is_scratch(path.parent):  # a draft gets its receipt when it is moved out
        receipts.record(path, hashes)


@contextmanager
def replacing(path: Path, own_suffix: str | None = None) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once it is written."""
    check_name_is_free(path, own_suffix)
    scratch = scratch_beside(path.absolute())
    try:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        yield scratch
        check_replaceable(path, scratch)
        scratch.replace(path)
    except OSError as error:
        may_be_open = _ON_WINDOWS and isinstance(error, PermissionError) and path.exists()
        advice = " If another program has it open, close it there." if may_be_open else ""
        raise InputError(f"Cannot write {path}: {str(error.strerror or error).rstrip('.')}.{advice}") from None
    finally:
        with suppress(OSError):
            scratch.unlink()
