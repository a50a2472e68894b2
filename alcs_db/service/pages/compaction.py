"""What a compaction removed, or would remove, and what that does to knowledge and play."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.analysis.runs.evaluation import Evaluation
from alcs_db.compaction.knowledge import knowledge_change
from alcs_db.compaction.method import Batch, Source, shown_settings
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
from alcs_db.service.pages.runs import exact_texts
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore
from alcs_db.store.records import Compaction, RunRecord, metric_rows

_MEASURED = ("rules", "reliable", "knowledge", "specificity", "ep_error")
_PLAYED = (FROZEN.steps, FROZEN.reward, FROZEN.trials)


class _BatchOfOne(Batch):
    """A batch for compaction that takes its rules from a subject, which reads them once for the whole view."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject.store, [subject.row])
        self._subject = subject

    def population(self, source: Source) -> Population:
        return self._subject.rules


class _Judged(NamedTuple):
    """A compaction that is stored or previewed."""

    source: Subject
    batch: Batch  # of the source alone
    compaction: Compaction
    label: str


def _judged(subject: Subject, preview: Options | None) -> _Judged:
    """What the options to `preview` would make of the subject. Without them, the subject is a stored compaction."""
    if preview:
        batch = _BatchOfOne(subject)
        request = preview.request().suited_to(subject.row)
        [verdicts] = request.method.judge(batch, [subject.row], request.options)
        return _Judged(subject, batch, request.compaction(subject.row, verdicts), request.label_for(subject.row))
    if not subject.row["method"]:
        raise InputError(f"{subject.reference} is not a compaction.")
    compaction = subject.record.populations[subject.label]
    assert isinstance(compaction, Compaction)
    source = subject.sibling(compaction.source)
    return _Judged(source, _BatchOfOne(source), compaction, subject.label)


def _holder_of(label: str, source: Subject, compaction: Compaction) -> str | None:
    """Whether the run has that label already: for the `same` compaction, or for something `other`."""
    for row in source.siblings:
        if row["label"] == label:
            stored = row["source"], row["method"], json.loads(row["settings"] or "{}")
            return "same" if stored == (compaction.source, compaction.method, dict(compaction.settings)) else "other"
    return None


def _removed_rules(source: Population, compaction: Compaction) -> pa.Table:
    """A row for each rule that is removed, with the reason and the rule's own figures."""
    verdicts = compaction.verdicts
    removed = verdicts.filter(pc.invert(verdicts["kept"])).select(["rule_no", "reason", "subsumer"])
    rules = source.rules.take(pc.index_in(removed["rule_no"], source.rules["rule_no"]))
    if source.kind.has_effects:
        removed = removed.append_column("quality", rules["quality"])
    return removed.append_column("experience", rules["experience"])


def removals(store: LocalStore, reference: str, query: RuleQuery, preview: Options | None, reason: str | None) -> Reply:
    source, batch, compaction, label = _judged(Subject.named(store, reference), preview)
    removed = Rows(_removed_rules(source.rules, compaction))
    page = page_of_rules(query, removed, (source.wording, removed["rule_no"]), reason=reason)
    method = shipped_method(compaction.method)
    sentences = method.reasons if method else {}
    return {
        "source": source.reference,
        "method": compaction.method,
        "label": label,
        "holder": _holder_of(label, source, compaction),
        "settings": exact_texts(shown_settings(compaction.settings)),
        "before": source.row["rules"],
        "knowledge": knowledge_change(batch, source.row, compaction),
        "reasons": dict(Counter(removed["reason"])),
        "meanings": {name: text.replace("rule {subsumer}", "another rule") for name, text in sentences.items()},
        "removed": page,
        "subsumers": source.wording.rules(row["subsumer"] for row in page["rows"]),
    }


def _measured(judged: _Judged, pair: Sequence[Population]) -> list[Metrics]:
    """The metrics of each side. Where the environment lists no transitions, knowledge is of those that were met."""
    source = judged.source
    sides = [measure(rules, source.environment) for rules in pair]
    lacks_knowledge = sides[0]["knowledge"] is None and source.kind.has_effects
    if lacks_knowledge and (transitions := judged.batch.transitions(source.row)):
        for side, rules in zip(sides, pair, strict=True):
            side["knowledge"] = knowledge(MatchSets.over(rules, transitions), transitions)
    return sides


def _on_the_same_trials(pair: Sequence[Population], environment: Environment, seed: int) -> list[Metrics]:
    """The frozen figures of each. If one runs out of steps, both are measured on the trials that it got through."""
    budget = default_budget(pair[0], environment, seed)
    sides = [frozen_figures(player_for(rules, environment, seed), budget) for rules in pair]
    fewer, more = sorted(int(side[FROZEN.trials] or 0) for side in sides)
    if fewer == more:
        return sides
    if fewer < ROUNDS:
        return [dict.fromkeys(FROZEN) for _ in pair]
    budget = budget._replace(trials=fewer // ROUNDS)
    return [frozen_figures(player_for(rules, environment, seed), budget) for rules in pair]


def _figure_row(name: str, before: Metrics, after: Metrics) -> Reply:
    row = {"figure": name, "before": before[name], "after": after[name]}
    if error := ERROR_OF.get(name):
        row |= {"before_error": before[error], "after_error": after[error]}
    return row


def effect(store: LocalStore, reference: str, preview: Options | None) -> Reply:
    """The figures before and after a compaction. Both sides play the same trials now, unless both have them stored."""
    subject = Subject.named(store, reference)
    judged = _judged(subject, preview)
    source = judged.source
    pair = source.rules, judged.compaction.apply(source.rules)
    played: list[Metrics] = [{}, {}]
    if not preview and source.row[FROZEN.trials] and source.row[FROZEN.trials] == subject.row[FROZEN.trials]:
        played = [{name: row[name] for name in FROZEN} for row in (source.row, subject.row)]
    elif source.environment and source.environment.playable:
        played = _on_the_same_trials(pair, source.environment, source.run.seed or 0)
    before, after = (metrics | play for metrics, play in zip(_measured(judged, pair), played, strict=True))
    names = [name for name in (*_MEASURED, *_PLAYED) if name != "reliable" or source.kind.has_effects]
    rows = [_figure_row(name, before, after) for name in names if (before[name], after[name]) != (None, None)]
    return {"columns": ["figure", "before", "after"], "rows": rows}


def figures_record(store: LocalStore, reference: str) -> RunRecord:
    """The metrics of a population, to be stored with it."""
    subject = Subject.named(store, reference)
    metrics, _ = Evaluation(store).measure(subject)
    return RunRecord(subject.run, metrics=metric_rows(metrics, label=subject.label))
