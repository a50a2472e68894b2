"""Recorded steps, as a learner goes through them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

LONGEST_TRIAL = 1000  # steps. A longer episode counts as several trials, so that a run can be stopped and measured.

# An observation, the action, its reward, the next observation, terminated, truncated, and whether it began an episode.
LoggedStep = tuple[tuple[int, ...], int, float, tuple[int, ...], bool, bool, bool]


def are_words(action_names: Sequence[str]) -> bool:
    """Whether some action's name is a word. Numbers such as -1, 0 and 1 have an order, while words have none."""
    return not all(name.removeprefix("-").isdecimal() for name in action_names)


@dataclass(frozen=True)
class Steps:
    """A log's steps in the order in which they happened, with a row of each array for each step.

    The log's digest is taken over these fields in this order.
    """

    before: NDArray[Any]  # [step, attribute]: a position in its alphabet
    action: NDArray[Any]
    reward: NDArray[Any]
    after: NDArray[Any]  # like `before`
    terminated: NDArray[Any]
    truncated: NDArray[Any]  # whether its episode stops here without having terminated
    first: NDArray[Any]  # whether it begins an episode

    def between(self, start: int, end: int) -> Iterator[LoggedStep]:
        """The steps from `start` up to `end`, as plain Python values."""
        before, action, reward, after, *flags = (column[start:end].tolist() for column in vars(self).values())
        return zip(map(tuple, before), action, reward, map(tuple, after), *flags, strict=True)


@dataclass(frozen=True)
class Log:
    """The steps, and the trials among them that a learner goes through. The other trials are held out."""

    steps: Steps
    trials: NDArray[Any]  # a row for each trial, with the number of its first step and that of the one after its last
    unordered: bool = False  # its actions are words, and nobody has said in which order

    def first_position(self, number: int) -> int:
        """The position that the record of transitions gives to the first step of a trial.

        Each trial is moved along by one more than the one before, so that a gap shows where a trial ends.
        """
        trial = number % len(self.trials)
        return int(self.trials[trial, 0]) + trial

    def trial(self, number: int) -> Iterator[LoggedStep]:
        """The steps of the trial of this `number`. After the last trial comes the first again."""
        return self.steps.between(*self.trials[number % len(self.trials)])
