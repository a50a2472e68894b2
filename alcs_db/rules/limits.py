"""Bounds on input, far above real use, so that a damaged file is refused quickly."""

from typing import Any

from alcs_db.errors import InputError

MAX_FILE_BYTES = 256 * 2**20  # after decompression
MAX_PACKING = 500  # times its own size that a large file may unpack to
MAX_LOG_ROWS = 10_000_000
MAX_LOG_CELLS = 200_000_000
MAX_LOG_BYTES = 2**30  # after decompression
MAX_NESTING = 64
MAX_ATTRIBUTES = 256
MAX_SYMBOLS = 16_384  # distinct (attribute, symbol) pairs
MAX_ACTIONS = 4_096
MAX_BUFFER = 10_000_000
MAX_SEQUENCE = 16
MAX_OUTCOMES = 4_096
MAX_RULE_NO = 2**31  # Rule numbers are below this.
MAX_NAME_LENGTH = 200
MAX_COUNT = 2**53  # of steps, experience and the like: the largest whole number that JSON readers keep exact
MAX_REWARD = 1e100  # far enough from overflow that sums of rewards stay finite


def between(values: Any, low: float, high: float) -> bool:
    """Whether every number of an array lies within the bounds. NaN does not."""
    return bool(((values >= low) & (values <= high)).all())


def check_text(name: str, kind: str) -> str:
    """The `name`, if it can serve as one. The message calls it a `kind`, such as a label."""
    if not name or name != name.strip() or not name.isprintable() or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"A {kind} has 1 to {MAX_NAME_LENGTH} printable characters and no space at either end, not {name[:60]!r}."
        )
    return name
