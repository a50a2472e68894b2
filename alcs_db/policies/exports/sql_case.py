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
from alcs_db.policies.exports.sql_dialects import Dialect, any_of, indented, literal
from alcs_db.policies.exports.sql_values import comparison_sql, readings_of, retyped_checks
from alcs_db.rows import cell_text
from alcs_db.rules.decision_list import Act, DecisionList, ListRule
from alcs_db.rules.population import Population


@dataclass(frozen=True)
class _ActionWriter:
    """Writes the SQL that gives actions."""

    dialect: Dialect
    meanings: Sequence[int | str | Sequence[int]]  # each action as the environment takes it
    as_arrays: bool  # If any rule has a sequence, every result is an array of actions.
    masked: bool

    def allows(self, action: int) -> str:
        """The SQL that is 1 if the action is allowed, and else 0. A mask that allows nothing is taken for none."""
        mask = self.dialect.column(MASK)
        allows_any = f"{self.dialect.allowed_from(mask, 0)} > 0"
        return f"CASE WHEN {allows_any} THEN {self.dialect.allows(mask, action)} ELSE 1 END"

    def _value(self, meaning: int | str | Sequence[int]) -> str:
        if isinstance(meaning, str):
            return literal(meaning)
        if isinstance(meaning, int):
            return str(meaning)
        return self.dialect.array(list(map(str, meaning)))

    def _taking(self, *actions: int) -> str:
        items = [self._value(self.meanings[action]) for action in actions]
        return self.dialect.array(items) if self.as_arrays else items[0]

    def _draw(self, actions: Sequence[int], weights: Sequence[str], weights_left: Sequence[str]) -> str:
        """The SQL of a draw. Each WHEN draws anew, by its action's weight over that of the actions which are left."""
        tests = [
            f"WHEN {self.dialect.uniform} * ({left}) < {weight} THEN {self._taking(action)}"
            for action, weight, left in zip(actions[:-1], weights, weights_left, strict=False)
        ]
        return f"CASE {' '.join(tests)} ELSE {self._taking(actions[-1])} END" if tests else self._taking(*actions)

    def of_rule(self, act: Act) -> str:
        if act.shares is None:
            return self._taking(*act.actions)
        positions = range(len(act.shares))
        if self.masked:
            weights = [f"{share:.9g} * {self.allows(action)}" for action, share in act.chances.items()]
            weights_left = [" + ".join(weights[position:]) for position in positions]
        else:
            weights = [f"{share:.9g}" for share in act.shares]
            weights_left = [f"{sum(act.shares[position:]):.9g}" for position in positions]
        return self._draw(act.actions, weights, weights_left)

    def among_allowed(self) -> str:
        """The SQL that draws any action which the mask allows."""
        mask = self.dialect.column(MASK)
        actions = range(len(self.meanings))
        weights = [self.dialect.allows(mask, action) for action in actions]
        return self._draw(actions, weights, [self.dialect.allowed_from(mask, action) for action in actions])


def _tests(rule: ListRule, variables: Sequence[str], interface: Interface, actions: _ActionWriter) -> Iterator[str]:
    """The conditions that must all hold for the rule to decide."""
    for attribute, test in rule.tests.items():
        variable, reader = variables[attribute], interface.readers[attribute]
        comparisons = comparisons_of(test, reader)
        yield any_of([comparison_sql(variable, comparison, reader, actions.dialect) for comparison in comparisons])
    if actions.masked:
        yield any_of([f"{actions.allows(action)} = 1" for action in rule.act.chances])


def case_expression(policy: Population, interface: Interface, about: Sequence[str], dialect: Dialect) -> str:
    """The text of a whole file with the policy's expression. The sentences `about` it make its header."""
    if not isinstance(interface.actions[0], int | str):
        raise InputError("its actions are phenotypes, which SQL cannot resolve. Export it as .py.")
    if interface.part_values and policy.masked:
        raise InputError("its masks are for the parts of an action, which SQL cannot combine. Export it as .py.")
    rules = DecisionList.of(policy).rules
    words = words_for(policy)
    has_sequences = any(len(rule.act.actions) > 1 and not rule.act.shares for rule in rules)
    actions = _ActionWriter(dialect, interface.part_values or interface.actions, has_sequences, policy.masked)
    table, variables = readings_of(interface, words.attribute_names, dialect)

    cases = [f"WHEN {dialect.signature} THEN NULL  -- Other databases refuse this line."]
    cases += retyped_checks(interface, dialect)
    cases += [f"WHEN {variable} IS NULL THEN NULL" for variable in variables]
    results = []  # for each position that the query can give, the SQL of the action and a comment
    for position, (rule, sentence) in enumerate(zip(rules, policy.kind.sentences(words), strict=True), 1):
        tests = " AND ".join(_tests(rule, variables, interface, actions))
        cases.append(f"WHEN {tests or 'true'} THEN {position}")
        results.append((actions.of_rule(rule.act), f"{rule.rule_no}. {cell_text(sentence)}"))
    if policy.masked:
        cases.append(f"ELSE {len(rules) + 1}")
        results.append((actions.among_allowed(), "The mask forbids every rule that matches."))
    query = ["SELECT CASE", *indented(cases), "END FROM (", *indented(table), ")"]

    columns = list(dict.fromkeys(source.column for source in interface.sources))
    if policy.masked:
        columns.append(MASK)
    requirements = f"It is for {dialect.name}, and reads {', '.join(columns)}."
    header = [EXPORTED, *about, requirements, "It gives NULL where a value is missing, or is of another kind."]
    return "\n".join([*(f"-- {cell_text(line)}" for line in header), *dialect.pick(query, results), ""])
