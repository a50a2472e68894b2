"""BEACS in plain Python: lists of outcomes, two rewards, and sequences only where a test finds aliasing."""

from collections import Counter
from dataclasses import dataclass, field

from reference.acs2 import PlainACS2
from reference.rule import Rule, change_between, matches, only_at, overlaid, specified, without
from reference.sequences import can_join, joined

FULL_LIST = 128  # outcomes
LENGTH_PENALTY = 1e-6  # by which the longer of two otherwise equal sequences is less fit


@dataclass(eq=False)
class ListRule(Rule):
    """A rule that is *enhanced* if it has several outcomes. Its `effect` is the first of them."""

    outcomes: Counter[str] = field(default_factory=Counter)  # each with its count, in the order in which they came
    reward_b: float = 0.0
    t_bseq: int = 0
    aliased_state: str | None = None  # where it was enhanced
    pai_state: str | None = None  # the perception that its sequence bridges

    REWARDS = ("reward", "reward_b")

    @classmethod
    def new(cls, condition, actions, effect, time, **fields):
        return super().new(condition, actions, effect, time, outcomes=Counter([effect]), t_bseq=time, **fields)

    def copy(self, time, operator):
        child = super().copy(time, operator)
        child.outcomes, child.t_bseq = self.outcomes.copy(), time
        return child

    @property
    def enhanced(self):
        return len(self.outcomes) > 1

    @property
    def likeliest_outcome(self):
        return max(self.outcomes, key=self.outcomes.get)

    @property
    def expects_change(self):
        return bool(self.likeliest_outcome.strip("#"))

    @property
    def changing_attributes(self):
        return {attribute for outcome in self.outcomes for attribute in specified(outcome)}

    def anticipates(self, before, after):
        return change_between(before, after) in self.outcomes

    def has_effect_of(self, other):
        return self.outcomes.keys() == other.outcomes.keys()

    def includes_effect_of(self, other):
        return self.outcomes.keys() >= other.outcomes.keys()

    def specialise(self, before, after):
        """Only a rule with one outcome is specialised."""
        count = self.outcomes.pop(self.effect)
        super().specialise(before, after)
        self.outcomes[self.effect] = count

    def belongs_at(self, perception):
        """Whether it was enhanced there, or nowhere."""
        return self.aliased_state in (None, perception)

    def effects_document(self):
        return [{"symbols": list(outcome), "count": count} for outcome, count in self.outcomes.items()]

    def document(self):
        states = {"aliased_state": self.aliased_state, "pai_state": self.pai_state}
        states = {name: state and list(state) for name, state in states.items()}
        return super().document() | {"reward_b": self.reward_b, "t_bseq": self.t_bseq} | states


class PlainBEACS(PlainACS2):
    Rule = ListRule

    def __init__(self, action_count, seed, parameters):
        super().__init__(action_count, seed, parameters)
        self.aliased_perceptions = set()
        self.witnesses = []  # the rules that, in this step, give a sign that its first perception is aliased

    def replay(self, step, previous):
        """Only the step itself can build a sequence, so it is learned from too."""
        if self.parameters.behavioural_sequences:
            self.update(step, previous)
        super().replay(step, previous)

    # Two rewards.

    def fitness(self, rule):
        """A single action goes by the higher reward, and the longest sequence by the lower."""
        if not self.parameters.double_rewards:
            return super().fitness(rule)
        high, low = max(rule.reward, rule.reward_b), min(rule.reward, rule.reward_b)
        penalty = (high - low + LENGTH_PENALTY) * (len(rule.actions) - 1) / max(self.parameters.max_sequence - 1, 1)
        return self.weighed(rule.quality, high - penalty)

    def reinforce(self, rule, values):
        """A coin decides which reward is updated, from the value by the other."""
        rate = self.parameters.beta_rl
        if not self.parameters.double_rewards:
            super().reinforce(rule, values)
        elif self.random.uniform() < 0.5:
            rule.reward += rate * (self.target(values["reward_b"]) - rule.reward)
        else:
            self.fired["second reward updated"] += 1
            rule.reward_b += rate * (self.target(values["reward"]) - rule.reward_b)

    # Anticipatory learning.

    def apply_alp(self, previous):
        self.witnesses = []
        super().apply_alp(previous)

    def expected_case(self, rule, previous):
        before = self.step.before
        aliased = rule.is_marked_only_at(before)
        if aliased and self.parameters.epe:
            rule.enhanceable = True
        if aliased or (rule.enhanced and rule.aliased_state == before):
            self.witnesses.append(rule)
        if not rule.enhanced:
            return self.tell_from_mark(rule, before)
        self.fired["outcome counted"] += 1
        rule.outcomes[change_between(before, self.step.after)] += 1
        return self.tell_from_mark(rule, rule.aliased_state)

    def unexpected_case(self, rule):
        """A long list that is wrong at its own perception becomes what its child would have been."""
        if not (self.is_long(rule) and rule.belongs_at(self.step.before)):
            return super().unexpected_case(rule)
        self.decrease_quality(rule)
        if len(rule.outcomes) < FULL_LIST:
            self.fired["long list lengthened"] += 1
            rule.outcomes[change_between(self.step.before, self.step.after)] = 1
            rule.quality = max(rule.quality, 0.5)
        return None

    def corrected_child(self, rule):
        """The child of an enhanced rule gains the new outcome, or keeps to where its parent was enhanced."""
        if not rule.enhanced:
            return super().corrected_child(rule)
        before, after = self.step.before, self.step.after
        child = self.copy(rule, "unexpected case")
        if rule.aliased_state == before:
            self.fired["outcome gained"] += 1
            child.outcomes[change_between(before, after)] = 1
            child.condition = overlaid(child.condition, without(before, after))
        else:
            self.fired["list kept to its perception"] += 1
            child.condition = overlaid(child.condition, without(rule.aliased_state, before))
        return child

    def offer_child(self, child):
        rivals = self.action_set if matches(child.condition, self.step.before) else self.rules
        if child.enhanced:
            self.offer_list(child, rivals)
        else:
            self.offer(child, rivals)

    def add_further_rules(self, any_right, previous):
        super().add_further_rules(any_right, previous)
        self.merge()
        if self.parameters.behavioural_sequences and self.witnesses and previous and previous.rule:
            if self.parameters.pai_detection:
                self.test_for_aliasing_if_due()
            if self.step.before in self.aliased_perceptions or not self.parameters.pai_detection:
                self.build_sequences(previous)

    # Lists of outcomes.

    def merge(self):
        """Each enhanceable rule merges with the first later one that has the same mark and other outcomes."""
        before = self.step.before
        candidates = [
            rule for rule in self.action_set if rule.enhanceable and rule.belongs_at(before) and not self.is_long(rule)
        ]
        for position, first in enumerate(candidates):
            for second in candidates[position + 1 :]:
                nested = first.includes_effect_of(second) or second.includes_effect_of(first)
                if first.mark == second.mark and not nested:
                    self.offer_list(self.merger(first, second), self.action_set)
                    break

    def merger(self, first, second):
        merger = self.copy(first, "merger")
        merger.second_parent, merger.aliased_state = second, self.step.before
        merger.condition = overlaid(first.condition, second.condition)
        merger.outcomes.update(second.outcomes)
        merger.quality = max((first.quality + second.quality) / 2, 0.5)
        merger.reward = (first.reward + second.reward) / 2
        merger.reward_b = (first.reward_b + second.reward_b) / 2
        return merger

    def is_long(self, rule):
        return bool(self.parameters.theta_outcomes) and len(rule.outcomes) >= self.parameters.theta_outcomes

    def offer_list(self, child, rivals):
        """A perception and its actions keep one long list, which takes that perception as its condition.

        As in the engine, that list is looked for only among the child's rivals. So it is missed by a child that was
        enhanced at another perception but matches this one.
        """
        home = child.aliased_state
        for rule in (*rivals, *self.newborn):
            if rule.condition == home and rule.actions == child.actions and self.is_long(rule):
                self.fired["list dropped for a long one"] += 1
                return
        if self.is_long(child):
            child.condition = home
        self.offer(child, rivals)

    # Detecting perceptual aliasing (PAI), and sequences.

    def test_for_aliasing_if_due(self):
        before = self.step.before
        local_rules = [
            rule
            for rule in self.match_set(before)
            if len(rule.actions) == 1 and rule.belongs_at(before) and (not rule.mark or rule.is_marked_only_at(before))
        ]
        if self.mean_wait(local_rules, "t_bseq") <= self.parameters.theta_bseq:
            return
        for rule in local_rules:
            rule.t_bseq = self.time
        experts = [self.expert(local_rules, action) for action in range(self.action_count)]
        if not all(experts):
            self.fired["PAI test lacked an expert"] += 1
            return
        reached = {overlaid(before, outcome) for rule in experts for outcome in rule.outcomes} - {before}
        usually_reached = {overlaid(before, rule.likeliest_outcome) for rule in experts} - {before}
        if len(reached) > len(usually_reached):
            self.fired["PAI found"] += 1
            self.aliased_perceptions.add(before)
        elif before in self.aliased_perceptions:
            self.fired["PAI forgotten"] += 1
            self.aliased_perceptions.remove(before)
            for rule in [rule for rule in self.rules if rule.pai_state == before]:
                self.fired["sequence deleted with its PAI"] += 1
                self.delete(rule)
        else:
            self.fired["PAI ruled out"] += 1

    def expert(self, rules, action):
        trusted = [rule for rule in rules if rule.actions == (action,) and self.is_trusted(rule)]
        return max(trusted, key=lambda rule: rule.experience * rule.cubed_quality, default=None)

    def build_sequences(self, previous):
        first, after = previous.rule, self.step.after
        for witness in self.witnesses:
            if not can_join(first, witness, self.parameters.max_sequence):
                continue
            changing = {*specified(first.effect), *specified(witness.effect)}
            for outcome in (*first.outcomes, *witness.outcomes):
                changing.update(attribute for attribute, symbol in enumerate(outcome) if symbol == after[attribute])
            sequence = joined(first, witness, only_at(changing, after), self.time)
            sequence.reward, sequence.reward_b = witness.reward, witness.reward_b
            sequence.pai_state = self.step.before
            self.offer(sequence, self.match_set(previous.perception))

    # The genetic algorithm.

    def is_spared(self, child, sibling, attribute):
        if not self.parameters.guarded_mutation:
            return False
        if len({outcome[attribute] == "#" for outcome in child.outcomes}) > 1:
            self.fired["symbol spared for its outcomes"] += 1
            return True
        if len(child.actions) > 1 and sibling.condition[attribute] != "#":
            self.fired["symbol spared in two sequences"] += 1
            return True
        return False

    def pick_victim(self):
        """The search starts from a random unit of the action set's numerosity."""
        if not self.parameters.random_victim:
            return super().pick_victim()
        self.fired["random victim"] += 1
        units = [rule for rule in self.action_set for _ in range(rule.numerosity)]
        return super().pick_victim(self.random.one_of(units))
