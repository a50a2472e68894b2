"""One rule: what it says, where it matches, what compactions made of it, and its history."""

from collections.abc import Sequence
from typing import Any

from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.rules.explanation import reason_sentence, why
from alcs_db.analysis.rules.history import history, rules_of_descent
from alcs_db.environments.builtin.maze import maze_of
from alcs_db.errors import NotFoundError
from alcs_db.formats.row_files import plain_records
from alcs_db.rows import Rows
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.service.pages.paging import Paging, Reply, RuleQuery, whole
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore

_SHORT = 10  # rows to a page, where a view has several tables
_COMPACTIONS = """
    SELECT p.label, p.method, p.settings, v.kept IS NOT false AS kept, v.reason, v.subsumer
    FROM population AS p
    SEMI JOIN rule AS r ON r.population_id = p.source_id AND r.rule_no = $rule
    LEFT JOIN verdict AS v ON v.population_id = p.population_id AND v.rule_no = $rule
    WHERE p.parts_id = $parts ORDER BY p.population_id
"""
_ABSORBED = """
    SELECT rule_no, label AS compaction FROM verdict JOIN population USING (population_id)
    WHERE parts_id = $parts AND subsumer = $rule AND rule_no <> $rule ORDER BY population_id, rule_no
"""


def _matching(rule: Population, perceptions: Sequence[Perception]) -> list[Perception]:
    positions, _ = rule.kind.matches(perceptions)
    return [perceptions[position] for position in positions]


def _where(subject: Subject, rule: Population, number: int, offset: int) -> Reply:
    def decides(perceptions: Sequence[Perception]) -> list[bool]:
        return [one.rule == number for one in greedy_choices(subject.rules, perceptions)] if perceptions else []

    place = subject.place
    if maze := maze_of(place):
        cells = maze.seen_from()
        matching = _matching(rule, list(dict.fromkeys(cells.values())))
        chosen = dict(zip(matching, decides(matching), strict=True))
        return {"cells": {f"{y},{x}": chosen[seen] for (y, x), seen in cells.items() if seen in chosen}}
    met: dict[Perception, Any] = subject.store.perceptions(subject.run)
    if not met and place and (known := place.transitions):
        met = dict.fromkeys(known.perceptions[at] for at in known.acting)
    matching = _matching(rule, list(met))
    shown = matching[offset : offset + _SHORT]
    rows = [
        {"perception": subject.wording.perception(one), "training_steps": met[one], "decides": first}
        for one, first in zip(shown, decides(shown), strict=True)
    ]
    page = {"columns": ["perception", "training_steps", "decides"], "rows": rows}
    return {"known": len(met), "perceptions": page | {"total": len(matching), "offset": offset, "limit": _SHORT}}


def _history(learned: Subject, reference: str, number: int, offset: int) -> Reply | None:
    if learned.rules.rules["rule_id"].null_count:
        return None
    found = history(learned.store, reference, number)
    descent = Paging(offset=offset, limit=_SHORT).of(found.descent)
    numbers = dict(zip(learned.rules.column("rule_id").tolist(), learned.rules.column("rule_no").tolist(), strict=True))
    ancestors = rules_of_descent(descent["rows"], learned.rules)
    for row, rule in zip(descent["rows"], learned.wording.described(ancestors), strict=True):
        row["rule"] = rule
        row["second_parent_no"] = numbers.get(row["second_parent_id"])
    return {"summary": found.summary, "descent": descent, "checkpoints": whole(found.checkpoints)}


def rule(store: LocalStore, reference: str, number: int, offsets: dict[str, int]) -> Reply:
    """In a compaction, it may be one that was removed."""
    subject = learned = Subject(store, reference)
    while learned.row["method"]:
        learned = Subject(store, f"{learned.run}:{learned.row['source']}")
    present = number in subject.rules.column("rule_no")
    if not len(own := (subject if present else learned).rules.keep([number])):
        raise NotFoundError(f"{subject.reference} has no rule {number}.")
    found = {
        "rule": learned.wording.rules([number])[number],
        "present": present,
        "learned": learned.reference,
        "figures": plain_records(Rows(own.kind.figures()))[0],
        "where": _where(subject, own, number, offsets["where"]),
    }
    if not own.kind.is_learned:
        return found
    asked = {"parts": subject.row["parts_id"], "rule": number}
    verdicts: list[Reply] = [
        {name: row[name] for name in ("label", "kept", "reason", "subsumer")} | {"sentence": reason_sentence(row, row)}
        for row in store.sql(_COMPACTIONS, asked)
    ]
    absorbed, query = store.sql(_ABSORBED, asked), RuleQuery(offset=offsets["absorbed"], limit=_SHORT)
    return found | {
        "reliable": bool(own.kind.reliable()[0]) if own.kind.has_effects else None,
        "verdicts": verdicts,
        "subsumers": learned.wording.rules(row["subsumer"] for row in verdicts),
        "absorbed": page_of_rules(query, absorbed, (learned.wording, absorbed["rule_no"])),
        "history": _history(learned, subject.reference, number, offsets["descent"]),
    }


def worth(store: LocalStore, reference: str, number: int) -> Reply:
    """What a policy loses without a rule."""
    return {"lines": why(store, reference, number).summary.splitlines()[1:]}
