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

_PARTS_OF_A_DRAW = 100  # The shares of a rule that draws its action are rounded to so many parts.
_MOST_CACHED_PERCEPTIONS = 2**16


def evenly(actions: Sequence[int]) -> Act:
    """The act that takes any of the actions, each with the same chance."""
    if len(actions) <= 1:
        return Act(tuple(actions))
    return Act(tuple(actions), (1 / len(actions),) * len(actions))


def in_shares(chances: dict[int, float], parts: int) -> Act:
    """The act that draws by these chances, rounded to so many parts by the largest remainder."""
    actions = sorted(chances)
    exact_parts = np.array([chances[action] for action in actions], float)
    exact_parts *= parts / exact_parts.sum()
    whole_parts = np.floor(exact_parts)
    largest_remainder_first = np.argsort(whole_parts - exact_parts, kind="stable")
    whole_parts[largest_remainder_first[: parts - int(whole_parts.sum())]] += 1
    shares = {action: count / parts for action, count in zip(actions, whole_parts.tolist(), strict=True) if count}
    return Act(tuple(shares), tuple(shares.values()) if len(shares) > 1 else None)


class SourceRules:
    """A population's greedy choice as a decision list: the fittest rule comes first, and chance after the last.

    A rule is known by its rank in fitness, and a set of rules is held as the bits of an int.
    """

    def __init__(self, population: Population, action_count: int, is_edited: bool) -> None:
        """If the population `is_edited`, a rule that it lacks was taken out, and not lost by a learner's chance."""
        self.population = population
        self.action_count = action_count
        self._is_edited = is_edited
        fittest_first = np.argsort(-greedy_scores(population), kind="stable")
        self._all_rules: int = 2 ** len(population) - 1
        self._choosable = 0
        if len(population):
            self._choosable = bits_of(MatchSets(population, [], action_count).choosable[fittest_first])
        self._index_conditions(population.column("rule_no")[fittest_first].tolist())
        self._index_acts(population.kind.acts(fittest_first.tolist()))
        self._matching = lru_cache(_MOST_CACHED_PERCEPTIONS)(self._match)
        # These are the actions that a policy may take anywhere.
        self.actions = tuple(sorted(self._beginning_with) if is_edited and len(population) else range(action_count))

    def _index_conditions(self, rule_numbers: Sequence[int]) -> None:
        rank_of = {rule_no: rank for rank, rule_no in enumerate(rule_numbers)}
        self._tests: list[dict[int, tuple[str, ...]]] = [{} for _ in rule_numbers]
        self._asking = defaultdict[tuple[int, str], int](int)  # the rules that ask for each symbol of each attribute
        self._indifferent = [self._all_rules] * self.population.attributes  # the rules with a wildcard at each
        columns = (self.population.conditions[name].to_pylist() for name in ("rule_no", "attribute", "symbol"))
        for rule_no, attribute, symbol in zip(*columns, strict=True):
            rank = rank_of[rule_no]
            self._tests[rank][attribute] = (symbol,)
            self._asking[attribute, symbol] |= 1 << rank
            self._indifferent[attribute] &= ~(1 << rank)

    def _index_acts(self, acts: Iterable[Act]) -> None:
        self._acts = [act if act.shares is None else in_shares(act.chances, _PARTS_OF_A_DRAW) for act in acts]
        self._beginning_with = defaultdict[int, int](int)  # the rules that can begin with each action
        for rank, act in enumerate(self._acts):
            for action in act.chances:
                self._beginning_with[action] |= 1 << rank

    def with_rewards_of(self, settled: Population) -> "SourceRules":
        """The same rules after more play, in which only their rewards have changed."""
        return SourceRules(settled, self.action_count, self._is_edited)

    def _match(self, perception: Perception) -> int:
        matching = self._all_rules
        if matching:
            for attribute, symbol in enumerate(perception):
                matching &= self._indifferent[attribute] | self._asking.get((attribute, symbol), 0)
        return matching

    def _deciding(self, perception: Perception) -> list[int]:
        """The fittest rule; and under a mask, which may rule that one out, the fittest for each other action."""
        candidates = self._matching(perception) & self._choosable
        groups = self._beginning_with.values() if self.population.masked else [candidates]
        return sorted({next(members(candidates & group)) for group in groups if candidates & group})

    def __call__(self, perception: Perception) -> list[Act]:
        """The acts of frozen play, as a `Behaviour` gives them. The last is a draw of any action."""
        return [*(self._acts[rule] for rule in self._deciding(perception)), evenly(self.actions)]

    def sequences(self, perception: Perception) -> list[Act]:
        """The sequences of the matching rules, the fittest first."""
        acts = (self._acts[rule] for rule in members(self._matching(perception)))
        return list(dict.fromkeys(act for act in acts if len(act.actions) > 1 and not act.shares))

    def open_at(self, perception: Perception) -> tuple[int, ...]:
        """The actions that a policy may take. In edited rules, those are the ones that a matching rule has."""
        if not self._is_edited:
            return self.actions
        matching = self._matching(perception)
        return tuple(action for action in self.actions if matching & self._beginning_with[action]) or self.actions

    def as_list(self, perceptions: Iterable[Perception]) -> DecisionList:
        """The rules that decide at any of these perceptions, in order."""
        rules: list[ListRule] = []
        for rank in sorted({rank for perception in perceptions for rank in self._deciding(perception)}):
            rules.append(ListRule(len(rules) + 1, self._tests[rank], self._acts[rank]))
            if not self._tests[rank] and not self.population.masked:
                return DecisionList(rules)  # No later rule could ever decide.
        return DecisionList([*rules, ListRule(len(rules) + 1, {}, evenly(self.actions))])
