"""An environment's states and moves as tables, where they are known."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.rules.transitions import Perception, Transitions

# A move is one possible outcome of an action in a state.
MOVE = np.dtype(
    [("state", "i8"), ("action", "i8"), ("next", "i8"), ("chance", "f8"), ("reward", "f8"), ("ends", "?")], align=True
)


@dataclass(frozen=True)
class Model:
    """The states, which are numbered from 0, and the moves between them. Several states may look alike."""

    seen: Sequence[Perception]  # what each state looks like
    start: NDArray[np.float64]  # each state's chance of starting a trial
    moves: NDArray[Any]  # MOVE records, sorted by state and action; none from a final state
    knowable: NDArray[np.bool_]  # per move: whether the knowledge metric counts it

    @property
    def stochastic(self) -> bool:
        """Whether some action can lead to more than one state."""
        return len(np.unique(self.moves[["state", "action", "next"]])) > len(np.unique(self.moves[["state", "action"]]))

    @cached_property
    def start_until(self) -> NDArray[np.float64]:
        """For each state, the chance of starting there or in an earlier one."""
        until = np.cumsum(self.start)
        until[np.flatnonzero(self.start)[-1] :] = 1  # so that rounding cannot overrun
        return until

    @cached_property
    def first_move(self) -> NDArray[np.int64]:
        """For each state and action, the row of `moves` at which its outcomes begin."""
        actions = int(self.moves["action"].max()) + 1
        keys = self.moves["state"] * actions + self.moves["action"]
        return np.searchsorted(keys, np.arange(len(self.seen) * actions)).reshape(-1, actions)

    @cached_property
    def move_until(self) -> NDArray[np.float64]:
        """For each move, the chance of it or an earlier one of its state and action."""
        first_rows = self.first_move[self.moves["state"], self.moves["action"]]
        total_through = np.cumsum(self.moves["chance"])
        total_before = total_through - self.moves["chance"]
        until: NDArray[np.float64] = total_through - total_before[first_rows]
        is_last_outcome = np.append(first_rows[1:] != first_rows[:-1], True)
        until[is_last_outcome] = 1  # so that rounding cannot overrun
        return until

    @cached_property
    def _start_list(self) -> list[float]:
        """`start_until` as a list, since NumPy is slow with one value at a time."""
        return list(self.start_until.tolist())

    @cached_property
    def _move_lists(self) -> tuple[Any, Any, Any]:
        """`first_move`, `move_until` and each move's outcome, as lists for the same reason."""
        return self.first_move.tolist(), self.move_until.tolist(), self.moves[["next", "reward", "ends"]].tolist()

    def first_state(self, drawn: float) -> int:
        """The state in which a trial starts, for a number that was `drawn` uniformly from 0 up to 1."""
        return bisect_right(self._start_list, drawn)

    def move(self, state: int, action: int, drawn: float) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the trial ends. The number that was `drawn` picks the outcome."""
        first_move, move_until, outcomes = self._move_lists
        row = first_move[state][action]
        while move_until[row] <= drawn:
            row += 1
        return outcomes[row]  # type: ignore[no-any-return]

    @cached_property
    def perception_of(self) -> NDArray[np.intp]:
        """For each state, the position of its perception in `transitions.perceptions`."""
        numbers: dict[Perception, int] = {}
        return np.array([numbers.setdefault(perception, len(numbers)) for perception in self.seen])

    @cached_property
    def transitions(self) -> Transitions:
        """The moves that knowledge is measured on, between perceptions in place of states."""
        perception_of, moves = self.perception_of, self.moves[self.knowable]
        triples = np.column_stack([perception_of[moves["state"]], moves["action"], perception_of[moves["next"]]])
        acting = np.unique(perception_of[self.moves["state"]])
        return Transitions(list(dict.fromkeys(self.seen)), acting, np.unique(triples, axis=0))
