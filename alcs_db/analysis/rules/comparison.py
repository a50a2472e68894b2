"""Two populations side by side: their settings, metrics and rules, and what they know and choose."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.rules.rule_comparison import compared_rules
from alcs_db.analysis.runs.evaluation import Evaluation, is_measured, lacks_figures, level_trials, with_gaps_filled
from alcs_db.analysis.stored import StoredPopulation
from alcs_db.analysis.words.perceptions import acting_perceptions, perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.compaction.method import shown_settings
from alcs_db.environments.environment import Environment
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.environments.recorded import environment_of
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError
from alcs_db.exact import exact_text, number_text
from alcs_db.metrics.measuring import measure
from alcs_db.metrics.names import ERROR_OF, NAMES, PRECISION, RANDOM_PLAY
from alcs_db.phrasing import listing
from alcs_db.rows import Rows, cell_text, with_error
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.environment_spec import EnvironmentSpec
from alcs_db.rules.matching import MatchSets
from alcs_db.rules.parameters import completed_parameters
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Transitions
from alcs_db.store.base import Store, on_store
from alcs_db.store.records import Compaction

logger = logging.getLogger(__name__)

PARTS = ("overview", "parameters", "metrics", "rules", "transitions", "policy")
_METRICS = (*NAMES, *(name for name in PRECISION if name not in RANDOM_PLAY))
_TRANSITION_COLUMNS = ("known_by", "perception", "action", "name", "next")
_POLICY_COLUMNS = ("perception", "choice_a", "choice_b", "rule_a", "rule_b", "value_a", "value_b")
_ADVICE_TO_NAME_ONE = "To compare them in one environment, give it to `alcs compare --env`."
_SETTING_NAMES = {
    "args": "their arguments",
    "grid": "their mazes",
    "log": "their logs",
    "action_mask": "the use of the action mask",
    "live": "being given as an object",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    parameters: Rows  # the settings that differ
    metrics: Rows
    rules: Rows
    transitions: Rows  # the transitions that only one population knows
    policy: Rows  # the perceptions where their first actions differ
    perceptions: int | None  # how many were compared; None without a common environment
    models: bool = True  # false if either is a policy, which knows no transitions
    not_compared: str | None = None  # a sentence that says why transitions and policies were not compared

    def _metrics_with_errors(self) -> list[tuple[str, str, str]]:
        """The metrics as text, with a mean's standard error beside it and not in a row of its own."""
        values = {row["metric"]: (row["a"], row["b"]) for row in self.metrics}
        rows = []
        for name, (a, b) in values.items():
            if name not in ERROR_OF.values():
                error_a, error_b = values.get(ERROR_OF.get(name), (None, None))
                rows.append((name, with_error(a, error_a), with_error(b, error_b)))
        return rows

    @property
    def overview(self) -> Rows:
        """Every part in one table, with counts in place of the long ones."""
        rules = Counter(self.rules["relation"])
        rows = [
            *(("parameters", *row.values()) for row in self.parameters),
            *(("metrics", *row) for row in self._metrics_with_errors()),
            ("rules", "in both", rules["in both"], rules["in both"]),
            ("rules", "generalised by the other", rules["in A, generalised in B"], rules["in B, generalised in A"]),
            ("rules", "only in this one", rules["only in A"], rules["only in B"]),
        ]
        if self.perceptions is not None:
            if self.models:
                known_by = Counter(self.transitions["known_by"])
                rows.append(("transitions", "known only by this one", known_by["A"], known_by["B"]))
            rows.append(("policy", f"differs, of {self.perceptions:,} perceptions", len(self.policy), len(self.policy)))
        return Rows.of_tuples([tuple(map(cell_text, row)) for row in rows], ("part", "item", "a", "b"))

    def __repr__(self) -> str:
        return "\n".join(self.overview.aligned())


def _parameters(stored: StoredPopulation) -> dict[str, Any]:
    """The parameters of a learner or of a policy, with an entry for each one that is nested."""
    parameters = dict(stored.rules.parameters)
    policy_record = parameters.pop(POLICY, None)
    if isinstance(policy_record, dict):
        parameters = {f"{POLICY}.{name}": value for name, value in policy_record.items()}
    elif stored.run.trials is not None:
        parameters = completed_parameters(stored.rules.learner, parameters)
    if isinstance(parameters.get("other"), dict):  # These are another library's settings.
        parameters |= {f"other.{name}": value for name, value in parameters.pop("other").items()}
    return parameters


def _settings(stored: StoredPopulation) -> dict[str, Any]:
    """Everything that went into a population: its learner, environment, trials, compactions and parameters."""
    run, rules = stored.run, stored.rules
    compactions: list[Compaction] = []  # in the order in which they were made
    entry = stored.record.populations[stored.label]
    while isinstance(entry, Compaction):
        compactions.insert(0, entry)
        entry = stored.record.populations[entry.source]
    spec = rules.environment.document() if rules.environment else {}
    settings = {"learner": rules.learner, "environment": spec.pop("id", None), **spec, "seed": run.seed}
    settings["trials"] = run.trials if entry.trial is None else entry.trial
    settings["compaction"] = ", then ".join(compaction.method for compaction in compactions) or None
    for number, compaction in enumerate(compactions, 1):
        prefix = "compaction" if number == 1 else f"compaction {number}"
        settings |= {f"{prefix}.{name}": value for name, value in shown_settings(compaction.settings).items()}
    if run.schedule:
        settings |= run.schedule.summary()
    return settings | _parameters(stored)


def _setting_text(value: Any) -> str:
    """A setting as text. Numbers keep all their digits, or two that differ could look the same."""
    if isinstance(value, float):
        return number_text(value)
    return exact_text(value) if isinstance(value, list) else cell_text(value)


def _differing_settings(a: StoredPopulation, b: StoredPopulation) -> Rows:
    of_a, of_b = _settings(a), _settings(b)
    names = [name for name in of_a | of_b if of_a.get(name) != of_b.get(name)]
    if a.kind.is_learned != b.kind.is_learned:  # A policy and learned rules have none of each other's parameters.
        names = [name for name in names if name in of_a and name in of_b]
    rows = [(name, _setting_text(of_a.get(name)), _setting_text(of_b.get(name))) for name in names]
    return Rows.of_tuples(rows, ("parameter", "a", "b"))


def _known_by_only_one(pair: Sequence[Population], transitions: Transitions) -> Rows:
    triples, perceptions = transitions.triples, transitions.perceptions
    known_by_a, known_by_b = (MatchSets.over(population, transitions).known(triples) for population in pair)
    words = words_for(pair[0])
    only_in = {"A": np.setdiff1d(known_by_a, known_by_b), "B": np.setdiff1d(known_by_b, known_by_a)}
    rows = [
        (side, perception_text(perceptions[before]), action, words.action(action), perception_text(perceptions[after]))
        for side, positions in only_in.items()
        for before, action, after in triples[positions].tolist()
    ]
    return Rows.of_tuples(rows, _TRANSITION_COLUMNS)


def _differing_choices(pair: Sequence[Population], transitions: Transitions) -> Rows:
    perceptions = acting_perceptions(transitions)
    choices_a, choices_b = (greedy_choices(population, perceptions) for population in pair)
    rows = [
        (perception_text(perception), a.text, b.text, a.rule, b.rule, a.value, b.value)
        for perception, a, b in zip(perceptions, choices_a, choices_b, strict=True)
        if a.chances != b.chances
    ]
    return Rows.of_tuples(rows, _POLICY_COLUMNS)


def _difference_in_perceptions(a: EnvironmentSpec, b: EnvironmentSpec) -> str | None:
    """Why the same observation gives A and B different perceptions. Naming an environment does not mend that."""
    if a.bins != b.bins:
        return "Their bins differ, so a perception of one is no perception of the other."
    if a.split != b.split:
        return "They split the observation into different attributes."
    return None


def _difference_in_environments(a: EnvironmentSpec | None, b: EnvironmentSpec | None) -> str | None:
    """A sentence on how two environments differ. Slip is left out, since it does not change what there is to know."""
    if a is None or b is None:
        return None
    if a.id != b.id:
        return f"A is of {a.id}, and B of {b.id}. {_ADVICE_TO_NAME_ONE}"
    if difference := _difference_in_perceptions(a, b):
        return difference
    of_a, of_b = (spec.model_dump(exclude={"slip", "max_steps", "digest"}) for spec in (a, b))
    if differing := [_SETTING_NAMES.get(name, name) for name in of_a if of_a[name] != of_b[name]]:
        return f"Their environments differ in {listing(differing)}. {_ADVICE_TO_NAME_ONE}"
    return None


def _common_environment(
    pair: Sequence[Population], environments: Sequence[Environment | None], is_named: bool
) -> tuple[Environment | None, str | None]:
    """The environment in which to compare two populations, or else the reason that there is none."""
    if is_named:
        a, b = (environment.spec for environment in environments if environment)
        difference = _difference_in_perceptions(a, b)
    else:
        difference = _difference_in_environments(pair[0].environment, pair[1].environment)
    if difference:
        return None, difference
    if common := environments[0] or environments[1]:
        return common, None
    if spec := pair[0].environment or pair[1].environment:
        return None, f"{spec.id} cannot be made here."
    return None, f"Neither has an environment. {_ADVICE_TO_NAME_ONE}"


def _figures(
    stored: StoredPopulation, rules: Population, environment: Environment | None, play: bool
) -> dict[str, Any]:
    """The metrics of a population, measured now. `rules` are its rules in the terms of that environment."""
    if play and environment:
        return Evaluation(stored.store, EnvironmentRequest.of(environment)).row_for(stored)
    return measure(rules, environment)


def _stored_figures(stored: StoredPopulation, play: bool) -> dict[str, Any]:
    """The metrics that the store has. With `play`, any that it lacks are measured now."""
    if play and lacks_figures(stored.row):
        return with_gaps_filled(stored.row, Evaluation(stored.store).row_for(stored))
    return stored.row


def _metric_table(of_a: dict[str, Any], of_b: dict[str, Any]) -> Rows:
    rows = [(name, of_a.get(name), of_b.get(name)) for name in _METRICS]
    return Rows.of_tuples([row for row in rows if row[1:] != (None, None)], ("metric", "a", "b"))


def _transitions_in(environment: Environment, sides: Sequence[StoredPopulation]) -> Transitions | None:
    """The environment's own transitions, or else those that the first run with a record met."""
    transitions = environment.transitions
    for run_name in dict.fromkeys(side.run_name for side in sides):
        transitions = transitions or sides[0].store.transitions(run_name)
    return transitions


def compare_stored(
    a: StoredPopulation, b: StoredPopulation, *, environment: Any = None, slip: float | None = None, play: bool = True
) -> Comparison:
    """What `compare` gives, for two populations that have been looked up and have the same attributes."""
    sides, pair = [a, b], [a.rules, b.rules]
    is_named = environment is not None
    environments = [environment_of(rules, environment, slip=slip) for rules in pair]
    common, not_compared = _common_environment(pair, environments, is_named)
    settings, rule_table = _differing_settings(a, b), compared_rules(a, b)

    is_as_stored = not is_named and slip is None
    figures = []
    for number, (side, side_environment) in enumerate(zip(sides, environments, strict=True)):
        if is_named and side_environment:
            pair[number] = translated(side.rules, side_environment)
        if is_as_stored and is_measured(side.row):
            figures.append(_stored_figures(side, play and side_environment is not None))
        else:
            figures.append(_figures(side, pair[number], side_environment or common, play))
    if play and common:
        figures = level_trials(sides, figures, None if is_as_stored else common)

    transitions = _transitions_in(common, sides) if common else None
    if common and not transitions:
        not_compared = f"{common.spec.id} does not list its perceptions, and neither run has a record of steps."
    if not_compared:
        logger.warning("Policies and transitions are not compared. %s", not_compared)
    are_models = a.kind.is_learned and b.kind.is_learned
    knowledge, choices = Rows.of([], _TRANSITION_COLUMNS), Rows.of([], _POLICY_COLUMNS)
    if transitions:
        choices = _differing_choices(pair, transitions)
        if are_models:
            knowledge = _known_by_only_one(pair, transitions)
    return Comparison(
        parameters=settings,
        metrics=_metric_table(*figures),
        rules=rule_table,
        transitions=knowledge,
        policy=choices,
        perceptions=len(transitions.acting) if transitions else None,
        models=are_models,
        not_compared=not_compared,
    )


@on_store
def compare(
    store: Store, a: str, b: str, *, environment: Any = None, slip: float | None = None, play: bool = True
) -> Comparison:
    """Two populations side by side.

    Args:
        store: The store that holds both.
        a: The first population, as RUN or RUN:LABEL.
        b: The second population.
        environment: The environment to compare them in. Default: the one that both have.
        slip: For a maze, the chance of a random move in place of the chosen one.
        play: Measure the play that is not stored.
    """
    first, second = StoredPopulation.each_named(store, [a, b])
    StoredPopulation.read_together([first, second])
    if first.rules and second.rules and first.rules.attributes != second.rules.attributes:
        raise InputError(f"{a} has {first.rules.attributes} attributes and {b} has {second.rules.attributes}.")
    return compare_stored(first, second, environment=environment, slip=slip, play=play)
