"""From the list that a search found to rules over the environment's own symbols."""

from collections.abc import Sequence

import numpy as np

from alcs_db.environments.environment import Environment
from alcs_db.environments.readers import are_whole_numbers
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.inference.record import ENDED
from alcs_db.policies.conditions import Attribute, members
from alcs_db.policies.model import LearnedModel
from alcs_db.policies.scoring import Scored, Scorer
from alcs_db.rules.decision_list import HIGHEST, LOWEST, DecisionList, ListRule, Range, Test, is_bin

_FEWEST_ORDERED = 3  # With fewer values, a range says no more than a symbol does.
_MOST_NAMED = 12  # An attribute with more values is taken for a quantity.
_COORDINATE = 0.9  # An attribute is taken for a coordinate if more than this share of its changes are by 1.


def _moves_by_one(model: LearnedModel, column: Sequence[str]) -> bool:
    """Whether the attribute with these whole numbers at the model's perceptions changes as a coordinate does."""
    moves = model.outcomes.only(model.outcomes.following != ENDED)
    values = np.array(column, float)
    changes = np.abs(values[moves.following] - values[moves.pair // len(model.acts)])
    return bool(moves.count[changes == 1].sum() > _COORDINATE * moves.count[changes > 0].sum())


def ordered_attributes(model: LearnedModel, environment: Environment | None, has_bins: bool) -> list[bool]:
    """For each attribute, whether its symbols have an order, so that a rule tests it by a range.

    Bins have one. So do whole numbers that move by one, or that are many and not the only attribute.
    """
    has_named_symbols = bool(environment and environment.symbol_names)
    ordered = []
    for column in zip(*model.perceptions, strict=True):
        symbols = set(column)
        if len(symbols) >= _FEWEST_ORDERED and not has_named_symbols and are_whole_numbers(symbols):
            is_quantity = len(symbols) > _MOST_NAMED and len(model.perceptions[0]) > 1
            ordered.append(is_quantity or _moves_by_one(model, column))
        else:
            ordered.append(has_bins and all(map(is_bin, symbols)))
    return ordered


def _test(attribute: Attribute, symbols: int, alphabet: Sequence[str]) -> Test:
    """The test that passes these symbols. A range that reaches the last value met is left open there."""
    passing = tuple(attribute.symbols[symbol] for symbol in members(symbols))
    if not attribute.ordered:
        return passing
    first = LOWEST if passing[0] == attribute.symbols[0] else passing[0]
    last = HIGHEST if passing[-1] == attribute.symbols[-1] else passing[-1]
    # A single number needs no open end where nothing can lie beyond it. Without an alphabet, that is taken to be 0.
    extremes = {"0"} if isinstance(alphabet, OpenAlphabet) or not alphabet else {alphabet[0], alphabet[-1]}
    is_one_number = len(passing) == 1 and not is_bin(passing[0]) and (first == last or passing[0] in extremes)
    return passing if is_one_number else Range(first, last)


def decision_list(scorer: Scorer, scored: Scored, environment: Environment | None) -> DecisionList:
    rules = []
    for rule_no, draft in enumerate(scored.drafts, 1):
        tests = {}
        for position, symbols in sorted(draft.tests.items()):
            attribute = scorer.conditions.attributes[position]
            alphabet = environment.alphabets[attribute.number] if environment else ()
            tests[attribute.number] = _test(attribute, symbols, alphabet)
        rules.append(ListRule(rule_no, tests, scorer.model.acts[draft.choice]))
    return DecisionList(rules)
