"""A policy as one CASE expression, over columns that are named after its attributes."""

import math
import re
from collections.abc import Sequence

from alcs_db.analysis.list_words import ListWords
from alcs_db.environments.bins import number_text
from alcs_db.environments.symbols import value_text
from alcs_db.errors import InputError
from alcs_db.formats.outputs import EXPORTED
from alcs_db.policies.exports.interface import Interface
from alcs_db.rows import cell_text
from alcs_db.rules.decision_list import Act, DecisionList, Range, Test
from alcs_db.rules.population import Population


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace(quote, 2 * quote) + quote


def _test(column: str, test: Test, numeric: bool) -> str:
    if isinstance(test, Range):
        signs = zip((">=", "<" if test.binned else "<="), test.bounds, strict=True)
        return (
            " AND ".join(f"{column} {sign} {number_text(end)}" for sign, end in signs if math.isfinite(end)) or "true"
        )
    values = [symbol if numeric else _quoted(value_text(symbol), "'") for symbol in test]
    return f"{column} IN ({', '.join(values)})" if values[1:] else f"{column} = {values[0]}"


def _result(act: Act, meanings: Sequence[object], as_arrays: bool) -> str:
    def taking(*actions: int) -> str:
        listed = ", ".join(_quoted(one, "'") if isinstance(one := meanings[at], str) else str(one) for at in actions)
        return f"ARRAY[{listed}]" if as_arrays else listed

    if not (act.shares and act.shares[1:]):
        return taking(*act.actions)
    # Each test draws anew, so its chance is a share of what is left.
    tests = [
        f"WHEN random() < {share / sum(act.shares[at:]):.6g} THEN {taking(act.actions[at])}"
        for at, share in enumerate(act.shares[:-1])
    ]
    return f"CASE {' '.join(tests)} ELSE {taking(act.actions[-1])} END"


def case_expression(policy: Population, interface: Interface, about: Sequence[str]) -> str:
    if not isinstance(interface.actions[0], int | str):
        raise InputError("its actions are phenotypes, which SQL cannot resolve. Export it as .py.")
    rules, words = DecisionList.of(policy).rules, ListWords(policy)
    as_arrays = any(rule.act.actions[1:] and not rule.act.shares for rule in rules)
    named = [(at, test) for rule in rules for at, test in rule.tests.items() if not isinstance(test, Range)]
    texts = {at for at, test in named if not all(re.fullmatch("0|-?[1-9][0-9]*", symbol) for symbol in test)}
    masked = ["It takes no notice of the action mask."] * policy.masked
    lines = [*(f"-- {cell_text(line)}" for line in (EXPORTED, *about, *masked)), "CASE"]
    for rule in rules:
        tests = [
            _test(_quoted(words.attribute_names[at], '"'), test, at not in texts) for at, test in rule.tests.items()
        ]
        start = f"WHEN {' AND '.join(tests) or 'true'} THEN" if rule is not rules[-1] or not rules[1:] else "ELSE"
        result = _result(rule.act, interface.actions, as_arrays)
        lines.append(f"    {start} {result}  -- {rule.rule_no}. {cell_text(words.doing(words.choice(rule)))}")
    return "\n".join([*lines, "END", ""])
