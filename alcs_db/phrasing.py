"""Small pieces of English that messages share."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 rule" or "2,500 rules"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(items: Sequence[str], conjunction: str = "and") -> str:
    """The items as one phrase, such as "north, east and west"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {conjunction} {items[-1]}"
