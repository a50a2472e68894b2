"""u_max: a bound on the attributes that a child of the expected case specifies."""

from alcs_db.learners.engine.bitset import ONE, add, assign, empty, field_of, remove, size
from alcs_db.learners.engine.compiler.kernels import count_ones, inlined, kernel
from alcs_db.learners.engine.matching import widen
from alcs_db.learners.engine.memory import Memory, Vector
from alcs_db.learners.engine.random import below, uniform


@kernel
def _drop_one(m: Memory, symbols: Vector) -> None:
    """Clear a random one of the bits that are set."""
    bits_to_skip = below(m, size(symbols))
    for w in range(len(symbols)):
        word = symbols[w]
        if bits_to_skip < count_ones(word):
            for _ in range(bits_to_skip):
                word &= word - ONE
            lowest = word & ~(word - ONE)
            symbols[w] ^= lowest
            return
        bits_to_skip -= count_ones(word)


@inlined
def _leave_out_changing(m: Memory, symbols: Vector, slot: int) -> None:
    """Clear the symbols at each attribute that an outcome of the rule changes."""
    for k in range(m.rules[slot].outcome_count):
        for w in range(len(symbols)):
            word = m.outcomes[slot, k][w]
            while word:
                remove(symbols, field_of(m, word, w))
                word &= word - ONE


@kernel
def limit_specificity(m: Memory, parent: int, child: int) -> None:
    """Bring a child of the expected case within u_max.

    Butz counts every specified attribute, and generalises the child. pyalcs counts those that the effect leaves alone,
    and generalises the parent.
    """
    u_max = m.settings.u_max
    counted = m.u_max_scratch[0]  # the parent's symbols that count towards u_max
    difference = m.u_max_scratch[1]  # the symbols that the child has gained
    dropped = m.u_max_scratch[2]  # those of the counted ones that are lost
    assign(difference, m.condition[child])
    remove(difference, m.condition[parent])
    remove(m.condition[child], difference)
    assign(counted, m.condition[child])
    if m.settings.generalise_parent:
        _leave_out_changing(m, counted, parent)
    assign(dropped, counted)

    was_at_limit = size(counted) >= u_max
    while size(counted) >= u_max:
        _drop_one(m, counted)
    while size(counted) + size(difference) > u_max:
        _drop_one(m, counted if was_at_limit and not empty(counted) and uniform(m) < 0.5 else difference)

    remove(dropped, counted)
    add(m.condition[child], difference)
    if not m.settings.generalise_parent:
        remove(m.condition[child], dropped)
    elif was_at_limit:
        remove(m.condition[parent], dropped)
        m.rules[parent].specified -= size(dropped)
        widen(m, parent, dropped)
