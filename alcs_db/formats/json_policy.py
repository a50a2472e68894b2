"""A policy's rules in the JSON form."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Required

from pydantic import Discriminator, Field, Tag, TypeAdapter, with_config
from typing_extensions import TypedDict

from alcs_db.checking import STRICT_KEYS
from alcs_db.formats.json_values import Action, Chance, Number, RuleNumber, Symbol
from alcs_db.rules import limits
from alcs_db.rules.decision_list import Act, DecisionList, ListRule, Range, Test
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import POLICY_ONLY
from alcs_db.rules.text import WILDCARD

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


LIST_RULE = TypeAdapter(_ListRule)
LIST_RULE_KEYS = (*_ListRule.__annotations__, "from", "to")


def _test(cell: Any) -> Test:
    return Range(cell["from"], cell["to"]) if isinstance(cell, dict) else (cell,) if isinstance(cell, str) else (*cell,)


def list_from(rules: Sequence[Mapping[str, Any]]) -> DecisionList:
    return DecisionList(
        [
            ListRule(
                rule["rule_no"],
                {at: _test(cell) for at, cell in enumerate(rule["condition"]) if cell != WILDCARD},
                Act(tuple(rule["actions"]), tuple(rule.get("shares") or ()) or None),
                rule.get("usage"),
                rule.get("loss"),
            )
            for rule in rules
        ]
    )


def _cell(test: Test) -> Any:
    return {"from": test.first, "to": test.last} if isinstance(test, Range) else list(test) if test[1:] else test[0]


def list_documents(policy: Population) -> list[dict[str, Any]]:
    return [
        {
            "rule_no": rule.rule_no,
            "condition": [_cell(rule.tests.get(at, (WILDCARD,))) for at in range(policy.attributes)],
            **{key: row[key] for key in ("actions", *POLICY_ONLY) if row[key] is not None},
        }
        for rule, row in zip(DecisionList.of(policy).rules, policy.rules.to_pylist(), strict=True)
    ]
