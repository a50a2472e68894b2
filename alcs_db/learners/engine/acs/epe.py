"""BEACS's enhanced predictions through experience (EPE): effects that list whole outcomes with their counts."""

from alcs_db.learners.engine.acs.effects import add_outcome, has_outcomes_of, most_counted
from alcs_db.learners.engine.acs.long_lists import add_list, has_long_list, is_long
from alcs_db.learners.engine.bitset import assign, empty, overlay, same, take_attributes
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import MERGER, UNEXPECTED_CASE, add_second_parent
from alcs_db.learners.engine.memory import Memory
from alcs_db.learners.engine.population import NEW_QUALITY, action_set, copy_rule


@inlined
def belongs_here(m: Memory, slot: int) -> bool:
    """Whether the rule was enhanced at p0, or nowhere."""
    return empty(m.aliased_state[slot]) or same(m.aliased_state[slot], m.p0)


@inlined
def note_success(m: Memory, slot: int, outcome: int, aliased: bool) -> None:
    """Count the outcome that came true. A rule that is `aliased` at p0 becomes enhanceable."""
    rule = m.rules[slot]
    rule.enhanceable |= aliased
    if rule.enhanced:
        m.outcome_counts[slot, outcome] += 1
        changed = not empty(m.change)
        if rule.expects_change != changed:  # otherwise the new count can only confirm what the rule expects
            rule.expects_change = not empty(m.outcomes[slot, most_counted(m, slot)])


@kernel
def corrected_child(m: Memory, slot: int) -> int:
    """The child of an enhanced rule that was wrong.

    Where the rule was enhanced, the child gains the new outcome. Elsewhere, its condition is narrowed to exclude p0.
    """
    child = copy_rule(m, slot, UNEXPECTED_CASE)
    if belongs_here(m, slot):
        add_outcome(m, child, m.change, 1)
        take_attributes(m, m.condition[child], m.p0, m.p0, m.p1)
    else:
        take_attributes(m, m.condition[child], m.aliased_state[slot], m.aliased_state[slot], m.p0)
    return child


@inlined
def _add_merger(m: Memory, first: int, second: int) -> None:
    """Offer A a copy of the first rule that has the condition symbols and the outcomes of the second too."""
    slot = copy_rule(m, first, MERGER)
    add_second_parent(m, slot, second)
    merger, other = m.rules[slot], m.rules[second]
    merger.quality = max((merger.quality + other.quality) / 2, NEW_QUALITY)
    merger.reward = (merger.reward + other.reward) / 2
    merger.reward_b = (merger.reward_b + other.reward_b) / 2
    overlay(m, m.condition[slot], m.condition[second])
    for k in range(other.outcome_count):
        add_outcome(m, slot, m.outcomes[second, k], m.outcome_counts[second, k])
    assign(m.aliased_state[slot], m.p0)
    add_list(m, slot, action_set(m))


@kernel
def merge(m: Memory) -> None:
    """Merge each enhanceable rule of A with the first later one that has the same mark and other outcomes."""
    if has_long_list(m, action_set(m), m.p0, m.state.actions):  # every merger would be dropped
        return
    count = 0
    for slot in action_set(m):
        if m.rules[slot].enhanceable and belongs_here(m, slot) and not is_long(m, slot):
            m.picked[count] = slot
            count += 1
    for position in range(count):
        first = m.picked[position]
        for second in m.picked[position + 1 : count]:
            if same(m.mark[first], m.mark[second]) and not (
                has_outcomes_of(m, first, second) or has_outcomes_of(m, second, first)
            ):
                _add_merger(m, first, second)
                break
