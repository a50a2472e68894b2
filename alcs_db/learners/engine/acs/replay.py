"""Experience replay: a first-in, first-out buffer of decisions, and the draws from it."""

from alcs_db.learners.engine.bitset import assign
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import Memory
from alcs_db.learners.engine.random import below


@inlined
def newest(m: Memory) -> int:
    """The position in the buffer of the entry that was stored last."""
    return int((m.state.buffered_count - 1) % len(m.buffer))


@kernel
def store_and_draw(m: Memory, reward: float, phase: int) -> None:
    """Put the decision that led to p1 into the buffer. If that is full enough, draw distinct entries to replay."""
    state, capacity = m.state, len(m.buffer)
    state.buffered_count += 1
    position, entries = newest(m), min(state.buffered_count, capacity)
    entry = m.buffer[position]
    entry.actions, entry.length, entry.reward, entry.phase = state.actions, state.length, reward, phase
    assign(m.buffer_before[position], m.p0)
    assign(m.buffer_after[position], m.p1)
    for action in range(m.buffer_allowed.shape[1]):
        m.buffer_allowed[position, action] = m.is_allowed[action]
    if entries < m.settings.buffer_min:
        return
    state.replays_left = min(m.settings.replays, entries)
    oldest, draws_left = (state.buffered_count - entries) % capacity, state.replays_left
    while draws_left:
        position = oldest + below(m, entries)
        if position >= capacity:
            position -= capacity
        if m.buffer[position].drawn_at != state.buffered_count:
            m.buffer[position].drawn_at = state.buffered_count
            draws_left -= 1
            m.drawn_entries[draws_left] = position


@inlined
def arrive_as(m: Memory, position: int) -> None:
    """Let p1, and the actions that are allowed there, be those of an entry."""
    assign(m.p1, m.buffer_after[position])
    for action in range(m.buffer_allowed.shape[1]):
        m.is_allowed[action] = m.buffer_allowed[position, action]
