"""The conditions of a policy in words, such as "column is 1 to 4 and passenger is in the taxi"."""

import math

from alcs_db.exact import number_text
from alcs_db.phrasing import listing
from alcs_db.rules.decision_list import ListRule, Range, Test
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.words import Words


def _range_in_words(test: Range, size: int | None) -> str:
    """Where the attribute is known to be a whole number below `size`, an open end reads as its last value."""
    low, high = test.bounds
    if size is not None:
        low, high = max(low, 0), min(high, size - 1)
    at_least = f"at least {number_text(low)}"
    at_most = f"{'below' if test.binned else 'at most'} {number_text(high)}"
    if math.isinf(low):
        return at_most
    if math.isinf(high):
        return at_least
    if test.binned:
        return f"{at_least} but {at_most}"
    return (" or " if high == low + 1 else " to ").join(map(number_text, sorted({low, high})))


def _test_in_words(attribute: int, test: Test, size: int | None, words: Words) -> str:
    """The phrase names the values that pass, unless naming the only one that fails is shorter."""
    symbol_names = words.symbol_names.get(attribute, {})
    passing = [name for symbol, name in symbol_names.items() if symbol in test]
    failing = [name for symbol, name in symbol_names.items() if symbol not in test]
    if not isinstance(test, Range):
        passing += [symbol for symbol in test if symbol not in symbol_names]

    name = words.attribute_names[attribute]
    if len(failing) == 1 and len(passing) > 1:
        return f"no {failing[0]} to the {name}" if words.in_maze else f"{name} is not {failing[0]}"
    if isinstance(test, Range) and not symbol_names:
        values = _range_in_words(test, size)
    else:
        values = listing(passing or ["nothing"], "or")
    return f"{values} to the {name}" if words.in_maze else f"{name} is {values}"


def condition_in_words(rule: ListRule, spec: EnvironmentSpec | None, words: Words) -> str:
    """The rule's tests, joined by "and". The last rule has none, so its text is empty."""
    sizes: dict[int, int] = {}
    if spec and spec.split and not spec.log:  # A log's attributes may be in another order than its split.
        sizes = dict(enumerate(spec.split.values()))
    phrases = (_test_in_words(attribute, test, sizes.get(attribute), words) for attribute, test in rule.tests.items())
    return " and ".join(phrases)
