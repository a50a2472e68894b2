"""A log's policy keeps to what the log supports, and departs from it only on evidence."""

from pathlib import Path

import gymnasium
import numpy as np
import pyarrow as pa
import pytest
from gymnasium.wrappers import TimeLimit
from samples import interrupt_at
from users_problems import Machine, Queue

import alcs_db as alcs
import alcs_db.gym
from alcs_db.analysis.runs.evaluation import recorded_transitions
from alcs_db.inference.record import Record
from alcs_db.inference.relevance import irrelevant_attributes
from alcs_db.rules.decision_list import DecisionList
from benchmarks import random_logs
from benchmarks.exact import expected

TAXI = "row=5,column=5,passenger=5,destination=4"


def logged(env, choose, episodes):
    """With one column `done`, as many logs have."""
    rows = []
    for episode in range(episodes):
        seen, over = env.reset(seed=episode)[0], False
        while not over:
            following, reward, terminated, truncated, _ = env.step(action := choose(seen))
            state, after = (one.tolist() if isinstance(one, np.ndarray) else one for one in (seen, following))
            over, seen = terminated or truncated, following
            rows.append({"state": state, "action": action, "reward": float(reward), "next_state": after, "done": over})
    return pa.Table.from_pylist(rows)


def at_random(actions, seed=0):
    random = np.random.default_rng(seed)
    return lambda _: int(random.integers(actions))


def policy_from(store, log, **options):
    alcs.train(store, "acs2", alcs.environment(log, **options), name="run", seed=1)
    [made] = alcs.policy(store, "run")
    return made, DecisionList.of(store.population("run:policy"))


def played(store, env, trials=30, **options):
    return alcs.evaluate(store, "run:policy", environment=alcs.environment(env, **options), trials=trials)["reward"][0]


@pytest.mark.usefixtures("brief_search")
def test_perfect_play_stays_perfect_although_it_never_shows_a_mistake(store):
    env = gymnasium.make("Taxi-v4")
    table, values = env.unwrapped.P, np.zeros(500)
    for _ in range(25):
        ahead = [[r + (not ends) * values[to] for [(_, to, r, ends)] in table[at].values()] for at in range(500)]
        values = np.max(ahead, axis=1)
    _, rules = policy_from(store, logged(env, lambda at: int(np.argmax(ahead[at])), 2500), split=TAXI)
    taxi = alcs.environment("Taxi-v4", split=TAXI)
    assert expected(taxi, lambda seen: rules.matching(seen)[0].act) == pytest.approx(7.93, abs=0.05)
    for row in store.sql("SELECT perception, list(action) AS actions FROM transitions GROUP BY 1"):
        assert set(rules.matching(tuple(row["perception"]))[0].act.actions) <= set(row["actions"])


@pytest.mark.usefixtures("brief_search")
def test_over_coarse_bins_it_holds_to_the_log(store):
    noise, bins = np.random.default_rng(0), "1,1,-0.03/0/0.03,-0.3/0/0.3"
    log = logged(gymnasium.make("CartPole-v1"), lambda x: int(x[2] + 0.3 * x[3] + noise.normal(0, 0.04) > 0), 10)
    made, _ = policy_from(store, log, bins=bins)
    assert (made["chosen_by"], made["teacher"], "imitates the log" in made["lacks"]) == ("imitation", "the log", True)
    assert played(store, "CartPole-v1", 10, bins=bins) > 0.7 * len(log) / 10  # A plan over these bins lasts 9 steps.


def test_where_places_look_alike_it_keeps_the_shares_that_get_out(store):
    """Either action alone never ends. Even shares take 12 steps, and the best take 11.66."""
    made, rules = policy_from(store, logged(gymnasium.make("alcs/ShortCorridor-v0"), at_random(2), 600))
    assert made["chosen_by"] == "imitation"
    assert 0.4 <= min(rules.rules[-1].act.shares) <= 0.5


@pytest.mark.usefixtures("brief_search")
def test_a_short_random_log_is_improved_on(store):
    policy_from(store, logged(TimeLimit(Queue(), 100), at_random(2), 8))
    assert played(store, Queue, max_steps=100) > 150  # Random play earns 10, and the best 221.


@pytest.mark.usefixtures("brief_search")
def test_no_rule_tests_a_coin(store):
    _, rules = policy_from(store, logged(TimeLimit(Machine(noise=8), 100), at_random(3), 15))
    assert {attribute for rule in rules.rules for attribute in rule.tests} == {8}
    assert played(store, Machine, max_steps=100, args={"noise": 8}) > 550  # Random play earns -145, and the best 662.


def one_step_log(rows):
    """From (state, action, reward)."""
    states, actions, rewards = map(list, zip(*rows, strict=True))
    return {"state": states, "action": actions, "reward": rewards, "next_state": states, "done": [True] * len(rows)}


@pytest.mark.parametrize(("tries", "action"), [(2, 0), (200, 1)])
@pytest.mark.usefixtures("brief_search")
def test_it_departs_from_the_usual_action_only_on_evidence(store, tries, action):
    usual = [(0, 0, float(step % 10 < 7)) for step in range(1000)]
    _, rules = policy_from(store, one_step_log(usual + [(0, 1, 1.0)] * tries), holdout=0)
    assert rules.rules[0].act.actions == (action,)


def test_attributes_that_matter_only_together_are_kept(store):
    random = np.random.default_rng(0)
    bits, actions = random.integers(2, size=(2000, 3)), random.integers(2, size=2000)
    rewards = (bits[:, 0] ^ bits[:, 1] == actions) + random.normal(0, 0.5, 2000)
    log = one_step_log(list(zip(bits.tolist(), actions.tolist(), rewards.tolist(), strict=True)))
    _, rules = policy_from(store, log)
    assert not {0, 1} & irrelevant_attributes(Record.of(recorded_transitions(store, "run")), with_action=True)
    assert all(rules.matching(tuple(map(str, row)))[0].act.actions == (row[0] ^ row[1],) for row in bits[:50])
    assert not any(2 in rule.tests for rule in rules.rules)


@pytest.mark.usefixtures("brief_search")
def test_a_time_limit_that_is_logged_as_done_is_no_way_out(store):
    """Each step costs 1. Action 0 leads on to the end, and 1 stays. Action 2 stays too, and comes only as time ends."""
    solving = [(state, 0, state + 1, state == 4) for state in range(5)]
    dawdling = [(0, 1, 0, False)] * 19 + [(0, 2, 0, True)]
    state, action, following, done = map(list, zip(*(solving * 20 + dawdling * 20), strict=True))
    log = {"state": state, "action": action, "reward": [-1] * len(done), "next_state": following, "done": done}
    _, rules = policy_from(store, log)
    assert rules.matching(("0",))[0].act.actions == (0,)


@pytest.mark.usefixtures("brief_search")
def test_it_takes_no_occupied_cell_even_on_a_board_that_the_log_lacks(store):
    random, rows = np.random.default_rng(0), []
    for board in random.integers(2, size=(4000, 5)).tolist():
        if 0 in board and board[:3] != [1, 1, 1]:
            cell = int(random.choice(np.flatnonzero(np.equal(board, 0))))
            rows.append((board, cell, float(5 - cell + (cell == 2) * 3 * board[0] * board[1])))
    _, rules = policy_from(store, one_step_log(rows))
    for board in ("11101", "11110", "11100"):
        assert board[rules.matching(tuple(board))[0].act.actions[0]] == "0"


def test_the_record_has_the_order_of_the_log_after_a_resumed_run_too(store):
    log = alcs.environment(logged(TimeLimit(Queue(), 20), at_random(2), 12), holdout=0)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "acs2", log, name="run", seed=1, passes=2, progress=interrupt_at(5))
    alcs.resume(store, "run", environment=log)
    record = Record.of(recorded_transitions(store, "run"))
    assert record.action[record.steps].tolist() == log.dynamics.log.steps.action.tolist()
    assert np.flatnonzero(record.is_last).tolist() == list(range(19, 240, 20))


@pytest.mark.usefixtures("brief_search")
def test_on_random_problems_it_is_safer_than_a_plain_plan():
    gains = [random_logs.outcome(seed, skill=0.9, episodes=50).gains for seed in range(8)]
    ours, plain = ([one[method] for one in gains] for method in ("ours", "plain"))
    assert np.mean(ours) > max(np.mean(plain), 0)
    assert min(ours) > max(min(plain), -0.02)


def test_a_record_that_filled_up_is_used_as_far_as_it_is_whole(store, monkeypatch):
    monkeypatch.setattr("alcs_db.environments.experience.MAX_TRANSITIONS", 40)
    log = alcs.environment(logged(TimeLimit(Queue(), 20), at_random(2), 30), holdout=0)
    alcs.train(store, "acs2", log, name="run", seed=1)
    record = Record.of(steps := recorded_transitions(store, "run"))
    assert len(record.steps) == record.count.sum() < sum(steps["count"].to_pylist())
    assert record.action[record.steps].tolist() == log.dynamics.log.steps.action[: len(record.steps)].tolist()


@pytest.mark.usefixtures("brief_search")
def test_a_few_episodes_do_not_lose_the_state_for_want_of_evidence():
    outcomes = [random_logs.outcome(seed, skill=0.5, episodes=10) for seed in range(8)]
    assert min(one.rules for one in outcomes) > 1
    assert np.mean([one.gains["ours"] for one in outcomes]) > 0.05


def cut_at(limit, episodes, step):
    """`step` gives the action, the reward and whether the task ends, for a draw from 0 to 1. There is one state."""
    random, rows = np.random.default_rng(0), []
    for episode in range(episodes):
        for number in range(1, limit + 1):
            action, reward, ends = step(random.random())
            rows.append((episode, 0, action, reward, 0, ends, number == limit and not ends))
            if ends:
                break
    names = ["episode", "state", "action", "reward", "next_state", "terminated", "truncated"]
    return pa.table(list(zip(*rows, strict=True)), names)


@pytest.mark.parametrize(("limit", "each_step", "leaving"), [(20, -1, -60), (400, 1, 120)])
@pytest.mark.usefixtures("brief_search")
def test_it_plans_for_trials_as_long_as_the_logs(store, limit, each_step, leaving):
    """Going on earns -20 and 400 in a trial. A discount of 0.99 would put it at -100 and 100, and leave."""
    log = cut_at(limit, 40, lambda draw: (1, leaving, True) if draw < 0.3 / limit else (0, each_step, False))
    assert policy_from(store, log)[1].rules[0].act.actions == (0,)


@pytest.mark.usefixtures("brief_search")
def test_a_loss_in_the_held_out_episodes_is_not_overlooked(store):
    log = cut_at(20, 30, lambda draw: (1, 1.5, False) if draw < 0.1 else (0, 1.0, False)).to_pandas()
    made, rules = policy_from(store, log)
    assert (rules.rules[0].act.actions, "on the evidence of" in made["lacks"]) == ((1,), True)
    store.delete("run")
    for held_out in (4, 9):
        log.loc[log.index[log.episode == held_out][-1], ["action", "reward"]] = 1, -200
    made, rules = policy_from(store, log)
    assert rules.rules[0].act.chances.get(0, 0) >= 0.9
    assert "held-out episodes show a loss" in made["lacks"]


def test_a_number_that_never_recurs_is_not_tested(store):
    random = np.random.default_rng(0)
    kinds, tickets = random.integers(3, size=150), random.integers(300, size=150)
    actions = np.where(random.random(150) < 0.3, random.integers(3, size=150), kinds)
    rewards = random.random(150) < np.where(actions == kinds, 0.8, 0.3)
    states = np.column_stack([kinds, tickets]).tolist()
    _, rules = policy_from(store, one_step_log(list(zip(states, actions.tolist(), 1.0 * rewards, strict=True))))
    assert {attribute for rule in rules.rules for attribute in rule.tests} == {0}


@pytest.mark.usefixtures("brief_search")
def test_it_says_so_where_a_removal_leaves_only_actions_that_were_never_logged(store):
    alcs.train(store, "acs2", one_step_log([(0, 0, 1.0), (1, 1, 1.0)] * 50), name="run", seed=1)
    for label, condition in (("some", "actions = '1'"), ("all", "true")):
        Path(f"{label}.sql").write_text(f"SELECT rule_no, 'banned' AS reason FROM source WHERE {condition}")
        alcs.compact(store, "run", method=f"{label}.sql")
    assert "an action that the log never took there" in alcs.policy(store, "run:some")[0]["lacks"]
    with pytest.raises(alcs.AlcsError, match="no action is left"):
        alcs.policy(store, "run:all")
