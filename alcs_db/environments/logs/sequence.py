"""A log's rows as episodes: which rows are steps, in what order, where each leads, and which terminate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.attributes import Attribute
from alcs_db.environments.logs.endings import Endings, Flags, Moves, ends_of_named_episodes, ends_of_runs
from alcs_db.environments.logs.order import Order, Rows
from alcs_db.errors import InputError
from alcs_db.phrasing import counted


class RowSequence(NamedTuple):
    """The table's rows in the order in which they happened, with three flags for each of them."""

    rows: NDArray[Any]
    first: Flags  # whether it begins an episode, or a part of one where rows are missing
    is_last: Flags  # whether it is the last step of an episode that the file marks off
    has_next: Flags  # whether its next state is known

    @property
    def following(self) -> NDArray[Any]:
        """For each row in the table's own order, the row that comes next in its episode, or else the row itself."""
        following = np.empty_like(self.rows)
        following[self.rows] = np.where(np.roll(self.first, -1), self.rows, np.roll(self.rows, -1))
        return following


def _marked_lasts(order: Order, rows: Rows) -> Flags:
    """Which rows end an episode that the file marks off. If it marks none, its last row is merely where it stops."""
    is_last = np.roll(order.first, -1)
    is_last[-1] = rows.episodes is not None or order.first.sum() > 1 or rows.ended[order.rows[-1]]
    return is_last


def by_next_columns(rows: Rows, lacks_next: Flags, as_filed: bool) -> RowSequence:
    """The sequence of a log with next states. Only an episode's last step may be one that `lacks_next` flags."""
    order = rows.as_filed()._replace(breaks=np.zeros_like(lacks_next)) if as_filed else rows.in_order()
    is_within = np.zeros_like(lacks_next)
    is_within[order.rows] = ~np.roll(order.first, -1)
    if (wrong := lacks_next & is_within).any():
        raise rows.table.bad_row(wrong, "the next state is empty, but the episode goes on.")
    return RowSequence(order.rows, order.first | order.breaks, _marked_lasts(order, rows), ~lacks_next[order.rows])


def by_next_rows(rows: Rows, only_states: Flags, action_name: str) -> RowSequence:
    """The sequence of a log without next states, in which each row leads to the next of its episode.

    `only_states` flags the rows that have no action. Each must hold the last state of an episode.
    """
    order = (replace(rows, ended=only_states) if only_states.any() else rows).by_steps()
    is_step = ~only_states[order.rows]
    order = order._replace(first=order.first | (np.roll(rows.ended[order.rows], 1) & is_step))
    misplaced = ~is_step & order.first
    if rows.episodes is not None:
        misplaced[:-1] |= ~is_step[:-1] & (np.diff(rows.episodes[order.rows]) == 0)
    if misplaced.any():
        raise rows.table.bad_row(np.isin(np.arange(len(is_step)), order.rows[misplaced]), f"{action_name} is empty.")
    if gaps := int(order.breaks.sum()):
        rows.table.remarks.append(f"{counted(gaps, 'gap')} in the steps, after which a new episode begins")
    first, is_last = order.first | order.breaks, _marked_lasts(order, rows)
    is_last = (is_last & is_step) | np.roll(~is_step, -1)
    return RowSequence(order.rows, first, is_last, has_next=~np.roll(first, -1))


class Episodes(NamedTuple):
    """The rows that are steps, in order, with whether each begins an episode and whether it terminates one."""

    rows: NDArray[Any]
    first: Flags
    terminated: Flags


def _inferred_ends(sequence: RowSequence, moves: Moves, rows: Rows, has_next_columns: bool) -> Flags:
    """Which steps terminate, in a log that has no flags to say so. The user is told what was assumed."""
    ends_unseen = sequence.is_last & ~sequence.has_next
    if not sequence.is_last.any() or (rows.episodes is None and has_next_columns):
        terminated = ends_of_runs(moves, np.roll(sequence.first, -1)) | ends_unseen
    else:
        terminated = ends_of_named_episodes(moves, sequence.is_last) | ends_unseen
    if (count := int(terminated.sum())) > 1:
        assumed = f"{count:,} episodes are taken to end by themselves"
    else:
        assumed = "1 episode is taken to end by itself" if count else "the task has no end"
    rows.table.remarks.append(f"there is no done, and {assumed}")
    return terminated


def episodes_of(
    sequence: RowSequence,
    rows: Rows,
    flags: Endings | None,
    attributes: Mapping[str, Attribute],
    actions: NDArray[Any],
    only_states: Flags,
) -> Episodes:
    """The steps among the rows, and which of them terminate.

    An episode's last step terminates if it has no next state, so that its reward is not lost. Any other step without
    one stands before a gap or where the file stops, and is left out.
    """
    is_step = ~only_states[sequence.rows]
    steps = RowSequence(*(column[is_step] for column in sequence))
    if flags:  # The flag may stand beside the last state, in a row of its own.
        terminated = (flags.terminated | (flags.terminated & only_states)[sequence.following])[steps.rows]
    else:
        moves = Moves.of(attributes.values(), actions, steps.rows)
        terminated = _inferred_ends(steps, moves, rows, has_next_columns=bool(rows.attributes))
    terminated |= steps.is_last & ~steps.has_next
    if not (kept := steps.has_next | terminated).any():
        raise InputError("no step has a next state, or ends its episode.")
    if left_out := int((~kept).sum()):
        rows.table.remarks.append(f"{counted(left_out, 'step')} left out for want of a next state")
    return Episodes(steps.rows[kept], steps.first[kept], terminated[kept])
