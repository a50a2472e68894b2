"""A policy's rules in the JSON form."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Required

from pydantic import Discriminator, Field, Tag, TypeAdapter, with_config
from typing_extensions import TypedDict

from alcs_db.checking import STRICT_KEYS
from alcs_db.errors import InputError
from alcs_db.formats.json_values import Action, Chance, Number, RuleNumber, Symbol
from alcs_db.rules import limits
from alcs_db.rules.decision_list import POLICY, Act, DecisionList, ListRule, Range, Test
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import POLICY_FIGURES, POLICY_ONLY
from alcs_db.rules.text import WILDCARD

logger = logging.getLogger(__name__)

_Ends = with_config(STRICT_KEYS)(TypedDict("_Ends", {"from": Symbol, "to": Symbol}))  # type: ignore[operator]
_Cell = Annotated[
    Annotated[Symbol, Tag("<symbol>")]
    | Annotated[list[Symbol], Field(min_length=1), Tag("<set>")]
    | Annotated[_Ends, Tag("<range>")],  # type: ignore[valid-type]
    Discriminator(lambda cell: {dict: "<range>", list: "<set>"}.get(type(cell), "<symbol>")),
]


@with_config(STRICT_KEYS)
class _ListRule(TypedDict, total=False):
    condition: Required[Annotated[list[_Cell], Field(min_length=1, max_length=limits.MAX_ATTRIBUTES)]]
    actions: Required[Annotated[list[Action], Field(min_length=1, max_length=limits.MAX_ACTIONS)]]
    rule_no: RuleNumber
    shares: list[Chance] | None
    usage: Chance | None
    loss: Number | None
    support: Annotated[int, Field(ge=0, le=limits.MAX_COUNT)] | None


LIST_RULE = TypeAdapter(_ListRule)
LIST_RULE_KEYS = (*_ListRule.__annotations__, "from", "to")


def _test(cell: Any) -> Test:
    return Range(cell["from"], cell["to"]) if isinstance(cell, dict) else (cell,) if isinstance(cell, str) else (*cell,)


def numbered(rules: Sequence[Any]) -> Sequence[Any]:
    """The rules as they are given, or numbered afresh from 1 where an edit has copied a number or added a rule.

    The first rule that matches acts, so where the numbers and the file give two orders, neither can be assumed.
    """
    numbers = [rule.get("rule_no") if isinstance(rule, dict) else None for rule in rules]
    given = [number for number in numbers if isinstance(number, int | float)]
    for earlier, later in pairwise(given):
        if later < earlier:
            raise InputError(
                f"rule_no {later:g} stands after rule_no {earlier:g}, so the order of this policy is in doubt. "
                "Number its rules in the order of the file, or remove rule_no."
            )
    if not given or len(set(given)) == len(rules):
        return rules
    return [rule | {"rule_no": number} if isinstance(rule, dict) else rule for number, rule in enumerate(rules, 1)]


def list_from(rules: Sequence[Mapping[str, Any]]) -> DecisionList:
    return DecisionList(
        [
            ListRule(
                rule["rule_no"],
                {at: _test(cell) for at, cell in enumerate(rule["condition"]) if cell != WILDCARD},
                Act(tuple(rule["actions"]), tuple(rule.get("shares") or ()) or None),
                *map(rule.get, POLICY_FIGURES),
            )
            for rule in rules
        ]
    )


def _cell(test: Test) -> Any:
    return {"from": test.first, "to": test.last} if isinstance(test, Range) else list(test) if test[1:] else test[0]


def measured_digest(policy: Population) -> str | None:
    """Of what its figures were measured for: its tests and actions, in order. None if it has none."""
    rules = DecisionList.of(policy).rules
    if all(getattr(rule, name) is None for rule in rules for name in POLICY_FIGURES):
        return None
    decisive = [
        [
            {at: _cell(test) for at, test in rule.tests.items()},
            rule.act.actions,
            [f"{p:.6g}" for p in rule.act.shares or ()],
        ]
        for rule in rules
    ]
    return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()[:16]


def without_figures(policy: Population) -> Population:
    """For rules that may have changed since they were measured. The record of how they were chosen goes too."""
    if measured_digest(policy) is None:
        return policy
    logger.warning(
        "usage, loss and support are left out, since they are not known to be those of the policy as it stands."
    )
    rules = DecisionList([replace(rule, usage=None, loss=None, support=None) for rule in DecisionList.of(policy).rules])
    parameters = {name: value for name, value in policy.parameters.items() if name != POLICY}
    return replace(policy, **rules.tables(), parameters=parameters)


def list_documents(policy: Population) -> list[dict[str, Any]]:
    return [
        {
            "rule_no": rule.rule_no,
            "condition": [_cell(rule.tests.get(at, (WILDCARD,))) for at in range(policy.attributes)],
            **{key: row[key] for key in ("actions", *POLICY_ONLY) if row[key] is not None},
        }
        for rule, row in zip(DecisionList.of(policy).rules, policy.rules.to_pylist(), strict=True)
    ]
