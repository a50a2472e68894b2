"""Where each rule comes from. A deleted rule keeps its slot for as long as another descends from it."""

from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.memory import NONE, Memory
from alcs_db.rules.history import OPERATORS

COVERING, EXPECTED_CASE, UNEXPECTED_CASE, GA, MERGER, SEQUENCE, SPECIALISATION = range(len(OPERATORS))


@inlined
def add_second_parent(m: Memory, child: int, parent: int) -> None:
    """It is only named. Keeping its ancestors too would keep most rules that ever lived."""
    if parent != m.rules[child].parent:
        m.rules[child].second_parent_id = m.rules[parent].rule_id


@inlined
def record_birth(m: Memory, slot: int) -> None:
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
    m.free[m.state.free_count] = slot
    m.state.free_count += 1


@inlined
def let_go(m: Memory, slot: int) -> None:
    """Free a deleted rule's slot unless it has descendants, and so on up its line."""
    while slot != NONE:
        rule = m.rules[slot]
        rule.holders -= 1
        if rule.holders:
            return
        release(m, slot)
        slot = rule.parent
