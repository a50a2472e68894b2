"""The paired learner's niches: the rules that match one perception race against its incumbent.

The incumbent is fully specific. It keeps the `baseline`, which is its mean return, and that return's `noise`.
Every other rule's `advantage` is how much better its trials turn out. `reward` ranks the rules: it is 0 for
the incumbent, and otherwise negative, by as much as the rule falls short of a proven lead.
"""

from typing import Any

import numpy as np

from alcs_db.learners.engine.bitset import same
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.matching import match_set
from alcs_db.learners.engine.memory import NONE, Memory
from alcs_db.learners.engine.paired import genes
from alcs_db.learners.engine.random import below, uniform

_PROOF = 4.0  # times noise / sqrt(experience): about two standard errors of a difference between two rules
_TIE = 1e-6  # returns that differ by less than this share are equal
_RETESTS = 0.1  # the share of tests that go to any rule, since old estimates go stale


@inlined
def specific(m: Memory, slot: int) -> bool:
    return bool(m.rules[slot].specified == len(m.attribute_bits))


@inlined
def shares_estimate(m: Memory, a: int, b: int) -> bool:
    return same(m.condition[a], m.condition[b]) and genes.same_phenotype(m, a, b)


@inlined
def _margin(rule: Any, holder: Any) -> float:
    return float(_PROOF * holder.noise / np.sqrt(max(rule.experience, 1)))


@inlined
def _tie(holder: Any) -> float:
    return float(_TIE * (abs(holder.baseline) + _TIE))


@inlined
def rank(rule: Any, holder: Any) -> None:
    rule.reward = min(rule.advantage - _margin(rule, holder), 0.0) - _tie(holder)


@kernel
def incumbent(m: Memory, row: int) -> int:
    """Where no niche has formed, the best general rule stands in."""
    best = NONE
    for slot in match_set(m, row):
        if best == NONE or m.rules[slot].reward > m.rules[best].reward:
            best = slot
    return best


@kernel
def challenger(m: Memory, row: int, holder: int) -> int:
    """A rule to test: an untried one, or else the one that could be best."""
    rules = match_set(m, row)
    if uniform(m) < _RETESTS:
        return int(rules[below(m, len(rules))])
    best, highest = holder, -np.inf
    for slot in rules:
        rule = m.rules[slot]
        if not genes.same_phenotype(m, slot, holder):
            if rule.experience == 0:
                return int(slot)
            hope = rule.advantage + _margin(rule, m.rules[holder]) / 2
            if hope > highest:
                best, highest = slot, hope
    return best


@kernel
def credit(m: Memory, row: int, held: int, outcome: float) -> bool:
    """Take in one trial's return, and say whether the held rule has now beaten the incumbent."""
    holder = incumbent(m, row)
    leader, control = m.rules[holder], genes.same_phenotype(m, held, holder)
    surprise = outcome - leader.baseline
    if control:
        leader.experience += 1
        rate = max(m.settings.beta_rl, 1 / leader.experience)
        leader.baseline += rate * surprise
        leader.noise += rate * (abs(surprise) - leader.noise)
    for slot in match_set(m, row):
        acted = genes.same_phenotype(m, slot, held) if control else shares_estimate(m, slot, held)
        if acted and slot != holder:
            rule = m.rules[slot]
            rule.experience += 1
            rule.advantage += ((0.0 if control else surprise) - rule.advantage) / rule.experience
            rank(rule, leader)
    rule = m.rules[held]
    if control or min(rule.experience, leader.experience) < m.settings.theta_exp:
        return False
    # Where two rules do equally well, the one that leaves less to chance wins.
    surer = genes.randomness(m, held) < genes.randomness(m, holder)
    return bool(rule.advantage - _margin(rule, leader) > (-_tie(leader) if surer else _tie(leader)))


@kernel
def promote(m: Memory, row: int, winner: int) -> None:
    """Make a rule the incumbent. The other estimates were against the old one, so they start again."""
    old, new = m.rules[incumbent(m, row)], m.rules[winner]
    new.baseline, new.noise = old.baseline + new.advantage, old.noise
    for slot in match_set(m, row):
        if specific(m, slot) and slot != winner:
            rule = m.rules[slot]
            rule.advantage = rule.baseline = rule.noise = 0.0
            rule.experience = 0
            rank(rule, new)
    new.advantage = new.reward = 0.0
