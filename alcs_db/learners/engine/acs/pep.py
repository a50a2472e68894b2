"""PEPACS's probability-enhanced predictions (PEP): effects with a distribution at some attributes."""

from alcs_db.learners.engine.acs.subsumption import add_alp_classifier, equal
from alcs_db.learners.engine.bitset import ONE, add, lowest_bit, overlap, overlay, same
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import MERGER, add_second_parent
from alcs_db.learners.engine.memory import Memory, Vector
from alcs_db.learners.engine.population import NEW_QUALITY, action_set, new_child
from alcs_db.learners.engine.random import below


@inlined
def _total(m: Memory, slot: int, field: Vector) -> float:
    """The sum of the probabilities in the distribution at this field."""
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
    """Move each distribution of a rule that was right toward p1's symbol."""
    for w in range(len(m.p1)):
        word = m.p1[w] & m.uncertain[slot][w]
        while word:
            bit = lowest_bit(word, w)
            m.probabilities[slot, bit] += m.settings.beta_pep * (1 - m.probabilities[slot, bit])
            _normalise(m, slot, m.attribute_bits[m.attribute_of[bit]])
            word &= word - ONE


@inlined
def _add_probabilities(m: Memory, merger: int, source: int, field: Vector, plain_weight: float) -> int:
    """Add one attribute of the source's effect to the merger's distribution, and give the number of its symbols.

    A plain symbol, or p0's symbol in place of #, is added with `plain_weight`.
    """
    symbols = m.outcomes[source, 0] if overlap(m.outcomes[source, 0], field) else m.p0
    is_distribution, symbol_count = overlap(m.uncertain[source], field), 0
    for w in range(len(field)):
        word = symbols[w] & field[w]
        while word:
            bit = lowest_bit(word, w)
            m.probabilities[merger, bit] += m.probabilities[source, bit] if is_distribution else plain_weight
            symbol_count += 1
            word &= word - ONE
    return symbol_count


@kernel
def _add_merger(m: Memory, first: int, second: int) -> None:
    """Offer A a new rule with a distribution, even of one symbol, wherever either effect is not #."""
    merger = new_child(m, first, MERGER)
    m.rules[merger].quality = max((m.rules[first].quality + m.rules[second].quality) / 2, NEW_QUALITY)
    m.rules[merger].reward = (m.rules[first].reward + m.rules[second].reward) / 2
    overlay(m, m.condition[merger], m.condition[second])
    effect, first_effect, second_effect = m.outcomes[merger, 0], m.outcomes[first, 0], m.outcomes[second, 0]
    for attribute in range(len(m.attribute_bits)):
        field = m.attribute_bits[attribute]
        in_first, in_second = overlap(first_effect, field), overlap(second_effect, field)
        if in_first | in_second:
            add(m.uncertain[merger], field)
            for w in range(len(field)):
                symbols = first_effect[w] | second_effect[w]
                if not (in_first & in_second):  # the other has #, which is read as p0's symbol
                    symbols |= m.p0[w]
                effect[w] |= symbols & field[w]
    # Most mergers are known already, so the probabilities wait until this one is symbol_count to be new.
    if add_alp_classifier(m, merger, action_set(m)):
        add_second_parent(m, merger, second)
        for bit in range(m.probabilities.shape[1]):
            m.probabilities[merger, bit] = 0
        for attribute in range(len(m.attribute_bits)):
            field = m.attribute_bits[attribute]
            if overlap(m.uncertain[merger], field):
                symbols_so_far = _add_probabilities(m, merger, first, field, 1.0)
                _add_probabilities(m, merger, second, field, 1 / symbols_so_far)
                _normalise(m, merger, field)


@kernel
def merge(m: Memory) -> None:
    """Merge each enhanceable rule of A with a random other one that has the same mark."""
    enhanceable_count = 0
    for slot in action_set(m):
        m.picked[enhanceable_count] = slot
        enhanceable_count += m.rules[slot].enhanceable
    for first in m.picked[:enhanceable_count]:
        partner_count = 0
        for second in m.picked[:enhanceable_count]:
            if same(m.mark[first], m.mark[second]) and not equal(m, first, second):
                m.partners[partner_count] = second
                partner_count += 1
        if partner_count:
            _add_merger(m, first, m.partners[below(m, partner_count)])
