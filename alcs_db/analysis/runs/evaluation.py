"""The metrics of stored populations."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from alcs_db.analysis.runs.expectation import NO_ESTIMATE, expectation
from alcs_db.analysis.stored import Row, StoredPopulation
from alcs_db.environments.environment import Environment
from alcs_db.environments.objects import object_of
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.environments.recorded import environment_of, in_place_of
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError, naming
from alcs_db.evaluation.assessing import assess, random_play
from alcs_db.evaluation.belonging import point_out_other_bins, point_out_other_maze
from alcs_db.evaluation.budget import EXPLOIT_TRIALS, ROUNDS, Budget, default_budget
from alcs_db.metrics.names import ESTIMATED, FROZEN, NAMES, OF_LOGS_AND_POLICIES, PRECISION, RANDOM, Metrics
from alcs_db.rows import Rows
from alcs_db.rules.parameters import check_seed
from alcs_db.rules.population import Population
from alcs_db.rules.rule_tables import conforming
from alcs_db.rules.transitions import TRANSITIONS
from alcs_db.store.base import Store, name_list, on_store
from alcs_db.store.records import Run, RunRecord, metric_rows, reference_of
from alcs_db.store.scripts import script

logger = logging.getLogger(__name__)


def _row(stored: StoredPopulation, metrics: Metrics, why_no_estimate: str | None) -> dict[str, Any]:
    return {"population": stored.reference, **metrics, NO_ESTIMATE: why_no_estimate}


def _metric_table(rows: Sequence[dict[str, Any]]) -> Rows:
    """The rows with their metrics in the usual order. Those of logs and policies stand only if some row has them."""
    unused = {name for name in OF_LOGS_AND_POLICIES if all(row[name] is None for row in rows)}
    names = ["population", *NAMES, *RANDOM, *PRECISION]
    if any(row.get(NO_ESTIMATE) for row in rows):
        unused -= set(ESTIMATED)
        names.append(NO_ESTIMATE)
    names = [name for name in names if name not in unused]
    return Rows.of([{name: row.get(name) for name in names} for row in rows], names)


def recorded_transitions(store: Store, run: str, held_out: bool = False) -> pa.Table:
    """The TRANSITIONS that a run learned from, or else those that it `held_out`.

    They are in one order whatever the store, so that a seed repeats a policy.
    """
    rows = store.sql(script("analysis/recorded_transitions"), {"run": run, "held_out": held_out})
    return conforming(rows.arrow, TRANSITIONS)


def with_held_out(store: Store, run: str, environment: Environment | None) -> Environment | None:
    """The environment, with the steps that the run held out if it is the record of a log."""
    if environment and environment.spec.log and not environment.dynamics.log:
        return environment.with_held_out(recorded_transitions(store, run, held_out=True))
    return environment


def environment_to_measure_in(
    store: Store, run: Run, population: Population, request: EnvironmentRequest
) -> Environment | None:
    """The environment that is asked for, or else the run's own, which this process may hold as an object."""
    if request.source is None:
        request = replace(request, source=object_of(run.uuid))
    return with_held_out(store, run.name, environment_of(population, request))


def environment_of_run(
    store: Store, run: Run, population: Population, given: Any = None, args: Mapping[str, Any] | None = None
) -> Environment | None:
    """The environment that the run was trained in, if it can be had. One that is `given` must be the same."""
    recorded = population.environment
    request = EnvironmentRequest.of(given, args=args)
    if given is not None:
        if recorded is None:
            raise InputError("the run has no environment. Give it one with `alcs set-env`.")
        request = replace(request, source=in_place_of(recorded, request))
        if difference := request.source.spec.difference_from(recorded):
            raise InputError(f"that is not the run's environment: {difference}.")
    return environment_to_measure_in(store, run, population, request)


@dataclass
class Evaluation:
    """Measures populations as `evaluate` was asked to. Those of one run share one measurement of random play."""

    store: Store
    request: EnvironmentRequest = field(default_factory=lambda: EnvironmentRequest.of(None))
    trials: int | None = None
    seed: int | None = None
    is_for_saving: bool = False
    _random_play: dict[tuple[str, Budget], Metrics] = field(default_factory=dict)  # by run and budget

    def _rules_in(self, environment: Environment | None, stored: Population) -> Population:
        """The rules in the terms of the environment, with a warning or an error if they do not belong there."""
        point_out_other_bins(stored, environment)
        rules = translated(stored, environment) if environment else stored
        if stored.environment is None:
            point_out_other_maze(rules, environment)
        if self.is_for_saving and environment:
            is_their_own = stored.environment and not environment.spec.difference_from(stored.environment)
            if not is_their_own:
                raise InputError("only metrics from a run's own environment can be saved with it.")
        return rules

    def measure(self, stored: StoredPopulation) -> tuple[Metrics, str | None]:
        """The metrics of one population, and for a log's policy that gets no estimate, the reason."""
        run = stored.record.run
        if self.request.source is None and stored.rules.environment is None:
            logger.warning(
                "%s has no environment. For the other metrics, give one with `alcs set-env`.", stored.reference
            )
        environment = environment_to_measure_in(self.store, run, stored.rules, self.request)
        with naming(stored.reference):
            rules = self._rules_in(environment, stored.rules)
            # Translation gives the rules another record only where it has put their attributes in another order.
            can_compare_with_training = not rules.kind.is_learned and rules.environment is stored.rules.environment
            met_in_training = set(self.store.perceptions(run.name) if can_compare_with_training else ())
            seed = (run.seed or 0) if self.seed is None else check_seed(self.seed)
            budget = default_budget(rules, environment, seed) if self.trials is None else Budget(self.trials)
            if (run.name, budget) not in self._random_play:
                self._random_play[run.name, budget] = random_play(rules.acting_learner(), environment, seed, budget)
            metrics = assess(rules, environment, seed, budget, met_in_training) | self._random_play[run.name, budget]
            if not (rules.kind.is_ordered and environment and environment.spec.log):
                return metrics, None
            expected, why_no_estimate = expectation(rules, environment, recorded_transitions(self.store, run.name))
            return metrics | expected, why_no_estimate

    def row_for(self, stored: StoredPopulation) -> dict[str, Any]:
        """The row that `evaluate` gives for one population."""
        [row] = _metric_table([_row(stored, *self.measure(stored))])
        return row

    def table_for(self, sources: Sequence[Row]) -> Rows:
        """A row of metrics for each of these rows of the `populations` view."""
        rows: dict[str, dict[str, Any]] = {reference_of(source): {} for source in sources}
        for batch in StoredPopulation.stream(self.store, sources):
            records = []
            for stored in batch:
                metrics, why_no_estimate = self.measure(stored)
                rows[stored.reference] = _row(stored, metrics, why_no_estimate)
                records.append(RunRecord(stored.run, metrics=metric_rows(metrics, label=stored.label)))
            if self.is_for_saving:
                self.store.write(records, create=False)
        return _metric_table(list(rows.values()))


@on_store
def evaluate(
    store: Store,
    populations: str | Sequence[str],
    *,
    environment: Any = None,
    slip: float | None = None,
    args: Mapping[str, Any] | None = None,
    trials: int | None = EXPLOIT_TRIALS,
    seed: int | None = None,
    save: bool = False,
) -> Rows:
    """A row of metrics for each population. The stored rules are left alone.

    Args:
        store: The store that holds the populations.
        populations: The populations, each as RUN, RUN:LABEL or a group.
        environment: The environment to measure in. Default: each population's own.
        slip: For a maze, the chance of a random move in place of the chosen one.
        args: More arguments for the environment, such as its secrets.
        trials: The trials in a round of play. 0 skips play, and None plays as many as training does.
        seed: The seed of play. Default: the run's.
        save: Keep the figures in the store.
    """
    if trials is not None and trials < 0:
        raise InputError(f"The number of trials cannot be negative: {trials}.")
    evaluation = Evaluation(store, EnvironmentRequest.of(environment, slip=slip, args=args), trials, seed, save)
    return evaluation.table_for(store.resolve(name_list(populations)))


def is_measured(row: Row) -> bool:
    """Whether a population has stored metrics. A policy has no count of reliable rules, but has a specificity."""
    return row["reliable"] is not None or row["specificity"] is not None


def lacks_figures(row: Row) -> bool:
    """Whether a population has no stored metrics, or has an environment but no figures of play."""
    return not is_measured(row) or bool(row["environment"] and row[FROZEN.steps] is None)


def with_gaps_filled(row: Row, measured: Mapping[str, Any]) -> Row:
    """The row, with the `measured` figures wherever it has none."""
    return row | {name: value for name, value in measured.items() if row.get(name) is None}


def with_play(store: Store, rows: Sequence[Row]) -> list[Row]:
    """Rows of the `populations` view, with whatever the store lacks measured now."""
    lacking = [row for row in rows if lacks_figures(row)]
    measured = {row["population"]: row for row in Evaluation(store).table_for(lacking)} if lacking else {}
    return [with_gaps_filled(row, measured.get(reference_of(row), {})) for row in rows]


def level_trials(
    populations: Sequence[StoredPopulation], figures: Sequence[dict[str, Any]], environment: Environment | None = None
) -> list[dict[str, Any]]:
    """The `figures` of the populations, measured again unless they come from the same trials of the same task.

    Trials follow from a run's seed. The first population's trials are played, as many as the fewest that any had.
    They are played in the given `environment`, or else in each population's own.
    """
    if any(row.get(FROZEN.steps) is None for row in figures):
        return list(figures)
    seeds = [stored.run.seed or 0 for stored in populations]
    counts = [row.get(FROZEN.trials) for row in figures]
    is_one_task = len({row["measured_in"] for row in figures if row.get("measured_in")}) <= 1
    if is_one_task and len(set(counts)) == len(set(seeds)) == 1:
        return list(figures)
    fewest = min(filter(None, counts), default=ROUNDS * EXPLOIT_TRIALS)
    per_round = max(1, fewest // ROUNDS)
    levelled = []
    for stored, row, seed, count in zip(populations, figures, seeds, counts, strict=True):
        if is_one_task and seed == seeds[0] and count == ROUNDS * per_round:
            levelled.append(row)
        else:
            evaluation = Evaluation(stored.store, EnvironmentRequest.of(environment), per_round, seeds[0])
            levelled.append(row | evaluation.row_for(stored))
    return levelled


def stored_metrics(store: Store, populations: Sequence[str]) -> Rows:
    """What `evaluate` would give, as training or `save` left it."""
    return _metric_table([row | {"population": reference_of(row)} for row in store.resolve(populations)])
