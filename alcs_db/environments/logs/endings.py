"""Which of a log's steps end their episode: as its flags say, or else as its episodes and states suggest."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.attributes import Attribute
from alcs_db.environments.logs.cells import cells_of
from alcs_db.environments.logs.table import LogTable

Flags = NDArray[np.bool_]

_NEARLY_ALL = 0.9
_SEVERAL = 3


class Endings(NamedTuple):
    """For each row of the table."""

    terminated: Flags
    ended: Flags  # in that way or by a time limit


def flagged_endings(table: LogTable, roles: Mapping[str, str], excused: Flags) -> Endings | None:
    """None if no column tells of endings. The `excused` rows may leave their flags empty."""
    given: dict[str, Flags] = {}
    for role in ("terminated", "truncated", "done", "not_done"):
        if role in roles:
            cells = cells_of(table, roles[role])
            is_empty = cells.blanks() & excused
            flags = cells.passing_over(is_empty).truths() ^ (role == "not_done")
            given.setdefault(role.removeprefix("not_"), flags & ~is_empty)
    if not given:
        return None
    truncated = given.get("truncated", np.zeros(len(table.numbers), bool))
    terminated = given.get("terminated", given.get("done", truncated) & ~truncated)
    return Endings(terminated, terminated | truncated | given.get("done", False))


def _keys(columns: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """A number for each row, which is the same where the rows are."""
    keys: Any = 0
    for column in columns:
        values, numbers = np.unique(column, return_inverse=True)
        keys = np.unique(keys * len(values) + numbers, return_inverse=True)[1]
    return np.asarray(keys)


class Moves(NamedTuple):
    """The steps in their order, by their raw values."""

    before: NDArray[Any]
    action: NDArray[Any]
    after: NDArray[Any]

    @classmethod
    def of(cls, attributes: Iterable[Attribute], actions: NDArray[Any], rows: NDArray[Any]) -> "Moves":
        before, after = np.split(_keys(attribute.values for attribute in attributes), 2)
        return cls(before[rows], actions[rows], after[rows])

    @property
    def lead_nowhere(self) -> Flags:
        """Which of them come to a state from which the log never goes on."""
        return np.isin(self.after, self.before, invert=True)


def ends_of_named_episodes(moves: Moves, is_last: Flags) -> Flags:
    """An episode has terminated, unless it is among the longest and the log elsewhere goes on from there.

    A step that leaves the state as it was can end an episode too, so whole steps are compared as well as states.
    """
    lasts = np.flatnonzero(is_last)
    lengths = np.diff(lasts, prepend=-1)
    longest, steps = lasts[lengths == lengths.max()], _keys(moves)
    terminated = is_last.copy()
    if np.isin(steps[longest], steps[~is_last], invert=True).mean() < _NEARLY_ALL:
        terminated[longest] = moves.lead_nowhere[longest]
    return terminated


def ends_of_runs(moves: Moves, is_last: Flags) -> Flags:
    """Where no column names episodes, a state that the log never leaves is an end, unless that may be chance.

    It may be in a single run, which has to stop somewhere, and in separate steps, whose states need never recur.
    """
    has_episodes = is_last.sum() >= _SEVERAL and is_last.mean() <= 0.5
    return np.asarray(
        moves.lead_nowhere & is_last & (has_episodes | (np.bincount(moves.after)[moves.after] >= _SEVERAL))
    )
