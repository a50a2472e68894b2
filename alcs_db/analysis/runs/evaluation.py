"""The metrics of stored populations."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from alcs_db.analysis.runs.expectation import NO_ESTIMATE, expectation
from alcs_db.environments.catalogue import as_recorded, environment_of
from alcs_db.environments.environment import Environment
from alcs_db.environments.objects import object_of
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError, naming
from alcs_db.evaluation.assessing import assess, random_play
from alcs_db.evaluation.belonging import point_out_other_bins, point_out_other_maze
from alcs_db.evaluation.budget import EXPLOIT_TRIALS, ROUNDS, Budget, unasked_budget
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
    every = (*NAMES, *RANDOM, *PRECISION)
    given = {name for name in OF_LOGS_AND_POLICIES if any(row[name] is not None for row in rows)}
    given |= set(ESTIMATED) if any(row.get(NO_ESTIMATE) for row in rows) else set()
    names = [name for name in every if name not in OF_LOGS_AND_POLICIES or name in given]
    names += [NO_ESTIMATE] if any(row.get(NO_ESTIMATE) for row in rows) else []
    return Rows.of([{name: row.get(name) for name in ("population", *names)} for row in rows], ("population", *names))


def steps_of(store: Store, run: str, held_out: bool = False) -> pa.Table:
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
    if place and place.spec.log and not place.log:
        return replace(place, held_out=steps_of(store, run, held_out=True))
    return place


def environment_of_run(
    store: Store, run: Run, population: Population, given: Any = None, args: Mapping[str, Any] | None = None
) -> Environment | None:
    """The one that the run was trained in, if it can be had. What is `given` must be that."""
    own = population.environment
    if given is not None and own:
        given = as_recorded(given, own, args)
        if difference := given.spec.difference_from(own):
            raise InputError(f"that is not the run's environment: {difference}.")
    elif given is not None:
        raise InputError("the run has no environment. Give it one with `alcs set-env`.")
    return with_held_out(store, run.name, environment_of(population, given or object_of(run.uuid), args=args))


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
    sources = store.resolve(listed(populations))
    wanted: dict[tuple[str, str], dict[str, Any]] = {(source["run"], source["label"]): {} for source in sources}
    for records in store.stream([run for run, _ in wanted], sorted({label for _, label in wanted})):
        measured = []
        for record in records:
            at_random: dict[Budget, Metrics] = {}
            for label in (label for label in record.populations if (record.run.name, label) in wanted):
                reference, population = f"{record.run.name}:{label}", record.population(label)
                if environment is None and population.environment is None:
                    logger.warning(
                        "%s has no environment. For the other metrics, give one with `alcs set-env`.", reference
                    )
                given = object_of(record.run.uuid) if environment is None else environment
                place = with_held_out(store, record.run.name, environment_of(population, given, slip, args))
                is_planned = not population.kind.is_learned
                met = set(store.perceptions(record.run.name) if is_planned else ())
                with naming(reference):
                    own = population.environment  # before translation, which may replace it
                    point_out_other_bins(population, place)
                    population = translated(population, place) if place else population
                    if own is None:
                        point_out_other_maze(population, place)
                    met = met if population.environment is own else set()  # or its attributes are in another order
                    if save and place and (own is None or place.spec.difference_from(own)):
                        raise InputError("only metrics from a run's own environment can be saved with it.")
                    used_seed = (record.run.seed or 0) if seed is None else check_seed(seed)
                    budget = unasked_budget(population, place, used_seed) if trials is None else Budget(trials)
                    if budget not in at_random:
                        at_random[budget] = random_play(population.acting_learner(), place, used_seed, budget)
                    found = assess(population, place, used_seed, budget, met) | at_random[budget]
                    why_none = None
                    if population.kind.decision_list and place and place.spec.log:
                        expected, why_none = expectation(population, place, steps_of(store, record.run.name))
                        found |= expected
                wanted[record.run.name, label] = {"population": reference, **found, NO_ESTIMATE: why_none}
                measured.append(RunRecord(record.run, metrics=metric_rows(found, label=label)))
        if save:
            store.write(measured, create=False)
    return _metric_table(list(wanted.values()))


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
