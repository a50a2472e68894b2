"""Fitness and reinforcement."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import Memory, Slots
from alcs_db.learners.engine.population import action_set
from alcs_db.learners.engine.random import uniform

# One of these is added to a rule's score, by whether the rule is considered. A branch would often be mispredicted.
BARRED = np.array([-np.inf, 0.0])
_LEAST_WEIGHT = 1e-9  # that a negative reward is divided by
_LENGTH_PENALTY = 1e-6  # by which the longer of two otherwise equal sequences is less fit


@inlined
def weighed(m: Memory, weight: float, reward: float) -> float:
    """A reward times a weight such as quality. A low weight should count against a rule, so it divides a loss."""
    return weight * reward if reward >= 0 or not m.settings.divide_negative else reward / max(weight, _LEAST_WEIGHT)


@inlined
def fitness(m: Memory, rule: Any) -> float:
    """A rule's reward, weighed by its quality.

    Of BEACS's two rewards a single action takes the higher, the longest sequence the lower, and others a value between.
    """
    if not m.settings.double_rewards:
        return weighed(m, rule.quality, rule.reward)
    high, low = max(rule.reward, rule.reward_b), min(rule.reward, rule.reward_b)
    if rule.length > 1:
        high -= (high - low + _LENGTH_PENALTY) * (rule.length - 1) / max(m.settings.max_sequence - 1, 1)
    return weighed(m, rule.quality, high)


@kernel
def _value_if_not_positive(m: Memory, matching: Slots, by_reward_b: bool) -> float:
    """The value of a perception at which no score is positive.

    A negative score only ranks, and the value is the best rule's plain reward. If the score were fed back, its division
    by quality would drive rewards to minus infinity.
    """
    best, value = -np.inf, 0.0
    for slot in matching:
        rule = m.rules[slot]
        reward: float = rule.reward_b if by_reward_b else rule.reward
        score = weighed(m, rule.quality, reward) + BARRED[int(rule.expects_change | m.settings.consider_all)]
        if score > best:
            best = score
            value = reward if score < 0 and m.settings.divide_negative else score
    return value


@inlined
def bootstraps(m: Memory, matching: Slots) -> tuple[float, float]:
    """The values of a perception by `reward` and by `reward_b`. Each is the highest product with quality, if over 0."""
    best = best_b = 0.0
    consider_all, double_rewards = m.settings.consider_all, m.settings.double_rewards
    for slot in matching:
        rule = m.rules[slot]
        barred = BARRED[int(rule.expects_change | consider_all)]
        product = rule.quality * rule.reward + barred
        best = product if product > best else best  # `max` would look for NaN too
        if double_rewards:
            product = rule.quality * rule.reward_b + barred
            best_b = product if product > best_b else best_b
    if best == 0:
        best = _value_if_not_positive(m, matching, False)
    if double_rewards and best_b == 0:
        best_b = _value_if_not_positive(m, matching, True)
    return best, best_b


@inlined
def apply_reinforcement(m: Memory, reward: float, value: float, value_b: float) -> None:
    """Move the rewards of A toward the step's reward plus the discounted value of p1. Only AACS2 has a rho.

    With double rewards, a coin decides for each rule which one is moved, by the value that the other gives.
    """
    rate, gamma, relative_reward = m.settings.beta_rl, m.settings.gamma, reward - m.state.rho
    if rate == 0:  # no coin is tossed either, so that equal policies meet the same random numbers
        return
    for slot in action_set(m):
        rule = m.rules[slot]
        rule.immediate_reward += rate * (reward - rule.immediate_reward)
        if not m.settings.double_rewards:
            rule.reward += rate * (relative_reward + gamma * value - rule.reward)
        elif uniform(m) < 0.5:
            rule.reward += rate * (relative_reward + gamma * value_b - rule.reward)
        else:
            rule.reward_b += rate * (relative_reward + gamma * value - rule.reward_b)
