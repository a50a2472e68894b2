"""Finding the rules that match: an index of all conditions, and the match sets of the perceptions seen last.

The index is the table of conditions, transposed. For each symbol it has a bit for each rule of `by_age`, set if that
rule's condition demands the symbol. The rules that fail at a perception are those that demand any symbol it lacks.
"""

import numpy as np

from alcs_db.learners.engine.bitset import ONE, add, assign, lowest_bit, same, within
from alcs_db.learners.engine.compiler.kernels import inlined, inlined_view, kernel, trailing_zeros
from alcs_db.learners.engine.memory import ALLOWED_ROW, HINT_BITS, RULES_IN_BLOCK, WORD_BITS, Memory, Slots, Vector
from alcs_db.learners.engine.random import GOLDEN
from alcs_db.learners.engine.slot_lists import append, withdraw


@inlined_view
def match_set(m: Memory, row: int) -> Slots:
    """The slots of a match set, oldest first."""
    slots: Slots = m.match_sets[row][: m.match_sizes[row]]
    return slots


@inlined
def flip_in_index(m: Memory, slot: int, symbols: Vector) -> None:
    """Enter these symbols of a rule's condition in the index, or take them out if they are in it."""
    block, bit = divmod(m.rules[slot].age_rank, RULES_IN_BLOCK)
    add(m.demanded, symbols)
    for w in range(len(symbols)):
        word = symbols[w]
        while word:
            m.demands[lowest_bit(word, w), block] ^= np.uint32(1 << bit)
            word &= word - ONE


@kernel
def rebuild_index(m: Memory) -> None:
    """Make the index anew, after rules have moved in `by_age` or symbols have moved to other bits."""
    for bit in range(len(m.demands)):
        for block in range(m.demands.shape[1]):
            m.demands[bit, block] = 0
    for rank in range(m.state.by_age_count):
        slot = m.by_age[rank]
        m.rules[slot].age_rank = rank
        flip_in_index(m, slot, m.condition[slot])


@inlined
def join_match_sets(m: Memory, slot: int) -> None:
    """Add the youngest rule to the index, and to the end of each match set that it belongs in."""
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
    """Add a rule whose condition has `dropped` some symbols to the further match sets, at the place of its age."""
    flip_in_index(m, slot, dropped)
    for row in range(m.state.match_set_count):
        if within(m.condition[slot], m.match_perceptions[row]) and not within(dropped, m.match_perceptions[row]):
            slots, position = m.match_sets[row], m.match_sizes[row]
            m.match_sizes[row] += 1
            while position and m.rules[slots[position - 1]].age_rank > m.rules[slot].age_rank:
                slots[position] = slots[position - 1]
                position -= 1
            slots[position] = slot


@inlined
def _look_up(m: Memory, perception: Vector, row: int) -> None:
    """Fill a row with a perception's match set, from the index."""
    rule_count, failing = m.state.by_age_count, m.failing
    blocks = (rule_count + RULES_IN_BLOCK - 1) // RULES_IN_BLOCK
    for block in range(blocks):
        failing[block] = 0
    for w in range(len(perception)):
        lacking = m.demanded[w] & ~perception[w]
        while lacking:
            demanding = m.demands[lowest_bit(lacking, w)]
            for block in range(blocks):
                failing[block] |= demanding[block]
            lacking &= lacking - ONE
    count = 0
    for block in range(blocks):
        passing = np.uint64(failing[block]) ^ np.uint64(2**RULES_IN_BLOCK - 1)
        while passing:
            rank = block * RULES_IN_BLOCK + trailing_zeros(passing)
            if rank >= rule_count:
                break
            m.match_sets[row, count] = slot = m.by_age[rank]
            count += m.rules[slot].alive
            passing &= passing - ONE
    m.match_sizes[row] = count


@kernel
def _row_for(m: Memory, perception: Vector) -> int:
    """Search the rows for a perception's match set. If none has it, it takes the row that was used least recently."""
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
    """The row of a perception's match set. A hash of the perception usually finds it without a search."""
    digest = ONE
    for word in perception:
        digest = (digest ^ word) * GOLDEN
    hint = digest >> np.uint64(WORD_BITS - HINT_BITS)
    row = int(m.hints[hint])
    if not same(m.match_perceptions[row], perception):
        m.hints[hint] = row = _row_for(m, perception)
    m.state.lookups += 1
    m.last_lookup[row] = m.state.lookups
    return row


@inlined
def hold_match_sets(m: Memory) -> None:
    """Count the match sets of the last two decisions as just used, so that other lookups do not take their rows."""
    m.last_lookup[m.state.chosen_row] = m.last_lookup[m.state.previous_row] = m.state.lookups


@inlined
def allowed_part(m: Memory, row: int) -> int:
    """The row with those rules of p1's match set whose first action can be taken."""
    if not m.settings.masked:
        return row
    m.match_sizes[ALLOWED_ROW] = 0
    for slot in match_set(m, row):
        if m.is_allowed[m.rules[slot].first_action]:
            append(m.match_sets, m.match_sizes, ALLOWED_ROW, slot)
    return ALLOWED_ROW


@inlined
def form_action_set(m: Memory) -> None:
    """Let A be the rules that match p0 and have the actions under way."""
    count, actions = 0, m.state.actions
    for slot in match_set(m, m.state.chosen_row):
        m.action_set[count] = slot
        count += m.rules[slot].actions == actions
    m.state.action_set_size = count
