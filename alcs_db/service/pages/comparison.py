"""Two populations side by side."""

from alcs_db.analysis.rules.comparison import compare
from alcs_db.errors import InputError
from alcs_db.rows import Rows
from alcs_db.rules.text_parsing import parse_perception
from alcs_db.service.pages.paging import Paging, Reply, RuleQuery, whole
from alcs_db.service.pages.rule_search import page_of_rules
from alcs_db.service.pages.subject import Subject
from alcs_db.store.local import LocalStore

_SHORT = 20  # rows to a page
_OFFERS = """
    SELECT name || ':' || label AS reference FROM population JOIN run USING (run_id)
    WHERE contains(lower(reference), lower($typed)) AND attributes = coalesce((
        SELECT max(attributes) FROM population JOIN run USING (run_id)
        WHERE name = split_part($beside, ':', 1) AND name || ':' || label IN ($beside, $beside || ':final')
    ), attributes)
    ORDER BY label LIKE 'trial-%', population_id DESC LIMIT 30
"""


def offers(store: LocalStore, typed: str, beside: str) -> Reply:
    """Some populations with that in their names, which can be compared with the one `beside`."""
    return {"references": store.sql(_OFFERS, {"typed": typed, "beside": beside})["reference"]}


def _names_of_both(first: Subject, second: Subject) -> Reply:
    """As A has them, with the symbols that only B has."""
    names = first.names
    for attribute, other in zip(names["attributes"], second.names["attributes"], strict=False):
        known = dict(attribute["symbols"])
        attribute["symbols"] += [(symbol, words) for symbol, words in other["symbols"] if symbol not in known]
    return names


def comparison(
    store: LocalStore, a: str, b: str, query: RuleQuery, relation: str | None, offsets: dict[str, int]
) -> Reply:
    first, second = Subject(store, a), Subject(store, b)
    if first.row["attributes"] != second.row["attributes"] and first.row["rules"] and second.row["rules"]:
        raise InputError(
            f"These cannot be compared: A's rules are about {first.row['attributes']} attributes, "
            f"and B's about {second.row['attributes']}. Choose populations of one problem."
        )
    found = compare(store, a, b, play=False)
    pages = {name: Paging(offset=offsets[name], limit=_SHORT).of(getattr(found, name)) for name in offsets}
    for row in (row for page in pages.values() for row in page["rows"]):
        seen = parse_perception(row["perception"], first.row["attributes"])
        if "next" in row:
            change = first.wording.words.change(seen, parse_perception(row["next"], len(seen)))
            row["next"] = {"words": change, "symbols": row["next"]}
        row["perception"] = first.wording.perception(seen)
    rules = Rows(found.rules.arrow.drop_columns(["condition", "actions", "effect"]))
    shows_a = ["in B" not in relation.partition(",")[0] for relation in rules["relation"]]
    numbers = [number if shown else None for number, shown in zip(rules["rule_a"], shows_a, strict=True)]
    return pages | {
        "a": first.reference,
        "b": second.reference,
        "overview": whole(found.overview),
        "not_compared": found.not_compared,
        "names": _names_of_both(first, second),
        "models": found.models,
        "relations": sorted(set(rules["relation"])),
        "rules": page_of_rules(
            query, rules, (first.wording, numbers), (second.wording, rules["rule_b"]), relation=relation
        ),
    }
