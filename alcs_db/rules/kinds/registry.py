"""The list of all kinds of rule, and how to tell which kind some rules are."""

from collections.abc import Container

from alcs_db.rules.kinds.anticipatory.kind import AnticipatoryRules
from alcs_db.rules.kinds.base import RuleKind
from alcs_db.rules.kinds.paired.kind import PairedRules
from alcs_db.rules.kinds.policy.kind import PolicyRules

KINDS: list[type[RuleKind]] = [PolicyRules, PairedRules, AnticipatoryRules]


def kind_of(learner: str | None, filled_columns: Container[str] = ()) -> type[RuleKind]:
    """The kind that is stored under this learner's name, or else the one whose telltale column is filled.

    Any other rules are anticipatory, whoever made them. A stored population needs only its learner to be told.
    """
    for kind in KINDS:
        if learner is not None and kind.learner_name == learner:
            return kind
    for kind in KINDS:
        if kind.telltale_column is not None and kind.telltale_column in filled_columns:
            return kind
    return AnticipatoryRules
