"""What a population says about given perceptions, worked out in NumPy without learning anything."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from alcs_db.rules.bits import BitRules, Layout, Vectors, expand, unpack, within
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception, Transitions

NO_RULE = -1
_MANY_PERCEPTIONS = 100  # from which it pays to find the distinct conditions first
_WORDS_AT_ONCE = 4_000_000

Indices = NDArray[np.intp]


def _weighed(population: Population, by: str, reward: NDArray[Any]) -> NDArray[np.float64]:
    weight, divided = population.column(by), (reward < 0) & population.settings.divide_negative
    return np.asarray(np.where(divided, reward / np.maximum(weight, 1e-9), weight * reward))


def fitness_of(population: Population) -> NDArray[np.float64]:
    reward = population.column("reward")
    if population.paired:
        return reward
    if population.double_rewards:
        other = population.column("reward_b")
        high, low = np.maximum(reward, other), np.minimum(reward, other)
        longest = max(population.settings.max_sequence - 1, 1)
        reward = high - (high - low + 1e-6) * (population.lengths("actions") - 1) / longest
    return _weighed(population, "quality", reward)


def greedy_scores(population: Population) -> NDArray[np.float64]:
    """What the greedy choice goes by."""
    fitness = fitness_of(population)
    return _weighed(population, "numerosity", fitness) if population.settings.weigh_numerosity else fitness


def _matching(conditions: Vectors, perceptions: Vectors) -> tuple[Indices, Indices]:
    """Every (perception, condition) that match, sorted."""
    stride, found = max(1, _WORDS_AT_ONCE // max(1, conditions.size)), []
    for start in range(0, len(perceptions), stride):
        at, condition = np.nonzero(within(conditions[None], perceptions[start : start + stride, None]))
        found.append((at + start, condition))
    return np.concatenate([at for at, _ in found]), np.concatenate([condition for _, condition in found])


class Reading:
    """Rules are known by their position in the population, and perceptions by theirs in the list."""

    def __init__(self, population: Population, perceptions: Sequence[Perception], actions: int) -> None:
        self.population, self.actions = population, actions
        alphabets = [list(dict.fromkeys(column)) for column in zip(*perceptions, strict=True)]
        self.layout = Layout.covering(population, alphabets)
        self.bits = BitRules.of(population, self.layout)
        self.looks = self.layout.encode(perceptions)
        self.quality = population.column("quality")
        self.reliable = self.quality > population.settings.theta_r
        self.length = population.lengths("actions")
        self.first_action = np.append(population.flat("actions"), 0)[np.cumsum(self.length) - self.length]

    @classmethod
    def over(cls, population: Population, transitions: Transitions) -> Self:
        return cls(population, transitions.perceptions, max(population.action_span, transitions.action_span))

    def elsewhere(self, perceptions: Sequence[Perception]) -> Self:
        """The same rules at other perceptions, made of symbols that the rules or the first perceptions have."""
        moved = copy(self)
        moved.looks = self.layout.encode(perceptions)
        vars(moved).pop("matches", None)
        return moved

    @cached_property
    def matches(self) -> tuple[Indices, Indices]:
        """Every (perception, rule) that match, sorted."""
        conditions = self.bits.condition
        if self.layout.words == 1 or len(self.looks) < _MANY_PERCEPTIONS:
            return _matching(conditions, self.looks)
        # Where chance makes many rules of one condition, each condition is tried once.
        distinct, condition_of, rule_counts = np.unique(conditions, axis=0, return_inverse=True, return_counts=True)
        at, condition = _matching(distinct, self.looks)
        match, member = expand((np.cumsum(rule_counts) - rule_counts)[condition], rule_counts[condition])
        keys = np.sort(at[match] * len(conditions) + np.argsort(condition_of.ravel())[member])
        return np.divmod(keys, max(1, len(conditions)))

    @cached_property
    def _most_counted(self) -> Indices:
        """Each rule's likeliest outcome."""
        owner = np.repeat(np.arange(len(self.quality)), self.bits.outcome_total)
        return np.asarray(np.lexsort((-self.bits.count, owner))[self.bits.first_outcome])

    @cached_property
    def choosable(self) -> NDArray[np.bool_]:
        """The rules that greedy choices and bootstraps consider: usually those that expect change."""
        bits = self.bits
        if self.population.paired:
            return np.ones(len(self.quality), bool)
        return np.asarray(bits.outcome[self._most_counted].any(axis=1) | self.population.settings.consider_all)

    def best(self, eligible: NDArray[np.bool_], *scores: NDArray[Any], per_action: bool = False) -> Indices:
        """For each perception, the eligible matching rule with the highest scores; the oldest on a tie."""
        ranking = np.lexsort([-score.astype(float) for score in reversed(scores)])
        rank = np.argsort(ranking)
        at, rule = (side[eligible[self.matches[1]]] for side in self.matches)
        shape = (len(self.looks), self.actions) if per_action else (len(self.looks),)
        top = np.full(shape, len(ranking))
        np.minimum.at(top, (at, self.first_action[rule]) if per_action else at, rank[rule])
        return np.asarray(np.append(ranking, NO_RULE)[top])

    def greedy(self, per_action: bool = False) -> Indices:
        return self.best(self.choosable, greedy_scores(self.population), per_action=per_action)

    def bootstraps(self, per_action: bool = False) -> list[Indices]:
        """The rules that give each perception its value, or both its values for BEACS."""
        names = ("reward", "reward_b") if self.population.double_rewards else ("reward",)
        return [
            self.best(
                self.choosable,
                _weighed(self.population, "quality", self.population.column(name)),
                per_action=per_action,
            )
            for name in names
        ]

    @property
    def trust(self) -> NDArray[np.float64]:
        return np.asarray(self.population.column("experience") * self.quality**3)

    def predictors(self) -> Indices:
        """For each perception and action, the rule whose effect is the population's prediction."""
        return self.best(self.length == 1, self.reliable, self.trust, per_action=True)

    def action_sets(self, triples: NDArray[Any], eligible: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """Every (transition, rule) in which an eligible single-action rule matches and has the action, sorted."""
        at, rule = (side[(eligible & (self.length == 1))[self.matches[1]]] for side in self.matches)
        keys = at * self.actions + self.first_action[rule]
        order = np.argsort(keys, kind="stable")
        wanted = triples[:, 0] * self.actions + triples[:, 1]
        starts, ends = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
        transition, member = expand(starts, ends - starts)
        return transition, rule[order[member]]

    def anticipates(self, triples: NDArray[Any], transition: Indices, rule: Indices) -> NDArray[np.bool_]:
        """For pairs of transition and rule."""
        right = np.zeros(len(rule), bool)
        pair, outcome = expand(self.bits.first_outcome[rule], self.bits.outcome_total[rule])
        transition, rule = transition[pair], rule[pair]
        before, after = self.looks[triples[transition, 0]], self.looks[triples[transition, 2]]
        effect, uncertain = self.bits.outcome[outcome], self.bits.uncertain[rule]
        right[pair[within(effect ^ (after & ~before), uncertain) & within(after & uncertain, effect)]] = True
        return right

    def knowers(self, triples: NDArray[Any]) -> tuple[Indices, Indices]:
        """Every (transition, rule) in which a reliable single-action rule matches and anticipates."""
        transition, rule = self.action_sets(triples, self.reliable)
        right = self.anticipates(triples, transition, rule)
        return transition[right], rule[right]

    def predicts(self, triples: NDArray[Any]) -> NDArray[np.bool_]:
        """For each transition, whether it is the likeliest outcome of the rule that predicts there."""
        bits, rule = self.bits, self.predictors()[triples[:, 0], triples[:, 1]]
        likeliest = bits.outcome[self._most_counted] & ~bits.uncertain
        order = np.lexsort((-bits.chance, self.layout.attribute_of[bits.chance_bit], bits.chance_rule))
        cell = (bits.chance_rule * self.layout.attributes + self.layout.attribute_of[bits.chance_bit])[order]
        top = order[np.unique(cell, return_index=True)[1]]
        drawn = self.layout.pack(bits.chance_rule[top], bits.chance_bit[top], len(likeliest))
        right, at = np.zeros(len(rule), bool), np.flatnonzero(rule != NO_RULE)
        before, after, rule = self.looks[triples[at, 0]], self.looks[triples[at, 2]], rule[at]
        expected = likeliest[rule] | drawn[rule]
        right[at] = within(expected, after) & within(after & ~before, expected)
        return right

    def symbol_chances(self, at: Indices, rule: Indices) -> NDArray[np.float64]:
        """For pairs of perception and rule, the probability that each bit's symbol comes next."""
        bits, layout = self.bits, self.layout
        pair, outcome = expand(bits.first_outcome[rule], bits.outcome_total[rule])
        share = bits.count[outcome] / np.bincount(pair, bits.count[outcome])[pair]
        row, bit = unpack(bits.outcome[outcome])
        changing = np.zeros((len(outcome), layout.attributes), bool)
        changing[row, layout.attribute_of[bit]] = True
        chances = np.zeros((len(rule), layout.size))
        np.add.at(chances, (pair[row], bit), share[row])
        row, bit = unpack(self.looks[at[pair]])
        np.add.at(chances, (pair[row], bit), share[row] * ~changing[row, layout.attribute_of[bit]])
        starts, ends = (np.searchsorted(bits.chance_rule, rule, side) for side in ("left", "right"))
        pair, entry = expand(starts, ends - starts)
        chances[pair, bits.chance_bit[entry]] = bits.chance[entry]
        return chances
