"""Action selection. A choice is a slot, or `bare(action)` for an action with no rule."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.acs.reinforcement import BARRED, fitness, weighed
from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.matching import allowed_part, match_set
from alcs_db.learners.engine.memory import ACTION_DELAY, BOTH_BIASES, NO_BIAS, Memory, Slots
from alcs_db.learners.engine.random import below, uniform


@inlined
def bare(action: int) -> int:
    """Its own inverse: it also gives the action of a bare choice."""
    return -1 - action


@inlined
def _random(m: Memory, matching: Slots) -> int:
    rules = len(matching) * m.settings.random_rules
    drawn = below(m, rules + m.state.allowed_count)
    return int(matching[drawn]) if drawn < rules else bare(m.allowed[drawn - rules])


@inlined
def _score(m: Memory, rule: Any) -> float:
    score = weighed(m, float(rule.numerosity), fitness(m, rule)) if m.settings.weigh_numerosity else fitness(m, rule)
    return float(score + BARRED[int(rule.expects_change | m.settings.consider_all)])


@inlined
def is_greedy(m: Memory, matching: Slots, actions: int) -> bool:
    """Whether `choose_best_action` could give these actions."""
    highest = own = -np.inf
    for slot in matching:
        score = _score(m, m.rules[slot])
        highest, own = max(highest, score), max(own, score if m.rules[slot].actions == actions else own)
    return own == highest


@inlined
def choose_best_action(m: Memory, matching: Slots) -> int:
    best, highest, tied = -1, -np.inf, 0
    for slot in matching:
        score = _score(m, m.rules[slot])
        if score > highest:
            best, highest, tied = slot, score, 1
        elif m.settings.random_ties and tied and score == highest:
            tied += 1
            best = slot if below(m, tied) == 0 else best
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
    for action in m.allowed[: m.state.allowed_count]:
        if numerosity[action] == 0:
            return _random(m, matching) if m.settings.random_rules else bare(action)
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
    for action in m.allowed[: m.state.allowed_count]:
        if not has_rule[action]:
            return bare(action)
    return oldest


@inlined
def choose_action(m: Memory, row: int) -> int:
    settings, matching = m.settings, match_set(m, allowed_part(m, row))
    m.state.explored = uniform(m) < settings.epsilon
    if not m.state.explored:
        return choose_best_action(m, matching)
    drawn = -1.0 if settings.bias == NO_BIAS else uniform(m)
    if drawn < 1 - settings.bias_chance:
        return _random(m, matching)
    if settings.bias == ACTION_DELAY or (settings.bias == BOTH_BIASES and drawn >= 1 - settings.bias_chance / 2):
        return action_delay_bias(m, matching)
    return knowledge_array_bias(m, matching)
