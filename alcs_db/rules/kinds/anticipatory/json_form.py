"""Anticipatory rules in the JSON form."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, NotRequired, Required

import pyarrow as pa
from pydantic import Discriminator, Field, Tag, with_config
from typing_extensions import TypedDict

from alcs_db.checking import STRICT_KEYS
from alcs_db.rules import limits
from alcs_db.rules.kinds.json_form import JsonForm, RuleDocument, wrong_lengths
from alcs_db.rules.kinds.json_values import Action, Chance, Count, Symbol
from alcs_db.rules.kinds.learned import LearnedRule, condition_cells, learned_tables
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import BEACS_ONLY, NEW_RULE, STATES
from alcs_db.rules.text import WILDCARD

CHANCES_OFF_BY = 0.02  # The chances of a distribution may be this far from adding up to 1.

_EffectCell = Annotated[
    Annotated[Symbol, Tag("<symbol>")] | Annotated[dict[Symbol, Chance], Field(min_length=1), Tag("<chances>")],
    Discriminator(lambda cell: "<chances>" if isinstance(cell, dict) else "<symbol>"),
]


@with_config(STRICT_KEYS)
class _Outcome(TypedDict):
    symbols: list[_EffectCell]
    count: NotRequired[Annotated[Count, Field(ge=1)]]


@with_config(STRICT_KEYS)
class _Rule(LearnedRule, total=False):
    actions: Required[Annotated[list[Action], Field(min_length=1, max_length=limits.MAX_SEQUENCE)]]
    effects: Required[Annotated[list[_Outcome], Field(min_length=1, max_length=limits.MAX_OUTCOMES)]]


def _effect_rows(rule: RuleDocument) -> Iterator[tuple[int, int, int, str, float | None]]:
    for outcome, effect in enumerate(rule["effects"]):
        for attribute, cell in enumerate(effect["symbols"]):
            if isinstance(cell, dict):
                yield from ((rule["rule_no"], outcome, attribute, symbol, chance) for symbol, chance in cell.items())
            elif cell != WILDCARD:
                yield rule["rule_no"], outcome, attribute, cell, None


def _mark_rows(rule: RuleDocument) -> Iterator[tuple[int, int, str]]:
    for attribute, symbols in enumerate(rule.get("mark") or ()):
        yield from ((rule["rule_no"], attribute, symbol) for symbol in set(symbols))


def _tuples(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*table.to_pydict().values(), strict=True)


class AnticipatoryForm(JsonForm):
    rule_type = _Rule
    inner_keys = tuple(_Outcome.__annotations__)

    def problems(self, rule: RuleDocument, attributes: int) -> Iterator[str]:
        effects = [outcome["symbols"] for outcome in rule["effects"]]
        for effect in effects:
            yield from wrong_lengths({"effects": effect}, attributes)
        yield from wrong_lengths({name: rule.get(name) for name in ("mark", *STATES)}, attributes)

        distributions = [cell for effect in effects for cell in effect if isinstance(cell, dict)]
        if distributions and len(effects) > 1:
            yield "effects: a rule has several outcomes or distributions, not both."
        if len(effects) > 1 and len({tuple(effect) for effect in effects}) < len(effects):
            yield "effects: the same outcome stands twice."
        for distribution in distributions:
            if abs(sum(distribution.values()) - 1) > CHANCES_OFF_BY:
                yield f"effects: probabilities add up to {sum(distribution.values()):.4g}, not 1."

        groups_of_symbols = {"effects": distributions, "mark": rule.get("mark") or []}
        groups_of_symbols |= {name: [rule.get(name) or []] for name in STATES}
        for name, groups in groups_of_symbols.items():
            if any(WILDCARD in symbols for symbols in groups):
                yield f"{name}: {WILDCARD} is the wildcard and cannot stand here as a symbol."

    def tables(self, rules: Sequence[RuleDocument]) -> dict[str, pa.Table]:
        effects = [row for rule in rules for row in _effect_rows(rule)]
        marks = [row for rule in rules for row in _mark_rows(rule)]
        counted = [rule | {"outcome_counts": [effect.get("count", 1) for effect in rule["effects"]]} for rule in rules]
        return learned_tables(counted, effects, marks)

    def documents(self, population: Population) -> list[RuleDocument]:
        width, rows, conditions = population.attributes, population.rules.to_pylist(), condition_cells(population)
        is_beacs = population.acting_learner() == "beacs" or any(row[key] for row in rows for key in BEACS_ONLY)
        statistics = [key for key in (*NEW_RULE, *STATES) if is_beacs or key not in BEACS_ONLY]
        rules: dict[int, RuleDocument] = {}
        for row in rows:
            effects: list[dict[str, Any]] = [{"symbols": [WILDCARD] * width} for _ in row["outcome_counts"]]
            if is_beacs or row["outcome_counts"] != [1]:
                for effect, count in zip(effects, row["outcome_counts"], strict=True):
                    effect["count"] = count
            rules[row["rule_no"]] = {
                "rule_no": row["rule_no"],
                "condition": conditions[row["rule_no"]],
                "actions": row["actions"],
                "effects": effects,
                "mark": None,
                **{key: row[key] for key in statistics},
            }
        for rule_no, outcome, attribute, symbol, chance in _tuples(population.effects):
            cells = rules[rule_no]["effects"][outcome]["symbols"]
            if chance is None:
                cells[attribute] = symbol
            else:
                cells[attribute] = ({} if cells[attribute] == WILDCARD else cells[attribute]) | {symbol: chance}
        for rule_no, attribute, symbol in _tuples(population.marks):
            rules[rule_no]["mark"] = rules[rule_no]["mark"] or [[] for _ in range(width)]
            rules[rule_no]["mark"][attribute].append(symbol)
        return list(rules.values())
