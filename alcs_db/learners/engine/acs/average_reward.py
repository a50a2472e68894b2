"""AACS2's estimate of the reward a step, rho. Rewards are learned relative to it, with no discount."""

from alcs_db.learners.engine.acs.action_selection import is_greedy
from alcs_db.learners.engine.acs.reinforcement import bootstraps
from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.matching import allowed_part, match_set
from alcs_db.learners.engine.memory import Memory

_FINITE = 1e80  # version 2 can diverge, and the rules must still be fit to store when Python notices


@inlined
def note_decision(m: Memory, ours: bool) -> None:
    """What `update_rho` needs of the moment of choice. Another's choice is greedy if ours could have been that."""
    state = m.state
    matching = match_set(m, allowed_part(m, state.chosen_row))
    state.greedy = not state.explored and (ours or is_greedy(m, matching, state.actions))
    if m.settings.rho_version == 2:
        state.value_before = bootstraps(m, matching)[0]


@inlined
def update_rho(m: Memory, reward: float, value: float) -> None:
    state = m.state
    if state.greedy:
        target = reward + state.value_before - value if m.settings.rho_version == 2 else reward
        state.rho = min(max(state.rho + m.settings.zeta * (target - state.rho), -_FINITE), _FINITE)
