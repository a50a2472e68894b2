"""The steps that a log's table holds, before any state is split or cut into bins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.attributes import Attribute, attributes_of, rows_lacking_next
from alcs_db.environments.logs.cells import Cells, cells_of
from alcs_db.environments.logs.endings import Flags, flagged_endings
from alcs_db.environments.logs.episodes import actions_of, rewards_of
from alcs_db.environments.logs.layout import Layout
from alcs_db.environments.logs.order import Rows, episode_keys, step_numbers
from alcs_db.environments.logs.roles import CLOCKS, DOUBTFUL_STEPS, named_by_user
from alcs_db.environments.logs.sequence import Episodes, by_next_columns, by_next_rows, episodes_of
from alcs_db.environments.logs.table import LogTable
from alcs_db.errors import InputError
from alcs_db.rules.environment_spec import LogField, LogReading


class Contents(NamedTuple):
    """What a log holds. The arrays go by the table's rows, and `episodes` says which rows are steps, in order."""

    attributes: dict[str, Attribute]
    fields: list[LogField]
    actions: NDArray[Any]
    action_names: list[str] | None  # where the log does not number them from 0
    rewards: NDArray[np.float64]
    episodes: Episodes


class _StepColumn(NamedTuple):
    """What the column that numbers or times the steps says. `Rows` explains each field."""

    values: NDArray[np.float64] | None = None
    must_rise: bool = True
    doubtful_column: str | None = None


def _step_column(table: LogTable, layout: Layout, reading: LogReading) -> _StepColumn:
    """Read the column of steps, if there is one. One that cannot be read is passed over, unless the order needs it."""
    if not (name := layout.roles.get("step")):
        return _StepColumn()
    cells, is_guessed = Cells(table, (name,), table.columns[name]), not named_by_user("step", reading)
    try:
        is_doubtful = is_guessed and name in DOUBTFUL_STEPS and cells.numeric()[0]
        may_fall = is_guessed and name in CLOCKS
        return _StepColumn(step_numbers(cells), must_rise=not may_fall, doubtful_column=name if is_doubtful else None)
    except InputError:
        if is_guessed and layout.has_next_columns:
            return _StepColumn()
        raise


def _rewards(cells: Cells, weights: Sequence[float] | None, only_states: Flags) -> NDArray[np.float64]:
    """Each row's reward. A row that holds only a state may leave it empty, which counts as 0."""
    is_empty = only_states & cells.blanks() if only_states.any() else only_states
    return np.where(is_empty, 0.0, rewards_of(cells.skipping(is_empty), weights))


def contents_of(
    table: LogTable,
    layout: Layout,
    reading: LogReading,
    action_names: Sequence[str] | None,
    reward_weights: Sequence[float] | None,
    as_filed: bool,
) -> Contents:
    """Read the columns that the `layout` names. With `as_filed`, rows with next states keep the file's order."""
    roles = layout.roles
    step_column = _step_column(table, layout, reading)
    lacks_next = rows_lacking_next(table, layout)
    attributes, fields = attributes_of(table, layout, reading, lacks_next)
    action_cells = cells_of(table, roles["action"])
    # Where there are no next states, an episode's last state can have a row of its own, with no action.
    only_states = np.zeros_like(lacks_next) if layout.has_next_columns else action_cells.blanks()
    actions, logged_action_names = actions_of(action_cells.skipping(only_states), action_names)
    rewards = _rewards(cells_of(table, roles["reward"]), reward_weights, only_states)
    flags = flagged_endings(table, roles, excused=only_states)
    episode_of_row = episode_keys(cells_of(table, roles["episode"])) if "episode" in roles else None

    if lacks_next.all() and not flags and episode_of_row is None:
        raise InputError("its next state is empty in every row. To take the next row's, remove that column.")
    # These have a column of next values, and so two values for each row.
    paired = {name: attribute for name, attribute in attributes.items() if len(attribute.values) > len(actions)}
    # Without flags or a column of episodes, an empty next state is all that marks the end of an episode.
    ended = flags.ended if flags else lacks_next & (episode_of_row is None)
    rows = Rows(table, paired, ended, episode_of_row, *step_column)
    if layout.has_next_columns:
        sequence = by_next_columns(rows, lacks_next, as_filed)
    else:
        sequence = by_next_rows(rows, only_states, roles["action"])
    following = sequence.following
    attributes = {name: paired.get(name) or attribute.followed_by(following) for name, attribute in attributes.items()}
    rewards += (rewards * only_states)[following]  # A reward beside a last state belongs to the step before it.
    episodes = episodes_of(sequence, rows, flags, attributes, actions, only_states)
    return Contents(attributes, fields, actions, logged_action_names, rewards, episodes)
