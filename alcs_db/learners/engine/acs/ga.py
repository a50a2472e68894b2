"""The genetic algorithm, which generalises the conditions of A."""

from typing import Any

import numpy as np

from alcs_db.learners.engine.acs.effects import same_effect, summarise
from alcs_db.learners.engine.acs.subsumption import equal, find_subsumer
from alcs_db.learners.engine.bitset import ONE, empty, field_of, meet, size
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.descent import GA, add_second_parent, release
from alcs_db.learners.engine.memory import NONE, Memory, Vector
from alcs_db.learners.engine.population import action_set, copy_rule, cubed, delete, insert_acting
from alcs_db.learners.engine.random import below, uniform

# Looking at a rule twice changes nothing, so one draw stands for all of its units of numerosity.
_LOOKED_AT = 1 - 0.7 ** np.arange(128)
# Under u_max, children are as general as their parents. They can multiply so fast that A never seems to have waited.
_OVERGROWN = 50


@inlined
def select_offspring(m: Memory, total: float) -> int:
    left = uniform(m) * total
    for slot in action_set(m):
        left -= cubed(m.rules[slot].quality) * m.rules[slot].numerosity
        if left < 0:
            break
    return int(slot)


@inlined
def _outcomes_disagree(m: Memory, slot: int, field: Vector) -> bool:
    """Whether some outcomes have # at an attribute and others a symbol."""
    changing = 0
    for k in range(m.rules[slot].outcome_count):
        changing += meet(m.outcomes[slot, k], field)
    return bool(0 < changing < m.rules[slot].outcome_count)


@kernel
def apply_mutation(m: Memory, slot: int, other: int) -> None:
    condition, rule = m.condition[slot], m.rules[slot]
    for w in range(len(condition)):
        word = condition[w]
        while word:
            if uniform(m) < m.settings.mu:
                field = field_of(m, word, w)
                shared = rule.length > 1 and meet(m.condition[other], field)
                guarded = shared or (rule.outcome_count > 1 and _outcomes_disagree(m, slot, field))
                if not (guarded and m.settings.guarded_mutation):
                    condition[w] &= ~field[w]
            word &= word - ONE


@inlined
def apply_crossover(m: Memory, a: int, b: int) -> None:
    """Two-point crossover of two children."""
    add_second_parent(m, a, m.rules[b].parent)
    add_second_parent(m, b, m.rules[a].parent)
    cut, other_cut = below(m, len(m.attribute_bits) + 1), below(m, len(m.attribute_bits))
    other_cut += other_cut >= cut
    first, second = m.condition[a], m.condition[b]
    for attribute in range(min(cut, other_cut), max(cut, other_cut)):
        for w in range(len(first)):
            differing = (first[w] ^ second[w]) & m.attribute_bits[attribute][w]
            first[w] ^= differing
            second[w] ^= differing


@inlined
def _worse(rule: Any, victim: Any) -> bool:
    if abs(rule.quality - victim.quality) > 0.1:
        return bool(rule.quality < victim.quality)
    if rule.marked != victim.marked:
        return bool(rule.marked)
    return bool(rule.t_av > victim.t_av)


@kernel
def delete_classifier(m: Memory, numerosity: int) -> None:
    """BEACS starts the search from a random rule, and the others from the first one looked at, as published."""
    victim = NONE
    if m.settings.random_victim:
        left = below(m, numerosity)
        for slot in action_set(m):
            victim = slot if left >= 0 else victim
            left -= m.rules[slot].numerosity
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
    known = find_subsumer(m, child, action_set(m), m.settings.ga_subsumption)
    if known == NONE:
        insert_acting(m, child)
        return
    m.rules[known].numerosity += not m.rules[known].marked
    release(m, child)


@kernel
def apply_ga(m: Memory) -> None:
    settings, time = m.settings, m.state.time
    numerosity = waited = 0
    for slot in action_set(m):
        numerosity += m.rules[slot].numerosity
        waited += m.rules[slot].numerosity * (time - m.rules[slot].t_ga)
    overgrown = settings.u_max < len(m.attribute_bits) and numerosity > _OVERGROWN * settings.theta_as
    if numerosity == 0 or (waited / numerosity <= settings.theta_ga and not overgrown):
        return

    total = 0.0
    for slot in action_set(m):
        m.rules[slot].t_ga = time
        total += cubed(m.rules[slot].quality) * m.rules[slot].numerosity
    a, b = copy_rule(m, select_offspring(m, total), GA), copy_rule(m, select_offspring(m, total), GA)
    apply_mutation(m, a, b)
    apply_mutation(m, b, a)
    summarise(m, a)
    summarise(m, b)
    first, second = m.rules[a], m.rules[b]
    if uniform(m) < settings.chi and same_effect(m, a, b):
        apply_crossover(m, a, b)
        first.specified, second.specified = size(m.condition[a]), size(m.condition[b])
        first.quality = second.quality = (first.quality + second.quality) / 2
        first.reward = second.reward = (first.reward + second.reward) / 2
        first.reward_b = second.reward_b = (first.reward_b + second.reward_b) / 2
    first.quality /= 2
    second.quality /= 2

    keep_first = not empty(m.condition[a])
    keep_second = not empty(m.condition[b]) and not equal(m, a, b)
    for removed in range(numerosity + keep_first + keep_second - settings.theta_as):
        delete_classifier(m, numerosity - removed)
    for child, keep in ((a, keep_first), (b, keep_second)):
        if keep:
            add_ga_classifier(m, child)
        else:
            release(m, child)
