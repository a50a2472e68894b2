"""A population as a model: what it expects each action to lead to."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from alcs_db.formats.json_form import rule_documents
from alcs_db.rules.matching import NO_RULE, MatchSets
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD
from alcs_db.rules.transitions import Perception

_MOST_COMBINATIONS = 256  # of a rule's distributions; the likeliest are kept

RecordedOutcomes = Mapping[
    tuple[Perception, int], Counter[Perception]
]  # what followed each perception and action, how often


@dataclass(frozen=True)
class Forecast:
    """One outcome of an action."""

    action: int
    perception: Perception
    probability: float  # as the rule has it, which is 0 for an outcome that only the record knows
    rule: int
    quality: float
    reliable: bool
    steps: int  # on record that had this outcome
    tries: int  # on record of this action here

    @property
    def chance(self) -> float:
        """The record's share, with the rule counted as one more step. A rule is right as often as its quality says."""
        return (self.steps + self.probability * self.quality) / (self.tries + 1)

    @property
    def unexplained(self) -> float:
        """The chance of an outcome that neither the rule nor the record knows."""
        return (1 - self.quality) / (self.tries + 1)


def recorded_outcomes(population: Population, perceptions: Sequence[Perception] | None = None) -> RecordedOutcomes:
    record: dict[tuple[Perception, int], Counter[Perception]] = defaultdict(Counter)
    for row in population.recorded_steps(perceptions):
        record[tuple(row["perception"]), row["action"]][tuple(row["next_perception"])] += row["count"]
    return dict(record)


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
    """Each action's forecast comes from the rule that EP error reads, and from the `record` where that has steps."""

    def __init__(
        self, population: Population, first: Sequence[Perception], record: RecordedOutcomes | None = None
    ) -> None:
        self.match_sets, self._record = MatchSets(population, first, population.action_span), record or {}
        self._numbers = population.column("rule_no")
        self._documents: dict[int, dict[str, Any]] = {}

    def _predictors(self, perception: Perception) -> dict[int, int]:
        """For each action that has one, the position of the rule that predicts."""
        match_sets = self.match_sets.elsewhere([perception])
        predictors = {action: at for action, at in enumerate(match_sets.predictors()[0].tolist()) if at != NO_RULE}
        if new := sorted(set(predictors.values()) - self._documents.keys()):
            self._documents |= zip(new, rule_documents(match_sets.population.keep(self._numbers[new])), strict=True)
        return predictors

    def _forecast(self, perception: Perception, action: int, at: int, following: Perception) -> Forecast:
        rule, met = self._documents[at], self._record.get((perception, action), Counter())
        by_rule = chance_of(rule, perception, following), rule["rule_no"], rule["quality"]
        return Forecast(action, following, *by_rule, bool(self.match_sets.reliable[at]), met[following], met.total())

    def at(self, perception: Perception) -> Iterator[Forecast]:
        """Action by action, the likeliest first. The perception is one of the first, or one that the rules expect."""
        for action, at in self._predictors(perception).items():
            expected = [following for following, _ in outcomes_of(self._documents[at], perception)]
            outcomes = dict.fromkeys([*expected, *sorted(self._record.get((perception, action), ()))])
            forecasts = (self._forecast(perception, action, at, following) for following in outcomes)
            yield from sorted(forecasts, key=lambda forecast: -forecast.chance)

    def chance(self, perception: Perception, action: int, following: Perception) -> float | None:
        """That of one outcome, as `at` gives it. It is None where no rule predicts the action."""
        at = self._predictors(perception).get(action)
        return None if at is None else self._forecast(perception, action, at, following).chance
