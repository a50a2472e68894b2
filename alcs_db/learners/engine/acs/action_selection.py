"""Action selection. A choice is a slot, or `bare(action)` for an action with no rule."""

import numpy as np

from alcs_db.learners.engine.acs.reinforcement import BARRED, fitness
from alcs_db.learners.engine.memory import Memory, Slots
from alcs_db.learners.engine.native import inlined, kernel
from alcs_db.learners.engine.population import allowed_part, match_set
from alcs_db.learners.engine.random import below, uniform


@inlined
def bare(action: int) -> int:
    """Its own inverse: it also gives the action of a bare choice."""
    return -1 - action


@inlined
def _random(m: Memory, matching: Slots) -> int:
    drawn = below(m, len(matching) + m.state.allowed)
    return int(matching[drawn]) if drawn < len(matching) else bare(m.allowed[drawn - len(matching)])


@inlined
def choose_best_action(m: Memory, matching: Slots) -> int:
    best, highest, everyone = -1, -np.inf, m.settings.consider_all
    for slot in matching:
        rule = m.rules[slot]
        score = fitness(m, rule) + BARRED[int(rule.expects_change | everyone)]
        if score > highest:
            best, highest = slot, score
    return best if best >= 0 else _random(m, matching)


@inlined
def knowledge_array_bias(m: Memory, matching: Slots) -> int:
    quality, numerosity = m.per_action[0], m.per_action[1]
    for action in range(len(quality)):
        quality[action] = numerosity[action] = 0
    for slot in matching:
        rule = m.rules[slot]
        quality[rule.first_action] += rule.quality * rule.numerosity
        numerosity[rule.first_action] += rule.numerosity
    worst = m.allowed[0]
    for action in m.allowed[: m.state.allowed]:
        if numerosity[action] == 0:
            return _random(m, matching)
        quality[action] /= numerosity[action]
        if quality[action] < quality[worst]:
            worst = action
    found = 0
    for slot in matching:
        m.picked[found] = slot
        found += m.rules[slot].first_action == worst
    return int(m.picked[below(m, found)])


@inlined
def action_delay_bias(m: Memory, matching: Slots) -> int:
    has_rule = m.per_action[0]
    for action in range(len(has_rule)):
        has_rule[action] = 0
    oldest, earliest = -1, np.iinfo(np.int64).max
    for slot in matching:
        rule = m.rules[slot]
        has_rule[rule.first_action] = 1
        if rule.t_alp < earliest:
            oldest, earliest = slot, rule.t_alp
    for action in m.allowed[: m.state.allowed]:
        if not has_rule[action]:
            return bare(action)
    return oldest


@kernel
def choose_action(m: Memory, row: int) -> int:
    matching = match_set(m, allowed_part(m, row))
    if uniform(m) >= m.settings.epsilon:
        return choose_best_action(m, matching)
    drawn = uniform(m)
    if drawn < 0.5:
        return _random(m, matching)
    return knowledge_array_bias(m, matching) if drawn < 0.75 else action_delay_bias(m, matching)
