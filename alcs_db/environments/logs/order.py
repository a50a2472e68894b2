"""The order of a log's steps. Within an episode, each row must begin in the state where the row before it ended."""

import logging
from collections.abc import Iterator, Mapping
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
_BETWEEN_TIMES = 0.5  # so that ranks are never taken for a count of steps
_MOSTLY = 0.5  # the share of steps that rise by one, in a column that is then taken to count them
_FEWEST_TELLING = 10  # rows that fail to follow on, before the log is taken to be written wrongly


class Order(NamedTuple):
    rows: NDArray[Any]  # of the table, episode by episode
    first: NDArray[np.bool_]  # for each of them, whether the file's episodes and endings make it begin an episode
    breaks: NDArray[np.bool_]  # for each of them, whether it should follow on from the one before, and does not


def _differ(attribute: Attribute, earlier: Any, later: Any) -> NDArray[np.bool_]:
    """Whether the attribute's next value in the `earlier` rows is other than its value in the `later` ones."""
    before, after = np.split(attribute.values, 2)
    tolerance = _ROUNDING * np.std(before) if attribute.fraction else 0
    return np.asarray(np.abs(after[earlier] - before[later]) > tolerance)


def _value(attribute: Attribute, cell: int) -> str:
    if attribute.positions is not None:
        return attribute.symbols[int(attribute.positions[cell])][:40]
    assert attribute.numbers is not None
    return f"{attribute.numbers[cell]:g}"


def episode_names(cells: Cells) -> NDArray[Any]:
    """Numbers that are equal for rows of one name. Names that are numbers are themselves, as floats."""
    names, episodes = cells.names_and_positions()
    if not all(map(str.isdecimal, names)):
        refuse_missing(cells, names, episodes)
    elif len(set(numbers := list(map(float, names)))) == len(names):
        return np.asarray(np.array(numbers)[episodes])
    return episodes


def steps_in(cells: Cells) -> NDArray[np.float64]:
    """Numbers as they are, and times as ranks. Of dates, only those that begin with the year cannot be misread."""
    if cells.numeric()[0]:
        return cells.numbers()
    times = pc.replace_substring_regex(cells.texts, r"^(\d{4})[/.](\d\d)[/.](\d\d)", r"\1-\2-\3")
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            instants = times.cast(kind).cast(pa.int64()).to_numpy()
            return np.asarray(np.unique(instants, return_inverse=True)[1] * _BETWEEN_TIMES, float)
    raise InputError(
        f"{cells.names[0]} would order the rows, but {cells.texts[0].as_py()[:40]!r} and the rest are not all numbers, "
        f"or times such as 2024-12-31 23:59. Write them so, or --ignore it to take the rows as they stand."
    )


@dataclass(frozen=True)
class Rows:
    """What a log's rows say of their order."""

    table: LogTable
    attributes: Mapping[str, Attribute]  # those that have a column of next values
    ended: NDArray[np.bool_]
    episodes: NDArray[Any] | None  # equal for rows of one name. Floats where the names are numbers.
    steps: NDArray[np.float64] | None
    steps_must_rise: bool = True  # A column named time may hold something else, such as the time of day.
    doubtful_column: str | None = None  # that of the steps, if its name leaves open whether it orders the rows

    def taken_as(self, rows: NDArray[Any]) -> Order:
        """If the rows happened in that order. Episodes may be interleaved, and their names may be used again."""
        names = np.zeros(len(rows)) if self.episodes is None else self.episodes[rows]
        grouped = np.argsort(names, kind="stable")
        begins = np.append(True, (np.diff(names[grouped]) != 0) | self.ended[rows[grouped]][:-1])
        by_first_row = np.argsort(grouped[begins][np.cumsum(begins) - 1], kind="stable")
        rows, first = rows[grouped[by_first_row]], begins[by_first_row]

        breaks = np.zeros(len(rows), bool)
        for attribute in self.attributes.values():
            breaks[1:] |= _differ(attribute, rows[:-1], rows[1:])
        if self.steps is not None and self.steps_must_rise:
            breaks[1:] |= np.diff(self.steps[rows]) < 0
        return Order(rows, first, breaks & ~first)

    def as_filed(self) -> Order:
        return self.taken_as(np.arange(len(self.ended)))

    def _other_orders(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """Of two that fit alike, the first is taken. Episodes that have numbers happened in the order of those."""
        backwards = ("from the last to the first", np.arange(len(self.ended))[::-1])
        if self.episodes is None or self.episodes.dtype != float:
            yield backwards
        if self.steps is not None:
            keys = [self.steps] if self.episodes is None else [self.steps, self.episodes]
            yield "in the order of their steps", np.lexsort(keys)
        if self.episodes is not None and self.episodes.dtype == float:
            yield backwards

    def _best_order(self) -> Order:
        """The file's, unless another leaves fewer than half as many rows that do not follow on."""
        best, how = self.as_filed(), None
        if best.breaks.any():
            for description, rows in self._other_orders():
                if 2 * (order := self.taken_as(rows)).breaks.sum() < best.breaks.sum():
                    best, how = order, description
        if how:
            self.table.remarks.append(f"the rows are read {how}, since that is how they follow on from each other")
        return best

    def _first_break(self, order: Order) -> str:
        at = int(np.argmax(order.breaks))
        earlier, later = order.rows[at - 1 : at + 1]
        here, there = (f"{self.table.noun} {self.table.numbers[row]:,}" for row in (later, earlier))
        for name, attribute in self.attributes.items():
            if _differ(attribute, earlier, later):
                left_at = _value(attribute, len(order.rows) + earlier)
                return f"{here}: {name} is {_value(attribute, later)!r}, but {there} left it at {left_at!r}"
        return f"{here}: its step is below that of {there}"

    def _check_spelled_alike(self, order: Order) -> None:
        """Rows cannot follow on where an attribute's two columns have different words for the same values."""
        for name, attribute in self.attributes.items():
            if attribute.numbers is not None or attribute.positions is None:
                continue
            before, after = np.split(attribute.positions, 2)
            left, found = after[order.rows[:-1][order.breaks[1:]]], before[order.rows[order.breaks]]
            folded = np.array([symbol.casefold() for symbol in attribute.symbols], object)
            only_in_case = (left != found).any() and (folded[left] == folded[found]).all()
            if only_in_case or (len(left) >= _FEWEST_TELLING and not np.isin(left, before).any()):
                found_words, left_words = (
                    abridged([attribute.symbols[at] for at in np.unique(side[left != found])], 4)
                    for side in (found, left)
                )
                raise InputError(
                    f"{name} is {found_words} where the row before left it at {left_words}. "
                    "Write each value alike in both of its columns."
                )

    def by_steps(self) -> Order:
        """For a log without next states, whose rows nothing but their steps can order. A break is a missing step."""
        if self.steps is None:
            return self.as_filed()
        names = np.zeros(len(self.steps)) if self.episodes is None else self.episodes
        in_order, grouped = np.lexsort([self.steps, names]), np.argsort(names, kind="stable")
        repeats = (np.diff(names[in_order]) == 0) & (np.diff(self.steps[in_order]) == 0)
        is_sorted_anew = not (repeats.any() or np.array_equal(in_order, grouped))
        order = self.taken_as(in_order) if is_sorted_anew else self.as_filed()
        steps = self.steps[order.rows]
        rises = np.diff(steps, prepend=steps[0])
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
        """For a log with next states: the rows as they happened."""
        order = self._best_order()
        if count := int(order.breaks.sum()):
            if self.episodes is None and not self.ended.any() and 2 * count < len(order.rows):
                self.table.remarks.append("a row that does not follow on from the one before begins an episode")
                return order
            self._check_spelled_alike(order)
            if self.episodes is not None and count >= max(_FEWEST_TELLING, _MOST_BREAKS * (~order.first).sum()):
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
