"""Mistakes at the command line. Each gets one message that names its cause, and leaves the store as it was."""

import gzip
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from samples import policy

import alcs_db as alcs

GRID = 'learners = "acs2"\nenvironments = "MazeF1"\ntrials = 5\n'
STEPS = "x,action,reward,next_x,done\n0,0,0,1,0\n1,1,1,2,1\n"
FILES = {
    "steps.csv": STEPS,
    "empty.json": " \n",
    "list.json": "[1]",
    "blank.txt": "\n",
    "steps.xlsx": STEPS,
    "code.py": "number = 3\ndef nothing(): pass\ndef labelled(population, label='x'): pass\n",
    "unnamed.sql": "SELECT rule_no, 'weak' AS reason FROM source WHERE quality < ?",
    "grid.toml": GRID,
    "no_seeds.toml": GRID + "seeds = 0",
    "same_seeds.toml": GRID + "seeds = [1, 1]",
    "same_labels.toml": GRID + 'compactions = ["cracs", "cracs"]',
    "huge.toml": GRID + "seeds = 1000000\nslip = [0, 0.1]",
}
MISTAKES = {
    "train": "Name a learner and an environment",
    "train acs2 --from bare": "Name an environment to train in",
    "train --resume bacs --trials 3": "keeps its own settings",
    "train acs2 steps.csv --passes 2 --trials 3": "passes or trials",
    "train acs2 MazeF1 --passes 2": "Passes are for a log",
    "train acs2 MazeF1 --keep x": "--keep is for a log",
    "train acs2 MazeF1 --resolution random": "--phenotypes",
    "train acs2 MazeF1 --compact-with cover": "--compact-every",
    "train acs2 MazeF1 --attribute-names a,b": "8 attributes, but 2 names",
    "train acs2 MazeF1 --set theta_i=0.95": "must not be above theta_r",
    "train acs2 MazeF1 --until minutes=plateau": "Cannot read the condition",
    "train acs2 MazeF1 --phenotypes 9": "genes",
    "train acs2 MazeF1 --phenotypes 1 --resolution blend": "Continuous actions are resolved by blend",
    "train acs2 Corridor20 --slip 0.1": "Only mazes have slip",
    "train acs2 FrozenLake-v1 --slip 0.1": "Only mazes have slip",
    "train acs2 Blackjack-v1 --until knowledge=100": "no curve of knowledge",
    "train acs2 Pendulum-v1 --bins 2": "--phenotypes",
    "train acs2 code.py:number": "no class or function",
    "train acs2 blank.txt": "is empty",
    "train acs2 steps.csv --ignore x": "no column for the state",
    "train acs2 steps.xlsx": "cannot be read as a table",
    "train acs2 --from paired": "genotypes",
    "evaluate bacs --max-steps 3": "--max-steps needs an environment",
    "evaluate paired --env Corridor20": "attributes",
    "evaluate bacs --env-arg size=3": "takes no arguments",
    "compact bacs --set label=x": "label cannot be one",
    "compact bacs bacs:cracs --label same": "Compact them one by one",
    "compact bacs --method code.py:number": "is no function",
    "compact bacs --method code.py:nothing": "must take a population",
    "compact bacs --method code.py:labelled": "has an option named label",
    "compact bacs --method unnamed.sql": "options need names",
    "policy bacs bacs:cracs --label same": "Take them one by one",
    "compare bacs beacs --part everything": "everything",
    "compare tag=plain tag=slippery --part rules": "Groups are compared by their stored metrics",
    "why 'acs2-*:cracs' 1": "stands for 3 populations",
    "predict bare 012": "Put spaces between",
    "predict bacs north=1,nose=0": "nose",
    "sql": "Give a query or -f FILE",
    "sql 'SELECT 1' -o rows.doc": ".csv",
    "export bacs -o rules.doc": ".json",
    "import empty.json": "is empty",
    "import list.json": "format",
    "import cut.json.gz": "not a whole gzip file",
    "import rules.json --slip 0.1": "no maze for the slip",
    "import rules.json --env-arg a=1": "need an environment",
    "import rules.json other/rules.json --name one": "A name is for one run",
    "set-env bacs Maze4": "was trained here",
    "archive -o all.alcs": "Choose runs by name",
    "archive bakz -o all.alcs": "bacs",
    "archive --tag none -o all.alcs": "No run fits",
    "db backup nowhere/copy.duckdb": "there is no folder",
    "db vacuum --store http://127.0.0.1:1": "run it on the machine that serves",
    "runs --store http://me:secret@127.0.0.1:1": "ALCS_TOKEN",
    "runs --store http://127.0.0.1:port": "URL cannot be read",
    "trust Maze4": "needs trust",
    "trust my:Maze --remove": "my:Maze",
    "plot curves bacs --metric knowlege -o a.png": "knowledge",
    "plot curves bare -o a.png": "no learning curves",
    "plot removals bare -o a.png": "Compact them first",
    "plot policy bare -o a.png": "no environment to draw",
    "plot policy bacs acs2-1 -o a.png": "different environments",
    "plot policy '*:*' -o a.png": "a figure can show 9",
    "plot frontier bare -o a.png": "no environment to play in",
    "plot frontier list -o a.png": "lacks the rules that it was made from",
    "experiment run cracs-2032": "cracs-2023",
    "experiment run grid.toml --learner bacs": "learner in this experiment",
    "experiment run no_seeds.toml": "give a count from 1",
    "experiment run same_seeds.toml": "two runs would have one name",
    "experiment run same_labels.toml": "a label of its own",
    "experiment run huge.toml": "more than the limit",
    "experiment run grid.toml --workers 2 --scheduler tcp://127.0.0.1:1": "but not both",
    "experiment report nothing -o report": "experiment with finished runs",
}


@pytest.fixture(scope="module")
def folder(trained_file, tmp_path_factory):
    """A folder with the files above, and a store that also has rules and a policy without an environment."""
    folder = tmp_path_factory.mktemp("mistakes")
    store = alcs.open_store(shutil.copy(trained_file, folder / "alcs.duckdb"))
    bare = replace(store.population("acs2-1:cracs"), environment=None, attribute_names=None)
    alcs.save(store, "bare", bare)
    alcs.save(store, "list", policy([("#", [0])]))
    (folder / "other").mkdir()
    for name in ("rules.json", "other/rules.json"):
        alcs.write_population(bare, folder / name)
    (folder / "cut.json.gz").write_bytes(gzip.compress((folder / "rules.json").read_bytes())[:-20])
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_is_named_and_changes_nothing(folder, cli, monkeypatch, command):
    monkeypatch.chdir(folder)
    store_before = Path("alcs.duckdb").read_bytes()
    result = cli(*shlex.split(command))
    assert result.refused(MISTAKES[command]), result.err
    assert Path("alcs.duckdb").read_bytes() == store_before
