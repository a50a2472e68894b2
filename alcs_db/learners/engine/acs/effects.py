"""What effects anticipate and include, for plain effects, distributions and outcome lists alike."""

import numpy as np

from alcs_db.learners.engine.bitset import ONE, assign, empty, field_of, meet, same, size, take, within
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.random import scramble


@inlined
def find_outcome(m: Memory, slot: int, outcome: Vector) -> int:
    for k in range(m.rules[slot].outcome_count):
        if same(m.outcomes[slot, k], outcome):
            return k
    return NONE


@inlined
def add_outcome(m: Memory, slot: int, outcome: Vector, count: int) -> None:
    k = find_outcome(m, slot, outcome)
    if k == NONE:
        k = m.rules[slot].outcome_count
        m.rules[slot].outcome_count += 1
        assign(m.outcomes[slot, k], outcome)
        m.outcome_counts[slot, k] = 0
    m.outcome_counts[slot, k] += count


@inlined
def has_distribution(m: Memory, slot: int) -> bool:
    return bool(m.rules[slot].enhanced and m.rules[slot].outcome_count == 1)


@inlined
def anticipated(m: Memory, slot: int) -> int:
    """Which outcome of the rule anticipates p0 -> p1, if any."""
    if not has_distribution(m, slot):
        return find_outcome(m, slot, m.change)
    effect, uncertain = m.outcomes[slot, 0], m.uncertain[slot]
    for w in range(len(effect)):
        if (effect[w] ^ m.change[w]) & ~uncertain[w] or m.p1[w] & uncertain[w] & ~effect[w]:
            return NONE
    return 0


@inlined
def specialise(m: Memory, slot: int) -> None:
    """Make the rule expect each change of p0 -> p1 for which its effect has #."""
    effect = m.outcomes[slot, 0]
    for w in range(len(effect)):
        word = m.change[w] & ~effect[w]
        while word:
            field = field_of(m, word, w)
            if not meet(effect, field):
                take(effect, m.p1, field)
                take(m.condition[slot], m.p0, field)
            word &= word - ONE


@inlined
def most_counted(m: Memory, slot: int) -> int:
    best = 0
    for k in range(1, m.rules[slot].outcome_count):
        if m.outcome_counts[slot, k] > m.outcome_counts[slot, best]:
            best = k
    return best


@inlined
def sign(m: Memory, slot: int) -> None:
    rule = m.rules[slot]
    rule.signature = 0
    for k in range(rule.outcome_count):
        digest = ONE
        for word in m.outcomes[slot, k]:
            digest = scramble(digest ^ word)
        rule.signature |= ONE << (digest >> np.uint64(58))


@kernel
def summarise(m: Memory, slot: int) -> None:
    """Bring the fields that describe a rule's condition and effect up to date."""
    rule = m.rules[slot]
    rule.specified = size(m.condition[slot])
    rule.enhanced = rule.outcome_count > 1 or not empty(m.uncertain[slot])
    rule.expects_change = not empty(m.outcomes[slot, most_counted(m, slot)])
    sign(m, slot)


@inlined
def has_outcomes_of(m: Memory, general: int, specific: int) -> bool:
    if m.rules[specific].signature & ~m.rules[general].signature:
        return False
    for k in range(m.rules[specific].outcome_count):
        if find_outcome(m, general, m.outcomes[specific, k]) == NONE:
            return False
    return True


@inlined
def same_effect(m: Memory, a: int, b: int) -> bool:
    """Counts, order and probabilities do not matter."""
    first, second = m.rules[a], m.rules[b]
    return bool(
        first.signature == second.signature and first.outcome_count == second.outcome_count
    ) and has_outcomes_of(m, a, b)


@inlined
def includes(m: Memory, general: int, specific: int) -> bool:
    if not within(m.uncertain[specific], m.uncertain[general]):
        return False
    if not has_distribution(m, general):
        return has_outcomes_of(m, general, specific)
    outer, inner = m.outcomes[general, 0], m.outcomes[specific, 0]
    if not within(inner, outer):
        return False
    for attribute in range(len(m.attribute_bits)):
        if meet(outer, m.attribute_bits[attribute]) and not meet(inner, m.attribute_bits[attribute]):
            return False
    return True
