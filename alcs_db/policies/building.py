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
from alcs_db.store.base import Store, listed, on_store
from alcs_db.store.records import Run, RunRecord, Snapshot, check_name, derived_label, metric_rows

_FIGURES = ("rules", "frozen_steps", "frozen_reward", "unmet")
_PRECISION = ("frozen_trials", "frozen_steps_error", "frozen_reward_error", "lacks")
_RECORDED = ("model", "teacher", "chosen_by", "play_trials")


def chooser_for(record: RunRecord, source: str, place: Environment | None, options: PolicyOptions) -> Chooser:
    """For the population with that label. The record has the run's transitions."""
    entry = record.populations[source]
    is_as_learned = isinstance(entry, Snapshot) and bool(entry.trial)
    options = with_run_seed(options, record.run)
    return Chooser(record.population(source), record.transitions, place, options, is_edited=not is_as_learned)


def stored_chooser(store: Store, run: str, source: str, place: Environment | None, options: PolicyOptions) -> Chooser:
    [record] = store.read([run], [source])
    return chooser_for(replace(record, transitions=recorded_transitions(store, run)), source, place, options)


def perceptions_met(steps: pa.Table) -> set[Perception]:
    return set(map(tuple, steps["perception"].to_pylist()))


def with_run_seed(options: PolicyOptions, run: Run) -> PolicyOptions:
    return options if options.seed is not None else options.model_copy(update={"seed": run.seed or 0})


def label_for(source: str, options: PolicyOptions) -> str:
    """A budget is part of it, so that lists of several sizes can stand side by side."""
    return derived_label(source, POLICY if options.max_rules is None else f"{POLICY}-{options.max_rules}")


def check_made_as_asked(stored: Population, reference: str, source: str, options: PolicyOptions) -> None:
    """A label that is taken must stand for what is asked."""
    record = None if stored.kind.is_learned else stored.parameters.get(POLICY)
    if not isinstance(record, Mapping):
        raise ConflictError(f"{reference} exists and was not made by `alcs policy`. Choose another with --label.")
    asked = {"source": source, **dict(options), "effort": None}  # which is less for the shorter lists of the page
    for name in (name for name in asked if record.get(name) != asked[name]):
        made_with = f"the default {name}" if record.get(name) is None else f"{name} = {record[name]}"
        raise ConflictError(
            f"{reference} exists and was made with {made_with}. "
            f"Give this one another label with --label, or first: alcs delete {quoted(reference)}"
        )


def _check_same_task(run: Run, args: Mapping[str, Any] | None) -> None:
    """The record holds the rewards and endings of the task that was trained on, and says nothing of another."""
    if not (args and (trained := run.environment)):
        return
    asked = trained.model_copy(update={"args": trained.args | dict(args)})
    if difference := asked.difference_from(trained):
        raise InputError(
            f"a policy is planned over what its run met, and these arguments may make another task: {difference}. "
            "To plan for that one, train in it first. `alcs evaluate --env-arg` plays a stored policy there."
        )


def measured_policy(
    run: Run, label: str, made: Population, place: Environment | None, steps: pa.Table, budget: Budget | None = None
) -> RunRecord:
    seed = run.seed or 0
    budget = budget or default_budget(made, place, seed)
    figures = assess(made, place, seed, budget, perceptions_met(steps)) | random_play(run.learner, place, seed, budget)
    if place and place.spec.log:
        expected, why_none = expectation(made, place, steps)
        figures |= expected
        if why_none and isinstance(record := made.parameters.get(POLICY), Mapping):
            made = replace(made, parameters={POLICY: {**record, NO_ESTIMATE: why_none}})
    return RunRecord(run, {label: Snapshot(made)}, metric_rows(figures, label=label))


def make_policy_record(
    record: RunRecord,
    source: str,
    label: str,
    place: Environment | None,
    options: PolicyOptions,
    budget: Budget | None = None,
) -> RunRecord:
    """The policy of one population, with its figures. The record has the run's transitions."""
    chooser = chooser_for(record, source, place, options)
    made = chooser.population(chooser.best(), source)
    return measured_policy(record.run, label, made, place, record.transitions, budget)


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
        store: Holds them, and takes the results.
        populations: Each RUN, RUN:LABEL or group.
        max_rules: Give the best list that is found within so many rules.
        label: Of the results. Default: policy, or policy-N with a `max_rules` of N.
        gamma: The discount to plan with. Default: the rules' own, brought within 0.99 to 0.999, unless
            one that suits the step limit earns clearly more in a trial.
        play: About how many steps of play may go into choosing. With 0, the learned model alone decides.
        seed: Of the search. Default: the run's.
        environment: The object that the run was trained in, where no record can make it again.
        args: The environment's secrets, which are not stored. Any that would change its record is refused.
        progress: Called with the populations done, and their number.
    """
    options = PolicyOptions.checked({"max_rules": max_rules, "gamma": gamma, "play": play, "seed": seed}, "option")
    sources = store.resolve(listed(populations))
    targets = [(row["run"], check_name(label or label_for(row["label"], options), "label")) for row in sources]
    if len(set(targets)) < len(targets):
        raise InputError(f"Several populations of one run would get the label {label}. Take them one by one.")
    for row in sources:
        kind_of(row["learner"]).require_learned("to plan over")
    rows: list[dict[str, Any]] = []
    for source, (name, target) in zip((row["label"] for row in sources), targets, strict=True):
        [record], reference = store.read([name], [source, target]), f"{name}:{target}"
        with naming(f"{name}:{source}"):
            _check_same_task(record.run, args)
        if known := target in record.populations:
            check_made_as_asked(record.population(target), reference, source, with_run_seed(options, record.run))
        else:
            whole = replace(record, transitions=recorded_transitions(store, name))
            with naming(f"{name}:{source}"):
                place = environment_of_run(store, record.run, record.population(source), environment, args)
                record = make_policy_record(whole, source, target, place, options)
            store.write([record], create=False)
        stored, how = store.one(reference), record.population(target).parameters[POLICY]
        rows.append({"population": reference, "source": source} | {key: stored[key] for key in _FIGURES})
        rows[-1] |= {key: how.get(key) for key in _RECORDED} | {"status": "already stored" if known else "stored"}
        rows[-1] |= {key: stored[key] for key in _PRECISION}
        if record.run.environment and record.run.environment.log:
            rows[-1] |= {key: stored[key] for key in (*EXPECTED, NO_ESTIMATE)}
        if progress:
            progress(len(rows), len(sources))
    return Rows.of(rows)
