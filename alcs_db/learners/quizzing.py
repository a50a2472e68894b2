"""Compiled play of a quiz, which has too many questions to be a model.

A batch of its questions is written into the engine as a small model, whose trials start at one question after the
other. A right answer leads to a second state, which looks like the question with its last attribute set to 1. The
engine's states are, in order: the batch, the batch answered, the sample that knowledge is measured on, and the sample
answered.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.experience import Experience
from alcs_db.environments.quiz import REWARD, Quiz
from alcs_db.learners.compiled_play import play_model
from alcs_db.learners.engine.compiler.arrays import records
from alcs_db.learners.engine.memory import MOVE, WORD_BITS, Memory
from alcs_db.learners.playing import Limit, Played
from alcs_db.learners.transfer import first_bits_of

_BATCH = 2000  # questions
_FIRST_SAMPLE_STATE = 2 * _BATCH


def _write_questions(memory: Memory, questions: NDArray[Any], first_asked: int, first_answered: int) -> None:
    """Write the perceptions of some questions, and of the same ones rightly answered, from these two states on."""

    def write(first_state: int, bits: NDArray[np.bool_]) -> None:
        vectors = np.packbits(bits, axis=1, bitorder="little").view(np.uint64)
        memory.state_perceptions[first_state : first_state + len(bits)] = vectors

    first_bits = first_bits_of(memory)
    bits = np.zeros((len(questions), WORD_BITS * len(memory.p0)), bool)
    np.put_along_axis(bits, questions + first_bits, True, axis=1)
    write(first_asked, bits)
    unanswered_bit = first_bits[-1]
    bits[:, unanswered_bit] = False
    bits[:, unanswered_bit + 1] = True
    write(first_answered, bits)


def write_quiz(memory: Memory, quiz: Quiz) -> None:
    """Write the quiz's sample, and make room for a batch."""
    sample, answers = quiz.sample
    memory.resize("state_perceptions", _FIRST_SAMPLE_STATE + 2 * len(sample))
    _write_questions(memory, sample, _FIRST_SAMPLE_STATE, _FIRST_SAMPLE_STATE + len(sample))
    sample_states = _FIRST_SAMPLE_STATE + np.arange(len(sample))
    memory.transitions = np.column_stack([sample_states, answers, sample_states + len(sample)])

    # Each question and action has a single move, which is certain and ends the trial.
    actions = int(memory.settings["actions"])
    memory.first_move = np.arange(_BATCH * actions).reshape(_BATCH, actions)
    memory.moves = records(_BATCH * actions, MOVE)
    memory.moves["until"] = 1
    memory.moves["ends"] = True
    memory.start_until = np.ones(_BATCH)
    memory.settings["starts_in_order"] = True


def play_quiz(memory: Memory, quiz: Quiz, seeds: Iterable[int], limit: Limit, experience: Experience) -> Played:
    """Play a trial for each seed, and add the exploring ones to the record."""
    played, unplayed_seeds = Played(), iter(seeds)
    while batch := list(islice(unplayed_seeds, _BATCH)):
        questions, answers = quiz.questions(batch)
        _write_questions(memory, questions, first_asked=0, first_answered=_BATCH)
        moves = memory.moves.reshape(_BATCH, -1)[: len(batch)]  # [question, action]
        is_right = answers[:, None] == np.arange(moves.shape[1])
        states = np.arange(len(batch))[:, None]
        moves["next"] = np.where(is_right, states + _BATCH, states)
        moves["reward"] = np.where(is_right, REWARD, 0)
        moves["taken"] = 0
        memory.state["next_start"] = 0
        played = played.plus(play_model(memory, len(batch), limit))

        explored, actions = np.nonzero(moves["taken"])
        after = questions[explored]
        after[:, -1] = is_right[explored, actions]
        experience.add_whole_trials(questions[explored], actions, after, moves["reward"][explored, actions])
        if limit.reached(played.total.steps):
            break
    return played
