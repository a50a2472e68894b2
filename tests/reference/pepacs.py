"""PEPACS in plain Python: ACS2 whose effects can have a distribution over symbols at an attribute."""

from dataclasses import dataclass, field

from reference.acs2 import PlainACS2
from reference.draws import added
from reference.rule import Rule, change_between, only_at, overlaid

UNCERTAIN = "?"  # stands in an effect at each attribute that has a distribution


def normalised(weights):
    total = added(weights[symbol] for symbol in sorted(weights))
    return {symbol: weight / total for symbol, weight in weights.items()}


@dataclass(eq=False)
class PepRule(Rule):
    """A rule that is *enhanced* if it has any distribution."""

    distributions: dict[int, dict[str, float]] = field(default_factory=dict)  # by attribute

    def symbols_at(self, attribute):
        return set(self.distributions.get(attribute, self.effect[attribute]))

    def anticipates(self, before, after):
        """A distribution anticipates any of its symbols, changed or not."""
        expected = overlaid(change_between(before, after), only_at(self.distributions, self.effect))
        possible = all(after[attribute] in symbols for attribute, symbols in self.distributions.items())
        return self.effect == expected and possible

    def has_effect_of(self, other):
        """Probabilities do not matter, and a distribution of one symbol equals that symbol."""
        return all(self.symbols_at(attribute) == other.symbols_at(attribute) for attribute in range(len(self.effect)))

    def includes_effect_of(self, other):
        """A distribution includes its symbols but not #, and a plain symbol includes no distribution."""
        for attribute, symbol in enumerate(self.effect):
            if symbol == UNCERTAIN:
                if not other.symbols_at(attribute) <= self.symbols_at(attribute):
                    return False
            elif symbol != other.effect[attribute]:
                return False
        return True

    def can_be_specialised(self, before, after):
        return bool(self.distributions) or super().can_be_specialised(before, after)

    def distribution_at(self, attribute, before):
        """Any attribute of the effect as a distribution, with # read as the symbol before the step."""
        return self.distributions.get(attribute) or {overlaid(before, self.effect)[attribute]: 1.0}

    def effects_document(self):
        return [
            {"symbols": [self.distributions.get(attribute, symbol) for attribute, symbol in enumerate(self.effect)]}
        ]


class PlainPEPACS(PlainACS2):
    Rule = PepRule

    def before_learning(self):
        if self.parameters.ga_before_alp and self.exploring and self.parameters.do_ga:
            self.apply_ga()

    def copy(self, rule, operator):
        """A copy has the symbol that has just been seen in place of each distribution."""
        child = super().copy(rule, operator)
        if rule.distributions:
            self.fired[f"distribution copied by {operator}"] += 1
            child.effect = overlaid(rule.effect, only_at(rule.distributions, self.step.after))
            child.distributions = {}
        return child

    def expected_case(self, rule, previous):
        if rule.is_marked_only_at(self.step.before):
            rule.enhanceable = True
        for attribute, probabilities in rule.distributions.items():
            self.fired["probability updated"] += 1
            seen = self.step.after[attribute]
            raised = probabilities[seen] + self.parameters.beta_pep * (1 - probabilities[seen])
            rule.distributions[attribute] = normalised(probabilities | {seen: raised})
        return super().expected_case(rule, previous)

    def add_further_rules(self, any_right, previous):
        """Before covering, each enhanceable rule merges with a random other one that has the same mark."""
        enhanceable = [rule for rule in self.action_set if rule.enhanceable]
        for first in enhanceable:
            partners = [second for second in enhanceable if second.mark == first.mark and not second.equals(first)]
            if partners:
                self.offer(self.merger(first, self.random.one_of(partners)), self.action_set)
        super().add_further_rules(any_right, previous)

    def merger(self, first, second):
        """A new rule with a distribution, even of one symbol, wherever either effect is not #."""
        uncertain = sorted({*first.changing_attributes, *second.changing_attributes})
        effect = only_at(uncertain, UNCERTAIN * len(first.effect))
        merger = PepRule.new(overlaid(first.condition, second.condition), first.actions, effect, self.time)
        merger.operator, merger.parent, merger.second_parent = "merger", first, second
        merger.quality = max((first.quality + second.quality) / 2, 0.5)
        merger.reward = (first.reward + second.reward) / 2
        for attribute in uncertain:
            weights = dict(first.distribution_at(attribute, self.step.before))
            if attribute in second.distributions:
                self.fired["distribution merged"] += 1
                more_weights = second.distributions[attribute]
            else:
                more_weights = dict.fromkeys(second.distribution_at(attribute, self.step.before), 1 / len(weights))
            for symbol, weight in more_weights.items():
                weights[symbol] = weights.get(symbol, 0) + weight
            merger.distributions[attribute] = normalised(weights)
        return merger
