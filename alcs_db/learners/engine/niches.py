"""The paired learner's niches: the rules that match one perception compete, breed and are replaced.

A rule's `advantage` is how much better than the perception's `baseline` its trials turn out. The baseline and
its `noise` are kept by the niche's fully specific rules, its anchors, of which there is always one.
"""

from typing import Any

import numpy as np

from alcs_db.learners.engine import genes
from alcs_db.learners.engine.chance import below, uniform
from alcs_db.learners.engine.genetic import swap_conditions
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.native import inlined, kernel
from alcs_db.learners.engine.rulebook import delete, insert, match_set, new_rule, release
from alcs_db.learners.engine.vectors import assign, meet, remove, same, size, take

_NEWCOMERS = 0.2  # the share of children that are fresh deterministic rules, so that no action is lost for good
_LEAST_NOISE = 0.01  # as a share of the baseline: even a noiseless niche asks a young rule for some evidence


@inlined
def tolerance(anchor: Any) -> float:
    return float(anchor.noise + _LEAST_NOISE * abs(anchor.baseline))


@inlined
def margin(m: Memory, rule: Any, anchor: Any) -> float:
    """About two standard errors of a rule's advantage."""
    return 2 * tolerance(anchor) / float(np.sqrt(min(max(rule.experience, 1), m.settings.window)))


@kernel
def anchor_of(m: Memory, row: int) -> int:
    for slot in match_set(m, row):
        if m.rules[slot].symbols == len(m.field):
            return int(slot)
    return NONE


@kernel
def incumbent(m: Memory, row: int) -> int:
    """The rule with the highest `reward`, which here is its advantage less its margin."""
    best = NONE
    for slot in match_set(m, row):
        if best == NONE or m.rules[slot].reward > m.rules[best].reward:
            best = slot
    return best


@kernel
def challenger(m: Memory, row: int) -> int:
    """A rule to test: an untried one; else, by a coin, a random one or the one that could be best."""
    rules, anchor, holder = match_set(m, row), m.rules[anchor_of(m, row)], incumbent(m, row)
    best, highest = holder, -np.inf
    for slot in rules:
        rule = m.rules[slot]
        if rule.experience == 0:
            return int(slot)
        hope = rule.advantage + margin(m, rule, anchor)
        if hope > highest and not genes.same_phenotype(m, slot, holder):
            best, highest = slot, hope
    return best if uniform(m) < 0.5 else int(rules[below(m, len(rules))])


@kernel
def _fresh(m: Memory, perception: Vector, action: int) -> int:
    slot = new_rule(m, 0, 0, 0)
    rule = m.rules[slot]
    rule.outcomes = rule.experience = 0
    rule.advantage = rule.baseline = rule.noise = 0.0
    assign(m.condition[slot], perception)
    genes.set_action(m, slot, action)
    return slot


@inlined
def shares_estimate(m: Memory, a: int, b: int) -> bool:
    return same(m.condition[a], m.condition[b]) and genes.same_phenotype(m, a, b)


@kernel
def _settle(m: Memory, child: int, row: int) -> None:
    """Add a child to its niche, unless it is there. It takes over the estimate of any rule that acts the same."""
    rule, anchor = m.rules[child], anchor_of(m, row)
    rule.symbols = size(m.condition[child])
    genes.express(m, child)
    if anchor != NONE:
        rule.baseline, rule.noise = m.rules[anchor].baseline, m.rules[anchor].noise
        rule.reward = -margin(m, rule, rule)
    for slot in match_set(m, row):
        if shares_estimate(m, slot, child):
            if genes.same_genotype(m, slot, child):
                release(m, child)
                return
            twin = m.rules[slot]
            rule.advantage, rule.reward, rule.experience = twin.advantage, twin.reward, twin.experience
    insert(m, child)


@kernel
def cover(m: Memory, row: int) -> None:
    """Start a niche with a deterministic rule for each action, or for as many as it has room for."""
    actions = m.settings.actions
    first = below(m, actions)
    for offset in range(min(actions, m.settings.theta_as)):
        _settle(m, _fresh(m, m.matched[row], (first + offset) % actions), row)


@kernel
def _child(m: Memory, row: int) -> int:
    """A copy of the better of two random rules."""
    rules = match_set(m, row)
    a, b = rules[below(m, len(rules))], rules[below(m, len(rules))]
    parent = a if m.rules[a].reward >= m.rules[b].reward else b
    child = _fresh(m, m.condition[parent], 0)
    genes.copy_genes(m, child, parent)
    return child


@kernel
def _mutate(m: Memory, child: int, row: int) -> None:
    if uniform(m) < _NEWCOMERS:
        assign(m.condition[child], m.matched[row])
        genes.set_action(m, child, below(m, m.settings.actions))
        return
    genes.mutate_genes(m, child)
    if uniform(m) < m.settings.mu:
        field = m.field[below(m, len(m.field))]
        if meet(m.condition[child], field):
            remove(m.condition[child], field)
        else:
            take(m.condition[child], m.matched[row], field)


@kernel
def _make_room(m: Memory, row: int) -> None:
    """Delete the rule with the least hope; the youngest on a tie."""
    anchor, holder = anchor_of(m, row), incumbent(m, row)
    victim, lowest = NONE, np.inf
    for slot in match_set(m, row):
        hope = m.rules[slot].advantage + margin(m, m.rules[slot], m.rules[anchor])
        if hope <= lowest and slot != anchor and slot != holder:
            victim, lowest = slot, hope
    if victim != NONE:
        delete(m, victim)


@kernel
def breed(m: Memory, row: int) -> None:
    a, b = _child(m, row), _child(m, row)
    if uniform(m) < m.settings.chi:
        swap_conditions(m, a, b)
        genes.swap_genes(m, a, b)
    for _ in range(m.match_sizes[row] + 2 - m.settings.theta_as):
        _make_room(m, row)
    for child in (a, b):
        _mutate(m, child, row)
        _settle(m, child, row)
