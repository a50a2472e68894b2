"""The model of a log, in which a plan keeps to the logged actions and departs from the usual one only on evidence."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alcs_db.inference.record import Floats, Record
from alcs_db.inference.relevance import actions_ignore_perceptions
from alcs_db.policies.learning import Openings, Rows, in_use, recorded_starts
from alcs_db.policies.model import LearnedModel, Outcomes
from alcs_db.policies.source_rules import in_shares
from alcs_db.rules.decision_list import Act

_CAUTION = 4.0  # standard errors
_BORROWED_STEPS = 5  # so that a few steps with the same outcome do not pass for certainty
_DEAD_END = 0.1  # Where the log breaks off, a trial is taken to be worth this quantile of the log's own values.
_DEAD_END_ROUNDS = 3
_PARTS_PER_ACTION = 10
OFTEN_NEW = 0.005  # the share of steps at new perceptions, from which a list must allow for them


class LogPlan(NamedTuple):
    model: LearnedModel
    lead: float  # of the plan over the log's own behaviour, which is all that a shorter list may lose


def _with_dice(model: LearnedModel, rows: Rows, openings: Openings, as_logged: bool) -> LearnedModel:
    """With one more choice: to draw an action in the log's shares. All of a perception's steps are its outcomes.

    Unless that is how the log's actions were chosen, `as_logged`, it is only for perceptions that have no steps.
    """
    totals, choices = model.counts.sum(axis=0), model.shape[1] + 1
    dice = in_shares(dict(zip(openings.actions, totals.tolist(), strict=True)), _PARTS_PER_ACTION * len(totals))
    drawn = Outcomes(rows.here * choices + choices - 1, rows.following, rows.count, rows.reward, rows.variance)
    outcomes = Outcomes(*map(np.append, vars(rows.outcomes(openings.actions, choices)).values(), vars(drawn).values()))
    barred = np.column_stack([model.is_barred, model.counts.any(axis=1) & (not as_logged)])
    return replace(model, acts=[*model.acts, dice], outcomes=outcomes, barred=barred)


def _behaviour(model: LearnedModel) -> Floats:
    """[perception, choice]: the log's shares."""
    counts = model.counts + ~model.counts.any(axis=1, keepdims=True)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _with_dead_ends(model: LearnedModel) -> LearnedModel:
    """The worst return imaginable there would swamp the differences that the log does show."""
    visits = model.counts.sum(axis=1)
    if not visits.any():
        return model
    for _ in range(1 if visits.all() else _DEAD_END_ROUNDS):
        values = model.values_under(_behaviour(model))
        model = replace(model, floor=float(np.quantile(values, _DEAD_END, weights=visits, method="inverted_cdf")))
    return model


def _cautious(model: LearnedModel) -> LearnedModel:
    """Charge each action the part of its standard error that comes from having fewer steps than the commonest.

    The commonest is charged nothing, or a plan would end its trials early just to escape the charges.
    """
    is_action = [len(act.actions) == 1 for act in model.acts]
    commonest = np.maximum((model.counts * is_action * ~model.is_barred).max(axis=1, keepdims=True), 1)
    charges = _CAUTION * model.errors * (1 - np.sqrt(np.minimum(model.counts / commonest, 1)))
    outcomes = model.outcomes
    return replace(model, outcomes=replace(outcomes, reward=outcomes.reward - charges.ravel()[outcomes.pair]))


def log_plan(record: Record, openings: Openings, gamma: float) -> LogPlan:
    """At each perception of the log, every action that was not logged there is barred."""
    (perceptions, rows), actions = in_use(record), openings.actions
    acts, outcomes = [Act((action,)) for action in actions], rows.outcomes(actions, len(actions))
    start = recorded_starts(record, perceptions)
    model = _with_dead_ends(LearnedModel(perceptions, acts, start, outcomes, gamma, 0, None, _BORROWED_STEPS))
    logs_own = float(start @ model.values_under(_behaviour(model)))
    closed = openings.closed(perceptions)
    supported = (model.counts > 0) & ~closed
    model = replace(model, barred=np.where(supported.any(axis=1, keepdims=True), ~supported, closed))
    if actions[1:] and not closed.any() and np.isin(rows.action, actions).all():
        is_blind = actions_ignore_perceptions(record)
        if is_blind or (record.share_of_new >= OFTEN_NEW and len(record.varying) == 1):
            model = _with_dice(model, rows, openings, as_logged=is_blind)
    model = _cautious(model)
    return LogPlan(model, max(0.0, float(start @ model.values) - logs_own))
