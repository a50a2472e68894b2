"""From the list that a search found to rules over the environment's own symbols."""

import re
from collections.abc import Sequence

import numpy as np

from alcs_db.environments.environment import Environment
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.policies.conditions import Attribute, members
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.scoring import Scored, Scorer
from alcs_db.rules.decision_list import HIGHEST, LOWEST, DecisionList, ListRule, Range, Test, is_bin

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_MOST_NAMED = 12  # values. An attribute with more is taken for a quantity.
_COORDINATE = 0.9  # the share of an attribute's changes that are by 1


def ordered_attributes(model: LearnedModel, place: Environment | None, binned: bool) -> list[bool]:
    """Bins; and whole numbers that move by one, or that are many and not the only attribute."""
    rows, found = model.outcomes, []
    moved = rows.following >= 0
    for column in zip(*model.perceptions, strict=True):
        symbols = set(column)
        if len(symbols) < 3 or (place and place.symbol_names) or not all(map(_WHOLE.fullmatch, symbols)):
            found.append(binned and all(map(is_bin, symbols)))
            continue
        values = np.array(column, float)
        steps, counts = (
            np.abs(values[rows.following[moved]] - values[rows.pair[moved] // model.shape[1]]),
            rows.count[moved],
        )
        many = len(symbols) > _MOST_NAMED and len(model.perceptions[0]) > 1
        found.append(many or bool(counts[steps == 1].sum() > _COORDINATE * counts[steps > 0].sum()))
    return found


def _test(attribute: Attribute, symbols: int, alphabet: Sequence[str]) -> Test:
    """A range that reaches the last value met is left open there."""
    named = tuple(attribute.symbols[symbol] for symbol in members(symbols))
    if not attribute.ordered:
        return named
    limits = {"0"} if isinstance(alphabet, OpenAlphabet) or not alphabet else {alphabet[0], alphabet[-1]}
    first = LOWEST if named[0] == attribute.symbols[0] else named[0]
    last = HIGHEST if named[-1] == attribute.symbols[-1] else named[-1]
    one_number = len(named) == 1 and not is_bin(named[0]) and (first == last or named[0] in limits)
    return named if one_number else Range(first, last)


def decision_list(scorer: Scorer, found: Scored, place: Environment | None) -> DecisionList:
    attributes, rules = scorer.conditions.attributes, []
    for number, draft in enumerate(found.drafts, 1):
        tested = sorted(
            ((attributes[at], symbols) for at, symbols in draft.tests.items()), key=lambda one: one[0].number
        )
        tests = {one.number: _test(one, own, place.alphabets[one.number] if place else ()) for one, own in tested}
        rules.append(ListRule(number, tests, scorer.model.acts[draft.choice]))
    return DecisionList(rules)
