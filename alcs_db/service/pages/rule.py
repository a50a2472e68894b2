"""One rule: what it says, where it matches, what compactions made of it, and its history."""

from collections.abc import Sequence
from typing import Any

from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.rules.explanation import reason_sentence, why
from alcs_db.analysis.rules.history import history_of, rules_of_descent
from alcs_db.analysis.words.perceptions import acting_perceptions
from alcs_db.environments.builtin.maze import Maze, maze_of
from alcs_db.errors import NotFoundError
from alcs_db.formats.row_files import plain_records
from alcs_db.rows import Rows
from alcs_db.rules.population import Population
from alcs_db.rules.transitions import Perception
from alcs_db.service.pages.paging import Paging, Reply, RuleQuery, whole
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore
from alcs_db.store.scripts import script

_ROWS_IN_SHORT_PAGE = 10  # The view has several tables.


def _matching(rule: Population, perceptions: Sequence[Perception]) -> list[Perception]:
    positions, _ = rule.kind.matches(perceptions)
    return [perceptions[position] for position in positions]


def _decides(subject: Subject, number: int, perceptions: Sequence[Perception]) -> list[bool]:
    """Whether the rule with this number makes the greedy choice at each perception."""
    return [choice.rule == number for choice in greedy_choices(subject.rules, perceptions)] if perceptions else []


def _cells_matched(subject: Subject, rule: Population, number: int, maze: Maze) -> Reply:
    perception_at = maze.seen_from()
    matching = _matching(rule, list(dict.fromkeys(perception_at.values())))
    decides_at = dict(zip(matching, _decides(subject, number, matching), strict=True))
    cells = {
        f"{row},{column}": decides_at[perception]
        for (row, column), perception in perception_at.items()
        if perception in decides_at
    }
    return {"cells": cells}


def _perceptions_matched(subject: Subject, rule: Population, number: int, offset: int) -> Reply:
    """A page of the perceptions that the rule matches, among those that training met or the environment lists."""
    steps_at: dict[Perception, Any] = subject.store.perceptions(subject.run_name)
    if not steps_at and subject.environment and subject.environment.transitions:
        steps_at = dict.fromkeys(acting_perceptions(subject.environment.transitions))
    matching = _matching(rule, list(steps_at))
    shown = matching[offset : offset + _ROWS_IN_SHORT_PAGE]
    rows = [
        {"perception": subject.wording.perception(symbols), "training_steps": steps_at[symbols], "decides": decides}
        for symbols, decides in zip(shown, _decides(subject, number, shown), strict=True)
    ]
    page = {"columns": ["perception", "training_steps", "decides"], "rows": rows}
    paging = {"total": len(matching), "offset": offset, "limit": _ROWS_IN_SHORT_PAGE}
    return {"known": len(steps_at), "perceptions": page | paging}


def _where_it_matches(subject: Subject, rule: Population, number: int, offset: int) -> Reply:
    if maze := maze_of(subject.environment):
        return _cells_matched(subject, rule, number, maze)
    return _perceptions_matched(subject, rule, number, offset)


def _history(subject: Subject, learned: Subject, number: int, offset: int) -> Reply | None:
    rules = learned.rules
    if rules.rules["rule_id"].null_count:
        return None
    history = history_of(subject, number)
    descent = Paging(offset=offset, limit=_ROWS_IN_SHORT_PAGE).of(history.descent)
    number_of = dict(zip(rules.column("rule_id").tolist(), rules.column("rule_no").tolist(), strict=True))
    ancestors = learned.wording.described(rules_of_descent(descent["rows"], rules))
    for row, ancestor in zip(descent["rows"], ancestors, strict=True):
        row["rule"] = ancestor
        row["second_parent_no"] = number_of.get(row["second_parent_id"])
    return {"summary": history.summary, "descent": descent, "checkpoints": whole(history.checkpoints)}


def _in_compactions(learned: Subject, number: int, offset: int) -> Reply:
    """The verdict of each compaction on the rule, and a page of the rules that it absorbed."""
    the_rule = {"parts": learned.row["parts_id"], "rule": number}
    verdicts: list[Reply] = [
        {name: row[name] for name in ("label", "kept", "reason", "subsumer")} | {"sentence": reason_sentence(row, row)}
        for row in learned.store.sql(script("pages/verdicts_on_rule"), the_rule)
    ]
    absorbed = learned.store.sql(script("pages/absorbed_by_rule"), the_rule)
    query = RuleQuery(offset=offset, limit=_ROWS_IN_SHORT_PAGE)
    return {
        "verdicts": verdicts,
        "subsumers": learned.wording.rules(row["subsumer"] for row in verdicts),
        "absorbed": page_of_rules(query, absorbed, (learned.wording, absorbed["rule_no"])),
    }


def rule(store: LocalStore, reference: str, number: int, offsets: dict[str, int]) -> Reply:
    """The rule with this number. In a compaction, it may be one that was removed."""
    subject = Subject.named(store, reference)
    is_present = number in subject.rules.column("rule_no")
    learned = subject  # the population before any compaction
    while learned.row["method"]:
        learned = learned.sibling(learned.row["source"])
    the_rule = (subject if is_present else learned).rules.keep([number])
    if not len(the_rule):
        raise NotFoundError(f"{subject.reference} has no rule {number}.")
    reply = {
        "rule": learned.wording.rules([number])[number],
        "present": is_present,
        "learned": learned.reference,
        "figures": plain_records(Rows(the_rule.kind.figures()))[0],
        "where": _where_it_matches(subject, the_rule, number, offsets["where"]),
    }
    if not the_rule.kind.is_learned:
        return reply
    return reply | {
        "reliable": bool(the_rule.kind.reliable()[0]) if the_rule.kind.has_effects else None,
        **_in_compactions(learned, number, offsets["absorbed"]),
        "history": _history(subject, learned, number, offsets["descent"]),
    }


def worth(store: LocalStore, reference: str, number: int) -> Reply:
    """What a policy loses without a rule."""
    _the_rule_in_words, *lines = why(store, reference, number).summary.splitlines()
    return {"lines": lines}
