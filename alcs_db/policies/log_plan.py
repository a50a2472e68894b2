"""The model of a log, in which a plan keeps to the logged actions and departs from the usual one only on evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alcs_db.inference.record import Floats, Record
from alcs_db.inference.relevance import actions_ignore_perceptions
from alcs_db.policies.learning import ActionOutcomes, OpenActions, recorded_outcomes, recorded_starts
from alcs_db.policies.model import LearnedModel, Outcomes
from alcs_db.policies.source_rules import in_shares

OFTEN_NEW = 0.005  # From this share of steps at new perceptions on, a list must allow for them.

_CAUTION = 4.0  # A rare action is charged up to so many standard errors.
_BORROWED_STEPS = 5  # With these, a few steps with the same outcome do not pass for certainty.
_DEAD_END_QUANTILE = 0.1  # Where the log breaks off, a trial is taken to be worth this quantile of its own values.
_DEAD_END_ROUNDS = 3  # Those values depend on that worth in turn, so it is found in so many rounds.
_PARTS_PER_ACTION = 10  # The shares of a draw are rounded to so many parts for each action.


class LogPlan(NamedTuple):
    model: LearnedModel
    lead: float  # of the plan over the log's own behaviour, which is all that a shorter list may lose


def _with_draw(
    model: LearnedModel, logged: ActionOutcomes, actions: tuple[int, ...], is_as_logged: bool
) -> LearnedModel:
    """The model with a last choice that draws an action in the log's shares. All steps are its outcomes.

    Unless the log's actions were drawn like that, `is_as_logged`, it is only for perceptions that have no steps.
    """
    totals = model.counts.sum(axis=0).tolist()
    draw = in_shares(dict(zip(actions, totals, strict=True)), _PARTS_PER_ACTION * len(actions))
    acts = [*model.acts, draw]
    draw_pairs = logged.here * len(acts) + len(acts) - 1
    draw_outcomes = Outcomes(draw_pairs, logged.following, logged.steps, logged.reward, logged.variance)
    outcomes = logged.by_choice(actions, len(acts)).joined(draw_outcomes)
    is_draw_barred = model.counts.any(axis=1) & (not is_as_logged)
    return replace(model, acts=acts, outcomes=outcomes, barred=np.column_stack([model.is_barred, is_draw_barred]))


def _logged_values(model: LearnedModel) -> Floats:
    """Each perception's value under the log's own shares of the actions, which are even where it has no steps."""
    has_no_steps = ~model.counts.any(axis=1, keepdims=True)
    counts = np.where(has_no_steps, 1.0, model.counts)
    return model.values_under(counts / counts.sum(axis=1, keepdims=True))


def _with_dead_ends(model: LearnedModel) -> LearnedModel:
    """The model with a low value, of those that the log has, wherever the log breaks off.

    The worst return imaginable there would swamp the differences that the log does show.
    """
    visits = model.counts.sum(axis=1)
    if not visits.any():
        return model
    for _ in range(1 if visits.all() else _DEAD_END_ROUNDS):
        low_value = np.quantile(_logged_values(model), _DEAD_END_QUANTILE, weights=visits, method="inverted_cdf")
        model = replace(model, untried_value=float(low_value))
    return model


def _cautious(model: LearnedModel) -> LearnedModel:
    """Charge each action the part of its standard error that comes from having fewer steps than the commonest.

    The commonest is charged nothing, or a plan would end its trials early just to escape the charges.
    """
    open_counts = model.counts * model.is_single_action * ~model.is_barred
    commonest = np.maximum(open_counts.max(axis=1, keepdims=True), 1)
    charges = _CAUTION * model.errors * (1 - np.sqrt(np.minimum(model.counts / commonest, 1)))
    outcomes = model.outcomes
    return replace(model, outcomes=replace(outcomes, reward=outcomes.reward - charges.ravel()[outcomes.pair]))


def log_plan(record: Record, open_actions: OpenActions, gamma: float) -> LogPlan:
    """The log's model, which at each of its perceptions bars every action that was not logged there."""
    actions = open_actions.actions
    perceptions, logged = recorded_outcomes(record)
    start = recorded_starts(record, perceptions)
    outcomes = logged.by_choice(actions, len(actions))
    model = LearnedModel(
        perceptions, open_actions.acts, start, outcomes, gamma, untried_value=0, borrowed_steps=_BORROWED_STEPS
    )
    model = _with_dead_ends(model)
    logged_value = float(start @ _logged_values(model))

    is_closed = open_actions.is_closed(perceptions)
    is_supported = (model.counts > 0) & ~is_closed
    model = replace(model, barred=np.where(is_supported.any(axis=1, keepdims=True), ~is_supported, is_closed))
    can_draw = len(actions) > 1 and not is_closed.any() and np.isin(logged.action, actions).all()
    if can_draw:
        is_random_log = actions_ignore_perceptions(record)
        if is_random_log or (record.share_of_new >= OFTEN_NEW and len(record.varying_attributes) == 1):
            model = _with_draw(model, logged, actions, is_as_logged=is_random_log)
    model = _cautious(model)
    return LogPlan(model, max(0.0, float(start @ model.values) - logged_value))
