"""A population as a model: what it expects each action to lead to."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from alcs_db.formats.json_form import rule_documents
from alcs_db.learners.reading import NO_RULE, Reading
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD
from alcs_db.rules.transitions import Perception

_MOST_COMBINATIONS = 256  # of a rule's distributions; the likeliest are kept


@dataclass(frozen=True)
class Forecast:
    action: int
    perception: Perception
    probability: float  # as the rule has it
    rule: int
    quality: float
    reliable: bool

    @property
    def unexplained(self) -> float:
        """A reliable rule is believed. Any other is right about as often as its quality says."""
        return 0.0 if self.reliable else 1 - self.quality

    @property
    def chance(self) -> float:
        return self.probability * (1.0 if self.reliable else self.quality)


def _effects(rule: Mapping[str, Any], perception: Perception) -> Iterator[tuple[float, list[dict[str, float]]]]:
    """Each effect's share, and the chances that it gives the symbols of each attribute."""
    total = sum(effect.get("count", 1) for effect in rule["effects"])
    for effect in rule["effects"]:
        cells = zip(perception, effect["symbols"], strict=True)
        options = [cell if isinstance(cell, dict) else {now if cell == WILDCARD else cell: 1.0} for now, cell in cells]
        yield effect.get("count", 1) / total, options


def chance_of(rule: Mapping[str, Any], perception: Perception, following: Perception) -> float:
    """The probability that a rule in the JSON form gives to one outcome."""
    return sum(
        share * math.prod(options.get(symbol, 0) for options, symbol in zip(cells, following, strict=True))
        for share, cells in _effects(rule, perception)
    )


def outcomes_of(rule: Mapping[str, Any], perception: Perception) -> list[tuple[Perception, float]]:
    """With their probabilities, the likeliest first."""
    found: dict[Perception, float] = {}
    for share, cells in _effects(rule, perception):
        partial: list[tuple[Perception, float]] = [((), share)]
        for options in cells:
            longer = [((*start, symbol), p * chance) for start, p in partial for symbol, chance in options.items()]
            partial = sorted(longer, key=lambda entry: -entry[1])[:_MOST_COMBINATIONS]
        for following, chance in partial:
            found[following] = found.get(following, 0) + chance
    return sorted(found.items(), key=lambda entry: -entry[1])


class Forecaster:
    """Each action's forecast comes from the rule that EP error reads."""

    def __init__(self, population: Population, first: Sequence[Perception]) -> None:
        self.reading = Reading(population, first, population.action_span)
        self._numbers = population.column("rule_no")
        self._documents: dict[int, dict[str, Any]] = {}

    def at(self, perception: Perception) -> Iterator[Forecast]:
        """At one of the first perceptions, or at any that the rules expect to follow from them."""
        reading = self.reading.elsewhere([perception])
        predictors = {action: at for action, at in enumerate(reading.predictors()[0].tolist()) if at != NO_RULE}
        if new := sorted(set(predictors.values()) - self._documents.keys()):
            self._documents |= zip(new, rule_documents(reading.population.keep(self._numbers[new])), strict=True)
        for action, at in predictors.items():
            rule = self._documents[at]
            for following, chance in outcomes_of(rule, perception):
                yield Forecast(action, following, chance, rule["rule_no"], rule["quality"], bool(reading.reliable[at]))
