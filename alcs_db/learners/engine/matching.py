"""Finding the rules that match: an index of all conditions, and the match sets of the perceptions seen last.

The index is the conditions turned on their side. A symbol's row has a bit for each place in `by_age`, set where that
rule demands the symbol. The rules that fail at a perception are then the union of the rows that it lacks.
"""

import numpy as np

from alcs_db.learners.engine.bitset import ONE, add, assign, lowest_bit, same, within
from alcs_db.learners.engine.compiler.kernels import inlined, inlined_view, kernel, trailing_zeros
from alcs_db.learners.engine.memory import ALLOWED_ROW, HINT_BITS, RULES_IN_BLOCK, Memory, Slots, Vector
from alcs_db.learners.engine.random import GOLDEN
from alcs_db.learners.engine.slot_lists import append, withdraw


@inlined_view
def match_set(m: Memory, row: int) -> Slots:
    slots: Slots = m.match_sets[row][: m.match_sizes[row]]
    return slots


@inlined
def flip_in_index(m: Memory, slot: int, symbols: Vector) -> None:
    block, bit = divmod(m.rules[slot].age_rank, RULES_IN_BLOCK)
    add(m.demanded, symbols)
    for w in range(len(symbols)):
        word = symbols[w]
        while word:
            m.demands[lowest_bit(word, w), block] ^= np.uint32(1 << bit)
            word &= word - ONE


@kernel
def index_again(m: Memory) -> None:
    for bit in range(len(m.demands)):
        for block in range(m.demands.shape[1]):
            m.demands[bit, block] = 0
    for rank in range(m.state.by_age_count):
        slot = m.by_age[rank]
        m.rules[slot].age_rank = rank
        flip_in_index(m, slot, m.condition[slot])


@inlined
def join_match_sets(m: Memory, slot: int) -> None:
    """The youngest rule."""
    flip_in_index(m, slot, m.condition[slot])
    for row in range(m.state.match_set_count):
        if within(m.condition[slot], m.match_perceptions[row]):
            append(m.match_sets, m.match_sizes, row, slot)


@inlined
def leave_match_sets(m: Memory, slot: int) -> None:
    for row in range(m.state.match_set_count):
        if within(m.condition[slot], m.match_perceptions[row]):
            m.match_sizes[row] = withdraw(match_set(m, row), slot)


@kernel
def widen(m: Memory, slot: int, dropped: Vector) -> None:
    """After a rule of the population has lost these symbols: it joins more match sets, at the place of its age."""
    flip_in_index(m, slot, dropped)
    for row in range(m.state.match_set_count):
        if within(m.condition[slot], m.match_perceptions[row]) and not within(dropped, m.match_perceptions[row]):
            slots, at = m.match_sets[row], m.match_sizes[row]
            m.match_sizes[row] += 1
            while at and m.rules[slots[at - 1]].age_rank > m.rules[slot].age_rank:
                slots[at] = slots[at - 1]
                at -= 1
            slots[at] = slot


@inlined
def _look_up(m: Memory, perception: Vector, row: int) -> None:
    rules, failing = m.state.by_age_count, m.failing
    blocks = (rules + RULES_IN_BLOCK - 1) // RULES_IN_BLOCK
    for block in range(blocks):
        failing[block] = 0
    for w in range(len(perception)):
        lacking = m.demanded[w] & ~perception[w]
        while lacking:
            demanding = m.demands[lowest_bit(lacking, w)]
            for block in range(blocks):
                failing[block] |= demanding[block]
            lacking &= lacking - ONE
    found = 0
    for block in range(blocks):
        passing = np.uint64(failing[block]) ^ np.uint64(2**RULES_IN_BLOCK - 1)
        while passing:
            rank = block * RULES_IN_BLOCK + trailing_zeros(passing)
            if rank >= rules:
                break
            m.match_sets[row, found] = slot = m.by_age[rank]
            found += m.rules[slot].alive
            passing &= passing - ONE
    m.match_sizes[row] = found


@kernel
def _row_for(m: Memory, perception: Vector) -> int:
    """A new match set takes the place of the least recently used."""
    state, oldest = m.state, 0
    for row in range(state.match_set_count):
        if same(m.match_perceptions[row], perception):
            return row
    if state.match_set_count < m.settings.kept_match_sets:
        oldest = state.match_set_count
        state.match_set_count += 1
    else:
        for row in range(state.match_set_count):
            if m.last_lookup[row] < m.last_lookup[oldest]:
                oldest = row
    assign(m.match_perceptions[oldest], perception)
    _look_up(m, perception, oldest)
    return oldest


@inlined
def form_match_set(m: Memory, perception: Vector) -> int:
    """The row of `matching` for a perception."""
    digest = ONE
    for word in perception:
        digest = (digest ^ word) * GOLDEN
    hint = digest >> np.uint64(64 - HINT_BITS)
    row = int(m.hints[hint])
    if not same(m.match_perceptions[row], perception):
        m.hints[hint] = row = _row_for(m, perception)
    m.state.lookups += 1
    m.last_lookup[row] = m.state.lookups
    return row


@inlined
def hold_match_sets(m: Memory) -> None:
    """However many perceptions are looked up, the decision under way needs its own and the one before."""
    m.last_lookup[m.state.chosen_row] = m.last_lookup[m.state.previous_row] = m.state.lookups


@inlined
def allowed_part(m: Memory, row: int) -> int:
    """The row of `matching` with those rules of p1's match set whose first action can be taken."""
    if not m.settings.masked:
        return row
    m.match_sizes[ALLOWED_ROW] = 0
    for slot in match_set(m, row):
        if m.is_allowed[m.rules[slot].first_action]:
            append(m.match_sets, m.match_sizes, ALLOWED_ROW, slot)
    return ALLOWED_ROW


@inlined
def form_action_set(m: Memory) -> None:
    """A becomes the rules that match p0 and have the actions under way."""
    found, actions = 0, m.state.actions
    for slot in match_set(m, m.state.chosen_row):
        m.action_set[found] = slot
        found += m.rules[slot].actions == actions
    m.state.action_set_size = found
