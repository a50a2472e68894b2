"""The paired learner's niche GA, which varies conditions and action genes together."""

import numpy as np

from alcs_db.learners.engine.acs.ga import apply_crossover
from alcs_db.learners.engine.bitset import assign, meet, remove, size, take
from alcs_db.learners.engine.compiler.kernels import kernel
from alcs_db.learners.engine.descent import COVERING, GA, SPECIALISATION, release
from alcs_db.learners.engine.matching import match_set
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.paired import genes, tournament
from alcs_db.learners.engine.population import delete, insert, new_rule
from alcs_db.learners.engine.random import below, uniform

_NEWCOMERS = 0.2  # the share of children that are fresh deterministic rules, so that no action is lost for good


@kernel
def _fresh(m: Memory, condition: Vector, parent: int, operator: int) -> int:
    """A rule with the parent's genes, or with a random deterministic action."""
    slot = new_rule(m, 0, 0, 0, operator, parent)
    rule = m.rules[slot]
    rule.outcome_count = rule.experience = 0
    rule.advantage = rule.baseline = rule.noise = 0.0
    assign(m.condition[slot], condition)
    if parent == NONE:
        genes.set_action(m, slot, below(m, m.settings.actions))
    else:
        genes.copy_genes(m, slot, parent)
    return slot


@kernel
def _settle(m: Memory, child: int, row: int) -> None:
    """Add a child to its niche, unless it is there. It takes over the estimate of any rule that acts the same."""
    rule, holder = m.rules[child], tournament.incumbent(m, row)
    rule.specified = size(m.condition[child])
    genes.express(m, child)
    for slot in match_set(m, row):
        if tournament.shares_estimate(m, slot, child):
            if genes.same_genotype(m, slot, child):
                release(m, child)
                return
            rule.advantage, rule.experience = m.rules[slot].advantage, m.rules[slot].experience
    if holder != NONE and tournament.specific(m, holder):
        tournament.rank(rule, m.rules[holder])
    insert(m, child)


@kernel
def specialise(m: Memory, row: int, parent: int) -> None:
    """A general rule's record spans many niches, so here a specific copy must prove itself."""
    _settle(m, _fresh(m, m.match_perceptions[row], parent, COVERING if parent == NONE else SPECIALISATION), row)


@kernel
def cover(m: Memory, row: int, general: int) -> None:
    """Start a niche: its incumbent acts as the best general rule did, and each action gets a challenger."""
    specialise(m, row, general)
    first, actions = below(m, m.settings.actions), m.settings.actions
    for offset in range(min(actions, m.settings.theta_as - 1)):
        child = _fresh(m, m.match_perceptions[row], NONE, COVERING)
        genes.set_action(m, child, (first + offset) % actions)
        _settle(m, child, row)


@kernel
def _mutate(m: Memory, child: int, row: int) -> None:
    if uniform(m) < _NEWCOMERS:
        assign(m.condition[child], m.match_perceptions[row])
        genes.set_action(m, child, below(m, m.settings.actions))
        return
    genes.mutate_genes(m, child)
    if uniform(m) < m.settings.mu:
        field = m.attribute_bits[below(m, len(m.attribute_bits))]
        if meet(m.condition[child], field):
            remove(m.condition[child], field)
        else:
            take(m.condition[child], m.match_perceptions[row], field)


@kernel
def _make_room(m: Memory, row: int, holder: int) -> None:
    """Delete the worst rule; or, once half the niche acts as the incumbent does, any one of that half."""
    worst, lowest, alike = NONE, np.inf, 0
    for slot in match_set(m, row):
        if slot == holder:
            continue
        if genes.same_phenotype(m, slot, holder):
            m.picked[alike] = slot
            alike += 1
        elif m.rules[slot].advantage <= lowest:
            worst, lowest = slot, m.rules[slot].advantage
    if alike and (2 * alike >= m.settings.theta_as or worst == NONE):
        worst = m.picked[below(m, alike)]
    if worst != NONE:
        delete(m, worst)


@kernel
def breed(m: Memory, row: int) -> None:
    """Cross the incumbent with the better of two random rules."""
    rules, holder = match_set(m, row), tournament.incumbent(m, row)
    one, other = rules[below(m, len(rules))], rules[below(m, len(rules))]
    mate = one if m.rules[one].reward >= m.rules[other].reward else other
    a, b = _fresh(m, m.condition[holder], holder, GA), _fresh(m, m.condition[mate], mate, GA)
    if uniform(m) < m.settings.chi:
        apply_crossover(m, a, b)
        genes.swap_genes(m, a, b)
    for _ in range(m.match_sizes[row] + 2 - m.settings.theta_as):
        _make_room(m, row, holder)
    for child in (a, b):
        _mutate(m, child, row)
        _settle(m, child, row)
