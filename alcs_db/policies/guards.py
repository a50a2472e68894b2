"""Tests that keep a log's policy from an action where the log shows that it cannot be taken.

A move onto an occupied cell is never logged. A list avoids such moves on the boards of the log, and with a guard on
each rule it avoids them on other boards too.
"""

from collections.abc import Mapping

import numpy as np

from alcs_db.policies.conditions import Conditions, Draft, Tests, ends, span
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.scoring import Scored, Scorer

Guards = Mapping[int, Tests]  # by choice, the commonest first

_MISSED = 30  # times that an action would have been logged beside a symbol, at its usual share
_WELL_VISITED = 3  # steps for each action
_EXPLAINED = 0.8  # of the actions that well-visited perceptions lack


def guards_of(model: LearnedModel, conditions: Conditions) -> Guards:
    """There are none unless the log tries nearly everything else. What an expert never does is a matter of taste."""
    counts, visits = model.counts, model.counts.sum(axis=1)
    shares, ruled_out = counts.sum(axis=0) / counts.sum(), np.zeros(model.shape, bool)
    guards: dict[int, Tests] = {choice: {} for choice in np.argsort(-shares, kind="stable").tolist()}
    for at, attribute in enumerate(conditions.attributes):
        showing = np.array([conditions.flags(perceptions) for perceptions in attribute.showing], bool)
        never = (showing @ counts == 0) & (np.outer(showing @ visits, shares) >= _MISSED)
        for choice in np.flatnonzero(never.any(axis=0)).tolist():
            allowed = sum(1 << symbol for symbol in np.flatnonzero(~never[:, choice]).tolist())
            if not attribute.ordered or allowed == span(*ends(allowed)):
                guards[choice][at] = allowed
                ruled_out[:, choice] |= never[:, choice] @ showing
    well_visited = visits >= _WELL_VISITED * model.shape[1]
    lacking, tried = (counts[well_visited] == 0), (counts[well_visited] > 0).sum(axis=1)
    if len(conditions.attributes) < 2 or not lacking.any() or np.median(tried) < 2:
        return {}
    return guards if ruled_out[well_visited][lacking].mean() >= _EXPLAINED else {}


def drawing_where_new(scorer: Scorer) -> Scored | None:
    """The plan's choices wherever the log has been, and a draw elsewhere, since one guess can go round in circles.

    It is for perceptions that are one name, where a rule for each action says it all. The draw is the model's last
    choice, and without one there is no such list.
    """
    model, conditions, choices = scorer.model, scorer.conditions, scorer.model.regrets.argmin(axis=1)
    if not (model.acts[-1].shares and conditions.attributes):
        return None
    dice, symbols = len(model.acts) - 1, dict[int, int]()
    for perception in np.flatnonzero(model.counts.any(axis=1) & (choices != dice)).tolist():
        choice = int(choices[perception])
        symbols[choice] = symbols.get(choice, 0) | 1 << conditions.symbol(0, perception)
    if conditions.attributes[0].every in symbols.values():  # A test of every known symbol would be no test.
        return None
    return scorer(
        [*(conditions.draft({0: own}, choice) for choice, own in symbols.items()), conditions.draft({}, dice)]
    )


def guarded(scorer: Scorer, found: Scored, guards: Guards) -> Scored:
    """The same choices wherever the log has been. Elsewhere a rule that is ruled out gives way to one that is not."""
    if not guards or found.score.breaches:
        return found
    conditions, drafts = scorer.conditions, list[Draft]()
    others = [conditions.draft({}, choice) for choice in guards if choice != found.drafts[-1].choice]
    for tests, choice, _ in (*found.drafts, *others):
        narrowed = tests | {at: symbols & tests.get(at, symbols) for at, symbols in guards[choice].items()}
        if all(narrowed.values()):
            drafts.append(conditions.draft(narrowed, choice))
        if not narrowed:
            return scorer(drafts)
    return scorer([*drafts[:-1], conditions.draft({}, drafts[-1].choice)])
