"""One trial of frozen rules, step by step: which rule fired, what it expected, and what happened."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from alcs_db.analysis.rules.forecasts import Forecaster, RecordedOutcomes, chance_of, outcomes_of, recorded_outcomes
from alcs_db.analysis.runs.evaluation import environment_to_measure_in
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.environment import Environment
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError, naming
from alcs_db.formats.json_form import rule_documents
from alcs_db.rows import Rows, cell_text
from alcs_db.rules.parameters import check_seed
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words
from alcs_db.store.base import Store, on_store

if TYPE_CHECKING:  # it imports Numba, which takes a second
    from alcs_db.evaluation.watching import Step

UNEXPECTED, LESS_LIKELY = "unexpected", "less likely"
_COLUMNS = ("step", "decision", "cell", "perception", "rule_no", "action", "name")
_OUTCOME = ("expected", "happened", "probability", "surprise", "reward")


@dataclass(frozen=True)
class Verdict:
    """On a decision, at its last step."""

    expected: Perception  # the likeliest outcome of the rule that fired
    probability: float  # of what happened, as `predict` gives it. For a sequence, it is the rule's own.
    surprise: str | None


@dataclass(frozen=True, repr=False)
class Trace:
    reference: str
    seed: int
    played: list["Step"]
    verdicts: list[Verdict | None]  # for each step. Only a rule with effects, run to its end, has one.
    environment: Environment
    words: Words

    @property
    def summary(self) -> str:
        def some(count: int, noun: str) -> str:
            return f"{count:,} {noun}{'s' * (count != 1)}"

        last, reward = self.played[-1], math.fsum(step.reward for step in self.played)
        ending = "ended" if last.terminated else "was cut at its limit"
        said = f"With seed {self.seed}, the trial {ending} after {some(len(self.played), 'step')}"
        said += f" in {some(last.decision, 'decision')}" * (last.decision < len(self.played))
        said += f", and earned {cell_text(reward)}."
        late = {step.perception for step in self.played[len(self.played) // 2 :]}
        if not last.terminated and reward <= 0 and len(self.played) >= 10 * len(late):
            said += f" It was stuck: its second half went round {some(len(late), 'perception')}."
        if surprises := [verdict.surprise for verdict in self.verdicts if verdict]:
            counts = [f"{surprises.count(kind):,} {kind}" for kind in (UNEXPECTED, LESS_LIKELY) if kind in surprises]
            said += f" Surprises: {', '.join(counts)}." if counts else " There was no surprise."
        return said

    @property
    def steps(self) -> Rows:
        return self.rows()

    def rows(self, words: bool = False) -> Rows:
        """A row for each step. In `words`, an outcome is what changed since its decision."""

        def outcome(start: Perception, end: Perception) -> str:
            return self.words.change(start, end) if words else perception_text(end)

        rows = []
        for number, (step, verdict) in enumerate(zip(self.played, self.verdicts, strict=True), 1):
            start, cell = self.played[number - 1 - step.position].perception, step.cell and "{},{}".format(*step.cell)
            seen = self.words.cells(step.perception, "") if words else perception_text(step.perception)
            doing = (number, step.decision, cell, seen, step.rule_no, step.action, self.words.action(step.action))
            judged = (verdict.probability, verdict.surprise) if verdict else (None, None)
            expected = verdict and outcome(start, verdict.expected)
            rows.append((*doing, expected, outcome(start, step.next), *judged, step.reward))
        shown = [name for name in _COLUMNS if name != "cell" or maze_of(self.environment)]
        return Rows.of_tuples(rows, (*_COLUMNS, *_OUTCOME)).select(*shown, *_OUTCOME)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.steps!r}"


def _verdicts(population: Population, played: list["Step"], record: RecordedOutcomes) -> list[Verdict | None]:
    fired = population.keep(sorted({step.rule_no for step in played if step.rule_no is not None}))
    rules = {rule["rule_no"]: rule for rule in rule_documents(fired) if "effects" in rule}
    if not rules:
        return [None] * len(played)
    forecaster = Forecaster(population, [step.perception for step in played], record)

    def verdict(at: int, step: "Step") -> Verdict | None:
        if step.rule_no not in rules or step.position < len(rules[step.rule_no]["actions"]) - 1:
            return None
        rule, start = rules[step.rule_no], played[at - step.position].perception
        (likeliest, highest), chance = outcomes_of(rule, start)[0], chance_of(rule, start, step.next)
        predicted = None if step.position else forecaster.chance(start, step.action, step.next)
        probability = chance * rule["quality"] if predicted is None else predicted
        if math.isclose(chance, highest):
            return Verdict(step.next, probability, None)
        return Verdict(likeliest, probability, LESS_LIKELY if chance else UNEXPECTED)

    return [verdict(at, step) for at, step in enumerate(played)]


@on_store
def trace(
    store: Store,
    population: str,
    *,
    seed: int = 0,
    start: str | None = None,
    environment: Any = None,
    slip: float | None = None,
    args: Mapping[str, Any] | None = None,
) -> Trace:
    """Play one trial with the rules frozen. Its `steps` have a row each, and `rows(words=True)` reads them out.

    Args:
        store: Holds them.
        population: RUN or RUN:LABEL. A policy will do.
        seed: The same one gives the same trial. A Gymnasium environment is reset with it.
        start: In a maze, the cell to begin at, as "ROW,COLUMN".
        environment: To play in. Default: the run's own.
        slip: For a maze, the chance of a random move in place of the chosen one.
        args: More arguments for the environment, such as its secrets.
    """
    from alcs_db.evaluation.watching import watch

    row = store.one(population)
    rules = store.population(reference := f"{row['run']}:{row['label']}")
    with naming(reference):
        request = EnvironmentRequest.of(environment, slip=slip, args=args)
        place = environment_to_measure_in(store, store.run(row["run"]), rules, request)
        if not (place and place.playable):
            lack = "a log has no trials to play" if place and place.spec.log else "the rules have nowhere to play"
            raise InputError(f"{lack}. Name an environment with --env.")
        rules = translated(rules, place)
        played = watch(rules, place, check_seed(seed), start)
    at_home = rules.environment and not place.spec.difference_from(rules.environment)
    record = recorded_outcomes(rules, list({step.perception for step in played})) if at_home else {}
    names = {name: getattr(place, name) or getattr(rules, name) for name in ("attribute_names", "action_names")}
    words = words_for(replace(rules, environment=place.spec, attributes=len(place.alphabets), **names))
    return Trace(reference, seed, played, _verdicts(rules, played, record), place, words)
