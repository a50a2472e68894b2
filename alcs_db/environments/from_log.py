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

from alcs_db.environments.bins import Bins, interval_symbols
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Experience
from alcs_db.environments.log import LONGEST_TRIAL, Log, Steps, are_words
from alcs_db.environments.logs.attributes import (
    alphabet_of,
    attributes_of,
    check_symbol_count,
    cuts_of,
    order_of,
    split_up,
)
from alcs_db.environments.logs.cells import cells_of
from alcs_db.environments.logs.episodes import actions_of, endings_of, trials_of
from alcs_db.environments.logs.order import Rows
from alcs_db.environments.logs.table import plain_name, read_table
from alcs_db.environments.readers import ValueReader, log_readers, values_in_row
from alcs_db.environments.symbols import Extent, OpenAlphabet
from alcs_db.environments.values import read_named
from alcs_db.errors import InputError, naming
from alcs_db.rules.environment_spec import EnvironmentSpec, LogSpec
from alcs_db.rules.limits import MAX_REWARD

logger = logging.getLogger(__name__)

HOLDOUT = 0.2


def _held_out(steps: Steps, trials: NDArray[Any], alphabets: Sequence[Sequence[str]]) -> pa.Table:
    experience = Experience(alphabets)
    past_the_learned = 2 * len(steps.action)  # Their positions have a gap after each trial, so they stay below this.
    for number, (start, end) in enumerate(trials.tolist()):
        for position, step in enumerate(steps.between(start, end), past_the_learned + start + number):
            before, action, reward, after, terminated, _, first = step
            experience.add((before, action, after), reward, terminated, first)
            experience.add_positions((before, action, after), [position])
    if experience.unrecorded:
        logger.warning("Only the first %s distinct held-out transitions are measured on.", f"{experience.most:,}")
    table = experience.table()
    return table.set_column(table.column_names.index("held_out"), "held_out", pa.repeat(True, len(table)))


def _environment(spec: EnvironmentSpec, alphabets: Sequence[Sequence[str]], log: Log | None) -> Environment:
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
    place = Environment(spec, alphabets, spec.log.actions, LONGEST_TRIAL, **names, coarse=bool(spec.bins), log=log)
    return replace(place, reader=read)


def without_steps(spec: EnvironmentSpec) -> Environment:
    """From the record alone."""
    assert spec.log
    cuts = dict(zip(spec.log.binned, spec.bins or (), strict=False))
    alphabets = [
        interval_symbols(cuts[name]) if name in cuts else OpenAlphabet(Extent(text=True))
        for name in spec.log.attributes
    ]
    return _environment(spec, alphabets, None)


def all_held_out(place: Environment) -> Environment:
    """For rules that were learned elsewhere."""
    assert place.log
    steps = place.log.steps
    return replace(place, held_out=_held_out(steps, trials_of(steps.first, 0)[0], place.alphabets))


def name_of(source: Any) -> str:
    return Path(Path(source).name.removesuffix(".gz")).stem if isinstance(source, str | Path) else "log"


def from_log(
    source: Any,
    spec: EnvironmentSpec,
    bins: Bins | None,
    holdout: float | None,
    attribute_names: Sequence[str] | None,
    action_names: Sequence[str] | None,
    as_filed: bool = False,
) -> Environment:
    """With `as_filed`, the rows are taken in the file's order, whether or not they follow on from each other."""
    holdout = HOLDOUT if holdout is None else holdout
    if not 0 <= holdout < 1:
        raise InputError(f"The share to hold out is at least 0 and below 1, not {holdout}.")
    with naming(source if isinstance(source, str | Path) else "the data frame"):
        table = read_table(source)
        attributes, fields = attributes_of(table)
        attributes = split_up(attributes, spec.split, table) if spec.split else attributes
        columns = list(attributes)
        cuts, names = cuts_of(attributes, bins), order_of(attributes, spec, attribute_names)
        check_symbol_count(attributes, cuts)
        alphabets, positions = zip(
            *(alphabet_of(attributes[name], name, cuts.get(name)) for name in names), strict=True
        )
        actions, named = actions_of(cells_of(table, "action"), action_names)
        rewards = (cells := cells_of(table, "reward")).numbers()
        cells.refuse(np.abs(rewards) > MAX_REWARD, "which is too large")
        terminated, truncated = endings_of(table)
        rows = Rows.of(table, attributes, terminated | truncated)
        order, first = rows.as_filed()[:2] if as_filed else rows.in_order()
    del rows, attributes, cells
    pa.default_memory_pool().release_unused()

    if attribute_names and not spec.split:  # The user's order stands in for the file's.
        fields.sort(key=lambda field: names.index(field.name))
    before, after = np.split(np.column_stack(positions), 2)
    cut_off = np.roll(first, -1) & ~terminated[order]
    steps = Steps(before[order], actions[order], rewards[order], after[order], terminated[order], cut_off, first)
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
    )
    learned, held = trials_of(first, holdout)
    spec = spec.model_copy(update={"log": record, "bins": [cuts[name] for name in record.binned] or None})
    log = Log(steps, learned, unordered=not action_names and are_words(named or ()))
    place = replace(_environment(spec, alphabets, log), held_out=_held_out(steps, held, alphabets))
    renamed = attribute_names and names != list(map(plain_name, attribute_names))
    return replace(place, attribute_names=attribute_names if renamed else names, action_names=action_names or named)
