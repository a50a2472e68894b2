"""An environment's states and moves as tables, where they are known."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.rules.transitions import Perception, Transitions

MOVE = np.dtype(
    [("state", "i8"), ("action", "i8"), ("next", "i8"), ("chance", "f8"), ("reward", "f8"), ("ends", "?")], align=True
)


@dataclass(frozen=True)
class Model:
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
        """For each state and action, where its moves begin."""
        actions = int(self.moves["action"].max()) + 1
        keys = self.moves["state"] * actions + self.moves["action"]
        return np.searchsorted(keys, np.arange(len(self.seen) * actions)).reshape(-1, actions)

    @cached_property
    def move_until(self) -> NDArray[np.float64]:
        """For each move, the chance of it or an earlier one of its state and action."""
        first, running = self.first_move[self.moves["state"], self.moves["action"]], np.cumsum(self.moves["chance"])
        until: NDArray[np.float64] = running - (running - self.moves["chance"])[first]
        until[np.append(first[1:] != first[:-1], True)] = 1
        return until

    @cached_property
    def _as_lists(self) -> list[Any]:
        """NumPy is slow with one value at a time."""
        tables = self.start_until, self.first_move, self.move_until, self.moves[["next", "reward", "ends"]]
        return [table.tolist() for table in tables]

    def first_state(self, drawn: float) -> int:
        """`drawn` is uniform from 0 up to 1."""
        return bisect_right(self._as_lists[0], drawn)

    def move(self, state: int, action: int, drawn: float) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the trial ends."""
        _, first_move, until, moves = self._as_lists
        at = first_move[state][action]
        while until[at] <= drawn:
            at += 1
        return moves[at]  # type: ignore[no-any-return]

    @cached_property
    def perception_of(self) -> NDArray[np.intp]:
        """For each state, the position of its perception in `transitions.perceptions`."""
        numbers: dict[Perception, int] = {}
        return np.array([numbers.setdefault(perception, len(numbers)) for perception in self.seen])

    @cached_property
    def transitions(self) -> Transitions:
        looks, known = self.perception_of, self.moves[self.knowable]
        triples = np.column_stack([looks[known["state"]], known["action"], looks[known["next"]]])
        acting = np.unique(looks[self.moves["state"]])
        return Transitions(list(dict.fromkeys(self.seen)), acting, np.unique(triples, axis=0))
