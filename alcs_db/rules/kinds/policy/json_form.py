"""A policy's rules in the JSON form."""

import hashlib
import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Required

import pyarrow as pa
from pydantic import Discriminator, Field, Tag, with_config
from typing_extensions import TypedDict

from alcs_db.checking import STRICT_KEYS
from alcs_db.errors import InputError
from alcs_db.rules import limits
from alcs_db.rules.decision_list import Act, DecisionList, ListRule, Range, Test
from alcs_db.rules.kinds.json_form import JsonForm, RuleDocument
from alcs_db.rules.kinds.json_values import Action, Chance, Number, RuleNumber, Symbol
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import POLICY_FIGURES, POLICY_ONLY
from alcs_db.rules.text import WILDCARD

_DIGEST_LENGTH = 16

_Ends = with_config(STRICT_KEYS)(TypedDict("_Ends", {"from": Symbol, "to": Symbol}))  # type: ignore[operator]
_Cell = Annotated[
    Annotated[Symbol, Tag("<symbol>")]
    | Annotated[list[Symbol], Field(min_length=1), Tag("<set>")]
    | Annotated[_Ends, Tag("<range>")],  # type: ignore[valid-type]
    Discriminator(lambda cell: {dict: "<range>", list: "<set>"}.get(type(cell), "<symbol>")),
]


@with_config(STRICT_KEYS)
class _Rule(TypedDict, total=False):
    condition: Required[Annotated[list[_Cell], Field(min_length=1, max_length=limits.MAX_ATTRIBUTES)]]
    actions: Required[Annotated[list[Action], Field(min_length=1, max_length=limits.MAX_ACTIONS)]]
    rule_no: RuleNumber
    shares: list[Chance] | None
    usage: Chance | None
    loss: Number | None
    support: Annotated[int, Field(ge=0, le=limits.MAX_COUNT)] | None


def _test_in(cell: Any) -> Test:
    if isinstance(cell, dict):
        return Range(cell["from"], cell["to"])
    return (cell,) if isinstance(cell, str) else tuple(cell)


def _cell_of(test: Test) -> Any:
    if isinstance(test, Range):
        return {"from": test.first, "to": test.last}
    return test[0] if len(test) == 1 else list(test)


def _list_rule(rule: RuleDocument) -> ListRule:
    tests = {attribute: _test_in(cell) for attribute, cell in enumerate(rule["condition"]) if cell != WILDCARD}
    act = Act(tuple(rule["actions"]), tuple(rule.get("shares") or ()) or None)
    return ListRule(rule["rule_no"], tests, act, *map(rule.get, POLICY_FIGURES))


class PolicyForm(JsonForm):
    rule_type = _Rule
    inner_keys = ("from", "to")

    def numbered(self, rules: Sequence[Any]) -> Sequence[Any]:
        """The rules as they are given, or numbered afresh from 1 where an edit has copied a number or added a rule.

        The first rule that matches acts, so where the numbers and the file give two orders, neither can be assumed.
        """
        stated = [rule.get("rule_no") for rule in rules if isinstance(rule, dict)]
        numbers = [number for number in stated if isinstance(number, int | float)]
        for earlier, later in pairwise(numbers):
            if later < earlier:
                raise InputError(
                    f"rule_no {later:g} stands after rule_no {earlier:g}, so the order of this policy is in doubt. "
                    "Number its rules in the order of the file, or remove rule_no."
                )
        if not numbers or len(set(numbers)) == len(rules):
            return rules
        return [rule | {"rule_no": number} if isinstance(rule, dict) else rule for number, rule in enumerate(rules, 1)]

    def tables(self, rules: Sequence[RuleDocument]) -> dict[str, pa.Table]:
        return DecisionList(list(map(_list_rule, rules))).tables()

    def documents(self, population: Population) -> list[RuleDocument]:
        attributes = range(population.attributes)
        return [
            {
                "rule_no": rule.rule_no,
                "condition": [_cell_of(rule.tests.get(attribute, (WILDCARD,))) for attribute in attributes],
                **{key: row[key] for key in ("actions", *POLICY_ONLY) if row[key] is not None},
            }
            for rule, row in zip(DecisionList.of(population).rules, population.rules.to_pylist(), strict=True)
        ]

    def measured_digest(self, population: Population) -> str | None:
        """The hash of the tests and actions, in order. A policy without figures has none."""
        rules = DecisionList.of(population).rules
        if all(getattr(rule, name) is None for rule in rules for name in POLICY_FIGURES):
            return None
        what_decides = [
            [
                {attribute: _cell_of(test) for attribute, test in rule.tests.items()},
                rule.act.actions,
                [f"{share:.6g}" for share in rule.act.shares or ()],
            ]
            for rule in rules
        ]
        return hashlib.sha256(json.dumps(what_decides).encode()).hexdigest()[:_DIGEST_LENGTH]
