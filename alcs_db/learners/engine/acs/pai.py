"""BEACS's detection of the perceptual aliasing issue (PAI): telling aliased perceptions from merely noisy ones."""

from alcs_db.learners.engine.acs.effects import most_counted
from alcs_db.learners.engine.acs.epe import belongs_here
from alcs_db.learners.engine.bitset import assign, overlay, same
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.matching import match_set
from alcs_db.learners.engine.memory import NONE, Memory, Slots, Vector
from alcs_db.learners.engine.population import cubed, delete, trusted


@inlined
def _position(vectors: Vector, count: int, wanted: Vector) -> int:
    """The position of a vector among the first `count`, or NONE."""
    for position in range(count):
        if same(vectors[position], wanted):
            return position
    return NONE


@inlined
def _apply_outcome(m: Memory, reached: Vector, slot: int, outcome: int) -> None:
    """Write into `reached` the perception to which an outcome of the rule leads from p0."""
    assign(reached, m.p0)
    overlay(m, reached, m.outcomes[slot, outcome])


@kernel
def detect_pai(m: Memory, local_rules: Slots) -> None:
    """Test whether p0 is aliased, and remember the answer. Nothing is decided unless each action has a trusted rule.

    A slip has the usual result of another action. So p0 is aliased if it can lead to a perception that is no action's
    usual result. When it turns out not to be, the sequences that bridge it are deleted.
    """
    actions, state = m.settings.actions, m.state
    best_expertise, experts = m.per_action[0], m.partners
    usually_reached, reached = m.pai_scratch, m.pai_scratch[actions]
    for action in range(actions):
        best_expertise[action] = NONE
    for slot in local_rules:
        rule = m.rules[slot]
        expertise = rule.experience * cubed(rule.quality)
        if trusted(m, rule) and expertise > best_expertise[rule.first_action]:
            best_expertise[rule.first_action], experts[rule.first_action] = expertise, slot
    for action in range(actions):
        if best_expertise[action] == NONE:
            return
        _apply_outcome(m, usually_reached[action], experts[action], most_counted(m, experts[action]))

    aliased = False
    for action in range(actions):
        for outcome in range(m.rules[experts[action]].outcome_count):
            _apply_outcome(m, reached, experts[action], outcome)
            if not same(reached, m.p0) and _position(usually_reached, actions, reached) == NONE:
                aliased = True

    position = _position(m.aliased_perceptions, state.aliased_count, m.p0)
    if aliased and position == NONE:
        assign(m.aliased_perceptions[state.aliased_count], m.p0)
        state.aliased_count += 1
    elif not aliased and position != NONE:
        state.aliased_count -= 1
        assign(m.aliased_perceptions[position], m.aliased_perceptions[state.aliased_count])
        for slot in m.by_age[: state.by_age_count]:
            if m.rules[slot].alive and same(m.pai_state[slot], m.p0):
                delete(m, slot)


@kernel
def suffers_pai(m: Memory) -> bool:
    """Whether p0 is known to be aliased. It is tested anew when its rules have waited theta_bseq steps on average."""
    state = m.state
    count = numerosity = waited = 0
    for slot in match_set(m, state.chosen_row):
        rule = m.rules[slot]
        if rule.length == 1 and belongs_here(m, slot) and (not rule.marked or same(m.mark[slot], m.p0)):
            m.picked[count] = slot
            count += 1
            numerosity += rule.numerosity
            waited += rule.numerosity * (state.time - rule.t_bseq)
    if count and waited / numerosity > m.settings.theta_bseq:
        for slot in m.picked[:count]:
            m.rules[slot].t_bseq = state.time
        detect_pai(m, m.picked[:count])
    return _position(m.aliased_perceptions, state.aliased_count, m.p0) != NONE
