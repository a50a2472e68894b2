"""The anticipatory learning process (ALP): each rule of A is checked against p0 -> p1, and improved on."""

from alcs_db.learners.engine.acs import behavioural_sequences, epe, long_lists, pai, pep
from alcs_db.learners.engine.acs.covering import cover_triple
from alcs_db.learners.engine.acs.crowding import thin_action_set
from alcs_db.learners.engine.acs.effects import anticipated, has_distribution, specialise
from alcs_db.learners.engine.acs.subsumption import add_alp_classifier, decrease_quality, increase_quality
from alcs_db.learners.engine.acs.u_max import limit_specificity
from alcs_db.learners.engine.bitset import add, empty, same, size, take, take_attributes, within
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import EXPECTED_CASE, UNEXPECTED_CASE
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.population import (
    NEW_QUALITY,
    action_set,
    bucket_of,
    copy_rule,
    delete,
    insert_in_action_set,
)
from alcs_db.learners.engine.random import below


@kernel
def specialise_by_mark(m: Memory, slot: int, perception: Vector) -> int:
    """A copy whose condition tells a perception from those where the rule was wrong, or NONE if the mark cannot.

    The copy takes one random symbol of the perception that the mark lacks. If the mark lacks none, it takes the
    perception's symbol wherever the mark has several.
    """
    mark, differing_count = m.mark[slot], 0
    for attribute in range(len(m.attribute_bits)):
        field = m.attribute_bits[attribute]
        marked = marked_with_symbol = False
        for w in range(len(mark)):
            marked |= (mark[w] & field[w]) != 0
            marked_with_symbol |= (mark[w] & field[w] & perception[w]) != 0
        m.differing[differing_count] = attribute
        differing_count += marked & (not marked_with_symbol)
    if differing_count == 0 and within(mark, perception):
        return NONE
    child = copy_rule(m, slot, EXPECTED_CASE)
    if differing_count:
        take(m.condition[child], perception, m.attribute_bits[m.differing[below(m, differing_count)]])
    else:
        take_attributes(m, m.condition[child], perception, mark, perception)
    return child


@inlined
def expected_case(m: Memory, slot: int, outcome: int) -> int:
    """Learn from a correct anticipation by this `outcome` of the rule, and give the child, or NONE."""
    rule, settings = m.rules[slot], m.settings
    aliased = rule.marked and same(m.mark[slot], m.p0)  # it has been right and wrong at p0, and wrong nowhere else
    perception = m.p0  # which the mark is compared with
    if m.uses.behavioural_sequences:
        behavioural_sequences.note_witness(m, slot, aliased)
    if m.uses.epe:
        epe.note_success(m, slot, outcome, aliased)
        if rule.enhanced and not empty(m.aliased_state[slot]):
            perception = m.aliased_state[slot]
    elif m.uses.pep:
        rule.enhanceable |= aliased
        if rule.enhanced:
            pep.note_success(m, slot)
    elif m.uses.bacs_sequences and aliased and rule.length == 1 and behavioural_sequences.can_follow_previous(m, slot):
        behavioural_sequences.add_bacs_sequence(m, slot)
        return NONE
    child = specialise_by_mark(m, slot, perception) if rule.marked and not same(m.mark[slot], perception) else NONE
    if child == NONE:
        increase_quality(m, slot)
    elif size(m.condition[child]) > settings.u_max:
        limit_specificity(m, slot, child)
    return child


@inlined
def unexpected_case(m: Memory, slot: int) -> int:
    """Learn from a wrong anticipation, and give the child, or NONE."""
    rule = m.rules[slot]
    if m.uses.epe and long_lists.is_long(m, slot) and epe.belongs_here(m, slot):
        long_lists.lengthen(m, slot)
        return NONE
    decrease_quality(m, slot)
    if not within(m.p0, m.mark[slot]):
        add(m.mark[slot], m.p0)
        rule.marked, rule.enhanceable = True, False
    if m.uses.epe and rule.outcome_count > 1:
        return epe.corrected_child(m, slot)
    if not (has_distribution(m, slot) or within(m.outcomes[slot, 0], m.change)):
        return NONE
    child = copy_rule(m, slot, UNEXPECTED_CASE)
    specialise(m, child)
    return child


@inlined
def update_application_average(m: Memory, slot: int) -> None:
    """Move t_av, the mean time between two tests of the rule, toward the time since the last."""
    rule = m.rules[slot]
    rule.t_av += max(1 / rule.experience, m.settings.beta) * (m.state.time - rule.t_alp - rule.t_av)
    rule.t_alp = m.state.time


@kernel
def apply_alp(m: Memory) -> None:
    """Test each rule of A, and then cover, merge and build sequences. New rules join the population at the end."""
    settings, state = m.settings, m.state
    state.newborn_count = state.witness_count = 0
    went_nowhere = m.uses.bacs_sequences and state.length > 1 and empty(m.change)
    any_right, position = False, 0
    while position < state.action_set_size:  # deleting a rule moves the next one to its position
        slot = m.action_set[position]
        rule = m.rules[slot]
        rule.experience += 1
        update_application_average(m, slot)
        outcome = NONE if went_nowhere else anticipated(m, slot)
        if outcome != NONE:
            any_right = True
            child = expected_case(m, slot, outcome)
        elif went_nowhere:
            decrease_quality(m, slot)
            child = NONE
        else:
            child = unexpected_case(m, slot)
        if outcome == NONE and rule.quality < settings.theta_i:
            delete(m, slot)
        else:
            position += 1
        if child != NONE:
            m.rules[child].quality = max(m.rules[child].quality, NEW_QUALITY)
            rivals = action_set(m) if within(m.condition[child], m.p0) else bucket_of(m, child)
            if m.uses.epe and m.rules[child].outcome_count > 1:
                long_lists.add_list(m, child, rivals)
            else:
                add_alp_classifier(m, child, rivals)

    if m.uses.pep:
        pep.merge(m)
    if not any_right and state.length == 1:
        cover_triple(m)
    if m.uses.epe:
        epe.merge(m)
    witnessed = m.uses.behavioural_sequences and state.witness_count and state.previous_rule != NONE
    if witnessed and (not m.settings.pai_detection or pai.suffers_pai(m)):
        behavioural_sequences.add_beacs_sequences(m)
    for child in m.newborn[: state.newborn_count]:
        insert_in_action_set(m, child)
    thin_action_set(m)
