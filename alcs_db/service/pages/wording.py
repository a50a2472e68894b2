"""Rules and perceptions for a reader: in words, and as symbols."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.formats.json_form import rule_documents
from alcs_db.rules.population import Population
from alcs_db.rules.text import quoted, rule_texts
from alcs_db.service.pages.paging import Reply


def _cell_text(cell: str | Mapping[str, float]) -> str:
    if isinstance(cell, str):
        return quoted(cell)
    likeliest = sorted(cell.items(), key=lambda entry: -entry[1])
    return "{" + ",".join(f"{quoted(symbol)}:{chance:.2f}" for symbol, chance in likeliest) + "}"


def _effect_texts(effects: Sequence[Mapping[str, Any]], separator: str) -> list[str]:
    """Each outcome in symbols, the likeliest first. Where there are several, each has its count."""
    texts = []
    for effect in sorted(effects, key=lambda effect: -effect.get("count", 1)):
        text = separator.join(map(_cell_text, effect["symbols"]))
        texts.append(f"{text}:{effect['count']}" if len(effects) > 1 else text)
    return texts


class Wording:
    """The rules and perceptions of one population, each in `words` and in `symbols`."""

    def __init__(self, population: Population) -> None:
        self.population = population
        self.words = words_for(population)

    def described(self, rules: Population) -> list[Reply]:
        """For each of these `rules`, its condition, action and outcomes in both forms, and its mark."""
        kind = rules.kind
        # Each kind's first two text columns state the condition and what the rule does.
        conditions, actions, *_ = (texts.to_pylist() for texts in kind.texts().values())
        marks = rule_texts(rules)["mark"].to_pylist()
        otherwise = "no earlier rule matches" if len(self.population) > 1 else "anywhere"
        descriptions = []
        for phrases, document, condition, action, mark in zip(
            kind.phrases(self.words), rule_documents(rules), conditions, actions, marks, strict=True
        ):
            effects = _effect_texts(document.get("effects", ()), separator=" " if " " in condition else "")
            words = phrases._replace(condition=phrases.condition or otherwise)
            descriptions.append({"words": words, "symbols": (condition, action, effects), "mark": mark})
        return descriptions

    def rules(self, numbers: Iterable[int | None]) -> dict[int, Reply]:
        """The rules with these numbers, described."""
        chosen = self.population.keep(sorted({number for number in numbers if number is not None}))
        return dict(zip(chosen.column("rule_no").tolist(), self.described(chosen), strict=True))

    @cached_property
    def every_rule(self) -> dict[int, Reply]:
        return self.rules(self.population.column("rule_no").tolist())

    def perception(self, symbols: Sequence[str]) -> Reply:
        return {"words": self.words.cells(symbols, "anything"), "symbols": perception_text(symbols)}
