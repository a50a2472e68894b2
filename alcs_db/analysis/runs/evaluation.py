"""The metrics of stored populations."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from alcs_db.analysis.runs.expectation import NO_ESTIMATE, expectation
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
from alcs_db.store.base import Store, listed, on_store
from alcs_db.store.records import Run, RunRecord, metric_rows, split_reference

logger = logging.getLogger(__name__)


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
    query = """
        SELECT transition.* EXCLUDE (run_id) FROM transition JOIN run USING (run_id)
        WHERE name = ? AND (held_out IS true) = ? ORDER BY perception, action, next_perception
    """
    return conforming(store.sql(query, [run, held_out]).arrow, TRANSITIONS)


def with_held_out(store: Store, run: str, place: Environment | None) -> Environment | None:
    """The record of a log gains the steps that the run held out. Any other environment is left as it is."""
    if place and place.spec.log and not place.dynamics.log:
        return place.with_held_out(recorded_transitions(store, run, held_out=True))
    return place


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
    recorded, request = population.environment, EnvironmentRequest.of(given, args=args)
    if given is not None:
        if recorded is None:
            raise InputError("the run has no environment. Give it one with `alcs set-env`.")
        request = replace(request, source=in_place_of(recorded, request))
        if difference := request.source.spec.difference_from(recorded):
            raise InputError(f"that is not the run's environment: {difference}.")
    return environment_to_measure_in(store, run, population, request)


@dataclass
class _Evaluation:
    """What `evaluate` was asked for, and the random play that it has measured so far."""

    store: Store
    request: EnvironmentRequest
    trials: int | None
    seed: int | None
    save: bool
    _random_play: dict[tuple[str, Budget], Metrics] = field(default_factory=dict)  # by run and budget

    def measure(self, run: Run, label: str, stored: Population) -> tuple[Metrics, str | None]:
        """The metrics of one population, and for a log's policy that gets no estimate, the reason."""
        if self.request.source is None and stored.environment is None:
            logger.warning(
                "%s:%s has no environment. For the other metrics, give one with `alcs set-env`.", run.name, label
            )
        environment = environment_to_measure_in(self.store, run, stored, self.request)
        with naming(f"{run.name}:{label}"):
            point_out_other_bins(stored, environment)
            population = translated(stored, environment) if environment else stored
            if stored.environment is None:
                point_out_other_maze(population, environment)
            if (
                self.save
                and environment
                and (not stored.environment or environment.spec.difference_from(stored.environment))
            ):
                raise InputError("only metrics from a run's own environment can be saved with it.")

            # Translation gives the rules another record only where it has put their attributes in another order.
            can_compare_with_training = not population.kind.is_learned and population.environment is stored.environment
            met = set(self.store.perceptions(run.name) if can_compare_with_training else ())
            seed = (run.seed or 0) if self.seed is None else check_seed(self.seed)
            budget = default_budget(population, environment, seed) if self.trials is None else Budget(self.trials)
            if (run.name, budget) not in self._random_play:
                self._random_play[run.name, budget] = random_play(
                    population.acting_learner(), environment, seed, budget
                )
            metrics = assess(population, environment, seed, budget, met) | self._random_play[run.name, budget]
            if not (population.kind.is_ordered and environment and environment.spec.log):
                return metrics, None
            expected, why_no_estimate = expectation(population, environment, recorded_transitions(self.store, run.name))
            return metrics | expected, why_no_estimate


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
        store: Holds them.
        populations: Each RUN, RUN:LABEL or group.
        environment: To measure in. Default: each one's own.
        slip: For a maze, the chance of a random move in place of the chosen one.
        args: More arguments for the environment, such as its secrets.
        trials: In a round of play. 0 skips play, and None plays as many as training does.
        seed: Default: the run's.
        save: Keep the figures in the store.
    """
    if trials is not None and trials < 0:
        raise InputError(f"The number of trials cannot be negative: {trials}.")
    evaluation = _Evaluation(store, EnvironmentRequest.of(environment, slip=slip, args=args), trials, seed, save)
    sources = store.resolve(listed(populations))
    rows: dict[tuple[str, str], dict[str, Any]] = {(source["run"], source["label"]): {} for source in sources}
    for records in store.stream([run for run, _ in rows], sorted({label for _, label in rows})):
        measured = []
        for record in records:
            run = record.run
            for label in record.populations:
                if (run.name, label) in rows:
                    metrics, why_no_estimate = evaluation.measure(run, label, record.population(label))
                    rows[run.name, label] = {
                        "population": f"{run.name}:{label}",
                        **metrics,
                        NO_ESTIMATE: why_no_estimate,
                    }
                    measured.append(RunRecord(run, metrics=metric_rows(metrics, label=label)))
        if save:
            store.write(measured, create=False)
    return _metric_table(list(rows.values()))


def is_measured(row: Mapping[str, Any]) -> bool:
    """Of a row of `populations`. A policy has no count of reliable rules, but always has a specificity."""
    return row["reliable"] is not None or row["specificity"] is not None


def with_play(store: Store, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Rows of the `populations` view, with whatever the store lacks measured now."""
    lacking = {
        f"{row['run']}:{row['label']}": row
        for row in rows
        if not is_measured(row) or (row["frozen_steps"] is None and row["environment"])
    }
    fresh = {row["population"]: row for row in evaluate(store, list(lacking), trials=None)} if lacking else {}
    return [
        row
        | {
            name: value
            for name, value in fresh.get(f"{row['run']}:{row['label']}", {}).items()
            if row.get(name) is None
        }
        for row in rows
    ]


def on_same_trials(
    store: Store, references: Sequence[str], figures: Sequence[dict[str, Any]], environment: Environment | None = None
) -> list[dict[str, Any]]:
    """The `figures` of populations in their own `environment` or a given one, measured again if their trials differ,
    or if they were measured in different versions of it.

    Trials follow from a run's seed. The first population's are played, as many as the fewest.
    """
    seeds = [store.run(split_reference(reference)[0]).seed or 0 for reference in references]
    counts = [own.get(FROZEN.trials) for own in figures]
    is_alike = len(set(counts)) == len(set(seeds)) == 1
    is_one_task = len({own["measured_in"] for own in figures if own.get("measured_in")}) <= 1
    if (is_alike and is_one_task) or any(own.get(FROZEN.steps) is None for own in figures):
        return list(figures)
    rounds = max(1, min(filter(None, counts), default=ROUNDS * EXPLOIT_TRIALS) // ROUNDS)
    return [
        own
        if is_one_task and (seed, count) == (seeds[0], ROUNDS * rounds)
        else own | evaluate(store, reference, trials=rounds, seed=seeds[0], environment=environment)[0]
        for reference, own, seed, count in zip(references, figures, seeds, counts, strict=True)
    ]


def stored_metrics(store: Store, populations: Sequence[str]) -> Rows:
    """What `evaluate` would give, as training or `save` left it."""
    return _metric_table([row | {"population": f"{row['run']}:{row['label']}"} for row in store.resolve(populations)])
