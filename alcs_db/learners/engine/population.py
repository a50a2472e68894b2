"""The population: making, adding and deleting rules."""

from typing import Any

from alcs_db.learners.engine.bitset import assign, clear, take, within
from alcs_db.learners.engine.compiler.kernels import inlined, inlined_view, kernel
from alcs_db.learners.engine.descent import drop_hold, record_birth
from alcs_db.learners.engine.matching import join_match_sets, leave_match_sets, rebuild_index
from alcs_db.learners.engine.memory import ACTION_BUCKETS, NONE, Memory, Slots
from alcs_db.learners.engine.slot_lists import append, withdraw

NEW_QUALITY = 0.5  # a new rule starts at this, and a child of anticipatory learning is raised to it


@inlined_view
def action_set(m: Memory) -> Slots:
    """The slots of A, oldest first."""
    return m.action_set[: m.state.action_set_size]


@inlined_view
def bucket_of(m: Memory, slot: int) -> Slots:
    """A short list that has every rule of the population with this rule's actions, among others."""
    row = m.rules[slot].actions % ACTION_BUCKETS
    slots: Slots = m.by_actions[row][: m.by_actions_sizes[row]]
    return slots


@inlined
def _keeps_buckets(m: Memory) -> bool:
    """Whether `by_actions` is kept up.

    Only these mechanisms make children that do not match p0, and so have rivals outside A. The others are spared the
    cost, which is high where there are few actions and so the buckets are long.
    """
    return bool(m.uses.bacs_sequences or m.uses.epe)


@inlined
def trusted(m: Memory, rule: Any) -> bool:
    """Whether a rule is reliable and experienced."""
    return bool((rule.quality > m.settings.theta_r) & (rule.experience > m.settings.theta_exp))


@inlined
def cubed(quality: float) -> float:
    """The third power by multiplying, since Python's `**` rounds otherwise than compiled code."""
    return quality * quality * quality


@kernel
def new_rule(m: Memory, actions: int, first_action: int, length: int, operator: int, parent: int) -> int:
    """The slot of a new all-# rule, which is not yet in the population."""
    m.state.free_count -= 1
    slot = m.free[m.state.free_count]
    rule = m.rules[slot]
    rule.actions, rule.first_action, rule.length = actions, first_action, length
    rule.quality, rule.operator, rule.parent, rule.second_parent_id = NEW_QUALITY, operator, parent, NONE
    rule.reward = rule.reward_b = rule.immediate_reward = rule.t_av = 0.0
    rule.numerosity = rule.experience = rule.outcome_count = m.outcome_counts[slot, 0] = 1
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
def new_child(m: Memory, parent: int, operator: int) -> int:
    """The slot of a new rule that has its parent's condition and actions."""
    rule = m.rules[parent]
    child = new_rule(m, rule.actions, rule.first_action, rule.length, operator, parent)
    assign(m.condition[child], m.condition[parent])
    return child


@kernel
def copy_rule(m: Memory, parent: int, operator: int) -> int:
    """The slot of a child that starts as its parent, but with p1's symbol in place of each distribution."""
    slot = new_child(m, parent, operator)
    child, source = m.rules[slot], m.rules[parent]
    child.quality, child.reward, child.reward_b = source.quality, source.reward, source.reward_b
    child.immediate_reward, child.t_av, child.outcome_count = source.immediate_reward, source.t_av, source.outcome_count
    for k in range(source.outcome_count):
        assign(m.outcomes[slot, k], m.outcomes[parent, k])
        m.outcome_counts[slot, k] = m.outcome_counts[parent, k]
    take(m.outcomes[slot, 0], m.p1, m.uncertain[parent])
    assign(m.aliased_state[slot], m.aliased_state[parent])
    assign(m.pai_state[slot], m.pai_state[parent])
    return slot


@kernel
def add_to_lists(m: Memory, slot: int) -> None:
    """Add a rule to the population and to its match sets. `summarise` must have been called on it."""
    rule, state = m.rules[slot], m.state
    rule.alive, rule.age_rank, rule.holders = True, state.by_age_count, 1
    m.by_age[state.by_age_count] = slot
    state.by_age_count += 1
    state.most_outcomes = max(state.most_outcomes, rule.outcome_count)
    if _keeps_buckets(m):
        append(m.by_actions, m.by_actions_sizes, rule.actions % ACTION_BUCKETS, slot)
    join_match_sets(m, slot)


@inlined
def insert(m: Memory, slot: int) -> None:
    """Add a newborn rule to the population."""
    record_birth(m, slot)
    add_to_lists(m, slot)


@inlined
def insert_in_action_set(m: Memory, slot: int) -> None:
    """Add a newborn rule to the population, and to A if it matches p0 and has A's actions."""
    insert(m, slot)
    if m.rules[slot].actions == m.state.actions and within(m.condition[slot], m.p0):
        m.action_set[m.state.action_set_size] = slot
        m.state.action_set_size += 1


@kernel
def delete(m: Memory, slot: int) -> None:
    """Take a rule out of every set. It stays readable until `sweep` frees its slot."""
    state = m.state
    m.rules[slot].alive = False
    state.deleted_count += 1
    state.action_set_size = withdraw(action_set(m), slot)
    if _keeps_buckets(m):
        m.by_actions_sizes[m.rules[slot].actions % ACTION_BUCKETS] = withdraw(bucket_of(m, slot), slot)
    leave_match_sets(m, slot)


@kernel
def sweep(m: Memory) -> None:
    """Take the deleted rules out of `by_age`, except the last two chosen, from which a sequence may yet be built."""
    state, kept = m.state, 0
    for slot in m.by_age[: state.by_age_count]:
        if m.rules[slot].alive or slot == state.chosen_rule or slot == state.previous_rule:
            m.by_age[kept] = slot
            kept += 1
        else:
            drop_hold(m, slot)
            state.deleted_count -= 1
    state.by_age_count = kept
    rebuild_index(m)
