"""An agent that a user's own loop steps, and the mistakes that such a loop can make."""

import pytest
from samples import rules_of

import alcs_db as alcs
from alcs_db.errors import InputError

ROOM = {"x": range(3)}
STEPS = {"x": [0, 1], "action": [1, 1], "reward": [0, 1], "next_x": [1, 2], "done": [False, True]}


def outlined():
    return alcs.Agent("acs2", alcs.outline("room", ROOM, ["left", "right"]), seed=1)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda agent: agent.explore(1), "is only an outline"),
        (lambda agent: agent.explore(-1), "cannot be negative"),
        (lambda agent: agent.observe([0], 0, False), "Call begin first"),
        (lambda agent: agent.begin([7]), "is not a perception of room"),
        (lambda agent: agent.begin([0], epsilon=2), "epsilon must be from 0 to 1"),
        (lambda agent: agent.begin([0], mask=[1, 0]), "action_mask=True"),
        (lambda agent: agent.restore(agent.checkpoint() | {"symbols": [["0"], ["0"]]}), "symbols do not fit"),
        (lambda _: alcs.outline("room", {"x": ["#"]}, ["left"]), "wildcard"),
        (lambda _: alcs.outline("room", ROOM, []), "0 actions"),
        (lambda _: alcs.Agent(3, "MazeF1"), "by its name or its class"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(InputError, match=words):
        mistake(outlined())


def test_choose_gives_the_greedy_action_while_exploiting():
    agent = outlined()
    for _ in range(30):
        agent.learn([1], 0, 0, [0], terminated=True)
        agent.learn([1], 1, 1, [2], terminated=True)
    assert agent.begin([1], explore=False) == 1
    assert not agent.exploring
    assert {agent.choose([1]) for _ in range(10)} == {1}


class Choosing(alcs.ACS2):
    def choose(self, observation):
        return super().choose(observation)


def test_a_class_that_only_chooses_learns_given_and_logged_steps_as_its_base_does():
    log = alcs.environment(STEPS, holdout=0)
    own, base = Choosing(log, seed=1), alcs.ACS2(log, seed=1)
    for agent in (own, base):
        agent.explore(3)
        agent.learn(("1",), 0, 0, ("0",))
    assert rules_of(own.population()) == rules_of(base.population()) != []


def test_a_class_with_its_own_explore_is_called_when_trials_alternate():
    class Counting(alcs.ACS2):
        explored = 0

        def explore(self, trials):
            self.explored += trials
            return super().explore(trials)

    own, base = Counting("MazeF1", seed=1), alcs.ACS2("MazeF1", seed=1)
    assert own.explore_exploit(10) == base.explore_exploit(10)
    assert own.explored == 5


def test_a_learner_from_nothing_is_given_each_step_of_a_log_and_cannot_alternate():
    class Listener(alcs.Learner):
        begin = observe = population = None

        def learn(self, *step, **ending):
            heard.append((*step, ending["terminated"]))

    heard = []
    Listener(alcs.environment(STEPS, holdout=0)).explore(1)
    assert heard == [(("0",), 1, 0, ("1",), False), (("1",), 1, 1, ("2",), True)]
    with pytest.raises(InputError, match="needs a method exploit"):
        Listener("MazeF1").explore_exploit(2)
