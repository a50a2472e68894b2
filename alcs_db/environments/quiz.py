"""Problems of one step, with too many states to list: a question, an answer, and whether it was right.

An ALCS learns from changes, so a last attribute turns from 0 to 1 when the answer is right.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.rules.transitions import Transitions

REWARD = 1000.0
_SAMPLE_SEEDS = range(2**90, 2**90 + 5000)  # These lie beyond the seed of any trial.


class Quiz(ABC):
    """A source of questions. Each trial's seed gives one row of raw inputs, which has one right action."""

    alphabets: Sequence[Sequence[str]]  # of the inputs, and then of the attribute that shows a right answer

    @abstractmethod
    def inputs(self, seeds: Sequence[int]) -> NDArray[Any]:
        """The raw inputs of a question, as a row for each seed."""

    @abstractmethod
    def answers(self, inputs: NDArray[Any]) -> NDArray[np.intp]:
        """The right action for each row."""

    @abstractmethod
    def positions(self, inputs: NDArray[Any]) -> NDArray[Any]:
        """For each row of inputs, the positions of its symbols in their alphabets."""

    def questions(self, seeds: Sequence[int]) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The first observation of each trial, and its right action."""
        inputs = self.inputs(seeds)
        positions = self.positions(inputs)
        unanswered = np.zeros(len(seeds), positions.dtype)
        return np.column_stack([positions, unanswered]), self.answers(inputs)

    @cached_property
    def sample(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The questions that knowledge is measured on."""
        return self.questions(_SAMPLE_SEEDS)

    @cached_property
    def sampled_transitions(self) -> Transitions:
        """The transition that the right answer makes, for each question of the sample."""
        observations, answers = self.sample
        columns = zip(self.alphabets, observations.T, strict=True)
        before = np.column_stack([np.array(alphabet, object)[positions] for alphabet, positions in columns])
        after = before.copy()
        after[:, -1] = self.alphabets[-1][1]
        perceptions = list(map(tuple, np.vstack([before, after]).tolist()))
        questions = np.arange(len(answers))
        return Transitions(perceptions, questions, np.column_stack([questions, answers, questions + len(answers)]))


@dataclass
class QuizSimulator:
    """One question at a time, for a learner that Python steps."""

    quiz: Quiz
    _question: tuple[int, ...] = ()
    _answer: int = 0

    def reset(self, seed: int) -> tuple[int, ...]:
        [question], [answer] = self.quiz.questions([seed])
        self._question, self._answer = tuple(question.tolist()), int(answer)
        return self._question

    def step(self, action: int) -> tuple[tuple[int, ...], float, bool]:
        right = int(action == self._answer)
        return (*self._question[:-1], right), REWARD * right, True
