"""Single steps of BACS, PEPACS and BEACS, worked by hand. beta is 0.5, so quality goes half way to 1 or to 0."""

from collections import Counter

import pytest
from samples import population, rule, rules_of

import alcs_db as alcs

pytestmark = [pytest.mark.core, pytest.mark.engine]

PLACE = alcs.outline("p", dict.fromkeys("ab", "0123"), ["x", "y"])
QUIET = {"beta": 0.5, "beta_rl": 0, "do_ga": False, "consider_all": False}
TRUSTED = {"quality": 0.95, "experience": 30}


def marked(perception):
    return [[symbol] for symbol in perception]


def after(learner, rules, *way, rewards=(), seed=0, **parameters):
    """The rules after one trial that takes the greedy choices, and sees these perceptions."""
    sequences = {"max_sequence": 3} if learner in ("bacs", "beacs") else {}
    agent = alcs.Agent(
        learner, PLACE, parameters=QUIET | sequences | parameters, population=population(rules), seed=seed
    )
    agent.begin(way[0], epsilon=0)
    for step, seen in enumerate(way[1:]):
        agent.observe(seen, rewards[step] if rewards else 0, terminated=False, truncated=step == len(way) - 2)
    return rules_of(agent.population())


def shapes(rules):
    """Condition, actions, outcomes and quality."""

    def outcome(effect):
        return "".join(effect["symbols"]) + (f":{effect['count']}" if effect.get("count", 1) > 1 else "")

    return [
        ("".join(one["condition"]), one["actions"], " ".join(map(outcome, one["effects"])), round(one["quality"], 9))
        for one in rules
    ]


def counted(condition, action, counts, **figures):
    effects = [{"symbols": list(symbols), "count": count} for symbols, count in counts.items()]
    return rule(condition, action, **figures) | {"effects": effects}


FIRST = rule("0#", 0, "1#", quality=0.8, reward=10)
ALIASED = rule("1#", 1, "2#", quality=0.6, reward=10, mark=marked("10"))


def test_bacs_builds_a_sequence_in_place_of_the_expected_case():
    assert shapes(after("bacs", [FIRST, ALIASED], "00", "10", "20")) == [
        ("0#", [0], "1#", 0.9),
        ("1#", [1], "2#", 0.6),
        ("0#", [0, 1], "2#", 0.9),
    ]


def test_a_sequence_expects_no_change_where_it_comes_back_to_its_condition():
    rules = [rule("00", 0, "11", reward=1), rule("1#", 1, "0#", reward=1, mark=marked("11"))]
    assert shapes(after("bacs", rules, "00", "11", "01"))[-1] == ("00", [0, 1], "#1", 0.75)


@pytest.mark.parametrize(("first", "parameters"), [(FIRST, {"max_sequence": 1}), (FIRST | {"mark": marked("00")}, {})])
def test_bacs_builds_none_that_is_too_long_or_follows_a_marked_rule(first, parameters):
    assert shapes(after("bacs", [first, ALIASED], "00", "10", "20", **parameters))[1:] == [("1#", [1], "2#", 0.8)]


@pytest.mark.parametrize(("condition", "subsumes"), [("##", True), ("#3", True), ("3#", False), ("03", False)])
def test_a_subsumer_has_no_more_symbols_than_the_child_and_none_that_contradicts_it(condition, subsumes):
    found = after("bacs", [FIRST, ALIASED, rule(condition, [0, 1], "2#", **TRUSTED)], "00", "10", "20")
    assert [one["quality"] for one in found[2:]] == ([0.975] if subsumes else [0.95, 0.9])


def test_bacs_penalises_a_sequence_that_loops():
    sequence = rule("0#", [0, 1, 0], "2#", quality=0.8)
    assert shapes(after("bacs", [sequence], "00", "10", "30", "20"))[0][-1] == 0.9
    assert shapes(after("bacs", [sequence], "00", "10", "00", "20"))[0][-1] == 0.7
    assert shapes(after("beacs", [sequence], "00", "10", "00", "20"))[0][-1] == 0.9


def test_a_bacs_sequence_that_goes_nowhere_is_neither_marked_nor_covered():
    [sequence] = after("bacs", [rule("0#", [0, 1], "2#", quality=0.8)], "00", "10", "00")
    assert (sequence["quality"], sequence["mark"]) == (0.2, None)


def test_a_sequence_is_one_decision_with_its_last_reward_and_one_discount():
    rules = [rule("0#", [0, 1], "2#"), rule("2#", 0, "3#", quality=0.5, reward=40)]
    found = after("bacs", rules, "00", "10", "20", rewards=[100, 4], beta_rl=0.5, gamma=0.5)
    assert (found[0]["reward"], found[0]["immediate_reward"], found[0]["experience"]) == ((4 + 0.5 * 20) / 2, 2, 2)


def test_a_trial_that_ends_inside_a_sequence_teaches_the_rules_for_the_part_that_was_run():
    rules = [rule("0#", [0, 1], "2#", reward=20), rule("0#", 0, "1#")]
    assert shapes(after("bacs", rules, "00", "10")) == [("0#", [0, 1], "2#", 0.5), ("0#", [0], "1#", 0.75)]


@pytest.mark.parametrize(("learner", "t_ga"), [("bacs", 0), ("beacs", 2)])
def test_only_beacs_runs_the_ga_on_sequences(learner, t_ga):
    assert after(learner, [rule("0#", [0, 1], "2#")], "00", "10", "20", do_ga=True, theta_ga=0)[0]["t_ga"] == t_ga


def rivals(other_effect):
    """Both have been right and wrong at 00 alone. The first will now be right, and the second wrong."""
    shared = {"quality": 0.6, "mark": marked("00")}
    return [
        rule("0#", 0, "1#", reward=30, **shared),
        rule("#0", 0, other_effect, reward=10, enhanceable=True, **shared),
    ]


@pytest.mark.parametrize(("other_effect", "other_symbol"), [("2#", "2"), ("##", "0")])
def test_pepacs_merges_enhanceable_rules_into_a_distribution(other_effect, other_symbol):
    found = after("pepacs", rivals(other_effect), "00", "10")
    [merger] = [one for one in found if isinstance(one["effects"][0]["symbols"][0], dict)]
    assert found[0]["enhanceable"]
    assert merger["effects"] == [{"symbols": [{"1": 0.5, other_symbol: 0.5}, "#"]}]
    # The mean of 0.8 and 0.3, raised once, since the second rule's merger with the first is the same.
    assert (merger["condition"], merger["quality"], merger["reward"]) == (["0", "0"], pytest.approx(0.775), 20)


SPREAD = rule("0#", 0, quality=0.8) | {"effects": [{"symbols": [{"1": 0.5, "2": 0.5}, "#"]}]}


def test_pepacs_moves_a_distribution_toward_what_it_saw():
    [found] = after("pepacs", [SPREAD], "00", "10", beta_pep=0.5)
    assert (found["quality"], found["effects"][0]["symbols"][0]) == (0.9, {"1": 0.75 / 1.25, "2": 0.5 / 1.25})


def test_the_child_of_a_wrong_distribution_has_the_symbol_that_came():
    parent, *others = after("pepacs", [SPREAD], "00", "30")
    assert (parent["quality"], parent["mark"]) == (0.4, marked("00"))
    assert shapes(others) == [("0#", [0], "3#", 0.75)]  # raised once, by the covering rule that equals it


def test_a_mark_that_grows_makes_a_rule_no_longer_enhanceable():
    found = after("pepacs", [rule("0#", 0, "2#", mark=marked("01"), enhanceable=True)], "00", "10")[0]
    assert (found["mark"], found["enhanceable"]) == ([["0"], ["0", "1"]], False)


def test_beacs_merges_enhanceable_rules_into_a_list_of_outcomes():
    found = after("beacs", rivals("2#"), "00", "10")
    assert shapes(found)[2:] == [("00", [0], "1# 2#", 0.55)]
    assert (found[2]["aliased_state"], found[2]["reward"]) == (["0", "0"], 20)
    assert len(after("beacs", rivals("2#"), "00", "10", epe=False)) == 2


LISTED = counted("0#", 0, {"1#": 3, "2#": 2}, quality=0.8, aliased_state=["0", "0"])


def test_beacs_counts_the_outcome_that_came_true():
    assert shapes(after("beacs", [LISTED], "00", "20")) == [("0#", [0], "1#:3 2#:3", 0.9)]


def test_a_list_that_is_wrong_where_it_was_enhanced_has_a_child_with_the_new_outcome():
    assert shapes(after("beacs", [LISTED], "00", "31")) == [
        ("0#", [0], "1#:3 2#:2", 0.4),
        ("00", [0], "1#:3 2#:2 31", 0.5),
        ("00", [0], "31", 0.5),
    ]


def test_a_list_that_is_wrong_elsewhere_has_a_child_that_keeps_to_where_it_was_enhanced():
    assert shapes(after("beacs", [LISTED], "01", "31"))[1] == ("00", [0], "1#:3 2#:2", 0.5)


def test_a_list_that_is_right_compares_its_mark_with_where_it_was_enhanced():
    found = after("beacs", [LISTED | {"mark": marked("01")}], "02", "12")
    assert shapes(found) == [("0#", [0], "1#:4 2#:2", 0.8), ("00", [0], "1#:4 2#:2", 0.8)]


def test_beacs_updates_one_reward_from_the_others_value():
    rules = [rule("0#", 0, "1#"), rule("1#", 0, "2#", quality=1, reward=10, reward_b=20)]

    def rewards(**options):
        found = after("beacs", rules, "00", "10", rewards=[1], beta_rl=1, gamma=0.5, **options)[0]
        return found["reward"], found["reward_b"]

    assert {rewards(seed=seed) for seed in range(8)} == {(1 + 20 / 2, 0), (0, 1 + 10 / 2)}
    assert rewards(double_rewards=False) == (1 + 10 / 2, 0)


def at_10(rare_outcome):
    """Action x usually leads from 10 to 00, and action y to 20."""
    witness = counted("1#", 1, {"2#": 5, rare_outcome: 1}, reward=10, reward_b=8, aliased_state=["1", "0"], **TRUSTED)
    return [FIRST, witness, rule("1#", 0, "0#", **TRUSTED)]


@pytest.mark.parametrize(
    ("rare_outcome", "parameters", "built"),
    [
        ("3#", {}, True),  # which no action usually gives, so 10 is aliased
        ("0#", {}, False),  # which a slip explains
        ("3#", {"theta_bseq": 2}, False),
        ("3#", {"theta_exp": 40}, False),
        ("0#", {"pai_detection": False}, True),
        ("3#", {"behavioural_sequences": False}, False),
    ],
    ids=str,
)
def test_beacs_builds_a_sequence_where_its_test_finds_aliasing(rare_outcome, parameters, built):
    new = after("beacs", at_10(rare_outcome), "00", "10", "20", **{"theta_bseq": 1} | parameters)[3:]
    assert shapes(new) == [("0#", [0, 1], "2#", 0.5)] * built
    assert [(one["pai_state"], one["reward"], one["reward_b"]) for one in new] == [(["1", "0"], 10, 8)] * built


@pytest.mark.parametrize(("rare_outcome", "stays"), [("3#", True), ("0#", False)])
def test_beacs_deletes_the_sequences_across_a_perception_that_proves_not_aliased(rare_outcome, stays):
    rules = [*at_10(rare_outcome), rule("3#", [1, 1], "2#", pai_state=["1", "0"])]
    assert (("3#", [1, 1], "2#", 0.5) in shapes(after("beacs", rules, "00", "10", "20", theta_bseq=1))) == stays


ALWAYS_MUTATING = {"do_ga": True, "theta_ga": 0, "mu": 1, "chi": 0}


@pytest.mark.parametrize(
    ("parent", "way", "child"),
    [
        (counted("00", 0, {"1#": 1, "21": 1}), ("00", "10"), ("#0", [0], "1#:2 21", 0.375)),
        (rule("00", [0, 1], "2#"), ("00", "10", "20"), None),
    ],
)
def test_beacs_mutation_spares_what_tells_outcomes_apart_and_what_two_sequences_share(parent, way, child):
    found = after("beacs", [parent], *way, **ALWAYS_MUTATING)
    assert shapes(found)[1:] == [child] * bool(child)
    assert found[0]["numerosity"] == 1 + (not child)  # a child that kept all its symbols equals its parent
    [alone] = after("beacs", [parent], *way, guarded_mutation=False, **ALWAYS_MUTATING)
    assert alone["numerosity"] == 1


@pytest.mark.parametrize(("random_victim", "share"), [(True, 0.1), (False, 0.3 / (1 - 0.7**10))])
def test_the_victim_among_equals_is_any_of_them_or_else_the_first_looked_at(random_victim, share):
    rules, victims = [rule("00", 0, "1#", reward=number) for number in range(10)], Counter()
    for seed in range(100):
        left = after("beacs", rules, "00", "10", seed=seed, theta_as=9, random_victim=random_victim, **ALWAYS_MUTATING)
        victims.update(set(range(10)) - {one["reward"] for one in left})
    assert victims.total() == 100
    assert victims[0] / 100 == pytest.approx(share, abs=0.09)


@pytest.mark.parametrize(("first", "experience"), [(False, 1), (True, 2)])
def test_a_ga_before_the_alp_has_its_children_judged_by_the_same_step(first, experience):
    parent = rule("00", 0, "1#", quality=0.8, reward=10)
    settings = {"do_ga": True, "theta_ga": 0, "mu": 0.5, "ga_before_alp": first}
    children = [one for seed in range(9) for one in after("pepacs", [parent], "00", "10", seed=seed, **settings)[1:]]
    assert {one["experience"] for one in children} == {experience}
