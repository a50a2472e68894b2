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
def is_specific(m: Memory, slot: int) -> bool:
    """Whether a rule has a symbol at every attribute."""
    return bool(m.rules[slot].specified == len(m.attribute_bits))


@inlined
def shares_estimate(m: Memory, a: int, b: int) -> bool:
    """Whether two rules have the same condition and act alike, so that a test of one is a test of the other."""
    return same(m.condition[a], m.condition[b]) and genes.same_phenotype(m, a, b)


@inlined
def _proof_margin(rule: Any, incumbent: Any) -> float:
    """The advantage that a rule needs before its lead over the incumbent counts as proven."""
    return float(_PROOF * incumbent.noise / np.sqrt(max(rule.experience, 1)))


@inlined
def _tie_width(incumbent: Any) -> float:
    """The difference in return within which a rule is level with the incumbent."""
    return float(_TIE * (abs(incumbent.baseline) + _TIE))


@inlined
def rank(rule: Any, incumbent: Any) -> None:
    """Set a rule's `reward` to how far it falls short of a proven lead."""
    rule.reward = min(rule.advantage - _proof_margin(rule, incumbent), 0.0) - _tie_width(incumbent)


@kernel
def incumbent_of(m: Memory, row: int) -> int:
    """The slot of the incumbent of a niche. Where no niche has formed, the best general rule stands in, or NONE."""
    best = NONE
    for slot in match_set(m, row):
        if best == NONE or m.rules[slot].reward > m.rules[best].reward:
            best = slot
    return best


@kernel
def challenger(m: Memory, row: int, incumbent: int) -> int:
    """The slot of a rule to test: now and then any, else an untried one, else the one that could be best."""
    rules = match_set(m, row)
    if uniform(m) < _RETESTS:
        return int(rules[below(m, len(rules))])
    best, highest = incumbent, -np.inf
    for slot in rules:
        rule = m.rules[slot]
        if not genes.same_phenotype(m, slot, incumbent):
            if rule.experience == 0:
                return int(slot)
            hope = rule.advantage + _proof_margin(rule, m.rules[incumbent]) / 2
            if hope > highest:
                best, highest = slot, hope
    return best


@kernel
def credit(m: Memory, row: int, acting: int, trial_return: float) -> bool:
    """Take in one trial's return, and say whether the acting rule has now beaten the incumbent.

    If that rule acts as the incumbent does, the trial is a control, which measures the baseline and the noise.
    """
    incumbent_slot = incumbent_of(m, row)
    incumbent, is_control = m.rules[incumbent_slot], genes.same_phenotype(m, acting, incumbent_slot)
    surprise = trial_return - incumbent.baseline
    if is_control:
        incumbent.experience += 1
        rate = max(m.settings.beta_rl, 1 / incumbent.experience)
        incumbent.baseline += rate * surprise
        incumbent.noise += rate * (abs(surprise) - incumbent.noise)
    for slot in match_set(m, row):
        acted = genes.same_phenotype(m, slot, acting) if is_control else shares_estimate(m, slot, acting)
        if acted and slot != incumbent_slot:
            rule = m.rules[slot]
            rule.experience += 1
            rule.advantage += ((0.0 if is_control else surprise) - rule.advantage) / rule.experience
            rank(rule, incumbent)
    rule = m.rules[acting]
    if is_control or min(rule.experience, incumbent.experience) < m.settings.theta_exp:
        return False
    # Where two rules do equally well, the one that leaves less to chance wins.
    surer = genes.randomness(m, acting) < genes.randomness(m, incumbent_slot)
    return bool(
        rule.advantage - _proof_margin(rule, incumbent) > (-_tie_width(incumbent) if surer else _tie_width(incumbent))
    )


@kernel
def promote(m: Memory, row: int, winner: int) -> None:
    """Make a rule the incumbent. The other estimates were against the old one, so they start again."""
    old, new = m.rules[incumbent_of(m, row)], m.rules[winner]
    new.baseline, new.noise = old.baseline + new.advantage, old.noise
    for slot in match_set(m, row):
        if is_specific(m, slot) and slot != winner:
            rule = m.rules[slot]
            rule.advantage = rule.baseline = rule.noise = 0.0
            rule.experience = 0
            rank(rule, new)
    new.advantage = new.reward = 0.0
