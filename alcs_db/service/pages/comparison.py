"""Two populations side by side."""

from alcs_db.analysis.rules.comparison import compare_stored
from alcs_db.analysis.rules.rule_comparison import RELATIONS_OF_B
from alcs_db.errors import InputError
from alcs_db.rows import Rows
from alcs_db.rules.text_parsing import parse_perception
from alcs_db.service.pages.paging import Paging, Reply, RuleQuery, whole
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore
from alcs_db.store.scripts import script

_ROWS_IN_SHORT_PAGE = 20


def offers(store: LocalStore, typed: str, beside: str) -> Reply:
    """Some populations whose names hold what is `typed`, and that can be compared with the one `beside`."""
    return {"references": store.sql(script("pages/offers"), {"typed": typed, "beside": beside})["reference"]}


def _names_of_both(first: Subject, second: Subject) -> Reply:
    """The names of A's attributes, symbols and actions, with the symbols that only B has added."""
    names = first.names
    for attribute, other in zip(names["attributes"], second.names["attributes"], strict=False):
        known = dict(attribute["symbols"])
        attribute["symbols"] += [(symbol, words) for symbol, words in other["symbols"] if symbol not in known]
    return names


def _put_in_words(row: Reply, subject: Subject) -> None:
    """Give a row's perception, and any that follows it, both in words and in symbols."""
    perception = parse_perception(row["perception"], subject.row["attributes"])
    row["perception"] = subject.wording.perception(perception)
    if "next" in row:
        change = subject.wording.words.change(perception, parse_perception(row["next"], len(perception)))
        row["next"] = {"words": change, "symbols": row["next"]}


def comparison(
    store: LocalStore, a: str, b: str, query: RuleQuery, relation: str | None, offsets: dict[str, int]
) -> Reply:
    first, second = Subject.each_named(store, [a, b])
    if first.row["attributes"] != second.row["attributes"] and first.row["rules"] and second.row["rules"]:
        raise InputError(
            f"These cannot be compared: A's rules are about {first.row['attributes']} attributes, "
            f"and B's about {second.row['attributes']}. Choose populations of one problem."
        )
    Subject.read_together([first, second])
    compared = compare_stored(first, second, play=False)
    pages = {}
    for part, offset in offsets.items():
        pages[part] = Paging(offset=offset, limit=_ROWS_IN_SHORT_PAGE).of(getattr(compared, part))
        for row in pages[part]["rows"]:
            _put_in_words(row, first)
    rules = Rows(compared.rules.arrow.drop_columns(["condition", "actions", "effect"]))
    shown_from_a = [
        None if row_relation in RELATIONS_OF_B else number
        for number, row_relation in zip(rules["rule_a"], rules["relation"], strict=True)
    ]
    sides = (first.wording, shown_from_a), (second.wording, rules["rule_b"])
    return pages | {
        "a": first.reference,
        "b": second.reference,
        "overview": whole(compared.overview),
        "not_compared": compared.not_compared,
        "names": _names_of_both(first, second),
        "models": compared.models,
        "relations": sorted(set(rules["relation"])),
        "rules": page_of_rules(query, rules, *sides, relation=relation),
    }
