"""A model in which the best list is the one that acts most like a log. It serves where the log's values mislead."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from alcs_db.inference.log_order import actions_depend_on_the_past, returns
from alcs_db.inference.record import Floats, Record
from alcs_db.inference.relevance import actions_ignore_perceptions
from alcs_db.policies.learning import OpenActions
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.source_rules import in_shares
from alcs_db.rules.decision_list import Act

_LEANING = 3.0  # in log odds, for each standard deviation by which an action's return beats the usual one there
_LUCK = 2.0  # So many standard errors of a return are not leaned on.
_LEAST_SPREAD = 1e-6  # of returns, as a share of the largest
_SHARPENING = 3  # the power to which shares are raised
_FEWEST_PARTS = 10  # The shares of a draw are rounded to so many parts, or to two for each action if that is more.
_MOST_DRAWS = 24
_SLIP = 0.002  # An act is taken to give any action this share, so that one stray step cannot rule the act out.
_MISSED = 3  # An action is barred where it was never logged, if an act would have taken it this often.
_NATS_FOR_BREVITY = 0.1  # A shorter list may be so much further from the log over a whole trial, as slips add up.


class LogImitation(NamedTuple):
    task: LearnedModel  # of one step, in which a choice costs its cross-entropy with the log
    tolerance: float  # what a shorter list may lose in it


def _gains(record: Record, gamma: float, shape: tuple[int, int]) -> Floats:
    """[perception, action]: by how many standard deviations its returns beat the perception's, less what may be luck.

    These are the returns that really followed, so they hold whatever the perceptions hide.
    """
    if not len(record.steps):
        return np.zeros(shape)
    perception_count, action_count = shape
    here = record.here[record.steps]
    step_returns = returns(record, gamma)
    visits = np.maximum(np.bincount(here), 1)
    gaps = step_returns - (np.bincount(here, step_returns) / visits)[here]
    spread = np.sqrt(np.bincount(here, gaps**2) / visits)
    spread = spread + _LEAST_SPREAD * np.abs(step_returns).max() + np.finfo(float).tiny

    pairs = here * action_count + record.action[record.steps]
    counts = np.maximum(np.bincount(pairs, minlength=perception_count * action_count), 1)
    gains = np.bincount(pairs, gaps / spread[here], len(counts)) / counts
    return np.asarray(np.sign(gains) * np.maximum(np.abs(gains) - _LUCK / np.sqrt(counts), 0)).reshape(shape)


def _weights_to_imitate(record: Record, counts: Floats, gamma: float, has_bins: bool) -> Floats:
    """[perception, action]: the log's counts, leaning towards the actions that returned more."""
    # A player who acted on a value that is now in bins, or on the step before, saw more than a list does. That player's
    # shares are then no random draw, and drawing by them would add noise that the log never had. Sharpening takes much
    # of that out, and still leaves a way out of any loop.
    saw_more = (has_bins and not actions_ignore_perceptions(record)) or actions_depend_on_the_past(record)
    weights = counts**_SHARPENING if saw_more else counts
    return np.asarray(weights * np.exp(_LEANING * _gains(record, gamma, counts.shape)))


def _commonest_draws(wanted: Floats, visits: Floats, actions: tuple[int, ...]) -> list[Act]:
    """The draws that the `wanted` shares round to, over the whole log and at each perception, by their visits."""
    weight_of = Counter[Act]()
    for shares, weight in [(visits @ wanted, visits.sum()), *zip(wanted, visits, strict=True)]:
        parts = max(_FEWEST_PARTS, 2 * int(np.count_nonzero(shares)))
        weight_of[in_shares(dict(zip(actions, shares.tolist(), strict=True)), parts)] += weight
    return [act for act, _ in weight_of.most_common() if act.shares][:_MOST_DRAWS]


def log_imitation(record: Record, open_actions: OpenActions, gamma: float, has_bins: bool) -> LogImitation:
    actions = open_actions.actions
    actions_beyond_the_log = max(0, max(actions) - record.action.max())
    all_counts = np.pad(record.action_counts, ((0, 0), (0, actions_beyond_the_log)))
    visited = np.flatnonzero(record.visits)
    perceptions = record.perceptions_at(visited)
    visits = record.visits[visited]
    counts = all_counts[visited][:, actions]
    is_closed = open_actions.is_closed(perceptions)

    wanted = _weights_to_imitate(record, all_counts, gamma, has_bins)[visited][:, actions] * ~is_closed
    wanted = np.where(wanted.any(axis=1, keepdims=True), wanted, ~is_closed)
    wanted /= wanted.sum(axis=1, keepdims=True)

    acts = [*open_actions.acts, *_commonest_draws(wanted, visits, actions)]
    act_chances = np.array([[act.chances.get(action, 0) for act in acts] for action in actions])  # [action, act]
    is_never_logged = (counts == 0) & (counts * ~is_closed).any(axis=1, keepdims=True)
    is_barred = (is_closed @ act_chances > 0) | (visits[:, None] * (is_never_logged @ act_chances) >= _MISSED)
    task = LearnedModel.of_one_step(perceptions, acts, visits, -wanted @ np.log(act_chances + _SLIP), is_barred)

    # Fitting each perception's own shares gains about half a nat for each share from the luck of the sample alone.
    luck = float(np.count_nonzero(wanted) - len(wanted)) / 2 / visits.sum()
    return LogImitation(task, _NATS_FOR_BREVITY * max(1, record.starts.sum()) / visits.sum() + luck)
