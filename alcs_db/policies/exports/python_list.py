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

_TAKEN_NAMES = {
    *keyword.kwlist,
    *dir(builtins),
    "observation",
    "values",
    "mask",
    "allowed",
    "chances",
    "random",
    "lower_end",
}


def _comparison(variable: str, comparison: Interval | Among) -> str:
    if isinstance(comparison, Among):
        values = comparison.values
        return f"{variable} in {tuple(values)!r}" if len(values) > 1 else f"{variable} == {values[0]!r}"
    low, high, includes_high, of_text = comparison
    number = f"lower_end({variable})" if of_text else variable
    if math.isinf(high):
        low_text = number_text(low) if math.isfinite(low) else f"float({str(low)!r})"
        return f"{number} >= {low_text}"
    below = "<=" if includes_high else "<"
    upper_test = f"{number} {below} {number_text(high)}"
    return f"{number_text(low)} <= {upper_test}" if math.isfinite(low) else upper_test


def _test(variable: str, test: Test, reader: ValueReader) -> str:
    options = [_comparison(variable, comparison) for comparison in comparisons_of(test, reader)] or ["False"]
    return f"({' or '.join(options)})" if len(options) > 1 else options[0]


def _action(meaning: object) -> str:
    """The Python for an action as the environment takes it. A dictionary has the chances of several."""
    return f"_draw({meaning!r})" if isinstance(meaning, dict) else repr(meaning)


def _meaning_of(position: str, meanings: Sequence[object]) -> str:
    """The Python for the action at a `position` that is only known when the code runs."""
    if meanings == list(range(len(meanings))):
        return position
    return f"_draw({meanings!r}[{position}])" if isinstance(meanings[0], dict) else f"{meanings!r}[{position}]"


def _mask_test(act: Act) -> str:
    """The test that the mask allows the act. For a draw, it also leaves the allowed `chances` in a variable."""
    if act.shares is None:
        return f"{act.actions[0]} in allowed"
    return f"(chances := {{a: p for a, p in {act.chances!r}.items() if a in allowed}})"


def _return_statement(act: Act, meanings: Sequence[object], masked: bool) -> str:
    if act.shares is None:
        actions = [_action(meanings[action]) for action in act.actions]
    else:
        actions = [_meaning_of("_draw(chances)" if masked else f"_draw({act.chances!r})", meanings)]
    return f"return ({', '.join(actions)})" if len(actions) > 1 else f"return ({actions[0]},)"


def _body(policy: Population, interface: Interface) -> Iterator[str]:
    """The lines of the function `decide`."""
    rules = DecisionList.of(policy).rules
    words = words_for(policy)
    variables = variable_names(words.attribute_names, _TAKEN_NAMES)
    if policy.masked:
        yield "allowed = _allowed(observation, mask)"
    yield "values = _values(observation)"
    for attribute in sorted({attribute for rule in rules for attribute in rule.tests}):
        yield f"{variables[attribute]} = values[{interface.order[attribute]}]"
    for rule, sentence in zip(rules, policy.kind.sentences(words), strict=True):
        tests = [
            _test(variables[attribute], test, interface.readers[attribute]) for attribute, test in rule.tests.items()
        ]
        if policy.masked:
            tests.append(_mask_test(rule.act))
        statement = _return_statement(rule.act, interface.actions, policy.masked)
        yield ""
        yield comment(f"{rule.rule_no}. {sentence}")
        if tests:
            yield f"if {' and '.join(tests)}:"
            yield f"    {statement}"
        else:
            yield statement
    if policy.masked:
        yield f"return ({_meaning_of('random.choice(allowed)', interface.actions)},)"


def list_module(policy: Population, interface: Interface, about: Sequence[str]) -> str:
    parameters = "observation"
    summary = "The actions to take, in order."
    if policy.masked:
        parameters += ", mask=None"
        summary += " Decide again as soon as a mask forbids the next."
    lines = [f"def decide({parameters}):", f'    """{summary}"""']
    lines += [f"    {line}" if line else "" for line in _body(policy, interface)]
    return module(about, interface, "\n".join(lines) + "\n")
