"""What the order of a log's steps shows, which its counts alone do not."""

from collections import Counter
from dataclasses import replace

import numpy as np

from alcs_db.inference.record import ENDED, Flags, Floats, Numbers, Record, example_rows, group_numbers
from alcs_db.learners.evidence import perceptions_hiding_state
from alcs_db.rules.decision_list import is_bin

_NO_PAST = -1  # This stands for what came before the first step of a trial.
_LEAST_CUT_TRIALS = 3  # Fewer trials of the same length are no sign of a time limit.
_LEAST_UNFLAGGED_LIMIT = 10  # A time limit that the log does not flag is believed from this many steps on.
_LEAST_FLAGGED_LIMIT = 3  # Shorter runs of steps come from a shuffled log.
_EVEN_CHANCE = 0.5


def trial_lengths(record: Record) -> Numbers:
    """The number of steps in each trial."""
    return np.diff(np.flatnonzero(record.is_last), prepend=-1)


def _depths(record: Record) -> Numbers:
    """For each step, how many steps of its trial came before it."""
    return np.arange(len(record.steps)) - np.repeat(record.first_steps, trial_lengths(record))


def _ending_chances(record: Record) -> Floats:
    """For each step, the chance that it terminated its trial. A transition does not say which of its steps did."""
    last_steps = np.bincount(record.steps, record.is_last, len(record.count))
    by_transition = np.minimum(1, record.terminated / np.maximum(last_steps, 1))
    return np.asarray(record.is_last * by_transition[record.steps])


def _was_cut(record: Record) -> Flags:
    """For each trial, whether it was cut short of its end."""
    return _ending_chances(record)[record.is_last] < _EVEN_CHANCE


def cuts_by_length(record: Record) -> Floats:
    """How many trials were cut short after 1 step, after 2, and so on.

    A transition that has both ended trials and been cut does not say which were which. Those cuts are put where more
    trials stop than its chance of terminating explains.
    """
    depths = _depths(record)
    ending_chances = _ending_chances(record)
    cut_chances = record.is_last - ending_chances
    is_unclear = np.isin(record.steps, record.steps[(ending_chances > 0) & (ending_chances < 1)])
    clear_cuts = np.bincount(depths, cut_chances * ~is_unclear)

    expected_stops = (record.terminated / np.maximum(record.count, 1))[record.steps]
    excess_stops = np.maximum(0, np.bincount(depths, is_unclear * (record.is_last - expected_stops)))
    return np.asarray(clear_cuts + excess_stops * cut_chances[is_unclear].sum() / (excess_stops.sum() or 1))


def without_time_limit(record: Record) -> Record:
    """The record, in which the trials that only ran out of time no longer count as terminated.

    A log with one column `done` also sets it where time ran out, and a plan would take that for a way out. It shows
    as several trials of the very longest length, whose last perceptions the log elsewhere goes on from.
    """
    if not len(record.steps):
        return record
    lengths = trial_lengths(record)
    last_of_longest = record.steps[record.is_last][lengths == lengths.max()]
    if len(last_of_longest) < _LEAST_CUT_TRIALS or lengths.max() < _LEAST_UNFLAGGED_LIMIT:
        return record
    if np.median(record.visits[record.following[last_of_longest]]) == 0:
        return record
    cuts = np.bincount(last_of_longest, minlength=len(record.count))
    return replace(record, terminated=np.maximum(record.terminated - cuts, 0))


def time_limit(record: Record) -> int | None:
    """The length at which most of the trials that did not terminate were cut, if they have one in common."""
    if not len(record.steps):
        return None
    lengths = trial_lengths(record)
    longest = int(lengths.max())
    cut_lengths = lengths[_was_cut(record)]
    is_common = np.count_nonzero(cut_lengths == longest) >= max(_LEAST_CUT_TRIALS, len(cut_lengths) / 2)
    return longest if is_common and longest >= _LEAST_FLAGGED_LIMIT else None


def _past_predicts(past: Numbers, here: Numbers, action: Numbers, outcome: Numbers) -> bool:
    """Whether the steps' `past` helps to predict their `outcome`, beyond their perception and action."""
    groups = group_numbers(past + 1, here, action, outcome + 1)  # These two can be -1.
    examples = example_rows(groups)
    histories = zip(*(column[examples].tolist() for column in (past, here, action, outcome)), strict=True)
    counts = Counter(dict(zip(histories, np.bincount(groups).tolist(), strict=True)))
    return next(perceptions_hiding_state(counts), None) is not None


def _depends_on_the_past(record: Record, outcome: Numbers) -> bool:
    """Whether each step's `outcome` depends on the perception or the action before, beyond the step's own."""
    here = record.here[record.steps]
    action = record.action[record.steps]
    is_arrival = record.is_first | (here != np.roll(here, 1))
    latest_arrival = np.maximum.accumulate(np.arange(len(record.steps)) * is_arrival)
    last_perception = np.where(record.is_first[latest_arrival], _NO_PAST, here[latest_arrival - 1])
    # Where the perception has stayed the same, only the last action tells the pasts apart.
    last_action = np.where(record.is_first, _NO_PAST, np.roll(action, 1))
    return any(_past_predicts(past, here, action, outcome) for past in (last_perception, last_action))


def _moves_depend_on_the_past(record: Record) -> bool:
    """Whether the next perception depends on the step before this one, as it does in aliased states."""
    if not len(record.steps):
        return False
    following = np.where(_ending_chances(record) > _EVEN_CHANCE, ENDED, record.following[record.steps])
    return _depends_on_the_past(record, following)


def earnings_depend_on_the_past(record: Record) -> bool:
    """Whether a reward depends on the step before, or whether a reward or the end depends on the time in the trial.

    That is so for an outcome that is paid at a fixed last step, unless the perception counts the steps.
    """
    pairs = record.pairs[record.steps]
    rewards = record.step_rewards
    usual_rewards = (np.bincount(pairs, rewards) / np.maximum(np.bincount(pairs), 1))[pairs]
    pays_more = (rewards > usual_rewards) & ~np.isclose(rewards, usual_rewards)
    if pays_more.any() and _depends_on_the_past(record, pays_more.astype(np.intp)):
        return True
    outcome = group_numbers(pays_more, _ending_chances(record) == 1)
    return _past_predicts(_depths(record), record.here[record.steps], record.action[record.steps], outcome)


def _moves_between_bins(record: Record) -> bool:
    """Whether a binned attribute changes within trials.

    A bin hides where in it a value lies, and that decides where the value goes next, however many steps there are.
    """
    goes_on = record.terminated < record.count
    changing = (record.codes[record.here[goes_on]] != record.codes[record.following[goes_on]]).any(axis=0)
    return any(is_bin(symbol) for symbol, changes in zip(record.perceptions[0], changing, strict=True) if changes)


def hides_state(record: Record, has_bins: bool) -> bool:
    """Whether outcomes depend on more than a perception shows, so that values over perceptions mislead."""
    return (has_bins and _moves_between_bins(record)) or _moves_depend_on_the_past(record)


def actions_depend_on_the_past(record: Record) -> bool:
    """Whether the log's actions depend on the step before, so that their shares at a perception are no random draw."""
    if not len(record.steps):
        return False
    here = record.here[record.steps]
    action = record.action[record.steps]
    last_step = np.where(record.is_first, _NO_PAST, np.roll(group_numbers(here, action), 1))
    return _past_predicts(last_step, here, np.zeros_like(here), outcome=action)


def returns(record: Record, gamma: float) -> Floats:
    """The discounted return from each step on. A trial that was cut is taken to go on as the log does on average."""
    steps = record.count.sum()
    usual_return = record.count @ record.reward / steps / (1 - gamma * (1 - record.terminated.sum() / steps))
    returns_after_last = usual_return * (1 - _ending_chances(record))
    columns = record.reward[record.steps], record.is_last, returns_after_last
    backwards = []
    ahead = 0.0
    for reward, is_last, after_last in zip(*(column[::-1].tolist() for column in columns), strict=True):
        ahead = reward + gamma * (after_last if is_last else ahead)
        backwards.append(ahead)
    return np.array(backwards[::-1])
