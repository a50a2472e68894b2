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


class Buffer(Checked):
    """Oldest first. An entry has a perception's number, actions, the reward, the next one's number, and the phase."""

    perceptions: list[list[str]]
    entries: list[tuple[Count, list[Count], Reward, Count, _Phase]]
    forbidden: list[list[Count]] | None = None  # for each entry, the actions that a mask ruled out at its end


def allocate_buffer(memory: Memory, capacity: int) -> None:
    settings = memory.settings
    memory.buffer, memory.drawn_entries = (
        records(capacity, DECISION),
        np.zeros(min(settings["replays"], capacity), np.int64),
    )
    memory.buffer_allowed = np.zeros((capacity, settings["actions"] if settings["masked"] else 0), bool)
    memory.resize("buffer_before", capacity)
    memory.resize("buffer_after", capacity)


def read_buffer(memory: Memory, layout: Layout) -> Buffer:
    buffered, capacity = int(memory.state["buffered_count"]), len(memory.buffer)
    at = np.arange(max(0, buffered - capacity), buffered) % capacity
    both = np.vstack([memory.buffer_before[at], memory.buffer_after[at]])
    distinct, numbers = np.unique(both, axis=0, return_inverse=True)
    held, (before, after) = memory.buffer[at], numbers.reshape(2, -1).tolist()
    digits = held["actions"][:, None] // memory.digit_value[:-1] % memory.digit_value[1] - 1
    actions = [row[:length] for row, length in zip(digits.tolist(), held["length"], strict=True)]
    masks = memory.buffer_allowed[at]
    return Buffer(
        perceptions=layout.decode(distinct).to_pylist(),
        entries=list(zip(before, actions, held["reward"].tolist(), after, held["phase"].tolist(), strict=True)),
        forbidden=[np.flatnonzero(~mask).tolist() for mask in masks] if memory.settings["masked"] else None,
    )


def write_buffer(memory: Memory, layout: Layout, buffer: Buffer) -> None:
    """The newest entries that fit. Each symbol must have its bit."""
    actions, longest = memory.settings["actions"], len(memory.digit_value) - 1
    forbidden = buffer.forbidden or [[]] * len(buffer.entries)
    if len(forbidden) != len(buffer.entries) or any(
        not taken or max(taken + barred) >= actions or max(before, after) >= len(buffer.perceptions)
        for (before, taken, _, after, _), barred in zip(buffer.entries, forbidden, strict=True)
    ):
        raise InputError("its buffer does not fit the environment.")
    fitting = [pair for pair in zip(buffer.entries, forbidden, strict=True) if len(pair[0][1]) <= longest]
    kept, looks = fitting[-len(memory.buffer) :], layout.encode(buffer.perceptions)
    for at, ((before, taken, reward, after, phase), barred) in enumerate(kept):
        memory.buffer[at] = np.add(taken, 1) @ memory.digit_value[: len(taken)], len(taken), reward, phase, 0
        memory.buffer_before[at], memory.buffer_after[at] = looks[before], looks[after]
        if memory.settings["masked"]:
            memory.buffer_allowed[at] = ~np.isin(np.arange(actions), barred)
    memory.buffer["drawn_at"][: memory.state["buffered_count"]] = 0
    memory.state["buffered_count"] = len(kept)
