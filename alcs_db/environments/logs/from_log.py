"""A log of steps as an environment."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.dynamics import Logged
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Experience
from alcs_db.environments.log import LONGEST_TRIAL, Log, Steps, are_words
from alcs_db.environments.logs.attributes import (
    alphabet_of,
    attribute_order,
    check_symbol_count,
    cuts_of,
    split_up,
)
from alcs_db.environments.logs.contents import contents_of
from alcs_db.environments.logs.episodes import trials_of
from alcs_db.environments.logs.layout import Layout, described, layout_of
from alcs_db.environments.logs.sequence import Episodes
from alcs_db.environments.logs.sources import read_table
from alcs_db.environments.logs.table import LogTable, plain_name
from alcs_db.environments.options import EnvironmentOptions
from alcs_db.environments.readers import ValueReader, log_readers, values_in_row
from alcs_db.environments.symbols import Extent, OpenAlphabet
from alcs_db.environments.values import read_named
from alcs_db.errors import InputError, abridged, naming
from alcs_db.phrasing import counted
from alcs_db.rules.environment_spec import EnvironmentSpec, LogReading, LogSpec

logger = logging.getLogger(__name__)

HOLDOUT = 0.2  # the share of a log's trials that is kept from the learner by default


def _held_out_table(steps: Steps, trials: NDArray[Any], alphabets: Sequence[Sequence[str]]) -> pa.Table:
    """The TRANSITIONS of these `trials`, marked as held out."""
    experience = Experience(alphabets)
    # The learned steps' positions stay below this even with a gap after each trial, so the two never share one.
    first_position = 2 * len(steps.action)
    for number, (start, end) in enumerate(trials.tolist()):
        for position, step in enumerate(steps.between(start, end), first_position + start + number):
            before, action, reward, after, terminated, _, first = step
            experience.add((before, action, after), reward, terminated, first)
            experience.add_position((before, action, after), position, reward)
    if experience.unrecorded:
        logger.warning("Only the first %s distinct held-out transitions are measured on.", f"{experience.most:,}")
    table = experience.table()
    return table.set_column(table.column_names.index("held_out"), "held_out", pa.repeat(True, len(table)))


def _log_environment(spec: EnvironmentSpec, alphabets: Sequence[Sequence[str]], dynamics: Logged) -> Environment:
    """The Environment of a log. It reads an observation as the log's own rows were read."""
    assert spec.log
    attributes = spec.log.attributes

    @lru_cache(maxsize=1)
    def readers(sizes: tuple[int, ...]) -> list[ValueReader]:
        """The alphabets' `sizes` are the cache's key, so the readers are made again once one has grown."""
        return log_readers(spec, alphabets)

    def read(observation: Any) -> Observation:
        try:
            parts = zip(attributes, readers(tuple(map(len, alphabets))), values_in_row(spec, observation), strict=True)
            return environment.positions_of([read_named(name, reader.symbol, value) for name, reader, value in parts])
        except ValueError as error:
            raise InputError(f"That is not a state of {spec.id}: {error}") from None

    environment = Environment(
        spec,
        alphabets,
        spec.log.actions,
        LONGEST_TRIAL,
        dynamics,
        attribute_names=attributes,
        action_names=spec.log.action_names,
    )
    return replace(environment, reader=read)


def without_steps(spec: EnvironmentSpec) -> Environment:
    """A log's environment from its record alone. It can read observations, but has no steps to learn from."""
    assert spec.log
    cuts = dict(zip(spec.log.binned, spec.bins or (), strict=False))
    alphabets = [
        interval_symbols(cuts[name]) if name in cuts else OpenAlphabet(Extent(text=True))
        for name in spec.log.attributes
    ]
    return _log_environment(spec, alphabets, Logged())


def all_held_out(environment: Environment) -> Environment:
    """The log with all its steps held out, to measure rules that were learned elsewhere."""
    assert environment.dynamics.log
    steps = environment.dynamics.log.steps
    all_trials, _ = trials_of(steps.first, holdout=0)
    return environment.with_held_out(_held_out_table(steps, all_trials, environment.alphabets))


def _say_how_it_was_read(source: Any, table: LogTable, layout: Layout, steps: Steps, names: Sequence[str]) -> None:
    """Tell the user in one line. That is a warning if anything was assumed or left out."""
    parts = [f"attributes {abridged(names, 8)}", *described(layout, table.headers), *table.remarks]
    if layout.left_out:
        parts.append(f"left out: {abridged([table.headers[name] for name in layout.left_out], 8)}")
    what = f"{Path(source).name or source} as {table.form}" if isinstance(source, str | Path) else table.form
    size = f"{counted(len(steps.action), 'step')} in {counted(int(steps.first.sum()), 'episode')}"
    level = logging.WARNING if table.remarks or layout.left_out or not layout.has_next_columns else logging.INFO
    logger.log(level, "Read %s: %s; %s.", what, size, "; ".join(parts))


def _steps_in_order(
    positions: Sequence[NDArray[Any]], actions: NDArray[Any], rewards: NDArray[Any], episodes: Episodes
) -> Steps:
    """The steps, from arrays that go by the table's rows. `positions` has an array for each attribute."""
    before, after = np.split(np.column_stack(positions), 2)
    rows, first, terminated = episodes
    truncated = np.roll(first, -1) & ~terminated
    return Steps(before[rows], actions[rows], rewards[rows], after[rows], terminated, truncated, first)


def _digest(alphabets: Sequence[Sequence[str]], steps: Steps) -> str:
    """A hash that is the same for the same steps, whatever form their file had."""
    digest = hashlib.sha256(repr([list(alphabet) for alphabet in alphabets]).encode())
    for column in vars(steps).values():
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()


def from_log(source: Any, spec: EnvironmentSpec, options: EnvironmentOptions, as_filed: bool = False) -> Environment:
    """Read a log. With `as_filed`, its rows are taken in the file's order, whether or not they follow on."""
    reading, attribute_names, action_names = options.log_reading, options.attribute_names, options.action_names
    holdout = HOLDOUT if options.holdout is None else options.holdout
    if not 0 <= holdout < 1:
        raise InputError(f"The share to hold out is at least 0 and below 1, not {holdout}.")
    if reading.first_state is not None and not spec.split:
        raise InputError("A first state is for a state that is split. Say how, with --split.")
    with naming(source if isinstance(source, str | Path) else "the data frame"):
        table = read_table(source, reading)
        layout = layout_of(table, reading)
        attributes, fields, actions, logged_action_names, rewards, episodes = contents_of(
            table, layout, reading, action_names, spec.reward_weights, as_filed
        )
        first_state = 0
        if spec.split:
            has_action_0 = logged_action_names is not None or actions.min() == 0
            attributes, first_state = split_up(attributes, spec.split, table, reading.first_state, has_action_0)
        names_as_filed = list(attributes)
        cuts = cuts_of(attributes, options.bins)
        names = attribute_order(attributes, spec, attribute_names)
        check_symbol_count(attributes, cuts)
        alphabets, positions = zip(*(alphabet_of(attributes[name], cuts.get(name)) for name in names), strict=True)
    # A large log's columns are freed before its steps are copied into order.
    del attributes
    table.columns.clear()
    pa.default_memory_pool().release_unused()

    if attribute_names and not spec.split:  # The user's order stands in for the file's.
        fields.sort(key=lambda field: names.index(field.name))
    steps = _steps_in_order(positions, actions, rewards, episodes)
    record = LogSpec(
        digest=_digest(alphabets, steps),
        steps=len(steps.action),
        attributes=names,
        columns=None if names_as_filed == names or attribute_names else names_as_filed,
        binned=[name for name in names if name in cuts],
        actions=len(logged_action_names or action_names or range(actions.max() + 1)),
        action_names=logged_action_names,
        holdout=holdout,
        fields=fields,
        first_state=first_state,
        reading=None if reading == LogReading() else reading,
    )
    learned, held_out = trials_of(steps.first, holdout)
    spec = spec.model_copy(update={"log": record, "bins": [cuts[name] for name in record.binned] or None})
    log = Log(steps, learned, unordered=not action_names and are_words(logged_action_names or ()))
    environment = _log_environment(spec, alphabets, Logged(log, _held_out_table(steps, held_out, alphabets)))
    renamed = attribute_names and names != list(map(plain_name, attribute_names))
    environment = replace(
        environment,
        attribute_names=attribute_names if renamed else names,
        action_names=action_names or logged_action_names,
    )
    _say_how_it_was_read(source, table, layout, steps, environment.attribute_names or names)
    return environment
