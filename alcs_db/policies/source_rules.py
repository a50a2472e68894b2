"""The rules that a policy is made from: how they play, and which actions they leave open."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from alcs_db.policies.conditions import bits_of, members
from alcs_db.rules.decision_list import Act, DecisionList, ListRule
from alcs_db.rules.matching import MatchSets, greedy_scores
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_PARTS_OF_A_SHARE = 100
_MOST_CACHED = 2**16  # perceptions


def evenly(actions: Sequence[int]) -> Act:
    return Act(tuple(actions), (1 / len(actions),) * len(actions) if actions[1:] else None)


def in_shares(chances: dict[int, float], parts: int) -> Act:
    """The chances rounded to so many parts, by the largest remainder."""
    actions, exact = sorted(chances), np.array([chances[one] for one in sorted(chances)], float)
    exact *= parts / exact.sum()
    whole = np.floor(exact)
    whole[np.argsort(whole - exact, kind="stable")[: parts - int(whole.sum())]] += 1
    kept = {action: count / parts for action, count in zip(actions, whole.tolist(), strict=True) if count}
    return Act(tuple(kept), tuple(kept.values()) if len(kept) > 1 else None)


class SourceRules:
    """The greedy choice is a decision list already: the fittest rule comes first, and chance decides after the last.

    A set of rules is the bits of an int, with the fittest lowest.
    """

    def __init__(self, population: Population, actions: int, is_edited: bool) -> None:
        """If the population `is_edited`, a rule that it lacks was taken out, and not lost by a learner's chance."""
        self.population, self._is_edited, self._every_action = population, is_edited, tuple(range(actions))
        order = np.argsort(-greedy_scores(population), kind="stable")
        rank = dict(zip(population.column("rule_no")[order].tolist(), range(len(order)), strict=True))
        acts = population.kind.acts(order.tolist())
        self._acts = [act if act.shares is None else in_shares(act.chances, _PARTS_OF_A_SHARE) for act in acts]
        self._tests: list[dict[int, tuple[str, ...]]] = [{} for _ in order]
        self._asking = defaultdict[tuple[int, str], int](int)  # the rules that ask for each symbol of each attribute
        self._indifferent = [2 ** len(order) - 1] * population.attributes
        columns = (population.conditions[name].to_pylist() for name in ("rule_no", "attribute", "symbol"))
        for rule_no, attribute, symbol in zip(*columns, strict=True):
            self._tests[rank[rule_no]][attribute] = (symbol,)
            self._asking[attribute, symbol] |= 1 << rank[rule_no]
            self._indifferent[attribute] &= ~(1 << rank[rule_no])
        self._choosable = bits_of(MatchSets(population, [], actions).choosable[order]) if len(order) else 0
        self._beginning_with = defaultdict[int, int](int)
        for position, act in enumerate(self._acts):
            for action in act.chances:
                self._beginning_with[action] |= 1 << position
        self.actions = (is_edited and tuple(sorted(self._beginning_with))) or self._every_action
        self._matching = lru_cache(_MOST_CACHED)(self._match)

    def with_rewards_of(self, settled: Population) -> "SourceRules":
        """For the same rules after more play, in which only their rewards have changed."""
        return SourceRules(settled, len(self._every_action), self._is_edited)

    def _match(self, perception: Perception) -> int:
        matching: int = 2 ** len(self._acts) - 1
        for attribute, symbol in enumerate(perception) if matching else ():
            matching &= self._indifferent[attribute] | self._asking.get((attribute, symbol), 0)
        return matching

    def _deciding(self, perception: Perception) -> list[int]:
        """The fittest rule; and under a mask, which may rule that one out, the fittest for each other action."""
        candidates = self._matching(perception) & self._choosable
        groups = self._beginning_with.values() if self.population.masked else [candidates]
        return sorted({next(members(candidates & group)) for group in groups if candidates & group})

    def __call__(self, perception: Perception) -> list[Act]:
        """What frozen play does, as a `Way`."""
        return [*(self._acts[rule] for rule in self._deciding(perception)), evenly(self.actions)]

    def sequences(self, perception: Perception) -> list[Act]:
        """The sequences of the matching rules, the fittest first."""
        acts = (self._acts[rule] for rule in members(self._matching(perception)))
        return list(dict.fromkeys(act for act in acts if act.actions[1:] and not act.shares))

    def open_at(self, perception: Perception) -> tuple[int, ...]:
        """The actions that a policy may take. In edited rules, those are the ones that a matching rule has."""
        if not self._is_edited:
            return self.actions
        matching = self._matching(perception)
        return tuple(action for action in self.actions if matching & self._beginning_with[action]) or self.actions

    def as_list(self, perceptions: Iterable[Perception]) -> DecisionList:
        """The rules that decide at any of these perceptions, in order."""
        used = sorted({rule for perception in perceptions for rule in self._deciding(perception)})
        rules = [*((self._tests[rule], self._acts[rule]) for rule in used), ({}, evenly(self.actions))]
        if not self.population.masked:
            rules = rules[: 1 + next(position for position, (tests, _) in enumerate(rules) if not tests)]
        return DecisionList([ListRule(number, tests, act) for number, (tests, act) in enumerate(rules, 1)])
