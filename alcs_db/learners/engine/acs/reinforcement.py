"""Fitness and reinforcement."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import Memory, Slots
from alcs_db.learners.engine.population import action_set
from alcs_db.learners.engine.random import uniform

# Added to a score, by whether the rule counts. A branch here is mispredicted half the time.
BARRED = np.array([-np.inf, 0.0])


@inlined
def weighed(m: Memory, weight: float, reward: float) -> float:
    """Low quality should always count against a rule, so it divides a negative reward."""
    return weight * reward if reward >= 0 or not m.settings.divide_negative else reward / max(weight, 1e-9)


@inlined
def fitness(m: Memory, rule: Any) -> float:
    if not m.settings.double_rewards:
        return weighed(m, rule.quality, rule.reward)
    high, low = max(rule.reward, rule.reward_b), min(rule.reward, rule.reward_b)
    if rule.length > 1:
        high -= (high - low + 1e-6) * (rule.length - 1) / max(m.settings.max_sequence - 1, 1)
    return weighed(m, rule.quality, high)


@kernel
def _low_value(m: Memory, matching: Slots, second: bool) -> float:
    """A negative score only ranks. Fed back, its division by quality would drive rewards to minus infinity."""
    best, value = -np.inf, 0.0
    for slot in matching:
        rule = m.rules[slot]
        reward: float = rule.reward_b if second else rule.reward
        score = weighed(m, rule.quality, reward) + BARRED[int(rule.expects_change | m.settings.consider_all)]
        if score > best:
            best, value = score, reward if score < 0 and m.settings.divide_negative else score
    return value


@inlined
def bootstraps(m: Memory, matching: Slots) -> tuple[float, float]:
    """The value of a perception by `reward` and by `reward_b`. Mostly that is the highest product with quality."""
    best = best_b = 0.0
    everyone, double = m.settings.consider_all, m.settings.double_rewards
    for slot in matching:
        rule = m.rules[slot]
        barred = BARRED[int(rule.expects_change | everyone)]
        product = rule.quality * rule.reward + barred
        best = product if product > best else best  # `max` would look for NaN too
        if double:
            product = rule.quality * rule.reward_b + barred
            best_b = product if product > best_b else best_b
    return best or _low_value(m, matching, False), best_b or (_low_value(m, matching, True) if double else 0.0)


@inlined
def apply_reinforcement(m: Memory, reward: float, value: float, value_b: float) -> None:
    rate, gamma, gain = m.settings.beta_rl, m.settings.gamma, reward - m.state.rho
    if rate == 0:  # and no coin is tossed, so that equal policies meet the same chances
        return
    for slot in action_set(m):
        rule = m.rules[slot]
        rule.immediate_reward += rate * (reward - rule.immediate_reward)
        if not m.settings.double_rewards:
            rule.reward += rate * (gain + gamma * value - rule.reward)
        elif uniform(m) < 0.5:
            rule.reward += rate * (gain + gamma * value_b - rule.reward)
        else:
            rule.reward_b += rate * (gain + gamma * value - rule.reward_b)
