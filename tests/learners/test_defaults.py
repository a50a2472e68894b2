"""With no parameter set, the learners suit environments that are not the paper's."""

from collections import Counter
from random import Random

import gymnasium
import numpy as np
import pytest
import walks
from samples import rules_of

import alcs_db as alcs
import alcs_db.gym
from alcs_db.analysis.words.perceptions import read_perceptions
from alcs_db.errors import InputError
from alcs_db.learners.evidence import perceptions_hiding_state

ANTICIPATORY = ("acs2", "bacs", "pepacs", "beacs")


def learned(learner, environment, trials, seed=1, **parameters):
    agent = alcs.Agent(learner, environment, seed=seed, parameters=parameters)
    agent.explore(trials)
    return agent


def foreign(maze, **options):
    """A maze that cannot be recognised as one."""
    return gymnasium.wrappers.TransformReward(gymnasium.make(f"alcs/{maze}-v0", **options), lambda reward: reward)


@pytest.mark.parametrize("learner", ANTICIPATORY)
def test_blackjack_is_played_better_than_at_random(learner):
    assert learned(learner, "Blackjack-v1", 5000).play_frozen(4000).reward / 4000 > -0.33  # random play gets -0.39


def test_beacs_crosses_the_frozen_lake():
    assert learned("beacs", "FrozenLake-v1", 10_000).play_frozen(1500).reward / 1500 > 0.65


@pytest.mark.parametrize(("parameters", "value"), [({}, 20), ({"bootstrap_truncated": False}, 1 / (1 - 0.95 * 0.9))])
def test_a_time_limit_is_not_the_end_of_the_world(parameters, value):
    rewards = learned("acs2", "Still-v0", 1500, **parameters).population().column("reward")
    assert rewards == pytest.approx(value, rel=0.01 if not parameters else 0.2)


@pytest.mark.parametrize(("terminated", "value"), [(False, 20), (True, 1)])
def test_your_own_loop_can_tell_truncated_from_terminated(terminated, value):
    agent = alcs.Agent("acs2", alcs.outline("still", {"all": ["same"]}, ["wait"]))
    for _ in range(6000):
        agent.begin(["same"])
        assert agent.observe(["same"], 1, terminated, truncated=True) is None
    assert agent.population().column("reward") == pytest.approx([value], rel=0.01)


def test_a_compiled_model_bootstraps_at_its_limit_too():
    cut = alcs.environment("ShortCorridor", max_steps=1)
    assert learned("acs2", cut, 20_000, consider_all=True).population().column("reward").max() < -10
    assert gymnasium.spec("alcs/ShortCorridor-v0").max_episode_steps == alcs.environment("ShortCorridor").max_steps


@pytest.mark.parametrize("args", [{"pay": [0, 1]}, {"pay": [-2, -1]}, {"pay": [-2, -1], "ends": True}])
def test_an_action_that_changes_nothing_is_taken_where_it_pays(args):
    played = learned("acs2", alcs.environment("Still-v0", args=args), 500).play_frozen(20)
    assert played.reward / played.steps == args["pay"][1]


def test_bumping_into_walls_is_not():
    agent = learned("beacs", foreign("Maze4"), 1000)
    assert agent.play_frozen(300).steps / 300 == pytest.approx(3.5, abs=0.3)
    assert [agent.population().parameters[name] for name in ("consider_all", "max_sequence")] == [False, 1]


def test_sequences_are_made_where_perceptions_are_aliased():
    agent = learned("beacs", foreign("Woods101"), 2000)
    assert agent.population().parameters["max_sequence"] == 3
    assert agent.play_frozen(300).steps / 300 < 4  # no choice of single actions leaves every cell


@pytest.mark.parametrize("steps", [50, 500, 20_000])
@pytest.mark.parametrize("outcomes", [2, 10])
def test_chance_alone_is_not_taken_for_hidden_state(steps, outcomes):
    random = Random(steps)

    def histories(dependence):
        origins = (random.randrange(outcomes) for _ in range(steps))
        return Counter(
            ((origin,), (0,), 0, (origin if random.random() < dependence else random.randrange(outcomes),))
            for origin in origins
        )

    assert not any(list(perceptions_hiding_state(histories(0))) for _ in range(10))
    assert list(perceptions_hiding_state(histories(0.9))) or steps == 50


def test_a_choice_of_the_user_stands_and_a_record_repeats_its_run(store):
    assert not learned("acs2", "Blackjack-v1", 50, consider_all=False).population().parameters["consider_all"]
    first = alcs.train(store, "beacs", "Blackjack-v1", trials=300)
    again = alcs.train(store, "beacs", first.environment, trials=300, seed=first.seed, parameters=first.parameters)
    assert first.parameters["consider_all"] == "auto"
    assert rules_of(store.population(again.name)) == rules_of(store.population(first.name))
    more = alcs.train(store, "beacs", start=first.name, trials=1)
    assert (more.parameters["consider_all"], more.parameters["max_sequence"]) == (True, "auto")
    with pytest.raises(InputError, match="compiled"):
        alcs.Agent("acs2", "Maze4", parameters={"consider_all": "auto"})


def test_whole_numbers_in_a_box_are_symbols(cli, store):
    [row] = cli("train", "acs2", "Boxed-v0", "--trials", 200, "--seed", 1, "--format", "json").rows
    assert (row["frozen_steps"], row["frozen_reward"]) == (3, 1)
    assert set(store.sql("FROM conditions")["symbol"]) == {"0", "1", "2"}
    assert cli("train", "acs2", "Boxed-v0", "--bins", 6).refused("one bin", "6:0:3")
    assert cli("train", "acs2", "CartPole-v1", "--bins", 1).refused("one bin")
    assert alcs.environment("Boxed-v0", bins="0.5/2.5").alphabets == [["<0.5", "0.5..2.5", ">=2.5"]]


def test_beside_real_values_whole_numbers_stay_symbols():
    class Mixed(walks.Walk):
        observation_space = gymnasium.spaces.Dict(
            {"cell": walks.Boxed.observation_space, "heat": gymnasium.spaces.Box(0, 4, (1,))}
        )

        def shown(self):
            return {"cell": np.array([self.cell], np.uint8), "heat": np.array([self.cell + 0.5], np.float32)}

    place = alcs.environment(Mixed(), bins=2)
    assert ("255" in place.alphabets[0], "256" in place.alphabets[0], place.alphabets[1]) == (
        True,
        False,
        ["<2", ">=2"],
    )
    assert read_perceptions("1,2.5", alcs.Agent("acs2", place).population(), place) == [("1", ">=2")]
    assert alcs.environment(Mixed(), bins="2:0:4,2").alphabets == [["<2", ">=2"]] * 2
