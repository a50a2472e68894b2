"""The record of the steps that a learner met."""

import math
from array import array
from collections.abc import Callable, Sequence
from itertools import chain, repeat, starmap
from operator import itemgetter
from struct import Struct
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.rules.rule_tables import conforming
from alcs_db.rules.transitions import TRANSITIONS

MAX_TRANSITIONS = 200_000
MAX_CELLS = 8_000_000  # transitions times attributes, which bounds the memory of wide perceptions

Step = tuple[tuple[int, ...], int, tuple[int, ...]]  # an observation, an action, and the next observation
_FIGURES = ("count", "reward", "terminated", "starts", "reward_variance")


def capacity(attributes: int) -> int:
    """How many transitions a record holds."""
    return min(MAX_TRANSITIONS, MAX_CELLS // attributes)


def _hashed(observations: NDArray[Any]) -> NDArray[np.int64]:
    return np.asarray(observations @ np.random.default_rng(0).integers(2**62, size=observations.shape[1]))


class Experience:
    """Once it is full, the transitions that it has are counted on, and new ones are not taken."""

    def __init__(self, alphabets: Sequence[Sequence[str]]) -> None:
        self._alphabets, self.most = alphabets, capacity(len(alphabets))
        self._figures: dict[Step, list[Any]] = {}
        self._positions: dict[Step, array[float]] = {}  # of the steps of a log, each followed by its reward
        self._hashes: NDArray[np.int64] | None = None  # of the observations that a full record's steps start from
        self.unrecorded = 0  # steps

    def add(
        self, step: Step, reward: float, terminated: float, starts: float, count: int = 1, variance: float = 0.0
    ) -> None:
        """`count` steps with this mean `reward`, of which so many `terminated` a trial or were its first."""
        if known := self._figures.get(step):
            known[0] += count
            if reward != known[1] or variance != known[4]:  # kept as a resumed run is given them, and not as sums
                gap, share = reward - known[1], count / known[0]
                known[1] += gap * share
                known[4] += (variance + gap * gap * (1 - share) - known[4]) * share
            known[2] += terminated
            known[3] += starts
        elif len(self._figures) < self.most:
            self._figures[step] = [count, reward, terminated, starts, variance]
        else:
            self.unrecorded += count

    def add_position(self, step: Step, position: int, reward: float) -> None:
        """Note where in a log a `step` that is on record stands, and what it paid there."""
        if step in self._positions:
            self._positions[step].extend((position, reward))
        elif step in self._figures:
            self._positions[step] = array("d", (position, reward))

    def add_whole_trials(
        self, before: NDArray[Any], actions: NDArray[Any], after: NDArray[Any], rewards: NDArray[Any]
    ) -> None:
        """A row for each trial of one step. Once the record is full, most are ruled out by a hash."""
        parts = before, actions, after, rewards
        if len(self._figures) == self.most:
            if self._hashes is None:
                self._hashes = np.sort(_hashed(np.array([step[0] for step in self._figures], np.uint16)))
            hashes = _hashed(before)
            known = self._hashes[np.searchsorted(self._hashes, hashes) % self.most] == hashes
            parts = before[known], actions[known], after[known], rewards[known]
            self.unrecorded += int((~known).sum())
        for start, action, end, reward in zip(*(part.tolist() for part in parts), strict=True):
            self.add((tuple(start), action, tuple(end)), reward, True, True)

    def recall(self, table: pa.Table, positions: Callable[[Sequence[str]], tuple[int, ...]]) -> None:
        """Count on from an earlier record. What that does not say stays unknown."""
        for row in (row for batch in table.to_batches(4096) for row in batch.to_pylist() if not row["held_out"]):
            count, *others = (math.nan if row[name] is None else row[name] for name in _FIGURES)
            reward, terminated, starts, variance = others
            step = positions(row["perception"]), row["action"], positions(row["next_perception"])
            self.add(step, reward, terminated, starts, int(count), variance)
            for position, paid in zip(row["positions"] or (), row["rewards"] or repeat(reward), strict=False):
                self.add_position(step, position, paid)

    def take_over(self, earlier: "Experience") -> None:
        """Go on from the record of another learner in the same environment."""
        self._figures, self.unrecorded = earlier._figures, earlier.unrecorded
        self._positions = earlier._positions

    def _order_of_log(self, rewards_vary: NDArray[np.bool_]) -> dict[str, pa.Array]:
        lists = [self._positions.get(step, b"") for step in self._figures]
        positions, rewards = np.frombuffer(b"".join(lists)).reshape(-1, 2).T
        lengths = np.array([len(own) // 2 for own in lists])

        def by_transition(values: NDArray[Any], wanted: NDArray[np.bool_]) -> pa.Array:
            offsets = np.append(0, np.cumsum(lengths * wanted)).astype(np.int32)
            return pa.ListArray.from_arrays(offsets, values[np.repeat(wanted, lengths)], mask=pa.array(~wanted))

        return {
            "positions": by_transition(positions.astype(np.int64), np.ones(len(lists), bool)),
            "rewards": by_transition(rewards, rewards_vary),
        }

    def table(self) -> pa.Table:
        width, sizes = len(self._alphabets), list(map(len, self._alphabets))
        symbols, first = pa.array(chain(*self._alphabets), pa.string()), np.cumsum(sizes) - sizes

        def perceptions(side: int) -> pa.Array:
            # Several times quicker than giving NumPy the tuples.
            packed = b"".join(starmap(Struct(f"{width}I").pack, map(itemgetter(side), self._figures)))
            positions = np.frombuffer(packed, np.uint32).reshape(-1, width)
            return pa.FixedSizeListArray.from_arrays(symbols.take((positions + first).ravel()), width)

        figures = np.fromiter(chain.from_iterable(self._figures.values()), float).reshape(-1, len(_FIGURES)).T
        columns = {"perception": perceptions(0), "action": [step[1] for step in self._figures]}
        columns |= {"next_perception": perceptions(2)}
        columns |= {name: pa.array(values, from_pandas=True) for name, values in zip(_FIGURES, figures, strict=True)}
        if self._positions:
            columns |= self._order_of_log(rewards_vary=figures[_FIGURES.index("reward_variance")] > 0)
        return conforming(pa.table(columns), TRANSITIONS)
