"""What a compaction removed, or would remove, and what that does to knowledge and play."""

import json
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.analysis.runs.evaluation import evaluate
from alcs_db.compaction.knowledge import knowledge_change, stored_compaction
from alcs_db.compaction.method import shown_settings
from alcs_db.compaction.registry import shipped_method
from alcs_db.environments.environment import Environment
from alcs_db.errors import InputError
from alcs_db.evaluation.assessing import frozen_figures
from alcs_db.evaluation.budget import ROUNDS, default_budget
from alcs_db.evaluation.players import player_for
from alcs_db.metrics.measuring import knowledge, measure
from alcs_db.metrics.names import ERROR_OF, FROZEN, Metrics
from alcs_db.rows import Rows
from alcs_db.rules.matching import MatchSets
from alcs_db.rules.population import Population
from alcs_db.service.compaction_options import Options
from alcs_db.service.pages.paging import Reply, RuleQuery
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.runs import exactly
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore
from alcs_db.store.records import Compaction, RunRecord, metric_rows

_MEASURED = ("rules", "reliable", "knowledge", "specificity", "ep_error")
_PLAYED = (FROZEN.steps, FROZEN.reward, FROZEN.trials)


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
    figures = ("quality", "experience") if source.rules.kind.has_effects else ("experience",)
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


def _on_the_same_trials(pair: Sequence[Population], environment: Environment, seed: int) -> list[Metrics]:
    """The frozen figures of each. If one runs out of steps, both are measured on the trials that it got through."""
    budget = default_budget(pair[0], environment, seed)
    sides = [frozen_figures(player_for(rules, environment, seed), budget) for rules in pair]
    fewer, more = sorted(int(side[FROZEN.trials] or 0) for side in sides)
    if fewer == more:
        return sides
    if fewer < ROUNDS:
        return [dict.fromkeys(FROZEN) for _ in pair]
    return [
        frozen_figures(player_for(rules, environment, seed), budget._replace(trials=fewer // ROUNDS)) for rules in pair
    ]


def _figure_row(name: str, before: Metrics, after: Metrics) -> Reply:
    row = {"figure": name, "before": before[name], "after": after[name]}
    if error := ERROR_OF.get(name):
        row |= {"before_error": before[error], "after_error": after[error]}
    return row


def effect(store: LocalStore, reference: str, preview: Options | None) -> Reply:
    """Both sides play the same trials. Those are played now, unless both have them stored."""
    source, made, _ = _judged(store, reference, preview)
    pair, place = (source.rules, made.apply(source.rules)), source.place
    sides: list[dict[str, Any]] = [measure(rules, place) for rules in pair]
    if (
        sides[0]["knowledge"] is None
        and source.rules.kind.has_effects
        and (met := source.batch.transitions(source.row))
    ):
        sides = [
            own | {"knowledge": knowledge(MatchSets.over(rules, met), met)}
            for own, rules in zip(sides, pair, strict=True)
        ]
    stored = [source.row, store.one(reference)]
    stored_trials = [row[FROZEN.trials] for row in stored]
    played: list[Metrics] = [{}, {}]
    if not preview and stored_trials[0] and stored_trials[0] == stored_trials[1]:
        played = [{name: row[name] for name in FROZEN} for row in stored]
    elif place and place.playable:
        played = _on_the_same_trials(pair, place, store.run(source.run).seed or 0)
    sides = [side | play for side, play in zip(sides, played, strict=True)]
    names = [name for name in (*_MEASURED, *_PLAYED) if name != "reliable" or source.rules.kind.has_effects]
    rows = [_figure_row(name, *sides) for name in names if any(side[name] is not None for side in sides)]
    return {"columns": ["figure", "before", "after"], "rows": rows}


def figures_record(store: LocalStore, reference: str) -> RunRecord:
    """The metrics of a population, to be stored with it."""
    subject = Subject(store, reference)
    [figures] = evaluate(store, subject.reference, trials=None)
    del figures["population"]
    return RunRecord(store.run(subject.run), metrics=metric_rows(figures, label=subject.row["label"]))
