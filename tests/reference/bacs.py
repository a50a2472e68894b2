"""BACS in plain Python: ACS2 with sequences of actions, which bridge aliased perceptions."""

from reference.acs2 import PlainACS2
from reference.rule import overlaid
from reference.sequences import can_join, joined


class PlainBACS(PlainACS2):
    def after_each_action(self):
        """Past its first action, a sequence that comes to a perception where it has been loses quality."""
        *earlier, here = self.path
        if self.exploring and len(earlier) > 1 and here in earlier:
            self.fired["loop penalised"] += 1
            for rule in self.rules_for(self.decision.perception, self.decision.actions):
                self.decrease_quality(rule)

    def went_nowhere(self):
        return len(self.step.actions) > 1 and self.step.after == self.step.before

    def is_right(self, rule):
        return not self.went_nowhere() and super().is_right(rule)

    def unexpected_case(self, rule):
        if not self.went_nowhere():
            return super().unexpected_case(rule)
        self.fired["sequence went nowhere"] += 1
        self.decrease_quality(rule)
        return None

    def expected_case(self, rule, previous):
        """A single action that has been right and wrong here, and nowhere else wrong, extends the previous rule."""
        aliased = len(rule.actions) == 1 and rule.is_marked_only_at(self.step.before)
        first = previous and previous.rule
        if not (aliased and first and can_join(first, rule, self.parameters.max_sequence)):
            return super().expected_case(rule, previous)
        sequence = joined(first, rule, overlaid(first.effect, rule.effect), self.time)
        sequence.quality = max(first.quality, 0.5)
        if len(first.actions) > 1:
            self.fired["sequence extended"] += 1
        self.offer(sequence, self.rules)
        return None

    def apply_ga(self):
        if len(self.step.actions) == 1:
            super().apply_ga()
