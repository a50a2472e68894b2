"""The step in its parts, for a learner that chooses or learns in Python."""

from alcs_db.learners.engine.acs.action_selection import choose_action
from alcs_db.learners.engine.acs.reinforcement import fitness
from alcs_db.learners.engine.bitset import assign
from alcs_db.learners.engine.compiler.entries import entry
from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.matching import allowed_part, form_action_set, form_match_set, hold_match_sets
from alcs_db.learners.engine.memory import FULL, NONE, Memory
from alcs_db.learners.engine.random import uniform
from alcs_db.learners.engine.step import (
    decide,
    has_room,
    learn_from_step,
    next_action,
    note_decision,
    restore_decision,
    swap_in_decision,
)


@inlined
def _match(m: Memory) -> int:
    """The row of p1's match set."""
    hold_match_sets(m)
    return form_match_set(m, m.p1)


@entry
def match(m: Memory) -> int:
    """The row of the rules that can be chosen at p1."""
    return allowed_part(m, _match(m))


@entry
def choose(m: Memory) -> int:
    """The engine's choice at p1, which is not acted on yet."""
    return choose_action(m, _match(m))


@entry
def in_sequence(m: Memory) -> bool:
    """Whether the decision under way has a further action that can be taken at p1."""
    return bool(m.state.actions_run < m.state.length and m.is_allowed[next_action(m)])


@entry
def act(m: Memory, choice: int) -> int:
    """The next action: that of a sequence under way, or else the first of the choice, which becomes the decision."""
    if not in_sequence(m):
        decide(m, _match(m), choice)
        note_decision(m, False)
    return next_action(m)


@entry
def fitness_of(m: Memory, slot: int) -> float:
    return fitness(m, m.rules[slot])


@entry
def draw(m: Memory) -> float:
    return uniform(m)


@entry
def learn(m: Memory, action: int, reward: float, phase: int, replayed: bool) -> int:
    """Learn from `action`, which led from `m.given_p0` to p1, or from the decision under way if `action` is NONE.

    A given step can come in the middle of a sequence, so it leaves the decision under way as it was.
    The answer is NONE, or FULL.
    """
    state, is_own_decision = m.state, action == NONE
    hold_match_sets(m)
    row = state.chosen_row if is_own_decision else form_match_set(m, m.given_p0)
    if not has_room(m, row):
        return FULL
    if is_own_decision:
        assign(m.p0, m.match_perceptions[row])
        form_action_set(m)
    else:
        under_way = swap_in_decision(m, row, action + 1, 1)
        if not replayed:
            note_decision(m, False)
    next_row = learn_from_step(m, reward, phase, replayed)
    if not is_own_decision:
        restore_decision(m, under_way)
    return FULL if next_row == FULL else NONE
