"""What effects anticipate and include, for plain effects, distributions and outcome lists alike."""

import numpy as np

from alcs_db.learners.engine.bitset import ONE, assign, empty, field_of, overlap, same, size, take, within
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import NONE, WORD_BITS, Memory, Vector
from alcs_db.learners.engine.random import scramble

_SIGNATURE_HASH_BITS = 6  # which choose one of the 64 bits of a signature


@inlined
def find_outcome(m: Memory, slot: int, outcome: Vector) -> int:
    """The position of an outcome among the rule's, or NONE."""
    for k in range(m.rules[slot].outcome_count):
        if same(m.outcomes[slot, k], outcome):
            return k
    return NONE


@inlined
def add_outcome(m: Memory, slot: int, outcome: Vector, count: int) -> None:
    """Add to an outcome's count, and first add the outcome to the rule's list if it is new."""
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
    """The position of the outcome that anticipates p0 -> p1, or NONE."""
    if not has_distribution(m, slot):
        return find_outcome(m, slot, m.change)
    effect, uncertain = m.outcomes[slot, 0], m.uncertain[slot]
    for w in range(len(effect)):
        wrong_where_certain = (effect[w] ^ m.change[w]) & ~uncertain[w]
        outside_distribution = m.p1[w] & uncertain[w] & ~effect[w]
        if wrong_where_certain or outside_distribution:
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
            if not overlap(effect, field):
                take(effect, m.p1, field)
                take(m.condition[slot], m.p0, field)
            word &= word - ONE


@inlined
def most_counted(m: Memory, slot: int) -> int:
    """The position of the outcome with the highest count, which is the first on a tie."""
    best = 0
    for k in range(1, m.rules[slot].outcome_count):
        if m.outcome_counts[slot, k] > m.outcome_counts[slot, best]:
            best = k
    return best


@inlined
def update_signature(m: Memory, slot: int) -> None:
    """Set the bit of each outcome's hash in the rule's signature."""
    rule = m.rules[slot]
    rule.signature = 0
    for k in range(rule.outcome_count):
        digest = ONE
        for word in m.outcomes[slot, k]:
            digest = scramble(digest ^ word)
        rule.signature |= ONE << (digest >> np.uint64(WORD_BITS - _SIGNATURE_HASH_BITS))


@kernel
def summarise(m: Memory, slot: int) -> None:
    """Bring the fields that describe a rule's condition and effect up to date."""
    rule = m.rules[slot]
    rule.specified = size(m.condition[slot])
    rule.enhanced = rule.outcome_count > 1 or not empty(m.uncertain[slot])
    rule.expects_change = not empty(m.outcomes[slot, most_counted(m, slot)])
    update_signature(m, slot)


@inlined
def has_outcomes_of(m: Memory, general: int, specific: int) -> bool:
    """Whether every outcome of the specific rule is one of the general rule's."""
    if m.rules[specific].signature & ~m.rules[general].signature:
        return False
    for k in range(m.rules[specific].outcome_count):
        if find_outcome(m, general, m.outcomes[specific, k]) == NONE:
            return False
    return True


@inlined
def same_effect(m: Memory, a: int, b: int) -> bool:
    """Whether two rules have the same outcomes, whatever their order, counts and probabilities."""
    first, second = m.rules[a], m.rules[b]
    return bool(
        first.signature == second.signature and first.outcome_count == second.outcome_count
    ) and has_outcomes_of(m, a, b)


@inlined
def includes(m: Memory, general: int, specific: int) -> bool:
    """Whether the general rule's effect includes the specific rule's.

    A distribution includes its symbols but not #, and a plain symbol includes no distribution.
    """
    if not within(m.uncertain[specific], m.uncertain[general]):
        return False
    if not has_distribution(m, general):
        return has_outcomes_of(m, general, specific)
    outer, inner = m.outcomes[general, 0], m.outcomes[specific, 0]
    if not within(inner, outer):
        return False
    for attribute in range(len(m.attribute_bits)):
        if overlap(outer, m.attribute_bits[attribute]) and not overlap(inner, m.attribute_bits[attribute]):
            return False
    return True
