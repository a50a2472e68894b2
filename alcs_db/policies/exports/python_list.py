"""A policy as a Python module: one function of plain if statements."""

import builtins
import keyword
import math
from collections.abc import Iterator, Sequence

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.readers import ValueReader
from alcs_db.exact import number_text
from alcs_db.policies.exports.comparisons import Among, Interval, comparisons_of, variable_names
from alcs_db.policies.exports.interface import Interface
from alcs_db.policies.exports.python_module import comment, module
from alcs_db.rules.decision_list import Act, DecisionList, Test
from alcs_db.rules.population import Population

_TAKEN = {*keyword.kwlist, *dir(builtins), "observation", "values", "mask", "allowed", "chances", "random", "lower_end"}


def _comparison(variable: str, comparison: Interval | Among) -> str:
    if isinstance(comparison, Among):
        values = comparison.values
        return f"{variable} in {tuple(values)!r}" if len(values) > 1 else f"{variable} == {values[0]!r}"
    low, high, includes_high, of_text = comparison
    number, below = f"lower_end({variable})" if of_text else variable, "<=" if includes_high else "<"
    if math.isinf(high):
        return f"{number} >= {number_text(low) if math.isfinite(low) else f'float({str(low)!r})'}"
    upper = f"{number} {below} {number_text(high)}"
    return f"{number_text(low)} <= {upper}" if math.isfinite(low) else upper


def _test(variable: str, test: Test, reader: ValueReader) -> str:
    options = [_comparison(variable, comparison) for comparison in comparisons_of(test, reader)] or ["False"]
    return f"({' or '.join(options)})" if len(options) > 1 else options[0]


def _action(meaning: object) -> str:
    return f"_draw({meaning!r})" if isinstance(meaning, dict) else repr(meaning)


def _meaning_of(position: str, meanings: Sequence[object]) -> str:
    if meanings == list(range(len(meanings))):
        return position
    return f"_draw({meanings!r}[{position}])" if isinstance(meanings[0], dict) else f"{meanings!r}[{position}]"


def _mask_test(act: Act) -> str:
    if act.shares is None:
        return f"{act.actions[0]} in allowed"
    return f"(chances := {{a: p for a, p in {act.chances!r}.items() if a in allowed}})"


def _returning(act: Act, meanings: Sequence[object], masked: bool) -> str:
    if act.shares is None:
        actions = [_action(meanings[action]) for action in act.actions]
    else:
        actions = [_meaning_of("_draw(chances)" if masked else f"_draw({act.chances!r})", meanings)]
    return f"return ({', '.join(actions)})" if len(actions) > 1 else f"return ({actions[0]},)"


def _body(policy: Population, interface: Interface) -> Iterator[str]:
    rules, words = DecisionList.of(policy).rules, words_for(policy)
    variables = variable_names(words.attribute_names, _TAKEN)
    if policy.masked:
        yield "allowed = _allowed(observation, mask)"
    yield "values = _values(observation)"
    for at in sorted({at for rule in rules for at in rule.tests}):
        yield f"{variables[at]} = values[{interface.order[at]}]"
    for rule, sentence in zip(rules, policy.kind.sentences(words), strict=True):
        tests = [_test(variables[at], test, interface.readers[at]) for at, test in rule.tests.items()]
        if policy.masked:
            tests.append(_mask_test(rule.act))
        statement = _returning(rule.act, interface.actions, policy.masked)
        yield from ("", comment(f"{rule.rule_no}. {sentence}"))
        yield from (f"if {' and '.join(tests)}:", f"    {statement}") if tests else [statement]
    if policy.masked:
        yield f"return ({_meaning_of('random.choice(allowed)', interface.actions)},)"


def list_module(policy: Population, interface: Interface, about: Sequence[str]) -> str:
    parameters, summary = "observation", "The actions to take, in order."
    if policy.masked:
        parameters, summary = "observation, mask=None", f"{summary} Decide again as soon as a mask forbids the next."
    lines = [f"def decide({parameters}):", f'    """{summary}"""']
    lines += [line and f"    {line}" for line in _body(policy, interface)]
    return module(about, interface, "\n".join(lines) + "\n")
