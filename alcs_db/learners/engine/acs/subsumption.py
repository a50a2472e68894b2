"""Subsumption: whether a child is new, or a rule of the population already stands in for it."""

from alcs_db.learners.engine.acs.effects import includes, same_effect, summarise
from alcs_db.learners.engine.bitset import ONE, field_of, overlap, same
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import release
from alcs_db.learners.engine.memory import NONE, Memory, Slots
from alcs_db.learners.engine.population import trusted


@inlined
def increase_quality(m: Memory, slot: int) -> None:
    m.rules[slot].quality += m.settings.beta * (1 - m.rules[slot].quality)


@inlined
def decrease_quality(m: Memory, slot: int) -> None:
    m.rules[slot].quality -= m.settings.beta * m.rules[slot].quality


@inlined
def equal(m: Memory, a: int, b: int) -> bool:
    """Whether two rules have the same condition, actions and effect."""
    return same(m.condition[a], m.condition[b]) and m.rules[a].actions == m.rules[b].actions and same_effect(m, a, b)


@inlined
def _contradicts(m: Memory, a: int, b: int) -> bool:
    """Whether the conditions have different symbols at some attribute."""
    first, second = m.condition[a], m.condition[b]
    for w in range(len(first)):
        word = first[w] & ~second[w]
        while word:
            if overlap(second, field_of(m, word, w)):
                return True
            word &= word - ONE
    return False


@kernel
def find_subsumer(m: Memory, child: int, slots: Slots, subsuming: bool) -> int:
    """The most general of these rules that subsumes the child, else the first that equals it, else NONE.

    As in the authors' code, a subsumer's condition need only not contradict the child's. Unless `subsuming`, only an
    equal rule is looked for.
    """
    subsumer = equal_rule = NONE
    actions = m.rules[child].actions
    most_symbols = int(m.rules[child].specified)  # that a subsumer may specify
    if m.settings.strict_subsumption:
        most_symbols -= 1
    if not subsuming:
        most_symbols = -1
    for slot in slots:
        rule = m.rules[slot]
        if rule.actions != actions:
            continue
        can_subsume = (not rule.marked) & trusted(m, rule) & (rule.specified <= most_symbols)
        if can_subsume and includes(m, slot, child) and not _contradicts(m, slot, child):
            subsumer, most_symbols = slot, rule.specified - 1
        elif equal_rule == NONE and equal(m, slot, child):
            equal_rule = slot
    return equal_rule if subsumer == NONE else subsumer


@kernel
def add_alp_classifier(m: Memory, child: int, slots: Slots) -> bool:
    """Offer a child of anticipatory learning to a set of rules, and say whether it is new.

    A new child waits among the newborn. Otherwise it is dropped, and the rule that stands in for it gains quality.
    """
    summarise(m, child)
    stand_in = find_subsumer(m, child, slots, True)
    if stand_in == NONE:
        for sibling in m.newborn[: m.state.newborn_count]:
            if equal(m, sibling, child):
                stand_in = sibling
                break
    if stand_in == NONE:
        m.newborn[m.state.newborn_count] = child
        m.state.newborn_count += 1
        return True
    increase_quality(m, stand_in)
    release(m, child)
    return False
