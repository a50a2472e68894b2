"""The paired learner's step: hold one rule for each perception throughout a trial, and credit its return.

An exploring trial is an experiment on one of its perceptions. A coin gives that one to a challenger or to
the incumbent, and the incumbents act everywhere else, so the two are compared on like trials.
"""

from alcs_db.learners.engine.bitset import assign, same
from alcs_db.learners.engine.compiler.kernels import kernel
from alcs_db.learners.engine.matching import form_match_set
from alcs_db.learners.engine.memory import BEGIN, NONE, TERMINATED, Memory
from alcs_db.learners.engine.paired import ga, tournament
from alcs_db.learners.engine.paired.genes import resolve
from alcs_db.learners.engine.random import below, uniform


@kernel
def _rule_for_trial(m: Memory) -> int:
    """The rule that acts at p1 throughout this trial, or NONE. It is settled at the first visit."""
    state = m.state
    for visit in range(state.visit_count):
        if same(m.visited[visit], m.p1):
            return int(m.visits[visit].slot)
    row = form_match_set(m, m.p1)
    slot = tournament.incumbent_of(m, row)
    if m.settings.exploring and (slot == NONE or not tournament.is_specific(m, slot)):
        ga.cover(m, row, slot)
        slot = tournament.incumbent_of(m, row)
    if state.visit_count == state.tested_visit and uniform(m) < 0.5:
        slot = tournament.challenger(m, row, slot)
    record = m.visits[state.visit_count]
    record.slot, record.discounted_return, record.discount = slot, 0.0, 1.0
    assign(m.visited[state.visit_count], m.p1)
    state.visit_count += 1
    return slot


@kernel
def _learn(m: Memory, visit: int) -> None:
    """Credit the trial's return to the rule that acted at a visit, promote it if it has won, and perhaps breed."""
    row, acting = form_match_set(m, m.visited[visit]), m.visits[visit].slot
    if tournament.credit(m, row, acting, m.visits[visit].discounted_return):
        if tournament.is_specific(m, acting):
            tournament.promote(m, row, acting)
        else:
            ga.specialise(m, row, acting)
    if uniform(m) < m.settings.ga_rate:
        ga.breed(m, row)


@kernel
def step(m: Memory, reward: float, phase: int) -> int:
    """Take in the perception in p1, and give the next action, or NONE when the trial is over."""
    settings, state = m.settings, m.state
    if phase == BEGIN:
        # One visit more than the last trial had can be drawn, so that longer trials are tested to their end.
        state.tested_visit = below(m, state.visit_count + 1) if settings.exploring else NONE
        state.visit_count = 0
    else:
        state.time += 1
        for visit in range(state.visit_count):
            record = m.visits[visit]
            record.discounted_return += record.discount * reward
            record.discount *= settings.gamma
    if phase < TERMINATED:
        slot = _rule_for_trial(m)
        if settings.epsilon > 0 and uniform(m) < settings.epsilon:
            slot = NONE
        action = NONE if slot == NONE else resolve(m, slot)
        state.chosen_rule = slot if action != NONE and m.is_allowed[action] else NONE
        return action if state.chosen_rule != NONE else int(m.allowed[below(m, state.allowed_count)])
    if 0 <= state.tested_visit < state.visit_count:
        state.updates += 1
        _learn(m, state.tested_visit)
    return NONE
