"""Following a trial: `alcs trace`, and the rule that an Agent used."""

from itertools import groupby
from pathlib import Path

import gymnasium
import pytest
from PIL import Image
from reference import plain
from samples import population, rule, rules_of

import alcs_db as alcs
from alcs_db.environments.builtin.maze import DIRECTIONS


def decisions(trace):
    return [list(steps) for _, steps in groupby(trace.steps, lambda step: step["decision"])]


@pytest.mark.parametrize("reference", ["beacs", "beacs:cracs", "pepacs", "bacs:cracs", "acs2-1"])
def test_each_decision_is_the_greedy_rule_of_plain_python_run_to_its_end(trained, reference):
    rules = trained.population(reference)
    document, sequences = alcs.to_document(rules) | {"rules": rules_of(rules)}, 0
    for seed in range(8):
        *whole, last = decisions(alcs.trace(trained, reference, seed=seed))
        for steps in (*whole, last):
            best = plain.greedy(document, tuple(steps[0]["perception"]))
            assert {step["rule_no"] for step in steps} == {best["rule_no"]}
            assert [step["action"] for step in steps] == best["actions"][: len(steps) if steps is last else None]
            assert [step["expected"] is None for step in steps] == [
                at < len(best["actions"]) - 1 for at in range(len(steps))
            ]
            sequences += len(steps) > 1
    assert sequences or not reference.startswith("beacs")


def test_surprises_are_worked_out_by_hand(store):
    Path("row.txt").write_text("######\n#...G#\n######\n")
    likeliest, rare = {"symbols": list("######1#"), "count": 3}, {"symbols": list("##9#####"), "count": 1}
    rules = [
        rule("######1#", 2, "######0#", reward=1, quality=0.5),
        rule("##0###0#", 2, reward=1, quality=0.8) | {"effects": [rare, likeliest]},
        rule("##9#####", 2, "#9######", reward=1),
    ]
    alcs.save(store, "run", population(rules, learner="beacs"), environment="row.txt")
    trace = alcs.trace(store, "run", start="1,1")
    assert [
        tuple(row.values())
        for row in trace.steps.select("cell", "rule_no", "expected", "happened", "probability", "surprise", "reward")
    ] == [
        ("1,1", 0, "11011101", "11011101", 0.5, None, 0),
        ("1,2", 1, "11011111", "11911101", 0.25 * 0.8, "less likely", 0),
        ("1,3", 2, "19911101", "11111101", 0, "unexpected", 1000),
    ]
    assert (
        trace.summary
        == "With seed 0, the trial ended after 3 steps, and earned 1000. Surprises: 1 unexpected, 1 less likely."
    )
    assert trace.rows(words=True)[1]["happened"] == "exit to the east"


def test_where_no_rule_can_be_chosen_none_has_fired(store, cli):
    alcs.save(store, "idle", population([rule("########", 0, "########")]), environment="MazeF4")
    alcs.save(store, "empty", population([], attributes=8), environment="MazeF4")
    for name in ("idle", "empty"):
        rows = cli("trace", name, "--format", "json").rows
        assert {(row["rule_no"], row["expected"], row["surprise"]) for row in rows} == {(None, None, None)}
        assert len({row["action"] for row in rows}) > 1


@pytest.mark.parametrize("reference", ["acs2-1", "acs2-1:policy", "paired"])
def test_without_slip_the_cells_follow_the_actions_and_the_rules_are_those_of_predict(trained, reference):
    if reference.endswith(":policy"):
        alcs.policy(trained, "acs2-1")
    trace, rules = alcs.trace(trained, reference, seed=3), trained.population(reference)
    for step in trace.played:
        assert step.next_cell in (
            step.cell,
            tuple(map(sum, zip(step.cell, list(DIRECTIONS.values())[step.action], strict=True))),
        )
        assert step.rule_no == alcs.predict(rules, step.perception).choice.rule
    assert trace.played[-1].reward == 1000
    assert trace.played == alcs.trace(trained, reference, seed=3).played


def test_a_gymnasium_trial_can_be_repeated_outside_from_its_seed(store, cli, brief_play):
    alcs.train(store, "pepacs", "FrozenLake-v1", name="lake", trials=300, seed=1)
    rows, env = cli("trace", "lake", "--seed", 5, "--format", "json").rows, gymnasium.make("FrozenLake-v1")
    assert rows[0]["perception"] == str(env.reset(seed=5)[0])
    for row in rows:
        seen, reward, *ending, _ = env.step(row["action"])
        assert (row["happened"], row["reward"], any(ending)) == (str(seen), reward, row is rows[-1])
    assert cli("trace", "lake", "-o", "trial.gif").refused("drawn in a maze")
    assert cli("trace", "lake", "--start", "1,1").refused("only in a maze")


def test_it_is_drawn_with_a_frame_for_each_step(trained, cli):
    steps = len(cli("trace", "beacs", "--seed", 8, "--format", "json").rows)
    for name in ("trial.gif", "trial.gif", "trial.png", "trial.svg", "trial.csv"):
        assert cli("trace", "beacs", "--seed", 8, "-o", name).code == 0
    assert Image.open("trial.gif").n_frames == steps + 1 == len(Path("trial.csv").read_text().splitlines())
    assert Image.open("trial.png").format == "PNG"
    Path("notes.gif").write_text("mine")
    assert cli("trace", "beacs", "-o", "notes.gif").refused("left alone")


def test_what_cannot_be_played_says_why(trained, cli):
    alcs.save(trained, "bare", population([rule("########", 0, "0#######")]))
    assert cli("trace", "bare").refused("nowhere to play", "--env")
    assert "north" in cli("trace", "bare", "--env", "Maze4", "--words").out
    assert cli("trace", "beacs", "--start", "0,0").refused("not an open cell")
    assert cli("trace", "beacs", "--start", "3,3").refused("is an exit")
    assert cli("trace", "beacs", "--seed", -1).refused("A seed is")


def test_an_agent_tells_the_rule_that_it_used(trained):
    stored = trained.population("beacs:cracs")
    agent = alcs.Agent("beacs", stored.environment, population=stored)
    assert agent.last_rule is None
    seen = tuple("11001001")
    action, choice = agent.begin(seen, explore=False), alcs.predict(stored, seen).choice
    [rule] = stored.keep([choice.rule]).rules.to_pylist()
    assert agent.last_rule == (choice.rule, rule["rule_id"], tuple(rule["actions"]), 0)
    assert (action, agent.observe(seen, 0, False), agent.last_rule.position) == (*rule["actions"][:2], 1)

    agent.explore(50)
    agent.begin(seen, explore=False)
    [rule] = agent.population().keep([agent.last_rule.rule_no]).rules.to_pylist()
    assert rule["rule_id"] == agent.last_rule.rule_id in [one.rule_id for one in agent.match_set(seen)]

    class Blind(alcs.Agent):
        def choose(self, observation):
            return 3

    assert (blind := Blind(stored.environment, population=trained.population("acs2-1"))).begin(seen) == 3
    assert blind.last_rule is None


def test_a_trial_that_goes_nowhere_says_so(store, cli):
    alcs.save(store, "run", population([rule("########", 0, "0#######")]), environment="MazeF4")
    assert "It was stuck: its second half went round 1 perception." in alcs.trace(store, "run").summary
    assert "earns less than chance" in cli("evaluate", "run").err
