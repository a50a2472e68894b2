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

# The teachers that a list can follow, as a policy's record names them.
PLAN = "the plan"
RULES = "the rules"
LOG = "the log"
PLAY = "play"
CHANCE = "chance"
SUMS = "values summed over attributes"


@dataclass(frozen=True)
class Candidate:
    """A list that may become the policy. Called with a perception, it gives the acts of the rules that match."""

    teacher: str
    rules: DecisionList
    # A list that took no search has neither of the next two.
    scored: Scored | None = None
    search: Search | None = None
    is_the_source: bool = False  # It is the source's own rules, in the order of their fitness.
    lacks: str | None = None  # what the user should know that it does not achieve, in whole sentences

    def __len__(self) -> int:
        return len(self.rules.rules)

    def __call__(self, perception: Perception) -> Sequence[Act]:
        return [rule.act for rule in self.rules.matching(perception)]

    @property
    def breaches(self) -> int:
        """The number of known perceptions at which the list makes a barred choice."""
        return self.scored.score.breaches.bit_count() if self.scored else 0


@dataclass(frozen=True)
class Lists:
    """The lists that follow one teacher."""

    teacher: str
    search: Search
    environment: Environment | None
    guards: Guards = field(default_factory=dict)
    draws_where_new: bool = False

    def _worded(self, scored: Scored) -> Candidate:
        return Candidate(self.teacher, decision_list(self.search.scorer, scored, self.environment), scored, self.search)

    def candidate(self, scored: Scored) -> Candidate:
        """A list of the search, pruned and put in the environment's symbols."""
        return self._worded(self.search.pruned(scored))

    def best(self, most_rules: int | None, quickly: bool = False) -> Candidate:
        """The best list. One that is held to a length has no guards and no draw, which can add a rule per action."""
        if most_rules is not None:
            return self.candidate(self.search.best(most_rules, quickly))
        if self.draws_where_new and (with_draw := drawing_where_new(self.search.scorer)):
            return self._worded(with_draw)
        pruned = self.search.pruned(self.search.best(None, quickly))
        return self._worded(guarded(self.search.scorer, pruned, self.guards))

    def shorter_than(self, length: int, effort: float = 1) -> list[Candidate]:
        """Lists of rising length, each better than those before it."""
        return list(map(self.candidate, self.unpruned_shorter_than(length, effort)))

    def unpruned_shorter_than(self, length: int, effort: float = 1) -> list[Scored]:
        """The lists of `shorter_than` before they are pruned, which takes a while for each."""
        return [scored for scored in self.search.sweep(length, effort) if len(scored.drafts) < length]
