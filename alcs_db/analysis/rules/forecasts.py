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

_MOST_COMBINATIONS = 256  # A rule with distributions on many attributes has more outcomes; the likeliest are kept.

# For each perception and action, how often each perception followed.
RecordedOutcomes = Mapping[tuple[Perception, int], Counter[Perception]]


@dataclass(frozen=True)
class Forecast:
    """One outcome of an action."""

    action: int
    perception: Perception
    probability: float  # as the rule has it, which is 0 for an outcome that only the record knows
    rule: int
    quality: float
    reliable: bool
    steps: int  # the steps on record that had this outcome
    tries: int  # the steps on record that took this action here

    @property
    def chance(self) -> float:
        """The record's share, with the rule counted as one more step. A rule is right as often as its quality says."""
        return (self.steps + self.probability * self.quality) / (self.tries + 1)

    @property
    def unexplained(self) -> float:
        """The chance of an outcome that neither the rule nor the record knows."""
        return (1 - self.quality) / (self.tries + 1)


def recorded_outcomes(population: Population, perceptions: Sequence[Perception] | None = None) -> RecordedOutcomes:
    """The outcomes that the population's run met from these `perceptions`, or from any."""
    record: dict[tuple[Perception, int], Counter[Perception]] = defaultdict(Counter)
    for row in population.recorded_steps(perceptions):
        record[tuple(row["perception"]), row["action"]][tuple(row["next_perception"])] += row["count"]
    return dict(record)


def _effects(rule: Mapping[str, Any], perception: Perception) -> Iterator[tuple[float, list[dict[str, float]]]]:
    """Each effect's share, and for each attribute the chances that the effect gives to its symbols."""
    total = sum(effect.get("count", 1) for effect in rule["effects"])
    for effect in rule["effects"]:
        distributions = [
            cell if isinstance(cell, dict) else {present if cell == WILDCARD else cell: 1.0}
            for present, cell in zip(perception, effect["symbols"], strict=True)
        ]
        yield effect.get("count", 1) / total, distributions


def chance_of(rule: Mapping[str, Any], perception: Perception, outcome: Perception) -> float:
    """The probability that a rule in the JSON form gives to one outcome."""
    return sum(
        share * math.prod(chances.get(symbol, 0) for chances, symbol in zip(distributions, outcome, strict=True))
        for share, distributions in _effects(rule, perception)
    )


def outcomes_of(rule: Mapping[str, Any], perception: Perception) -> list[tuple[Perception, float]]:
    """The outcomes that a rule in the JSON form expects, with their probabilities, the likeliest first."""
    probabilities: dict[Perception, float] = {}
    for share, distributions in _effects(rule, perception):
        outcomes: list[tuple[Perception, float]] = [((), share)]  # These grow by one attribute at a time.
        for chances in distributions:
            longer = [
                ((*beginning, symbol), chance_so_far * chance)
                for beginning, chance_so_far in outcomes
                for symbol, chance in chances.items()
            ]
            outcomes = sorted(longer, key=lambda entry: -entry[1])[:_MOST_COMBINATIONS]
        for outcome, chance in outcomes:
            probabilities[outcome] = probabilities.get(outcome, 0) + chance
    return sorted(probabilities.items(), key=lambda entry: -entry[1])


class Forecaster:
    """Forecasts for each action, from the rule that EP error reads and from the `record` where that has steps.

    It can be asked about the `starts`, and about any perception that the rules expect to follow.
    """

    def __init__(
        self, population: Population, starts: Sequence[Perception], record: RecordedOutcomes | None = None
    ) -> None:
        self.match_sets = MatchSets(population, starts, population.action_span)
        self._record = record or {}
        self._numbers = population.column("rule_no")
        self._documents: dict[int, dict[str, Any]] = {}  # the JSON form of the rules used so far, by position

    def _predictors(self, perception: Perception) -> dict[int, int]:
        """For each action that has one, the position of the rule that predicts."""
        match_sets = self.match_sets.elsewhere([perception])
        positions = match_sets.predictors()[0].tolist()
        predictors = {action: position for action, position in enumerate(positions) if position != NO_RULE}
        if new := sorted(set(predictors.values()) - self._documents.keys()):
            self._documents |= zip(new, rule_documents(match_sets.population.keep(self._numbers[new])), strict=True)
        return predictors

    def _forecast(self, perception: Perception, action: int, position: int, outcome: Perception) -> Forecast:
        rule = self._documents[position]
        recorded = self._record.get((perception, action), Counter())
        return Forecast(
            action=action,
            perception=outcome,
            probability=chance_of(rule, perception, outcome),
            rule=rule["rule_no"],
            quality=rule["quality"],
            reliable=bool(self.match_sets.reliable[position]),
            steps=recorded[outcome],
            tries=recorded.total(),
        )

    def at(self, perception: Perception) -> Iterator[Forecast]:
        """The forecasts at a perception, action by action, with each action's likeliest outcome first."""
        for action, position in self._predictors(perception).items():
            expected = [outcome for outcome, _ in outcomes_of(self._documents[position], perception)]
            outcomes = dict.fromkeys([*expected, *sorted(self._record.get((perception, action), ()))])
            forecasts = (self._forecast(perception, action, position, outcome) for outcome in outcomes)
            yield from sorted(forecasts, key=lambda forecast: -forecast.chance)

    def chance(self, perception: Perception, action: int, outcome: Perception) -> float | None:
        """The chance of one outcome, as `at` gives it. It is None where no rule predicts the action."""
        position = self._predictors(perception).get(action)
        return None if position is None else self._forecast(perception, action, position, outcome).chance
