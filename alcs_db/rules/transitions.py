"""What rules are about: the perceptions and transitions that can occur."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Perception = tuple[str, ...]

TRANSITIONS = pa.schema(  # as a run records them
    {
        "perception": pa.list_(pa.string()),
        "action": pa.int32(),
        "next_perception": pa.list_(pa.string()),
        "count": pa.int64(),
        # These three are null in the runs of release 0.1.0.
        "reward": pa.float64(),  # the mean
        "terminated": pa.int64(),  # how many of the steps ended their trial, other than by a time limit
        "starts": pa.int64(),  # how many began it
        "held_out": pa.bool_(),  # true for the steps of a log that were kept from the learner, and else null
        "reward_variance": pa.float64(),  # of those steps' rewards; null where `reward` is
        # Where in a log those steps stand. The steps of a trial are numbered in a row, and a gap follows its last.
        "positions": pa.list_(pa.int64()),
        "rewards": pa.list_(pa.float64()),  # of the steps at those positions, unless they are all the same
    }
)


def numbered_steps(
    before: Sequence[Sequence[str]], actions: Sequence[int], after: Sequence[Sequence[str]]
) -> tuple[list[Perception], NDArray[Any]]:
    """The distinct perceptions of some steps, and each step as a row of (perception, action, next perception)."""
    numbers: dict[Perception, int] = {}
    starts = [numbers.setdefault(tuple(perception), len(numbers)) for perception in before]
    ends = [numbers.setdefault(tuple(perception), len(numbers)) for perception in after]
    return list(numbers), np.column_stack([starts, actions, ends])


@dataclass(frozen=True)
class Transitions:
    """Iterating gives each `(perception, action, next perception)` that there is to know."""

    perceptions: Sequence[Perception]  # distinct
    acting: NDArray[np.intp]  # the perceptions in which an action is chosen
    triples: NDArray[Any]  # rows of (perception, action, next perception), the perceptions by their positions

    @classmethod
    def seen(cls, before: Sequence[Sequence[str]], actions: Sequence[int], after: Sequence[Sequence[str]]) -> Self:
        """The transitions of some distinct steps. A step that changed nothing leaves nothing to know."""
        perceptions, triples = numbered_steps(before, actions, after)
        return cls(perceptions, np.unique(triples[:, 0]), triples[triples[:, 0] != triples[:, 2]])

    @property
    def action_span(self) -> int:
        return int(self.triples[:, 1].max(initial=0)) + 1

    def __iter__(self) -> Iterator[tuple[Perception, int, Perception]]:
        perceptions = self.perceptions
        return ((perceptions[start], action, perceptions[end]) for start, action, end in self.triples.tolist())
