"""A policy's rules: an ordered list in which the first that matches acts, and the last matches everything."""

import math
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple, Self

import pyarrow as pa

from alcs_db.rules.rule_tables import NEW_RULE, POLICY_FIGURES, SCHEMAS, RuleTables, in_order
from alcs_db.rules.text import natural_order
from alcs_db.rules.transitions import Perception

POLICY = "policy"  # as a population's learner, its usual label, and the key of its record among its parameters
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
    numbers = not any(math.isnan(interval_of(symbol)[0]) for symbol in symbols)
    return sorted(symbols, key=interval_of if numbers else natural_order)


def is_bin(symbol: str) -> bool:
    low, high = interval_of(symbol)
    return low < high


@dataclass(frozen=True)
class Range:
    """Of whole numbers, or of bins. Both ends are included."""

    first: str
    last: str

    @cached_property
    def bounds(self) -> tuple[float, float]:
        return interval_of(self.first)[0], interval_of(self.last)[1]

    @cached_property
    def binned(self) -> bool:
        """A bin stops short of its upper bound."""
        return is_bin(self.last)

    @property
    def of_bins(self) -> bool:
        return is_bin(self.first) or self.binned

    def __contains__(self, symbol: str) -> bool:
        (low, high), value = self.bounds, interval_of(symbol)[0]
        return low <= value < high if self.binned else low <= value <= high


Test = tuple[str, ...] | Range


class Act(NamedTuple):
    """Actions to take in turn; or with `shares`, to draw one from."""

    actions: tuple[int, ...]
    shares: tuple[float, ...] | None = None

    @property
    def chances(self) -> dict[int, float]:
        """Of each first action."""
        return dict(zip(self.actions, self.shares or (1.0,), strict=False))

    def drawn(self, draw: Callable[[], float]) -> tuple[int, ...]:
        if self.shares is None:
            return self.actions
        left = draw()
        return (next((one for one, share in self.chances.items() if (left := left - share) < 0), self.actions[-1]),)

    def within(self, allowed: Container[int]) -> "Act | None":
        """What a mask leaves of it."""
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
        tests: dict[int, dict[int, Test]] = {number: {} for number in policy.rules["rule_no"].to_pylist()}
        for (number, at), rows in groupby(
            policy.conditions.to_pylist(), lambda row: (row["rule_no"], row["attribute"])
        ):
            symbols, ends = zip(*((row["symbol"], row["up_to"]) for row in rows), strict=True)
            tests[number][at] = (
                tuple(sorted(symbols, key=natural_order)) if ends[0] is None else Range(symbols[0], ends[0])
            )
        return cls(
            [
                ListRule(row["rule_no"], tests[row["rule_no"]], act, *(row[name] for name in POLICY_FIGURES))
                for row in policy.rules.to_pylist()
                for act in [Act(tuple(row["actions"]), row["shares"] and tuple(row["shares"]))]
            ]
        )

    def tables(self) -> dict[str, pa.Table]:
        """The four of a Population."""
        rules: list[dict[str, Any]] = [
            NEW_RULE
            | {"rule_no": rule.rule_no, "outcome_counts": [], "quality": 1.0}
            | {name: getattr(rule, name) for name in POLICY_FIGURES}
            | rule.act._asdict()
            for rule in self.rules
        ]
        conditions = [
            {"rule_no": rule.rule_no, "attribute": attribute, "symbol": symbol, "up_to": up_to}
            for rule in self.rules
            for attribute, test in rule.tests.items()
            for symbol, up_to in ([(test.first, test.last)] if isinstance(test, Range) else [(s, None) for s in test])
        ]
        rows = {"rules": rules, "conditions": conditions}
        return {name: in_order(pa.Table.from_pylist(rows.get(name, []), schema)) for name, schema in SCHEMAS.items()}

    def matching(self, perception: Perception) -> list[ListRule]:
        """In order, so the first is the one that decides."""
        if (found := self._matching.get(perception)) is None:
            found = self._matching[perception] = [rule for rule in self.rules if rule.matches(perception)]
        return found

    def without(self, rule_no: int, actions: int) -> "DecisionList":
        """In place of the last rule, any of so many `actions` is drawn."""
        *others, last = self.rules
        if rule_no == last.rule_no:
            return DecisionList([*others, replace(last, act=at_random(actions))])
        return DecisionList([rule for rule in self.rules if rule.rule_no != rule_no])


def at_random(actions: int) -> Act:
    return Act(tuple(range(actions)), (1 / actions,) * actions)
