"""Finding the rules that fit a search and a filter, and giving a page of them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from alcs_db.rows import Rows
from alcs_db.rules.decision_list import DecisionList
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD, rule_texts
from alcs_db.rules.words import Words
from alcs_db.service.pages.paging import Reply, RuleQuery
from alcs_db.service.pages.search_terms import ActionTerm, Term, TextTerm, ValueTerm, terms_of, words_of
from alcs_db.service.pages.wording import Wording

_NUMBER_COLUMNS = ("rule_no", "subsumer", "rule_a", "rule_b")
_RULE_NUMBER = re.compile(r"(rule )?(0|[1-9][0-9]{0,8})", re.IGNORECASE)


def _testing(rules: Population, term: ValueTerm) -> set[int]:
    """The numbers of the rules that state what the term does. A wildcard states nothing."""
    if rules.kind.has_ranges:
        if term.in_outcome:
            return set()
        return {
            rule.rule_no
            for rule in DecisionList.of(rules).rules
            if term.attribute in rule.tests
            and any(symbol in rule.tests[term.attribute] for symbol in term.symbols) != term.negated
        }
    part = rules.effects if term.in_outcome else rules.conditions
    has_symbol = pc.field("symbol").isin(pa.array(term.symbols, pa.string()))
    fitting = part.filter((pc.field("attribute") == term.attribute) & (~has_symbol if term.negated else has_symbol))
    return set(fitting["rule_no"].to_pylist())


def _beginning_with(rules: Population, actions: tuple[int, ...]) -> set[int]:
    """The numbers of the rules whose actions can begin so. A rule that draws its action can begin with any of them."""
    numbers = set()
    for rule_no, act in zip(rules.column("rule_no").tolist(), rules.kind.acts(), strict=True):
        sequences = [act.actions] if act.shares is None else [(action,) for action in act.actions]
        if any(sequence[: len(actions)] == actions for sequence in sequences):
            numbers.add(rule_no)
    return numbers


def _has_text(line: str, term: TextTerm) -> bool:
    padded = f" {' '.join(words_of(line.casefold()))} "
    return (f" {term.text}" if term.unfinished else f" {term.text} ") in padded


def _with_text(wording: Wording, term: TextTerm) -> set[int]:
    """The numbers of the rules that have the text, in words or in symbols."""
    numbers = set()
    for number, rule in wording.every_rule.items():
        for condition, action, outcomes in (rule["words"], rule["symbols"]):
            if any(_has_text(line, term) for line in (condition, action, *outcomes)):
                numbers.add(number)
                break
    rules = wording.population
    if rules.kind.has_ranges:
        return numbers
    # Words group the attributes that share a value, so each attribute's own statement is read as well.
    for part in (rules.conditions, rules.effects):
        for row in part.group_by(["attribute", "symbol"]).aggregate([("rule_no", "list")]).to_pylist():
            if _has_text(wording.words.statement(row["attribute"], row["symbol"]), term):
                numbers.update(row["rule_no_list"])
    return numbers


def _with_symbols(rules: Population, symbols: str, parts: Iterable[str]) -> set[int]:
    """The numbers of the rules with these symbols in these parts. Between spaces, 1 is not found in 12 or in -1."""
    whole_numbers = re.compile(rf"(?<![\d.-]){re.escape(symbols)}(?!\.?\d)")
    texts = rule_texts(rules)
    return {
        number
        for part in parts
        for number, text in zip(rules.column("rule_no").tolist(), texts[part].to_pylist(), strict=True)
        if text and (whole_numbers.search(text) if " " in text else symbols in text)
    }


def _fitting_term(wording: Wording, term: Term) -> set[int]:
    if isinstance(term, ValueTerm):
        return _testing(wording.population, term)
    if isinstance(term, ActionTerm):
        return _beginning_with(wording.population, term.actions)
    return _with_text(wording, term)


def _term_in_words(term: Term, words: Words) -> str:
    if isinstance(term, ActionTerm):
        return f"the action is {words.sequence(term.actions)}"
    if isinstance(term, TextTerm):
        return f"the text has “{term.text}”"
    values = " or ".join(words.symbol(term.attribute, symbol) for symbol in sorted(term.symbols))
    relation = "is not" if term.negated else "is"
    statement = f"{words.attribute_names[term.attribute]} {relation} {values or 'a value that no rule gives it'}"
    return f"{statement} in {'an outcome' if term.in_outcome else 'the condition'}"


def _filtered(query: RuleQuery, rules: Population) -> set[int]:
    """The numbers of the rules that pass the filter by attribute, value and action."""
    numbers = set(rules.column("rule_no").tolist())
    if query.attribute is not None and query.value is not None:
        numbers &= _testing(rules, ValueTerm(query.attribute, frozenset([query.value])))
    elif query.attribute is not None:
        numbers &= set(rules.conditions.filter(pc.field("attribute") == query.attribute)["rule_no"].to_pylist())
    if query.actions is not None:
        numbers &= _beginning_with(rules, (query.actions,))
    return numbers


def _rule_number(query: RuleQuery) -> int | None:
    """The number, if the search is for one such as "12" or "rule 12"."""
    match = _RULE_NUMBER.fullmatch(query.search.strip())
    return int(match[2]) if match else None


def _searched(query: RuleQuery, wording: Wording) -> tuple[set[int], list[str]]:
    """The numbers of the rules that fit the search, and how it was read if that tells more than its words."""
    rules = wording.population
    search = " ".join(query.search.split())
    if _rule_number(query) is not None:  # In effects, a number would find every count and probability.
        return _with_symbols(rules, search, ["condition"]), []
    terms = terms_of(search, rules, wording.words) if search else []
    only_text = all(isinstance(term, TextTerm) for term in terms)
    if search and only_text and (WILDCARD in search or not any(map(str.isalpha, search))):
        return _with_symbols(rules, search, ["condition", "effect"]), []
    numbers = set(rules.column("rule_no").tolist()).intersection(*(_fitting_term(wording, term) for term in terms))
    return numbers, [] if only_text else [_term_in_words(term, wording.words) for term in terms]


def _fitting_rows(
    query: RuleQuery, table: pa.Table, wordings: Sequence[Wording], keys: Sequence[tuple[int, int]]
) -> tuple[list[int], list[str]]:
    """The positions of the rows that fit, and how the search was read. `keys` has each row's side and rule number.

    The rows with the rule number that was searched for come first.
    """
    passing = [_filtered(query, wording.population) for wording in wordings]
    fitting, readings = zip(*(_searched(query, wording) for wording in wordings), strict=True)
    numbered: set[int] = set()
    if (wanted := _rule_number(query)) is not None:
        for name in set(_NUMBER_COLUMNS) & set(table.column_names):
            numbered.update(position for position, number in enumerate(table[name].to_pylist()) if number == wanted)
    positions = [
        position
        for position, (side, number) in enumerate(keys)
        if number in passing[side] and (number in fitting[side] or position in numbered)
    ]
    return sorted(positions, key=lambda position: position not in numbered), readings[0]


def page_of_rules(query: RuleQuery, rows: Rows, *sides: tuple[Wording, Sequence[int | None]], **equal: Any) -> Reply:
    """One page of the `rows` that fit the query and have the `equal` values, each with its `rule` described.

    The rows may be about the rules of several populations. Each of those `sides` is a wording, with a rule number
    for each row. A row shows the rule of the first side sides number for it is not None.
    """
    wordings = [wording for wording, _ in sides]
    keys = [
        next((side, number) for side, number in enumerate(numbers) if number is not None)
        for numbers in zip(*(numbers for _, numbers in sides), strict=True)
    ]
    positions, read_as = _fitting_rows(query, rows.arrow, wordings, keys)
    position_column = pa.array(positions, pa.int64())
    table = rows.arrow.take(position_column).append_column("position", position_column)
    page = query.model_copy(update={"search": ""}).of(Rows(table), **equal)

    shown_keys = [keys[row.pop("position")] for row in page["rows"]]
    described = [
        wording.rules(number for key_side, number in shown_keys if key_side == side)
        for side, wording in enumerate(wordings)
    ]
    for row, (side, number) in zip(page["rows"], shown_keys, strict=True):
        row["rule"] = described[side][number]
    return page | {"columns": rows.arrow.column_names, "read_as": read_as}
