"""Tables that no reader of ours would give, as a user's own code or a damaged archive can hold them."""

from dataclasses import replace

import pyarrow as pa
import pytest
from samples import policy, population, rule

from alcs_db.rules.invariants import problem_of

PLAIN = population([rule("0#", 0, "1#"), rule("1#", 1, "0#")])
PAIRED = population([{"condition": [symbol], "genotype": "01"} for symbol in "01"], action_count=2)
POLICY = policy([("0", [0]), ("#", [1])], action_count=2)


def with_column(rules, name, values):
    table = rules.rules
    column = pa.array(values, table[name].type)
    return replace(rules, rules=table.set_column(table.column_names.index(name), table.schema.field(name), column))


@pytest.mark.parametrize(
    ("rules", "name", "values", "words"),
    [
        (PLAIN, "rule_no", [1, 1], "stands twice"),
        (PLAIN, "actions", [[0], [-1]], "an action is out of range"),
        (PLAIN, "outcome_counts", [[1], [0]], "count is out of range"),
        (PLAIN, "aliased_state", [["0"], None], "not a whole perception"),
        (PAIRED, "genotype", ["01", None], "have a genotype"),
        (PAIRED, "genotype", ["01", "011"], "differ in length"),
        (PAIRED, "genotype", ["01", "0x"], "0x"),
        (PAIRED, "actions", [[0], []], "has actions too"),
        (POLICY, "shares", [[0.5, 0.5], None], "a share for each"),
        (POLICY, "usage", [2, 0], "usage, loss or support"),
        (POLICY, "actions", [[2], [1]], "beyond the action_count"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_column_is_named(rules, name, values, words):
    assert problem_of(rules) is None
    assert words in problem_of(with_column(rules, name, values))
