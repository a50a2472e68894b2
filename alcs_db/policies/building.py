"""Making the policies of stored populations, and storing them in the same runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from alcs_db.analysis.runs.evaluation import environment_of_run, recorded_transitions
from alcs_db.analysis.runs.expectation import NO_ESTIMATE, expectation
from alcs_db.environments.environment import Environment
from alcs_db.errors import ConflictError, InputError, naming
from alcs_db.evaluation.assessing import assess, random_play
from alcs_db.evaluation.budget import Budget, default_budget
from alcs_db.metrics.names import EXPECTED
from alcs_db.policies.choosing import Chooser, PolicyOptions
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.shell import quoted
from alcs_db.store.base import Store, name_list, on_store
from alcs_db.store.records import Run, RunRecord, Snapshot, check_name, derived_label, metric_rows

# The columns of the rows that `policy` gives, in their order.
_FIGURES = ("rules", "frozen_steps", "frozen_reward", "unmet")
_HOW_CHOSEN = ("model", "teacher", "chosen_by", "play_trials")
_PRECISION = ("frozen_trials", "frozen_steps_error", "frozen_reward_error", "lacks")


def _chooser_for(record: RunRecord, source: str, environment: Environment | None, options: PolicyOptions) -> Chooser:
    """The chooser for the population with the label `source`. The record must have the run's transitions."""
    entry = record.populations[source]
    is_as_learned = isinstance(entry, Snapshot) and bool(entry.trial)
    options = with_run_seed(options, record.run)
    return Chooser(record.population(source), record.transitions, environment, options, is_edited=not is_as_learned)


def stored_chooser(
    store: Store, run: str, source: str, environment: Environment | None, options: PolicyOptions
) -> Chooser:
    """The chooser for the run's population with the label `source`."""
    [record] = store.read([run], [source])
    return _chooser_for(replace(record, transitions=recorded_transitions(store, run)), source, environment, options)


def perceptions_met(steps: pa.Table) -> set[Perception]:
    return set(map(tuple, steps["perception"].to_pylist()))


def with_run_seed(options: PolicyOptions, run: Run) -> PolicyOptions:
    """The options, with the run's seed if they have none."""
    return options if options.seed is not None else options.model_copy(update={"seed": run.seed or 0})


def policy_label(source: str, options: PolicyOptions) -> str:
    """A policy's default label. It has the limit on the rules, so that lists of several sizes can stand together."""
    return derived_label(source, POLICY if options.max_rules is None else f"{POLICY}-{options.max_rules}")


def check_made_as_asked(stored: Population, reference: str, source: str, options: PolicyOptions) -> None:
    """Refuse a label that is taken, unless it holds the policy that is asked for."""
    record = None if stored.kind.is_learned else stored.parameters.get(POLICY)
    if not isinstance(record, Mapping):
        raise ConflictError(f"{reference} exists and was not made by `alcs policy`. Choose another with --label.")
    asked = {"source": source, **dict(options), "effort": None}  # Only the page's shorter lists record an effort.
    for name, value in asked.items():
        if record.get(name) != value:
            made_with = f"the default {name}" if record.get(name) is None else f"{name} = {record[name]}"
            raise ConflictError(
                f"{reference} exists and was made with {made_with}. "
                f"Give this one another label with --label, or first: alcs delete {quoted(reference)}"
            )


def _check_same_arguments(run: Run, args: Mapping[str, Any] | None) -> None:
    """Refuse arguments that change the run's environment, since its record says nothing of another task."""
    trained = run.environment
    if not (args and trained):
        return
    asked = trained.model_copy(update={"args": trained.args | dict(args)})
    if difference := asked.difference_from(trained):
        raise InputError(
            f"a policy is planned over what its run met, and these arguments may make another task: {difference}. "
            "To plan for that one, train in it first. `alcs evaluate --env-arg` plays a stored policy there."
        )


def measured_policy(
    run: Run,
    label: str,
    population: Population,
    environment: Environment | None,
    steps: pa.Table,
    budget: Budget | None = None,
) -> RunRecord:
    """The record that stores a policy in its run, with the figures of its play or a log's estimate."""
    seed = run.seed or 0
    budget = budget or default_budget(population, environment, seed)
    figures = assess(population, environment, seed, budget, perceptions_met(steps))
    figures |= random_play(run.learner, environment, seed, budget)
    if environment and environment.spec.log:
        expected, why_none = expectation(population, environment, steps)
        figures |= expected
        how_chosen = population.parameters.get(POLICY)
        if why_none and isinstance(how_chosen, Mapping):
            population = replace(population, parameters={POLICY: {**how_chosen, NO_ESTIMATE: why_none}})
    return RunRecord(run, {label: Snapshot(population)}, metric_rows(figures, label=label))


def policy_run_record(
    record: RunRecord,
    source: str,
    label: str,
    environment: Environment | None,
    options: PolicyOptions,
    budget: Budget | None = None,
) -> RunRecord:
    """The policy of one population, with its figures. The record must have the run's transitions."""
    chooser = _chooser_for(record, source, environment, options)
    population = chooser.population(chooser.best(), source)
    return measured_policy(record.run, label, population, environment, record.transitions, budget)


def _result_row(store: Store, record: RunRecord, source: str, label: str, status: str) -> dict[str, Any]:
    reference = f"{record.run.name}:{label}"
    stored = store.one(reference)
    how_chosen = record.population(label).parameters[POLICY]
    row = {"population": reference, "source": source}
    row |= {name: stored[name] for name in _FIGURES}
    row |= {name: how_chosen.get(name) for name in _HOW_CHOSEN}
    row["status"] = status
    row |= {name: stored[name] for name in _PRECISION}
    if record.run.environment and record.run.environment.log:
        row |= {name: stored[name] for name in (*EXPECTED, NO_ESTIMATE)}
    return row


@on_store
def policy(
    store: Store,
    populations: str | Sequence[str],
    *,
    max_rules: int | None = None,
    label: str | None = None,
    gamma: float | None = None,
    play: int | None = None,
    seed: int | None = None,
    environment: Any = None,
    args: Mapping[str, Any] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Rows:
    """Store a short list of if-then rules that plays well, for each population. Repeating it changes nothing.

    Args:
        store: Holds the populations, and takes the results.
        populations: Each RUN, RUN:LABEL or group.
        max_rules: Give the best list that is found within so many rules.
        label: The label of the results. Default: policy, or policy-N with a `max_rules` of N.
        gamma: The discount to plan with. Default: the rules' own, brought within 0.99 to 0.999, unless
            one that suits the step limit earns clearly more in a trial.
        play: About how many steps of play may go into choosing. With 0, the learned model alone decides.
        seed: The seed of the search. Default: the run's.
        environment: The object that the run was trained in, where no record can make it again.
        args: The environment's secrets, which are not stored. Any that would change its record is refused.
        progress: Called with the populations done, and their number.
    """
    options = PolicyOptions.checked({"max_rules": max_rules, "gamma": gamma, "play": play, "seed": seed}, "option")
    sources = store.resolve(name_list(populations))
    targets = [(row["run"], check_name(label or policy_label(row["label"], options), "label")) for row in sources]
    if len(set(targets)) < len(targets):
        raise InputError(f"Several populations of one run would get the label {label}. Take them one by one.")
    for row in sources:
        kind_of(row["learner"]).require_learned("to plan over")

    rows = []
    for source, (run, target) in zip((row["label"] for row in sources), targets, strict=True):
        [record] = store.read([run], [source, target])
        with naming(f"{run}:{source}"):
            _check_same_arguments(record.run, args)
        if target in record.populations:
            check_made_as_asked(
                record.population(target), f"{run}:{target}", source, with_run_seed(options, record.run)
            )
            status = "already stored"
        else:
            record = replace(record, transitions=recorded_transitions(store, run))
            with naming(f"{run}:{source}"):
                run_environment = environment_of_run(store, record.run, record.population(source), environment, args)
                record = policy_run_record(record, source, target, run_environment, options)
            store.write([record], create=False)
            status = "stored"
        rows.append(_result_row(store, record, source, target, status))
        if progress:
            progress(len(rows), len(sources))
    return Rows.of(rows)
