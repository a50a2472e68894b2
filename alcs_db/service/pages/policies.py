"""Policies of every size, to read, download and store."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from alcs_db.analysis.runs.evaluation import recorded_transitions, with_held_out
from alcs_db.analysis.runs.expectation import NO_ESTIMATE, expectation
from alcs_db.analysis.runs.policy_record import how_it_was_chosen, policy_record_of
from alcs_db.errors import ConflictError, InputError
from alcs_db.evaluation.assessing import assess
from alcs_db.evaluation.budget import default_budget
from alcs_db.formats.disk import as_text
from alcs_db.formats.files import population_text
from alcs_db.formats.json_reading import from_json
from alcs_db.metrics.names import EXPECTED, FROZEN, RANDOM_PLAY, earns_less_than_chance
from alcs_db.policies.building import label_for, measured_policy, perceptions_met, stored_chooser, with_run_seed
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


def _lacks(policy: Population, row: Mapping[str, Any]) -> str | None:
    """What its record says, and what its figures show. Only the longest list was held to chance as it was chosen."""
    measured = "It clearly earns less than random actions do." if earns_less_than_chance(row) else None
    return " ".join(filter(None, [policy_record_of(policy).lacks, measured])) or None


def _shown(policy: Population, row: Mapping[str, Any]) -> Reply:
    """`row` is as `populations` has it, or would."""
    rules = Rows(policy.kind.figures())
    page = page_of_rules(RuleQuery.model_construct(limit=len(rules)), rules, (Wording(policy), rules["rule_no"]))
    return {name: row[name] for name in ("label", "unmet", *FROZEN, *RANDOM_PLAY, *EXPECTED, NO_ESTIMATE)} | {
        "lacks": _lacks(policy, row),
        "chosen": how_it_was_chosen(policy),
        "rules": {name: page[name] for name in ("columns", "rows")},
        "document": population_text(policy, ".json"),
    }


def policies(store: LocalStore, reference: str) -> Reply:
    """Of a policy, itself. Of rules, lists of rising length, up to the one that `alcs policy` gives."""
    subject = Subject(store, reference)
    if not subject.rules.kind.is_learned:
        return {"lists": [_shown(subject.rules, subject.row)], "how_to_read": subject.rules.kind.how_to_read()}
    run, steps, source = store.run(subject.run), recorded_transitions(store, subject.run), subject.row["label"]
    place = with_held_out(store, run.name, subject.place)
    chooser = stored_chooser(store, run.name, source, place, options := with_run_seed(PolicyOptions(), run))
    longest = chooser.population(best := chooser.best(), source)
    made = [
        (PolicyOptions(max_rules=len(one)), chooser.population(one, source, max_rules=len(one), effort=_EFFORT))
        for one in chooser.shorter_than(best, _EFFORT)
    ]
    made.append((options, longest))
    lists, met, budget = [], perceptions_met(steps), default_budget(subject.rules, place, run.seed or 0)
    best_play: Any = None  # of the shorter lists: the reward, and then the fewer steps
    for asked, policy in made:
        found: dict[str, Any] = assess(policy, place, run.seed or 0, budget, met)
        if place and place.spec.log:
            expected, why_none = expectation(policy, place, steps)
            found |= expected | {NO_ESTIMATE: why_none}
        play = found["frozen_reward"], -(found["frozen_steps"] or 0)
        if play[0] is None or best_play is None or play > best_play or asked is options:
            lists.append(_shown(policy, subject.row | found | {"label": label_for(source, asked)}))
            best_play = None if play[0] is None else play
    return {"lists": lists, "how_to_read": longest.kind.how_to_read()}


def _given_policy(subject: Subject, document: str) -> Population:
    """A list that `policies` gave, with the environment and the names of the rules that it was made from."""
    rules, given = subject.rules, from_json(document)
    if given.learner != POLICY or given.attributes != rules.attributes or given.action_span < rules.action_span:
        raise InputError(f"That is no policy for {subject.reference}.")
    return replace(rules, **given.tables, learner=POLICY, parameters=given.parameters, action_count=given.action_count)


def policy_file(store: LocalStore, asked: Download) -> Reply:
    """The text of a policy's file, which names it by the label that the reader chose."""
    subject = Subject(store, asked.reference)
    policy, row = subject.rules, subject.row
    if unstored := asked.unstored:
        policy = _given_policy(subject, unstored.document)
        row = row | unstored.model_dump(exclude={"document"})
        row |= {"label": check_name(unstored.label, "label"), "lacks": policy_record_of(policy).lacks}
    return {"text": exported_text(row, policy, asked.ending, subject.place, asked.dialect)}


def uploaded_policy(store: LocalStore, reference: str, label: str, content: bytes) -> RunRecord:
    """A list that `policies` gave, measured, for the run of the rules that it was made from."""
    subject = Subject(store, reference)
    policy, run = _given_policy(subject, as_text(content)), store.run(subject.run)
    if check_name(label, "label") in store.runs(run.name)[0]["populations"]:
        raise ConflictError(f"{run.name} has a population labelled {label} already. Choose another label.")
    place = with_held_out(store, run.name, subject.place)
    return measured_policy(run, label, policy, place, recorded_transitions(store, run.name))
