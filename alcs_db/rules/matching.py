"""Which rules match given perceptions, and what they choose and predict there. It is all NumPy, and nothing learns."""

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
_MANY_PERCEPTIONS = 100  # From this many on, it pays to find the distinct conditions first.
_WORDS_AT_ONCE = 4_000_000  # This bounds the memory of comparing every condition with every perception.
_LEAST_DIVISOR = 1e-9

Indices = NDArray[np.intp]


def weighed_by(population: Population, column: str, reward: NDArray[Any]) -> NDArray[np.float64]:
    """Each rule's reward times its value in a `column`, such as quality.

    Under `divide_negative`, a negative reward is divided instead, so that a poor rule does not gain by being poor.
    """
    weight = population.column(column)
    is_divided = (reward < 0) & population.settings.divide_negative
    return np.asarray(np.where(is_divided, reward / np.maximum(weight, _LEAST_DIVISOR), weight * reward))


def greedy_scores(population: Population) -> NDArray[np.float64]:
    """The score by which the greedy choice ranks each rule."""
    fitness = population.kind.fitness()
    return weighed_by(population, "numerosity", fitness) if population.settings.weigh_numerosity else fitness


def _matching_pairs(conditions: Vectors, perceptions: Vectors) -> tuple[Indices, Indices]:
    """The positions of every perception and condition that match each other, sorted."""
    stride = max(1, _WORDS_AT_ONCE // max(1, conditions.size))
    perception_parts, condition_parts = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
    for start in range(0, len(perceptions), stride):
        perception, condition = np.nonzero(within(conditions[None], perceptions[start : start + stride, None]))
        perception_parts.append(perception + start)
        condition_parts.append(condition)
    return np.concatenate(perception_parts), np.concatenate(condition_parts)


class MatchSets:
    """The match sets of a population at a list of perceptions.

    A rule is known by its position in the population, and a perception by its position in the list. `triples` are
    rows of (perception, action, next perception), and a transition is known by its row.
    """

    def __init__(self, population: Population, perceptions: Sequence[Perception], actions: int) -> None:
        self.population, self.actions = population, actions
        alphabets = [list(dict.fromkeys(column)) for column in zip(*perceptions, strict=True)]
        self.layout = Layout.covering(population, alphabets)
        self.bits = BitRules.of(population, self.layout)
        self.perception_bits = self.layout.encode(perceptions)
        self.quality = population.column("quality")
        self.reliable = population.kind.reliable()
        self.sequence_length = population.lengths("actions")
        sequence_start = np.cumsum(self.sequence_length) - self.sequence_length
        self.first_action = np.append(population.flat("actions"), 0)[sequence_start]  # 0 for a rule without actions

    @classmethod
    def over(cls, population: Population, transitions: Transitions) -> Self:
        """The match sets at all the perceptions of these transitions."""
        return cls(population, transitions.perceptions, max(population.action_span, transitions.action_span))

    def elsewhere(self, perceptions: Sequence[Perception]) -> Self:
        """The match sets at other perceptions, whose symbols the rules or the first perceptions must have."""
        moved = copy(self)
        moved.perception_bits = self.layout.encode(perceptions)
        vars(moved).pop("matches", None)
        return moved

    @cached_property
    def matches(self) -> tuple[Indices, Indices]:
        """Every perception and rule that match each other, sorted."""
        conditions = self.bits.condition
        if self.layout.words == 1 or len(self.perception_bits) < _MANY_PERCEPTIONS:
            return _matching_pairs(conditions, self.perception_bits)
        # Where chance makes many rules of one condition, each condition is tried once.
        distinct, condition_of, rule_counts = np.unique(conditions, axis=0, return_inverse=True, return_counts=True)
        perception, condition = _matching_pairs(distinct, self.perception_bits)
        match, member = expand((np.cumsum(rule_counts) - rule_counts)[condition], rule_counts[condition])
        rules_by_condition = np.argsort(condition_of.ravel())
        keys = np.sort(perception[match] * len(conditions) + rules_by_condition[member])
        return np.divmod(keys, max(1, len(conditions)))

    def matches_of(self, eligible: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """The `matches` whose rules are eligible."""
        perception, rule = self.matches
        is_eligible = eligible[rule]
        return perception[is_eligible], rule[is_eligible]

    @cached_property
    def _likeliest_outcome(self) -> Indices:
        """For each rule, the outcome that it has counted most often."""
        owner = np.repeat(np.arange(len(self.quality)), self.bits.outcome_total)
        return np.asarray(np.lexsort((-self.bits.count, owner))[self.bits.first_outcome])

    @cached_property
    def choosable(self) -> NDArray[np.bool_]:
        """The rules that greedy choices and bootstraps consider. Usually those are the ones that expect a change."""
        if self.population.settings.consider_all or not self.population.kind.has_effects:
            return np.ones(len(self.quality), bool)
        return np.asarray(self.bits.outcome[self._likeliest_outcome].any(axis=1))

    def best(self, eligible: NDArray[np.bool_], *scores: NDArray[Any], per_action: bool = False) -> Indices:
        """For each perception, the eligible matching rule with the highest scores. The oldest wins a tie.

        Later scores only break the ties of earlier ones. With `per_action`, the result has a column for each action.
        """
        ranking = np.lexsort([-score.astype(float) for score in reversed(scores)])
        rank = np.argsort(ranking)
        perception, rule = self.matches_of(eligible)
        shape = (len(self.perception_bits), self.actions) if per_action else (len(self.perception_bits),)
        best_rank = np.full(shape, len(ranking))
        np.minimum.at(best_rank, (perception, self.first_action[rule]) if per_action else perception, rank[rule])
        return np.asarray(np.append(ranking, NO_RULE)[best_rank])

    def greedy(self, per_action: bool = False) -> Indices:
        """The rule that the greedy choice takes at each perception."""
        return self.best(self.choosable, greedy_scores(self.population), per_action=per_action)

    def bootstraps(self, per_action: bool = False) -> list[Indices]:
        """The rules that give each perception its value, or each of its two values in BEACS."""
        population = self.population
        reward_columns = ("reward", "reward_b") if population.double_rewards else ("reward",)
        scores = [weighed_by(population, "quality", population.column(name)) for name in reward_columns]
        return [self.best(self.choosable, score, per_action=per_action) for score in scores]

    @property
    def expertise(self) -> NDArray[np.float64]:
        """The score by which BEACS ranks rules as predictors: experience times the cube of quality."""
        return np.asarray(self.population.column("experience") * self.quality**3)

    def predictors(self) -> Indices:
        """For each perception and action, the rule whose effect is the population's prediction."""
        return self.best(self.sequence_length == 1, self.reliable, self.expertise, per_action=True)

    def action_sets(self, triples: NDArray[Any], eligible: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """Every transition and eligible rule where the rule matches and has that action as its only one, sorted."""
        perception, rule = self.matches_of(eligible & (self.sequence_length == 1))
        keys = perception * self.actions + self.first_action[rule]
        order = np.argsort(keys, kind="stable")
        wanted = triples[:, 0] * self.actions + triples[:, 1]
        starts, ends = (np.searchsorted(keys[order], wanted, side) for side in ("left", "right"))
        transition, member = expand(starts, ends - starts)
        return transition, rule[order[member]]

    def anticipates(self, triples: NDArray[Any], transition: Indices, rule: Indices) -> NDArray[np.bool_]:
        """For each pair of `transition` and `rule`, whether one of the rule's outcomes is what happened."""
        is_right = np.zeros(len(rule), bool)
        pair, outcome = expand(self.bits.first_outcome[rule], self.bits.outcome_total[rule])
        transition, rule = transition[pair], rule[pair]
        before, after = self.perception_bits[triples[transition, 0]], self.perception_bits[triples[transition, 2]]
        effect, uncertain = self.bits.outcome[outcome], self.bits.uncertain[rule]
        # Plain attributes must change exactly as stated, and a distribution must include the symbol that came.
        plain_part_holds = within(effect ^ (after & ~before), uncertain)
        is_right[pair[plain_part_holds & within(after & uncertain, effect)]] = True
        return is_right

    def reliably_anticipating(self, triples: NDArray[Any]) -> tuple[Indices, Indices]:
        """Every transition and rule where a reliable rule of that one action matches and anticipates it."""
        transition, rule = self.action_sets(triples, self.reliable)
        is_right = self.anticipates(triples, transition, rule)
        return transition[is_right], rule[is_right]

    def known(self, triples: NDArray[Any]) -> Indices:
        """The transitions that count towards knowledge, since some reliable rule anticipates them."""
        return np.unique(self.reliably_anticipating(triples)[0])

    def _likeliest_effects(self) -> Vectors:
        """For each rule, its likeliest outcome, with the likeliest symbol of each distribution."""
        bits, layout = self.bits, self.layout
        attribute = layout.attribute_of[bits.chance_bit]
        order = np.lexsort((-bits.chance, attribute, bits.chance_rule))
        distribution = (bits.chance_rule * layout.attributes + attribute)[order]
        likeliest = order[np.unique(distribution, return_index=True)[1]]
        drawn = layout.pack(bits.chance_rule[likeliest], bits.chance_bit[likeliest], len(self.quality))
        return (bits.outcome[self._likeliest_outcome] & ~bits.uncertain) | drawn

    def predicts(self, triples: NDArray[Any]) -> NDArray[np.bool_]:
        """For each transition, whether it is the likeliest outcome of the rule that predicts there."""
        predictor = self.predictors()[triples[:, 0], triples[:, 1]]
        predicted = np.flatnonzero(predictor != NO_RULE)
        before, after = self.perception_bits[triples[predicted, 0]], self.perception_bits[triples[predicted, 2]]
        expected = self._likeliest_effects()[predictor[predicted]]
        is_right = np.zeros(len(triples), bool)
        is_right[predicted] = within(expected, after) & within(after & ~before, expected)
        return is_right

    def symbol_chances(self, perception: Indices, rule: Indices) -> NDArray[np.float64]:
        """For each pair of `perception` and `rule`, the probability that each bit's symbol comes next."""
        bits, layout = self.bits, self.layout
        chances = np.zeros((len(rule), layout.size))
        pair, outcome = expand(bits.first_outcome[rule], bits.outcome_total[rule])
        share = bits.count[outcome] / np.bincount(pair, bits.count[outcome])[pair]

        # Each outcome gives its share to the symbols that it names,
        row, bit = unpack(bits.outcome[outcome])
        np.add.at(chances, (pair[row], bit), share[row])
        is_changing = np.zeros((len(outcome), layout.attributes), bool)
        is_changing[row, layout.attribute_of[bit]] = True

        # and to the present symbol of every other attribute.
        row, bit = unpack(self.perception_bits[perception[pair]])
        np.add.at(chances, (pair[row], bit), share[row] * ~is_changing[row, layout.attribute_of[bit]])

        # A distribution states its chances itself.
        starts, ends = (np.searchsorted(bits.chance_rule, rule, side) for side in ("left", "right"))
        pair, entry = expand(starts, ends - starts)
        chances[pair, bits.chance_bit[entry]] = bits.chance[entry]
        return chances
