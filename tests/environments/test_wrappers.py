"""Our environments as Gymnasium's, with phenotypes for actions, and users' own that misbehave."""

import gymnasium
import numpy as np
import pytest
import walks
from gymnasium import spaces

import alcs_db as alcs
from alcs_db import gym
from alcs_db.errors import AlcsError


def test_a_maze_is_rendered_with_its_agent_and_refuses_steps_out_of_turn():
    env = gymnasium.make("alcs/Woods100-v0", render_mode="ansi").unwrapped
    env.reset(seed=1)
    east_or_west = 2 if env.render().split()[1].index("A") < 4 else 6
    with pytest.raises(gymnasium.error.InvalidAction):
        env.step(8)
    while not env.step(east_or_west)[2]:
        assert env.render().count("A") == 1
    assert env.render().split()[1].index("A") == 4  # which is the exit, in the middle of the corridor
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_question_is_rendered_as_its_symbols():
    env = gymnasium.make("alcs/Multiplexer6-v0", render_mode="ansi")
    observation, _ = env.reset(seed=1)
    assert env.render() == "".join(map(str, observation))


def test_each_phenotype_means_the_chances_of_its_votes():
    wrapped = gym.PhenotypeActions(walks.Walk(), genes=1)
    for (share,), chances in zip(wrapped.phenotypes, wrapped.meanings(), strict=True):
        assert chances == {action: chance for action, chance in ((0, 1 - share), (1, share)) if chance}


def test_a_shipped_environment_is_learned_through_phenotypes():
    environment = alcs.environment("ShortCorridor", phenotypes=1)
    assert sorted(environment.action_names) == ["vote 0%", "vote 100%", "vote 50%"]
    agent = alcs.Agent("acs2", environment, seed=1)
    agent.explore(30)
    assert set(agent.population().flat("actions")) == {0, 1, 2}


def test_a_class_that_no_file_has_is_made_with_its_arguments():
    class Local(walks.Walk):
        pass

    agent = alcs.Agent("acs2", alcs.environment(Local, args={"trouble": "raise", "at": 1}))
    with pytest.raises(AlcsError, match="ConnectionError"):
        agent.explore(1)


def walk_with(**members):
    return type("Odd", (walks.Walk,), members)()


def failing(*_, **__):
    raise RuntimeError("the cable is out")


def masked(mask):
    return walk_with(reset=lambda self, **_: (0, {"action_mask": mask}))


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda: 3, {}, "An environment is a name"),
        (lambda: walk_with(reset=failing), {}, "the cable is out"),
        (lambda: walk_with(step=lambda *_: (0, "much", False, False, {})), {}, "'much', which is not a number"),
        (lambda: walk_with(observation_space=spaces.Sequence(spaces.Discrete(2))), {}, "vary in length"),
        (lambda: walk_with(observation_space=spaces.MultiBinary(300)), {}, "300 attributes"),
        (lambda: walk_with(action_space=spaces.Box(0, np.inf, (1,))), {"phenotypes": 1}, "bounded Box"),
        (lambda: masked([1, 1, 1]), {"action_mask": True}, "each of the 2 actions"),
    ],
)
def test_a_fault_of_an_environment_is_named(make, options, words):
    with pytest.raises(AlcsError, match=words):
        alcs.Agent("acs2", alcs.environment(make(), **options)).explore(1)
