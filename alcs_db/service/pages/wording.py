"""Rules and perceptions for a reader: in words, and as symbols."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from alcs_db.analysis.list_words import ListWords
from alcs_db.analysis.perceptions import perception_text
from alcs_db.formats.json_form import rule_documents
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.text import quoted, rule_texts
from alcs_db.service.pages.paging import Paging, Reply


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

    def perception(self, symbols: Sequence[str]) -> Reply:
        return {"words": self.words.cells(symbols, "anything"), "symbols": perception_text(symbols)}


def _searchable(rule: Reply, paging: Paging) -> str:
    """A number is looked for among the symbols of the condition alone, or it would find every percentage."""
    if paging.rule_number is not None:
        return str(rule["symbols"][0])
    return "\n".join(text for form in ("words", "symbols") for text in (*rule[form][:2], *rule[form][2]))


def page_of_rules(paging: Paging, rows: Rows, *whose: tuple[Wording, Sequence[int | None]], **equal: Any) -> Reply:
    """Each row gains its `rule`. Every wording comes with a rule number for each row, or None if it is another's."""
    keys = [
        next((side, numbers[at]) for side, (_, numbers) in enumerate(whose) if numbers[at] is not None)
        for at in range(len(rows))
    ]

    def described(wanted: Sequence[Any]) -> list[Reply]:
        found = [
            wording.rules(number for own, number in wanted if own == side) for side, (wording, _) in enumerate(whose)
        ]
        return [found[side][number] for side, number in wanted]

    table = rows.arrow.append_column("position", pa.array(range(len(rows)), pa.int64()))
    if paging.search.strip():
        table = table.append_column(
            "text", pa.array([_searchable(rule, paging) for rule in described(keys)], pa.string())
        )
    page = paging.of(Rows(table), **equal)
    rules = described([keys[row["position"]] for row in page["rows"]])
    names = rows.arrow.column_names
    shown = [
        {name: row[name] for name in names} | {"rule": rule} for row, rule in zip(page["rows"], rules, strict=True)
    ]
    return page | {"columns": names, "rows": shown}
