"""What a compaction removed, or would remove, and what that does to knowledge and play."""

import json
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.analysis.evaluation import evaluate
from alcs_db.compaction.knowledge import knowledge_change, stored_compaction
from alcs_db.compaction.method import shown_settings
from alcs_db.compaction.registry import shipped_method
from alcs_db.errors import InputError
from alcs_db.learners.budget import unasked_budget
from alcs_db.learners.evaluation import play_frozen
from alcs_db.learners.metrics import knowledge, measure
from alcs_db.learners.reading import Reading
from alcs_db.rows import Rows
from alcs_db.service.compaction_options import Options
from alcs_db.service.pages.paging import Reply, RuleQuery
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.runs import exactly
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore
from alcs_db.store.records import Compaction, RunRecord, metric_rows

_MEASURED = ("rules", "reliable", "knowledge", "specificity", "ep_error")
_PLAYED = ("frozen_steps", "frozen_reward")


def _judged(store: LocalStore, reference: str, preview: Options | None) -> tuple[Subject, Compaction, str]:
    """The source, the compaction and its label. Without options to `preview`, the reference is to a stored one."""
    subject = Subject(store, reference)
    row = subject.row
    if preview:
        request = preview.request().suited_to(row)
        [verdicts] = request.method.judge(subject.batch, [row], request.options)
        return subject, request.compaction(row, verdicts), request.label_for(row)
    if not row["method"]:
        raise InputError(f"{subject.reference} is not a compaction.")
    return Subject(store, f"{subject.run}:{row['source']}"), stored_compaction(store, row), row["label"]


def _holder_of(label: str, source: Subject, made: Compaction) -> str | None:
    """Whether the run has that label already: for the `same` compaction, or for something `other`."""
    for row in (row for row in source.store.populations_of(source.run) if row["label"] == label):
        held = row["source"], row["method"], json.loads(row["settings"] or "{}")
        return "same" if held == (made.source, made.method, dict(made.settings)) else "other"
    return None


def removals(store: LocalStore, reference: str, query: RuleQuery, preview: Options | None, reason: str | None) -> Reply:
    source, made, label = _judged(store, reference, preview)
    gone = made.verdicts.filter(pc.invert(made.verdicts["kept"])).select(["rule_no", "reason", "subsumer"])
    own = source.rules.rules.take(pc.index_in(gone["rule_no"], source.rules.rules["rule_no"]))
    figures = ("experience",) if source.rules.paired else ("quality", "experience")
    rows = Rows(pa.table({name: gone[name] for name in gone.column_names} | {name: own[name] for name in figures}))
    page = page_of_rules(query, rows, (source.wording, rows["rule_no"]), reason=reason)
    meanings = ours.reasons if (ours := shipped_method(made.method)) else {}
    return {
        "source": source.reference,
        "method": made.method,
        "label": label,
        "holder": _holder_of(label, source, made),
        "settings": exactly(shown_settings(made.settings)),
        "before": source.row["rules"],
        "knowledge": knowledge_change(source.batch, source.row, made),
        "reasons": {entry["values"]: entry["counts"] for entry in gone["reason"].value_counts().to_pylist()},
        "meanings": {key: said.replace("rule {subsumer}", "another rule") for key, said in meanings.items()},
        "removed": page,
        "subsumers": source.wording.rules(row["subsumer"] for row in page["rows"]),
    }


def effect(store: LocalStore, reference: str, preview: Options | None) -> Reply:
    """Play is as stored if both sides have it, and else both play the same trials now."""
    source, made, _ = _judged(store, reference, preview)
    pair, place = (source.rules, made.apply(source.rules)), source.place
    sides: list[dict[str, Any]] = [measure(rules, place) for rules in pair]
    if sides[0]["knowledge"] is None and not source.rules.paired and (met := source.batch.transitions(source.row)):
        sides = [
            own | {"knowledge": knowledge(Reading.over(rules, met), met)}
            for own, rules in zip(sides, pair, strict=True)
        ]
    stored = [source.row, store.one(reference)]
    if not preview and all(row["frozen_steps"] is not None for row in stored):
        sides = [own | {name: row[name] for name in _PLAYED} for own, row in zip(sides, stored, strict=True)]
    elif place and place.playable:
        budget = unasked_budget(source.rules, place, seed := store.run(source.run).seed or 0)
        sides = [own | play_frozen(rules, place, seed, budget) for own, rules in zip(sides, pair, strict=True)]
    names = [name for name in (*_MEASURED, *_PLAYED) if name != "reliable" or not source.rules.paired]
    rows = [
        {"figure": name, "before": sides[0][name], "after": sides[1][name]}
        for name in names
        if any(side[name] is not None for side in sides)
    ]
    return {"columns": ["figure", "before", "after"], "rows": rows}


def figures_record(store: LocalStore, reference: str) -> RunRecord:
    """The metrics of a population, to be stored with it."""
    subject = Subject(store, reference)
    [figures] = evaluate(store, subject.reference, trials=None)
    del figures["population"]
    return RunRecord(store.run(subject.run), metrics=metric_rows(figures, label=subject.row["label"]))
