"""Behavioural sequences, which carry a rule across an aliased perception. BACS and BEACS each build their own."""

from alcs_db.learners.engine.acs.subsumption import add_alp_classifier, decrease_quality
from alcs_db.learners.engine.bitset import assign, overlay, remove, same, take_attributes
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import SEQUENCE, add_second_parent
from alcs_db.learners.engine.matching import match_set
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.population import NEW_QUALITY, action_set, bucket_of, new_child


@inlined
def can_follow_previous(m: Memory, slot: int) -> bool:
    """Whether a sequence may be built from the previous rule and this one."""
    if m.state.previous_rule == NONE:
        return False
    previous, rule = m.rules[m.state.previous_rule], m.rules[slot]
    fits = previous.length + rule.length <= m.settings.max_sequence
    return bool(fits and previous.expects_change and rule.expects_change and not previous.marked)


@inlined
def new_sequence(m: Memory, slot: int) -> int:
    """The slot of a new rule with the previous rule's condition, and its actions followed by this rule's."""
    child = new_child(m, m.state.previous_rule, SEQUENCE)
    add_second_parent(m, child, slot)
    sequence = m.rules[child]
    sequence.actions += m.rules[slot].actions * m.digit_value[sequence.length]
    sequence.length += m.rules[slot].length
    return child


@kernel
def add_bacs_sequence(m: Memory, slot: int) -> None:
    """Offer the whole population a sequence whose effect is this rule's, laid over the previous rule's."""
    previous = m.state.previous_rule
    child = new_sequence(m, slot)
    m.rules[child].quality = max(m.rules[previous].quality, NEW_QUALITY)
    effect = m.outcomes[child, 0]
    assign(effect, m.outcomes[previous, 0])
    overlay(m, effect, m.outcomes[slot, 0])
    remove(effect, m.condition[child])
    add_alp_classifier(m, child, bucket_of(m, child))


@kernel
def penalise_loop(m: Memory) -> None:
    """Lower the quality of A if a sequence, past its first action, has come to a perception where it has been."""
    actions_run = m.state.actions_run
    assign(m.sequence_path[0], m.p0)
    assign(m.sequence_path[actions_run], m.p1)
    if actions_run <= 1:
        return
    for earlier in range(actions_run):
        if same(m.sequence_path[earlier], m.p1):
            for slot in action_set(m):
                decrease_quality(m, slot)
            return


@inlined
def note_witness(m: Memory, slot: int, aliased: bool) -> None:
    """List a rule that is right at p0 as a witness, if it has been wrong there too or was enhanced there."""
    if aliased or (m.rules[slot].enhanced and same(m.aliased_state[slot], m.p0)):
        m.witnesses[m.state.witness_count] = slot
        m.state.witness_count += 1


@inlined
def _expect_changes_of(m: Memory, effect: Vector, source: int) -> None:
    """Give an effect p1's symbol wherever the source's first outcome has any symbol, or any outcome has that one."""
    take_attributes(m, effect, m.p1, m.outcomes[source, 0], effect)
    for k in range(m.rules[source].outcome_count):
        for w in range(len(effect)):
            effect[w] |= m.outcomes[source, k][w] & m.p1[w]


@kernel
def add_beacs_sequences(m: Memory) -> None:
    """For each witness, offer a sequence to the match set of the previous rule's decision."""
    state = m.state
    for witness in m.witnesses[: state.witness_count]:
        if can_follow_previous(m, witness):
            child = new_sequence(m, witness)
            m.rules[child].reward, m.rules[child].reward_b = m.rules[witness].reward, m.rules[witness].reward_b
            assign(m.pai_state[child], m.p0)
            _expect_changes_of(m, m.outcomes[child, 0], state.previous_rule)
            _expect_changes_of(m, m.outcomes[child, 0], witness)
            remove(m.outcomes[child, 0], m.condition[child])
            add_alp_classifier(m, child, match_set(m, state.previous_row))
