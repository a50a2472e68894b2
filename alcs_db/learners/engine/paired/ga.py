"""The paired learner's niche GA, which varies conditions and action genes together."""

import numpy as np

from alcs_db.learners.engine.acs.ga import apply_crossover
from alcs_db.learners.engine.bitset import assign, overlap, remove, size, take
from alcs_db.learners.engine.compiler.kernels import kernel
from alcs_db.learners.engine.descent import COVERING, GA, SPECIALISATION, release
from alcs_db.learners.engine.matching import match_set
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.paired import genes, tournament
from alcs_db.learners.engine.population import delete, insert, new_rule
from alcs_db.learners.engine.random import below, uniform

_NEWCOMERS = 0.2  # the share of children that are fresh deterministic rules, so that no action is lost for good
_CHILDREN = 2  # of each run of the GA


@kernel
def _new_child(m: Memory, condition: Vector, parent: int, operator: int) -> int:
    """The slot of a new rule with the parent's genes, or with a random deterministic action if there is no parent."""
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
def _add_to_niche(m: Memory, child: int, row: int) -> None:
    """Add a child, unless its niche has an equal rule. It takes over the estimate of any rule that acts the same."""
    rule, incumbent = m.rules[child], tournament.incumbent_of(m, row)
    rule.specified = size(m.condition[child])
    genes.express(m, child)
    for slot in match_set(m, row):
        if tournament.shares_estimate(m, slot, child):
            if genes.same_genotype(m, slot, child):
                release(m, child)
                return
            rule.advantage, rule.experience = m.rules[slot].advantage, m.rules[slot].experience
    if incumbent != NONE and tournament.is_specific(m, incumbent):
        tournament.rank(rule, m.rules[incumbent])
    insert(m, child)


@kernel
def specialise(m: Memory, row: int, parent: int) -> None:
    """Add a copy of a general rule for this niche alone, since the general rule's record spans many niches."""
    _add_to_niche(
        m, _new_child(m, m.match_perceptions[row], parent, COVERING if parent == NONE else SPECIALISATION), row
    )


@kernel
def cover(m: Memory, row: int, general: int) -> None:
    """Start a niche: its incumbent acts as the best general rule did, and each action gets a challenger."""
    specialise(m, row, general)
    first, actions = below(m, m.settings.actions), m.settings.actions
    for offset in range(min(actions, m.settings.theta_as - 1)):
        child = _new_child(m, m.match_perceptions[row], NONE, COVERING)
        genes.set_action(m, child, (first + offset) % actions)
        _add_to_niche(m, child, row)


@kernel
def _mutate(m: Memory, child: int, row: int) -> None:
    """Make a child a newcomer, or else vary its genes and, with chance mu, one attribute of its condition."""
    if uniform(m) < _NEWCOMERS:
        assign(m.condition[child], m.match_perceptions[row])
        genes.set_action(m, child, below(m, m.settings.actions))
        return
    genes.mutate_genes(m, child)
    if uniform(m) < m.settings.mu:
        field = m.attribute_bits[below(m, len(m.attribute_bits))]
        if overlap(m.condition[child], field):
            remove(m.condition[child], field)
        else:
            take(m.condition[child], m.match_perceptions[row], field)


@kernel
def _make_room(m: Memory, row: int, incumbent: int) -> None:
    """Delete the worst rule of a niche. Once half of them act as the incumbent does, delete any one of that half."""
    worst, lowest, alike_count = NONE, np.inf, 0
    for slot in match_set(m, row):
        if slot == incumbent:
            continue
        if genes.same_phenotype(m, slot, incumbent):
            m.picked[alike_count] = slot
            alike_count += 1
        elif m.rules[slot].advantage <= lowest:
            worst, lowest = slot, m.rules[slot].advantage
    if alike_count and (2 * alike_count >= m.settings.theta_as or worst == NONE):
        worst = m.picked[below(m, alike_count)]
    if worst != NONE:
        delete(m, worst)


@kernel
def breed(m: Memory, row: int) -> None:
    """Cross the incumbent with the better of two random rules."""
    rules, incumbent = match_set(m, row), tournament.incumbent_of(m, row)
    drawn, other_drawn = rules[below(m, len(rules))], rules[below(m, len(rules))]
    mate = drawn if m.rules[drawn].reward >= m.rules[other_drawn].reward else other_drawn
    child_a, child_b = _new_child(m, m.condition[incumbent], incumbent, GA), _new_child(m, m.condition[mate], mate, GA)
    if uniform(m) < m.settings.chi:
        apply_crossover(m, child_a, child_b)
        genes.swap_genes(m, child_a, child_b)
    for _ in range(m.match_sizes[row] + _CHILDREN - m.settings.theta_as):
        _make_room(m, row, incumbent)
    for child in (child_a, child_b):
        _mutate(m, child, row)
        _add_to_niche(m, child, row)
