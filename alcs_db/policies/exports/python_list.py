"""A policy as a Python module: one function of plain if statements."""

import builtins
import keyword
import math
import re
from collections.abc import Iterator, Sequence

from alcs_db.analysis.list_words import ListWords
from alcs_db.environments.bins import number_text
from alcs_db.environments.symbols import value_text
from alcs_db.policies.exports.interface import Interface
from alcs_db.policies.exports.python_module import comment, module
from alcs_db.rules.decision_list import Act, DecisionList, Range, Test, interval_of
from alcs_db.rules.population import Population

_TAKEN = {*keyword.kwlist, *dir(builtins), "observation", "mask", "allowed", "chances", "random", "enum"}


def _variables(names: Sequence[str]) -> list[str]:
    found: list[str] = []
    for name in names:
        variable = re.sub(r"[^a-z0-9]+", "_", name.lower().replace("'", "")).strip("_")
        variable = variable if variable[:1].isalpha() else f"value_{variable}"
        while variable in _TAKEN or variable in found:
            variable += "_"
        found.append(variable)
    return found


def _test(variable: str, test: Test, numeric: bool) -> str:
    if isinstance(test, Range):
        (low, high), below = test.bounds, "<" if test.binned else "<="
        if math.isinf(high):
            return f"{variable} >= {number_text(low)}" if math.isfinite(low) else "True"
        return f"{number_text(low)} <= " * math.isfinite(low) + f"{variable} {below} {number_text(high)}"
    values = [number_text(interval_of(one)[0]) if numeric else repr(value_text(one)) for one in test]
    return f"{variable} in ({', '.join(values)})" if values[1:] else f"{variable} == {values[0]}"


def _conversion(tests: Sequence[Test], text: bool) -> str:
    """`float` widens a float32 before it meets a cut point, as reading an observation does."""
    if any(isinstance(test, Range) and (text or test.of_bins) for test in tests):
        return "float"
    named = [symbol for test in tests if not isinstance(test, Range) for symbol in test]
    return "_text" if text or not all(re.fullmatch(r"-?[0-9]{1,15}", symbol) for symbol in named) else "int"


def _action(meaning: object) -> str:
    return f"_draw({meaning!r})" if isinstance(meaning, dict) else repr(meaning)


def _acting(act: Act, interface: Interface, masked: bool) -> tuple[list[str], str]:
    """What the mask must allow, and the statement that returns the actions."""
    meanings = interface.actions
    if act.shares is None:
        listed = ", ".join(_action(meanings[action]) for action in act.actions)
        return [f"{act.actions[0]} in allowed"] * masked, f"return ({listed}{',' * (len(act.actions) == 1)})"
    chances, guard = repr(act.chances), []
    if masked:
        chances, guard = "chances", [f"(chances := {{a: p for a, p in {chances}.items() if a in allowed}})"]
    return guard, f"return ({_meaning_of(f'_draw({chances})', meanings)},)"


def _meaning_of(position: str, meanings: Sequence[object]) -> str:
    if meanings == list(range(len(meanings))):
        return position
    return f"_draw({meanings!r}[{position}])" if isinstance(meanings[0], dict) else f"{meanings!r}[{position}]"


def _body(policy: Population, interface: Interface, masked: bool) -> Iterator[str]:
    rules, words = DecisionList.of(policy).rules, ListWords(policy)
    variables, numeric = _variables(words.attribute_names), {}
    yield from ["allowed = _allowed(observation, mask)"] * masked
    yield from ["observation = _in_order(observation)"] * bool(interface.columns)
    for at in sorted({at for rule in rules for at in rule.tests}):
        conversion = _conversion([rule.tests[at] for rule in rules if at in rule.tests], interface.texts[at])
        value, numeric[at] = interface.values[at], conversion != "_text"
        yield f"{variables[at]} = {value if 'int(' in value[:5] and numeric[at] else f'{conversion}({value})'}"
    for rule in rules:
        guard, statement = _acting(rule.act, interface, masked)
        tests = [*(_test(variables[at], test, numeric[at]) for at, test in rule.tests.items()), *guard]
        yield from ("", comment(f"{rule.rule_no}. {words.sentence(rule)}"))
        yield from (f"if {' and '.join(tests)}:", f"    {statement}") if tests else [statement]
    yield from [f"return ({_meaning_of('random.choice(allowed)', interface.actions)},)"] * masked


def list_module(policy: Population, interface: Interface, about: Sequence[str]) -> str:
    masked = policy.masked
    said = "The actions to take, in order." + " Decide again as soon as a mask forbids the next." * masked
    lines = [f"def decide(observation{', mask=None' * masked}):", f'    """{said}"""']
    lines += [line and f"    {line}" for line in _body(policy, interface, masked)]
    return module(about, interface, "\n".join(lines) + "\n")
