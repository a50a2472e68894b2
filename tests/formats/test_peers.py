"""Pickles, printouts and live objects of pyalcs and the CRACS authors' library."""

import codecs
import os
import pickle
import random
import sys
from copy import copy
from pathlib import Path
from types import SimpleNamespace

import dill
import numpy as np
import pandas
import pytest
from lcs.agents.acs2 import ACS2, Configuration
from samples import DATA, load_json, reference_path, rules_of

import alcs_db as alcs
from alcs_db.errors import InputError
from benchmarks.learners import OldGymMaze

PEERS = DATA / "peers"
NEEDS_DILL = pytest.mark.skipif(sys.version_info >= (3, 15), reason="dill cannot write classes there")


def truth(file):
    stem = file.split(".")[0]
    return load_json(PEERS / f"{stem}.json.gz" if stem.startswith("pyalcs") else reference_path(stem))["rules"]


def read(path, **options):
    return rules_of(alcs.read_populations(path, **options)["final"])


@pytest.mark.parametrize("file", sorted(path.name for path in PEERS.glob("*.pkl*")))
def test_a_pickle_gives_the_true_rules(file):
    for true, found in zip(truth(file), read(PEERS / file), strict=True):
        assert true.items() <= found.items()
    assert not any(name.startswith("agents.") for name in sys.modules)


def outcome_symbols(rule):
    return [[sorted(c) if isinstance(c, dict) else [c] for c in effect["symbols"]] for effect in rule["effects"]]


@pytest.mark.parametrize("file", sorted(path.name for path in PEERS.glob("*.txt*") if "grid20" not in path.name))
def test_a_printout_gives_the_true_rules_rounded(file):
    def identity(rule):
        return rule["t_ga"], rule["experience"], rule["condition"], rule["actions"], outcome_symbols(rule)

    for true, found in zip(sorted(truth(file), key=identity), sorted(read(PEERS / file), key=identity), strict=True):
        assert all(true[key] == found[key] for key in ("condition", "actions", "experience", "numerosity"))
        assert outcome_symbols(true) == outcome_symbols(found)
        assert found["quality"] == pytest.approx(true["quality"], rel=0.01)


def test_a_printout_pasted_on_windows_and_its_one_notice(cli):
    text = (PEERS / "beacs-MazeF4.txt").read_text()
    Path("pasted.txt").write_bytes(codecs.BOM_UTF8 + f"My run\n\n{text}".replace("\n", "\r\n").encode())
    assert read("pasted.txt") == read(PEERS / "beacs-MazeF4.txt")
    result = cli("import", "pasted.txt", PEERS / "bacs-Woods101.txt.gz")
    assert result.err.count("rounds its numbers") == 1


def test_symbols_that_cannot_be_split_are_refused():
    with pytest.raises(InputError, match=r"run together|runs symbols together"):
        read(PEERS / "pyalcs3-grid20.printed.txt")


def test_options_say_what_a_file_does_not(cli):
    assert cli("import", PEERS / "beacs-MazeF4.pkl", "--env", "MazeF4", "--slip", 0.25, "--name", "old").code == 0
    [row] = cli("evaluate", "old", "--format", "json").rows
    assert row["knowledge"] > 90
    assert cli("train", "beacs", "--from", "old", "--trials", 10).code == 0


@pytest.fixture(scope="module")
def agent():
    random.seed(1)
    np.random.seed(1)
    made = ACS2(Configuration(8, 8, epsilon=0.8, theta_r=0.85))
    made.explore(OldGymMaze("MazeF2"), 250)
    return made


@pytest.mark.parametrize(
    "dump",
    [
        pickle.dumps,
        lambda value: pickle.dumps(value, 2),
        pytest.param(dill.dumps, marks=NEEDS_DILL),
        pytest.param(lambda value: dill.dumps(value, 2, recurse=True), marks=NEEDS_DILL),
    ],
)
def test_populations_nested_among_other_things(agent, store, dump):
    rules = agent.get_population()
    first_few = type(rules)(*rules[:5])
    Path("study.pkl").write_bytes(
        dump({"metrics": pandas.DataFrame({"a": [1]}), "runs": [(first_few, [{"steps": 3}]), {"agent": agent}]})
    )
    alcs.import_files(store, "study.pkl")
    few, whole = store.runs()[0]["populations"]
    assert (few, whole) == ("runs.0.0", "runs.1.agent.population")
    assert len(store.population(f"study:{few}")) == 5
    found = rules_of(store.population(f"study:{whole}"))
    assert [(r["condition"], r["quality"]) for r in found] == [(list(c.condition), c.q) for c in rules]
    assert store.population(f"study:{whole}").settings.theta_r == 0.85


class Trap:
    def __reduce__(self):
        return os.mkdir, ("trace",)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_no_code_in_a_pickle_runs(agent, tmp_path, monkeypatch, protocol):
    (tmp_path / "tripwire.py").write_text("import os\nos.mkdir('imported')\nvalue = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tripwire", raising=False)
    content, naming_a_module = pickle.dumps([Trap(), agent.get_population()], protocol), b"ctripwire\nvalue\n."
    Path("trap.pkl").write_bytes(content + naming_a_module)
    assert len(read("trap.pkl")) == len(agent.get_population())
    assert not any(Path(name).exists() for name in ("trace", "imported"))
    pickle.loads(content), pickle.loads(naming_a_module)
    assert all(Path(name).exists() for name in ("trace", "imported"))


def test_a_file_cannot_name_a_module_to_import_as_its_environment(store, tmp_path, monkeypatch):
    (tmp_path / "snare.py").write_text("import os\nos.mkdir('imported')\n")
    monkeypatch.syspath_prepend(tmp_path)
    Path("rules.json").write_text('{"format": "alcs-population/1", "environment": {"id": "snare:Env-v0"}, "rules": []}')
    alcs.import_files(store, "rules.json")
    assert alcs.evaluate(store, "rules")["knowledge"] == [None]
    assert not Path("imported").exists()


def test_train_there_compact_here_and_exploit_there(agent, store):
    alcs.save(store, "theirs", agent, environment="MazeF2")
    [row] = alcs.compact(store, "theirs")
    returned = alcs.to_peer(store.population("theirs:cracs"), agent.cfg)
    assert type(returned) is type(agent.get_population())
    assert len(returned) == row["after"] < len(agent.get_population())
    assert all(classifier in agent.get_population() for classifier in returned)
    maze = OldGymMaze("MazeF2")
    ACS2(agent.cfg, returned).exploit(maze, 200)
    assert maze.all_steps / 200 < 3  # the shortest paths take 2.5 steps, and a random walk over 20


def test_pyalcs_finds_the_shortest_paths_with_our_rules(agent, store):
    alcs.train(store, "acs2", "Maze4", name="ours", seed=1)
    classifiers, maze = alcs.to_peer(store.population("ours"), agent.cfg), OldGymMaze("Maze4")
    ACS2(agent.cfg, classifiers).exploit(maze, 100)
    assert maze.all_steps / 100 == pytest.approx(3.5, rel=0.1)


def test_pyalcs_goes_on_learning_from_our_rules_by_its_own_clock(agent, trained):
    settings = copy(agent.cfg)
    settings.do_ga = True
    theirs = ACS2(settings, alcs.to_peer(trained.population("acs2-1"), settings))
    theirs.explore(OldGymMaze("Maze4"), 30)
    assert min(classifier.tav for classifier in theirs.get_population()) >= 0
    assert 0 < max(classifier.tga for classifier in theirs.get_population()) <= 3000


def test_a_saved_ga_switch_is_followed_and_what_is_not_is_named(store, cli):
    settings = SimpleNamespace(classifier_wildcard="#", do_ga=False, do_action_planning=True)
    parts = {"condition": list("##9#####"), "action": 2, "effect": list("##1#####"), "q": 0.95, "cfg": settings}
    alcs.save(store, "theirs", [SimpleNamespace(**parts)], environment="Maze4")
    assert "do_action_planning=True" in cli("train", "acs2", "--from", "theirs", "--trials", 300, "--name", "ours").err
    assert store.population("ours").column("numerosity").max() == 1


def test_rules_that_a_peer_cannot_hold_are_refused(agent, trained):
    with pytest.raises(InputError, match="outcome lists"):
        alcs.to_peer(trained.population("beacs"), agent.cfg)


@pytest.mark.parametrize(
    ("fields", "what"),
    [
        ({"prediction": 1.0, "error": 0.1, "fitness": 0.5, "action_set_size": 1}, "XCS"),
        ({"effect": ["1"], "trace": [], "r": 0}, "YACS"),
        ({"condition": [SimpleNamespace(x1=0, x2=15)], "effect": [SimpleNamespace(x1=0, x2=15)], "q": 0.5}, "rACS"),
    ],
)
def test_other_kinds_of_rule_are_named(fields, what):
    Path("other.pkl").write_bytes(pickle.dumps([SimpleNamespace(**{"condition": ["0"], "action": 1} | fields)]))
    with pytest.raises(InputError, match=what):
        read("other.pkl")
