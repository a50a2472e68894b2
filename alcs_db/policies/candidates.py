"""A list that may become the policy, and where it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from alcs_db.environments.environment import Environment
from alcs_db.policies.guards import Guards, drawing_where_new, guarded
from alcs_db.policies.scoring import Scored
from alcs_db.policies.search import Search
from alcs_db.policies.wording import decision_list
from alcs_db.rules.decision_list import Act, DecisionList
from alcs_db.rules.transitions import Perception

# Whom a list follows, as its record says.
PLAN, RULES, LOG, PLAY, CHANCE = "the plan", "the rules", "the log", "play", "chance"
SUMS = "values summed over attributes"


@dataclass(frozen=True)
class Candidate:
    teacher: str
    rules: DecisionList
    found: Scored | None = None  # Neither is there for a list that took no search.
    search: Search | None = None
    is_the_source: bool = False  # It is the source's own rules, in the order of their fitness.
    lacks: str | None = None  # what the user should know that it does not achieve, in whole sentences

    def __len__(self) -> int:
        return len(self.rules.rules)

    def __call__(self, perception: Perception) -> Sequence[Act]:
        return [rule.act for rule in self.rules.matching(perception)]


@dataclass(frozen=True)
class Lists:
    """The lists that follow one teacher."""

    teacher: str
    search: Search
    environment: Environment | None
    guards: Guards = field(default_factory=dict)
    draws_where_new: bool = False

    def _worded(self, found: Scored) -> Candidate:
        return Candidate(self.teacher, decision_list(self.search.scorer, found, self.environment), found, self.search)

    def listed(self, found: Scored, guards: Guards | None = None) -> Candidate:
        return self._worded(guarded(self.search.scorer, self.search.pruned(found), guards or {}))

    def best(self, most_rules: int | None, quickly: bool = False) -> Candidate:
        """Guards and a draw can add a rule for each action, so a list that is held to a length has neither."""
        if self.draws_where_new and most_rules is None and (whole := drawing_where_new(self.search.scorer)):
            return self._worded(whole)
        return self.listed(self.search.best(most_rules, quickly), self.guards if most_rules is None else None)

    def shorter_than(self, length: int, effort: float = 1) -> list[Candidate]:
        """Lists of rising length, each better than those before it."""
        return list(map(self.listed, self.drafts_shorter_than(length, effort)))

    def drafts_shorter_than(self, length: int, effort: float = 1) -> list[Scored]:
        """The same before they are pruned, which takes a while for each."""
        return [found for found in self.search.sweep(length, effort) if len(found.drafts) < length]
