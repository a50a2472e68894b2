"""Where trials can be played, a policy is for its own task and rules, and never clearly worse than what it replaces."""

import subprocess
from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pytest
from samples import ALCS, SHAPES, population, random_rules
from scipy import sparse
from users_problems import Hanoi, Machine, Queue, Ring, Ward

import alcs_db as alcs
from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.runs.evaluation import recorded_transitions
from alcs_db.learners.evidence import perceptions_hiding_state
from alcs_db.policies import solving
from alcs_db.policies.building import perceptions_met, stored_chooser
from alcs_db.policies.choosing import Chooser, PolicyOptions
from alcs_db.policies.source_rules import SourceRules
from alcs_db.progress import reporting_to
from alcs_db.rules.decision_list import DecisionList


def trained_in(store, kind, trials, seed=1, **args):
    environment = alcs.environment(kind, max_steps=100, args=args)
    return alcs.train(store, "acs2", environment, name="run", trials=trials, seed=seed)


def rules_in(store, reference):
    return DecisionList.of(store.population(reference)).rules


def is_clearly_behind(policy, reward, error):
    return reward - policy["frozen_reward"] > 3 * np.hypot(error, policy["frozen_reward_error"])


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_a_thin_record_gives_no_worse_than_the_rules_or_chance(store):
    trained_in(store, Ring, 8, size=8)
    alcs.policy(store, "run", play=40_000)
    rules, policy = store.populations_of("run")
    assert rules["frozen_trials"] == policy["frozen_trials"]
    assert not is_clearly_behind(policy, rules["frozen_reward"], rules["frozen_reward_error"])
    assert not is_clearly_behind(policy, rules["random_reward"], rules["random_reward_error"])


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_one_rule_is_chance_where_any_one_action_is_worse(store):
    trained_in(store, Ring, 10, size=4)
    [made] = alcs.policy(store, "run", max_rules=1, play=15_000)
    [rule] = rules_in(store, made["population"])
    assert len(rule.act.chances) > 2
    assert made["lacks"]


@pytest.mark.usefixtures("brief_search")
def test_a_list_that_is_held_too_short_says_what_it_lacks(trained, cli):
    result = cli("policy", "acs2-1", "--max-rules", 2, "--play", 50_000)
    assert "plays worse than the rules that it was made from" in result.err
    assert "--max-rules 2" in trained.one("acs2-1:policy-2")["lacks"]
    alcs.export(trained, "acs2-1:policy-2", "short.py")
    assert "plays worse" in Path("short.py").read_text()


@pytest.mark.usefixtures("brief_search")
def test_attributes_of_noise_are_left_out(store, cli):
    trained_in(store, Machine, 60, noise=6)
    result = cli("policy", "run")
    assert "nothing shows to matter: n00, n01, n02, n03, n04" in result.err
    wear = store.run("run").attribute_names.index("wear")
    assert {attribute for rule in rules_in(store, "run:policy") for attribute in rule.tests} == {wear}
    assert store.one("run:policy")["frozen_reward"] > 630  # The best is 662.


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_where_nothing_is_known_no_test_is_made_up(store):
    trained_in(store, Ward, 100)
    [made] = alcs.policy(store, "run", play=15_000)
    assert made["rules"] == 1
    assert "not play clearly better than random" in made["lacks"]


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_a_policy_that_gets_nowhere_says_that_it_fails(store, cli):
    split = "row=5,column=5,passenger=5,destination=4"
    result = cli("train", "acs2", "Taxi-v4", "--split", split, "--trials", 10, "--seed", 1, "--name", "t", "--policy")
    assert (result.code, store.one("t:policy")["frozen_reward"]) == (0, -200)
    assert "If the task has a goal, it fails." in result.err


def test_outcomes_that_were_never_counted_are_no_evidence():
    histories = Counter({("a", "x", 0, "y"): 0, ("b", "x", 0, "z"): 5})
    assert not list(perceptions_hiding_state(histories))


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_imported_reliable_rules_solve_their_task_or_say_that_they_do_not(store):
    trained_in(store, Hanoi, 300)
    whole = store.population("run")
    alcs.save(store, "reliable", whole.keep(whole.column("rule_no")[whole.column("quality") > 0.9]))
    [made] = alcs.policy(store, "reliable", play=60_000)
    assert (made["frozen_reward"] == 1) != ("It fails" in (made["lacks"] or ""))


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_another_task_is_refused_whether_by_arguments_or_by_a_changed_object(store, cli):
    trained_in(store, Queue, 50)
    assert cli("policy", "run", "--env-arg", "hold=3").refused("another task", "hold is 3")
    alcs.train(store, "acs2", alcs.environment(queue := Queue(), max_steps=100), name="live", trials=50, seed=1)
    queue.hold = 3
    with pytest.raises(alcs.AlcsError, match="no longer pays what it paid"):
        alcs.policy(store, "live")
    assert store.sql("SELECT label FROM populations")["label"] == ["final", "final"]


@pytest.mark.parametrize("play", [0, 30_000])
@pytest.mark.usefixtures("brief_search", "brief_play")
def test_an_action_that_was_taken_out_of_the_rules_stays_out(store, play):
    trained_in(store, Machine, 60)
    Path("never_replace.sql").write_text("SELECT rule_no, 'replaces' AS reason FROM source WHERE actions = '2'")
    alcs.compact(store, "run", method="never_replace.sql", label="edited")
    whole, edited = (alcs.policy(store, name, play=play)[0]["population"] for name in ("run", "run:edited"))
    assert 2 in {action for rule in rules_in(store, whole) for action in rule.act.actions}
    assert 2 not in {action for rule in rules_in(store, edited) for action in rule.act.actions}


@pytest.mark.usefixtures("brief_search")
def test_an_action_that_was_taken_out_in_one_place_stays_out_there(trained):
    seen = alcs.predict(trained.population("acs2-1"), "1,5")
    [best], text = seen.choice.chances, "".join(seen.perception)
    Path("not_here.sql").write_text(
        f"SELECT rule_no, 'here' AS reason FROM source WHERE actions = '{best}' AND matches(condition, '{text}')"
    )
    alcs.compact(trained, "acs2-1", method="not_here.sql", label="edited")
    [made] = alcs.policy(trained, "acs2-1:edited", play=20_000)
    assert best not in alcs.predict(trained.population(made["population"]), "1,5").choice.chances
    assert made["frozen_reward"] == 1000


@pytest.mark.parametrize("shape", SHAPES)
def test_the_rules_as_a_list_make_the_greedy_choice(shape):
    rules, perceptions = population(random_rules(Random(2), shape, 40, 3)), list(product("012", repeat=3))
    as_list = SourceRules(rules, rules.action_span, is_edited=False).as_list(perceptions)
    for perception, choice in zip(perceptions, greedy_choices(rules, perceptions), strict=True):
        deciding = as_list.matching(perception)[0]
        assert (
            deciding.act.chances == pytest.approx(choice.chances) if choice.chances else deciding is as_list.rules[-1]
        )


@pytest.mark.parametrize("reach", [2, 150])
def test_the_sparse_solvers_give_what_the_dense_one_does(reach):
    random, size = np.random.default_rng(reach), 300
    moves = np.zeros((size, size))
    for here in range(size):
        np.add.at(moves[here], (here + random.integers(-reach, reach + 1, 6)) % size, 0.99 / 6)
    equations, start = np.eye(size) - moves, np.eye(size)[0]
    for solver in (solving.by_factors, solving.by_steps):
        assert solver(sparse.csr_array(equations), start)[0] == pytest.approx(
            solving.densely(equations, start)[0], abs=1e-7
        )
    cheapest = solving.cheapest_solver(sparse.csr_array(equations), start)
    assert cheapest == (solving.by_factors if reach == 2 else solving.by_steps)


@pytest.mark.usefixtures("brief_search")
def test_choosing_reports_its_progress(trained, monkeypatch):
    monkeypatch.setattr("alcs_db.progress._SECONDS_BETWEEN_REPORTS", -1)
    stages = set()
    with reporting_to(lambda done, total, what: stages.add((what, 0 <= done <= total))):
        alcs.policy(trained, "acs2-1", play=5000)
    assert {("Searching for a short list", True), ("Playing", True), ("Measuring the rules", True)} <= stages


COINS = """
import gymnasium

class Coins(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {{}}

    def step(self, action):
        return 1, self.np_random.normal({prize} * action), True, False, {{}}{remark}
"""


@pytest.mark.parametrize("prize", [1, -1])
def test_after_an_edit_of_the_environment_a_policy_is_refused_or_its_figures_say_so(store, prize):
    Path("coins.py").write_text(COINS.format(prize=1, remark=""))
    alcs.train(store, "acs2", "coins.py:Coins", name="run", trials=300, seed=1)
    Path("coins.py").write_text(COINS.format(prize=prize, remark=" or None"))
    result = subprocess.run([ALCS, "policy", "run", "--play", "20000"], capture_output=True, text=True)
    assert ("another task" in result.stderr, result.returncode) == ((False, 0) if prize == 1 else (True, 1))
    environments = ["coins.py:Coins", "coins.py:Coins, after its code had changed"]
    assert store.populations_of("run")["measured_in"] == environments[: 2 if prize == 1 else 1]


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_imported_rules_are_rid_of_their_noise_by_play(store):
    trained_in(store, Machine, 30, noise=3)
    alcs.save(store, "bare", store.population("run"))
    [made] = alcs.policy(store, "bare", play=40_000)
    assert {attribute for rule in rules_in(store, "bare:policy") for attribute in rule.tests} == {3}
    assert (made["model"], made["frozen_reward"] > 600) == ("play", True)


@pytest.mark.usefixtures("brief_search")
def test_an_export_that_was_edited_is_left_alone(trained, cli):
    alcs.policy(trained, "acs2-1", play=0)
    for name in ("list.py", "list.sql"):
        assert [cli("export", "acs2-1:policy", "-o", name).code for _ in range(2)] == [0, 0]
        Path(name).write_text(edited := Path(name).read_text() + "\n")
        assert cli("export", "acs2-1:policy", "-o", name).refused("no longer as alcs-db wrote it")
        assert Path(name).read_text() == edited


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_where_bins_hide_the_state_and_nothing_can_be_played_the_list_imitates_the_rules(store):
    pole = alcs.environment("CartPole-v1", bins="1,1,-0.03/0/0.03,-0.3/0/0.3")
    alcs.train(store, "acs2", pole, name="run", trials=60, seed=1)
    rules, steps = store.population("run"), recorded_transitions(store, "run")
    chooser = Chooser(rules, steps, None, PolicyOptions())
    chosen = chooser.best()
    how_chosen = chooser.population(chosen, "final").parameters["policy"]
    assert (how_chosen["teacher"], how_chosen["chosen_by"]) == ("the rules", "imitation")
    assert "No play has checked it." in chosen.lacks
    perceptions = sorted(perceptions_met(steps))
    for perception, choice in zip(perceptions, greedy_choices(rules, perceptions), strict=True):
        assert not choice.chances or chosen(perception)[0].chances == choice.chances


@pytest.mark.usefixtures("brief_search")
def test_where_play_chooses_it_gives_one_shorter_list_of_each_length(trained):
    chooser = stored_chooser(trained, "bacs", "final", alcs.environment("Woods101", slip=0.25), PolicyOptions())
    best = chooser.best()
    shorter = chooser.shorter_than(best)
    lengths = list(map(len, shorter))
    assert lengths == sorted(set(lengths))
    assert (lengths[0], lengths[-1] < len(best)) == (1, True)
    assert chooser.population(shorter[-1], "final").parameters["policy"]["chosen_by"] == "play"


def test_rules_without_steps_need_play_to_show_where_trials_begin(trained):
    alcs.save(trained, "bare", trained.population("acs2-1:cracs"))
    with pytest.raises(alcs.AlcsError, match="Leave out --play 0"):
        alcs.policy(trained, "bare", play=0)
