"""The step in its parts, for a learner that chooses or learns in Python. They are compiled when first needed."""

from alcs_db.learners.engine.acs.action_selection import choose_action
from alcs_db.learners.engine.acs.reinforcement import fitness
from alcs_db.learners.engine.bitset import assign
from alcs_db.learners.engine.memory import FULL, NONE, Memory
from alcs_db.learners.engine.native import entry, inlined
from alcs_db.learners.engine.population import allowed_part, form_action_set, form_match_set
from alcs_db.learners.engine.random import uniform
from alcs_db.learners.engine.step import decide, has_room, learn_from_step, next_action


@inlined
def _hold_match_sets(m: Memory) -> None:
    """However many perceptions are looked up, the decision under way needs its own and the one before."""
    m.last_lookup[m.state.chosen_list] = m.last_lookup[m.state.previous_list] = m.state.lookups


@inlined
def _match(m: Memory) -> int:
    _hold_match_sets(m)
    return form_match_set(m, m.p1)


@entry
def match(m: Memory) -> int:
    """The row of the rules that can be chosen at p1."""
    return allowed_part(m, _match(m))


@entry
def choose(m: Memory) -> int:
    return choose_action(m, _match(m))


@entry
def in_sequence(m: Memory) -> bool:
    return bool(m.state.ran < m.state.length and m.is_allowed[next_action(m)])


@entry
def act(m: Memory, choice: int) -> int:
    """The next action: that of a sequence under way, or else the first of the choice."""
    if not in_sequence(m):
        decide(m, _match(m), choice)
    return next_action(m)


@entry
def fitness_of(m: Memory, slot: int) -> float:
    return fitness(m, m.rules[slot])


@entry
def draw(m: Memory) -> float:
    return uniform(m)


@entry
def learn(m: Memory, action: int, reward: float, phase: int) -> int:
    """Learn from `action`, which led from `m.given` to p1; or, if it is NONE, from the decision under way.

    Another's step has no rule behind it and no step before it, so it builds no sequence. It can come in the middle
    of one, so it leaves the decision under way as it found it.
    """
    state, own = m.state, action == NONE
    _hold_match_sets(m)
    row = state.chosen_list if own else form_match_set(m, m.given)
    if not has_room(m, row):
        return FULL
    under_way = state.previous, state.chosen_list, state.actions, state.length, state.ran
    if not own:
        state.previous, state.chosen_list, state.actions, state.length, state.ran = NONE, row, action + 1, 1, 1
    assign(m.p0, m.matched[row])
    form_action_set(m)
    learn_from_step(m, reward, phase)
    if not own:
        state.previous, state.chosen_list, state.actions, state.length, state.ran = under_way
    return NONE
