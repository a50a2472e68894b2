"""The genetic algorithm, which generalises the conditions of A."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.acs.effects import same_effect, summarise
from alcs_db.learners.engine.acs.subsumption import equal, find_subsumer
from alcs_db.learners.engine.bitset import ONE, empty, field_of, overlap, size
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import GA, add_second_parent, release
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.population import action_set, copy_rule, cubed, delete, insert_in_action_set
from alcs_db.learners.engine.random import below, uniform

# The search for a victim passes over each unit of numerosity with this chance. To look at a rule twice changes nothing,
# so one draw stands for all of its units, and the table has the chance that a rule is looked at, by its numerosity.
_PASSED_OVER = 0.7
_LOOKED_AT = 1 - _PASSED_OVER ** np.arange(128)
_CLEARLY_WORSE = 0.1  # a difference in quality
# Under u_max, children are as general as their parents, and can multiply so fast that A never seems to have waited. So
# the GA also runs when A is this many times theta_as.
_OVERGROWN = 50


@inlined
def select_offspring(m: Memory, total_weight: float) -> int:
    """Draw a parent from A by roulette. Its weight is its cubed quality times its numerosity."""
    weight_left = uniform(m) * total_weight
    for slot in action_set(m):
        weight_left -= cubed(m.rules[slot].quality) * m.rules[slot].numerosity
        if weight_left < 0:
            break
    return int(slot)


@inlined
def _outcomes_disagree(m: Memory, slot: int, field: Vector) -> bool:
    """Whether some outcomes have # at an attribute and others a symbol."""
    changing = 0
    for k in range(m.rules[slot].outcome_count):
        changing += overlap(m.outcomes[slot, k], field)
    return bool(0 < changing < m.rules[slot].outcome_count)


@kernel
def apply_mutation(m: Memory, slot: int, sibling: int) -> None:
    """Turn each symbol of a child's condition into # with chance mu.

    BEACS guards a symbol at which the child's outcomes disagree, and one that a sequence shares with its sibling.
    """
    condition, rule = m.condition[slot], m.rules[slot]
    for w in range(len(condition)):
        word = condition[w]
        while word:
            if uniform(m) < m.settings.mu:
                field = field_of(m, word, w)
                shared = rule.length > 1 and overlap(m.condition[sibling], field)
                guarded = shared or (rule.outcome_count > 1 and _outcomes_disagree(m, slot, field))
                if not (guarded and m.settings.guarded_mutation):
                    condition[w] &= ~field[w]
            word &= word - ONE


@inlined
def two_cuts(m: Memory, length: int) -> tuple[int, int]:
    """Two distinct random points from 0 to `length`, the lower first."""
    cut, other_cut = below(m, length + 1), below(m, length)
    if other_cut >= cut:
        other_cut += 1
    return min(cut, other_cut), max(cut, other_cut)


@inlined
def apply_crossover(m: Memory, child_a: int, child_b: int) -> None:
    """Swap two children's conditions between two random points."""
    add_second_parent(m, child_a, m.rules[child_b].parent)
    add_second_parent(m, child_b, m.rules[child_a].parent)
    start, end = two_cuts(m, len(m.attribute_bits))
    first, second = m.condition[child_a], m.condition[child_b]
    for attribute in range(start, end):
        for w in range(len(first)):
            differing = (first[w] ^ second[w]) & m.attribute_bits[attribute][w]
            first[w] ^= differing
            second[w] ^= differing


@inlined
def _worse(rule: Any, victim: Any) -> bool:
    """Whether a rule should replace the victim: by clearly lower quality, else by a mark, else by being used less."""
    if abs(rule.quality - victim.quality) > _CLEARLY_WORSE:
        return bool(rule.quality < victim.quality)
    if rule.marked != victim.marked:
        return bool(rule.marked)
    return bool(rule.t_av > victim.t_av)


@kernel
def delete_classifier(m: Memory, numerosity: int) -> None:
    """Take one unit of numerosity from a poor rule of A, whose total is `numerosity`.

    As published, BEACS starts the search from a random unit, and the others from the first rule that they look at.
    """
    victim = NONE
    if m.settings.random_victim:
        units_left = below(m, numerosity)
        for slot in action_set(m):
            victim = slot if units_left >= 0 else victim
            units_left -= m.rules[slot].numerosity
    while True:
        looked_at = 0
        for slot in action_set(m):
            m.picked[looked_at] = slot
            looked_at += uniform(m) < _LOOKED_AT[min(m.rules[slot].numerosity, len(_LOOKED_AT) - 1)]
        for slot in m.picked[:looked_at]:
            if victim == NONE or _worse(m.rules[slot], m.rules[victim]):
                victim = slot
        if victim != NONE:
            break
    m.rules[victim].numerosity -= 1
    if m.rules[victim].numerosity == 0:
        delete(m, victim)


@kernel
def add_ga_classifier(m: Memory, child: int) -> None:
    """Add a child, unless a rule of A subsumes or equals it. That rule then gains numerosity if it is unmarked."""
    stand_in = find_subsumer(m, child, action_set(m), m.settings.ga_subsumption)
    if stand_in == NONE:
        insert_in_action_set(m, child)
        return
    if not m.rules[stand_in].marked:
        m.rules[stand_in].numerosity += 1
    release(m, child)


@kernel
def apply_ga(m: Memory) -> None:
    """If A's rules have waited theta_ga steps on average, breed two children and cut A down to theta_as."""
    settings, time = m.settings, m.state.time
    numerosity = waited = 0
    for slot in action_set(m):
        numerosity += m.rules[slot].numerosity
        waited += m.rules[slot].numerosity * (time - m.rules[slot].t_ga)
    overgrown = settings.u_max < len(m.attribute_bits) and numerosity > _OVERGROWN * settings.theta_as
    if numerosity == 0 or (waited / numerosity <= settings.theta_ga and not overgrown):
        return

    total_weight = 0.0
    for slot in action_set(m):
        m.rules[slot].t_ga = time
        total_weight += cubed(m.rules[slot].quality) * m.rules[slot].numerosity
    child_a, child_b = (
        copy_rule(m, select_offspring(m, total_weight), GA),
        copy_rule(m, select_offspring(m, total_weight), GA),
    )
    apply_mutation(m, child_a, child_b)
    apply_mutation(m, child_b, child_a)
    summarise(m, child_a)
    summarise(m, child_b)
    first, second = m.rules[child_a], m.rules[child_b]
    if uniform(m) < settings.chi and same_effect(m, child_a, child_b):
        apply_crossover(m, child_a, child_b)
        first.specified, second.specified = size(m.condition[child_a]), size(m.condition[child_b])
        first.quality = second.quality = (first.quality + second.quality) / 2
        first.reward = second.reward = (first.reward + second.reward) / 2
        first.reward_b = second.reward_b = (first.reward_b + second.reward_b) / 2
    first.quality /= 2
    second.quality /= 2

    keep_first = not empty(m.condition[child_a])
    keep_second = not empty(m.condition[child_b]) and not equal(m, child_a, child_b)
    children = int(keep_first) + int(keep_second)
    for removed in range(numerosity + children - settings.theta_as):
        delete_classifier(m, numerosity - removed)
    for child, keep in ((child_a, keep_first), (child_b, keep_second)):
        if keep:
            add_ga_classifier(m, child)
        else:
            release(m, child)
