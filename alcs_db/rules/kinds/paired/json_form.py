"""Paired-effector rules in the JSON form."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Required

import pyarrow as pa
from pydantic import Field, with_config

from alcs_db.checking import STRICT_KEYS
from alcs_db.rules.kinds.json_form import JsonForm, RuleDocument
from alcs_db.rules.kinds.json_values import Number
from alcs_db.rules.kinds.learned import LearnedRule, condition_cells, learned_tables
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import BEACS_ONLY, ESTIMATES, NEW_RULE, STATES


@with_config(STRICT_KEYS)
class _Rule(LearnedRule, total=False):
    genotype: Required[str]
    advantage: Number
    baseline: Number
    noise: Annotated[Number, Field(ge=0)]
    actions: Any  # These two are known only so that `problems` can say why they do not belong.
    effects: Any


class PairedForm(JsonForm):
    rule_type = _Rule

    def problems(self, rule: RuleDocument, attributes: int) -> Iterator[str]:
        for key in ("actions", "effects", "mark", *STATES):
            if rule.get(key):
                yield f"{key}: a rule with a genotype has none."

    def tables(self, rules: Sequence[RuleDocument]) -> dict[str, pa.Table]:
        unused: RuleDocument = {"actions": [], "outcome_counts": [], **dict.fromkeys(STATES)}
        return learned_tables([dict.fromkeys(ESTIMATES, 0.0) | rule | unused for rule in rules])

    def documents(self, population: Population) -> list[RuleDocument]:
        rows, conditions = population.rules.to_pylist(), condition_cells(population)
        statistics = [key for key in NEW_RULE if key not in BEACS_ONLY or any(row[key] for row in rows)]
        return [
            {"rule_no": row["rule_no"], "condition": conditions[row["rule_no"]]}
            | {key: row[key] for key in (*statistics, "genotype", *ESTIMATES)}
            for row in rows
        ]
