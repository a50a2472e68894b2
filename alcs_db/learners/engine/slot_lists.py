"""Lists of slots that keep their order."""

from typing import Any

from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.memory import Slots


@inlined
def append(lists: Slots, sizes: Any, row: int, slot: int) -> None:
    lists[row, sizes[row]] = slot
    sizes[row] += 1


@inlined
def withdraw(slots: Slots, slot: int) -> int:
    """Close the gap that a slot leaves, and give the new length. Most deleted rules are young."""
    at = len(slots) - 1
    while at >= 0 and slots[at] != slot:
        at -= 1
    if at < 0:
        return len(slots)
    later = slots[at:]
    for position in range(len(later) - 1):
        later[position] = later[position + 1]
    return len(slots) - 1
