"""Why a compaction removed or kept a rule."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alcs_db.analysis.rules.list_explanation import explain_list_rule
from alcs_db.compaction.method import CODE
from alcs_db.compaction.registry import shipped_method
from alcs_db.errors import InputError, NotFoundError
from alcs_db.rows import Rows
from alcs_db.rules.kinds.registry import kind_of
from alcs_db.store.base import Store, on_store

_SHOWN = ("rule_no", "condition", "actions", "genotype", "quality", "experience", "mark", "effect")


@dataclass(frozen=True, repr=False)
class Explanation:
    summary: str
    rules: Rows  # the rule and its subsumer, or the rule and those that it absorbed, or the perceptions it decides

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.rules!r}"


def _compaction(store: Store, reference: str, row: dict[str, Any]) -> dict[str, Any]:
    found = [row] if row["method"] else store.compactions_of(row)
    if len(found) != 1:
        names = " or ".join(f"{other['run']}:{other['label']}" for other in found)
        raise InputError(f"{reference} is not a compaction. " + (f"Name {names}." if found else "Compact it first."))
    return found[0]


def _align(rows: list[dict[str, Any]]) -> None:
    """Pad symbols of different lengths, so that each attribute stands in one column."""
    split = [row["condition"].split(" ") for row in rows]
    if len(set(map(len, split))) == 1:
        widths = [max(map(len, column)) for column in zip(*split, strict=True)]
        for row, symbols in zip(rows, split, strict=True):
            row["condition"] = " ".join(map(str.ljust, symbols, widths)).rstrip()


def reason_sentence(made: dict[str, Any], verdict: dict[str, Any]) -> str | None:
    """A user's method left its sentences on record, where they are only text."""
    ours, code = shipped_method(made["method"]), json.loads(made["settings"]).get(CODE)
    sentences = ours.reasons if ours else code.get("reasons") if isinstance(code, dict) else None
    sentence = sentences.get(verdict["reason"]) if isinstance(sentences, Mapping) else None
    return sentence and str(sentence).replace("{subsumer}", str(verdict["subsumer"])).removesuffix(".")


@on_store
def why(store: Store, population: str, rule: int) -> Explanation:
    """Why a rule was removed and by which, or why it was kept and what it absorbed.

    For a policy's rule: the perceptions that it decides, and what is lost without it.

    Args:
        store: Holds it.
        population: A policy, a compaction, or a population that has exactly one compaction.
        rule: Its number.
    """
    row = store.one(population)
    kind = kind_of(row["learner"])
    if kind.is_ordered:
        return Explanation(*explain_list_rule(store, row, int(rule)))
    made, rule = _compaction(store, population, row), int(rule)
    verdicts = store.sql(
        "FROM verdict WHERE population_id = $id AND $rule IN (rule_no, subsumer) ORDER BY rule_no",
        {"id": made["population_id"], "rule": rule},
    )
    own = next((row for row in verdicts if row["rule_no"] == rule), {"kept": True, "reason": None, "subsumer": None})
    absorbed = [row["rule_no"] for row in verdicts if row["rule_no"] != rule]
    roles = {rule: "kept" if own["kept"] else "removed"} | dict.fromkeys(absorbed, "absorbed")
    if own["subsumer"] is not None:
        roles[own["subsumer"]] = "subsumer"
    found = store.sql(
        f"SELECT {', '.join(_SHOWN)} FROM rules WHERE population_id = ? AND rule_no IN (SELECT unnest(?::BIGINT[]))",
        [store.one(f"{made['run']}:{made['source']}")["population_id"], list(roles)],
    )
    by_number = {row["rule_no"]: row for row in found}
    if rule not in by_number:
        raise NotFoundError(f"{made['run']}:{made['source']} has no rule {rule}.")
    rows = [{"role": role} | by_number[number] for number, role in roles.items()]
    _align(rows)
    shown = {"rule_no", "experience", *kind.text_columns}
    if kind.has_effects:
        shown |= {"quality", "mark"}

    summary = f"{made['run']}:{made['label']} {roles[rule]} rule {rule}"
    if own["reason"]:
        summary += f" ({own['reason']})" + (f": {sentence}" if (sentence := reason_sentence(made, own)) else "")
    if absorbed or not own["reason"]:
        summary += f", which absorbed {len(absorbed) or 'no'} other rule{'s' * (len(absorbed) != 1)}"
    return Explanation(f"{summary}.", Rows.of(rows).select("role", *(name for name in _SHOWN if name in shown)))
