"""BEACS's detection of the perceptual aliasing issue (PAI): telling aliased perceptions from merely noisy ones."""

from alcs_db.learners.engine.acs.effects import most_counted
from alcs_db.learners.engine.acs.epe import belongs_here
from alcs_db.learners.engine.bitset import assign, overlay, same
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.matching import match_set
from alcs_db.learners.engine.memory import NONE, Memory, Slots, Vector
from alcs_db.learners.engine.population import cubed, delete, trusted


@inlined
def _position(vectors: Vector, used: int, wanted: Vector) -> int:
    for at in range(used):
        if same(vectors[at], wanted):
            return at
    return NONE


@inlined
def _result(m: Memory, into: Vector, slot: int, outcome: int) -> None:
    assign(into, m.p0)
    overlay(m, into, m.outcomes[slot, outcome])


@kernel
def detect_pai(m: Memory, local: Slots) -> None:
    """p0 is aliased if it leads somewhere that is no action's usual result: slipping never does."""
    actions, state = m.settings.actions, m.state
    weight, expert = m.per_action[0], m.partners
    for action in range(actions):
        weight[action] = -1
    for slot in local:
        rule = m.rules[slot]
        expertise = rule.experience * cubed(rule.quality)
        if trusted(m, rule) and expertise > weight[rule.first_action]:
            weight[rule.first_action], expert[rule.first_action] = expertise, slot
    for action in range(actions):
        if weight[action] < 0:
            return
        _result(m, m.pai_scratch[action], expert[action], most_counted(m, expert[action]))

    aliased, reached = False, m.pai_scratch[actions]
    for action in range(actions):
        for outcome in range(m.rules[expert[action]].outcome_count):
            _result(m, reached, expert[action], outcome)
            aliased |= not same(reached, m.p0) and _position(m.pai_scratch, actions, reached) == NONE

    at = _position(m.aliased_perceptions, state.aliased_count, m.p0)
    if aliased and at == NONE:
        assign(m.aliased_perceptions[state.aliased_count], m.p0)
        state.aliased_count += 1
    elif not aliased and at != NONE:
        state.aliased_count -= 1
        assign(m.aliased_perceptions[at], m.aliased_perceptions[state.aliased_count])
        for slot in m.by_age[: state.by_age_count]:
            if m.rules[slot].alive and same(m.pai_state[slot], m.p0):
                delete(m, slot)


@kernel
def suffers_pai(m: Memory) -> bool:
    """Whether p0 is known to be aliased. It is tested anew every theta_bseq steps."""
    state = m.state
    found = weight = waited = 0
    for slot in match_set(m, state.chosen_row):
        rule = m.rules[slot]
        if rule.length == 1 and belongs_here(m, slot) and (not rule.marked or same(m.mark[slot], m.p0)):
            m.picked[found] = slot
            found += 1
            weight += rule.numerosity
            waited += rule.numerosity * (state.time - rule.t_bseq)
    if found and waited / weight > m.settings.theta_bseq:
        for slot in m.picked[:found]:
            m.rules[slot].t_bseq = state.time
        detect_pai(m, m.picked[:found])
    return _position(m.aliased_perceptions, state.aliased_count, m.p0) != NONE
