"""Anticipatory learning: each rule of A is checked against p0 -> p1, and improved on."""

from alcs_db.learners.engine import aliasing, bridges, distributions, outcome_lists
from alcs_db.learners.engine.chance import below
from alcs_db.learners.engine.effects import anticipated, has_distribution
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.native import inlined, kernel
from alcs_db.learners.engine.offering import offer, punish_quality, reward_quality
from alcs_db.learners.engine.rewards import inherit_reward
from alcs_db.learners.engine.rulebook import copy_rule, delete, insert_acting, kin_of, members, new_rule
from alcs_db.learners.engine.vectors import ONE, add, empty, field_of, meet, same, take, take_where, within


@inlined
def _specialise(m: Memory, slot: int) -> None:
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


@kernel
def _child_apart_from_mark(m: Memory, slot: int, here: Vector) -> int:
    """A copy whose condition tells `here` from where the rule was wrong, if its mark allows."""
    mark, unseen = m.mark[slot], 0
    for attribute in range(len(m.field)):
        field = m.field[attribute]
        seen = marked = False
        for w in range(len(mark)):
            marked |= (mark[w] & field[w]) != 0
            seen |= (mark[w] & field[w] & here[w]) != 0
        m.differing[unseen] = attribute
        unseen += marked & (not seen)
    if unseen == 0 and within(mark, here):
        return NONE
    child = copy_rule(m, slot)
    if unseen:
        take(m.condition[child], here, m.field[m.differing[below(m, unseen)]])
    else:
        take_where(m, m.condition[child], here, mark, here)
    return child


@inlined
def _was_right(m: Memory, slot: int, outcome: int) -> int:
    """Learn from a correct anticipation, and give the child if there is one."""
    rule, settings = m.rules[slot], m.settings
    aliased = rule.marked and same(m.mark[slot], m.p0)
    here = m.p0
    if settings.outcome_lists:
        outcome_lists.note_success(m, slot, outcome, aliased)
        if rule.enhanced and not empty(m.aliased_state[slot]):
            here = m.aliased_state[slot]
    elif settings.distributions:
        rule.enhanceable |= aliased
        if rule.enhanced:
            distributions.note_success(m, slot)
    elif settings.bridges and aliased and rule.length == 1 and bridges.can_follow_previous(m, slot):
        bridges.offer_bridge(m, slot)
        return NONE
    child = _child_apart_from_mark(m, slot, here) if rule.marked and not same(m.mark[slot], here) else NONE
    if child == NONE:
        reward_quality(m, slot)
    return child


@inlined
def _was_wrong(m: Memory, slot: int) -> int:
    """Learn from a wrong anticipation, and give the child if there is one."""
    rule = m.rules[slot]
    punish_quality(m, slot)
    if not within(m.p0, m.mark[slot]):
        add(m.mark[slot], m.p0)
        rule.marked, rule.enhanceable = True, False
    if rule.outcomes > 1:
        return outcome_lists.corrected_child(m, slot)
    if not (has_distribution(m, slot) or within(m.outcomes[slot, 0], m.change)):
        return NONE
    child = copy_rule(m, slot)
    _specialise(m, child)
    return child


@kernel
def anticipate(m: Memory) -> None:
    settings, state = m.settings, m.state
    state.newborn = state.witnesses = 0
    went_nowhere = settings.bridges and state.length > 1 and empty(m.change)
    any_right, position = False, 0
    while position < state.action_set:
        slot = m.action_set[position]
        rule = m.rules[slot]
        rule.experience += 1
        rule.t_av += max(1 / rule.experience, settings.beta) * (state.time - rule.t_alp - rule.t_av)
        rule.t_alp = state.time
        outcome = NONE if went_nowhere else anticipated(m, slot)
        if outcome != NONE:
            any_right = True
            child = _was_right(m, slot, outcome)
        elif went_nowhere:
            punish_quality(m, slot)
            child = NONE
        else:
            child = _was_wrong(m, slot)
        if outcome == NONE and rule.quality < settings.theta_i:
            delete(m, slot)
        else:
            position += 1
        if child != NONE:
            m.rules[child].quality = max(m.rules[child].quality, 0.5)
            offer(m, child, members(m) if within(m.condition[child], m.p0) else kin_of(m, child))

    if settings.distributions:
        distributions.merge(m)
    if not any_right and state.length == 1:
        child = new_rule(m, state.actions, state.actions - 1, state.length)
        _specialise(m, child)
        if settings.inherit_reward:
            inherit_reward(m, child)
        offer(m, child, members(m))
    if settings.outcome_lists:
        outcome_lists.merge(m)
        if state.previous != NONE and state.witnesses:
            aliasing.bridge_if_aliased(m)
    for child in m.newborn[: state.newborn]:
        insert_acting(m, child)
