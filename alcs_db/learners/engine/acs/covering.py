"""Covering: a new rule for a step that no rule of A anticipated."""

from alcs_db.learners.engine.acs.effects import specialise
from alcs_db.learners.engine.acs.subsumption import add_alp_classifier
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import COVERING
from alcs_db.learners.engine.memory import NONE, Memory
from alcs_db.learners.engine.population import action_set, new_rule


@kernel
def inherit_reward(m: Memory, child: int) -> None:
    """Start a covering rule at A's mean reward if that is negative, since at zero it would outrank the tried rules."""
    total = total_b = weight = 0.0
    for slot in action_set(m):
        rule = m.rules[slot]
        weight += rule.experience
        total += rule.experience * rule.reward
        total_b += rule.experience * rule.reward_b
    new = m.rules[child]
    new.reward, new.reward_b = min(total / max(weight, 1), 0.0), min(total_b / max(weight, 1), 0.0)


@inlined
def cover_triple(m: Memory) -> None:
    """Offer A a new rule that has just the changes of p0 -> p1 in its condition and effect."""
    action = m.state.actions - 1  # the decision has a single digit, since sequences are never covered
    child = new_rule(m, m.state.actions, action, 1, COVERING, NONE)
    m.rules[child].quality, m.rules[child].experience = m.settings.initial_quality, m.settings.initial_experience
    specialise(m, child)
    if m.settings.inherit_reward:
        inherit_reward(m, child)
    add_alp_classifier(m, child, action_set(m))
