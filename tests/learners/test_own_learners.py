"""A user's learner goes wherever the shipped ones go."""

import copy
import csv
import gc
import json
import os
import pickle
import random
import re
import subprocess
import sys
import weakref
from collections import Counter, defaultdict, deque, namedtuple
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
import gymnasium
import numpy as np
import pytest
from reference import plain
from samples import ALCS, ROOT, interrupt_at, population, rule, rules_of

import alcs_db as alcs
from alcs_db.errors import CodeError, ConflictError, InputError
from alcs_db.learners import attributes
from alcs_db.learners.steppers import CompiledStepper, HookedStepper, PythonStepper
from alcs_db.plugins import trust

pytestmark = pytest.mark.core

[REPLAY] = re.findall(r"file: replay.py -->\n```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
NAME = "replay.py:EpisodeReplay"
GRID = {"name": "g", "environments": "MazeF1", "trials": 20, "seeds": 2, "evaluation_trials": 10}


@pytest.fixture(autouse=True)
def _replay_file(monkeypatch):
    Path("replay.py").write_text(REPLAY)
    monkeypatch.setattr(sys, "path", list(sys.path))


def passing_on(base):
    class Same(base):
        def choose(self, observation):
            return super().choose(observation)

        def learn(self, before, action, reward, after, terminated=False, truncated=False):
            super().learn(before, action, reward, after, terminated=terminated)  # the agent knows of a time limit

    return Same


@pytest.mark.engine
@pytest.mark.parametrize("name", ["Woods101", "FrozenLake-v1"])
@pytest.mark.parametrize("base", [alcs.ACS2, alcs.BACS, alcs.PEPACS, alcs.BEACS])
def test_a_subclass_that_passes_everything_on_has_the_rules_of_its_base(base, name):
    place = alcs.environment(name, slip=0.25 if name == "Woods101" else None, max_steps=15)
    ours, theirs = alcs.Agent(base.name, place, seed=3), passing_on(base)(place, seed=3)
    for agent in (ours, theirs):
        assert agent.explore(250).trials == agent.trials == 250
    assert ours.exploit(10, 0.2) == theirs.exploit(10, 0.2)
    assert ours.play_frozen(10) == theirs.play_frozen(10)
    assert ours.population().tables == theirs.population().tables
    assert ("action sequences" in ours.population().needs()) == (name == "Woods101" and base in (alcs.BACS, alcs.BEACS))


@pytest.mark.parametrize(
    ("learner", "environment", "stepper"),
    [
        ("acs2", "Woods101", CompiledStepper),
        ("acs2", "FrozenLake-v1", PythonStepper),
        (passing_on(alcs.ACS2), "Woods101", HookedStepper),
    ],
)
def test_an_agent_gets_the_quickest_stepper_and_is_freed_without_collecting_garbage(learner, environment, stepper):
    agent = alcs.Agent(learner, environment)
    assert type(agent._stepper) is stepper
    gc.disable()
    try:
        agent.explore(2)
        memory = weakref.ref(agent._driver.memory)
        del agent
        assert memory() is None
    finally:
        gc.enable()


@pytest.mark.engine
def test_replays_and_lookups_in_the_middle_of_a_sequence_leave_it_whole():
    class Busy(alcs.BACS):
        def learn(self, *step, **ending):
            for cell in range(10, 610):  # more than the engine keeps match sets for
                super().learn([cell], 2, 0, [cell + 1])
            super().learn(*step, **ending)
            assert not any(self.match_set([cell]) for cell in range(700, 1300))

    rules = population([rule("0", [0, 1, 0], "3")])
    agent = Busy(
        alcs.outline("line", {"at": range(1300)}, list("abc")), population=rules, parameters={"max_sequence": 3}
    )
    actions = [agent.begin([0], epsilon=0), *(agent.observe([cell], 8, cell == 3) for cell in (1, 2, 3))]
    sequence, *others = rules_of(agent.population())
    assert actions == [0, 1, 0, None]
    assert (sequence["quality"], sequence["reward"], sequence["experience"]) == (0.525, 0.4, 2)
    assert ({tuple(one["actions"]) for one in others}, agent.population().time) == ({(2,)}, 3)


def test_steps_that_someone_else_chose_teach_the_whole_maze_and_are_on_record(store):
    import alcs_db.gym  # noqa: F401

    env, walk = gymnasium.make("alcs/MazeF3-v0"), random.Random(1)
    agent, seen = alcs.Agent("beacs", env), env.reset(seed=1)[0]
    for _ in range(8000):
        following, reward, terminated, truncated, _ = env.step(action := walk.randrange(8))
        agent.learn(seen, action, reward, following, terminated=terminated, truncated=truncated)
        seen = env.reset()[0] if terminated or truncated else following
    transitions = plain.maze_transitions(agent.environment.dynamics.grid)
    assert plain.known(rules_of(agent.population()), transitions) == transitions
    alcs.save(store, "walked", agent)
    assert set(store.transitions("walked")) == transitions
    with pytest.raises(InputError, match="0 to 7"):
        agent.learn(seen, 8, 0, seen)
    with pytest.raises(InputError, match="whole trials"):
        alcs.Agent("paired", env).learn(seen, 0, 0, seen)


def test_choose_can_give_an_action_or_a_rule_but_not_an_old_one():
    class Chooser(alcs.BACS):
        def choose(self, observation):
            return self.wanted(self.match_set(observation))

    place = alcs.outline("p", {"at": "012"}, list("abc"))
    agent = Chooser(place, population=population([rule("0", 0, "1", reward=9), rule("0", [1, 2], "2")]))
    agent.wanted = lambda rules: min(rules, key=lambda one: one.fitness)
    assert [agent.begin("0"), agent.observe("1", 0, False), agent.observe("2", 0, True)] == [1, 2, None]
    agent.wanted = lambda _: np.int64(2)
    assert agent.begin("0") == 2
    old = agent.match_set("0")[0]
    agent.observe("0", 0, True)
    for wrong, words in ((old, "earlier match set"), (3, "0 to 2"), (None, "None")):
        agent.wanted = lambda _, wrong=wrong: wrong
        with pytest.raises(InputError, match=words):
            agent.begin("0")


@pytest.mark.slow
def test_every_way_of_naming_it_gives_the_same_rules(store, tmp_path, monkeypatch):
    (package := tmp_path / "site" / "theirs-1.dist-info").mkdir(parents=True)
    (package.parent / "their_replay.py").write_text(REPLAY)
    (package / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[alcs_db.learners]\nepisodic = their_replay:EpisodeReplay\n")
    monkeypatch.syspath_prepend(package.parent)
    ways = [NAME, "their_replay:EpisodeReplay", "episodic", __import__("their_replay").EpisodeReplay]
    runs = [alcs.train(store, way, "MazeF1", trials=20, seed=1, parameters={"replays": 2}) for way in ways]
    assert [run.name for run in runs] == ["replay-MazeF1", "replay-MazeF1-2", "episodic-MazeF1", "replay-MazeF1-3"]
    assert [run.code for run in runs] == [NAME, *["their_replay:EpisodeReplay"] * 3]
    assert (
        len({run.versions["learner"] for run in runs}) == len(set(store.sql("FROM populations")["content_hash"])) == 1
    )
    assert len(store.group("replays=2")) == 4
    assert store.population(runs[0].name).parameters["other"] == {"replays": 2, "kept_trials": 100}
    assert alcs.train(store, NAME, start=runs[0].name, trials=1).parameters["replays"] == 2
    agent = alcs.Agent("episodic", "MazeF1")
    assert type(agent) is ways[-1]
    copies = [agent, copy.deepcopy(agent), pickle.loads(pickle.dumps(agent))]
    assert len({one.explore(10) for one in copies}) == 1


def test_it_resumes_exactly_with_its_buffer_and_only_from_where_the_user_named_it(store, cli, monkeypatch, tmp_path):
    options = {"trials": 60, "seed": 2, "slip": 0.25, "parameters": {"kept_trials": 10}}
    alcs.train(store, NAME, "MazeF3", name="straight", **options)
    for name in ("here", "elsewhere"):
        with pytest.raises(KeyboardInterrupt):
            alcs.train(store, NAME, "MazeF3", name=name, progress=interrupt_at(25), **options)
    monkeypatch.setattr(trust, "_named_here", set())  # as in a later command
    assert cli("train", "--resume", "here").code == 0
    alcs.trust(f"{tmp_path / 'replay.py'}:EpisodeReplay", remove=True)
    assert cli("train", "--resume", "elsewhere").refused(f"alcs train {NAME} --resume elsewhere")
    assert cli("train", "acs2", "--resume", "elsewhere").refused("run of replay")
    assert cli("train", NAME, "--resume", "elsewhere").code == 0
    assert len(set(store.sql("FROM populations WHERE label = 'final'")["content_hash"])) == 1


Step = namedtuple("Step", "before action")


@dataclass(frozen=True)
class Count:
    times: int


def test_a_checkpoint_holds_the_usual_kinds_of_attribute_and_names_the_rest(caplog):
    class Hoarder(alcs.Agent):
        def __init__(self, environment):
            super().__init__(environment)
            self.table, self.handle = defaultdict(lambda: defaultdict(float)), object()

    agent, fresh = Hoarder("MazeF1"), Hoarder("MazeF1")
    agent.table[("0", "1"), 2][3] = -np.inf
    agent.mixed = [deque([Step(("a",), 1)], 5), {frozenset({1}): Count(2)}, Counter("aab"), {1.5, None}, np.float32(2)]
    agent.array, agent.source = np.eye(2, dtype=np.int8), random.Random(1)
    agent.random.random()
    fresh.restore(json.loads(json.dumps(agent.checkpoint(), allow_nan=False)))
    assert (repr(fresh.mixed[:3]), fresh.mixed, repr(fresh.array)) == (
        repr(agent.mixed[:3]),
        agent.mixed,
        repr(agent.array),
    )
    assert (fresh.table, fresh.table["new"]["newer"]) == (agent.table | {"new": {"newer": 0}}, 0)
    assert (fresh.source.random(), fresh.random.random()) == (agent.source.random(), agent.random.random())
    assert "Hoarder's handle" in caplog.text
    with pytest.raises(KeyError):
        attributes.decoded(["record", "Popen", {"args": "true"}], attributes.record_types(Hoarder))


class Memoriser(alcs.Learner):
    """Walks at random, and keeps a rule for each move."""

    class Parameters:
        beta = 5  # not the engine's

    def __init__(self, environment, **options):
        super().__init__(environment, **options)
        self.moves = {}

    def begin(self, observation):
        self.last = observation, int(self.random.integers(self.environment.actions))
        return self.last[1]

    def observe(self, observation, reward, terminated, truncated=False):
        self.moves[self.last] = ["#" if old == new else new for old, new in zip(self.last[0], observation, strict=True)]
        return self.begin(observation)

    def population(self):
        return population([rule(seen, action, effect, quality=1) for (seen, action), effect in self.moves.items()])


@pytest.mark.slow
def test_a_learner_written_from_nothing(store):
    alcs.train(store, Memoriser, "MazeF1", name="whole", trials=40, seed=1)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, Memoriser, "MazeF1", name="broken", trials=40, seed=1, progress=interrupt_at(5))
    alcs.resume(store, "broken")
    assert rules_of(store.population("broken")) == rules_of(store.population("whole"))
    assert [store.one("whole")[key] for key in ("learner", "rules", "knowledge")] == ["Memoriser", 5 * 8, 100]
    curve = store.sql("FROM curves WHERE run = 'whole' ORDER BY trial")["knowledge"]
    assert curve == sorted(curve) != [100] * 40


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (None, "gone.py:Mine", ["gone.py", "No such file"]),
        (None, "gone:Mine", ["no module gone"]),
        (None, "replay.py", ["replay.py:EpisodeReplay"]),
        (None, "replay.py:EpisodReplay", ["Did you mean EpisodeReplay"]),
        (None, "nothing", ["FILE.py:CLASS"]),
        ("def f(:", "m.py:Mine", ["SyntaxError", "line 2"]),
        ("import absent", "m.py:Mine", ["absent", "m.py, line 2"]),
        ("raise SystemExit(0)", "m.py:Mine", ["SystemExit"]),
        ("class Mine: pass", "m.py:Mine", ["subclass of alcs.Agent"]),
        ("class Mine(alcs.Learner): pass", "m.py:Mine", ["lacks begin and observe and population"]),
        ("class Beacs(alcs.Agent): pass", "m.py:Beacs", ["would pass for"]),
        ("class Mine(alcs.Agent):\n def __init__(self, *a, **k): pass", "m.py:Mine", ["super().__init__"]),
        ("class Mine(alcs.Agent):\n class Parameters: depth: int", "m.py:Mine", ["depth is missing"]),
        ("class Mine(alcs.Agent):\n class Parameters: epsilon = 2.0", "m.py:Mine", ["epsilon"]),
    ],
)
def test_code_that_cannot_be_a_learner_is_refused_and_nothing_is_stored(cli, store, text, name, words):
    Path("m.py").write_text(f"import alcs_db as alcs\n{text}\n")
    result = cli("train", name, "MazeF1")
    assert result.refused(*words), result.err
    assert not store.names()


def test_an_exception_names_its_line_and_keeps_the_rules_and_the_mended_code_goes_on(cli, store):
    Path("replay.py").write_text(
        REPLAY.replace("self.episodes.append(", "1 / (self.trials - 7)\n            self.episodes.append(")
    )
    with pytest.raises(CodeError, match=r"ZeroDivisionError.*replay.py, line 27") as raised:
        alcs.train(store, NAME, "MazeF1", name="run", trials=20)
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    assert len(store.population("run:trial-7"))
    Path("replay.py").write_text(REPLAY)
    assert "has changed since" in cli("train", "--resume", "run").err
    assert store.run("run").status == "finished"


@pytest.mark.slow
def test_a_grid_tells_a_changed_learner_from_a_changed_comment(store):
    grid = GRID | {"learners": NAME}
    assert alcs.run_experiment(store, grid, workers=1).trained == 2
    Path("replay.py").write_text(f"# A note.\n{REPLAY}\n\ndef unrelated():\n    pass\n")
    assert alcs.run_experiment(store, grid, workers=1, seeds=3).trained == 1
    Path("replay.py").write_text(REPLAY.replace("replace=False", "replace=True"))
    with pytest.raises(ConflictError, match="learner's code"):
        alcs.run_experiment(store, grid, workers=1)


@pytest.mark.slow
def test_a_grid_on_processes_with_a_file_a_local_class_and_an_own_loop_gives_a_report(store, tmp_path, render_only):
    render_only()
    grid = GRID | {"learners": ["acs2", NAME, passing_on(alcs.ACS2)], "parameters": {"replays": [1, 2]}}
    with alcs.Logbook(store, "loop", learner="My ACS", environment="MazeF1", experiment="g") as run:
        (agent := alcs.Agent("bacs", "MazeF1")).explore(20)
        run.log_population(agent)
    assert store.one("loop")["frozen_steps"]
    query = "SELECT run, label, content_hash, steps FROM populations WHERE run != 'loop' ORDER BY ALL"
    for target, workers in ((store, 2), (alone := alcs.open_store(tmp_path / "alone.duckdb"), 1)):
        assert alcs.run_experiment(target, grid, workers=workers).trained == 8
    assert store.sql(query).to_dicts() == alone.sql(query).to_dicts()
    alcs.write_report(store, "g", "report")
    rows = list(csv.DictReader(Path("report/summary.csv").read_text().splitlines()))
    learners = ("My ACS", "Same", "acs2", "replay replays=1", "replay replays=2")
    assert [(row["learner"], row["population"]) for row in rows] == [
        (a, b) for a in learners for b in ("final", "cracs")
    ]
    assert all(row["frozen_steps"] for row in rows)


@pytest.mark.slow
def test_a_files_class_reaches_dask_workers(store):
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        outcome = alcs.run_experiment(store, GRID | {"learners": NAME}, scheduler=cluster.scheduler_address)
    assert (outcome.trained, outcome.failed) == (2, {})


@pytest.mark.slow
def test_an_ablation_of_beacs_is_one_grid(store):
    switches = {"epe": [True, False], "double_rewards": [True, False]}
    grid = GRID | {"learners": ["acs2", "beacs"], "seeds": 1, "slip": 0.25, "trials": 100, "parameters": switches}
    assert alcs.run_experiment(store, grid, workers=1).trained == 5
    found = store.sql("SELECT run, max(outcomes) > 1 AS lists, max(reward_b) > 0 AS two FROM rules GROUP BY run")
    assert all(
        row["lists"] == ("epe=True" in row["run"]) and row["two"] == ("rewards=True" in row["run"]) for row in found
    )
    with pytest.raises(InputError, match="switches on"):
        alcs.train(store, "beacs", start="g/beacs/MazeF1/epe=True/double_rewards=True/1", parameters={"epe": False})


@pytest.mark.slow
def test_its_runs_open_where_its_code_is_absent_and_no_record_imports_any(store, tmp_path):
    alcs.train(store, NAME, "MazeF1", name="run", trials=30, checkpoint_every=10)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, NAME, "MazeF1", name="half", trials=30, progress=interrupt_at(5))
    alcs.archive(store, ["run", "half"], "runs.alcs")
    alcs.export(store, "run", "rules.csv")
    with duckdb.connect(store.path) as connection:
        assert str(tmp_path) not in repr(connection.execute("FROM run").fetchall())
    Path("replay.py").write_text("open('imported', 'w')")
    script = """
import alcs_db as alcs
store = alcs.open_store("other.duckdb")
alcs.import_files(store, ["runs.alcs", "rules.csv"])
assert store.runs(learner="Replay")["run"] == ["rules", "run", "half"]
assert alcs.compact(store, "run", method="cover")["knowledge"] == ["kept"]
assert alcs.evaluate(store, "run:cover")[0]["frozen_steps"] and not len(alcs.check(store))
assert alcs.train(store, "acs2", start="run", trials=5).status == "finished"
"""
    elsewhere = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "another user")}
    subprocess.run([sys.executable, "-c", script], env=elsewhere, check=True)
    command = [ALCS, "train", "--resume", "half", "--store", "other.duckdb"]
    assert "Say where that is" in subprocess.run(command, env=elsewhere, capture_output=True, text=True).stderr
    assert not Path("imported").exists()


def test_a_secret_among_parameters_is_never_stored(store):
    class Advised(alcs.Agent):
        class Parameters:
            api_key: str = ""
            second_pass: int = 3

    with pytest.raises(InputError, match="api_key looks like a secret"):
        alcs.train(store, Advised, "MazeF1", trials=1, parameters={"api_key": "sk-12345"})
    assert alcs.train(store, Advised, "MazeF1", trials=1).parameters["second_pass"] == 3
    with alcs.Logbook(store, "mine", parameters={"api_key": "sk-12345", "second_pass": 3}):
        pass
    assert store.run("mine").parameters == {"api_key": "<withheld>", "second_pass": 3}
    with pytest.raises(InputError, match="name as text"):
        alcs.Logbook(store, "class", learner=Advised)


def test_a_wrapped_population_keeps_its_parameters_beside_the_learners():
    class Wrapping(alcs.Learner):
        class Parameters:
            depth: int = 2

        begin = observe = lambda *_: 0

        def population(self):
            return replace(population([rule("#" * 8, 0, "#" * 8)]), parameters={"beta": 0.2, "other": {"u_max": 4}})

    recorded = Wrapping("MazeF1").recorded_population().parameters
    assert (recorded["beta"], recorded["other"]) == (0.2, {"depth": 2, "u_max": 4})
