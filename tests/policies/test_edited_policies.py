"""A policy's file that the user has edited."""

import json
from pathlib import Path

import pandas
import pytest
from samples import policy, population, rules_of

import alcs_db as alcs
from alcs_db.errors import InputError

RULES = [([{"from": "1", "to": "3"}], [0]), ([["2", "7"]], {1: 1 / 3, 2: 2 / 3}), ("#", [2])]
USAGE = [0.5, 0.3, 0.2]


def exported(ending):
    rules = [rule | {"usage": usage, "loss": 1.5} for rule, usage in zip(rules_of(policy(RULES)), USAGE, strict=True)]
    measured = population(
        rules, learner="policy", attribute_names=["level"], parameters={"policy": {"source": "final"}}
    )
    (path := Path(f"p.{ending}")).unlink(missing_ok=True)
    alcs.write_population(measured, path)
    return path


def imported(ending, edit):
    """`edit` takes and gives the rules, as dictionaries."""
    path = exported(ending)
    if ending == "json":
        document = json.loads(path.read_text())
        path.write_text(json.dumps(document | {"rules": edit(document["rules"])}))
    elif ending == "csv":
        pandas.DataFrame(edit(pandas.read_csv(path).to_dict("records"))).to_csv(path)
    else:
        pandas.DataFrame(edit(pandas.read_parquet(path).to_dict("records"))).to_parquet(path)
    return alcs.read_populations(path)["final"]


def unnumbered(rule):
    return {name: value for name, value in rule.items() if name != "rule_no"}


EDITS = {
    "renumbered": (lambda rules: [rules[1] | {"rule_no": 1}, rules[0] | {"rule_no": 2}, rules[2]], [1, 0, 2]),
    "unnumbered": (lambda rules: [unnumbered(rules[at]) for at in (1, 0, 2)], [1, 0, 2]),
    "first deleted": (lambda rules: rules[1:], [1, 2]),
    "copied": (lambda rules: [rules[0], *rules], [0, 0, 1, 2]),
    "added": (lambda rules: [unnumbered(rules[1]), *rules], [1, 0, 1, 2]),
    "other action": (lambda rules: [rules[0] | {"actions": rules[2]["actions"]}, *rules[1:]], [2, 1, 2]),
    "other test": (lambda rules: [rules[0] | {"condition": rules[1]["condition"]}, *rules[1:]], [0, 1, 2]),
}


@pytest.mark.parametrize("ending", ["csv", "parquet", "json"])
def test_an_edited_policy_has_the_files_order_and_no_old_figures(ending):
    untouched = imported(ending, list)
    assert (untouched.rules["usage"].to_pylist(), "policy" in untouched.parameters) == (USAGE, True)
    for name, (edit, first_actions) in EDITS.items():
        edited = imported(ending, edit)
        assert [rule["actions"][0] for rule in rules_of(edited)] == first_actions, name
        assert not any(rule.keys() & {"usage", "loss"} for rule in rules_of(edited)), name
        assert (edited.attribute_names, "policy" in edited.parameters) == (["level"], False), name
    with pytest.raises(InputError, match="rule_no 1 stands after rule_no 2"):
        imported(ending, lambda rules: [rules[1], rules[0], rules[2]])
