"""Two populations side by side."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.rules.rule_comparison import compared_rules
from alcs_db.analysis.runs.evaluation import evaluate, is_measured, on_same_trials, with_play
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.compaction.method import shown_settings
from alcs_db.environments.environment import Environment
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
from alcs_db.store.records import Compaction, RunRecord

logger = logging.getLogger(__name__)

PARTS = ("overview", "parameters", "metrics", "rules", "transitions", "policy")
_METRICS = (*NAMES, *(name for name in PRECISION if name not in RANDOM_PLAY))
_TRANSITIONS = ("known_by", "perception", "action", "name", "next")
_POLICY = ("perception", "choice_a", "choice_b", "rule_a", "rule_b", "value_a", "value_b")
_NAME_ONE = "To compare them in one environment, give it to `alcs compare --env`."
_SETTING_NAMES = {
    "args": "their arguments",
    "grid": "their mazes",
    "log": "their logs",
    "action_mask": "the use of the action mask",
    "live": "being given as an object",
}


@dataclass(frozen=True, repr=False)
class Comparison:
    parameters: Rows  # those that differ
    metrics: Rows
    rules: Rows
    transitions: Rows  # those that only one knows
    policy: Rows  # the perceptions where their first actions differ
    perceptions: int | None  # how many were compared; None without a common environment
    models: bool = True  # false if either is a policy, which knows no transitions
    not_compared: str | None = None  # why transitions and policies were not, as a sentence

    def _metrics_with_errors(self) -> list[tuple[str, str, str]]:
        """A mean's standard error stands beside it, in place of a row of its own."""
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
        rules, known = Counter(self.rules["relation"]), Counter(self.transitions["known_by"])
        rows = [
            *(("parameters", *row.values()) for row in self.parameters),
            *(("metrics", *row) for row in self._metrics_with_errors()),
            ("rules", "in both", rules["in both"], rules["in both"]),
            ("rules", "generalised by the other", rules["in A, generalised in B"], rules["in B, generalised in A"]),
            ("rules", "only in this one", rules["only in A"], rules["only in B"]),
        ]
        if self.perceptions is not None:
            rows += [("transitions", "known only by this one", known["A"], known["B"])] * self.models
            rows.append(("policy", f"differs, of {self.perceptions:,} perceptions", *[len(self.policy)] * 2))
        return Rows.of_tuples([tuple(map(cell_text, row)) for row in rows], ("part", "item", "a", "b"))

    def __repr__(self) -> str:
        return "\n".join(self.overview.aligned())


def _settings(record: RunRecord, row: dict[str, Any], population: Population) -> dict[str, Any]:
    run, entry = record.run, record.populations[row["label"]]
    compactions: list[Compaction] = []  # the first that was made is first
    while isinstance(entry, Compaction):
        compactions.insert(0, entry)
        entry = record.populations[entry.source]
    spec = population.environment.document() if population.environment else {}
    found = {"learner": population.learner, "environment": spec.pop("id", None), **spec, "seed": run.seed}
    found |= {"trials": run.trials if entry.trial is None else entry.trial}
    found["compaction"] = ", then ".join(made.method for made in compactions) or None
    for number, made in enumerate(compactions, 1):
        own = "compaction" + f" {number}" * (number > 1)
        found |= {f"{own}.{name}": value for name, value in shown_settings(made.settings).items()}
    found |= run.schedule.summary() if run.schedule else {}
    parameters = dict(population.parameters)
    if isinstance(made := parameters.pop(POLICY, None), dict):
        parameters = {f"{POLICY}.{name}": value for name, value in made.items()}
    elif run.trials is not None:
        parameters = completed_parameters(population.learner, parameters)
    if isinstance(parameters.get("other"), dict):  # another library's settings, a row each
        parameters |= {f"other.{name}": value for name, value in parameters.pop("other").items()}
    return found | parameters


def _setting_text(value: Any) -> str:
    """Numbers keep their digits, or two that differ could look the same."""
    if isinstance(value, float):
        return number_text(value)
    return exact_text(value) if isinstance(value, list) else cell_text(value)


def _only_one_knows(pair: list[Population], transitions: Transitions) -> Rows:
    triples, seen = transitions.triples, transitions.perceptions
    a, b = (MatchSets.over(population, transitions).known(triples) for population in pair)
    words = words_for(pair[0])
    rows = [
        (side, perception_text(seen[before]), action, words.action(action), perception_text(seen[after]))
        for side, only in (("A", np.setdiff1d(a, b)), ("B", np.setdiff1d(b, a)))
        for before, action, after in triples[only].tolist()
    ]
    return Rows.of_tuples(rows, _TRANSITIONS)


def _disagreements(pair: list[Population], transitions: Transitions) -> Rows:
    seen = [transitions.perceptions[at] for at in transitions.acting]
    rows = [
        (perception_text(perception), a.text, b.text, a.rule, b.rule, a.value, b.value)
        for perception, a, b in zip(seen, *(greedy_choices(population, seen) for population in pair), strict=True)
        if a.chances != b.chances
    ]
    return Rows.of_tuples(rows, _POLICY)


def _difference_in_perceptions(a: EnvironmentSpec, b: EnvironmentSpec) -> str | None:
    """Why one environment gives the two different perceptions. Naming an environment does not mend that."""
    if a.bins != b.bins:
        return "Their bins differ, so a perception of one is no perception of the other."
    if a.split != b.split:
        return "They split the observation into different attributes."
    return None


def _difference_in_worlds(a: EnvironmentSpec | None, b: EnvironmentSpec | None) -> str | None:
    """As a sentence. Slip changes how often a transition occurs, but not what there is to know."""
    if a is None or b is None:
        return None
    first, second = (spec.model_dump(exclude={"slip", "max_steps", "digest"}) for spec in (a, b))
    if a.id != b.id:
        return f"A is of {a.id}, and B of {b.id}. {_NAME_ONE}"
    if difference := _difference_in_perceptions(a, b):
        return difference
    if differing := [_SETTING_NAMES.get(name, name) for name in first if first[name] != second[name]]:
        return f"Their environments differ in {listing(differing)}. {_NAME_ONE}"
    return None


def _common_environment(
    pair: list[Population], environments: list[Environment | None], is_named: bool
) -> tuple[Environment | None, str | None]:
    """The one to compare them in, or else why there is none."""
    if is_named:
        a, b = (environment.spec for environment in environments if environment)
        difference = _difference_in_perceptions(a, b)
    else:
        difference = _difference_in_worlds(pair[0].environment, pair[1].environment)
    if difference:
        return None, difference
    if common := environments[0] or environments[1]:
        return common, None
    if spec := pair[0].environment or pair[1].environment:
        return None, f"{spec.id} cannot be made here."
    return None, f"Neither has an environment. {_NAME_ONE}"


@on_store
def compare(
    store: Store, a: str, b: str, *, environment: Any = None, slip: float | None = None, play: bool = True
) -> Comparison:
    """Two populations side by side.

    Args:
        store: Holds them.
        a: RUN or RUN:LABEL.
        b: The same.
        environment: To compare them in. Default: the one that both have.
        slip: For a maze, the chance of a random move in place of the chosen one.
        play: Measure the play that is not stored.
    """
    rows = [store.one(reference) for reference in (a, b)]
    found_runs = store.read([row["run"] for row in rows], [row["label"] for row in rows])
    records = {record.run.name: record for record in found_runs}
    pair = [records[row["run"]].population(row["label"]) for row in rows]
    if all(pair) and pair[0].attributes != pair[1].attributes:
        raise InputError(f"{a} has {pair[0].attributes} attributes and {b} has {pair[1].attributes}.")
    places = [environment_of(population, environment, slip=slip) for population in pair]
    common, not_compared = _common_environment(pair, places, is_named=environment is not None)

    first, second = (
        _settings(records[row["run"]], row, population) for row, population in zip(rows, pair, strict=True)
    )
    differing = [(name, first.get(name), second.get(name)) for name in first | second]
    parameters = [(name, _setting_text(x), _setting_text(y)) for name, x, y in differing if x != y]
    if pair[0].kind.is_learned != pair[1].kind.is_learned:  # They have none of each other's parameters.
        parameters = [row for row in parameters if row[0] in first and row[0] in second]

    rules = compared_rules(store, pair, [row["population_id"] for row in rows])
    if environment is not None:
        pair = [translated(one, place) if place else one for one, place in zip(pair, places, strict=True)]
    as_stored = environment is None and slip is None
    found = []
    for row, population, place in zip(rows, pair, places, strict=True):
        if as_stored and is_measured(row):
            found.append(with_play(store, [row])[0] if play and place else row)
        elif play and (place or common):
            found.append(evaluate(store, f"{row['run']}:{row['label']}", environment=place or common, trials=None)[0])
        else:
            found.append(measure(population, place or common))
    if play and common:
        references = [f"{row['run']}:{row['label']}" for row in rows]
        found = on_same_trials(store, references, found, None if as_stored else common)
    metrics = [
        (name, *(own.get(name) for own in found))
        for name in _METRICS
        if any(own.get(name) is not None for own in found)
    ]

    transitions = None
    if common:
        transitions = common.transitions or store.transitions(rows[0]["run"]) or store.transitions(rows[1]["run"])
        if not transitions:
            not_compared = f"{common.spec.id} does not list its perceptions, and neither run has a record of steps."
    if not_compared:
        logger.warning("Policies and transitions are not compared. %s", not_compared)
    models = all(population.kind.is_learned for population in pair)
    return Comparison(
        Rows.of_tuples(parameters, ("parameter", "a", "b")),
        Rows.of_tuples(metrics, ("metric", "a", "b")),
        rules,
        _only_one_knows(pair, transitions) if transitions and models else Rows.of([], _TRANSITIONS),
        _disagreements(pair, transitions) if transitions else Rows.of([], _POLICY),
        len(transitions.acting) if transitions else None,
        models,
        not_compared,
    )
