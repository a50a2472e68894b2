"""The population: making, adding and deleting rules, and finding those that match."""

from typing import Any

from alcs_db.learners.engine.bitset import assign, clear, same, take, within
from alcs_db.learners.engine.memory import ALLOWED_LIST, KIN_LISTS, Memory, Slots, Vector
from alcs_db.learners.engine.native import inlined, kernel, pasted


@pasted
def members(m: Memory) -> Slots:
    """The action set."""
    return m.action_set[: m.state.action_set]


@pasted
def match_set(m: Memory, row: int) -> Slots:
    slots: Slots = m.matching[row][: m.match_sizes[row]]
    return slots


@pasted
def kin_of(m: Memory, slot: int) -> Slots:
    """A short list that holds every rule of the population with this rule's actions."""
    row = m.rules[slot].actions % KIN_LISTS
    slots: Slots = m.kin[row][: m.kin_sizes[row]]
    return slots


@inlined
def trusted(m: Memory, rule: Any) -> bool:
    """Reliable and experienced."""
    return bool((rule.quality > m.settings.theta_r) & (rule.experience > m.settings.theta_exp))


@inlined
def cubed(quality: float) -> float:
    """Python's `**` would round otherwise than compiled code."""
    return quality * quality * quality


@kernel
def new_rule(m: Memory, actions: int, first_action: int, length: int) -> int:
    """An all-# rule in a slot of its own, not yet in the population."""
    m.state.free -= 1
    slot = m.free[m.state.free]
    rule = m.rules[slot]
    rule.actions, rule.first_action, rule.length = actions, first_action, length
    rule.quality = 0.5
    rule.reward = rule.reward_b = rule.immediate_reward = rule.t_av = 0.0
    rule.numerosity = rule.experience = rule.outcomes = m.counts[slot, 0] = 1
    rule.t_alp = rule.t_ga = rule.t_bseq = m.state.time
    rule.marked = rule.enhanceable = rule.enhanced = False
    clear(m.condition[slot])
    clear(m.outcomes[slot, 0])
    clear(m.mark[slot])
    clear(m.uncertain[slot])
    clear(m.aliased_state[slot])
    clear(m.pai_state[slot])
    return int(slot)


@inlined
def new_sibling(m: Memory, slot: int) -> int:
    """A new rule with another's condition and actions."""
    rule = m.rules[slot]
    sibling = new_rule(m, rule.actions, rule.first_action, rule.length)
    assign(m.condition[sibling], m.condition[slot])
    return sibling


@kernel
def copy_rule(m: Memory, parent: int) -> int:
    """A child that starts as its parent, with p1's symbol in place of each distribution."""
    slot = new_sibling(m, parent)
    child, source = m.rules[slot], m.rules[parent]
    child.quality, child.reward, child.reward_b = source.quality, source.reward, source.reward_b
    child.immediate_reward, child.t_av, child.outcomes = source.immediate_reward, source.t_av, source.outcomes
    for k in range(source.outcomes):
        assign(m.outcomes[slot, k], m.outcomes[parent, k])
        m.counts[slot, k] = m.counts[parent, k]
    take(m.outcomes[slot, 0], m.p1, m.uncertain[parent])
    assign(m.aliased_state[slot], m.aliased_state[parent])
    assign(m.pai_state[slot], m.pai_state[parent])
    return slot


@inlined
def release(m: Memory, slot: int) -> None:
    m.free[m.state.free] = slot
    m.state.free += 1


@inlined
def _append(lists: Slots, sizes: Any, row: int, slot: int) -> None:
    lists[row, sizes[row]] = slot
    sizes[row] += 1


@kernel
def insert(m: Memory, slot: int) -> None:
    """Add a summarised rule to the population and to the match sets that it belongs in."""
    rule, state = m.rules[slot], m.state
    rule.alive = True
    m.by_age[state.by_age] = slot
    state.by_age += 1
    state.most_outcomes = max(state.most_outcomes, rule.outcomes)
    _append(m.kin, m.kin_sizes, rule.actions % KIN_LISTS, slot)
    for row in range(state.match_lists):
        if within(m.condition[slot], m.matched[row]):
            _append(m.matching, m.match_sizes, row, slot)


@inlined
def insert_acting(m: Memory, slot: int) -> None:
    """Add a rule to the population, and to A if it matches p0 and has A's actions."""
    insert(m, slot)
    if m.rules[slot].actions == m.state.actions and within(m.condition[slot], m.p0):
        m.action_set[m.state.action_set] = slot
        m.state.action_set += 1


@inlined
def _withdraw(slots: Slots, slot: int) -> int:
    """Close the gap that a slot leaves, and give the new length. Most deleted rules are young."""
    at = len(slots) - 1
    while at >= 0 and slots[at] != slot:
        at -= 1
    if at < 0:
        return len(slots)
    later = slots[at:]
    for position in range(len(later) - 1):
        later[position] = later[position + 1]
    return len(slots) - 1


@kernel
def delete(m: Memory, slot: int) -> None:
    """Take a rule out of every set. It stays readable until `sweep` frees its slot."""
    state = m.state
    m.rules[slot].alive = False
    state.dead += 1
    state.action_set = _withdraw(members(m), slot)
    m.kin_sizes[m.rules[slot].actions % KIN_LISTS] = _withdraw(kin_of(m, slot), slot)
    for row in range(state.match_lists):
        if within(m.condition[slot], m.matched[row]):
            m.match_sizes[row] = _withdraw(match_set(m, row), slot)


@kernel
def sweep(m: Memory) -> None:
    """Free the slots of deleted rules, but for the two that a sequence may yet be built from."""
    state, kept = m.state, 0
    for slot in m.by_age[: state.by_age]:
        if m.rules[slot].alive or slot == state.chosen or slot == state.previous:
            m.by_age[kept] = slot
            kept += 1
        else:
            release(m, slot)
            state.dead -= 1
    state.by_age = kept


@kernel
def form_match_set(m: Memory, perception: Vector) -> int:
    """The row of `matching` for a perception. A new one takes the place of the least recently used."""
    state = m.state
    state.lookups += 1
    for row in range(state.match_lists):
        if same(m.matched[row], perception):
            m.last_lookup[row] = state.lookups
            return row
    row = state.match_lists
    if row < len(m.matched):
        state.match_lists += 1
    else:
        row = 0
        for other in range(len(m.matched)):
            if m.last_lookup[other] < m.last_lookup[row]:
                row = other
    assign(m.matched[row], perception)
    m.last_lookup[row], m.match_sizes[row] = state.lookups, 0
    for slot in m.by_age[: state.by_age]:
        if within(m.condition[slot], perception) and m.rules[slot].alive:
            _append(m.matching, m.match_sizes, row, slot)
    return row


@kernel
def allowed_part(m: Memory, row: int) -> int:
    """The row of `matching` with those rules of p1's match set whose first action can be taken."""
    if not m.settings.masked:
        return row
    m.match_sizes[ALLOWED_LIST] = 0
    for slot in match_set(m, row):
        if m.is_allowed[m.rules[slot].first_action]:
            _append(m.matching, m.match_sizes, ALLOWED_LIST, slot)
    return ALLOWED_LIST


@kernel
def form_action_set(m: Memory) -> None:
    """A becomes the rules that match p0 and have the actions under way."""
    found, actions = 0, m.state.actions
    for slot in match_set(m, m.state.chosen_list):
        m.action_set[found] = slot
        found += m.rules[slot].actions == actions
    m.state.action_set = found
