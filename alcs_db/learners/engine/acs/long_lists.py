"""BEACS's long lists of outcomes, of which anticipatory learning keeps one for each perception and action.

As published, a list that is wrong stays beside its longer child, and so do both parents of a merger. Where noise gives
an action n outcomes, the rules double at each visit, on their way through the 2^n sets of those outcomes. So a list of
`theta_outcomes` or more is tied to the perception where it was made, and learns new outcomes there without a child.
"""

from alcs_db.learners.engine.acs.effects import add_outcome, summarise
from alcs_db.learners.engine.acs.subsumption import add_alp_classifier, decrease_quality
from alcs_db.learners.engine.bitset import assign, empty, same
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import release
from alcs_db.learners.engine.memory import Memory, Slots, Vector
from alcs_db.learners.engine.population import NEW_QUALITY
from alcs_db.rules.limits import MAX_OUTCOMES

LONGEST_LIST = 128  # outcomes. Every rule's slot has room for the longest list, so this bounds the memory.


@inlined
def is_long(m: Memory, slot: int) -> bool:
    return bool(m.rules[slot].outcome_count >= m.settings.theta_outcomes)


@kernel
def has_long_list(m: Memory, slots: Slots, perception: Vector, actions: int) -> bool:
    """Whether one of these rules is the long list of this perception and these actions."""
    if m.settings.theta_outcomes > MAX_OUTCOMES:  # no list is long, so mazes are spared the search
        return False
    for slot in slots:
        if is_long(m, slot) and m.rules[slot].actions == actions and same(m.condition[slot], perception):
            return True
    return False


@kernel
def lengthen(m: Memory, slot: int) -> None:
    """Let a long list that was wrong at its own perception become what its child would be, unless it is full."""
    rule = m.rules[slot]
    decrease_quality(m, slot)
    if rule.outcome_count < LONGEST_LIST:
        add_outcome(m, slot, m.change, 1)
        summarise(m, slot)
        rule.quality = max(rule.quality, NEW_QUALITY)
        m.state.most_outcomes = max(m.state.most_outcomes, rule.outcome_count)


@kernel
def add_list(m: Memory, child: int, slots: Slots) -> None:
    """Offer a new list to a set of rules. It is dropped if they or the newborn have its perception's long list."""
    state, actions = m.state, m.rules[child].actions
    home = m.p0 if empty(m.aliased_state[child]) else m.aliased_state[child]
    if has_long_list(m, slots, home, actions) or has_long_list(m, m.newborn[: state.newborn_count], home, actions):
        release(m, child)
        return
    if is_long(m, child):
        assign(m.condition[child], home)
        assign(m.aliased_state[child], home)
    add_alp_classifier(m, child, slots)
