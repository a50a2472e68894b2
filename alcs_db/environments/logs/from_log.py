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
    check_symbol_count,
    cuts_of,
    order_of,
    split_up,
)
from alcs_db.environments.logs.contents import contents_of
from alcs_db.environments.logs.episodes import trials_of
from alcs_db.environments.logs.layout import Layout, described, layout_of
from alcs_db.environments.logs.sources import read_table
from alcs_db.environments.logs.table import LogTable, plain_name
from alcs_db.environments.options import EnvironmentOptions
from alcs_db.environments.readers import ValueReader, log_readers, values_in_row
from alcs_db.environments.symbols import Extent, OpenAlphabet
from alcs_db.environments.values import read_named
from alcs_db.errors import InputError, abridged, naming
from alcs_db.rules.environment_spec import EnvironmentSpec, LogReading, LogSpec

logger = logging.getLogger(__name__)

HOLDOUT = 0.2


def _held_out(steps: Steps, trials: NDArray[Any], alphabets: Sequence[Sequence[str]]) -> pa.Table:
    experience = Experience(alphabets)
    past_the_learned = 2 * len(steps.action)  # Their positions have a gap after each trial, so they stay below this.
    for number, (start, end) in enumerate(trials.tolist()):
        for position, step in enumerate(steps.between(start, end), past_the_learned + start + number):
            before, action, reward, after, terminated, _, first = step
            experience.add((before, action, after), reward, terminated, first)
            experience.add_position((before, action, after), position, reward)
    if experience.unrecorded:
        logger.warning("Only the first %s distinct held-out transitions are measured on.", f"{experience.most:,}")
    table = experience.table()
    return table.set_column(table.column_names.index("held_out"), "held_out", pa.repeat(True, len(table)))


def _environment(spec: EnvironmentSpec, alphabets: Sequence[Sequence[str]], dynamics: Logged) -> Environment:
    assert spec.log
    attributes = spec.log.attributes

    @lru_cache(maxsize=1)
    def readers(sizes: tuple[int, ...]) -> list[ValueReader]:
        """They are made again once an alphabet has grown."""
        return log_readers(spec, alphabets)

    def read(observation: Any) -> Observation:
        try:
            parts = zip(attributes, readers(tuple(map(len, alphabets))), values_in_row(spec, observation), strict=True)
            return place.positions_of([read_named(name, reader.symbol, value) for name, reader, value in parts])
        except ValueError as error:
            raise InputError(f"That is not a state of {spec.id}: {error}") from None

    names: dict[str, Any] = {"attribute_names": spec.log.attributes, "action_names": spec.log.action_names}
    place = Environment(spec, alphabets, spec.log.actions, LONGEST_TRIAL, dynamics, **names)
    return replace(place, reader=read)


def without_steps(spec: EnvironmentSpec) -> Environment:
    """From the record alone."""
    assert spec.log
    cuts = dict(zip(spec.log.binned, spec.bins or (), strict=False))
    alphabets = [
        interval_symbols(cuts[name]) if name in cuts else OpenAlphabet(Extent(text=True))
        for name in spec.log.attributes
    ]
    return _environment(spec, alphabets, Logged())


def all_held_out(place: Environment) -> Environment:
    """For rules that were learned elsewhere."""
    assert place.dynamics.log
    steps = place.dynamics.log.steps
    return place.with_held_out(_held_out(steps, trials_of(steps.first, 0)[0], place.alphabets))


def _say_how_it_was_read(source: Any, table: LogTable, layout: Layout, steps: Steps, names: Sequence[str]) -> None:
    """It is a warning where anything was assumed or left out."""
    left_out = (
        [f"left out: {abridged([table.headers[name] for name in layout.left_out], 8)}"] if layout.left_out else []
    )
    parts = [f"attributes {abridged(names, 8)}", *described(layout, table.headers), *table.remarks, *left_out]
    name = f"{Path(source).name or source} as " if isinstance(source, str | Path) else ""
    episodes = f"{steps.first.sum():,} episode{'s' * int(steps.first.sum() > 1)}"
    level = logging.WARNING if table.remarks or left_out or not layout.has_next_columns else logging.INFO
    logger.log(
        level, "Read %s%s: %s steps in %s; %s.", name, table.form, f"{len(steps.action):,}", episodes, "; ".join(parts)
    )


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
        attributes, fields, actions, named, rewards, episodes = contents_of(
            table, layout, reading, action_names, spec.reward_weights, as_filed
        )
        first_state = 0
        if spec.split:
            has_action_0 = named is not None or actions.min() == 0
            attributes, first_state = split_up(attributes, spec.split, table, reading.first_state, has_action_0)
        columns = list(attributes)
        cuts, names = cuts_of(attributes, options.bins), order_of(attributes, spec, attribute_names)
        check_symbol_count(attributes, cuts)
        alphabets, positions = zip(
            *(alphabet_of(attributes[name], name, cuts.get(name)) for name in names), strict=True
        )
    del attributes
    table.columns.clear()
    pa.default_memory_pool().release_unused()

    if attribute_names and not spec.split:  # The user's order stands in for the file's.
        fields.sort(key=lambda field: names.index(field.name))
    (before, after), (order, first, terminated) = np.split(np.column_stack(positions), 2), episodes
    cut_off = np.roll(first, -1) & ~terminated
    steps = Steps(before[order], actions[order], rewards[order], after[order], terminated, cut_off, first)
    digest = hashlib.sha256(repr([list(alphabet) for alphabet in alphabets]).encode())
    for column in vars(steps).values():
        digest.update(np.ascontiguousarray(column).data)
    record = LogSpec(
        digest=digest.hexdigest(),
        steps=len(order),
        attributes=names,
        columns=None if columns == names or attribute_names else columns,
        binned=[name for name in names if name in cuts],
        actions=len(named or action_names or range(actions.max() + 1)),
        action_names=named,
        holdout=holdout,
        fields=fields,
        first_state=first_state,
        reading=None if reading == LogReading() else reading,
    )
    learned, held = trials_of(first, holdout)
    spec = spec.model_copy(update={"log": record, "bins": [cuts[name] for name in record.binned] or None})
    log = Log(steps, learned, unordered=not action_names and are_words(named or ()))
    place = _environment(spec, alphabets, Logged(log, _held_out(steps, held, alphabets)))
    renamed = attribute_names and names != list(map(plain_name, attribute_names))
    place = replace(place, attribute_names=attribute_names if renamed else names, action_names=action_names or named)
    _say_how_it_was_read(source, table, layout, steps, place.attribute_names or names)
    return place
