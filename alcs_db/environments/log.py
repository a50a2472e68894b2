"""Recorded steps, as a learner goes through them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

LONGEST_TRIAL = 1000  # steps. A longer episode counts as several trials, so that a run can be stopped and measured.

# An observation, the action, its reward, the next observation, terminated, truncated, and whether it began an episode.
LoggedStep = tuple[tuple[int, ...], int, float, tuple[int, ...], bool, bool, bool]


def are_words(action_names: Sequence[str]) -> bool:
    """Numbers such as -1, 0 and 1 have an order of their own."""
    return not all(name.removeprefix("-").isdecimal() for name in action_names)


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
    unordered: bool = False  # its actions are words, and nobody has said in which order

    def first_position(self, number: int) -> int:
        """That of a trial's first step in the record, where a gap of one stands between any two trials."""
        return int(self.trials[number % len(self.trials), 0]) + number % len(self.trials)

    def trial(self, number: int) -> Iterator[LoggedStep]:
        """After the last comes the first again."""
        return self.steps.between(*self.trials[number % len(self.trials)])
