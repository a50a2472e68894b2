"""A new kind of rule needs only its own classes and an entry in the list of kinds.

The kind made here is a lookup table: of the rules that match, the one that tests most attributes acts.
"""

from pathlib import Path
from typing import Required

import pytest
from pydantic import with_config
from samples import population
from typing_extensions import TypedDict

import alcs_db as alcs
from alcs_db.checking import STRICT_KEYS
from alcs_db.rules.decision_list import DecisionList, ListRule, at_random
from alcs_db.rules.kinds import registry
from alcs_db.rules.kinds.base import Phrases, RuleKind
from alcs_db.rules.kinds.json_form import JsonForm
from alcs_db.rules.kinds.learned import condition_cells, learned_tables
from alcs_db.rules.matching import NO_RULE
from alcs_db.service.pages import population as population_page
from alcs_db.service.pages.paging import RuleQuery

pytestmark = pytest.mark.core


@with_config(STRICT_KEYS)
class Entry(TypedDict, total=False):
    condition: Required[list[str]]
    actions: Required[list[int]]
    rule_no: int


class LookupForm(JsonForm):
    rule_type = Entry

    def tables(self, rules):
        return learned_tables([rule | {"outcome_counts": []} for rule in rules])

    def documents(self, population):
        return [
            {"rule_no": rule_no, "condition": cells, "actions": list(act.actions)}
            for (rule_no, cells), act in zip(condition_cells(population).items(), population.kind.acts(), strict=True)
        ]


class LookupRules(RuleKind):
    description = "a lookup table"
    learner_name = "lookup"
    json_form = LookupForm()

    def problems(self):
        if (self.population.lengths("actions") != 1).any():
            yield "an entry of a lookup table has exactly one action"

    @property
    def decision_list(self):
        most_specific_first = sorted(DecisionList.of(self.population).rules, key=lambda rule: -len(rule.tests))
        return DecisionList([*most_specific_first, ListRule(NO_RULE, {}, at_random(self.action_span))])

    def phrases(self, words):
        conditions = condition_cells(self.population).values()
        return [
            Phrases(words.cells(cells, "anywhere"), words.command(words.act(act)), [])
            for cells, act in zip(conditions, self.acts(), strict=True)
        ]

    def how_to_read(self):
        return ["The most specific entry that matches acts."]


EAST, WEST = 2, 6
# Woods100 is a corridor with the exit in its middle. Only the cells at its ends, and beside the exit, show the way.
ENTRIES = [("########", EAST), ("######9#", WEST), ("##1#####", WEST)]


@pytest.fixture
def table(store):
    registry.KINDS.insert(0, LookupRules)
    rules = [{"condition": list(condition), "actions": [action]} for condition, action in ENTRIES]
    try:
        alcs.save(store, "table", population(rules, learner="lookup"), environment="Woods100")
        yield store.population("table")
    finally:
        registry.KINDS.remove(LookupRules)


def test_it_is_stored_checked_and_read_back_from_every_file(table, store):
    assert isinstance(table.kind, LookupRules)
    assert not len(alcs.check(store))
    for name in ("table.json", "table.csv", "table.parquet"):
        alcs.export(store, "table", name)
        assert alcs.to_document(alcs.read_populations(name)["final"]) == alcs.to_document(table)
    with pytest.raises(alcs.AlcsError, match="exactly one action"):
        population([{"condition": ["#"], "actions": [0, 1]}], learner="lookup")
    with pytest.raises(alcs.AlcsError, match="not a lookup table"):
        alcs.save(store, "other", alcs.Agent("acs2", "Woods100").population(), learner="lookup")


def test_it_is_shown_in_its_own_words(table, store, cli):
    sentences = ["anywhere; go east", "exit to the west; go west", "wall to the east; go west"]
    assert [row["rule"] for row in cli("show", "table", "--format", "json").rows] == sentences
    alcs.export(store, "table", "table.md")
    assert "exit to the west" in Path("table.md").read_text()
    assert population_page.about(store, "table")["how_to_read"] == ["The most specific entry that matches acts."]
    found = population_page.listing(store, "table", RuleQuery(search="go west"), reliable=False, at=None)
    assert [row["rule_no"] for row in found["rules"]["rows"]] == [1, 2]
    assert store.sql("SELECT condition FROM rules ORDER BY rule_no")["condition"] == [entry[0] for entry in ENTRIES]


def test_it_chooses_and_plays_by_its_own_rule(table, store):
    prediction = alcs.predict(table, "1,5")
    assert (prediction.choice.rule, prediction.rules["rule_no"]) == (1, [0, 1])
    assert alcs.trace(store, "table", start="1,1").steps["rule_no"] == [0, 0, 0]
    # From the four cells on the way that lead to the exit it takes 3, 2, 1 and 1 steps, and the other two loop.
    [measured] = alcs.evaluate(store, "table")
    assert measured["frozen_steps"] == pytest.approx(
        (3 + 2 + 1 + 1 + 100 + 100) / 6, abs=4 * measured["frozen_steps_error"]
    )
    alcs.save(store, "shorter", table.keep([0, 1]))
    assert alcs.compare(store, "table", "shorter").policy["choice_b"] == ["east"]


@pytest.mark.parametrize(
    "command", ["compact table", "policy table", "plan table 1,1 exit", "train acs2 --from table", "history table 0"]
)
def test_what_it_cannot_do_is_refused_in_its_name(table, cli, command):
    assert cli(*command.split()).refused(" lookup table")
