"""One trial of frozen rules, step by step: which rule fired, what it expected, and what happened."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from alcs_db.analysis.rules.forecasts import Forecaster, RecordedOutcomes, chance_of, outcomes_of, recorded_outcomes
from alcs_db.analysis.runs.evaluation import environment_to_measure_in
from alcs_db.analysis.stored import StoredPopulation
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.environments.environment import Environment
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError, naming
from alcs_db.formats.json_form import rule_documents
from alcs_db.phrasing import counted
from alcs_db.rows import Rows, cell_text
from alcs_db.rules.parameters import check_seed
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.rules.words import Words
from alcs_db.store.base import Store, on_store

if TYPE_CHECKING:  # The engine takes a while to import, so that is left until a trial is played.
    from alcs_db.evaluation.watching import Step

UNEXPECTED, LESS_LIKELY = "unexpected", "less likely"
_STEPS_PER_PERCEPTION_IF_STUCK = 10  # A trial this much longer than the loop that it ends in is called stuck.


@dataclass(frozen=True)
class Verdict:
    """How a decision turned out, as judged at its last step."""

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
        last = self.played[-1]
        reward = math.fsum(step.reward for step in self.played)
        ending = "ended" if last.terminated else "was cut at its limit"
        length = counted(len(self.played), "step")
        if last.decision < len(self.played):
            length += f" in {counted(last.decision, 'decision')}"
        sentences = [f"With seed {self.seed}, the trial {ending} after {length}, and earned {cell_text(reward)}."]

        second_half = {step.perception for step in self.played[len(self.played) // 2 :]}
        goes_round = len(self.played) >= _STEPS_PER_PERCEPTION_IF_STUCK * len(second_half)
        if goes_round and not last.terminated and reward <= 0:
            sentences.append(f"It was stuck: its second half went round {counted(len(second_half), 'perception')}.")
        if surprises := [verdict.surprise for verdict in self.verdicts if verdict]:
            counts = [f"{surprises.count(kind):,} {kind}" for kind in (UNEXPECTED, LESS_LIKELY) if kind in surprises]
            sentences.append(f"Surprises: {', '.join(counts)}." if counts else "There was no surprise.")
        return " ".join(sentences)

    @property
    def steps(self) -> Rows:
        return self.rows()

    def rows(self, words: bool = False) -> Rows:
        """A row for each step. In `words`, an outcome is what changed since its decision."""

        def outcome_text(start: Perception, end: Perception) -> str:
            return self.words.change(start, end) if words else perception_text(end)

        rows = []
        for index, (step, verdict) in enumerate(zip(self.played, self.verdicts, strict=True)):
            decided_at = self.played[index - step.position].perception
            rows.append(
                {
                    "step": index + 1,
                    "decision": step.decision,
                    "cell": step.cell and "{},{}".format(*step.cell),
                    "perception": self.words.cells(step.perception, "") if words else perception_text(step.perception),
                    "rule_no": step.rule_no,
                    "action": step.action,
                    "name": self.words.action(step.action),
                    "expected": verdict and outcome_text(decided_at, verdict.expected),
                    "happened": outcome_text(decided_at, step.next),
                    "probability": verdict and verdict.probability,
                    "surprise": verdict and verdict.surprise,
                    "reward": step.reward,
                }
            )
        table = Rows.of(rows)
        return table if maze_of(self.environment) else Rows(table.arrow.drop_columns("cell"))

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.steps!r}"


def _verdicts(population: Population, played: list["Step"], record: RecordedOutcomes) -> list[Verdict | None]:
    if not population.kind.has_effects:
        return [None] * len(played)
    fired = population.keep(sorted({step.rule_no for step in played if step.rule_no is not None}))
    rules = {rule["rule_no"]: rule for rule in rule_documents(fired)}
    forecaster = Forecaster(population, [step.perception for step in played], record)

    def verdict(index: int, step: "Step") -> Verdict | None:
        rule = rules.get(step.rule_no)
        if rule is None or step.position < len(rule["actions"]) - 1:
            return None
        decided_at = played[index - step.position].perception
        likeliest, highest_chance = outcomes_of(rule, decided_at)[0]
        chance = chance_of(rule, decided_at, step.next)
        predicted = None if step.position else forecaster.chance(decided_at, step.action, step.next)
        probability = chance * rule["quality"] if predicted is None else predicted
        if math.isclose(chance, highest_chance):
            return Verdict(step.next, probability, None)
        return Verdict(likeliest, probability, LESS_LIKELY if chance else UNEXPECTED)

    return [verdict(index, step) for index, step in enumerate(played)]


def _words_in(environment: Environment, rules: Population) -> Words:
    """The words of the environment that is played, with the rules' own names where it has none."""
    names = {name: getattr(environment, name) or getattr(rules, name) for name in ("attribute_names", "action_names")}
    return words_for(replace(rules, environment=environment.spec, attributes=len(environment.alphabets), **names))


def trace_of(stored: StoredPopulation, request: EnvironmentRequest, seed: int, start: str | None) -> Trace:
    """What `trace` gives, for a population that has been looked up."""
    from alcs_db.evaluation.watching import watch

    rules = stored.rules
    with naming(stored.reference):
        environment = environment_to_measure_in(stored.store, stored.run, rules, request)
        if not (environment and environment.playable):
            is_log = environment and environment.spec.log
            problem = "a log has no trials to play" if is_log else "the rules have nowhere to play"
            raise InputError(f"{problem}. Name an environment with --env.")
        rules = translated(rules, environment)
        played = watch(rules, environment, check_seed(seed), start)
    record: RecordedOutcomes = {}
    if rules.kind.has_effects and rules.environment and not environment.spec.difference_from(rules.environment):
        record = recorded_outcomes(rules, list({step.perception for step in played}))
    verdicts = _verdicts(rules, played, record)
    return Trace(stored.reference, seed, played, verdicts, environment, _words_in(environment, rules))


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
        store: The store that holds the population.
        population: RUN or RUN:LABEL. A policy will do.
        seed: The same seed gives the same trial. A Gymnasium environment is reset with it.
        start: In a maze, the cell to begin at, as "ROW,COLUMN".
        environment: The environment to play in. Default: the run's own.
        slip: For a maze, the chance of a random move in place of the chosen one.
        args: More arguments for the environment, such as its secrets.
    """
    stored = StoredPopulation.named(store, population)
    with naming(stored.reference):
        request = EnvironmentRequest.of(environment, slip=slip, args=args)
    return trace_of(stored, request, seed, start)
