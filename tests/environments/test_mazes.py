"""Mazes, as we ship them and as other libraries draw them."""

import codecs
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
from reference import plain
from samples import DATA, rules_of

import alcs_db as alcs
from alcs_db.environments.builtin.maze import shipped_mazes
from alcs_db.errors import InputError

ONE_MAZE = ["#####", "#..G#", "#.###", "#####"]


def grid_of(text, **args):
    Path("drawn.txt").write_text(text)
    return alcs.environment("drawn.txt", args=args).dynamics.grid


def test_each_mazes_model_has_the_transitions_of_its_grid():
    assert len(shipped_mazes()) == 30
    for name in shipped_mazes():
        environment = alcs.environment(name, slip=0.25)
        known, moves = environment.model.transitions, environment.model.moves
        found = {(known.perceptions[a], action, known.perceptions[b]) for a, action, b in known.triples.tolist()}
        assert found == plain.maze_transitions(environment.dynamics.grid)
        totals = np.bincount(moves["state"] * 8 + moves["action"], moves["chance"])
        assert totals[totals > 0] == pytest.approx(1)


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + b"####\r\n\r\n#.G#\r\n####\r\n\r\n",
        b"My maze\n#;#;#;#\n#;.;g;#\n#;#;#;#\n;;;\n",
        b'"#","#","#","#"\n#,.,G,#\n#\t#\t#\t#',
    ],
)
def test_a_maze_as_people_save_it(content):
    Path("maze.csv").write_bytes(content)
    assert alcs.environment("maze.csv").dynamics.grid == ["####", "#.G#", "####"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("####\n#..#\n####", "no exit"),
        ("4\n4\n####\n#.G#\n####", "size as 4 by 4"),
        ("#NaN###\n#..G#\n#####", "line 1"),
        ("####\n#GG#\n####", "no path"),
        ("####\n#.G#\n###", "line 3"),
    ],
)
def test_a_bad_maze_is_refused(text, words):
    Path("maze.txt").write_text(text)
    with pytest.raises(InputError, match=words):
        alcs.environment("maze.txt")


@pytest.mark.parametrize(
    "text",
    [
        "OOOOO\nO**FO\nO*OOO\nOOOOO\n",
        "Woods1\nTTTTT\nT..FT\nT.TTT\nTTTTT",
        "1,1,1,1,1\n1,0,0,9,1\n1,0,1,1,1\n1,1,1,1,1",
        "[[1, 1, 1, 1, 1],\n [1, 0, 0, 9, 1],\n [1, 0, 1, 1, 1],\n [1, 1, 1, 1, 1]]",
        "5\n4\n#####\n#..$#\n#.###\n#####",
        "# My maze\n4 5\n11111\n10091\n10111\n11111",
        "#####\n#  G#\n# ###\n#####",
    ],
)
def test_other_alphabets_give_one_maze(text):
    assert grid_of(text) == ONE_MAZE


def test_a_character_that_is_not_certain_is_named_and_can_be_stated(cli, store):
    Path("mine.txt").write_text("*****\n*S.F*\n*.***\n*****")
    assert cli("train", "acs2", "mine.txt").refused("line 2", "'S' and '.'", "--env-arg 'S=wall'")
    stated = [word for meaning in ("*=wall", ".=path", "S=path") for word in ("--env-arg", meaning)]
    assert cli("train", "acs2", "mine.txt", *stated, "--trials", 5, "--name", "run").code == 0
    assert store.run("run").environment.grid.split() == ONE_MAZE
    with pytest.raises(InputError, match="X=wall, not S=start"):
        alcs.environment("mine.txt", args={"S": "start"})


def test_each_kind_of_obstacle_and_food_is_seen_as_its_own_symbol(store):
    assert grid_of(".QF\n.OG\n...") == [".2G", ".#8", "..."]
    alcs.train(store, "acs2", "drawn.txt", name="run", trials=200, seed=1)
    assert alcs.predict(store.population("run"), "0,0").perception == tuple("00210890")
    assert "exit 2 to the" in " ".join(alcs.list_rules(store.population("run"), words=True)["rule"])
    assert len(alcs.plan(store.population("run"), "2,1", "exit")) == 1


def test_a_maze_is_found_in_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    Path("maze.txt").write_text("\n".join(ONE_MAZE))
    assert alcs.environment("~/maze.txt").dynamics.grid == ONE_MAZE


def test_the_woods_wrap():
    for name in ("Woods1", "Woods2"):
        assert mean(plain.distances(alcs.environment(name).dynamics.grid).values()) == 1.6875
    agent = alcs.Agent("acs2", "Woods1", seed=1)
    agent.explore(5000)
    agent.exploit(2000)
    assert agent.exploit(4000).steps / 4000 == pytest.approx(1.6875, abs=0.1)


def test_rules_in_wilsons_symbols_are_translated(store):
    alcs.import_files(store, DATA / "peers" / "pyalcs3-woods100-pee.population.pkl", name="run", environment="Woods100")
    assert {symbol for rule in rules_of(store.population("run")) for symbol in rule["condition"]} == set("019#")
    assert alcs.evaluate(store, "run", trials=0)[0]["knowledge"] > 50
