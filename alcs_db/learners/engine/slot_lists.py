"""Lists of slots that keep their order."""

from typing import Any

from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.memory import Slots


@inlined
def append(lists: Slots, sizes: Any, row: int, slot: int) -> None:
    """Add a slot to the end of one of several lists."""
    lists[row, sizes[row]] = slot
    sizes[row] += 1


@inlined
def withdraw(slots: Slots, slot: int) -> int:
    """Take a slot out of a list if it is there, and give the new length.

    The search starts from the end, because most deleted rules are young.
    """
    position = len(slots) - 1
    while position >= 0 and slots[position] != slot:
        position -= 1
    if position < 0:
        return len(slots)
    later = slots[position:]
    for offset in range(len(later) - 1):
        later[offset] = later[offset + 1]
    return len(slots) - 1
