"""The paired learner's step: hold one rule for each perception throughout a trial, and credit its return.

A trial is either greedy, and credits every rule that it held, or a test of one challenger, which alone is
credited. That is decided before the trial starts, so no estimate depends on how a trial happened to go.
"""

from alcs_db.learners.engine import niches
from alcs_db.learners.engine.chance import below, uniform
from alcs_db.learners.engine.genes import resolve
from alcs_db.learners.engine.memory import BEGIN, END, NONE, Memory
from alcs_db.learners.engine.native import kernel
from alcs_db.learners.engine.rulebook import delete, look_up, match_set
from alcs_db.learners.engine.vectors import assign, same

_OVERGENERAL = 3  # tolerances below the baseline at which a rule with wildcards has shown that it does not fit


@kernel
def _credit(m: Memory, visit: int, greedy: bool) -> None:
    settings, held, outcome = m.settings, m.visits[visit].slot, m.visits[visit].outcome
    row = look_up(m, m.visited[visit])
    anchor = m.rules[niches.anchor_of(m, row)]
    surprise, baseline, noise = outcome - anchor.baseline, anchor.baseline, anchor.noise
    misfit = surprise < -_OVERGENERAL * niches.tolerance(anchor)
    if greedy:
        baseline += settings.beta_rl * surprise
        noise += settings.beta_rl * (abs(surprise) - noise)
    for slot in match_set(m, row):
        rule = m.rules[slot]
        if rule.symbols == len(m.field):
            rule.baseline, rule.noise = baseline, noise
        if niches.shares_estimate(m, slot, held):
            rule.experience += 1
            rule.advantage += (surprise - rule.advantage) / min(rule.experience, settings.window)
            rule.reward = rule.advantage - niches.margin(m, rule, anchor)
    if misfit and m.rules[held].symbols < len(m.field):
        for at in range(m.match_sizes[row] - 1, -1, -1):
            if niches.shares_estimate(m, m.matching[row, at], held):
                delete(m, m.matching[row, at])
    if not greedy and uniform(m) < settings.ga_rate:
        niches.breed(m, row)


@kernel
def _hold(m: Memory) -> int:
    """The rule that acts for p1 in this trial, if any matches."""
    state = m.state
    for visit in range(state.visits):
        if same(m.visited[visit], m.p1):
            return int(m.visits[visit].slot)
    row = look_up(m, m.p1)
    if m.settings.exploring and niches.anchor_of(m, row) == NONE:
        niches.cover(m, row)
    slot = niches.challenger(m, row) if state.visits == state.tested else niches.incumbent(m, row)
    record = m.visits[state.visits]
    record.slot, record.outcome, record.discount = slot, 0.0, 1.0
    assign(m.visited[state.visits], m.p1)
    state.visits += 1
    return slot


@kernel
def step(m: Memory, reward: float, phase: int) -> int:
    settings, state = m.settings, m.state
    if phase == BEGIN:
        testing = settings.exploring and uniform(m) < settings.epsilon
        state.tested = below(m, max(state.visits, 1)) if testing else NONE
        state.visits = 0
    else:
        state.time += 1
        for visit in range(state.visits):
            record = m.visits[visit]
            record.outcome += record.discount * reward
            record.discount *= settings.gamma
    if phase != END:
        slot = _hold(m)
        return below(m, settings.actions) if slot == NONE else resolve(m, slot)
    for visit in range(state.visits if settings.exploring else 0):
        if state.tested == NONE or state.tested == visit:
            _credit(m, visit, state.tested == NONE)
    return NONE
