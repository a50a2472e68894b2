"""The one learning step, and the loop that plays trials in a model. Python enters here.

A call can break off among its replays to ask for room. `state.replays_left` is then above 0, and the next call skips
what was done already and goes on with them.
"""

from alcs_db.learners.engine.acs import average_reward, replay
from alcs_db.learners.engine.acs.action_selection import bare, choose_action
from alcs_db.learners.engine.acs.alp import apply_alp
from alcs_db.learners.engine.acs.behavioural_sequences import penalise_loop
from alcs_db.learners.engine.acs.effects import anticipated, summarise, update_signature
from alcs_db.learners.engine.acs.ga import apply_ga
from alcs_db.learners.engine.acs.reinforcement import apply_reinforcement, bootstraps
from alcs_db.learners.engine.bitset import assign, remove
from alcs_db.learners.engine.compiler.entries import entry
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.matching import (
    allowed_part,
    form_action_set,
    form_match_set,
    hold_match_sets,
    match_set,
    rebuild_index,
)
from alcs_db.learners.engine.memory import BEGIN, CONTINUE, FULL, NONE, PAUSED, TERMINATED, TRUNCATED, Memory
from alcs_db.learners.engine.paired import step as paired
from alcs_db.learners.engine.paired.genes import express
from alcs_db.learners.engine.population import add_to_lists, sweep
from alcs_db.learners.engine.random import below, uniform

Decision = tuple[int, int, int, int, int]  # the state's previous_rule, chosen_row, actions, length and actions_run

_SLOTS_FOR_EACH_RULE = 3  # each rule of A can yield a child, a merger and a sequence
_SPARE_SLOTS = 12  # for covering and the GA, and for the offspring of the GA's children if it runs before the ALP
_FEW_DELETED = 64  # rules. Sweeping rebuilds the index, so it waits for this many, and for a quarter of `by_age` more.


@inlined
def has_room(m: Memory, row: int) -> bool:
    """Whether there is room to learn from a step that began at this match set. If not, `m.needed` says how much."""
    state, needed = m.state, m.needed
    if state.deleted_count > _FEW_DELETED + state.by_age_count // 4:
        sweep(m)
    # A new niche of the paired learner has a rule for each action.
    slots = _SPARE_SLOTS + (m.settings.actions if m.uses.paired else _SLOTS_FOR_EACH_RULE * m.match_sizes[row])
    outcomes = state.most_outcomes
    if m.uses.epe:  # a merger has the outcomes of two rules, neither of which is a long list
        outcomes += min(outcomes, m.settings.theta_outcomes)
    aliased, visits = state.aliased_count + 1, state.visit_count + 1
    free_slots = min(state.free_count, len(m.by_age) - state.by_age_count)
    rules_fit = slots <= free_slots and outcomes <= m.outcome_counts.shape[1]
    if rules_fit and aliased <= len(m.aliased_perceptions) and visits <= len(m.visits):
        return True
    needed.slots, needed.outcomes, needed.aliased_perceptions, needed.visits = slots, outcomes, aliased, visits
    return False


@inlined
def _is_frozen(m: Memory) -> bool:
    """Whether nothing at all is being learned, so that neither A nor a bootstrap is needed."""
    return bool(not m.settings.exploring and m.settings.beta_rl == 0)


@inlined
def _note_change(m: Memory) -> None:
    assign(m.change, m.p1)
    remove(m.change, m.p0)


@inlined
def next_action(m: Memory) -> int:
    """The action of the decision under way that is to be taken next."""
    state = m.state
    if state.length == 1:
        return int(state.actions - 1)
    return int(state.actions // m.digit_value[state.actions_run] % m.digit_value[1] - 1)


@inlined
def note_decision(m: Memory, engine_chose: bool) -> None:
    """Tell AACS2 of the decision that has just been made, by the engine or by someone else."""
    if m.uses.average_reward and m.settings.exploring:
        average_reward.note_decision(m, engine_chose)
    m.state.explored = False


@inlined
def decide(m: Memory, row: int, choice: int) -> None:
    """Make a choice the decision under way. It starts from p1, which becomes p0, and whose match set is `row`."""
    state = m.state
    state.previous_rule, state.previous_row = state.chosen_rule, state.chosen_row
    state.chosen_rule, state.chosen_row, state.actions_run = max(choice, NONE), row, 0
    if choice >= 0:
        state.actions, state.length = m.rules[choice].actions, m.rules[choice].length
    else:
        state.actions, state.length = bare(choice) + 1, 1
    assign(m.p0, m.p1)
    if not _is_frozen(m):
        form_action_set(m)


@inlined
def swap_in_decision(m: Memory, row: int, actions: int, length: int) -> Decision:
    """Put another decision in place of the one under way, and give that one for `restore_decision`.

    The other has been run to its end from the perception of `row`. It has no rule behind it and no step before it, so
    it builds no sequence.
    """
    state = m.state
    under_way = state.previous_rule, state.chosen_row, state.actions, state.length, state.actions_run
    restore_decision(m, (NONE, row, actions, length, length))
    assign(m.p0, m.match_perceptions[row])
    form_action_set(m)
    return under_way


@inlined
def restore_decision(m: Memory, decision: Decision) -> None:
    state = m.state
    state.previous_rule, state.chosen_row, state.actions, state.length, state.actions_run = decision


@kernel
def update(m: Memory, reward: float, phase: int, replayed: bool) -> int:
    """The one learning step, for the decision that led to p1. Gives the row of p1's match set, or NONE at the end."""
    settings, state = m.settings, m.state
    if m.uses.pep and settings.ga_before_alp and settings.exploring and settings.do_ga:
        apply_ga(m)
    ended = phase == TERMINATED or (phase == TRUNCATED and not settings.bootstrap_truncated)
    row = NONE if ended else form_match_set(m, m.p1)
    value, value_b = (0.0, 0.0) if ended or _is_frozen(m) else bootstraps(m, match_set(m, allowed_part(m, row)))
    if settings.exploring:
        state.updates += 1
        _note_change(m)
        apply_alp(m)
        if m.uses.average_reward and not replayed:
            average_reward.update_rho(m, reward, value)
    apply_reinforcement(m, reward, value, value_b)
    if settings.exploring and settings.do_ga and not (m.uses.bacs_sequences and state.length > 1):
        apply_ga(m)
    return row


@kernel
def _replay(m: Memory) -> int:
    """Learn from the entries that were drawn, and come back to p1. Gives the row of its match set, or FULL."""
    state = m.state
    while state.replays_left:
        position = m.drawn_entries[state.replays_left - 1]
        hold_match_sets(m)
        row, decision = form_match_set(m, m.buffer_before[position]), m.buffer[position]
        if not has_room(m, row):
            return FULL
        under_way = swap_in_decision(m, row, decision.actions, decision.length)
        replay.arrive_as(m, position)
        update(m, decision.reward, decision.phase, True)
        restore_decision(m, under_way)
        state.replays_left -= 1
    hold_match_sets(m)
    replay.arrive_as(m, replay.newest(m))
    return form_match_set(m, m.p1)


@kernel
def learn_from_step(m: Memory, reward: float, phase: int, replayed: bool) -> int:
    """Learn from the decision under way, whose latest action has led to p1.

    Gives the row of p1's match set; NONE if a sequence goes on or the trial has ended; or FULL. A step that is
    `replayed` is not put into the buffer again, and does not move AACS2's rho.
    """
    settings, state = m.settings, m.state
    if not (m.uses.replay and state.replays_left):
        if settings.exploring and m.uses.bacs_sequences and state.length > 1:
            penalise_loop(m)
        if state.actions_run < state.length:
            if phase == CONTINUE and m.is_allowed[next_action(m)]:
                return NONE
            # The sequence is cut short, so the rules for the part that was run are the ones that learn.
            state.actions, state.length = state.actions % m.digit_value[state.actions_run], state.actions_run
            form_action_set(m)
        goes_to_buffer = m.uses.replay and settings.exploring and not replayed
        if not goes_to_buffer or m.uses.behavioural_sequences:  # only the step itself can build a sequence
            row = update(m, reward, phase, replayed)
            if not goes_to_buffer:
                return row
        replay.store_and_draw(m, reward, phase)
    return _replay(m)


@entry
def step(m: Memory, reward: float, phase: int) -> int:
    """Take in the perception in p1 and give the next action, or NONE when the trial is over, or FULL."""
    state = m.state
    if not (m.uses.replay and state.replays_left):
        if not has_room(m, state.chosen_row):
            return FULL
        if m.uses.paired:
            return paired.step(m, reward, phase)
        if phase != BEGIN:
            state.time += 1
        state.actions_run += 1
    if phase == BEGIN:
        state.chosen_rule, state.replays_left, row = NONE, 0, form_match_set(m, m.p1)
    else:
        row = learn_from_step(m, reward, phase, False)
    if row == FULL:
        return FULL
    if phase >= TERMINATED:
        return NONE
    if row != NONE:  # otherwise a sequence goes on
        guided = state.offered_count > 0
        choice = bare(m.offered[below(m, state.offered_count)]) if guided else choose_action(m, row)
        decide(m, row, choice)
        note_decision(m, not guided)
        state.offered_count = 0
    return next_action(m)


@inlined
def _move(m: Memory) -> tuple[float, int]:
    """Start a trial in the model, or take the action there. Sets p1, and gives the reward and the phase."""
    settings, state = m.settings, m.state
    drawn = 0.0 if settings.starts_in_order else uniform(m)
    if state.action == NONE:
        state.model_state, state.steps, state.reward = state.next_start, 0, 0.0
        if settings.starts_in_order:
            state.next_start += 1
        while m.start_until[state.model_state] <= drawn:
            state.model_state += 1
        reward, phase = 0.0, BEGIN
    else:
        position = m.first_move[state.model_state, state.action]
        while m.moves[position].until <= drawn:
            position += 1
        move = m.moves[position]
        state.model_state, reward = move.next, move.reward
        if settings.exploring:
            move.taken += 1
            move.starts += state.steps == 0
        state.steps += 1
        state.reward += reward
        phase = TERMINATED if move.ends else TRUNCATED if state.steps >= settings.max_steps else CONTINUE
    assign(m.p1, m.state_perceptions[state.model_state])
    return reward, phase


@entry
def play(m: Memory) -> int:
    """Play `state.trials` trials in the model, and give NONE. Called again after FULL or PAUSED, it goes on."""
    settings, state = m.settings, m.state
    while state.trials:
        if m.uses.replay and state.replays_left:
            reward, phase = 0.0, m.buffer[replay.newest(m)].phase
        elif not has_room(m, state.chosen_row):
            return FULL
        elif state.time >= state.pause_at:
            return PAUSED
        else:
            reward, phase = _move(m)
        state.action = step(m, reward, phase)
        if state.action == FULL:
            return FULL
        if phase >= TERMINATED:
            totals = m.totals[int(settings.exploring)]
            state.trials -= 1
            state.trials_before += 1
            totals.trials += 1
            totals.steps += state.steps
            totals.reward += state.reward
            totals.squared_steps += float(state.steps) ** 2
            totals.squared_reward += state.reward**2
            if settings.alternating:
                settings.exploring = not settings.exploring
                settings.epsilon, settings.other_epsilon = settings.other_epsilon, settings.epsilon
    return NONE


@entry
def take_in_rules(m: Memory, count: int) -> None:
    """Take in the rules that Python wrote into the first slots."""
    for slot in range(count):
        summarise(m, slot)
        if m.uses.paired:
            express(m, slot)
        add_to_lists(m, slot)


@entry
def lay_out_again(m: Memory) -> None:
    """Renew what is derived from the bits of the rules, after `Memory.lay_out` has moved them."""
    rebuild_index(m)
    for slot in m.by_age[: m.state.by_age_count]:
        update_signature(m, slot)


@entry
def count_known(m: Memory) -> int:
    """How many of the model's transitions a reliable single-action rule anticipates. It overwrites p0 and p1."""
    known = 0
    for number in range(len(m.transitions)):
        before, action, after = m.transitions[number, 0], m.transitions[number, 1], m.transitions[number, 2]
        assign(m.p0, m.state_perceptions[before])
        assign(m.p1, m.state_perceptions[after])
        _note_change(m)
        for slot in match_set(m, form_match_set(m, m.p0)):
            rule = m.rules[slot]
            if rule.actions == action + 1 and rule.quality > m.settings.theta_r and anticipated(m, slot) != NONE:
                known += 1
                break
    return known
