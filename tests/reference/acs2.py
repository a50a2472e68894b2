"""ACS2, ACS2ER and AACS2 in slow, plain Python, and all that the other twins share with them.

A twin is written from the description of its algorithm. From the engine it takes only the random numbers, the order in
which they are drawn, and that the oldest rule wins a tie. So it must arrive at exactly the engine's rules.
"""

from collections import Counter, deque
from types import SimpleNamespace
from typing import NamedTuple

from reference.draws import SplitMix64, added
from reference.rule import Rule, change_between, matches, only_at, overlaid, specified, without

LOOKS_AT = 0.3  # the chance that the GA's search for a victim looks at a unit of numerosity
CLEARLY_WORSE = 0.1  # in quality
OVERGROWN = 50  # times theta_as: under u_max, the GA runs on any action set above this


class Step(NamedTuple):
    """A decision, and what came of it."""

    before: str
    actions: tuple[int, ...]
    reward: float
    after: str
    terminated: bool
    truncated: bool


class Decision(NamedTuple):
    perception: str
    actions: tuple[int, ...]
    rule: Rule | None  # None for a bare action


class PlainACS2:
    """It is stepped as an Agent is, by `begin`, `observe` and `learn`. With `replays` above 0 it is ACS2ER."""

    Rule = Rule

    def __init__(self, action_count, seed, parameters):
        self.action_count, self.random = action_count, SplitMix64(seed)
        self.parameters = SimpleNamespace(**{"replays": 0, "buffer_size": 0} | parameters)
        self.rules = []  # oldest first
        self.buffer = deque(maxlen=self.parameters.buffer_size)
        self.time = self.trials = self.births = 0
        self.fired = Counter()  # how often each mechanism has acted, for tests to show that they reached it

        self.exploring, self.epsilon = True, 0
        self.decision = self.previous_decision = None
        self.path = []  # the perceptions since the decision under way, its own included

        # Of the step that is being learned from.
        self.step, self.action_set, self.newborn = None, [], []

    # The population.

    def match_set(self, perception):
        return [rule for rule in self.rules if matches(rule.condition, perception)]

    def rules_for(self, perception, actions):
        return [rule for rule in self.rules if rule.actions == actions and matches(rule.condition, perception)]

    def insert(self, rule):
        rule.birth = self.births, self.trials + 1, self.time
        self.births += 1
        self.rules.append(rule)
        if rule.actions == self.step.actions and matches(rule.condition, self.step.before):
            self.action_set.append(rule)

    def delete(self, rule):
        self.rules.remove(rule)
        if rule in self.action_set:
            self.action_set.remove(rule)

    def copy(self, rule, operator):
        return rule.copy(self.time, operator)

    def ancestors(self):
        """The deleted rules that living ones descend from, by their first parents."""
        forebears = set()
        for rule in self.rules:
            while rule.parent and rule.parent not in forebears:
                rule = rule.parent
                forebears.add(rule)
        return sorted(forebears.difference(self.rules), key=lambda rule: rule.birth)

    def is_trusted(self, rule):
        """Whether it is reliable and experienced."""
        return rule.quality > self.parameters.theta_r and rule.experience > self.parameters.theta_exp

    def increase_quality(self, rule):
        rule.quality += self.parameters.beta * (1 - rule.quality)

    def decrease_quality(self, rule):
        rule.quality -= self.parameters.beta * rule.quality

    # A trial.

    def begin(self, perception, explore, epsilon):
        self.exploring, self.epsilon, self.decision = explore, epsilon, None
        return self.decide(perception)

    def observe(self, perception, reward, terminated, truncated):
        self.time += 1
        self.path.append(perception)
        self.after_each_action()
        actions, actions_run = self.decision.actions, len(self.path) - 1
        over = terminated or truncated
        if actions_run < len(actions):
            if not over:
                return actions[actions_run]
            self.fired["trial ended inside a sequence"] += 1
        step = Step(self.decision.perception, actions[:actions_run], reward, perception, terminated, truncated)
        self.learn_from(step, self.previous_decision)
        if over:
            self.trials += 1
            return None
        return self.decide(perception)

    def after_each_action(self):
        """Only BACS does anything here."""

    def learn(self, before, action, reward, after, terminated, truncated):
        """Learn from a step that someone else chose."""
        self.time += 1
        self.exploring = True
        self.learn_from(Step(before, (action,), reward, after, terminated, truncated), previous=None)

    def learn_from(self, step, previous):
        if self.parameters.replays and self.exploring:
            self.replay(step, previous)
        else:
            self.update(step, previous)

    def replay(self, step, previous):
        """Store the step, and learn from distinct ones of the buffer."""
        self.buffer.append(step)
        if len(self.buffer) < self.parameters.buffer_min:
            return
        positions = []
        while len(positions) < min(self.parameters.replays, len(self.buffer)):
            position = self.random.below(len(self.buffer))
            if position not in positions:
                positions.append(position)
        for position in positions:
            self.fired["replay"] += 1
            self.update(self.buffer[position], previous=None)

    def update(self, step, previous):
        """The one learning step. `previous` is the decision before this step's, if it had one."""
        self.step, self.action_set = step, self.rules_for(step.before, step.actions)
        self.before_learning()
        ended = step.terminated or (step.truncated and not self.parameters.bootstrap_truncated)
        values = {name: 0.0 if ended else self.value(step.after, name) for name in self.Rule.REWARDS}
        if self.exploring:
            self.apply_alp(previous)
        self.apply_reinforcement(values)
        if self.exploring and self.parameters.do_ga:
            self.apply_ga()

    def before_learning(self):
        """Only PEPACS does anything here."""

    # Choosing.

    def weighed(self, weight, reward):
        """A low weight always counts against a rule, so it divides a negative reward."""
        if reward < 0 and self.parameters.divide_negative:
            return reward / max(weight, 1e-9)
        return weight * reward

    def fitness(self, rule):
        return self.weighed(rule.quality, rule.reward)

    def score(self, rule):
        return self.weighed(rule.numerosity if self.parameters.weigh_numerosity else 1, self.fitness(rule))

    def eligible(self, rules):
        """Those that a greedy choice and a bootstrap consider."""
        return [rule for rule in rules if self.parameters.consider_all or rule.expects_change]

    def decide(self, perception):
        choice = self.choose(perception)
        self.previous_decision, self.path = self.decision, [perception]
        if isinstance(choice, Rule):
            self.decision = Decision(perception, choice.actions, choice)
        else:
            self.decision = Decision(perception, (choice,), None)
        if len(self.decision.actions) > 1:
            self.fired["sequence chosen"] += 1
        return self.decision.actions[0]

    def choose(self, perception):
        """A rule, or a bare action."""
        if self.random.uniform() >= self.epsilon:
            return self.greedy_choice(self.match_set(perception))
        return self.exploring_choice(self.match_set(perception))

    def greedy_choice(self, matching):
        best, tied = None, 0
        for rule in self.eligible(matching):
            if best is None or self.score(rule) > self.score(best):
                best, tied = rule, 1
            elif self.parameters.random_ties and self.score(rule) == self.score(best):
                tied += 1
                if self.random.below(tied) == 0:
                    best = rule
        return best or self.random_choice(matching)

    def random_choice(self, matching):
        rules = matching if self.parameters.random_choice == "rules" else []
        return self.random.one_of([*rules, *range(self.action_count)])

    def exploring_choice(self, matching):
        bias, bias_chance = self.parameters.bias, self.parameters.bias_chance
        if bias == "none":
            return self.random_choice(matching)
        drawn = self.random.uniform()
        if drawn < 1 - bias_chance:
            return self.random_choice(matching)
        by_action = [[rule for rule in matching if rule.actions[0] == action] for action in range(self.action_count)]
        if bias == "action_delay" or (bias == "both" and drawn >= 1 - bias_chance / 2):
            return min(matching, key=lambda rule: rule.t_alp) if all(by_action) else by_action.index([])

        def mean_quality(rules):
            return added(rule.quality * rule.numerosity for rule in rules) / sum(rule.numerosity for rule in rules)

        if all(by_action):
            return self.random.one_of(min(by_action, key=mean_quality))
        return self.random_choice(matching) if self.parameters.random_choice == "rules" else by_action.index([])

    # Reinforcement.

    def value(self, perception, reward_name="reward"):
        """The best fitness there. That of a negative reward only ranks, and the value is then the reward itself."""
        candidates = [(rule.quality, getattr(rule, reward_name)) for rule in self.eligible(self.match_set(perception))]
        quality, reward = max(candidates, key=lambda candidate: self.weighed(*candidate), default=(0.0, 0.0))
        return reward if reward < 0 and self.parameters.divide_negative else quality * reward

    def target(self, value):
        return self.step.reward + self.parameters.gamma * value

    def apply_reinforcement(self, values):
        for rule in self.action_set:
            rule.immediate_reward += self.parameters.beta_rl * (self.step.reward - rule.immediate_reward)
            self.reinforce(rule, values)

    def reinforce(self, rule, values):
        rule.reward += self.parameters.beta_rl * (self.target(values["reward"]) - rule.reward)

    # Anticipatory learning.

    def apply_alp(self, previous):
        self.newborn, any_right = [], False
        for rule in list(self.action_set):
            rule.experience += 1
            rule.t_av += max(1 / rule.experience, self.parameters.beta) * (self.time - rule.t_alp - rule.t_av)
            rule.t_alp = self.time
            if self.is_right(rule):
                any_right = True
                child = self.expected_case(rule, previous)
            else:
                child = self.unexpected_case(rule)
                if rule.quality < self.parameters.theta_i:  # as in Butz, a rule is deleted only when it is wrong
                    self.delete(rule)
            if child:
                child.quality = max(child.quality, 0.5)
                self.offer_child(child)
        self.add_further_rules(any_right, previous)
        for child in self.newborn:
            self.insert(child)
        self.limit_action_set()

    def is_right(self, rule):
        return rule.anticipates(self.step.before, self.step.after)

    def expected_case(self, rule, previous):
        """Learn from a right anticipation, and give the child if there is one."""
        return self.tell_from_mark(rule, self.step.before)

    def tell_from_mark(self, rule, perception):
        """A child that tells this perception from those where the rule was wrong. With none, the rule gains quality."""
        unseen = [attribute for attribute, symbols in enumerate(rule.mark) if perception[attribute] not in symbols]
        ambiguous = [attribute for attribute, symbols in enumerate(rule.mark) if len(symbols) > 1]
        difference = [self.random.one_of(unseen)] if unseen else ambiguous
        if not difference:
            self.increase_quality(rule)
            return None
        child = self.copy(rule, "expected case")
        if self.parameters.u_max:
            self.keep_within_u_max(rule, child, difference)
        child.condition = overlaid(child.condition, only_at(difference, perception))
        return child

    def keep_within_u_max(self, rule, child, difference):
        """Butz counts every attribute and generalises the child. pyalcs counts unchanging ones, in the parent."""
        u_max, counted, generalised = self.parameters.u_max, specified(rule.condition), child
        if self.parameters.u_max_variant == "pyalcs":
            counted = [attribute for attribute in counted if attribute not in rule.changing_attributes]
            generalised = rule

        def generalise():
            dropped = only_at([self.random.take_one(counted)], generalised.condition)
            generalised.condition = without(generalised.condition, dropped)

        was_at_limit = len(counted) >= u_max
        while len(counted) >= u_max:
            generalise()
        while len(counted) + len(difference) > u_max:
            if was_at_limit and counted and self.random.uniform() < 0.5:
                generalise()
            else:
                self.random.take_one(difference)

    def unexpected_case(self, rule):
        """Learn from a wrong anticipation, and give the child if there is one."""
        self.decrease_quality(rule)
        old_mark = rule.mark or [set() for _ in self.step.before]
        rule.mark = [symbols | {symbol} for symbols, symbol in zip(old_mark, self.step.before, strict=True)]
        if rule.mark != old_mark:
            rule.enhanceable = False
        return self.corrected_child(rule)

    def corrected_child(self, rule):
        if not rule.can_be_specialised(self.step.before, self.step.after):
            return None
        child = self.copy(rule, "unexpected case")
        child.specialise(self.step.before, self.step.after)
        return child

    def add_further_rules(self, any_right, previous):
        """What follows the loop over the action set. Sequences are never covered."""
        if not any_right and len(self.step.actions) == 1:
            self.cover()

    def cover(self):
        change = change_between(self.step.before, self.step.after)
        child = self.Rule.new(only_at(specified(change), self.step.before), self.step.actions, change, self.time)
        child.quality, child.experience = self.parameters.initial_quality, self.parameters.initial_experience
        if self.parameters.inherit_reward:
            experience = max(1, sum(rule.experience for rule in self.action_set))
            for name in self.Rule.REWARDS:
                mean = added(rule.experience * getattr(rule, name) for rule in self.action_set) / experience
                setattr(child, name, min(mean, 0.0))
        self.offer(child, self.action_set)

    def absorbs(self, rule, child):
        """Whether a rule subsumes a child. Their conditions need only not contradict each other."""
        if rule.actions != child.actions or rule.mark or not self.is_trusted(rule):
            return False
        if self.parameters.strict_subsumption and rule.specificity == child.specificity:
            return False
        agree = overlaid(rule.condition, child.condition) == overlaid(child.condition, rule.condition)
        return rule.specificity <= child.specificity and agree and rule.includes_effect_of(child)

    def stand_in(self, child, rules, subsuming=True):
        """The most general of these rules that absorbs the child, or else one that equals it."""
        absorbing = [rule for rule in rules if subsuming and self.absorbs(rule, child)]
        if absorbing:
            self.fired["subsumption"] += 1
            return min(absorbing, key=lambda rule: rule.specificity)
        return next(filter(child.equals, rules), None)

    def offer_child(self, child):
        self.offer(child, self.action_set)

    def offer(self, child, rules):
        """The child is born when this step's anticipatory learning is over, unless a rule stands in for it."""
        known = self.stand_in(child, rules) or next(filter(child.equals, self.newborn), None)
        if known:
            self.increase_quality(known)
        else:
            self.fired[f"born by {child.operator}"] += 1
            self.newborn.append(child)

    def limit_action_set(self):
        most = self.parameters.max_action_set
        while most and len(self.action_set) > most and any(rule.mark for rule in self.action_set):
            self.fired["action set limited"] += 1
            self.delete(min((rule for rule in self.action_set if rule.mark), key=lambda rule: rule.quality))

    # The genetic algorithm.

    def numerosity(self):
        return sum(rule.numerosity for rule in self.action_set)

    def mean_wait(self, rules, time_stamp):
        """The steps since these rules' time stamps, weighted by numerosity."""
        waited = sum(rule.numerosity * (self.time - getattr(rule, time_stamp)) for rule in rules)
        return waited / max(1, sum(rule.numerosity for rule in rules))

    def apply_ga(self):
        parameters = self.parameters
        overgrown = parameters.u_max and self.numerosity() > OVERGROWN * parameters.theta_as
        if self.mean_wait(self.action_set, "t_ga") <= parameters.theta_ga and not overgrown:
            return
        self.fired["GA on sequences" if len(self.step.actions) > 1 else "GA"] += 1
        for rule in self.action_set:
            rule.t_ga = self.time
        first, second = self.select_offspring(), self.select_offspring()
        self.mutate(first, second)
        self.mutate(second, first)
        if self.random.uniform() < parameters.chi and first.has_effect_of(second):
            self.cross(first, second)
        first.quality /= 2
        second.quality /= 2
        children = [child for child in ([first] if first.equals(second) else [first, second]) if child.specificity]
        while self.numerosity() + len(children) > parameters.theta_as:
            victim = self.pick_victim()
            victim.numerosity -= 1
            if not victim.numerosity:
                self.delete(victim)
        for child in children:
            known = self.stand_in(child, self.action_set, parameters.ga_subsumption)
            if not known:
                self.insert(child)
            elif not known.mark:
                known.numerosity += 1

    def select_offspring(self):
        weights = [rule.cubed_quality * rule.numerosity for rule in self.action_set]
        left = self.random.uniform() * added(weights)
        for rule, weight in zip(self.action_set, weights, strict=True):
            left -= weight
            if left < 0:
                return self.copy(rule, "GA")
        return self.copy(self.action_set[-1], "GA")

    def mutate(self, child, sibling):
        kept = [
            attribute
            for attribute in specified(child.condition)
            if self.random.uniform() >= self.parameters.mu or self.is_spared(child, sibling, attribute)
        ]
        child.condition = only_at(kept, child.condition)

    def is_spared(self, child, sibling, attribute):
        """Whether mutation must leave a symbol alone. Only BEACS spares any."""
        return False

    def cross(self, first, second):
        points = list(range(len(first.condition) + 1))
        start, end = sorted([self.random.take_one(points), self.random.take_one(points)])
        first.condition, second.condition = (
            first.condition[:start] + second.condition[start:end] + first.condition[end:],
            second.condition[:start] + first.condition[start:end] + second.condition[end:],
        )
        first.second_parent, second.second_parent = second.parent, first.parent
        for name in ("quality", *self.Rule.REWARDS):
            mean = (getattr(first, name) + getattr(second, name)) / 2
            setattr(first, name, mean)
            setattr(second, name, mean)

    def pick_victim(self, victim=None):
        """Walk the action set, starting from this victim or else from the first rule that is looked at."""
        while True:
            # To look at a rule twice changes nothing, so one draw stands for all its units of numerosity.
            for rule in self.action_set:
                looked_at = self.random.uniform() < 1 - (1 - LOOKS_AT) ** rule.numerosity
                if looked_at and (victim is None or is_worse(rule, victim)):
                    victim = rule
            if victim:
                return victim


def is_worse(rule, victim):
    if abs(rule.quality - victim.quality) > CLEARLY_WORSE:
        return rule.quality < victim.quality
    if bool(rule.mark) != bool(victim.mark):
        return bool(rule.mark)
    return rule.t_av > victim.t_av


class PlainAACS2(PlainACS2):
    """Rewards are learned relative to rho, the average reward of a step, and are not discounted."""

    def __init__(self, action_count, seed, parameters):
        super().__init__(action_count, seed, parameters)
        self.rho = self.parameters.rho
        self.chose_greedily, self.value_before = False, 0.0

    def choose(self, perception):
        self.chose_greedily, self.value_before = False, self.value(perception)
        return super().choose(perception)

    def greedy_choice(self, matching):
        self.chose_greedily = True
        return super().greedy_choice(matching)

    def learn(self, before, action, *outcome):
        """Someone else's choice is greedy if the rules rank its action highest."""
        scores = [(self.score(rule), rule.actions) for rule in self.eligible(self.match_set(before))]
        self.chose_greedily = not scores or (max(scores)[0], (action,)) in scores
        self.value_before = self.value(before)
        super().learn(before, action, *outcome)

    def apply_reinforcement(self, values):
        if self.exploring and self.chose_greedily:
            target = self.step.reward
            if self.parameters.rho_version == 2:
                target = self.step.reward + self.value_before - values["reward"]
            self.rho += self.parameters.zeta * (target - self.rho)
        super().apply_reinforcement(values)

    def target(self, value):
        return self.step.reward - self.rho + value
