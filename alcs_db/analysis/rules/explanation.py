"""Why a compaction removed or kept a rule."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alcs_db.analysis.rules.list_explanation import explain_list_rule
from alcs_db.analysis.stored import StoredPopulation
from alcs_db.compaction.method import CODE
from alcs_db.compaction.registry import shipped_method
from alcs_db.errors import InputError, NotFoundError
from alcs_db.phrasing import counted
from alcs_db.rows import Rows
from alcs_db.store.base import Store, on_store
from alcs_db.store.scripts import script

_COLUMNS = ("rule_no", "condition", "actions", "genotype", "quality", "experience", "mark", "effect")
_VERDICTS = "FROM verdict WHERE population_id = $id AND $rule IN (rule_no, subsumer) ORDER BY rule_no"
_KEPT_AS_IT_WAS = {"kept": True, "reason": None, "subsumer": None}  # A store has no verdict on such a rule.


@dataclass(frozen=True, repr=False)
class Explanation:
    summary: str
    rules: Rows  # the rule and its subsumer, or the rule and those that it absorbed, or the perceptions it decides

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.rules!r}"


def _compaction_meant(stored: StoredPopulation, reference: str) -> StoredPopulation:
    """The population itself if it is a compaction, or else its only compaction."""
    compactions = [stored] if stored.row["method"] else stored.compactions()
    if len(compactions) != 1:
        names = " or ".join(compaction.reference for compaction in compactions)
        advice = f"Name {names}." if compactions else "Compact it first."
        raise InputError(f"{reference} is not a compaction. {advice}")
    return compactions[0]


def _align_conditions(rows: list[dict[str, Any]]) -> None:
    """Pad symbols of different lengths, so that each attribute stands in one column."""
    conditions = [row["condition"].split(" ") for row in rows]
    if len(set(map(len, conditions))) == 1:
        widths = [max(map(len, column)) for column in zip(*conditions, strict=True)]
        for row, symbols in zip(rows, conditions, strict=True):
            row["condition"] = " ".join(map(str.ljust, symbols, widths)).rstrip()


def reason_sentence(compaction: Mapping[str, Any], verdict: Mapping[str, Any]) -> str | None:
    """The sentence that a compaction's method has for a verdict. A user's method left its sentences on record."""
    sentences: Any
    if method := shipped_method(compaction["method"]):
        sentences = method.reasons
    else:
        code = json.loads(compaction["settings"]).get(CODE)
        sentences = code.get("reasons") if isinstance(code, dict) else None
    sentence = sentences.get(verdict["reason"]) if isinstance(sentences, Mapping) else None
    return sentence and str(sentence).replace("{subsumer}", str(verdict["subsumer"])).removesuffix(".")


def _rules_in_roles(source: StoredPopulation, rule: int, roles: Mapping[int, str]) -> Rows:
    """A row for each rule of the `source` that has a role in the verdict on this `rule`."""
    wanted = {"population": source.row["population_id"], "rules": list(roles)}
    by_number = {row["rule_no"]: row for row in source.store.sql(script("analysis/rules_by_number"), wanted)}
    if rule not in by_number:
        raise NotFoundError(f"{source.reference} has no rule {rule}.")
    rows = [{"role": role} | by_number[number] for number, role in roles.items()]
    _align_conditions(rows)
    shown = {"rule_no", "experience", *source.kind.text_columns}
    if source.kind.has_effects:
        shown |= {"quality", "mark"}
    return Rows.of(rows).select("role", *(name for name in _COLUMNS if name in shown))


def _explain_verdict(compaction: StoredPopulation, rule: int) -> Explanation:
    verdicts = compaction.store.sql(_VERDICTS, {"id": compaction.row["population_id"], "rule": rule})
    verdict = next((row for row in verdicts if row["rule_no"] == rule), _KEPT_AS_IT_WAS)
    absorbed = [row["rule_no"] for row in verdicts if row["rule_no"] != rule]
    roles = {rule: "kept" if verdict["kept"] else "removed"} | dict.fromkeys(absorbed, "absorbed")
    if verdict["subsumer"] is not None:
        roles[verdict["subsumer"]] = "subsumer"

    summary = f"{compaction.reference} {roles[rule]} rule {rule}"
    if verdict["reason"]:
        summary += f" ({verdict['reason']})"
        if sentence := reason_sentence(compaction.row, verdict):
            summary += f": {sentence}"
    if absorbed:
        summary += f", which absorbed {counted(len(absorbed), 'other rule')}"
    elif not verdict["reason"]:
        summary += ", which absorbed no other rules"
    return Explanation(f"{summary}.", _rules_in_roles(compaction.sibling(compaction.row["source"]), rule, roles))


@on_store
def why(store: Store, population: str, rule: int) -> Explanation:
    """Why a rule was removed and by which, or why it was kept and what it absorbed.

    For a policy's rule, it gives the perceptions that the rule decides, and what is lost without it.

    Args:
        store: The store that holds the population.
        population: A policy, a compaction, or a population that has exactly one compaction.
        rule: The number of the rule.
    """
    stored = StoredPopulation.named(store, population)
    if stored.kind.is_ordered:
        return Explanation(*explain_list_rule(stored, int(rule)))
    return _explain_verdict(_compaction_meant(stored, population), int(rule))
