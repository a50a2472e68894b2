"""The order of a log's steps. Within an episode, each row must begin in the state where the row before it ended."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.attributes import Attribute
from alcs_db.environments.logs.cells import cells_of
from alcs_db.environments.logs.table import LogTable
from alcs_db.environments.logs.words import refuse_missing
from alcs_db.errors import InputError, abridged

logger = logging.getLogger(__name__)

_STEP_COLUMNS = ("step", "timestep", "time_step", "t")
_ROUNDING = 0.01  # of a real value's standard deviation. A state and a next state may be rounded differently.
_MOST_BREAKS = 0.2  # the share of an episode column's rows that may fail to follow on, as where some rows are lost
_FEWEST_TELLING = 10  # rows that fail to follow on, before the log is taken to be written wrongly


class Order(NamedTuple):
    rows: NDArray[Any]  # of the table, episode by episode
    first: NDArray[np.bool_]  # for each of them, whether the file's episodes and endings make it begin an episode
    breaks: NDArray[np.bool_]  # for each of them, whether it should follow on from the one before, and does not


def _differ(attribute: Attribute, earlier: Any, later: Any) -> NDArray[np.bool_]:
    """Whether the attribute's next value in the `earlier` rows is other than its value in the `later` ones."""
    cells: Any = attribute.positions if attribute.numbers is None else attribute.numbers
    before, after = np.split(cells, 2)
    tolerance = _ROUNDING * np.std(before) if attribute.fraction else 0
    return np.asarray(np.abs(after[earlier] - before[later]) > tolerance)


def _value(attribute: Attribute, cell: int) -> str:
    if attribute.positions is not None:
        return attribute.symbols[int(attribute.positions[cell])][:40]
    assert attribute.numbers is not None
    return f"{attribute.numbers[cell]:g}"


@dataclass(frozen=True)
class Rows:
    """What a log's rows say of their order."""

    table: LogTable
    attributes: Mapping[str, Attribute]
    ended: NDArray[np.bool_]
    episodes: NDArray[Any] | None  # equal for rows of one name. Floats where the names are numbers.
    steps: NDArray[np.float64] | None

    @classmethod
    def of(cls, table: LogTable, attributes: Mapping[str, Attribute], ended: NDArray[np.bool_]) -> "Rows":
        episodes, steps = None, None
        if "episode" in table.columns:
            cells = cells_of(table, "episode")
            names, episodes = cells.names_and_positions()
            if not all(map(str.isdecimal, names)):
                refuse_missing(cells, names, episodes)
            elif len(set(numbers := list(map(float, names)))) == len(names):
                episodes = np.array(numbers)[episodes]
        for name in [name for name in _STEP_COLUMNS if name in table.columns][:1]:
            with suppress(InputError):  # a column of that name need not count the steps
                steps = cells_of(table, name).numbers()
        return cls(table, attributes, ended, episodes, steps)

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
        if self.steps is not None:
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
            logger.warning("The log's rows are read %s, since that is how they follow on from each other.", how)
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

    def in_order(self) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The rows as they happened, and which of them begin an episode, as each does that does not follow on."""
        order = self._best_order()
        if count := int(order.breaks.sum()):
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
        return order.rows, order.first | order.breaks
