"""What the order of a log's steps shows, which its counts alone do not."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.inference.record import Floats, Numbers, Record, numbered, one_of_each
from alcs_db.learners.evidence import perceptions_hiding_state
from alcs_db.rules.decision_list import is_bin

_NOWHERE = -1
_LEAST_CUT_TRIALS = 3
_LEAST_TIME_LIMIT = 10  # steps
_LEAST_FLAGGED_LIMIT = 3  # Shorter runs of steps come from a shuffled log.


def _is_first(record: Record) -> Any:
    return np.roll(record.is_last, 1)


def _last_steps_and_lengths(record: Record) -> tuple[Numbers, Numbers]:
    """For each trial, the position of its last step in the log, and its number of steps."""
    lasts = np.flatnonzero(record.is_last)
    return lasts, np.diff(lasts, prepend=-1)


def _depths(record: Record) -> Numbers:
    """For each step, how many of its trial came before it."""
    return np.arange(len(record.steps)) - np.repeat(record.first_steps, _last_steps_and_lengths(record)[1])


def _ending_chances(record: Record) -> Floats:
    """For each step, the chance that it terminated its trial. A transition does not say which of its steps did."""
    last_steps = np.bincount(record.steps, record.is_last, len(record.count))
    return np.asarray(record.is_last * np.minimum(1, record.terminated / np.maximum(last_steps, 1))[record.steps])


def lengths_and_cuts(record: Record) -> tuple[Numbers, NDArray[np.bool_]]:
    """For each trial, its number of steps, and whether it was cut short of its end."""
    lasts, lengths = _last_steps_and_lengths(record)
    return lengths, _ending_chances(record)[lasts] < 0.5


def cuts_by_length(record: Record) -> Floats:
    """How many trials were cut short after 1 step, after 2, and so on.

    A transition that has both ended trials and been cut does not say which were which. Those cuts are put where more
    trials stop than its chance of terminating explains.
    """
    depth, chances = _depths(record), _ending_chances(record)
    is_mixed = np.isin(record.steps, record.steps[(chances > 0) & (chances < 1)])
    cut = record.is_last - chances
    explained = (record.terminated / np.maximum(record.count, 1))[record.steps]
    excess = np.maximum(0, np.bincount(depth, is_mixed * (record.is_last - explained)))
    return np.asarray(np.bincount(depth, cut * ~is_mixed) + excess * cut[is_mixed].sum() / (excess.sum() or 1))


def without_time_limit(record: Record) -> Record:
    """A log with one column `done` also sets it where time ran out, and a plan would take that for a way out.

    That shows as several trials of the very longest length, whose last perceptions the log elsewhere goes on from.
    """
    if not len(record.steps):
        return record
    lasts, lengths = _last_steps_and_lengths(record)
    longest = lasts[lengths == lengths.max()]
    if len(longest) < _LEAST_CUT_TRIALS or lengths.max() < _LEAST_TIME_LIMIT:
        return record
    if np.median(record.visits[record.following[record.steps[longest]]]) == 0:
        return record
    cut = np.bincount(record.steps[longest], minlength=len(record.count))
    return replace(record, terminated=np.maximum(record.terminated - cut, 0))


def time_limit(record: Record) -> int | None:
    """The length at which most of the trials that did not terminate were cut, if they have one in common."""
    if not len(record.steps):
        return None
    lengths, is_cut = lengths_and_cuts(record)
    cut = lengths[is_cut]
    at_the_limit = np.count_nonzero(cut == lengths.max())
    is_common = at_the_limit >= max(_LEAST_CUT_TRIALS, len(cut) / 2)
    return int(lengths.max()) if is_common and lengths.max() >= _LEAST_FLAGGED_LIMIT else None


def _any_dependence(origin: Numbers, here: Numbers, given: Numbers, outcome: Numbers) -> bool:
    kinds = numbered(origin + 1, here, given, outcome + 1)
    examples = (column[one_of_each(kinds)].tolist() for column in (origin, here, given, outcome))
    histories = Counter(dict(zip(zip(*examples, strict=True), np.bincount(kinds).tolist(), strict=True)))
    return next(perceptions_hiding_state(histories), None) is not None


def _depends_on_the_way(record: Record, outcome: Numbers) -> bool:
    """Whether this outcome of each step depends on the perception or the action before, given its own."""
    here, action = record.here[record.steps], record.action[record.steps]
    first, steps = _is_first(record), np.arange(len(record.steps))
    arrived_at = np.maximum.accumulate(steps * (first | (here != np.roll(here, 1))))
    origin = np.where(first[arrived_at], _NOWHERE, here[arrived_at - 1])
    # Where the perception has stayed the same, the way there is the last action.
    last_action = np.where(first, _NOWHERE, np.roll(action, 1))
    return any(_any_dependence(way, here, action, outcome) for way in (origin, last_action))


def outcomes_depend_on_the_way(record: Record) -> bool:
    """Whether what follows an action depends on the perception before this one, as where places look alike."""
    if not len(record.steps):
        return False
    following = np.where(_ending_chances(record) > 0.5, _NOWHERE, record.following[record.steps])
    return _depends_on_the_way(record, following)


def earnings_depend_on_the_past(record: Record) -> bool:
    """Whether what an action pays depends on the step before, or whether that or the end comes with the time.

    An outcome that is paid at a fixed last step does, unless the perception counts the steps.
    """
    pairs, rewards = numbered(record.here, record.action)[record.steps], record.step_rewards
    usual = (np.bincount(pairs, rewards) / np.maximum(np.bincount(pairs), 1))[pairs]
    pays_more = (rewards > usual) & ~np.isclose(rewards, usual)
    if pays_more.any() and _depends_on_the_way(record, pays_more.astype(np.intp)):
        return True
    outcome = numbered(pays_more, _ending_chances(record) == 1)
    return _any_dependence(_depths(record), record.here[record.steps], record.action[record.steps], outcome)


def _moves_between_bins(record: Record) -> bool:
    """A bin hides where in it a value lies, and that decides where it goes next, however many steps there are."""
    going_on = record.terminated < record.count
    changing = (record.codes[record.here[going_on]] != record.codes[record.following[going_on]]).any(axis=0)
    return any(is_bin(symbol) for symbol, changes in zip(record.perceptions[0], changing, strict=True) if changes)


def hides_state(record: Record, has_bins: bool) -> bool:
    """Whether outcomes depend on more than a perception shows, so that values over perceptions mislead."""
    return (has_bins and _moves_between_bins(record)) or outcomes_depend_on_the_way(record)


def actions_depend_on_the_way(record: Record) -> bool:
    """Whether the log's actions follow from more than the perception, so that their shares are not a throw of dice."""
    if not len(record.steps):
        return False
    here, action = record.here[record.steps], record.action[record.steps]
    last_step = np.where(_is_first(record), _NOWHERE, np.roll(numbered(here, action), 1))
    return _any_dependence(last_step, here, np.zeros_like(here), action)


def returns(record: Record, gamma: float) -> Floats:
    """The discounted return from each step on. A trial that was cut is taken to go on as the log does on average."""
    steps = record.count.sum()
    usual = record.count @ record.reward / steps / (1 - gamma * (1 - record.terminated.sum() / steps))
    columns = record.reward[record.steps], record.is_last, usual * (1 - _ending_chances(record))
    found, ahead = [], 0.0
    for reward, is_last, rest in zip(*(column[::-1].tolist() for column in columns), strict=True):
        ahead = reward + gamma * (rest if is_last else ahead)
        found.append(ahead)
    return np.array(found[::-1])
