"""Compiled play of a quiz: a batch of its questions is a small model, whose trials start at one after the other."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.experience import Experience
from alcs_db.environments.quiz import REWARD, Quiz
from alcs_db.learners.engine.compiler.arrays import records
from alcs_db.learners.engine.memory import MOVE, Memory
from alcs_db.learners.playing import Limit, Played, play_model
from alcs_db.learners.transfer import first_bits_of

_BATCH = 2000


def _write_looks(memory: Memory, first: int, apart: int, questions: NDArray[Any]) -> None:
    """From state `first` on; and `apart` from each, how it looks once rightly answered."""
    first_bits = first_bits_of(memory)
    bits = np.zeros((len(questions), 64 * len(memory.p0)), bool)
    np.put_along_axis(bits, questions + first_bits, True, axis=1)
    for start in (first, first + apart):
        memory.state_perceptions[start : start + len(bits)] = np.packbits(bits, axis=1, bitorder="little").view(
            np.uint64
        )
        bits[:, first_bits[-1] : first_bits[-1] + 2] = False, True


def write_quiz(memory: Memory, quiz: Quiz) -> None:
    """After the states of a batch come those that knowledge is measured on."""
    (sample, answers), actions = quiz.sample, int(memory.settings["actions"])
    memory.resize("state_perceptions", 2 * (_BATCH + len(sample)))
    _write_looks(memory, 2 * _BATCH, len(sample), sample)
    asked = 2 * _BATCH + np.arange(len(sample))
    memory.transitions = np.column_stack([asked, answers, asked + len(sample)])
    memory.moves, memory.first_move = records(_BATCH * actions, MOVE), np.arange(_BATCH * actions).reshape(-1, actions)
    memory.moves["until"], memory.moves["ends"], memory.start_until = 1, True, np.ones(_BATCH)
    memory.settings["starts_in_order"] = True


def play_quiz(memory: Memory, quiz: Quiz, seeds: Iterable[int], limit: Limit, experience: Experience) -> Played:
    """A trial for each seed."""
    played, waiting = Played(), iter(seeds)
    while batch := list(islice(waiting, _BATCH)):
        questions, answers = quiz.questions(batch)
        _write_looks(memory, 0, _BATCH, questions)
        moves = memory.moves.reshape(_BATCH, -1)[: len(batch)]
        right = answers[:, None] == np.arange(moves.shape[1])
        moves["next"], moves["reward"] = np.arange(len(batch))[:, None] + _BATCH * right, REWARD * right
        moves["taken"] = memory.state["next_start"] = 0
        played = played.plus(play_model(memory, len(batch), limit))

        asked, actions = np.nonzero(moves["taken"])
        after = questions[asked]
        after[:, -1] = right[asked, actions]
        experience.add_whole_trials(questions[asked], actions, after, moves["reward"][asked, actions])
        if limit.reached(played.total.steps):
            break
    return played
