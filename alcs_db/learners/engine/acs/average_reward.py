"""AACS2's estimate of the mean reward of a step, rho. Rewards are learned relative to it, with no discount."""

from alcs_db.learners.engine.acs.action_selection import is_greedy
from alcs_db.learners.engine.acs.reinforcement import bootstraps
from alcs_db.learners.engine.compiler.kernels import inlined
from alcs_db.learners.engine.matching import allowed_part, match_set
from alcs_db.learners.engine.memory import Memory

# Version 2 can diverge. With this bound on rho, the rules are still fit to store by the time that Python notices.
_FINITE = 1e80


@inlined
def note_decision(m: Memory, engine_chose: bool) -> None:
    """Keep what `update_rho` will need. Someone else's choice counts as greedy if the engine's could have been that."""
    state = m.state
    matching = match_set(m, allowed_part(m, state.chosen_row))
    state.greedy = not state.explored and (engine_chose or is_greedy(m, matching, state.actions))
    if m.settings.rho_version == 2:
        state.value_before = bootstraps(m, matching)[0]


@inlined
def update_rho(m: Memory, reward: float, value: float) -> None:
    """Move rho toward its target, if the choice was greedy. `value` is that of p1."""
    state = m.state
    if state.greedy:
        target = reward + state.value_before - value if m.settings.rho_version == 2 else reward
        state.rho = min(max(state.rho + m.settings.zeta * (target - state.rho), -_FINITE), _FINITE)
