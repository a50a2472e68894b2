"""What the page is given: searches, filters, predictions and comparisons, without a browser."""

import itertools
import math
from dataclasses import replace

import pytest
from samples import population

import alcs_db as alcs
from alcs_db.analysis.words.vocabulary import words_for
from alcs_db.evaluation.budget import Budget
from alcs_db.service import pages
from alcs_db.service.compaction_options import Options
from alcs_db.service.pages.paging import RuleQuery

pytestmark = pytest.mark.xdist_group("page")  # they read the store of the page's tests


@pytest.fixture
def stored(site):
    with site[1].connection():
        yield site[1]


def found(store, reference, **asked):
    query = RuleQuery.model_construct(limit=100_000, **asked)
    return {row["rule_no"] for row in pages.population.listing(store, reference, query, False, None)["rules"]["rows"]}


def those(store, reference, test):
    """From the JSON form, which the search does not use."""
    rules = alcs.to_document(store.population(reference))["rules"]
    numbers = {rule.get("rule_no", position) for position, rule in enumerate(rules) if test(rule)}
    assert 0 < len(numbers) < len(rules)
    return numbers


def test_a_statement_finds_the_rules_that_make_it_and_no_others(stored):
    for symbol in "01":
        expected = those(stored, "mux-1", lambda rule, symbol=symbol: rule["condition"][0] == symbol)
        assert found(stored, "mux-1", search=f"address 0 is {symbol}") == expected
    assert found(stored, "mux-1", search="Address 0=1") == found(stored, "mux-1", attribute=0, value="1") == expected
    assert found(stored, "mux-1", attribute=0) == those(stored, "mux-1", lambda rule: rule["condition"][0] != "#")
    assert found(stored, "mux-1", search="address 0 and address 1 are 1") == those(
        stored, "mux-1", lambda rule: rule["condition"][:2] == ["1", "1"]
    )
    assert found(stored, "mux-1", search="address 0 is 7") == set()


def test_a_maze_is_searched_by_action_condition_and_outcome(stored):
    symbols = {name: symbol for symbol, name in alcs.environment("Woods101").symbol_names.items()}
    north, east, south = 0, 2, 4
    searches = {
        "go north": lambda rule: rule["actions"][0] == north,
        "go east, then east": lambda rule: rule["actions"][:2] == [east, east],
        "wall to the south": lambda rule: rule["condition"][south] == symbols["wall"],
        "go east; wall to the north and south": lambda rule: (
            rule["actions"][0] == east and rule["condition"][north] == rule["condition"][south] == symbols["wall"]
        ),
        "then exit to the south": lambda rule: any(
            effect["symbols"][south] == symbols["exit"] for effect in rule["effects"]
        ),
    }
    for search, test in searches.items():
        assert found(stored, "beacs", search=search) == those(stored, "beacs", test), search


@pytest.mark.parametrize("reference", ["beacs", "lake", "pole", "mux-1", "paired", "acs2-1:policy"])
def test_a_rule_is_found_by_its_own_words_and_symbols(stored, reference):
    for row in pages.population.listing(stored, reference, RuleQuery(limit=3), False, None)["rules"]["rows"]:
        (condition, action, _), (symbols, *_) = row["rule"]["words"], row["rule"]["symbols"]
        for search in (f"if {condition} do {action}", symbols):
            assert row["rule_no"] in found(stored, reference, search=search), search


def test_names_and_values_within_others_are_told_apart(store):
    conditions = [["1", "#"], ["#", "1"], ["10", "#"], ["-1", "#"], ["on", "on hold"], ["on hold", "on hold"]]
    rules = [
        {"condition": condition, "actions": [number % 2], "effects": [{"symbols": ["#", "#"]}]}
        for number, condition in enumerate(conditions)
    ]
    alcs.save(store, "r", population(rules, attribute_names=["speed", "wind speed"], action_names=["up", "up twice"]))
    searches = {"speed is 1": {0}, "wind speed is 1": {1}, "speed is on": {4}, "speed is on hold": {5}}
    searches |= {"up": {0, 2, 4}, "up twice": {1, 3, 5}, "hol": {4, 5}, "rule 3": {3}, "10": {2}}
    with store.connection():
        assert {search: found(store, "r", search=search) for search in searches} == searches


def test_a_prediction_lists_the_likely_outcomes_and_sums_the_rest(store):
    chances, width = {"1": 0.7, "2": 0.3}, 10
    rule = {"condition": ["0"] * width, "actions": [0], "effects": [{"symbols": [chances] * width}], "quality": 1}
    alcs.save(store, "r", population([rule]))
    [action] = pages.prediction.prediction(store, "r", "0" * width, 0)["actions"]
    every = sorted(map(math.prod, itertools.product(chances.values(), repeat=width)), reverse=True)
    assert [outcome["probability"] for outcome in action["likely"]] == pytest.approx(every[:6])
    assert action["rest"] == pytest.approx(sum(every[6:]))


def test_groups_that_hold_lists_are_parted_by_semicolons():
    rule = {"condition": ["#"] * 4, "actions": [0], "effects": [{"symbols": ["#"] * 4}]}
    words = words_for(population([rule], attribute_names=list("abcd")))
    assert words.cells("1101", "") == "a, b and d are 1; c is 0"
    assert words.cells("1#0#", "") == "a is 1, c is 0"


def test_a_comparison_says_how_the_environments_differ(stored, store, cli):
    rules = stored.population("pole")
    other_bins = alcs.environment("CartPole-v1", bins="1,1,-0.03/0/0.03,-0.3/0/0.3/1").spec
    alcs.save(store, "a", rules)
    alcs.save(store, "b", replace(rules.keep([]), environment=other_bins))
    assert "bins differ" in pages.comparison.comparison(store, "a", "b", RuleQuery(), None, {})["not_compared"]
    assert "bins differ" in cli("compare", "a", "b", "--part", "policy").err
    assert "A is of Maze4, and B of Woods101" in alcs.compare(stored, "acs2-1", "bacs", play=False).not_compared
    assert alcs.compare(stored, "acs2-1", "acs2-2", play=False).not_compared is None


def test_a_trial_gives_a_step_the_chance_that_the_prediction_does(stored):
    steps = [step for seed in range(3) for step in pages.trial.trial(stored, "pole", seed, None)["steps"]]
    for step in steps:
        actions = pages.prediction.prediction(stored, "pole", step["perception"]["symbols"], 0)["actions"]
        [likely] = [action["likely"] for action in actions if action["action"] == step["action"]]
        chances = {outcome["next"]: outcome["probability"] for outcome in likely}
        assert step["probability"] == chances[step["happened"]["symbols"]]
    assert any(step["surprise"] == "unexpected" for step in steps)


def figures_of(effect, side):
    return {row["figure"]: (row[side], row.get(f"{side}_error")) for row in effect["rows"]}


def test_a_preview_that_removes_nothing_plays_the_same_before_and_after(stored, store, brief_play):
    alcs.save(store, "pole", stored.population("pole"))
    alcs.compact(store, "pole")
    assert pages.compaction.removals(store, "pole:cracs", RuleQuery(), Options(), None)["reasons"] == {}
    effect = pages.compaction.effect(store, "pole:cracs", Options())
    assert figures_of(effect, "before") == figures_of(effect, "after")
    assert all(figures_of(effect, "after")["frozen_steps"])
    assert pages.compaction.effect(store, "pole:cracs", Options()) == effect


def test_a_preview_plays_as_many_trials_on_each_side_when_one_runs_out_of_steps(stored, monkeypatch):
    monkeypatch.setattr(pages.compaction, "default_budget", lambda *_: Budget(trials=2000, steps=2000))
    effect = pages.compaction.effect(stored, "acs2-1", Options(theta_r=1, drop_unreliable=True))
    before, after = (figures_of(effect, side) for side in ("before", "after"))
    assert after["frozen_steps"] > before["frozen_steps"]
    assert before["frozen_trials"] == after["frozen_trials"] < (6000, None)


def test_a_policy_says_how_it_was_chosen_and_what_it_lacks(stored, store):
    policy = stored.population("acs2-1:policy")
    record = {"chosen_by": "imitation", "teacher": "the log", "ignored": [0], "lacks": "It never ends a trial."}
    alcs.save(store, "told", replace(policy, parameters={"policy": record}))
    alcs.save(store, "untold", replace(policy, parameters={}))
    [told], [untold] = (pages.policies.policies(store, name)["lists"] for name in ("told", "untold"))
    assert told["chosen"] == "It follows the log. It leaves out what nothing shows to matter: north."
    assert told["lacks"] == record["lacks"]
    assert (untold["chosen"], untold["lacks"]) == ("How it was chosen is not on record.", None)


def test_listed_beacs_rules_have_the_reward_that_explains_their_fitness(stored):
    rules = [rule for rule in alcs.list_rules(stored.population("beacs")) if len(rule["actions"]) == 1]
    assert any(rule["fitness"] > rule["reward"] for rule in rules)
    for rule in rules:
        assert rule["fitness"] == pytest.approx(rule["quality"] * max(rule["reward"], rule["reward_b"]))


def test_a_short_list_is_called_worse_than_chance_only_where_the_gap_is_clear(stored):
    shortest, *_, longest = pages.policies.policies(stored, "beacs")["lists"]
    assert shortest["frozen_reward"] + 100 < shortest["random_reward"] < longest["frozen_reward"]
    assert "less than random" in shortest["lacks"]
    assert longest["lacks"] is None
