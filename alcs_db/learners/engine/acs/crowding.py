"""A bound on the action set, for noise that makes children faster than the GA or low quality deletes them."""

from alcs_db.learners.engine.compiler.kernels import kernel
from alcs_db.learners.engine.memory import NONE, Memory
from alcs_db.learners.engine.population import action_set, delete


@kernel
def thin_action_set(m: Memory) -> None:
    """Delete the rules of lowest quality until A has `max_action_set`. Those that were never wrong are spared."""
    while m.state.action_set_size > m.settings.max_action_set:
        worst = NONE
        for slot in action_set(m):
            if m.rules[slot].marked and (worst == NONE or m.rules[slot].quality < m.rules[worst].quality):
                worst = slot
        if worst == NONE:
            return
        delete(m, worst)
