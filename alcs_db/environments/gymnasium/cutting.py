"""From the bins that a user asks for to cut points that suit what an environment shows."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import compress, islice
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.bins import USUAL_RANGE, Bins, Entry, cut_points, entries_by_name, entries_of
from alcs_db.environments.gymnasium.spaces import Shape, Symbols
from alcs_db.environments.symbols import which_are_cut
from alcs_db.errors import InputError, SimulatorError, abridged, described, unknown
from alcs_db.exact import number_text
from alcs_db.rules.environment_spec import EnvironmentSpec

logger = logging.getLogger(__name__)

_SAMPLED_STEPS = 5000
_LARGEST_BOUND = 1e30  # Many spaces give the largest float32 as a bound, and mean that there is none.


def random_observations(env: gymnasium.Env[Any, Any], spec: EnvironmentSpec) -> Iterator[Any]:
    """The first observation of a trial, and then those that random actions lead to. They are the same each time."""
    try:
        yield env.reset(seed=0)[0]
        env.action_space.seed(0)
        for _ in range(_SAMPLED_STEPS):
            observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
            yield observation
            if terminated or truncated:
                env.reset()
    except Exception as error:  # it is someone else's code, which can fail in any way
        raise SimulatorError(spec.without_secrets(f"random play raised {described(error)}.")) from error


def _ranges(env: gymnasium.Env[Any, Any], shape: Shape, spec: EnvironmentSpec, is_cut: list[bool]) -> NDArray[Any]:
    """The low and high of each value that is cut: its bounds, or else the middle 98% of what random actions reach."""
    bounds = np.array([(extent.low, extent.high) for extent in shape.extents], float)[is_cut]
    unbounded = np.abs(bounds) > _LARGEST_BOUND
    if not unbounded.any():
        return bounds
    samples = [
        list(compress(shape.values(observation), is_cut))
        for observation in islice(random_observations(env, spec), 1, None)
    ]
    return np.where(unbounded, np.quantile(np.array(samples, float), USUAL_RANGE, axis=0).T, bounds)


def _check_bins_tell_apart(
    env: gymnasium.Env[Any, Any], shape: Shape, spec: EnvironmentSpec, cuts: list[list[float]], is_cut: list[bool]
) -> None:
    """Refuse bins under which all the observations of random play look alike, although their values differ."""
    # A single bin for every value is a way to ignore them, as long as something else varies.
    is_compared = is_cut if any(cuts) else [True] * len(is_cut)
    symbols, values, perceptions = Symbols(shape, cuts), set(), set()
    for observation in random_observations(env, spec):
        perceptions.add(tuple(compress(symbols.read(observation), is_compared)))
        values.add(tuple(compress(shape.values(observation), is_compared)))
        if len(perceptions) > 1:
            return
    if len(values) > 1:
        whole = all(extent.whole for extent in shape.extents)
        advice = "Whole numbers are symbols and need no bins, or else give" if whole else "Give"
        raise InputError(
            f"these bins put all {len(values):,} observations of random play into one bin. "
            f"{advice} bins over the range that occurs, as in 6:{np.min(list(values)):.3g}:{np.max(list(values)):.3g}."
        )


def _entries_in_order(named: Mapping[str, Entry], shape: Shape, names: Sequence[str] | None) -> list[Entry]:
    """The entries that are given by name, in the order of the attributes, which have these `names`."""
    if names is None:
        raise InputError("its values have no names, so its bins go in their order.")
    known = [name for name, extent in zip(names, shape.extents, strict=True) if extent.box]
    if strange := named.keys() - set(known):
        raise unknown("value to cut named", min(strange), known)
    wanted = list(compress(names, which_are_cut(shape.extents, len(named))))
    if lacking := [name for name in wanted if name not in named]:
        raise InputError(f"no bins were given for {abridged(lacking, 8)}. One bin leaves a value out.")
    return [named[name] for name in wanted]


def chosen_cuts(
    env: gymnasium.Env[Any, Any], shape: Shape, spec: EnvironmentSpec, bins: Bins, names: Sequence[str] | None
) -> list[list[float]]:
    """The cut points of each value that the `bins` are for. `names` has the names of all the attributes."""
    if not any(extent.box for extent in shape.extents):
        raise InputError("it has no continuous observations, so it takes no bins.")
    bins = _entries_in_order(named, shape, names) if (named := entries_by_name(bins)) else bins
    is_cut = which_are_cut(shape.extents, len(entries_of(bins)))
    order_note = (
        f" The values are, in order: {abridged(list(compress(names, is_cut)), 8)}." if names and sum(is_cut) > 1 else ""
    )
    try:
        cuts = cut_points(bins, sum(is_cut), cache(lambda: _ranges(env, shape, spec, is_cut)))
        _check_bins_tell_apart(env, shape, spec, cuts, is_cut)
    except InputError as error:
        raise type(error)(f"{error}{order_note}") from error.__cause__
    for extent, points in zip(compress(shape.extents, is_cut), cuts, strict=True):
        if points and not any(extent.low < point <= extent.high for point in points):
            message = "No cut point of %s lies within its value's bounds, %.3g to %.3g.%s"
            logger.warning(message, "/".join(map(number_text, points)), extent.low, extent.high, order_note)
    return cuts
