"""Tests that keep a log's policy from an action where the log shows that it cannot be taken.

A move onto an occupied cell is never logged. A list avoids such moves on the boards of the log, and with a guard on
each rule it avoids them on other boards too.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from alcs_db.inference.record import Flags
from alcs_db.policies.conditions import Conditions, Draft, Tests, bits_of, ends, span
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.scoring import Scored, Scorer

Guards = Mapping[int, Tests]  # by choice, the commonest first

# A symbol rules an action out if at its usual share it would have been logged so often there, and never was.
_MISSED = 30
_WELL_VISITED = 3  # A perception is well visited with so many steps for each action.
_EXPLAINED = 0.8  # The guards must explain this share of the actions that well-visited perceptions lack.


def _explain_what_is_missing(model: LearnedModel, is_ruled_out: Flags) -> bool:
    """Whether the log tries nearly everything that is not ruled out. What an expert never does is a matter of taste."""
    is_well_visited = model.counts.sum(axis=1) >= _WELL_VISITED * len(model.acts)
    is_missing = model.counts[is_well_visited] == 0
    actions_tried = (~is_missing).sum(axis=1)
    if not is_missing.any() or np.median(actions_tried) < 2:
        return False
    return bool(is_ruled_out[is_well_visited][is_missing].mean() >= _EXPLAINED)


def guards_of(model: LearnedModel, conditions: Conditions) -> Guards:
    """For each choice, the tests that a perception must pass to allow it. Most logs show none."""
    if len(conditions.attributes) < 2:
        return {}
    counts = model.counts
    visits = counts.sum(axis=1)
    shares = counts.sum(axis=0) / counts.sum()
    guards: dict[int, Tests] = {choice: {} for choice in np.argsort(-shares, kind="stable").tolist()}
    is_ruled_out = np.zeros(model.shape, bool)
    for position, attribute in enumerate(conditions.attributes):
        showing = np.array([conditions.flags(perceptions) for perceptions in attribute.showing], bool)
        forbids = (showing @ counts == 0) & (np.outer(showing @ visits, shares) >= _MISSED)  # [symbol, choice]
        for choice in np.flatnonzero(forbids.any(axis=0)).tolist():
            allowed = bits_of(~forbids[:, choice])
            if not attribute.ordered or allowed == span(*ends(allowed)):
                guards[choice][position] = allowed
                is_ruled_out[:, choice] |= forbids[:, choice] @ showing
    return guards if _explain_what_is_missing(model, is_ruled_out) else {}


def drawing_where_new(scorer: Scorer) -> Scored | None:
    """The plan's choices wherever the log has been, and a draw elsewhere, since one guess can go round in circles.

    It is for perceptions that are one name, where a rule for each action says it all. The draw is the model's last
    choice, and without one there is no such list.
    """
    model, conditions = scorer.model, scorer.conditions
    if not (model.acts[-1].shares and conditions.attributes):
        return None
    draw = len(model.acts) - 1
    symbols_of = defaultdict[int, int](int)  # by choice
    for perception in np.flatnonzero(model.counts.any(axis=1) & (model.best_choices != draw)).tolist():
        symbols_of[int(model.best_choices[perception])] |= 1 << conditions.symbol(0, perception)
    if conditions.attributes[0].all_symbols in symbols_of.values():  # A test of every known symbol would be no test.
        return None
    planned = [conditions.draft({0: symbols}, choice) for choice, symbols in symbols_of.items()]
    return scorer([*planned, conditions.draft({}, draw)])


def guarded(scorer: Scorer, scored: Scored, guards: Guards) -> Scored:
    """The list with a guard on each rule, and after it a guarded rule for each other choice.

    It chooses as before wherever the log has been. Elsewhere a rule that is ruled out gives way to one that is not.
    """
    if not guards or scored.score.breaches:
        return scored
    conditions = scorer.conditions
    fallbacks = [conditions.draft({}, choice) for choice in guards if choice != scored.drafts[-1].choice]
    drafts: list[Draft] = []
    for tests, choice, _ in (*scored.drafts, *fallbacks):
        narrowed = dict(tests)
        for attribute, allowed in guards[choice].items():
            narrowed[attribute] = allowed & tests.get(attribute, allowed)
        if all(narrowed.values()):
            drafts.append(conditions.draft(narrowed, choice))
        if not narrowed:  # This rule matches everything.
            return scorer(drafts)
    return scorer([*drafts[:-1], conditions.draft({}, drafts[-1].choice)])
