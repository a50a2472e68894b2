"""Rules from elsewhere, put into an environment's terms or refused."""

import pytest
from samples import population, rule, rules_of

import alcs_db as alcs
from alcs_db.environments.translation import translated
from alcs_db.errors import InputError

LOG = {"s": [0, 1], "a": ["up", "down"], "r": [0, 0], "sp": [1, 0]}


def test_the_numbers_of_bins_become_their_symbols():
    environment = alcs.environment("RealMultiplexer3", bins=2)
    [ours] = rules_of(translated(population([rule("01#0", 0, "###1")]), environment))
    assert ours["condition"] == ["<0.5", ">=0.5", "#", "0"]
    with pytest.raises(InputError, match="bin 2 at attribute 1, where these bins are numbered from 0 to 1"):
        translated(population([rule("02#0", 0, "###1")]), environment)


def test_rules_that_need_no_translation_are_given_back():
    rules = population([rule("0#######", 0, "1#######")])
    assert translated(rules, alcs.environment("Maze4")) is rules


@pytest.mark.parametrize(
    ("misfit", "words"),
    [
        (rule("0#", 0, "1#"), "2 attributes, and Maze4 has 8"),
        (rule("0#######", 8, "1#######"), "takes action 8"),
        (rule("xy######", 0, "1#######"), "symbols such as 'x'"),
    ],
)
def test_rules_of_another_environment_are_refused(misfit, words):
    with pytest.raises(InputError, match=words):
        translated(population([misfit]), alcs.environment("Maze4"))


def test_numbered_actions_meet_a_logs_words_only_in_a_stated_order():
    rules = population([rule("0", 0, "1")])
    with pytest.raises(InputError, match="List these in the rules' order"):
        translated(rules, alcs.environment(LOG))
    assert translated(rules, alcs.environment(LOG, action_names="up,down")) is rules


def test_a_logs_words_meet_an_environments_actions_by_name():
    agent = alcs.Agent("acs2", alcs.environment(LOG, holdout=0), seed=1)
    agent.explore(1)
    rules = agent.population()
    environment = alcs.outline("lift", {"s": range(2)}, ["wait", "Up", "Down"])
    down, up = 2, 1
    expected = [[[down, up][action] for action in learned["actions"]] for learned in rules_of(rules)]
    assert [moved["actions"] for moved in rules_of(translated(rules, environment))] == expected
    with pytest.raises(InputError, match="the log's actions are down, up"):
        translated(rules, alcs.outline("lift", {"s": range(2)}, ["rise", "fall"]))
