"""Rules and perceptions for a reader: in words, and as symbols."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from alcs_db.analysis.words.decision_lists import ListWords
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.formats.json_form import rule_documents
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.text import quoted, rule_texts
from alcs_db.service.pages.paging import Reply


def _cell(cell: str | Mapping[str, float]) -> str:
    if isinstance(cell, str):
        return quoted(cell)
    likeliest = sorted(cell.items(), key=lambda entry: -entry[1])
    return "{" + ",".join(f"{quoted(symbol)}:{chance:.2f}" for symbol, chance in likeliest) + "}"


def _effects(effects: Sequence[Mapping[str, Any]], spaced: bool) -> list[str]:
    return [
        (" " * spaced).join(map(_cell, effect["symbols"])) + f":{effect.get('count')}" * (len(effects) > 1)
        for effect in sorted(effects, key=lambda effect: -effect.get("count", 1))
    ]


class Wording:
    def __init__(self, population: Population) -> None:
        self.population, self.words = population, ListWords(population)

    def rule(self, rule: Mapping[str, Any], condition: str) -> Reply:
        """From the JSON form, and its condition as text. Either way, the likeliest outcome is first."""
        actions = rule.get("genotype") or " ".join(map(str, rule["actions"]))
        symbols = condition, actions, _effects(rule.get("effects", ()), " " in condition)
        return {"words": self.words.parts(rule), "symbols": symbols}

    def rules(self, numbers: Iterable[int | None]) -> dict[int, Reply]:
        chosen, words = self.population.keep(sorted({one for one in numbers if one is not None})), self.words
        texts = {name: column.to_pylist() for name, column in rule_texts(chosen).items()}
        if not chosen.is_policy:
            return {
                rule["rule_no"]: self.rule(rule, condition) | {"mark": mark}
                for rule, condition, mark in zip(rule_documents(chosen), texts["condition"], texts["mark"], strict=True)
            }
        otherwise = "no earlier rule matches" if len(self.population) > 1 else "anywhere"
        return {
            rule.rule_no: {
                "words": (words.condition(rule) or otherwise, words.doing(words.choice(rule)), []),
                "symbols": (condition, actions, []),
            }
            for rule, condition, actions in zip(
                DecisionList.of(chosen).rules, texts["condition"], texts["actions"], strict=True
            )
        }

    @cached_property
    def every_rule(self) -> dict[int, Reply]:
        return self.rules(self.population.column("rule_no").tolist())

    def perception(self, symbols: Sequence[str]) -> Reply:
        return {"words": self.words.cells(symbols, "anything"), "symbols": perception_text(symbols)}
