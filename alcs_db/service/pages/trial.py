"""A trial, to play step by step."""

from alcs_db.analysis.rules.tracing import trace_of
from alcs_db.environments.options import EnvironmentRequest
from alcs_db.errors import InputError
from alcs_db.service.pages.paging import Reply
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore


def trial(store: LocalStore, reference: str, seed: int, start: str | None) -> Reply:
    subject = Subject.named(store, reference)
    if subject.unplayable:
        raise InputError(f"{subject.unplayable}, so no trial can be played.")
    trace = trace_of(subject, EnvironmentRequest.of(None), seed, start)
    steps = []
    for symbols, words, step in zip(trace.rows(), trace.rows(words=True), trace.played, strict=True):
        in_both_forms = {
            name: symbols[name] and {"words": words[name], "symbols": symbols[name]}
            for name in ("perception", "expected", "happened")
        }
        next_cell = step.next_cell and "{},{}".format(*step.next_cell)
        steps.append(symbols | in_both_forms | {"position": step.position, "next_cell": next_cell})
    return {
        "summary": trace.summary,
        "steps": steps,
        "rules": subject.wording.rules(step.rule_no for step in trace.played),
    }
