"""The rules of a policy, as `alcs policy` makes them and users edit them."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.errors import InputError
from alcs_db.rules import limits
from alcs_db.rules.decision_list import POLICY, DecisionList, ListRule, Range
from alcs_db.rules.kinds.base import Phrases, RuleKind
from alcs_db.rules.kinds.policy.json_form import PolicyForm
from alcs_db.rules.kinds.policy.words import condition_in_words
from alcs_db.rules.matching import Indices
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import POLICY_FIGURES, POLICY_ONLY
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words

logger = logging.getLogger(__name__)

_SHARES_OFF_BY = 1e-6  # The shares of a rule may be this far from adding up to 1.
_USAGE_DIGITS = 3


def _problems_of_rule(rule: ListRule, action_span: int) -> Iterator[str]:
    actions, shares = rule.act
    if any(isinstance(test, Range) and not test.bounds[0] <= test.bounds[1] for test in rule.tests.values()):
        yield f"rule {rule.rule_no} has a range that does not rise from one number or bin to another"
    if not 1 <= len(actions) <= (limits.MAX_SEQUENCE if shares is None else limits.MAX_ACTIONS):
        yield f"rule {rule.rule_no} has no actions, or too many"
    if shares is not None and not (len(shares) == len(actions) == len(set(actions)) and all(shares)):
        yield f"rule {rule.rule_no} needs different actions, and a share for each"
    if shares and not (min(shares) > 0 and abs(sum(shares) - 1) < _SHARES_OFF_BY):
        yield f"the shares of rule {rule.rule_no} must be positive and add up to 1"
    if not (0 <= (rule.usage or 0) <= 1 and np.isfinite(rule.loss or 0) and (rule.support or 0) >= 0):
        yield f"the usage, loss or support of rule {rule.rule_no} is out of range"
    if max(actions) >= action_span:
        yield f"rule {rule.rule_no} takes an action beyond the action_count"


class PolicyRules(RuleKind):
    description = "a policy"
    learner_name = POLICY
    telltale_column = "usage"
    is_ordered = True
    has_ranges = True
    number_columns = POLICY_FIGURES
    exclusive_columns = POLICY_ONLY
    json_form = PolicyForm()

    @cached_property
    def decision_list(self) -> DecisionList:
        return DecisionList.of(self.population)

    @property
    def action_span(self) -> int:
        return self.population.action_count or super().action_span

    @property
    def _has_support(self) -> bool:
        """Whether the rules say how many logged steps bear them out, as those of a log's policy do."""
        return bool(self.population.rules["support"].null_count < len(self.population))

    def problems(self) -> Iterator[str]:
        rules = self.decision_list.rules
        if not rules or rules[-1].tests:
            yield "a policy's last rule must match everything"
        counts = [("symbol", "count"), ("symbol", "count_distinct"), ("up_to", "count")]
        tests = self.population.conditions.group_by(["rule_no", "attribute"]).aggregate(counts)
        rows, distinct_symbols, ranges = (tests[f"{column}_{count}"].to_numpy() for column, count in counts)
        if (rows > np.where(ranges, 1, distinct_symbols)).any():
            yield "a test is one range, or a set of different symbols"
        action_span = self.action_span
        for rule in rules:
            yield from _problems_of_rule(rule, action_span)

    def matches(self, perceptions: Sequence[Perception]) -> tuple[Indices, Indices]:
        rules = self.decision_list.rules
        does_match = np.array([[rule.matches(perception) for rule in rules] for perception in perceptions], bool)
        perception_positions, rule_positions = np.nonzero(does_match.reshape(len(perceptions), len(rules)))
        return perception_positions, rule_positions

    def phrases(self, words: Words) -> list[Phrases]:
        spec = self.population.environment
        return [
            Phrases(condition_in_words(rule, spec, words), words.command(words.act(rule.act)), [])
            for rule in self.decision_list.rules
        ]

    def sentences(self, words: Words) -> list[str]:
        return [
            f"if {condition}, {action}" if condition else f"otherwise, {action}"
            for condition, action, _ in self.phrases(words)
        ]

    def how_to_read(self) -> list[str]:
        sentences = [
            "The first rule that matches decides. Usage is a rule's share of the decisions, and loss is how far the "
            "expected return falls without it."
        ]
        if self._has_support:
            sentences.append(
                "Support counts the steps of the log at which the rule decides, and the log acted as it does."
            )
        return [" ".join(sentences)]

    def figures(self) -> pa.Table:
        figures = super().figures()
        return figures if self._has_support else figures.drop_columns("support")

    def table(self) -> pa.Table:
        table = super().table()
        return table.add_column(table.column_names.index("usage"), "shares", self.population.rules["shares"])

    def sortable_table(self, words: Words) -> pa.Table:
        table = super().sortable_table(words).drop_columns("loss")
        return table.set_column(table.column_names.index("usage"), "usage", pc.round(table["usage"], _USAGE_DIGITS))

    def spreadsheet_cells(self) -> dict[str, pa.Array]:
        texts = [shares and " ".join(map(repr, shares)) for shares in self.population.rules["shares"].to_pylist()]
        return {"shares": pa.array(texts, pa.string())}

    @classmethod
    def from_spreadsheet(cls, row: Mapping[str, Any]) -> dict[str, Any]:
        if "shares" not in row:
            return {}
        texts = re.split(r",?\s+", str(row["shares"]).strip("[] "))
        try:
            return {"shares": [float(text.replace(",", ".")) for text in texts]}
        except ValueError:
            raise InputError(f"shares: {str(row['shares'])[:40]!r} is not a list of plain numbers.") from None

    def without_figures(self) -> Population:
        """The policy without its usage, loss and support, and without the record of how it was chosen."""
        policy = self.population
        if self.json_form.measured_digest(policy) is None:
            return policy
        logger.warning(
            "usage, loss and support are left out, since they are not known to be those of the policy as it stands."
        )
        rules = [replace(rule, usage=None, loss=None, support=None) for rule in self.decision_list.rules]
        parameters = {name: value for name, value in policy.parameters.items() if name != POLICY}
        return replace(policy, **DecisionList(rules).tables(), parameters=parameters)
