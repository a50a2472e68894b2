"""PEPACS's probability-enhanced predictions (PEP): effects with a distribution at some attributes."""

from alcs_db.learners.engine.acs.subsumption import add_alp_classifier, equal
from alcs_db.learners.engine.bitset import ONE, add, lowest_bit, meet, overlay, same
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import MERGER, add_second_parent
from alcs_db.learners.engine.memory import Memory, Vector
from alcs_db.learners.engine.population import action_set, new_child
from alcs_db.learners.engine.random import below


@inlined
def _total(m: Memory, slot: int, field: Vector) -> float:
    total = 0.0
    for w in range(len(field)):
        word = m.outcomes[slot, 0][w] & field[w]
        while word:
            total += m.probabilities[slot, lowest_bit(word, w)]
            word &= word - ONE
    return total


@inlined
def _normalise(m: Memory, slot: int, field: Vector) -> None:
    total = _total(m, slot, field)
    for w in range(len(field)):
        word = m.outcomes[slot, 0][w] & field[w]
        while word:
            m.probabilities[slot, lowest_bit(word, w)] /= total
            word &= word - ONE


@kernel
def note_success(m: Memory, slot: int) -> None:
    for w in range(len(m.p1)):
        word = m.p1[w] & m.uncertain[slot][w]
        while word:
            bit = lowest_bit(word, w)
            m.probabilities[slot, bit] += m.settings.beta_pep * (1 - m.probabilities[slot, bit])
            _normalise(m, slot, m.attribute_bits[m.attribute_of[bit]])
            word &= word - ONE


@inlined
def _add_chances(m: Memory, merger: int, source: int, field: Vector, plain_weight: float) -> int:
    """Add one attribute of an effect, reading # as p0's symbol. Give the number of its symbols."""
    symbols = m.outcomes[source, 0] if meet(m.outcomes[source, 0], field) else m.p0
    drawn, found = meet(m.uncertain[source], field), 0
    for w in range(len(field)):
        word = symbols[w] & field[w]
        while word:
            bit = lowest_bit(word, w)
            m.probabilities[merger, bit] += m.probabilities[source, bit] if drawn else plain_weight
            found += 1
            word &= word - ONE
    return found


@kernel
def _add_merger(m: Memory, first: int, second: int) -> None:
    merger = new_child(m, first, MERGER)
    m.rules[merger].quality = max((m.rules[first].quality + m.rules[second].quality) / 2, 0.5)
    m.rules[merger].reward = (m.rules[first].reward + m.rules[second].reward) / 2
    overlay(m, m.condition[merger], m.condition[second])
    effect, a, b = m.outcomes[merger, 0], m.outcomes[first, 0], m.outcomes[second, 0]
    for attribute in range(len(m.attribute_bits)):
        field = m.attribute_bits[attribute]
        in_first, in_second = meet(a, field), meet(b, field)
        if in_first | in_second:
            add(m.uncertain[merger], field)
            for w in range(len(field)):
                effect[w] |= field[w] & (a[w] | b[w] if in_first & in_second else a[w] | b[w] | m.p0[w])
    # Most mergers are known already, so the probabilities wait until this one is found to be new.
    if add_alp_classifier(m, merger, action_set(m)):
        add_second_parent(m, merger, second)
        for bit in range(m.probabilities.shape[1]):
            m.probabilities[merger, bit] = 0
        for attribute in range(len(m.attribute_bits)):
            field = m.attribute_bits[attribute]
            if meet(m.uncertain[merger], field):
                so_far = _add_chances(m, merger, first, field, 1.0)
                _add_chances(m, merger, second, field, 1 / so_far)
                _normalise(m, merger, field)


@kernel
def merge(m: Memory) -> None:
    """Each enhanceable rule of A merges with a random other one that has the same mark."""
    enhanceable = 0
    for slot in action_set(m):
        m.picked[enhanceable] = slot
        enhanceable += m.rules[slot].enhanceable
    for first in m.picked[:enhanceable]:
        partners = 0
        for second in m.picked[:enhanceable]:
            if same(m.mark[first], m.mark[second]) and not equal(m, first, second):
                m.partners[partners] = second
                partners += 1
        if partners:
            _add_merger(m, first, m.partners[below(m, partners)])
