"""Which of a log's steps end their episode: as its flags say, or else as its episodes and states suggest."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.attributes import Attribute
from alcs_db.environments.logs.cells import cells_of
from alcs_db.environments.logs.table import LogTable

Flags = NDArray[np.bool_]

_NEARLY_ALL = 0.9  # the share of the longest episodes that must end in a step of their own, for all of them to count
_SEVERAL = 3  # episodes, or arrivals in one state, that are too many to be chance


class Endings(NamedTuple):
    """The endings that a log's flags give, for each row of the table."""

    terminated: Flags
    ended: Flags  # in that way or by a time limit


def flagged_endings(table: LogTable, roles: Mapping[str, str], excused: Flags) -> Endings | None:
    """What the columns such as done say, or None if there are none. The `excused` rows may leave them empty."""
    by_role: dict[str, Flags] = {}
    for role in ("terminated", "truncated", "done", "not_done"):
        if role in roles:
            cells = cells_of(table, roles[role])
            is_empty = cells.blanks() & excused
            flags = cells.skipping(is_empty).truths() ^ (role == "not_done")
            by_role.setdefault(role.removeprefix("not_"), flags & ~is_empty)
    if not by_role:
        return None
    truncated = by_role.get("truncated", np.zeros(table.row_count, bool))
    done = by_role.get("done", truncated)
    terminated = by_role.get("terminated", done & ~truncated)
    return Endings(terminated, ended=terminated | truncated | done)


def _row_keys(columns: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """A number for each row of these columns, which is the same for rows that are equal."""
    keys: Any = 0
    for column in columns:
        values, numbers = np.unique(column, return_inverse=True)
        keys = np.unique(keys * len(values) + numbers, return_inverse=True)[1]
    return np.asarray(keys)


class Moves(NamedTuple):
    """The steps in their order. Each state is a number, which is the same where the raw values are."""

    before: NDArray[Any]
    action: NDArray[Any]
    after: NDArray[Any]

    @classmethod
    def of(cls, attributes: Iterable[Attribute], actions: NDArray[Any], rows: NDArray[Any]) -> "Moves":
        """The steps in these `rows` of the table."""
        before, after = np.split(_row_keys(attribute.values for attribute in attributes), 2)
        return cls(before[rows], actions[rows], after[rows])

    @property
    def lead_nowhere(self) -> Flags:
        """Which of them come to a state from which the log never goes on."""
        return np.isin(self.after, self.before, invert=True)


def ends_of_named_episodes(moves: Moves, is_last: Flags) -> Flags:
    """Which steps terminate, in a log that marks its episodes off but has no flags.

    An episode has terminated unless a time limit may have cut it: it is among the longest, and the log elsewhere goes
    on from its last state. But a step that leaves the state as it was can end an episode too, as sticking does in
    blackjack. So the longest have all terminated if nearly all their last steps occur nowhere within an episode.
    """
    lasts = np.flatnonzero(is_last)
    lengths = np.diff(lasts, prepend=-1)
    longest, step_keys = lasts[lengths == lengths.max()], _row_keys(moves)
    terminated = is_last.copy()
    if np.isin(step_keys[longest], step_keys[~is_last], invert=True).mean() < _NEARLY_ALL:
        terminated[longest] = moves.lead_nowhere[longest]
    return terminated


def ends_of_runs(moves: Moves, is_last: Flags) -> Flags:
    """Which steps terminate, where no column names episodes: those that come to a state which the log never leaves.

    That may be chance in a single run, which has to stop somewhere, and in separate steps, whose states need never
    recur. So the log must fall into several episodes, or come to that state several times.
    """
    has_episodes = is_last.sum() >= _SEVERAL and is_last.mean() <= 0.5
    is_reached_often = np.bincount(moves.after)[moves.after] >= _SEVERAL
    return np.asarray(moves.lead_nowhere & is_last & (has_episodes | is_reached_often))
