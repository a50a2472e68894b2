"""The buffer of experience replay, between the engine's memory and a checkpoint."""

from typing import Annotated

import numpy as np
from pydantic import Field

from alcs_db.checking import Checked
from alcs_db.errors import InputError
from alcs_db.learners.engine.compiler.arrays import records
from alcs_db.learners.engine.memory import CONTINUE, DECISION, TRUNCATED, Memory
from alcs_db.rules.bits import Layout
from alcs_db.rules.parameters import Count, Reward

_Phase = Annotated[int, Field(ge=CONTINUE, le=TRUNCATED)]
_NEVER_DRAWN = 0


class Buffer(Checked):
    """The buffer as a checkpoint holds it."""

    perceptions: list[list[str]]
    # Oldest first: the number of a perception, the actions, the reward, the next perception's number, and the phase.
    entries: list[tuple[Count, list[Count], Reward, Count, _Phase]]
    forbidden: list[list[Count]] | None = None  # for each entry, the actions that a mask ruled out at its end


def allocate_buffer(memory: Memory, capacity: int) -> None:
    settings = memory.settings
    memory.buffer = records(capacity, DECISION)
    memory.resize("buffer_before", capacity)
    memory.resize("buffer_after", capacity)
    memory.buffer_allowed = np.zeros((capacity, settings["actions"] if settings["masked"] else 0), bool)
    memory.drawn_entries = np.zeros(min(settings["replays"], capacity), np.int64)


def read_buffer(memory: Memory, layout: Layout) -> Buffer:
    buffered, capacity = int(memory.state["buffered_count"]), len(memory.buffer)
    oldest_first = np.arange(max(0, buffered - capacity), buffered) % capacity
    decisions = memory.buffer[oldest_first]

    vectors = np.vstack([memory.buffer_before[oldest_first], memory.buffer_after[oldest_first]])
    distinct_vectors, numbers = np.unique(vectors, axis=0, return_inverse=True)
    before, after = numbers.reshape(2, -1).tolist()

    digits = decisions["actions"][:, None] // memory.digit_value[:-1] % memory.digit_value[1]  # [entry, position]
    actions = [row[:length] for row, length in zip((digits - 1).tolist(), decisions["length"], strict=True)]
    rewards, phases = decisions["reward"].tolist(), decisions["phase"].tolist()

    forbidden = None
    if memory.settings["masked"]:
        forbidden = [np.flatnonzero(~mask).tolist() for mask in memory.buffer_allowed[oldest_first]]
    return Buffer(
        perceptions=layout.decode(distinct_vectors).to_pylist(),
        entries=list(zip(before, actions, rewards, after, phases, strict=True)),
        forbidden=forbidden,
    )


def _fits(buffer: Buffer, forbidden: list[list[int]], action_count: int) -> bool:
    """Whether every number in a buffer is one that compiled code can safely index with."""
    if len(forbidden) != len(buffer.entries):
        return False
    for (before, actions, _, after, _), forbidden_actions in zip(buffer.entries, forbidden, strict=True):
        if not actions or max(actions + forbidden_actions) >= action_count:
            return False
        if max(before, after) >= len(buffer.perceptions):
            return False
    return True


def write_buffer(memory: Memory, layout: Layout, buffer: Buffer) -> None:
    """Fill the engine's buffer with the newest entries that it has room for. Each symbol must have its bit already.

    An entry is left out if it has more actions than this learner's rules can.
    """
    action_count, longest_sequence = memory.settings["actions"], len(memory.digit_value) - 1
    forbidden = buffer.forbidden or [[] for _ in buffer.entries]
    if not _fits(buffer, forbidden, action_count):
        raise InputError("its buffer does not fit the environment.")
    usable = [number for number, (_, actions, *_) in enumerate(buffer.entries) if len(actions) <= longest_sequence]
    kept = usable[-len(memory.buffer) :]
    vectors = layout.encode(buffer.perceptions)
    for position, number in enumerate(kept):
        before, actions, reward, after, phase = buffer.entries[number]
        digits = np.add(actions, 1) @ memory.digit_value[: len(actions)]
        memory.buffer[position] = digits, len(actions), reward, phase, _NEVER_DRAWN
        memory.buffer_before[position], memory.buffer_after[position] = vectors[before], vectors[after]
        if memory.settings["masked"]:
            memory.buffer_allowed[position] = ~np.isin(np.arange(action_count), forbidden[number])
    memory.buffer["drawn_at"][: memory.state["buffered_count"]] = _NEVER_DRAWN
    memory.state["buffered_count"] = len(kept)
