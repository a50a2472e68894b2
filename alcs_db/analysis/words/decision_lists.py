"""A policy in words: "if column is 1 to 4 and passenger is in the taxi, go west"."""

import math

from alcs_db.analysis.words.rules import Words, listing
from alcs_db.environments.bins import number_text
from alcs_db.rules.decision_list import ListRule, Range, Test
from alcs_db.rules.population import Population


def _range(test: Range, size: int | None) -> str:
    """Of whole numbers below `size`, if that is known."""
    low, high = test.bounds if size is None else (max(test.bounds[0], 0), min(test.bounds[1], size - 1))
    start, end = f"at least {number_text(low)}", f"{'below' if test.binned else 'at most'} {number_text(high)}"
    if math.isinf(low) or math.isinf(high):
        return end if math.isinf(low) else start
    if test.binned:
        return f"{start} but {end}"
    return (" or " if high == low + 1 else " to ").join(map(number_text, sorted({low, high})))


class ListWords(Words):
    def __init__(self, policy: Population) -> None:
        super().__init__(policy)
        spec = policy.environment
        whole = spec and spec.split and not spec.log  # a log's attributes may be in another order
        self._sizes = dict(enumerate(spec.split.values())) if whole and spec and spec.split else {}

    def _values(self, attribute: int, test: Test) -> tuple[bool, str]:
        """Whether it is shorter to say what does not pass, and those values or else the ones that do."""
        if not (names := self.symbol_names.get(attribute)):
            return False, _range(test, self._sizes.get(attribute)) if isinstance(test, Range) else listing(test, "or")
        others = [name for symbol, name in names.items() if symbol not in test]
        own = [name for symbol, name in names.items() if symbol in test]
        if not isinstance(test, Range):
            own += [symbol for symbol in test if symbol not in names]
        return (True, others[0]) if len(others) == 1 < len(own) else (False, listing(own or ["nothing"], "or"))

    def condition(self, rule: ListRule) -> str:
        """Empty for the last rule."""
        phrases = []
        for attribute, test in rule.tests.items():
            name, (negated, values) = self.attribute_names[attribute], self._values(attribute, test)
            phrases.append(
                f"{'no ' * negated}{values} to the {name}" if self.in_maze else f"{name} is {'not ' * negated}{values}"
            )
        return " and ".join(phrases)

    def choice(self, rule: ListRule) -> str:
        return self.mixture(rule.act.chances) if rule.act.shares else self.sequence(rule.act.actions)

    def sentence(self, rule: ListRule) -> str:
        return f"{f'if {self.condition(rule)}' if rule.tests else 'otherwise'}, {self.doing(self.choice(rule))}"
