"""What is compiled, when, and where it is kept.

A test that needs an empty cache compiles only the engine's smallest entry point. The others share the suite's cache.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from reference.draws import SplitMix64

import alcs_db as alcs
from alcs_db.evaluation.assessing import random_play
from alcs_db.evaluation.budget import Budget
from alcs_db.learners.engine import step
from alcs_db.learners.engine.compiler import code_cache, entries

# An agent with its own `choose` loads nothing until it is stepped.
OWN_LEARNER = """
import sys, alcs_db as alcs
class Own(alcs.Agent):
    def choose(self, seen): return super().choose(seen)
"""
DRAW = f"{OWN_LEARNER}print(Own('Woods100', seed=1)._driver.draw())"
DRAWN = f"{SplitMix64(1).uniform()}\n"
PRINT_CODE_LOOKED_FOR = """
from alcs_db.learners.engine.compiler import code_cache
find = code_cache.find
code_cache.find = lambda name: print(name) or find(name)
"""


def python(code, cache=None):
    """A new process, with this cache or else the suite's."""
    variables = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code], env=variables, text=True, **pipes)


def output_of(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out, err


def entry_point_of(file_name):
    return file_name.partition("-")[0]


def test_processes_that_start_together_compile_once_and_again_if_the_code_is_cut_short(tmp_path):
    processes = [python(DRAW, tmp_path / "cache") for _ in range(3)]
    outputs = list(map(output_of, processes))
    assert {out for out, _ in outputs} == {DRAWN}
    assert sorted("Compiling" in err for _, err in outputs) == [False, False, True]
    [kept] = tmp_path.rglob("*.o")
    assert entry_point_of(kept.name) == "draw"
    size = kept.stat().st_size
    os.truncate(kept, size // 2)
    assert output_of(python(DRAW, tmp_path / "cache"))[0] == DRAWN
    assert kept.stat().st_size > size // 2


def test_exploring_a_maze_needs_only_play_and_is_the_same_in_a_new_process():
    explore = "import alcs_db as alcs; print(alcs.Agent('paired', 'Woods100', seed=1).explore(50).steps)"
    *file_names, steps = output_of(python(PRINT_CODE_LOOKED_FOR + explore))[0].split()
    assert set(map(entry_point_of, file_names)) == {"play"}
    assert int(steps) == alcs.Agent("paired", "Woods100", seed=1).explore(50).steps > 50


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


def test_a_mechanism_that_is_off_is_not_compiled_and_no_kernel_is_translated_twice(monkeypatch):
    from alcs_db.learners.engine.compiler import lowering  # here, since it imports Numba

    translated, symbols = lowering._translated, set()
    memory, (_, machine) = alcs.Agent("pepacs", "Maze4")._driver.memory, entries._machine()
    monkeypatch.setattr(lowering, "_translated", lambda symbol: symbols.add(symbol) or translated(symbol))
    lowering.machine_code(step.play, memory, machine)
    files = {lowering._called[symbol][0].__module__.rpartition(".engine.")[2] for symbol in symbols}
    assert {"acs.pep", "acs.ga"} <= files
    assert not files & {"acs.epe", "acs.pai", "acs.replay", "acs.behavioural_sequences", "paired.step", "stepwise"}

    lowering.machine_code(step.count_known, memory, machine)
    other_variant = alcs.Agent("acs2", "Multiplexer37")._driver.memory
    translations = translated.cache_info().misses
    lowering.machine_code(step.count_known, other_variant, machine)
    assert translated.cache_info().misses == translations


def test_without_a_folder_it_runs_and_says_how_to_keep_the_code(tmp_path, monkeypatch, cli):
    (blocked := tmp_path / "a file").touch()
    out, err = output_of(python(DRAW, blocked))
    assert out == DRAWN
    assert "in every run until NUMBA_CACHE_DIR" in err
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(blocked))
    assert cli("compile").refused("cannot be written", "NUMBA_CACHE_DIR")
    assert cli("compile", "acs3").refused("acs3")


def test_an_image_that_was_built_with_it_compiles_nothing(tmp_path):
    """The image gets just the files that `alcs compile` has made sure of, in another folder than they were made in."""
    out, err = output_of(python(f"{PRINT_CODE_LOOKED_FOR}from alcs_db.cli.main import main; main(['compile', 'acs2'])"))
    assert str(code_cache.writable_folder().parent) in err
    (image := tmp_path / "image" / "alcs-db").mkdir(parents=True)
    for file_name in set(out.split()):
        code_cache.keep(image / file_name, code_cache.find(file_name))
    code = f"""{OWN_LEARNER}
from alcs_db.learners.engine.compiler import code_cache
code_cache.writable_folder = None
for learner, environment in (('acs2', 'Multiplexer37'), ('acs2', 'FrozenLake-v1'), (Own, 'Woods100')):
    alcs.train(alcs.open_store(), learner, environment, trials=20)
print('numba' in sys.modules)
"""
    assert output_of(python(code, image.parent))[0] == "False\n"


def test_compiling_is_no_part_of_a_runs_time():
    """The clock jumps by an hour whenever machine code is loaded."""
    code = f"""{OWN_LEARNER}
import time
from alcs_db.learners.engine.compiler import entries
load, read_clock, loads = entries._loaded, time.perf_counter, []
entries._loaded = lambda *arguments: loads.append(arguments) or load(*arguments)
time.perf_counter = lambda: read_clock() + 3600 * len(loads)
alcs.train(store := alcs.open_store(), Own, 'Woods100', name='own', trials=20, until='minutes=30')
print(len(loads) > 3, store.run('own').stopped_by, store.run('own').seconds < 1800)
"""
    assert output_of(python(code))[0] == "True None True\n"


def test_the_installed_package_is_the_first_place_for_it(monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    assert code_cache.folders()[0].is_relative_to(Path(alcs.__file__).parent)


@pytest.mark.parametrize("name", ["Woods101", "FrozenLake-v1"])
def test_random_play_is_the_same_beside_any_learner(name):
    environment = alcs.environment(name)
    figures = [random_play(learner, environment, 1, Budget(20)) for learner in ("acs2", "bacs", "beacs", "paired")]
    assert figures[0]["random_steps"] > 2
    assert figures == [figures[0]] * 4
