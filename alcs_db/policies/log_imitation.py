"""Holding to a log where its values mislead: a model in which the best list is the one that acts most like it."""

from collections import Counter

import numpy as np

from alcs_db.inference.log_order import actions_depend_on_the_way, returns
from alcs_db.inference.record import Floats, Record
from alcs_db.inference.relevance import actions_ignore_perceptions
from alcs_db.policies.learning import Openings
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.source_rules import in_shares
from alcs_db.rules.decision_list import Act

_LEANING = 3.0  # in log odds, for each standard deviation by which an action's return beats the usual one there
_LUCK = 2.0  # standard errors of a return, which are not leaned on
_PARTS = 10
_MOST_MIXTURES = 24
_SLIP = 0.002  # The share that an act is taken to give any action, so that one stray step cannot rule it out.
_MISSED = 3  # An action is barred where it was never logged, if an act would have taken it this often.
_AS_ALIKE = 0.1  # nats over a whole trial, that a shorter list may be further from the log. Small slips add up.
_SHARPENING = 3  # the power to which shares are raised


def _gains(record: Record, gamma: float, shape: tuple[int, int]) -> Floats:
    """[perception, action]: by how many standard deviations its returns beat the perception's, less what may be luck.

    These are the returns that really followed, so they hold whatever the perceptions hide.
    """
    if not len(record.steps):
        return np.zeros(shape)
    here, found = record.here[record.steps], returns(record, gamma)
    pairs, visits = here * shape[1] + record.action[record.steps], np.maximum(np.bincount(here), 1)
    gaps = found - (np.bincount(here, found) / visits)[here]
    spread = np.sqrt(np.bincount(here, gaps**2) / visits) + 1e-6 * np.abs(found).max() + np.finfo(float).tiny
    counts = np.maximum(np.bincount(pairs, minlength=shape[0] * shape[1]), 1)
    gains = np.bincount(pairs, gaps / spread[here], len(counts)) / counts
    return np.asarray(np.sign(gains) * np.maximum(np.abs(gains) - _LUCK / np.sqrt(counts), 0)).reshape(shape)


def log_imitation(record: Record, openings: Openings, gamma: float, has_bins: bool) -> tuple[LearnedModel, float]:
    """The model, in which a choice costs its cross-entropy, and what a shorter list may lose in it."""
    counts = np.pad(record.action_counts, ((0, 0), (0, max(0, max(openings.actions) - record.action.max()))))
    # Whoever acted on a value that is now in bins saw more than we do, and so did whoever acted on the way there.
    # Their shares are then no dice, and drawing by them would add noise that the log never had. Sharpening takes much
    # of that out, and still leaves a way out of any loop.
    saw_more = (has_bins and not actions_ignore_perceptions(record)) or actions_depend_on_the_way(record)
    wanted = counts**_SHARPENING if saw_more else counts.copy()
    wanted *= np.exp(_LEANING * _gains(record, gamma, counts.shape))

    logged = np.flatnonzero(record.visits)
    perceptions, visits = [record.perceptions[at] for at in logged.tolist()], record.visits[logged]
    closed, counts = openings.closed(perceptions), counts[logged][:, openings.actions]
    wanted = wanted[logged][:, openings.actions] * ~closed
    wanted = np.where(wanted.any(axis=1, keepdims=True), wanted, ~closed)
    wanted /= wanted.sum(axis=1, keepdims=True)

    mixtures = Counter[Act]()
    for shares, weight in [(visits @ wanted, visits.sum()), *zip(wanted, visits, strict=True)]:
        parts = max(_PARTS, 2 * int(np.count_nonzero(shares)))
        mixtures[in_shares(dict(zip(openings.actions, shares.tolist(), strict=True)), parts)] += weight
    acts = [Act((action,)) for action in openings.actions]
    acts += [act for act, _ in mixtures.most_common() if act.shares][:_MOST_MIXTURES]

    given = np.array([[act.chances.get(action, 0) for act in acts] for action in openings.actions])
    never_logged = (counts == 0) & (counts * ~closed).any(axis=1, keepdims=True)
    barred = (closed @ given > 0) | (visits[:, None] * (never_logged @ given) >= _MISSED)
    model = LearnedModel.of_one_step(perceptions, acts, visits, -wanted @ np.log(given + _SLIP), barred)
    # Fitting each perception's own shares gains about half a nat for each share from the luck of the sample alone.
    luck = float(np.count_nonzero(wanted) - len(wanted)) / 2 / visits.sum()
    return model, _AS_ALIKE * max(1, record.starts.sum()) / visits.sum() + luck
