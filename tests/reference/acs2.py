"""ACS2, ACS2ER and AACS2 in slow, plain Python. It takes its chances from the engine's generator, in its order."""

from collections import deque
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np


def added(numbers):
    """In order, as the engine does. From Python 3.12, `sum` corrects its rounding."""
    return reduce(add, numbers, 0)


class SplitMix64:
    def __init__(self, seed):
        self.state = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])

    def uniform(self):
        self.state = word = (self.state + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        return ((word ^ word >> 31) >> 11) / 2**53

    def below(self, limit):
        return int(self.uniform() * limit)

    def one_of(self, options):
        return options[self.below(len(options))]


@dataclass(eq=False)
class Rule:
    condition: list
    action: int
    effect: list
    t_alp: int
    t_ga: int
    mark: list = field(default_factory=list)  # a set of symbols for each attribute, once it has been wrong
    quality: float = 0.5
    reward: float = 0.0
    immediate_reward: float = 0.0
    t_av: float = 0.0
    numerosity: int = 1
    experience: int = 1
    operator: str = "covering"
    parent: "Rule | None" = None
    second_parent: "Rule | None" = None
    birth: tuple[int, int, int] | None = None  # its rule_id, trial and step

    @property
    def specified(self):
        return sum(symbol != "#" for symbol in self.condition)

    def matches(self, perception):
        return all(own in ("#", seen) for own, seen in zip(self.condition, perception, strict=True))

    def equals(self, other):
        return (self.condition, self.action, self.effect) == (other.condition, other.action, other.effect)

    def copy(self, time, operator):
        fresh = {"mark": [], "numerosity": 1, "experience": 1, "t_alp": time, "t_ga": time}
        fresh |= {"operator": operator, "parent": self, "second_parent": None}
        return replace(self, condition=list(self.condition), effect=list(self.effect), **fresh)

    def specialised(self, before, after):
        for at, (old, new) in enumerate(zip(before, after, strict=True)):
            if old != new and self.effect[at] == "#":
                self.condition[at], self.effect[at] = old, new
        return self

    def history(self):
        parents = [parent and parent.birth[0] for parent in (self.parent, self.second_parent)]
        return (*self.birth, self.operator, *parents)

    def document(self):
        figures = ("quality", "reward", "immediate_reward", "numerosity", "experience", "t_alp", "t_ga", "t_av")
        return {
            "condition": self.condition,
            "actions": [self.action],
            "effects": [{"symbols": self.effect}],
            "mark": [sorted(seen) for seen in self.mark] or None,
            "enhanceable": False,
        } | {name: getattr(self, name) for name in figures}


class PlainACS2:
    replays, zeta, rho, trial, births = 0, None, 0.0, 1, 0

    def __init__(self, actions, seed, parameters):
        vars(self).update(parameters)
        self.actions, self.random, self.rules, self.time = actions, SplitMix64(seed), [], 0
        self.buffer, self.greedy = deque(maxlen=parameters.get("buffer_size")), False

    def insert(self, rule):
        rule.birth, self.births = (self.births, self.trial, self.time), self.births + 1
        self.rules.append(rule)

    def ancestors(self):
        found = set()
        for rule in self.rules:
            while (rule := rule.parent) is not None:
                found.add(rule)
        return sorted(found.difference(self.rules), key=lambda rule: rule.birth)

    def match_set(self, perception):
        return [rule for rule in self.rules if rule.matches(perception)]

    def weighed(self, weight, reward):
        return reward / max(weight, 1e-9) if reward < 0 and self.divide_negative else weight * reward

    def fitness(self, rule):
        return self.weighed(rule.quality, rule.reward)

    def score(self, rule):
        return self.weighed(rule.numerosity if self.weigh_numerosity else 1, self.fitness(rule))

    def able(self, perception):
        return [rule for rule in self.match_set(perception) if self.consider_all or set(rule.effect) != {"#"}]

    def value(self, perception):
        best = max(self.able(perception), key=self.fitness, default=None)
        return 0.0 if best is None else best.reward if best.reward < 0 and self.divide_negative else self.fitness(best)

    def best(self, perception):
        best, tied = None, 0
        for rule in self.able(perception):
            if best is None or self.score(rule) > self.score(best):
                best, tied = rule, 1
            elif self.random_ties and self.score(rule) == self.score(best):
                best = best if self.random.below(tied := tied + 1) else rule
        return best

    def is_greedy(self, perception, action):
        scores = [(self.score(rule), rule.action) for rule in self.able(perception)]
        return not scores or (max(scores)[0], action) in scores

    def choose(self, perception, epsilon):
        matching = self.match_set(perception)
        by_action = [[rule for rule in matching if rule.action == action] for action in range(self.actions)]

        def at_random():
            ruled = [rule.action for rule in matching] if self.random_choice == "rules" else []
            return self.random.one_of([*ruled, *range(self.actions)])

        def known(rules):
            return added(rule.quality * rule.numerosity for rule in rules) / sum(rule.numerosity for rule in rules)

        self.greedy = self.random.uniform() >= epsilon
        if self.greedy:
            return best.action if (best := self.best(perception)) else at_random()
        if self.bias == "none" or (drawn := self.random.uniform()) < 1 - self.bias_chance:
            return at_random()
        if self.bias == "action_delay" or (self.bias == "both" and drawn >= 1 - self.bias_chance / 2):
            return min(matching, key=lambda rule: rule.t_alp).action if all(by_action) else by_action.index([])
        if all(by_action):
            return self.random.one_of(min(by_action, key=known)).action
        return at_random() if self.random_choice == "rules" else by_action.index([])

    def learn(self, *step, exploring=True):
        self.time += 1
        if not (self.replays and exploring):
            self.update(*step, exploring)
            return
        self.buffer.append(step)
        drawn = []
        while len(self.buffer) >= self.buffer_min and len(drawn) < min(self.replays, len(self.buffer)):
            drawn += {self.random.below(len(self.buffer))} - set(drawn)
        for at in drawn:
            self.update(*self.buffer[at], True)

    def update(self, before, action, reward, after, terminated, truncated, exploring):
        value = 0.0 if terminated or (truncated and not self.bootstrap_truncated) else self.value(after)

        def action_set():
            return [rule for rule in self.match_set(before) if rule.action == action]

        if self.zeta is not None and exploring and self.greedy:
            target = reward + self.value(before) - value if self.rho_version == 2 else reward
            self.rho += self.zeta * (target - self.rho)
        if exploring:
            self.apply_alp(action_set, before, action, after)
        target = reward + self.gamma * value if self.zeta is None else reward - self.rho + value
        for rule in action_set():
            rule.immediate_reward += self.beta_rl * (reward - rule.immediate_reward)
            rule.reward += self.beta_rl * (target - rule.reward)
        if exploring and self.do_ga:
            self.apply_ga(action_set)

    def stand_in(self, child, rules, subsuming=True):
        def subsumes(rule):
            trusted = rule.quality > self.theta_r and rule.experience > self.theta_exp and not rule.mark
            agrees = all(
                "#" in pair or pair[0] == pair[1] for pair in zip(rule.condition, child.condition, strict=True)
            )
            general = rule.specified < child.specified if self.strict_subsumption else rule.specified <= child.specified
            return subsuming and trusted and agrees and rule.effect == child.effect and general

        subsumer = min(filter(subsumes, rules), key=lambda rule: rule.specified, default=None)
        return subsumer or next(filter(child.equals, rules), None)

    def keep_within_u_max(self, rule, child, difference):
        in_pyalcs = self.u_max_variant == "pyalcs"
        counted = [
            at for at, own in enumerate(rule.condition) if own != "#" and not (in_pyalcs and rule.effect[at] != "#")
        ]

        def generalise():
            (rule if in_pyalcs else child).condition[counted.pop(self.random.below(len(counted)))] = "#"

        full = len(counted) >= self.u_max
        while len(counted) >= self.u_max:
            generalise()
        while len(counted) + len(difference) > self.u_max:
            if full and counted and self.random.uniform() < 0.5:
                generalise()
            else:
                difference.pop(self.random.below(len(difference)))

    def expected_case(self, rule, before):
        unseen = [at for at, seen in enumerate(rule.mark) if before[at] not in seen]
        difference = (
            [self.random.one_of(unseen)] if unseen else [at for at, seen in enumerate(rule.mark) if len(seen) > 1]
        )
        if not difference:
            rule.quality += self.beta * (1 - rule.quality)
            return None
        child = rule.copy(self.time, "expected case")
        if self.u_max:
            self.keep_within_u_max(rule, child, difference)
        for at in difference:
            child.condition[at] = before[at]
        return child

    def unexpected_case(self, rule, before, after, change):
        rule.quality -= self.beta * rule.quality
        rule.mark = [seen | {symbol} for seen, symbol in zip(rule.mark or [set()] * len(before), before, strict=True)]
        if rule.quality < self.theta_i:
            self.rules.remove(rule)
        if all(expected in ("#", changed) for expected, changed in zip(rule.effect, change, strict=True)):
            return rule.copy(self.time, "unexpected case").specialised(before, after)
        return None

    def apply_alp(self, action_set, before, action, after):
        change, newborn = ["#" if old == new else new for old, new in zip(before, after, strict=True)], []

        def offer(child):
            if known := self.stand_in(child, action_set()) or next(filter(child.equals, newborn), None):
                known.quality += self.beta * (1 - known.quality)
            else:
                newborn.append(child)

        tested = action_set()
        for rule in tested:
            rule.experience += 1
            rule.t_av += max(1 / rule.experience, self.beta) * (self.time - rule.t_alp - rule.t_av)
            rule.t_alp = self.time
            right = rule.effect == change
            if (
                child := self.expected_case(rule, before)
                if right
                else self.unexpected_case(rule, before, after, change)
            ):
                child.quality = max(child.quality, 0.5)
                offer(child)
        if all(rule.effect != change for rule in tested):
            child = Rule(["#"] * len(before), action, ["#"] * len(before), self.time, self.time)
            child.quality, child.experience = self.initial_quality, self.initial_experience
            if self.inherit_reward and (others := action_set()):
                mean = added(rule.experience * rule.reward for rule in others) / max(
                    1, sum(rule.experience for rule in others)
                )
                child.reward = min(mean, 0.0)
            offer(child.specialised(before, after))
        for child in newborn:
            self.insert(child)

    def select_offspring(self, rules):
        weights = [rule.quality * rule.quality * rule.quality * rule.numerosity for rule in rules]
        left = self.random.uniform() * added(weights)
        for rule, weight in zip(rules, weights, strict=True):
            if (left := left - weight) < 0:
                return rule.copy(self.time, "GA")
        return rules[-1].copy(self.time, "GA")

    def delete_one(self, rules):
        def worse(rule):
            if abs(rule.quality - victim.quality) > 0.1:
                return rule.quality < victim.quality
            return bool(rule.mark) if bool(rule.mark) != bool(victim.mark) else rule.t_av > victim.t_av

        victim = None
        while victim is None:
            for rule in [rule for rule in rules if self.random.uniform() < 1 - 0.7**rule.numerosity]:
                victim = rule if victim is None or worse(rule) else victim
        victim.numerosity -= 1
        if not victim.numerosity:
            self.rules.remove(victim)

    def apply_ga(self, action_set):
        def size():
            return sum(rule.numerosity for rule in action_set())

        waited = sum(rule.numerosity * (self.time - rule.t_ga) for rule in action_set()) / max(size(), 1)
        if waited <= self.theta_ga and not (self.u_max and size() > 50 * self.theta_as):
            return
        for rule in action_set():
            rule.t_ga = self.time
        a, b = self.select_offspring(action_set()), self.select_offspring(action_set())
        for child in (a, b):
            child.condition = ["#" if old == "#" or self.random.uniform() < self.mu else old for old in child.condition]
        if self.random.uniform() < self.chi and a.effect == b.effect:
            points = list(range(len(a.condition) + 1))
            between = slice(*sorted(points.pop(self.random.below(len(points))) for _ in range(2)))
            a.condition[between], b.condition[between] = b.condition[between], a.condition[between]
            if a.parent is not b.parent:
                a.second_parent, b.second_parent = b.parent, a.parent
            a.quality = b.quality = (a.quality + b.quality) / 2
            a.reward = b.reward = (a.reward + b.reward) / 2
        a.quality, b.quality = a.quality / 2, b.quality / 2
        children = [child for child in ([a] if a.equals(b) else [a, b]) if child.specified]
        while size() + len(children) > self.theta_as:
            self.delete_one(action_set())
        for child in children:
            if known := self.stand_in(child, action_set(), self.ga_subsumption):
                known.numerosity += not known.mark
            else:
                self.insert(child)
