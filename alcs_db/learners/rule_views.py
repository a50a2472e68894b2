"""Single rules, as an agent shows them to a user's code."""

from dataclasses import dataclass, field
from typing import NamedTuple

from alcs_db.environments.environment import Observation


class RuleSource(NamedTuple):
    """Where and when a rule was read from the engine. Learning can delete the rule, and give its slot to another."""

    learning_calls: int  # how many the engine had had by then
    observation: Observation
    slot: int


@dataclass(frozen=True)
class MatchingRule:
    """A rule of a match set, as it stood when the set was formed."""

    actions: tuple[int, ...]
    fitness: float
    quality: float
    reward: float
    numerosity: int
    experience: int
    t_alp: int
    expects_change: bool
    marked: bool
    rule_id: int
    source: RuleSource = field(repr=False, compare=False)


class UsedRule(NamedTuple):
    """The rule behind an action."""

    rule_no: int | None  # in the agent's `population()` of that moment; None if learning has deleted it since
    rule_id: int  # which it keeps through the whole run
    actions: tuple[int, ...]  # none in a paired-effector rule
    position: int  # of that action among them, from 0


Choice = MatchingRule | int  # a rule, or an action with no rule behind it
