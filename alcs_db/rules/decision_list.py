"""A policy's rules: an ordered list in which the first that matches acts, and the last matches everything."""

import math
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple, Self

import pyarrow as pa

from alcs_db.rules.rule_tables import NEW_RULE, POLICY_FIGURES, SCHEMAS, RuleTables, in_order
from alcs_db.rules.text import natural_order
from alcs_db.rules.transitions import Perception

POLICY = "policy"  # It is a policy's learner, its usual label, and the key of its record among its parameters.
LOWEST, HIGHEST = "-inf", "inf"  # the ends of a range of whole numbers that is open


@lru_cache(maxsize=2**14)
def interval_of(symbol: str) -> tuple[float, float]:
    """Where a bin begins and ends. A number is both, and any other symbol has NaN."""
    low, _, high = symbol.replace("<", "-inf..").replace(">=", "").partition("..")
    try:
        return float(low), math.inf if symbol.startswith(">=") else float(high or low)
    except ValueError:
        return math.nan, math.nan


def in_symbol_order(symbols: Collection[str]) -> list[str]:
    """The symbols sorted by value if all are numbers or bins, and otherwise naturally."""
    are_numbers = not any(math.isnan(interval_of(symbol)[0]) for symbol in symbols)
    return sorted(symbols, key=interval_of if are_numbers else natural_order)


def is_bin(symbol: str) -> bool:
    low, high = interval_of(symbol)
    return low < high


@dataclass(frozen=True)
class Range:
    """A range of whole numbers, or of bins. Both ends are included."""

    first: str
    last: str

    @cached_property
    def bounds(self) -> tuple[float, float]:
        return interval_of(self.first)[0], interval_of(self.last)[1]

    @cached_property
    def binned(self) -> bool:
        """Whether it ends with a bin, and so stops short of its upper bound."""
        return is_bin(self.last)

    def __contains__(self, symbol: str) -> bool:
        (low, high), value = self.bounds, interval_of(symbol)[0]
        return low <= value < high if self.binned else low <= value <= high


Test = tuple[str, ...] | Range


def _test_in(rows: Sequence[Mapping[str, Any]]) -> Test:
    """The test that the rows of one rule and attribute hold, in a table of conditions."""
    if rows[0]["up_to"] is not None:
        return Range(rows[0]["symbol"], rows[0]["up_to"])
    return tuple(sorted((row["symbol"] for row in rows), key=natural_order))


def _rows_of(test: Test) -> list[dict[str, str]]:
    if isinstance(test, Range):
        return [{"symbol": test.first, "up_to": test.last}]
    return [{"symbol": symbol} for symbol in test]


class Act(NamedTuple):
    """What a rule does. It takes its `actions` in turn, or if it has `shares`, draws one of them."""

    actions: tuple[int, ...]
    shares: tuple[float, ...] | None = None

    @property
    def chances(self) -> dict[int, float]:
        """The chance of each action that can come first."""
        return dict(zip(self.actions, self.shares or (1.0,), strict=False))

    def drawn(self, draw: Callable[[], float]) -> tuple[int, ...]:
        """The actions to take this time. `draw` gives a number from 0 up to 1."""
        if self.shares is None:
            return self.actions
        remainder = draw()
        for action, share in zip(self.actions, self.shares, strict=True):
            remainder -= share
            if remainder < 0:
                return (action,)
        return (self.actions[-1],)  # Rounding has left the shares just short of 1.

    def within(self, allowed: Container[int]) -> "Act | None":
        """What remains of the act under a mask, or None if it can begin with no allowed action."""
        chances = {action: share for action, share in self.chances.items() if action in allowed}
        if self.shares is None or not chances:
            return self if chances else None
        return Act(tuple(chances), tuple(share / sum(chances.values()) for share in chances.values()))


@dataclass(frozen=True)
class ListRule:
    rule_no: int
    tests: Mapping[int, Test]  # by attribute
    act: Act
    usage: float | None = None
    loss: float | None = None
    support: int | None = None

    def matches(self, perception: Perception) -> bool:
        return all(perception[attribute] in test for attribute, test in self.tests.items())


@dataclass(frozen=True)
class DecisionList:
    rules: Sequence[ListRule]
    _matching: dict[Perception, list[ListRule]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, policy: RuleTables) -> Self:
        """The list that a policy's tables hold."""
        tests: dict[int, dict[int, Test]] = {rule_no: {} for rule_no in policy.rules["rule_no"].to_pylist()}
        for (rule_no, attribute), rows in groupby(policy.conditions.to_pylist(), itemgetter("rule_no", "attribute")):
            tests[rule_no][attribute] = _test_in(list(rows))
        rules = []
        for row in policy.rules.to_pylist():
            act = Act(tuple(row["actions"]), row["shares"] and tuple(row["shares"]))
            rules.append(ListRule(row["rule_no"], tests[row["rule_no"]], act, *(row[name] for name in POLICY_FIGURES)))
        return cls(rules)

    def tables(self) -> dict[str, pa.Table]:
        """The list as the four tables of a Population."""
        rules: list[dict[str, Any]] = [
            NEW_RULE
            | {"rule_no": rule.rule_no, "outcome_counts": [], "quality": 1.0}
            | {name: getattr(rule, name) for name in POLICY_FIGURES}
            | rule.act._asdict()
            for rule in self.rules
        ]
        conditions = [
            {"rule_no": rule.rule_no, "attribute": attribute, **row}
            for rule in self.rules
            for attribute, test in rule.tests.items()
            for row in _rows_of(test)
        ]
        rows = {"rules": rules, "conditions": conditions}
        return {name: in_order(pa.Table.from_pylist(rows.get(name, []), schema)) for name, schema in SCHEMAS.items()}

    def matching(self, perception: Perception) -> list[ListRule]:
        """The rules that match, in order, so the first is the one that decides."""
        if (rules := self._matching.get(perception)) is None:
            rules = self._matching[perception] = [rule for rule in self.rules if rule.matches(perception)]
        return rules

    def without(self, rule_no: int, actions: int) -> "DecisionList":
        """The list without one rule. In place of the last rule, any of so many `actions` is drawn."""
        *others, last = self.rules
        if rule_no == last.rule_no:
            return DecisionList([*others, replace(last, act=at_random(actions))])
        return DecisionList([rule for rule in self.rules if rule.rule_no != rule_no])


def at_random(actions: int) -> Act:
    return Act(tuple(range(actions)), (1 / actions,) * actions)
