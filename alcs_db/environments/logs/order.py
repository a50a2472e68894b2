"""The order of a log's steps.

Within an episode each row must follow on from the row before it: it begins in the state where that one ended, and its
step is no lower. A row that does not follow on is a break.
"""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.logs.attributes import Attribute
from alcs_db.environments.logs.cells import Cells
from alcs_db.environments.logs.table import LogTable
from alcs_db.environments.logs.words import refuse_missing
from alcs_db.errors import InputError, abridged

logger = logging.getLogger(__name__)

_ROUNDING = 0.01  # of a real value's standard deviation. A state and a next state may be rounded differently.
_MOST_BREAKS = 0.2  # the share of an episode column's rows that may fail to follow on, as where some rows are lost
_RANK_STEP = 0.5  # between the ranks of two times. It is not 1, so that ranks are never taken for a count of steps.
_MOSTLY = 0.5  # the share of steps that rise by one, in a column that is then taken to count them
_FEWEST_BREAKS = 10  # rows that fail to follow on, before the log is taken to be written wrongly


class Order(NamedTuple):
    """One order of the table's rows, and how well they follow on in it."""

    rows: NDArray[Any]  # of the table, episode by episode
    first: NDArray[np.bool_]  # for each of them, whether the file's episodes and endings make it begin an episode
    breaks: NDArray[np.bool_]  # for each of them, whether it should follow on from the one before, and does not


def _differ(attribute: Attribute, earlier: Any, later: Any) -> NDArray[np.bool_]:
    """Whether the attribute's next value in the `earlier` rows is other than its value in the `later` ones."""
    before, after = np.split(attribute.values, 2)
    tolerance = _ROUNDING * np.std(before) if attribute.needs_bins else 0
    return np.asarray(np.abs(after[earlier] - before[later]) > tolerance)


def _value_text(attribute: Attribute, cell: int) -> str:
    """One of an attribute's values, for a message."""
    if attribute.positions is not None:
        return attribute.symbols[int(attribute.positions[cell])][:40]
    assert attribute.numbers is not None
    return f"{attribute.numbers[cell]:g}"


def episode_keys(cells: Cells) -> NDArray[Any]:
    """A number for each row that is the same within an episode: its own number as a float, or else an integer."""
    names, episodes = cells.names_and_positions()
    if not all(map(str.isdecimal, names)):
        refuse_missing(cells, names, episodes)
    elif len(set(numbers := list(map(float, names)))) == len(names):
        return np.asarray(np.array(numbers)[episodes])
    return episodes


def step_numbers(cells: Cells) -> NDArray[np.float64]:
    """Numbers that order the steps: the column's own, or the ranks of its times.

    A date must begin with its year, since any other could be misread.
    """
    if cells.numeric()[0]:
        return cells.numbers()
    times = pc.replace_substring_regex(cells.texts, r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3")
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            instants = times.cast(kind).cast(pa.int64()).to_numpy()
            return np.asarray(np.unique(instants, return_inverse=True)[1] * _RANK_STEP, float)
    raise InputError(
        f"{cells.names[0]} would order the rows, but {cells.texts[0].as_py()[:40]!r} and the rest are not all numbers, "
        f"or times such as 2024-12-31 23:59. Write them so, or --ignore it to take the rows as they stand."
    )


@dataclass(frozen=True)
class Rows:
    """What a log's rows say of their order."""

    table: LogTable
    attributes: Mapping[str, Attribute]  # those that have a column of next values
    ended: NDArray[np.bool_]  # whether each row is marked as the last of its episode
    episodes: NDArray[Any] | None  # as `episode_keys` gives them, if a column names the episodes
    steps: NDArray[np.float64] | None  # as `step_numbers` gives them, if a column numbers or times the steps
    steps_must_rise: bool = True  # A column named time may hold something else, such as the time of day.
    doubtful_column: str | None = None  # that of the steps, if its name leaves open whether it orders the rows

    def taken_as(self, rows: NDArray[Any]) -> Order:
        """The order if the `rows` happened in this sequence. Episodes may be interleaved, and may share a name."""
        # Gather the rows of each name. An episode begins where the name changes, or after an ending.
        names = np.zeros(len(rows)) if self.episodes is None else self.episodes[rows]
        grouped = np.argsort(names, kind="stable")
        begins = np.append(True, (np.diff(names[grouped]) != 0) | self.ended[rows[grouped]][:-1])

        # Put the episodes in the order in which they began.
        start_of_own_episode = grouped[begins][np.cumsum(begins) - 1]
        by_first_row = np.argsort(start_of_own_episode, kind="stable")
        rows, first = rows[grouped[by_first_row]], begins[by_first_row]

        breaks = np.zeros(len(rows), bool)
        for attribute in self.attributes.values():
            breaks[1:] |= _differ(attribute, rows[:-1], rows[1:])
        if self.steps is not None and self.steps_must_rise:
            breaks[1:] |= np.diff(self.steps[rows]) < 0
        return Order(rows, first, breaks & ~first)

    def as_filed(self) -> Order:
        """The order if the rows happened as the file has them."""
        return self.taken_as(np.arange(len(self.ended)))

    def _other_orders(self) -> list[tuple[str, NDArray[Any]]]:
        """Other sequences of the rows, each with its description. Of two that fit alike, the first is taken."""
        backwards = [("from the last to the first", np.arange(len(self.ended))[::-1])]
        if self.steps is None:
            return backwards
        keys = [self.steps] if self.episodes is None else [self.steps, self.episodes]
        by_steps = [("in the order of their steps", np.lexsort(keys))]
        # Episodes that have numbers happened in the order of those, while names say nothing of it.
        are_numbered = self.episodes is not None and self.episodes.dtype == float
        return by_steps + backwards if are_numbered else backwards + by_steps

    def _best_order(self) -> Order:
        """The file's order, unless another has fewer than half as many breaks."""
        best, how = self.as_filed(), None
        if best.breaks.any():
            for description, rows in self._other_orders():
                if 2 * (order := self.taken_as(rows)).breaks.sum() < best.breaks.sum():
                    best, how = order, description
        if how:
            self.table.remarks.append(f"the rows are read {how}, since that is how they follow on from each other")
        return best

    def _first_break(self, order: Order) -> str:
        """What is wrong at the first break, for a message."""
        position = int(np.argmax(order.breaks))
        earlier, later = order.rows[position - 1 : position + 1]
        here, there = self.table.row_name(later), self.table.row_name(earlier)
        for name, attribute in self.attributes.items():
            if _differ(attribute, earlier, later):
                left_at = _value_text(attribute, len(order.rows) + earlier)
                return f"{here}: {name} is {_value_text(attribute, later)!r}, but {there} left it at {left_at!r}"
        return f"{here}: its step is below that of {there}"

    def _check_spelled_alike(self, order: Order) -> None:
        """Refuse breaks that come from an attribute's two columns having different words for the same values."""
        earlier_rows, later_rows = order.rows[:-1][order.breaks[1:]], order.rows[order.breaks]
        for name, attribute in self.attributes.items():
            if attribute.numbers is not None or attribute.positions is None:
                continue
            before, after = np.split(attribute.positions, 2)
            left_at, begun_at = after[earlier_rows], before[later_rows]
            differ = left_at != begun_at
            folded = np.array([symbol.casefold() for symbol in attribute.symbols], object)
            differ_only_in_case = differ.any() and (folded[left_at] == folded[begun_at]).all()
            share_no_word = len(left_at) >= _FEWEST_BREAKS and not np.isin(left_at, before).any()
            if differ_only_in_case or share_no_word:
                begun_words, left_words = (
                    abridged([attribute.symbols[position] for position in np.unique(positions[differ])], 4)
                    for positions in (begun_at, left_at)
                )
                raise InputError(
                    f"{name} is {begun_words} where the row before left it at {left_words}. "
                    "Write each value alike in both of its columns."
                )

    def by_steps(self) -> Order:
        """The order of a log without next states, which only its steps can give. A break is a missing step here."""
        if self.steps is None:
            return self.as_filed()
        names = np.zeros(len(self.steps)) if self.episodes is None else self.episodes
        sorted_rows, grouped = np.lexsort([self.steps, names]), np.argsort(names, kind="stable")
        repeats = (np.diff(names[sorted_rows]) == 0) & (np.diff(self.steps[sorted_rows]) == 0)
        is_sorted_anew = not (repeats.any() or np.array_equal(sorted_rows, grouped))
        order = self.taken_as(sorted_rows) if is_sorted_anew else self.as_filed()
        steps = self.steps[order.rows]
        rises = np.diff(steps, prepend=steps[0])
        # An episode begins too where the steps start again. Only a column of episodes excuses a step that repeats.
        first = order.first | ((steps == steps.min()) & (self.episodes is None or rises < 0))
        if (unclear := ~first & ((rises <= 0) if self.episodes is None else (rises < 0))).any():
            raise self.table.bad_row(
                np.isin(np.arange(len(steps)), order.rows[unclear]),
                "its step comes twice, so it is not clear which row follows which. Name the column that tells episodes "
                "apart with --columns episode=COLUMN, or --ignore that of the steps to take the rows as they stand.",
            )
        counts_by_one = (rises[~first] == 1).sum() >= _MOSTLY * (~first).sum()
        if is_sorted_anew and (name := self.doubtful_column) and not counts_by_one:
            raise InputError(
                f"{name} does not rise from row to row. To order the rows by it, give --columns step={name}. "
                f"To take them as they stand, --ignore {name}, or --keep it among the attributes."
            )
        if is_sorted_anew:
            self.table.remarks.append("the rows are put in the order of their steps")
        return Order(order.rows, first, ~first & (rises > 1) & counts_by_one)

    def in_order(self) -> Order:
        """The order of a log with next states. A few breaks begin new episodes, and many are refused."""
        order = self._best_order()
        if count := int(order.breaks.sum()):
            if self.episodes is None and not self.ended.any() and 2 * count < len(order.rows):
                self.table.remarks.append("a row that does not follow on from the one before begins an episode")
                return order
            self._check_spelled_alike(order)
            if self.episodes is not None and count >= max(_FEWEST_BREAKS, _MOST_BREAKS * (~order.first).sum()):
                raise InputError(
                    f"{self._first_break(order)}, and {count:,} rows in all do not follow on within their episodes. "
                    "Put them in order, or number them in a column named step. "
                    "If they are separate steps, remove the episode column."
                )
            logger.warning(
                "A row that does not follow on from the one before begins a new episode. The log has %s, as at %s.",
                f"{count:,}",
                self._first_break(order),
            )
        return order
