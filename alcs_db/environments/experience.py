"""The record of the steps that a learner met: each distinct transition, with its count and its rewards."""

import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat, starmap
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

# A transition's figures are a plain list in this order, which is quick to update and to hand to NumPy.
_FIGURES = ("count", "reward", "terminated", "starts", "reward_variance")
_COUNT, _REWARD, _TERMINATED, _STARTS, _VARIANCE = range(len(_FIGURES))


def capacity(attributes: int) -> int:
    """How many transitions a record holds."""
    return min(MAX_TRANSITIONS, MAX_CELLS // attributes)


def _hashed(observations: NDArray[Any]) -> NDArray[np.int64]:
    """A number for each row, which is the same for equal rows and seldom for others."""
    return np.asarray(observations @ np.random.default_rng(0).integers(2**62, size=observations.shape[1]))


class Experience:
    """A record of limited size. Once full, it goes on counting the transitions that it has, and takes no others."""

    def __init__(self, alphabets: Sequence[Sequence[str]]) -> None:
        self._alphabets = alphabets
        self.most = capacity(len(alphabets))
        self._figures: dict[Step, list[Any]] = {}
        # For a log, each step has a position, its reward there, the next position, and so on.
        self._positions: dict[Step, array[float]] = {}
        self._hashes: NDArray[np.int64] | None = None  # of the observations that a full record's steps start from
        self.unrecorded = 0  # the number of steps that found no room

    def add(
        self, step: Step, reward: float, terminated: float, starts: float, count: int = 1, variance: float = 0.0
    ) -> None:
        """Add `count` steps of one transition, whose rewards have this mean and `variance`.

        `terminated` says how many of them ended their trial, and `starts` how many began it.
        """
        if figures := self._figures.get(step):
            figures[_COUNT] += count
            # The mean and variance are kept in place of sums, since those are what a resumed run reads from the store.
            if reward != figures[_REWARD] or variance != figures[_VARIANCE]:
                gap, share = reward - figures[_REWARD], count / figures[_COUNT]
                figures[_REWARD] += gap * share
                figures[_VARIANCE] += (variance + gap * gap * (1 - share) - figures[_VARIANCE]) * share
            figures[_TERMINATED] += terminated
            figures[_STARTS] += starts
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

    def _may_be_recorded(self, observations: NDArray[Any]) -> NDArray[np.bool_]:
        """For each observation, whether a transition of the full record may start from it. False is certain."""
        if self._hashes is None:
            self._hashes = np.sort(_hashed(np.array([before for before, _, _ in self._figures], np.uint16)))
        hashes = _hashed(observations)
        return np.asarray(self._hashes[np.searchsorted(self._hashes, hashes) % self.most] == hashes)

    def add_whole_trials(
        self, before: NDArray[Any], actions: NDArray[Any], after: NDArray[Any], rewards: NDArray[Any]
    ) -> None:
        """Add trials of one step each, with a row of each array for each trial."""
        if len(self._figures) == self.most:  # Most rows can then be ruled out at once.
            kept = self._may_be_recorded(before)
            before, actions, after, rewards = before[kept], actions[kept], after[kept], rewards[kept]
            self.unrecorded += int((~kept).sum())
        rows = zip(before.tolist(), actions.tolist(), after.tolist(), rewards.tolist(), strict=True)
        for start, action, end, reward in rows:
            self.add((tuple(start), action, tuple(end)), reward, True, True)

    def recall(self, table: pa.Table, positions_of: Callable[[Sequence[str]], tuple[int, ...]]) -> None:
        """Go on from a stored `table` of TRANSITIONS. A figure that is null there stays unknown, as NaN."""
        rows = (row for batch in table.to_batches(4096) for row in batch.to_pylist() if not row["held_out"])
        for row in rows:
            figures = (math.nan if row[name] is None else row[name] for name in _FIGURES)
            count, reward, terminated, starts, variance = figures
            step = positions_of(row["perception"]), row["action"], positions_of(row["next_perception"])
            self.add(step, reward, terminated, starts, int(count), variance)
            for position, paid in zip(row["positions"] or (), row["rewards"] or repeat(reward), strict=False):
                self.add_position(step, position, paid)

    def take_over(self, earlier: "Experience") -> None:
        """Go on from the record of another learner in the same environment."""
        self._figures, self.unrecorded = earlier._figures, earlier.unrecorded
        self._positions = earlier._positions

    def _log_columns(self, rewards_vary: NDArray[np.bool_]) -> dict[str, pa.Array]:
        """Each transition's positions in the log, and its rewards there unless they are all the same."""
        pairs_by_step = [self._positions.get(step, b"") for step in self._figures]
        positions, rewards = np.frombuffer(b"".join(pairs_by_step)).reshape(-1, 2).T
        lengths = np.array([len(pairs) // 2 for pairs in pairs_by_step])

        def by_transition(values: NDArray[Any], wanted: NDArray[np.bool_]) -> pa.Array:
            """A list of the values for each transition that is `wanted`, and null for the others."""
            offsets = np.append(0, np.cumsum(lengths * wanted)).astype(np.int32)
            return pa.ListArray.from_arrays(offsets, values[np.repeat(wanted, lengths)], mask=pa.array(~wanted))

        return {
            "positions": by_transition(positions.astype(np.int64), np.ones(len(lengths), bool)),
            "rewards": by_transition(rewards, rewards_vary),
        }

    def _perceptions(self, observations: Iterable[tuple[int, ...]]) -> pa.Array:
        """The observations as a column of lists of symbols."""
        width, sizes = len(self._alphabets), list(map(len, self._alphabets))
        all_symbols = pa.array(chain(*self._alphabets), pa.string())
        alphabet_starts = np.cumsum(sizes) - sizes
        # Packing the tuples is several times quicker than giving them to NumPy.
        packed = b"".join(starmap(Struct(f"{width}I").pack, observations))
        positions = np.frombuffer(packed, np.uint32).reshape(-1, width)
        return pa.FixedSizeListArray.from_arrays(all_symbols.take((positions + alphabet_starts).ravel()), width)

    def table(self) -> pa.Table:
        """The record as a table of TRANSITIONS."""
        columns = {
            "perception": self._perceptions(before for before, _, _ in self._figures),
            "action": [action for _, action, _ in self._figures],
            "next_perception": self._perceptions(after for _, _, after in self._figures),
        }
        figures = np.fromiter(chain.from_iterable(self._figures.values()), float).reshape(-1, len(_FIGURES)).T
        for name, values in zip(_FIGURES, figures, strict=True):
            columns[name] = pa.array(values, from_pandas=True)  # which turns NaN into null
        if self._positions:
            columns |= self._log_columns(rewards_vary=figures[_VARIANCE] > 0)
        return conforming(pa.table(columns), TRANSITIONS)
