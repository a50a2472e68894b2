"""What a population expects at one perception, and what it would do."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from alcs_db.analysis.rules.choices import Choice, greedy_choices
from alcs_db.analysis.rules.forecasts import Forecaster, recorded_outcomes
from alcs_db.analysis.rules.listing import list_rules
from alcs_db.analysis.words.perceptions import Typed, perception_text, read_perceptions
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.recorded import environment_of
from alcs_db.rows import Rows
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception

_COLUMNS = ("action", "name", "greedy", "probability", "next", "rule", "quality", "change", "steps")
_NEGLIGIBLE = 0.005  # A chance below this rounds to 0%, so it gets no row where nothing explains it.


@dataclass(frozen=True, repr=False)
class Prediction:
    perception: Perception
    choice: Choice
    outcomes: Rows  # of each action, the greedy one first; for rules without effects, each action's probability
    rules: Rows  # those that match, in the order that they are preferred
    masked: bool = False  # in play, an action mask can rule the choice out

    @property
    def summary(self) -> str:
        reason = "no matching rule can be chosen" if self.choice.rule is None else f"rule {self.choice.rule}"
        if self.masked:
            reason += ", if the mask allows it"
        return f"At {perception_text(self.perception)} the greedy choice is {self.choice.text} ({reason})."

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.outcomes!r}"


def _outcomes(population: Population, perception: Perception, choice: Choice) -> Rows:
    words = words_for(population)
    if not population.kind.has_effects:
        chances = [(action, words.action(action), chance, choice.rule) for action, chance in choice.chances.items()]
        return Rows.of_tuples(chances, ("action", "name", "probability", "rule"))
    rows: list[dict[str, Any]] = []
    forecaster = Forecaster(population, [perception], recorded_outcomes(population, [perception]))
    for action, group in groupby(forecaster.at(perception), lambda forecast: forecast.action):
        forecasts = list(group)  # They all come from one rule.
        shared = dict.fromkeys(_COLUMNS) | {
            "action": action,
            "name": words.action(action),
            "greedy": action in choice.chances,
            "rule": forecasts[0].rule,
            "quality": forecasts[0].quality,
        }
        for forecast in forecasts:
            change = words.change(perception, forecast.perception)
            if not forecast.probability:
                change += " (the rule does not expect this)"
            outcome = {"probability": forecast.chance, "next": perception_text(forecast.perception), "change": change}
            rows.append(shared | outcome | {"steps": forecast.steps if forecast.tries else None})
        if forecasts[0].unexplained >= _NEGLIGIBLE:
            rows.append(shared | {"probability": forecasts[0].unexplained, "change": "unexplained by this rule"})
    return Rows.of(sorted(rows, key=lambda row: not row["greedy"]), _COLUMNS)


def matching_rules(population: Population, perception: Perception) -> list[int]:
    """The numbers of the rules that match a perception."""
    _, positions = population.kind.matches([perception])
    return list(population.column("rule_no")[positions].tolist())


def prediction_at(population: Population, perception: Perception) -> Prediction:
    """What `predict` gives, for a perception that is in symbols already."""
    [choice] = greedy_choices(population, [perception])
    match_set = population.keep(matching_rules(population, perception))
    outcomes = _outcomes(population, perception, choice)
    return Prediction(perception, choice, outcomes, list_rules(match_set), population.masked)


def predict(population: Population, perception: Typed) -> Prediction:
    """The greedy choice at a perception, each action's outcomes, and the matching rules.

    Args:
        population: The rules. If they come from `store.population`, the chances follow their run's record.
        perception: Its symbols, or values that the run's bins cut, in order or by name; a raw observation, or a
            log's row; or a maze's "ROW,COLUMN".
    """
    return prediction_at(population, read_perceptions(perception, population, environment_of(population))[0])
