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
_SAMPLE_SEEDS = range(2**90, 2**90 + 5000)  # beyond those of any trial


class Quiz(ABC):
    alphabets: Sequence[Sequence[str]]

    @abstractmethod
    def inputs(self, seeds: Sequence[int]) -> NDArray[Any]:
        """A row of values for each seed."""

    @abstractmethod
    def answers(self, inputs: NDArray[Any]) -> NDArray[np.intp]:
        """The right action for each row."""

    @abstractmethod
    def positions(self, inputs: NDArray[Any]) -> NDArray[Any]:
        """Those of each row's symbols in their alphabets."""

    def questions(self, seeds: Sequence[int]) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The first observation of each trial, and its right action."""
        positions = self.positions(inputs := self.inputs(seeds))
        return np.column_stack([positions, np.zeros(len(seeds), positions.dtype)]), self.answers(inputs)

    @cached_property
    def sample(self) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The questions that knowledge is measured on."""
        return self.questions(_SAMPLE_SEEDS)

    @cached_property
    def sampled_transitions(self) -> Transitions:
        """Those questions, rightly answered."""
        observations, answers = self.sample
        before = np.column_stack([np.array(own, object)[at] for own, at in zip(self.alphabets, observations.T)])  # noqa: B905
        after, asked = before.copy(), np.arange(len(answers))
        after[:, -1] = self.alphabets[-1][1]
        triples = np.column_stack([asked, answers, asked + len(asked)])
        return Transitions(list(map(tuple, np.vstack([before, after]).tolist())), asked, triples)


@dataclass
class QuizSimulator:
    """One question at a time, for a learner that Python steps."""

    quiz: Quiz
    _question: tuple[int, ...] = ()
    _answer: int = 0

    def reset(self, seed: int) -> tuple[int, ...]:
        [question], [self._answer] = (part.tolist() for part in self.quiz.questions([seed]))
        self._question = tuple(question)
        return self._question

    def step(self, action: int) -> tuple[tuple[int, ...], float, bool]:
        right = int(action == self._answer)
        return (*self._question[:-1], right), REWARD * right, True
