"""Action selection. A choice is a rule's slot, or the negative number `bare(action)` for an action with no rule."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.acs.reinforcement import BARRED, fitness, weighed
from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.matching import allowed_part, match_set
from alcs_db.learners.engine.memory import ACTION_DELAY, BOTH_BIASES, NO_BIAS, NONE, Memory, Slots
from alcs_db.learners.engine.random import below, uniform


@inlined
def bare(action: int) -> int:
    """The choice that stands for an action with no rule. Given such a choice, it gives the action back."""
    return -1 - action


@inlined
def _random_choice(m: Memory, matching: Slots) -> int:
    """An even draw among the allowed actions, and among the matching rules too if the settings say so."""
    rules = len(matching) if m.settings.random_rules else 0
    drawn = below(m, rules + m.state.allowed_count)
    return int(matching[drawn]) if drawn < rules else bare(m.allowed[drawn - rules])


@inlined
def _score(m: Memory, rule: Any) -> float:
    """What the greedy choice ranks a rule by. It is minus infinity for a rule that the choice does not consider."""
    score = weighed(m, float(rule.numerosity), fitness(m, rule)) if m.settings.weigh_numerosity else fitness(m, rule)
    return float(score + BARRED[int(rule.expects_change | m.settings.consider_all)])


@inlined
def is_greedy(m: Memory, matching: Slots, actions: int) -> bool:
    """Whether `choose_best_action` could give these actions."""
    highest = highest_with_actions = -np.inf
    for slot in matching:
        score = _score(m, m.rules[slot])
        highest = max(highest, score)
        if m.rules[slot].actions == actions:
            highest_with_actions = max(highest_with_actions, score)
    return highest_with_actions == highest


@inlined
def choose_best_action(m: Memory, matching: Slots) -> int:
    """The greedy choice. On a tie it is the oldest rule, or under `random_ties` any of them with equal chance."""
    best, highest, tied = NONE, -np.inf, 0
    for slot in matching:
        score = _score(m, m.rules[slot])
        if score > highest:
            best, highest, tied = slot, score, 1
        elif m.settings.random_ties and tied and score == highest:
            tied += 1
            best = slot if below(m, tied) == 0 else best
    return best if best != NONE else _random_choice(m, matching)


@inlined
def knowledge_array_bias(m: Memory, matching: Slots) -> int:
    """A random rule for the action whose rules have the lowest mean quality. An action with no rule comes first."""
    quality, numerosity = m.per_action[0], m.per_action[1]
    for action in range(len(quality)):
        quality[action] = numerosity[action] = 0
    for slot in matching:
        rule = m.rules[slot]
        quality[rule.first_action] += rule.quality * rule.numerosity
        numerosity[rule.first_action] += rule.numerosity
    least_known = m.allowed[0]
    for action in m.allowed[: m.state.allowed_count]:
        if numerosity[action] == 0:
            return _random_choice(m, matching) if m.settings.random_rules else bare(action)
        quality[action] /= numerosity[action]
        if quality[action] < quality[least_known]:
            least_known = action
    count = 0
    for slot in matching:
        m.picked[count] = slot
        count += m.rules[slot].first_action == least_known
    return int(m.picked[below(m, count)])


@inlined
def action_delay_bias(m: Memory, matching: Slots) -> int:
    """The first action that has no rule, or else the rule that was tested longest ago."""
    has_rule = m.per_action[0]
    for action in range(len(has_rule)):
        has_rule[action] = 0
    least_recent, earliest = NONE, np.iinfo(np.int64).max
    for slot in matching:
        rule = m.rules[slot]
        has_rule[rule.first_action] = 1
        if rule.t_alp < earliest:
            least_recent, earliest = slot, rule.t_alp
    for action in m.allowed[: m.state.allowed_count]:
        if not has_rule[action]:
            return bare(action)
    return least_recent


@inlined
def choose_action(m: Memory, row: int) -> int:
    """With chance epsilon an exploring choice, which is random or biased, and otherwise the greedy one."""
    settings, matching = m.settings, match_set(m, allowed_part(m, row))
    m.state.explored = uniform(m) < settings.epsilon
    if not m.state.explored:
        return choose_best_action(m, matching)
    drawn = 0.0 if settings.bias == NO_BIAS else uniform(m)
    if settings.bias == NO_BIAS or drawn < 1 - settings.bias_chance:
        return _random_choice(m, matching)
    if settings.bias == ACTION_DELAY or (settings.bias == BOTH_BIASES and drawn >= 1 - settings.bias_chance / 2):
        return action_delay_bias(m, matching)
    return knowledge_array_bias(m, matching)
