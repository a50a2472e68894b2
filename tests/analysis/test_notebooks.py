"""What results show in a notebook, and the rarer things that they say."""

import pytest
from samples import policy, population

import alcs_db as alcs
from alcs_db.plots.policy_map import policy_map


@pytest.mark.parametrize(
    "result_of",
    [
        lambda store: alcs.why(store, "acs2-1:cracs", 0),
        lambda store: alcs.history(store, "pepacs", 500, words=True),
        lambda store: alcs.predict(store.population("acs2-1"), "1,1"),
        lambda store: alcs.trace(store, "acs2-1"),
    ],
    ids=["why", "history", "predict", "trace"],
)
def test_a_result_shows_its_summary_and_then_its_rows(trained, result_of):
    result = result_of(trained)
    assert repr(result).startswith(f"{result.summary}\n")
    assert "rule" in repr(result).removeprefix(result.summary)


@pytest.mark.usefixtures("brief_play")
def test_a_comparison_shows_schedules_and_says_why_it_leaves_policies_out(store):
    def train(name, split=None, args=None, **options):
        lake = alcs.environment("FrozenLake-v1", split=split, args=args)
        alcs.train(store, "acs2", lake, name=name, trials=10, seed=1, **options)

    train("plain")
    train("dry", args={"is_slippery": False}, until="minutes=60", compact_every=5)
    comparison = alcs.compare(store, "plain", "dry", play=False)
    assert "differ in their arguments" in comparison.not_compared
    assert "minutes=60" in repr(comparison)
    assert "5 with cracs" in repr(comparison)
    train("rows", split="row=4,column=4")
    train("halves", split="half=2,cell=8")
    assert "split the observation" in alcs.compare(store, "rows", "halves", play=False).not_compared


@pytest.mark.parametrize(
    ("other", "words"),
    [(["acs2-1", "acs2-2"], "not independent"), (["acs2-1:cracs", "acs2-2:cracs"], "in only one group")],
)
def test_groups_that_overlap_or_do_not_pair_up_are_pointed_out(trained, caplog, other, words):
    alcs.compare_groups(trained, "tag=plain", other)
    assert words in caplog.text


def test_a_policy_over_too_many_values_for_a_map_is_drawn_as_its_rules_usage():
    rules = [
        {"condition": ["0", "#"], "actions": [0], "usage": 0.25},
        {"condition": ["#", "#"], "actions": [1], "usage": 0.75},
    ]
    listed = population(rules, learner="policy")
    [axes] = policy_map(listed, [(str(x), "0") for x in range(50)]).axes
    assert [bar.get_width() for bar in axes.patches] == [25, 75]
    assert "otherwise" in axes.texts[1].get_text()


def test_why_sets_a_policys_last_rule_beside_random_actions(store):
    always_east = policy([("#", [1])])
    alcs.save(store, "east", always_east, environment="Corridor20")
    assert "With random actions in its place" in alcs.why(store, "east", 1).summary
