"""What a log's policy is expected to earn, held to closed forms and to the problems' true values."""

import json
from pathlib import Path

import numpy as np
import pandas
import pytest

import alcs_db as alcs
from alcs_db.inference.estimate import estimate
from alcs_db.metrics.names import ESTIMATED, EXPECTED
from alcs_db.rules.decision_list import Act, DecisionList, ListRule
from alcs_db.rules.transitions import TRANSITIONS
from benchmarks import random_logs

COLUMNS = ["episode", "state", "action", "reward", "next_state", "done"]


def always(action):
    return DecisionList([ListRule(1, {}, Act((action,)))])


def estimated(policy, log, **options):
    """By the held-out episodes alone, which are nearly all."""
    held_out = alcs.environment(log, holdout=0.999, **options).dynamics.held_out
    return estimate(policy, TRANSITIONS.empty_table(), held_out, (), was_chosen_on_all=False)


def bandit(episodes, seed=0):
    """In state s, action s pays 1 with chance 0.7, and the other with chance 0.3."""
    random = np.random.default_rng(seed)
    state, action = random.integers(2, size=(2, episodes))
    reward = (random.random(episodes) < np.where(state == action, 0.7, 0.3)).astype(float)
    return pandas.DataFrame(dict(zip(COLUMNS, (range(episodes), state, action, reward, 2, True), strict=True)))


def is_held_out(frame):
    return (frame.episode + 1) * (1 + 5**0.5) / 2 % 1 < 0.2


def test_the_figures_are_those_of_the_held_out_episodes_wherever_they_are_given(store, cli):
    (log := bandit(2000)).to_csv("steps.csv")
    alcs.train(store, "acs2", "steps.csv", name="run", seed=1)
    [made] = alcs.policy(store, "run")
    held, learned = log[is_held_out(log)], log[~is_held_out(log)]
    agreeing = held[held.state == held.action]
    wanted = agreeing.groupby("state").reward.mean() @ held.state.value_counts(normalize=True).sort_index()
    assert made["estimated_reward"] == pytest.approx(wanted)
    margin = 1.645 * agreeing.reward.sem()
    assert made["estimated_high"] - made["estimated_low"] == pytest.approx(2 * margin, rel=0.05)
    assert made["logged_reward"] == pytest.approx(log.reward.mean())
    assert made["departures"] == pytest.approx(100 * (held.state != held.action).mean())

    with_file = alcs.evaluate(store, "run:policy", environment="steps.csv")[0]
    for row in (alcs.evaluate(store, "run:policy")[0], with_file, store.one("run:policy")):
        assert [row[name] for name in EXPECTED] == pytest.approx([made[name] for name in EXPECTED])
    for command in ("policy", "run"), ("evaluate", "run:policy"):
        assert f"expect {wanted:.4g} an episode (90% interval" in cli(*command).err
    alcs.export(store, "run:policy", "policy.py")
    assert "90% interval" in Path("policy.py").read_text()

    more_held_out = alcs.environment("steps.csv", holdout=0.5)
    assert "went into choosing" in alcs.evaluate(store, "run:policy", environment=more_held_out)[0]["no_estimate"]

    support = learned[learned.state == learned.action].action.value_counts()
    rules = store.sql("SELECT actions, support FROM rules_of('run:policy') ORDER BY rule_no")
    assert rules["support"] == [support[int(action)] for action in rules["actions"]]
    assert [row["support"] for row in cli("show", "run:policy", "--format", "json").rows] == rules["support"]
    assert f"support is {rules['support'][0]}" in alcs.why(store, "run:policy", 1).summary


def test_support_travels_with_a_policy_until_it_is_edited(store):
    alcs.train(store, "acs2", bandit(400), name="run", seed=1)
    alcs.policy(store, "run")
    support = store.population("run:policy").rules["support"]
    for name in ("policy.json", "policy.csv"):
        alcs.export(store, "run:policy", name)
        assert alcs.read_populations(name)["final"].rules["support"] == support
    document = json.loads(Path("policy.json").read_text())
    document["rules"][0]["actions"] = document["rules"][1]["actions"]
    assert "support" not in alcs.from_document(document).kind.figures().column_names


def test_luck_in_the_episodes_that_chose_the_list_does_not_reach_its_estimate(store):
    random = np.random.default_rng(0)
    state, action = random.integers(30, size=3000), random.integers(4, size=3000)
    log = pandas.DataFrame(dict(zip(COLUMNS, (range(3000), state, action, 0.0, 99, True), strict=True)))
    log["reward"] = (action == state % 4) * ~is_held_out(log) + random.normal(0, 0.1, 3000)
    alcs.train(store, "acs2", log, name="run", seed=1)
    [made] = alcs.policy(store, "run")
    assert made["estimated_low"] < 0 < made["estimated_high"] < 0.1


def test_another_log_judges_a_policy_by_all_of_its_episodes(store):
    alcs.train(store, "acs2", bandit(400), name="run", seed=1)
    alcs.policy(store, "run")
    other = bandit(1000, seed=1)
    [row] = alcs.evaluate(store, "run:policy", environment=other.assign(reward=other.reward + 10))
    assert row["estimated_low"] < 10.7 < row["estimated_high"]
    assert row["logged_reward"] == pytest.approx(other.reward.mean() + 10)


def test_intervals_hold_on_random_problems_and_are_no_wider_than_the_estimates_stray():
    random = np.random.default_rng(0)
    problem = random_logs.replace(random_logs.Problem.drawn(random), hazard=0.05)
    best = problem.behaviour(0.9).argmax(axis=1)
    rules = [
        ListRule(action + 1, {0: tuple(map(str, np.flatnonzero(best == action)))}, Act((action,)))
        for action in range(3)
    ]
    policy, behaviour = DecisionList([*rules, ListRule(4, {}, Act((3,)))]), problem.behaviour(0.7)
    found = [estimated(policy, problem.log(behaviour, 300, random)).figures for _ in range(30)]
    rewards, lows, highs = (np.array([figures[name] for figures in found]) for name in ESTIMATED)
    true = problem.reward(random_logs.shares_of(policy))
    assert np.mean((lows <= true) & (true <= highs)) >= 0.8
    assert abs(rewards.mean() - true) < 3 * rewards.std() / 30**0.5
    assert np.mean(highs - lows) < 1.5 * 2 * 1.645 * rewards.std()


def test_a_task_without_an_end_is_estimated_over_its_time_limit():
    """Action 1 pays 2 on average, and the limit is 120 steps, which is more than the stages that are worked out."""
    random, steps = np.random.default_rng(0), np.arange(120 * 60)
    action, states = random.integers(2, size=len(steps)), random.integers(3, size=len(steps) + 1)
    columns = steps // 120, states[:-1], action, random.normal(2 * action, 1), states[1:], steps % 120 == 119
    figures = estimated(always(1), dict(zip(COLUMNS, columns, strict=True))).figures
    assert figures["estimated_low"] < 240 < figures["estimated_high"]
    assert figures["estimated_reward"] == pytest.approx(240, abs=3 * 120 / 3600**0.5)


def test_one_step_that_happened_to_stay_put_is_no_trap():
    log = bandit(400).assign(action=1)
    rare = [(400, 0, 1, 0, 7, False), (400, 7, 1, 0, 7, False), (400, 7, 0, 1, 2, True)]
    figures = estimated(always(1), pandas.concat([log, pandas.DataFrame(rare, columns=COLUMNS)])).figures
    assert figures["estimated_high"] - figures["estimated_low"] < 1.2 * 2 * 1.645 * log.reward.sem()


def test_episodes_that_are_cut_at_many_lengths_cut_the_policys_alike():
    """A step pays 1 and ends the episode with chance 0.1 under action 1. Follow-up stops after 1 to 7 steps."""
    random, rows = np.random.default_rng(0), []
    for episode in range(2000):
        for _ in range(random.integers(1, 8)):
            action = random.integers(2)
            rows.append((episode, 0, action, 1, 0, random.random() < (0.1 if action else 0.3)))
            if rows[-1][-1]:
                break
    figures = estimated(always(1), pandas.DataFrame(rows, columns=COLUMNS)).figures
    true = sum((7 - step) / 7 * 0.9**step for step in range(7))
    assert true - 0.3 < figures["estimated_low"] < true < figures["estimated_high"] < true + 0.3


def two_stages(episodes, remembers=False):
    """The second action pays if the first was 1, which the second perception does not show."""
    random, rows = np.random.default_rng(0), []
    for episode in range(episodes):
        first = int(random.integers(2))
        second = int(random.random() < (0.2 + 0.6 * first if remembers else 0.5))
        rows += [(episode, 0, first, 0, 1, False), (episode, 1, second, first * second, 2, True)]
    return pandas.DataFrame(rows, columns=COLUMNS)


def test_where_a_perception_hides_the_past_whole_episodes_are_weighed():
    figures = estimated(always(1), two_stages(400)).figures
    assert (figures["estimated_reward"], figures["estimated_high"]) == pytest.approx(
        (1, 1)
    )  # Counts would give a half.
    assert 0.9 < figures["estimated_low"] < 1


def test_whole_episodes_overrule_counts_where_an_earlier_step_matters():
    first, second, third = np.random.default_rng(0).integers(2, size=(3, 3000))
    stages = [(0, first, 0, 1, False), (1, second, 0, 2, False), (2, third, first * third, 3, True)]
    log = pandas.concat(pandas.DataFrame(dict(zip(COLUMNS, (range(3000), *one), strict=True))) for one in stages)
    assert estimated(always(1), log).figures["estimated_reward"] == pytest.approx(1)


def by_a_hidden_value():
    values = np.random.default_rng(0).random(400)
    return bandit(400).assign(state=values, next_state=values, action=(values > 0.4).astype(int))


def paid_at_the_end():
    """The state counts the doses and not the steps, and the sixth step pays for them."""
    doses = np.random.default_rng(0).integers(2, size=(300, 6))
    rewards = np.outer(doses.sum(axis=1), np.arange(6) == 5)
    columns = np.repeat(range(300), 6), (doses.cumsum(axis=1) - doses).ravel(), doses.ravel(), rewards.ravel()
    return dict(zip(COLUMNS, columns, strict=False))


def endless():
    rows = [(episode, 0, step // 2, 0, step // 2, step == 2) for episode in range(40) for step in range(3)]
    return pandas.DataFrame(rows, columns=COLUMNS)


WITHOUT_ESTIMATE = {
    "takes 5 held-out episodes": lambda: estimated(always(1), bandit(4)),
    "no held-out step made": lambda: estimated(always(2), bandit(100)),
    "rule nothing out": lambda: estimated(always(1), bandit(30).assign(state=0, action=[0] * 29 + [1])),
    "separate steps": lambda: estimated(always(1), bandit(100).assign(done=False)),
    "would not end": lambda: estimated(always(0), endless()),
    "what a bin hides": lambda: estimated(always(1), by_a_hidden_value(), bins=2),
    "both the log's actions": lambda: estimated(always(1), two_stages(400, remembers=True)),
    "too few held-out episodes act": lambda: estimated(always(1), two_stages(60)),
    "act as the policy does.": lambda: estimated(always(1), paid_at_the_end()),
    "sequences": lambda: estimated(DecisionList([ListRule(1, {}, Act((0, 1)))]), bandit(100)),
}


@pytest.mark.parametrize("reason", WITHOUT_ESTIMATE)
def test_where_no_honest_estimate_can_be_made_there_is_none_and_a_reason(reason):
    found = WITHOUT_ESTIMATE[reason]()
    assert reason in found.why_none
    assert found.figures.keys() == {"logged_reward", "departures"}


def test_episodes_that_went_into_the_choice_give_no_estimate(store, cli):
    log = bandit(400)
    log.loc[log.index[is_held_out(log)][0], "reward"] = -100
    alcs.train(store, "acs2", log, name="run", seed=1)
    [made] = alcs.policy(store, "run")
    for row in (made, store.one("run:policy"), *cli("evaluate", "run:policy", "--format", "json").rows):
        assert (row["estimated_reward"], "went into choosing" in row["no_estimate"]) == (None, True)


def test_a_thin_log_of_named_states_draws_where_it_knows_nothing():
    random = np.random.default_rng(3)
    problem = random_logs.Problem.drawn(random)
    log = problem.log(problem.behaviour(0.9), 10, random)
    draws = random_logs.shares_of(random_logs.policy_of(log, seed=0)[0]).max(axis=1) < 1
    assert draws.tolist() == np.isin(range(50), log["state"], invert=True).tolist()
