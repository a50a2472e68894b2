"""Where each rule comes from. A deleted rule keeps its slot for as long as another descends from it."""

from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.memory import NONE, Memory
from alcs_db.rules.history import OPERATORS

COVERING, EXPECTED_CASE, UNEXPECTED_CASE, GA, MERGER, SEQUENCE, SPECIALISATION = range(len(OPERATORS))


@inlined
def add_second_parent(m: Memory, child: int, parent: int) -> None:
    """Note the second parent's rule_id. Its slot is not held, since that would keep most rules that ever lived."""
    if parent != m.rules[child].parent:
        m.rules[child].second_parent_id = m.rules[parent].rule_id


@inlined
def record_birth(m: Memory, slot: int) -> None:
    """Give a new rule its identity, and let it hold its parent's slot."""
    rule, state = m.rules[slot], m.state
    rule.rule_id, rule.born_trial, rule.born_step, rule.parent_id = (
        state.births,
        state.trials_before + 1,
        state.time,
        NONE,
    )
    state.births += 1
    if rule.parent != NONE:
        rule.parent_id = m.rules[rule.parent].rule_id
        m.rules[rule.parent].holders += 1


@inlined
def release(m: Memory, slot: int) -> None:
    """Free a slot, such as that of a child that did not join the population."""
    m.free[m.state.free_count] = slot
    m.state.free_count += 1


@inlined
def drop_hold(m: Memory, slot: int) -> None:
    """Take one holder from a deleted rule. With none left its slot is freed, and its parent loses a holder in turn."""
    while slot != NONE:
        rule = m.rules[slot]
        rule.holders -= 1
        if rule.holders:
            return
        release(m, slot)
        slot = rule.parent
