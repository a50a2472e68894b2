"""A log of steps as an environment: its attributes, its episodes, and which of them are held out."""

import hashlib
import logging
import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from alcs_db.environments.bins import USUAL_RANGE, Bins, by_name, cut_points, entries_of, interval_symbols
from alcs_db.environments.environment import Environment, Observation
from alcs_db.environments.experience import Experience
from alcs_db.environments.log import Log, Steps
from alcs_db.environments.log_table import LogTable, plain_name, read_table
from alcs_db.environments.log_values import Cells, cells_of
from alcs_db.environments.symbols import Extent, OpenAlphabet, digits_of, symbol_of, which_are_cut
from alcs_db.errors import InputError, abridged, naming, unknown
from alcs_db.rules.environment_spec import EnvironmentSpec, LogSpec
from alcs_db.rules.limits import MAX_ACTIONS, MAX_REWARD, MAX_SYMBOLS
from alcs_db.rules.text import naturally

logger = logging.getLogger(__name__)

HOLDOUT = 0.2
LONGEST_TRIAL = 1000  # steps. A longer episode counts as several trials, so that a run can be stopped and measured.

_OF_A_STEP = ("action", "reward", "done", "terminated", "truncated", "episode")
_NEXT = re.compile(r"(?:next|new)_?(.+)|(.+?)(?:_next|_prime|')")
_NEEDS = "A log has state, action, reward, next_state and done, or a pair such as x and next_x for each attribute."


@dataclass(frozen=True)
class _Attribute:
    """Its values before each step, and then after each: `numbers`, or else `symbols` and positions among them."""

    numbers: NDArray[np.float64] | None
    fraction: InputError | None = None  # about the first, if there is any
    symbols: Sequence[str] = ()
    positions: NDArray[Any] | None = None

    @classmethod
    def of(cls, cells: Cells) -> "_Attribute":
        if (numbers := cells.quantities()) is not None:
            try:
                cells.refuse(numbers % 1 != 0, "so it needs bins. Say how to cut real values, such as --bins 6")
            except InputError as error:
                return cls(numbers, error.with_traceback(None))
        symbols, positions = cells.symbols(numbers)
        return cls(numbers, None, list(map(symbol_of, symbols)), positions.astype(np.int32))


def _pairs(table: LogTable) -> dict[str, str]:
    """The column that follows each attribute's, in the order of the file."""
    pairs = {}
    for name in table.columns:
        if found := _NEXT.fullmatch(name):
            if (own := found[1] or found[2]) in table.columns:
                pairs[own] = name
            elif name.startswith("next_"):
                raise InputError(f"has the column {name}, but none named {own}.")
    pairs = {name: pairs[name] for name in table.columns if name in pairs and name not in _OF_A_STEP}
    lacking = ["next_state" if "state" in table.columns else "state"] * (
        "state" not in pairs and ("state" in table.columns or not pairs)
    )
    lacking += [name for name in ("action", "reward") if name not in table.columns]
    if lacking := lacking + ["done"] * (not table.columns.keys() & {"done", "terminated"}):
        raise InputError(f"has no column named {lacking[0]}. {_NEEDS}")
    others = [name for name in table.columns if name not in (*pairs, *pairs.values(), *_OF_A_STEP)]
    if others := [name for name in others if not re.match(r"unnamed|_?index|(time_?)?step$|t$", name)]:
        logger.warning("Left out, since no next_ column goes with them: %s.", abridged(others, 8))
    return pairs


def _split(attributes: Mapping[str, _Attribute], split: Mapping[str, int], table: LogTable) -> dict[str, _Attribute]:
    (name, first), *others = attributes.items()
    if others or first.numbers is None or first.fraction:
        raise InputError("a split is for a state that is one whole number.")
    if (outside := (first.numbers < 0) | (first.numbers >= math.prod(split.values()))).any():
        raise table.bad_row(
            outside, f"{name} or the next is outside the split's 0 to {math.prod(split.values()) - 1:,}."
        )
    digits = zip(split, digits_of(first.numbers, split), strict=True)
    return {name: _Attribute.of(Cells(table, (name, name), pa.chunked_array([values]))) for name, values in digits}


def _cuts(attributes: Mapping[str, _Attribute], bins: Bins | None) -> dict[str, list[float]]:
    if bins is None:
        return {}
    numbers = {name: one.numbers for name, one in attributes.items() if one.numbers is not None}
    if named := by_name(bins):
        named = {name if name in attributes else plain_name(name): entry for name, entry in named.items()}
        for name in named.keys() - numbers.keys():
            raise unknown("attribute of numbers named", name, numbers)
        cut, bins = list(named), list(named.values())
    else:
        extents = [Extent(whole=not attributes[name].fraction, box=True) for name in numbers]
        cut = [
            name for name, is_cut in zip(numbers, which_are_cut(extents, len(entries_of(bins))), strict=True) if is_cut
        ]
    if not cut:
        raise InputError("it has no numbers to cut, so it takes no bins.")
    ranges = np.array([np.quantile(numbers[name], USUAL_RANGE) for name in cut])
    for at in np.flatnonzero(ranges[:, 0] == ranges[:, 1]):  # a value that is nearly always the same
        ranges[at] = numbers[cut[at]].min(), numbers[cut[at]].max()
    return dict(zip(cut, cut_points(bins, len(cut), lambda: ranges), strict=True))


def _actions(cells: Cells, names: Sequence[str] | None) -> tuple[NDArray[Any], list[str] | None]:
    """Each step's, and their names where the log does not number them from 0."""
    numeric = cells.numeric()
    if not numeric.all() and not (names and set(cells.texts().unique().to_pylist()) <= set(names)):
        cells.refuse(numeric != (numeric.mean() > 0.5), "unlike the other actions")
    numbers = cells.numbers() if numeric.all() else None
    if numbers is not None:
        cells.refuse(numbers % 1 != 0, "not a whole number or a name")
        cells.refuse(np.abs(numbers) >= MAX_ACTIONS, f"beyond the limit of {MAX_ACTIONS:,} actions")
        if numbers.min() >= 0:
            if names:
                cells.refuse(numbers >= len(names), f"but only {len(names)} actions are named")
            return numbers.astype(np.int32), None
    found, positions = cells.symbols(numbers)
    order = list(names or found)
    for folded, count in Counter(map(str.casefold, found)).items() if names is None else ():
        if count > 1:
            alike = [at for at, name in enumerate(found) if name.casefold() == folded]
            rarest = min(alike, key=np.bincount(positions).__getitem__)
            cells.refuse(
                positions == rarest,
                "which other rows write in another case. If they differ, list both in --action-names",
            )
    at = np.array([order.index(name) if name in order else -1 for name in found], np.int32)[positions]
    cells.refuse(at < 0, f"which is not among {abridged(order, 8)}")
    return at, order


def _endings(table: LogTable) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    given = {
        name: cells_of(table, name).truths() for name in ("terminated", "truncated", "done") if name in table.columns
    }
    truncated = given.get("truncated", np.zeros(len(table.numbers), bool))
    terminated = given["terminated"] if "terminated" in given else given["done"] & ~truncated
    return terminated, (truncated | given.get("done", False)) & ~terminated


def _episodes(table: LogTable, ended: NDArray[np.bool_]) -> NDArray[Any]:
    """For each row, the first of its episode. Episodes may be interleaved, and their names may be used again."""
    names = cells_of(table, "episode").symbols(None)[1] if "episode" in table.columns else np.zeros(len(ended))
    by_name = np.argsort(names, kind="stable")
    begins = np.append(True, (np.diff(names[by_name]) != 0) | ended[by_name][:-1])
    first_row = np.empty(len(ended), np.intp)
    first_row[by_name] = by_name[begins][np.cumsum(begins) - 1]
    return first_row


def _trials(first: NDArray[np.bool_], holdout: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """Those to learn from, and those held out, which are spread evenly."""
    rows = np.arange(len(first))
    starts = np.flatnonzero((rows - np.maximum.accumulate(rows * first)) % LONGEST_TRIAL == 0)
    trials = np.column_stack([starts, np.append(starts[1:], len(first))])
    held = np.diff(np.floor(np.arange(len(trials) + 1) * holdout + 1e-9)) > 0
    held[-1] |= holdout > 0 and not held.any()
    held[0] = False
    return trials[~held], trials[held]


def _held_out(steps: Steps, trials: NDArray[Any], alphabets: Sequence[Sequence[str]]) -> pa.Table:
    experience = Experience(alphabets)
    for start, end in trials:
        for before, action, reward, after, terminated, _, first in steps.between(start, end):
            experience.add((before, action, after), reward, terminated, first)
    if experience.unrecorded:
        logger.warning("Only the first %s distinct held-out transitions are measured on.", f"{experience.most:,}")
    table = experience.table()
    return table.drop_columns("held_out").append_column("held_out", pa.repeat(True, len(table)))


def _order(attributes: Mapping[str, _Attribute], spec: EnvironmentSpec, names: Sequence[str] | None) -> list[str]:
    """By name, so that the order of the columns makes no difference; or as the user lists them."""
    listed = [name if name in attributes else plain_name(name) for name in names or ()]
    if sorted(listed) == sorted(attributes):
        return listed
    if names and not (
        spec.split or all(re.fullmatch(r"[^[]+\[\d+\]", name) for name in attributes) or len(attributes) == 1
    ):
        raise InputError(
            f"its columns name its attributes: {abridged(list(attributes))}. Names can only put those in order."
        )
    return list(attributes) if spec.split else sorted(attributes, key=naturally)


def _alphabet(attribute: _Attribute, name: str, cuts: Sequence[float] | None) -> tuple[Sequence[str], NDArray[Any]]:
    if cuts is not None and attribute.numbers is not None:
        return interval_symbols(cuts), np.searchsorted(cuts, attribute.numbers, "right").astype(np.int16)
    if attribute.fraction or attribute.positions is None:
        raise InputError(str(attribute.fraction))
    if len(attribute.symbols) > MAX_SYMBOLS:
        raise InputError(
            f"{name} has {len(attribute.symbols):,} values; the limit is {MAX_SYMBOLS:,}. Cut it with --bins."
        )
    return OpenAlphabet(Extent(text=attribute.numbers is None), attribute.symbols), attribute.positions.astype(np.int16)


def _environment(spec: EnvironmentSpec, alphabets: Sequence[Sequence[str]], log: Log | None) -> Environment:
    assert spec.log
    cuts = list(map(dict(zip(spec.log.binned, spec.bins or (), strict=False)).get, spec.log.attributes))

    def read(observation: Any) -> Observation:
        values = observation if isinstance(observation, list | tuple | np.ndarray) else [observation]
        values = digits_of(values[0], spec.split) if spec.split and len(values) == 1 else values
        try:
            found = zip(values, cuts, alphabets, strict=True)
            return place.positions_of(
                [symbol_of(v) if own is None else known[bisect_right(own, v)] for v, own, known in found]
            )
        except (ValueError, TypeError):
            raise InputError(f"{observation!r} is not a state of {spec.id}.") from None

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
    return replace(place, held_out=_held_out(steps, _trials(steps.first, 0)[0], place.alphabets))


def name_of(source: Any) -> str:
    return Path(Path(source).name.removesuffix(".gz")).stem if isinstance(source, str | Path) else "log"


def from_log(
    source: Any,
    spec: EnvironmentSpec,
    bins: Bins | None,
    holdout: float | None,
    attribute_names: Sequence[str] | None,
    action_names: Sequence[str] | None,
) -> Environment:
    holdout = HOLDOUT if holdout is None else holdout
    if not 0 <= holdout < 1:
        raise InputError(f"The share to hold out is at least 0 and below 1, not {holdout}.")
    with naming(source if isinstance(source, str | Path) else "the data frame"):
        table, attributes = read_table(source), dict[str, _Attribute]()
        for pair in _pairs(table).items():
            attributes |= {name: _Attribute.of(cells) for name, cells in cells_of(table, *pair).attributes(pair[0])}
        attributes = _split(attributes, spec.split, table) if spec.split else attributes
        columns = list(attributes)
        cuts, names = _cuts(attributes, bins), _order(attributes, spec, attribute_names)
        alphabets, positions = zip(
            *(_alphabet(attributes.pop(name), name, cuts.get(name)) for name in names), strict=True
        )
        actions, named = _actions(cells_of(table, "action"), action_names)
        rewards = (cells := cells_of(table, "reward")).numbers()
        cells.refuse(np.abs(rewards) > MAX_REWARD, "which is too large")
        terminated, truncated = _endings(table)
        episodes = _episodes(table, terminated | truncated)
    pa.default_memory_pool().release_unused()

    order, (before, after) = np.argsort(episodes, kind="stable"), np.split(np.column_stack(positions), 2)
    first = np.append(True, np.diff(episodes[order]) != 0)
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
    )
    learned, held = _trials(first, holdout)
    spec = spec.model_copy(update={"log": record, "bins": [cuts[name] for name in record.binned] or None})
    place = replace(_environment(spec, alphabets, Log(steps, learned)), held_out=_held_out(steps, held, alphabets))
    return (
        place
        if attribute_names is None or names == list(map(plain_name, attribute_names))
        else replace(place, attribute_names=attribute_names)
    )
