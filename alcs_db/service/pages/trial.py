"""A trial, to play step by step."""

from alcs_db.analysis.rules.tracing import trace
from alcs_db.errors import InputError
from alcs_db.service.pages.paging import Reply
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore


def trial(store: LocalStore, reference: str, seed: int, start: str | None) -> Reply:
    subject = Subject(store, reference)
    if subject.unplayable:
        raise InputError(f"{subject.unplayable}, so no trial can be played.")
    found = trace(store, subject.reference, seed=seed, start=start)
    steps = []
    for symbols, words, step in zip(found.rows(), found.rows(words=True), found.played, strict=True):
        both = {
            name: symbols[name] and {"words": words[name], "symbols": symbols[name]}
            for name in ("perception", "expected", "happened")
        }
        moved = step.next_cell and "{},{}".format(*step.next_cell)
        steps.append(symbols | both | {"position": step.position, "next_cell": moved})
    return {
        "summary": found.summary,
        "steps": steps,
        "rules": subject.wording.rules(step.rule_no for step in found.played),
    }
