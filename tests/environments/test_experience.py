"""What a run records of the steps that it met."""

from collections import defaultdict
from statistics import mean

import gymnasium
import pytest

import alcs_db as alcs
from alcs_db.environments import experience


class Witness(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.steps = defaultdict(list)

    def reset(self, **options):
        self.here, self.first = super().reset(**options)[0], True
        return self.here, {}

    def step(self, action):
        there, reward, terminated, *rest = super().step(action)
        self.steps[self.here, action, there].append((reward, terminated, self.first))
        self.here, self.first = there, False
        return there, reward, terminated, *rest


def recorded(agent):
    return {
        (tuple(row["perception"]), row["action"], tuple(row["next_perception"])): [
            row[name] for name in ("count", "reward", "terminated", "starts")
        ]
        for row in agent.recorded_transitions().to_pylist()
    }


def test_the_record_is_what_the_environment_saw():
    env = Witness(gymnasium.make("Blackjack-v1", max_episode_steps=2))
    (agent := alcs.Agent("acs2", env, seed=1)).explore(3000)
    assert recorded(agent) == {
        (tuple(map(str, here)), action, tuple(map(str, there))): pytest.approx(
            [len(steps), mean(rewards), sum(ends), sum(firsts)]
        )
        for (here, action, there), steps in env.steps.items()
        for rewards, ends, firsts in [zip(*steps, strict=True)]
    }


@pytest.mark.engine
@pytest.mark.parametrize("base", [alcs.ACS2, alcs.BEACS])
def test_compiled_play_records_what_python_would(base):
    class Stepped(base):
        def choose(self, observation):
            return super().choose(observation)

    agents = [kind(alcs.environment("Woods101", slip=0.25), seed=1) for kind in (base, Stepped)]
    for agent in agents:
        played = agent.explore(100).steps
        # Neither reading the record nor playing without exploration may add to it.
        recorded(agent)
        agent.exploit(20)
        agent.play_frozen(20)
        played += agent.explore(100).steps
        counts, _, _, starts = zip(*recorded(agent).values(), strict=True)
        assert (sum(counts), sum(starts)) == (played, 200)
    assert recorded(agents[0]) == recorded(agents[1])


@pytest.mark.parametrize("name", ["Maze4", "Multiplexer20"])
def test_a_full_record_says_so(cli, store, monkeypatch, name):
    monkeypatch.setattr(experience, "MAX_TRANSITIONS", 50)
    said = cli("train", "acs2", name, "--trials", 100, "--name", "run").err
    [row] = store.sql(
        "SELECT count(*) AS rows, sum(count) AS kept, (SELECT unrecorded_steps FROM runs) AS lost FROM transitions"
    )
    assert (row["rows"], row["kept"] + row["lost"]) == (50, store.population("run").time)
    assert f"full at 50. {row['lost']:,} steps" in said
