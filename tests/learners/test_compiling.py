"""What is compiled, when, and where it is kept."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from samples import ALCS

import alcs_db as alcs
from alcs_db.evaluation.assessing import random_play
from alcs_db.evaluation.budget import Budget
from alcs_db.learners.engine.compiler import code_cache

PLAY = "import alcs_db as alcs; print(alcs.Agent('paired', 'Woods100', seed=1).explore(50).steps)"


def python(code, cache):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], env=variables, text=True, **pipes)


def test_processes_that_start_together_compile_once_and_again_if_the_code_is_cut_short(tmp_path):
    said = [process.communicate() for process in [python(PLAY, tmp_path / "cache") for _ in range(3)]]
    assert {int(out) for out, _ in said} == {alcs.Agent("paired", "Woods100", seed=1).explore(50).steps}
    assert sorted("Compiling" in err for _, err in said) == [False, False, True]
    assert [path.name.partition("-")[0] for path in tmp_path.rglob("*.o")] == ["play"]
    [kept] = tmp_path.rglob("*.o")
    size = kept.stat().st_size
    os.truncate(kept, size // 2)
    assert python(PLAY, tmp_path / "cache").communicate()[0] == said[0][0]
    assert kept.stat().st_size > size // 2


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:20],
        lambda content: content[:-1],
        lambda content: content + b"\0",
        lambda content: bytes(len(content)),
        lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
    ],
    ids=["empty", "a stub", "cut short", "too long", "zeros", "one bit"],
)
def test_damaged_code_is_never_loaded(tmp_path, monkeypatch, damage):
    monkeypatch.setattr(code_cache, "folders", lambda: [tmp_path])
    code_cache.keep(path := tmp_path / "step.o", code := bytes(range(256)))
    assert code_cache.find("step.o") == code
    path.write_bytes(damage(path.read_bytes()))
    assert code_cache.find("step.o") is None


def test_a_damaged_copy_in_a_read_only_image_gives_way_to_a_whole_one(tmp_path, monkeypatch):
    monkeypatch.setattr(code_cache, "folders", lambda: [tmp_path / "image", tmp_path / "home"])
    for folder in code_cache.folders():
        folder.mkdir()
    code_cache.keep(tmp_path / "image" / "other.o", b"another function")
    (tmp_path / "image" / "other.o").rename(tmp_path / "image" / "step.o")
    code_cache.keep(tmp_path / "home" / "step.o", b"this function")
    assert code_cache.find("step.o") == b"this function"


@pytest.mark.parametrize("tool", ["numba", "llvmlite", "numpy"])
def test_another_version_of_a_tool_compiles_again(monkeypatch, tool):
    before, installed = code_cache.file_name("step"), code_cache.version
    monkeypatch.setattr(code_cache, "_tool_versions", code_cache._tool_versions.__wrapped__)
    assert code_cache.file_name("step") == before
    monkeypatch.setattr(code_cache, "version", lambda name: "99" if name == tool else installed(name))
    assert code_cache.file_name("step") != before


def test_a_mechanism_that_is_off_is_not_compiled(tmp_path):
    code = (
        "from numba.core import compiler; translate = compiler.compile_extra\n"
        "def telling(*given, **named): print(given and given[2].__module__); return translate(*given, **named)\n"
        "compiler.compile_extra = telling\n"
        "import alcs_db as alcs; alcs.Agent('pepacs', 'Maze4')"
    )
    files = {line.rpartition(".engine.")[2] for line in python(code, tmp_path).communicate()[0].split()}
    assert {"acs.pep", "acs.ga"} <= files
    assert not files & {"acs.epe", "acs.pai", "acs.replay", "acs.behavioural_sequences", "paired.step", "stepwise"}


def test_without_a_folder_it_runs_and_says_how_to_keep_the_code(tmp_path, monkeypatch, cli):
    (blocked := tmp_path / "a file").touch()
    out, err = python(PLAY, blocked).communicate()
    assert int(out) > 50
    assert "in every run until NUMBA_CACHE_DIR" in err
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(blocked))
    assert cli("compile").refused("cannot be written", "NUMBA_CACHE_DIR")
    assert cli("compile", "acs3").refused("acs3")


def test_an_image_that_was_built_with_it_compiles_nothing(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "built")}
    built = subprocess.run([ALCS, "compile", "acs2"], env=variables, capture_output=True, text=True, check=True)
    assert str(tmp_path / "built") in built.stderr
    moved = (tmp_path / "built").rename(tmp_path / "moved")
    code = (
        "import sys, alcs_db as alcs\n"
        "from alcs_db.learners.engine import code_cache; code_cache.writable_folder = None\n"
        "class Own(alcs.Agent):\n"
        "    def choose(self, seen): return super().choose(seen)\n"
        "for learner, place in (('acs2', 'Multiplexer37'), ('acs2', 'FrozenLake-v1'), (Own, 'Woods100')):\n"
        "    alcs.train(alcs.open_store(), learner, place, trials=20)\n"
        "print('numba' in sys.modules)"
    )
    out, err = python(code, moved).communicate()
    assert out == "False\n", err


def test_compiling_is_no_part_of_a_runs_time():
    code = (
        "import time, alcs_db as alcs; from alcs_db.learners.engine import entries\n"
        "load, read, hours = entries._loaded, time.perf_counter, []\n"
        "entries._loaded = lambda *given: hours.append(1) or load(*given)\n"
        "time.perf_counter = lambda: read() + 3600 * len(hours)\n"
        "class Own(alcs.Agent):\n"
        "    def choose(self, seen): return super().choose(seen)\n"
        "alcs.train(store := alcs.open_store(), Own, 'Woods100', name='own', trials=20, until='minutes=30')\n"
        "print(len(hours) > 3, store.run('own').stopped_by, store.run('own').seconds < 1800)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "True None True\n"


def test_the_installed_package_is_the_first_place_for_it(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert code_cache.folders()[0].is_relative_to(Path(alcs.__file__).parent)


@pytest.mark.parametrize("place", ["Woods101", "FrozenLake-v1"])
def test_random_play_is_the_same_beside_any_learner(place):
    place = alcs.environment(place)
    found = [random_play(name, place, 1, Budget(20)) for name in ("acs2", "bacs", "beacs", "paired")]
    assert found[0]["random_steps"] > 2
    assert found == found[:1] * 4
