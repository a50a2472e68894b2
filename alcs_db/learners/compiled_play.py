"""Whole trials that the engine plays by itself, in the model that has been written into its memory."""

from alcs_db.learners.engine import step as engine
from alcs_db.learners.engine.memory import FULL, NONE, Memory
from alcs_db.learners.playing import Limit, Played, Trials

_STEPS_BETWEEN_PAUSES = 200_000


def play_model(memory: Memory, trials: int, limit: Limit) -> Played:
    """Have the engine play whole trials. It pauses now and then, so that the limit and Ctrl-C are heeded."""
    state = memory.state
    state["trials"] = trials
    state["action"] = NONE
    state["replays_left"] = 0
    memory.totals[:] = 0
    while True:
        state["pause_at"] = state["time"] + _STEPS_BETWEEN_PAUSES
        answer = engine.play(memory)
        if answer == NONE:  # no action is to come, since all the trials are over
            exploited, explored = memory.totals.tolist()
            return Played(Trials(*explored), Trials(*exploited))
        if answer == FULL:
            memory.grow()
        elif limit.reached(state["steps"]):  # by a single trial
            return Played()
        elif state["trials"] > 1 and limit.reached(int(memory.totals["steps"].sum())):
            state["trials"] = 1  # only the trial under way is finished
