"""Attributes that change at random leave a population in proportion to the perceptions."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
import users_problems
from samples import rule, rules_of
from test_mechanisms import after, counted, marked, shapes

import alcs_db as alcs
from alcs_db.learners import defaults
from alcs_db.learners.engine.acs.long_lists import LONGEST_LIST
from alcs_db.rules.parameters import LEARNERS, NOISE_BOUNDS, completed_parameters

UNBOUNDED = dict.fromkeys(NOISE_BOUNDS)


class NoisyLamp(gymnasium.Env):
    """The action switches a lamp, which pays while it is on. The other attributes are tossed at each step."""

    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, bits=4):
        self.bits, self.observation_space = bits, gymnasium.spaces.MultiBinary(1 + bits)

    def see(self):
        return np.array([self.lamp, *self.np_random.integers(2, size=self.bits)], np.int8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lamp = 0
        return self.see(), {}

    def step(self, action):
        self.lamp = int(action)
        return self.see(), float(self.lamp), False, False, {}


def lamp(bits):
    return alcs.environment(NoisyLamp(bits), max_steps=20)


def explored_within(agent, trials, most_rules):
    """Trial by trial, so that an explosion fails the test before it fills the memory."""
    for _ in range(trials):
        agent.explore(1)
        assert agent.census()["rules"] <= most_rules
    return agent


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("learner", sorted(LEARNERS.keys() - {"paired"}))
def test_no_learner_explodes(learner, bits):
    pairs = 2 * 2 ** (1 + bits)  # of perception and action
    explored_within(alcs.Agent(learner, lamp(bits), seed=1), 150, 50 * pairs)


@pytest.mark.parametrize("parameters", [{}, {"max_action_set": None, "theta_outcomes": 4}])
@pytest.mark.engine
def test_beacs_learns_every_outcome_and_the_best_action(parameters):
    agent = explored_within(alcs.Agent("beacs", lamp(4), seed=1, parameters=parameters), 1000, 5000)
    rules = rules_of(agent.population())
    complete = [one for one in rules if one["quality"] > 0.9 and len(one["effects"]) == 2**4]
    assert len({(*one["condition"], *one["actions"]) for one in complete if "#" not in one["condition"]}) == 64
    assert len(rules) < 20 * 64  # the GA's share for each perception and action
    assert agent.play_frozen(10).reward == 10 * 20


def test_a_bounded_run_goes_on_exactly_from_a_checkpoint():
    whole = alcs.Agent("beacs", lamp(4), seed=1)
    whole.explore(40)
    resumed = alcs.Agent("beacs", lamp(4), seed=1, parameters=whole.parameters, population=whole.population())
    resumed.restore(whole.checkpoint())
    for agent in (whole, resumed):
        agent.explore(40)
    assert rules_of(resumed.population()) == rules_of(whole.population())


def listing(condition, *outcomes, quality=0.8):
    return counted(condition, 0, dict.fromkeys(outcomes, 1), quality=quality, aliased_state=["0", "0"])


def test_a_long_list_learns_an_outcome_without_a_child():
    rules = after("beacs", [listing("00", "1#", "2#")], "00", "30", theta_outcomes=2)
    assert shapes(rules) == [("00", [0], "1# 2# 3#", 0.5), ("0#", [0], "3#", 0.5)]  # the second is covering's


def test_a_list_that_becomes_long_keeps_to_its_perception_and_is_the_only_one_there():
    rules = after("beacs", [listing("0#", "1#", "2#"), listing("0#", "1#", "#1")], "00", "30", theta_outcomes=3)
    assert [shape for shape in shapes(rules) if len(shape[2].split()) == 3] == [("00", [0], "1# 2# 3#", 0.5)]


@pytest.mark.engine
def test_a_full_list_only_loses_quality():
    wide = alcs.outline("wide", {"a": [str(symbol) for symbol in range(2 * LONGEST_LIST)]}, ["x"])
    agent = alcs.Agent("beacs", wide, parameters={"theta_outcomes": 2, "do_ga": False})
    for following in [1, 2] * 5 + list(range(3, LONGEST_LIST + 10)):
        agent.learn(["0"], 0, 0, [str(following)])
    longest = max(rules_of(agent.population()), key=lambda one: len(one["effects"]))
    assert len(longest["effects"]) == LONGEST_LIST
    assert longest["quality"] == pytest.approx(0.5 * 0.95**9)


@pytest.mark.engine
def test_a_crowded_action_set_loses_its_worst_marked_rules():
    wrong = [
        rule("0#", 0, effect, quality=quality, mark=marked("00")) for effect, quality in (("2#", 0.4), ("3#", 0.8))
    ]
    rules = after("acs2", [rule("0#", 0, "1#", quality=0.2), *wrong], "00", "10", max_action_set=2)
    assert shapes(rules) == [("0#", [0], "1#", 0.6), ("0#", [0], "3#", 0.4)]


def test_rules_that_were_never_wrong_are_spared():
    right = [rule(condition, 0, "1#") for condition in ("00", "0#", "#0")]
    assert len(after("acs2", right, "00", "10", max_action_set=2)) == 3


def test_mazes_have_no_bounds_and_pyalcs_no_limit_on_the_action_set():
    assert alcs.Agent("beacs", "Woods101").parameters.items() >= UNBOUNDED.items()
    assert alcs.Agent("acs2", lamp(2), preset="pyalcs").parameters["max_action_set"] is None


@pytest.mark.parametrize("base", LEARNERS)
def test_a_users_learner_resumes_without_bounds_that_its_record_lacks(base):
    recorded = {name: value for name, value in LEARNERS[base].items() if name not in NOISE_BOUNDS} | {"depth": 2}
    assert completed_parameters("Mine", recorded) == LEARNERS[base] | {"depth": 2}
    assert completed_parameters("Mine", {"u_max": 2}) == {"u_max": 2}


@pytest.mark.parametrize("phases", ["", "[[phases]]\n[[phases]]\nparameters = { epsilon = 0.2 }\n"])
def test_an_experiment_without_bounds_takes_more_seeds_once_its_file_lifts_them(store, monkeypatch, phases):
    grid = Path("grid.toml")
    grid.write_text(f'learners = "beacs"\nenvironments = "Blackjack-v1"\ntrials = 20\nevaluation_trials = 0\n{phases}')
    bounded = defaults.starting_parameters

    def as_released(*arguments):
        return {name: value for name, value in bounded(*arguments).items() if name not in NOISE_BOUNDS}

    with monkeypatch.context() as patch:
        patch.setattr(defaults, "starting_parameters", as_released)
        alcs.run_experiment(store, grid, workers=1)
    with pytest.raises(alcs.AlcsError, match="max_action_set = null"):
        alcs.run_experiment(store, grid, seeds=2, workers=1)
    grid.write_text('parameters = { max_action_set = "null", theta_outcomes = "null" }\n' + grid.read_text())
    assert [alcs.run_experiment(store, grid, seeds=2, workers=1).trained for _ in range(2)] == [1, 0]
    first, second = (record.run for record in store.read(sorted(store.names()), labels=[]))
    for stored, added in [
        (first, second),
        *zip(*(run.schedule.phases if phases else () for run in (first, second)), strict=True),
    ]:
        assert added.parameters == stored.parameters | UNBOUNDED
    assert store.population(second.name).parameters.items() >= UNBOUNDED.items()


def test_noise_is_not_taken_for_hidden_state_once_the_table_of_histories_is_full(monkeypatch):
    monkeypatch.setattr("alcs_db.learners.evidence._MOST_HISTORIES", 1500)
    agent = alcs.Agent("bacs", alcs.environment(users_problems.Machine, args={"noise": 3}, max_steps=100), seed=1)
    agent.explore(600)
    assert agent.population().parameters["max_sequence"] == 1
