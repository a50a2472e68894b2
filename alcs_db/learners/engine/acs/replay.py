"""Experience replay: a first-in, first-out buffer of decisions, and the draws from it."""

from alcs_db.learners.engine.bitset import assign
from alcs_db.learners.engine.compiler.kernels import inlined, kernel
from alcs_db.learners.engine.memory import Memory
from alcs_db.learners.engine.random import below


@inlined
def newest(m: Memory) -> int:
    return int((m.state.buffered_count - 1) % len(m.buffer))


@kernel
def store_and_draw(m: Memory, reward: float, phase: int) -> None:
    """Put the decision that led to p1 into the buffer. If that is full enough, draw distinct entries to replay."""
    state, capacity = m.state, len(m.buffer)
    state.buffered_count += 1
    at, held = newest(m), min(state.buffered_count, capacity)
    entry = m.buffer[at]
    entry.actions, entry.length, entry.reward, entry.phase = state.actions, state.length, reward, phase
    assign(m.buffer_before[at], m.p0)
    assign(m.buffer_after[at], m.p1)
    for action in range(m.buffer_allowed.shape[1]):
        m.buffer_allowed[at, action] = m.is_allowed[action]
    if held < m.settings.buffer_min:
        return
    state.replays_left = min(m.settings.replays, held)
    oldest, left = (state.buffered_count - held) % capacity, state.replays_left
    while left:
        at = oldest + below(m, held)
        at -= capacity * (at >= capacity)
        if m.buffer[at].drawn_at != state.buffered_count:
            m.buffer[at].drawn_at = state.buffered_count
            left -= 1
            m.drawn_entries[left] = at


@inlined
def arrive_as(m: Memory, at: int) -> None:
    """p1, and the actions allowed there, become those of an entry."""
    assign(m.p1, m.buffer_after[at])
    for action in range(m.buffer_allowed.shape[1]):
        m.is_allowed[action] = m.buffer_allowed[at, action]
