"""An edit of any of the user's code that a method or learner depends on makes another version of it."""

import sys
from hashlib import sha256
from pathlib import Path

import pytest
from samples import population, rule

import alcs_db as alcs
from alcs_db.errors import ConflictError
from alcs_db.plugins import loading
from alcs_db.plugins.digests import digest_of

HELPER = "LIMIT = 1\ndef limit():\n    return LIMIT\ndef unused():\n    return 5\n"
# Each way for a function `f` in mine.py to depend on `LIMIT = 1`.
PROJECTS = {
    "from": {"mine.py": "from aid import limit\ndef f(): return limit()", "aid.py": HELPER},
    "import as": {"mine.py": "import aid as a\ndef f(): return a.limit()", "aid.py": HELPER},
    "star": {"mine.py": "from aid import *\ndef f(): return limit()", "aid.py": HELPER},
    "inside": {"mine.py": "def f():\n    from aid import limit\n    return limit()", "aid.py": HELPER},
    "try": {
        "mine.py": "try:\n    from aid import limit\nexcept ImportError:\n    pass\ndef f(): return limit()",
        "aid.py": HELPER,
    },
    "chain": {
        "mine.py": "from between import g\ndef f(): return g()",
        "between.py": "import aid\ndef g(): return aid.limit()",
        "aid.py": HELPER,
    },
    "package": {
        "mine.py": "from kit import limit\ndef f(): return limit()",
        "kit/__init__.py": "from .aid import limit",
        "kit/aid.py": HELPER,
    },
    "folder": {"mine.py": "import kit.aid\ndef f(): return kit.aid.limit()", "kit/aid.py": HELPER},
    "sibling": {
        "mine.py": "from kit.between import g\ndef f(): return g()",
        "kit/between.py": "from . import aid\ndef g(): return aid.limit()",
        "kit/aid.py": HELPER,
    },
    "altered": {"mine.py": "SET = {}\nSET.update(LIMIT = 1)\ndef f(): return SET['LIMIT']"},
}


@pytest.fixture(autouse=True)
def _own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in [name for name in sys.modules if name.partition(".")[0] in ("aid", "between", "kit")]:
        del sys.modules[name]


def write(files, old="", new=""):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text.replace(old, new))


def loaded():
    function = loading.load("mine.py:f").target
    return function(), digest_of(function)


@pytest.mark.parametrize("project", PROJECTS)
def test_an_edit_gives_another_hash_and_the_new_result_in_the_same_process(project):
    write(PROJECTS[project])
    result, first = loaded()
    write(PROJECTS[project], "LIMIT = 1", "LIMIT = 2")
    new_result, second = loaded()
    assert (result, new_result) == (1, 2)
    assert first != second


def test_comments_and_what_is_not_used_do_not_count():
    write(PROJECTS["from"])
    before = loaded()
    write(PROJECTS["from"], "return 5", "return 6  # a comment")
    assert loaded() == before


def test_code_that_imports_only_libraries_has_the_hash_that_stored_runs_record():
    write({"mine.py": "import json\nimport numpy as np\nA = 1\nB = 2\ndef f():\n    return json.dumps(np.e * A)"})
    assert loaded()[1] == sha256(b"A = 1\ndef f():\n    return json.dumps(np.e * A)").hexdigest()


def test_a_librarys_base_class_counts_as_in_stored_runs(monkeypatch):
    Path("site-packages").mkdir()
    write({"site-packages/aid.py": "if 1:\n    from json import loads\nclass Base:\n    read = loads\nBase.more = 1"})
    write({"mine.py": "from aid import Base\nclass Mine(Base):\n    pass"})
    monkeypatch.syspath_prepend(Path("site-packages").resolve())
    expected = sha256(b"class Mine(Base):\n    pass\nclass Base:\n    read = loads").hexdigest()
    assert digest_of(loading.load("mine.py:Mine").target) == expected


def test_a_notebooks_function_changes_with_what_it_calls():
    cell = "LIMIT = 1\ndef g(): return LIMIT + 1\ndef f(): return g()"
    digests = set()
    for text in (cell, cell, cell.replace("= 1", "= 2"), cell.replace("+ 1", "+ 2")):
        exec(text, names := {"__name__": "a notebook"})
        digests.add(digest_of(names["f"]))
    assert len(digests) == 3


@pytest.mark.parametrize(
    ("method", "files"),
    [
        ("mine.py:f", {"mine.py": "import aid\ndef f(population): return {aid.N: 'weak'}", "aid.py": "N = 0"}),
        (
            "mine.py:f",
            {"mine.py": "import pathlib\ndef f(p): return {int(pathlib.Path('n').read_text()): 'x'}", "n": "0"},
        ),
        (
            "f.sql",
            {"f.sql": "SELECT rule_no, 'x' AS reason FROM source JOIN 'n.csv' USING (rule_no)", "n.csv": "rule_no\n0"},
        ),
    ],
    ids=["a module", "a file that a function reads", "a file that a query reads"],
)
def test_a_stale_compaction_is_never_given_as_already_stored(store, method, files):
    alcs.save(store, "run", population([rule("0#", 0, "1#"), rule("00", 1, "1#")]))
    write(files)
    assert [alcs.compact(store, "run", method=method)["status"][0] for _ in range(2)] == ["stored", "already stored"]
    write(files, "0", "1")
    with pytest.raises(ConflictError, match="alcs delete run:f"):
        alcs.compact(store, "run", method=method)
    alcs.compact(store, "run", method=method, label="new")
    assert [store.population(f"run:{label}").column("rule_no").tolist() for label in ("f", "new")] == [[1], [0]]
