"""What anticipatory and paired-effector rules share, since the engine learns and plays both."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, Required

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, StrictBool
from typing_extensions import TypedDict

from alcs_db.rules import limits
from alcs_db.rules.decision_list import Act
from alcs_db.rules.kinds.base import RuleKind
from alcs_db.rules.kinds.json_form import RuleDocument
from alcs_db.rules.kinds.json_values import Chance, Count, Number, RuleNumber, Symbol
from alcs_db.rules.matching import MatchSets
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import NEW_RULE, SCHEMAS, in_order
from alcs_db.rules.text import WILDCARD
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words


class LearnedRule(TypedDict, total=False):
    """The keys that every learned rule can have in the JSON form."""

    condition: Required[Annotated[list[Symbol], Field(min_length=1, max_length=limits.MAX_ATTRIBUTES)]]
    rule_no: RuleNumber
    quality: Chance
    reward: Number
    immediate_reward: Number
    numerosity: Annotated[Count, Field(ge=1, le=2**31)]
    experience: Count
    t_alp: Count
    t_ga: Count
    t_av: Number
    enhanceable: StrictBool
    reward_b: Number
    t_bseq: Count
    mark: list[list[Symbol]] | None
    aliased_state: list[Symbol] | None
    pai_state: list[Symbol] | None


def learned_tables(
    rules: Sequence[RuleDocument], effects: Sequence[tuple[Any, ...]] = (), marks: Sequence[tuple[Any, ...]] = ()
) -> dict[str, pa.Table]:
    """The four tables, from rules in the JSON form and the rows of their effects and marks."""
    conditions = [
        (rule["rule_no"], attribute, symbol, None)
        for rule in rules
        for attribute, symbol in enumerate(rule["condition"])
        if symbol != WILDCARD
    ]
    tables = {"rules": pa.Table.from_pylist([NEW_RULE | rule for rule in rules], SCHEMAS["rules"])}
    for name, rows in (("conditions", conditions), ("effects", effects), ("marks", marks)):
        columns = list(zip(*rows, strict=True)) or [()] * len(SCHEMAS[name])
        tables[name] = in_order(pa.table([list(column) for column in columns], schema=SCHEMAS[name]))
    return tables


def condition_cells(population: Population) -> dict[int, list[str]]:
    """Each rule's condition as a symbol or the wildcard for every attribute, by the rule's number."""
    cells = {rule_no: [WILDCARD] * population.attributes for rule_no in population.column("rule_no").tolist()}
    columns = population.conditions.select(["rule_no", "attribute", "symbol"]).to_pydict().values()
    for rule_no, attribute, symbol in zip(*columns, strict=True):
        cells[rule_no][attribute] = symbol
    return cells


class LearnedRules(RuleKind):
    is_learned = True

    def deciding(self, perceptions: Sequence[Perception]) -> list[int]:
        return list(MatchSets(self.population, perceptions, self.action_span).greedy().tolist())

    def reliable(self) -> NDArray[np.bool_]:
        return self.population.column("quality") > self.population.settings.theta_r

    def sortable_table(self, words: Words) -> pa.Table:
        return self.table().append_column("fitness", pa.array(self.fitness()))

    def for_reading(self, rows: pa.Table, words: Words, in_words: bool, sort: str) -> pa.Table:
        numbers = rows["rule_no"].to_numpy()
        shown = self.population.keep(numbers).kind
        row_order = np.searchsorted(np.sort(numbers), numbers)
        figure_names = shown.figures().column_names[1:]
        if in_words:
            sentences = pa.array(shown.sentences(words), pa.string()).take(row_order)
            return rows.select(["rule_no", *figure_names]).append_column("rule", sentences)
        return self.in_symbols(rows, shown.acts(row_order.tolist()), figure_names, words, sort)

    @abstractmethod
    def in_symbols(
        self, rows: pa.Table, acts: Sequence[Act], figure_names: Sequence[str], words: Words, sort: str
    ) -> pa.Table:
        """The columns that `alcs show` prints of these `rows` unless it is asked for words. Each row has an act."""
