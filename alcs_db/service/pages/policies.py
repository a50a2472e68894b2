"""Policies of every size, to read, download and store."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from alcs_db.analysis.runs.evaluation import recorded_transitions, with_held_out
from alcs_db.analysis.runs.expectation import NO_ESTIMATE, expectation
from alcs_db.analysis.runs.policy_record import how_it_was_chosen, policy_record_of
from alcs_db.environments.environment import Environment
from alcs_db.errors import ConflictError, InputError
from alcs_db.evaluation.assessing import assess
from alcs_db.evaluation.budget import default_budget
from alcs_db.formats.disk import as_text
from alcs_db.formats.files import population_text
from alcs_db.formats.json_reading import from_json
from alcs_db.metrics.names import EXPECTED, FROZEN, RANDOM_PLAY, earns_less_than_chance
from alcs_db.policies.building import measured_policy, perceptions_met, policy_label, stored_chooser, with_run_seed
from alcs_db.policies.choosing import PolicyOptions
from alcs_db.policies.exports.exporting import exported_text
from alcs_db.rows import Rows
from alcs_db.rules.decision_list import POLICY
from alcs_db.rules.population import Population
from alcs_db.service.pages.paging import Reply, RuleQuery
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.subject import Subject
from alcs_db.service.pages.wording import Wording
from alcs_db.service.policy_download import Download
from alcs_db.store.local import LocalStore
from alcs_db.store.records import RunRecord, check_name

_EFFORT = 0.25  # of the usual search for shorter lists, so that all of them fit in one request


def _what_it_lacks(policy: Population, row: Mapping[str, Any]) -> str | None:
    """The faults that a policy's record names, and that its figures show.

    The figures matter for the shorter lists, since only the longest was compared with random play as it was chosen.
    """
    measured = "It clearly earns less than random actions do." if earns_less_than_chance(row) else None
    return " ".join(filter(None, [policy_record_of(policy).lacks, measured])) or None


def _shown(policy: Population, row: Mapping[str, Any]) -> Reply:
    """What the page shows of a policy. `row` is its row of `populations`, or the one that it would have if stored."""
    rules = Rows(policy.kind.figures())
    page = page_of_rules(RuleQuery.model_construct(limit=len(rules)), rules, (Wording(policy), rules["rule_no"]))
    return {name: row[name] for name in ("label", "unmet", *FROZEN, *RANDOM_PLAY, *EXPECTED, NO_ESTIMATE)} | {
        "lacks": _what_it_lacks(policy, row),
        "chosen": how_it_was_chosen(policy),
        "rules": {name: page[name] for name in ("columns", "rows")},
        "document": population_text(policy, ".json"),
    }


def _candidates(subject: Subject, environment: Environment | None) -> list[tuple[PolicyOptions, Population]]:
    """Policies of rising length, each after the options that ask for it. The last is what `alcs policy` gives."""
    options = with_run_seed(PolicyOptions(), subject.run)
    chooser = stored_chooser(subject.store, subject.run_name, subject.label, environment, options)
    best = chooser.best()
    longest = chooser.population(best, subject.label)
    candidates = []
    for shorter in chooser.shorter_than(best, _EFFORT):
        policy = chooser.population(shorter, subject.label, max_rules=len(shorter), effort=_EFFORT)
        candidates.append((PolicyOptions(max_rules=len(shorter)), policy))
    return [*candidates, (options, longest)]


def policies(store: LocalStore, reference: str) -> Reply:
    """For a policy, the policy itself. For rules, lists of rising length, each of which plays better than the last."""
    subject = Subject.named(store, reference)
    if not subject.rules.kind.is_learned:
        return {"lists": [_shown(subject.rules, subject.row)], "how_to_read": subject.rules.kind.how_to_read()}
    seed = subject.run.seed or 0
    steps = recorded_transitions(store, subject.run_name)
    met_in_training = perceptions_met(steps)
    environment = with_held_out(store, subject.run_name, subject.environment)
    candidates = _candidates(subject, environment)
    _, longest = candidates[-1]
    budget = default_budget(subject.rules, environment, seed)

    lists = []
    best_play: tuple[float, float] | None = None  # More reward is better, and then fewer steps.
    for options, policy in candidates:
        figures: dict[str, Any] = assess(policy, environment, seed, budget, met_in_training)
        if environment and environment.spec.log:
            expected, why_no_estimate = expectation(policy, environment, steps)
            figures |= expected | {NO_ESTIMATE: why_no_estimate}
        play = None if figures[FROZEN.reward] is None else (figures[FROZEN.reward], -(figures[FROZEN.steps] or 0))
        if play is None or best_play is None or play > best_play or policy is longest:
            lists.append(_shown(policy, subject.row | figures | {"label": policy_label(subject.label, options)}))
            best_play = play
    return {"lists": lists, "how_to_read": longest.kind.how_to_read()}


def _policy_from(document: str, subject: Subject) -> Population:
    """A list that `policies` gave, with the environment and the names of the rules that it was made from."""
    rules, policy = subject.rules, from_json(document)
    if policy.learner != POLICY or policy.attributes != rules.attributes or policy.action_span < rules.action_span:
        raise InputError(f"That is no policy for {subject.reference}.")
    return replace(
        rules, **policy.tables, learner=POLICY, parameters=policy.parameters, action_count=policy.action_count
    )


def policy_file(store: LocalStore, download: Download) -> Reply:
    """The text of a policy's file, which names it by the label that the reader chose."""
    subject = Subject.named(store, download.reference)
    policy, row = subject.rules, subject.row
    if unstored := download.unstored:
        policy = _policy_from(unstored.document, subject)
        row = row | unstored.model_dump(exclude={"document"})
        row |= {"label": check_name(unstored.label, "label"), "lacks": policy_record_of(policy).lacks}
    return {"text": exported_text(row, policy, download.ending, subject.environment, download.dialect)}


def uploaded_policy(store: LocalStore, reference: str, label: str, content: bytes) -> RunRecord:
    """A list that `policies` gave, measured, for the run of the rules that it was made from."""
    subject = Subject.named(store, reference)
    policy = _policy_from(as_text(content), subject)
    if check_name(label, "label") in [row["label"] for row in subject.siblings]:
        raise ConflictError(f"{subject.run_name} has a population labelled {label} already. Choose another label.")
    environment = with_held_out(store, subject.run_name, subject.environment)
    return measured_policy(subject.run, label, policy, environment, recorded_transitions(store, subject.run_name))
