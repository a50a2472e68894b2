"""Recorded steps, as a learner goes through them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

# An observation, the action, its reward, the next observation, terminated, truncated, and whether it began an episode.
LoggedStep = tuple[tuple[int, ...], int, float, tuple[int, ...], bool, bool, bool]


@dataclass(frozen=True)
class Steps:
    before: NDArray[Any]  # [step, attribute]: a position in its alphabet
    action: NDArray[Any]
    reward: NDArray[Any]
    after: NDArray[Any]
    terminated: NDArray[Any]
    truncated: NDArray[Any]
    first: NDArray[Any]

    def between(self, start: int, end: int) -> Iterator[LoggedStep]:
        before, action, reward, after, *flags = (column[start:end].tolist() for column in vars(self).values())
        return zip(map(tuple, before), action, reward, map(tuple, after), *flags, strict=True)


@dataclass(frozen=True)
class Log:
    steps: Steps
    trials: NDArray[Any]  # to learn from, each as its first step and the one after its last
    passes: int | None = None  # which a run makes, in place of a number of trials

    def trial(self, number: int) -> Iterator[LoggedStep]:
        """After the last comes the first again."""
        return self.steps.between(*self.trials[number % len(self.trials)])
