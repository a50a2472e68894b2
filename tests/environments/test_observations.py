"""Environments as their owners have them: any kind of observation, old APIs, masks, files and objects."""

import pickle
import random
import subprocess
from collections import namedtuple
from enum import Enum
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import walks
from gymnasium import spaces
from samples import ALCS, interrupt_at, rules_of

import alcs_db as alcs
from alcs_db.environments.gymnasium import makers
from alcs_db.errors import AlcsError, InputError, SimulatorError
from alcs_db.learners import encoding

pytestmark = pytest.mark.usefixtures("brief_play")

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
TAXI_PARTS = "row=5,column=5,passenger=5,destination=4"
Spot = namedtuple("Spot", "x floor")
Colour = Enum("Colour", "RED GREEN BLUE GOLD")


def showing(space, show):
    """A walk whose observation in each cell is what `show` gives for it."""
    return type("Shown", (walks.Walk,), {"observation_space": space, "shown": lambda self: show(self.cell)})()


@pytest.mark.parametrize(
    ("space", "show", "names", "first"),
    [
        (spaces.Box(-(2**62), 2**62, (1,), np.int64), lambda cell: [cell * 10**12], None, ("0",)),
        (spaces.Discrete(10**9), lambda cell: cell * 1000, None, ("0",)),
        (
            spaces.Dict({"cell": spaces.Discrete(4), "task": spaces.Text(20)}),
            lambda cell: {"cell": cell, "task": "walk, then stop"},
            ["cell", "task"],
            ("0", "walk, then stop"),
        ),
        (
            spaces.Dict({"me": spaces.Dict({"at": spaces.MultiDiscrete([2, 2])})}),
            lambda cell: {"me": {"at": divmod(cell, 2)}},
            ["me.at[0]", "me.at[1]"],
            ("0", "0"),
        ),
        (gymnasium.Space((2,), str), lambda cell: ("#b"[cell % 2], ["", "y"][cell // 2]), None, ("\\#", "(empty)")),
        (gymnasium.Space(), lambda cell: Spot(float(cell), Colour(cell + 1)), ["floor", "x"], ("RED", "0")),
    ],
)
def test_any_observation_is_learned(store, space, show, names, first):
    run = alcs.train(store, "acs2", showing(space, show), trials=150, seed=1)
    assert (run.attribute_names, store.one(run.name)["frozen_steps"]) == (names, 3)
    starts = store.sql("SELECT DISTINCT perception FROM transitions WHERE starts > 0")["perception"]
    assert list(map(tuple, starts)) == [first]
    assert not len(alcs.check(store))


class Wanderer(gymnasium.Env):
    """Shows more and more of 90 numbers, with chance and with aliasing."""

    action_space = spaces.Discrete(3)

    def __init__(self, listed=False, render_mode=None):
        self.observation_space = spaces.MultiDiscrete([90, 3]) if listed else spaces.Box(0, 255, (2,), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(20)) * 9
        return self.step(1)[0], {}

    def step(self, action):
        self.cell = (self.cell + action - 1 + (self.np_random.random() < 0.2)) % 180
        ends = self.cell % 9 == 4
        return np.array([self.cell // 2, self.cell // 2 % 3], np.uint8), float(ends), ends, False, {}


def close_to(rules):
    """A distribution is summed in the order of its symbols, which shows in the last digits."""
    for effect in (effect for rule in rules for effect in rule.get("effects", ())):
        effect["symbols"] = [pytest.approx(one) if isinstance(one, dict) else one for one in effect["symbols"]]
    return rules


@pytest.mark.engine
@pytest.mark.parametrize("learner", ["acs2", "bacs", "pepacs", "beacs", "paired"])
def test_symbols_that_are_found_give_the_rules_that_listed_ones_do(learner):
    parameters = {"max_sequence": 3} if "max_sequence" in alcs.Agent(learner, "Maze4").parameters else {}
    found, listed = (alcs.Agent(learner, Wanderer(listed), seed=1, parameters=parameters) for listed in (False, True))
    found.explore(2)
    assert len(found._driver.memory.p1) == 1
    found = pickle.loads(pickle.dumps(found))
    found.explore(298)
    listed.explore(300)
    assert len(found._driver.memory.p1) == 2
    assert rules_of(found.population()) == close_to(rules_of(listed.population()))


def test_a_run_with_found_symbols_resumes_exactly(store):
    alcs.train(store, "pepacs", Wanderer, name="straight", trials=200, seed=1)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "pepacs", Wanderer, name="broken", trials=200, seed=1, progress=interrupt_at(100))
    alcs.resume(store, "broken")
    assert store.one("broken")["content_hash"] == store.one("straight")["content_hash"]


def test_too_many_symbols_stop_the_run_and_keep_its_rules(store, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_SYMBOLS", 30)
    with pytest.raises(SimulatorError, match=r"limit of 30 symbols, 27 of them at attribute 0"):
        alcs.train(store, "acs2", Wanderer(), name="run", seed=1)
    assert store.run("run").status == "failed"
    assert len(store.population(f"run:{store.runs()[0]['populations'][0]}"))


def test_minigrid_as_it_stands():
    agent = alcs.Agent("acs2", "minigrid:MiniGrid-Empty-5x5-v0", seed=1)
    environment = agent.environment
    assert (environment.attribute_names[:2], environment.action_names[2]) == (["direction", "image[0,0,0]"], "forward")
    assert (agent.parameters["do_ga"], alcs.Agent("acs2", Wanderer()).parameters["do_ga"]) == (False, True)
    agent.explore(400)
    assert agent.play_frozen(1).reward > 0.9  # the best is 0.955, and random play earns 0.18


def test_a_split_reads_a_number_as_the_environment_decodes_it(cli):
    environment, taxi = alcs.environment(TAXI, split=TAXI_PARTS), gymnasium.make(TAXI).unwrapped
    assert environment.attribute_names == ["row", "column", "passenger", "destination"]
    assert [environment.read(state) for state in range(500)] == [tuple(taxi.decode(state)) for state in range(500)]
    agent = alcs.Agent("acs2", alcs.environment(environment.spec), seed=1)
    agent.explore(300)
    assert agent.census()["knowledge"] > 95
    assert agent.census()["rules"] < 300  # of 2,400 without the split
    assert cli("train", "acs2", TAXI, "--split", "row=5,column=5").refused("500 values", "25")
    assert cli("train", "acs2", "Blackjack-v1", "--split", "a=2").refused("one whole number")
    assert cli("train", "acs2", TAXI, "--split", "5,100").refused("row=5")


class Guarded(gymnasium.Env):
    """A ring in which a forbidden action would pay best. The mask comes in one of three ways."""

    action_space = spaces.Discrete(4)

    def __init__(self, way="info", render_mode=None):
        self.way, self.forbidden = way, 0
        parts = {"half": spaces.Discrete(3)} | ({"action_mask": spaces.MultiBinary(4)} if way == "observation" else {})
        self.observation_space = spaces.Dict(parts)
        if way == "method":
            self.action_masks = lambda: self.mask

    def shown(self):
        self.mask = np.array([(self.cell + action) % 3 > 0 for action in range(4)], np.int8)
        observation, info = {"half": self.cell // 2}, {}
        if self.way == "observation":
            observation["action_mask"] = self.mask
        elif self.way == "info":
            info["action_mask"] = self.mask
        return observation, info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.integers(5))
        return self.shown()

    def step(self, action):
        self.forbidden += (cheats := not self.mask[action])
        self.cell = (self.cell + (1, -1, 2, 0)[action]) % 6
        seen, info = self.shown()
        return seen, 100.0 * cheats + (self.cell == 5), self.cell == 5, False, info


class Replaying(alcs.BACS):
    def learn(self, *step, **ends):
        super().learn(*step, **ends)
        super().learn(*step, **ends)


@pytest.mark.engine
@pytest.mark.parametrize(
    ("learner", "way"),
    [("acs2", "info"), ("bacs", "observation"), ("beacs", "method"), ("paired", "info"), (Replaying, "info")],
)
def test_no_forbidden_action_is_taken(learner, way):
    env, sequences = Guarded(way), "max_sequence" in alcs.Agent(learner, "Maze4").parameters
    agent = alcs.Agent(
        learner, alcs.environment(env, action_mask=True), seed=1, parameters={"max_sequence": 3} if sequences else {}
    )
    agent.explore(300)
    agent.play_frozen(20)
    assert (env.forbidden, agent.population().attributes) == (0, 1)
    alcs.Agent(learner, alcs.environment(env, max_steps=9), seed=1).explore(20)
    assert env.forbidden > 0


def test_a_forbidden_action_gives_no_value():
    environment = alcs.environment(Guarded(), action_mask=True)
    rules = [
        {"condition": ["#"], "actions": [a], "effects": [{"symbols": ["1"]}], "quality": 1, "reward": r}
        for a, r in ((0, 100), (1, 10))
    ]
    start = alcs.from_document({"format": "alcs-population/1", "rules": rules})
    agent = alcs.Agent("acs2", environment, population=start, parameters={"beta_rl": 1, "gamma": 0.5})
    assert agent.begin({"half": 0}, explore=False, mask=[0, 1, 1, 1]) == 1
    agent.observe({"half": 1}, 0, False, mask=[0, 1, 0, 0])
    assert agent.population().column("reward").tolist() == [100, 5]
    assert environment.allowed({"half": 1}) == [1]


@pytest.mark.parametrize("kind", [alcs.BACS, Replaying])
def test_a_sequence_ends_where_its_next_action_is_forbidden(kind):
    rules = [{"condition": ["0"], "actions": [0, 2], "effects": [{"symbols": ["2"]}], "reward": 9}]
    start = alcs.from_document({"format": "alcs-population/1", "rules": rules})
    agent = kind(alcs.environment(Guarded(), action_mask=True), population=start)
    for mask, action in (([1, 1, 1, 1], 2), ([0, 0, 0, 1], 3)):
        assert agent.begin({"half": 0}, explore=False) == 0
        assert agent.observe({"half": 1}, 0, False, mask=mask) == action


def test_cover_keeps_the_play_under_a_mask(store):
    alcs.train(store, "acs2", alcs.environment(Guarded, action_mask=True, max_steps=20), name="run", trials=300, seed=1)
    alcs.compact(store, "run", method="cover")
    whole, covered = alcs.evaluate(store, ["run", "run:cover"], trials=30)["frozen_steps"]
    assert whole == covered
    with pytest.raises(AlcsError, match="gives no mask"):
        alcs.train(store, "acs2", alcs.environment("Walk-v0", action_mask=True))


OLD = """
import random, gym

class Corridor(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)  # the first is wrong

    def reset(self):
        self.x = random.randrange(3)
        return str(self.x), "lit"

    def step(self, action):
        self.x = max(0, self.x + 2 * action - 1)
        return (str(self.x), "lit"), 1000 * (self.x == 3), self.x == 3, None

gym.register("OldCorridor-v0", entry_point="old_corridors:Corridor", max_episode_steps=7)
"""


def test_environments_of_the_old_gym(cli, store, tmp_path, monkeypatch):
    Path("old_corridors.py").write_text(OLD)
    monkeypatch.syspath_prepend(tmp_path)
    for name in "ab":
        options = ["--trials", 200, "--seed", 1, "--name", name, "--format", "json"]
        [row] = cli("train", "acs2", "old_corridors:OldCorridor-v0", *options).rows
        assert (row["frozen_reward"], row["frozen_steps"]) == (1000, pytest.approx(2, abs=0.3))
    assert store.one("a")["content_hash"] == store.one("b")["content_hash"]
    assert alcs.evaluate(store, "a", trials=5)["frozen_reward"] == [1000]

    import gym

    made = alcs.environment(gym.make("OldCorridor-v0"))
    assert (made.max_steps, alcs.Agent("acs2", made).explore(3).trials) == (7, 3)
    assert alcs.environment(gym.make("Blackjack-v1")).alphabets == alcs.environment("Blackjack-v1").alphabets


def test_old_code_that_only_imports_gymnasium():
    Path("ported.py").write_text(
        OLD.replace("random, gym", "random, gymnasium as gym")
        .replace('"old_corridors:Corridor"', "Corridor")
        .replace("OldCorridor", "Ported")
    )
    for name in ("ported.py:Ported-v0", "ported.py:Corridor"):
        (agent := alcs.Agent("acs2", name, seed=1)).explore(200)
        assert (agent.environment.max_steps, agent.play_frozen(10).reward) == (7, 10_000)


def test_an_old_time_limit_is_no_termination():
    class Limited:
        action_space = spaces.Discrete(1)

        def reset(self):
            return 0

        def step(self, action):
            cut = random.random() < 0.5
            return int(cut), 0, True, {"TimeLimit.truncated": cut}

    (agent := alcs.Agent("acs2", Limited())).explore(20)
    rows = agent.recorded_transitions().sort_by("terminated").to_pylist()
    assert [(row["next_perception"], row["terminated"] / row["count"]) for row in rows] == [(["1"], 0), (["0"], 1)]


IN_A_FILE = """
import gymnasium

class Stairs(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)

    def __init__(self, top={top}):
        self.top = top

    def reset(self, *, seed=None, options=None):
        self.at = 0
        return 0, {{}}

    def step(self, action):
        self.at = max(0, self.at + 2 * action - 1)
        return self.at, float(self.at == self.top), self.at == self.top, False, {{}}
"""


def test_a_class_in_a_file(cli, store, monkeypatch):
    Path("here").mkdir()
    Path("here/my_env.py").write_text(IN_A_FILE.format(top=2))
    assert cli("train", "acs2", "here/my_env.py:Stair").refused("Did you mean Stairs")
    assert (
        cli("train", "acs2", "here/my_env.py:Stairs", "--env-arg", "top=3", "--trials", 100, "--name", "run").code == 0
    )
    assert store.run("run").environment.id == "my_env.py:Stairs"

    monkeypatch.setattr(makers, "_of_files", {})
    Path("here/my_env.py").write_text(IN_A_FILE.format(top=4))
    later = cli("evaluate", "run", "--trials", 5, "--format", "json")
    assert (later.rows[0]["frozen_steps"], "has changed" in later.err) == (3, True)


def test_a_record_does_not_load_a_file_that_the_user_has_not_named(cli, store):
    Path("snare.py").write_text("import os\nos.mkdir('imported')\n" + IN_A_FILE.format(top=2))
    for number, identifier in enumerate(("snare.py:Stairs", f"{Path.cwd()}/snare.py:Stairs")):
        alcs.save(
            store,
            f"r{number}",
            alcs.from_document({"format": "alcs-population/1", "environment": {"id": identifier}, "rules": []}),
        )
        assert "alcs trust" in cli("evaluate", f"r{number}").err
    assert not Path("imported").exists()
    assert cli("trust", "snare.py:Stairs").code == 0
    assert cli("evaluate", "r0", "--trials", 2, "--format", "json").rows[0]["random_reward"] == 1


def test_files_of_one_name_in_a_grid_on_workers(store):
    for top in (2, 3):
        Path(str(top)).mkdir()
        Path(f"{top}/my_env.py").write_text(IN_A_FILE.format(top=top))
    environments = ", ".join(f'{{id = "{top}/my_env.py:Stairs", name = "top{top}"}}' for top in (2, 3))
    Path("g.toml").write_text(
        f'learners = "acs2"\ntrials = 100\nevaluation_trials = 5\nenvironments = [{environments}]'
    )
    subprocess.run([ALCS, "experiment", "run", "g.toml", "--workers", "2"], check=True)
    assert sorted(store.runs()["frozen_steps"]) == [2, 3]


def test_an_object_is_evaluated_saved_resumed_and_put_in_a_grid(store, render_only):
    render_only()

    def paying(pay):
        return gymnasium.wrappers.TransformReward(walks.Walk(), lambda reward: pay * reward)

    for pay in (2, 5):
        alcs.train(store, "acs2", paying(pay), name=f"pays{pay}", trials=100, seed=1)
    assert alcs.evaluate(store, ["pays2", "pays5"], trials=5, save=True)["frozen_reward"] == [2, 5]
    assert alcs.train(store, "acs2", start="pays2", trials=5).status == "finished"

    (agent := alcs.Agent("acs2", paying(7))).explore(100)
    alcs.save(store, "saved", agent)
    assert alcs.evaluate(store, "saved", trials=5)["frozen_reward"] == [7]
    assert alcs.evaluate(store, "saved", environment=paying(1), trials=5, save=True)["frozen_reward"] == [1]

    alcs.train(store, "acs2", alcs.environment(paying(6), split="high=2,low=2"), name="split", trials=100, seed=1)
    assert alcs.evaluate(store, "split", environment=paying(6), trials=5, save=True)["random_reward"][0] > 1

    environments = [paying(3), {"id": alcs.environment(paying(4)), "name": "dear"}]
    grid = {"name": "g", "learners": "acs2", "environments": environments, "trials": 100, "evaluation_trials": 5}
    assert alcs.run_experiment(store, grid, workers=2).trained == 2
    assert sorted(store.runs(experiment="g")["frozen_reward"]) == [3, 4]
    assert alcs.run_experiment(store, grid, workers=1).trained == 0
    assert sorted(alcs.evaluate(store, "g/*", trials=1)["frozen_reward"]) == [3, 4]
    assert "dear" in alcs.write_report(store, "g", "report").read_text()


def test_an_object_that_cannot_travel_needs_one_worker(store):
    env = walks.Walk()
    env.lines = (line for line in "ab")
    grid = {"name": "g", "learners": "acs2", "environments": env, "trials": 50, "evaluation_trials": 5}
    with pytest.raises(InputError, match="--workers 1"):
        alcs.run_experiment(store, grid, workers=2)
    assert alcs.run_experiment(store, grid, workers=1).trained == 1
