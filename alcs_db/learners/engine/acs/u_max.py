"""u_max: a bound on the attributes that a child of the expected case specifies."""

from alcs_db.learners.engine.bitset import ONE, add, assign, empty, field_of, remove, size
from alcs_db.learners.engine.compiler.kernels import count_ones, inlined, kernel
from alcs_db.learners.engine.matching import widen
from alcs_db.learners.engine.memory import Memory, Vector
from alcs_db.learners.engine.random import below, uniform


@kernel
def _drop_one(m: Memory, symbols: Vector) -> None:
    left = below(m, size(symbols))
    for w in range(len(symbols)):
        word = symbols[w]
        if left < count_ones(word):
            for _ in range(left):
                word &= word - ONE
            symbols[w] ^= word & ~(word - ONE)
            return
        left -= count_ones(word)


@inlined
def _leave_out_changing(m: Memory, symbols: Vector, slot: int) -> None:
    for k in range(m.rules[slot].outcome_count):
        for w in range(len(symbols)):
            word = m.outcomes[slot, k][w]
            while word:
                remove(symbols, field_of(m, word, w))
                word &= word - ONE


@kernel
def limit_specificity(m: Memory, parent: int, child: int) -> None:
    """Butz counts every attribute and generalises the child; pyalcs, the unchanging ones and the parent."""
    u_max, counted, difference, dropped = m.settings.u_max, m.u_max_scratch[0], m.u_max_scratch[1], m.u_max_scratch[2]
    assign(difference, m.condition[child])
    remove(difference, m.condition[parent])
    remove(m.condition[child], difference)
    assign(counted, m.condition[child])
    if m.settings.generalise_parent:
        _leave_out_changing(m, counted, parent)
    assign(dropped, counted)

    full = size(counted) >= u_max
    while size(counted) >= u_max:
        _drop_one(m, counted)
    while size(counted) + size(difference) > u_max:
        _drop_one(m, counted if full and not empty(counted) and uniform(m) < 0.5 else difference)

    remove(dropped, counted)
    add(m.condition[child], difference)
    if not m.settings.generalise_parent:
        remove(m.condition[child], dropped)
    elif full:
        remove(m.condition[parent], dropped)
        m.rules[parent].specified -= size(dropped)
        widen(m, parent, dropped)
