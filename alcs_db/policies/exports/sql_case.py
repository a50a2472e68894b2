"""A policy as one SQL expression.

An inner query reads the row and finds the rule that decides. The action is chosen outside it, since a database may run
such a query once for all rows that are alike, and each row must make its own draw.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.environments.gymnasium.spaces import MASK
from alcs_db.errors import InputError
from alcs_db.formats.outputs import EXPORTED
from alcs_db.policies.exports.comparisons import comparisons_of
from alcs_db.policies.exports.interface import Interface
from alcs_db.policies.exports.sql_dialects import Dialect, indented, literal
from alcs_db.policies.exports.sql_values import comparison_sql, readings_of, retyped_checks
from alcs_db.rows import cell_text
from alcs_db.rules.decision_list import Act, DecisionList, ListRule
from alcs_db.rules.population import Population


def _any_of(options: Sequence[str]) -> str:
    return f"({' OR '.join(options)})" if len(options) > 1 else options[0] if options else "false"


@dataclass(frozen=True)
class _Choosing:
    """The SQL that gives actions."""

    dialect: Dialect
    meanings: Sequence[int | str | Sequence[int]]
    as_arrays: bool
    masked: bool

    def allows(self, action: int) -> str:
        """1 or 0. A mask that allows nothing is taken for none."""
        mask = self.dialect.column(MASK)
        allows_any = f"{self.dialect.allowed_from(mask, 0)} > 0"
        return f"CASE WHEN {allows_any} THEN {self.dialect.allows(mask, action)} ELSE 1 END"

    def _value(self, meaning: int | str | Sequence[int]) -> str:
        if isinstance(meaning, int | str):
            return literal(meaning) if isinstance(meaning, str) else str(meaning)
        return self.dialect.array(list(map(str, meaning)))

    def _taking(self, *actions: int) -> str:
        items = [self._value(self.meanings[action]) for action in actions]
        return self.dialect.array(items) if self.as_arrays else items[0]

    def _draw(self, actions: Sequence[int], weights: Sequence[str], weights_left: Sequence[str]) -> str:
        """Each test draws anew, so its chance is the action's weight over that of the actions which are left."""
        tests = [
            f"WHEN {self.dialect.uniform} * ({left}) < {weight} THEN {self._taking(action)}"
            for action, weight, left in zip(actions[:-1], weights, weights_left, strict=False)
        ]
        return f"CASE {' '.join(tests)} ELSE {self._taking(actions[-1])} END" if tests else self._taking(*actions)

    def of_rule(self, act: Act) -> str:
        if act.shares is None:
            return self._taking(*act.actions)
        if self.masked:
            weights = [f"{share:.9g} * {self.allows(action)}" for action, share in act.chances.items()]
            return self._draw(act.actions, weights, [" + ".join(weights[at:]) for at in range(len(weights))])
        left = [f"{sum(act.shares[at:]):.9g}" for at in range(len(act.shares))]
        return self._draw(act.actions, [f"{share:.9g}" for share in act.shares], left)

    def among_allowed(self) -> str:
        mask, actions = self.dialect.column(MASK), range(len(self.meanings))
        weights = [self.dialect.allows(mask, action) for action in actions]
        return self._draw(actions, weights, [self.dialect.allowed_from(mask, action) for action in actions])


def _tests(rule: ListRule, variables: Sequence[str], interface: Interface, choosing: _Choosing) -> Iterator[str]:
    for at, test in rule.tests.items():
        reader = interface.readers[at]
        comparisons = comparisons_of(test, reader)
        yield _any_of([comparison_sql(variables[at], own, reader, choosing.dialect) for own in comparisons])
    if choosing.masked:
        yield _any_of([f"{choosing.allows(action)} = 1" for action in rule.act.chances])


def case_expression(policy: Population, interface: Interface, about: Sequence[str], dialect: Dialect) -> str:
    if not isinstance(interface.actions[0], int | str):
        raise InputError("its actions are phenotypes, which SQL cannot resolve. Export it as .py.")
    if interface.part_values and policy.masked:
        raise InputError("its masks are for the parts of an action, which SQL cannot combine. Export it as .py.")
    rules, words = DecisionList.of(policy).rules, words_for(policy)
    has_sequences = any(len(rule.act.actions) > 1 and not rule.act.shares for rule in rules)
    choosing = _Choosing(dialect, interface.part_values or interface.actions, has_sequences, policy.masked)
    table, variables = readings_of(interface, words.attribute_names, dialect)

    finding = [f"WHEN {dialect.own_mark} THEN NULL  -- Other databases refuse this line."]
    finding += retyped_checks(interface, dialect)
    finding += [f"WHEN {variable} IS NULL THEN NULL" for variable in variables]
    acting = []
    for position, (rule, sentence) in enumerate(zip(rules, policy.kind.sentences(words), strict=True), 1):
        tests = " AND ".join(_tests(rule, variables, interface, choosing))
        finding.append(f"WHEN {tests or 'true'} THEN {position}")
        acting.append((choosing.of_rule(rule.act), f"{rule.rule_no}. {cell_text(sentence)}"))
    if policy.masked:
        finding.append(f"ELSE {len(rules) + 1}")
        acting.append((choosing.among_allowed(), "The mask forbids every rule that matches."))
    query = ["SELECT CASE", *indented(finding), "END FROM (", *indented(table), ")"]

    columns = list(dict.fromkeys(source.column for source in interface.sources))
    needs = f"It is for {dialect.name}, and reads {', '.join([*columns, MASK] if policy.masked else columns)}."
    header = [EXPORTED, *about, needs, "It gives NULL where a value is missing, or is of another kind."]
    return "\n".join([*(f"-- {cell_text(line)}" for line in header), *dialect.chosen(query, acting), ""])
