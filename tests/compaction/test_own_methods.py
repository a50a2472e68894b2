"""A user's compaction method, and the earlier compactors, which come in by the same door."""

import json
import sys
from pathlib import Path

import pandas
import pytest
from reference import plain
from samples import EXPECTED, population, reference_path, rule, rules_of

import alcs_db as alcs
from alcs_db.errors import CodeError, ConflictError, InputError

pytestmark = pytest.mark.core

RULES = [rule("0#", 0, "1#", quality=0.95), rule("00", 0, "1#", quality=0.3), rule("1#", 1, "0#", quality=0.6)]
WEAK = """-- 'weak': it is below {the} threshold.
SELECT rule_no, 'weak' AS reason FROM source WHERE quality < $least; -- end
"""


@pytest.fixture
def small(store, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    alcs.save(store, "run", population(RULES))
    return store


def removed(store, label):
    return [
        tuple(row.values())
        for row in store.sql("SELECT rule_no, reason, subsumer FROM removals WHERE label = ? ORDER BY 1", [label])
    ]


def test_a_query_makes_a_compaction_like_ours(small, cli):
    alcs.save(small, "other", population(RULES[::-1]))
    Path("weak.sql").write_bytes(b"\xef\xbb\xbf" + WEAK.replace("\n", "\r\n").encode())
    [row] = cli("compact", "run", "--method", "weak.sql", "--set", "least=0.5", "--format", "json").rows
    assert (row["population"], row["after"], row["removed"]) == ("run:weak", 2, "1 weak")
    assert removed(small, "weak") == [(1, "weak", None)]
    stored = small.one("run:weak")
    assert (stored["method"], json.loads(stored["settings"])["code"]["text"]) == ("weak.sql", WEAK.strip())

    Path("weak.sql").write_text(WEAK)
    assert alcs.compact(small, "run", method=Path("weak.sql"), least=0.5)["status"] == ["already stored"]
    with pytest.raises(ConflictError, match=r"least = 0.5"):
        alcs.compact(small, "run", method="weak.sql", least=0.7)
    Path("weak.sql").write_text(WEAK.replace("<", "<="))
    with pytest.raises(ConflictError, match=r"another version of weak.sql.*alcs delete run:weak"):
        alcs.compact(small, "run", method="weak.sql", least=0.5)

    Path("weak.sql").unlink()
    alcs.archive(small, "run", "run.alcs")
    alcs.import_files(other := alcs.open_store("other.duckdb"), "run.alcs")
    assert alcs.why(other, "run:weak", 1).summary == "run:weak removed rule 1 (weak): it is below {the} threshold."
    assert not len(alcs.check(other))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT *, CASE WHEN quality < 0.5 THEN 'weak' END AS Reason FROM source", [(1, "weak", None)]),
        ("WITH low AS (FROM source WHERE false) SELECT rule_no, 'x' AS reason FROM low", []),
        (
            "SELECT s.rule_no, 'beaten' AS reason, g.rule_no AS subsumer "
            "FROM source s, source g WHERE g.quality > s.quality",
            [(1, "beaten", 0), (2, "beaten", 0)],
        ),
        (
            "SELECT rule_no, 'sees ' || symbol AS reason "
            "FROM source JOIN conditions USING (population_id, rule_no) WHERE attribute = 1",
            [(1, "sees 0", None)],
        ),
    ],
)
def test_queries_as_people_write_them(small, query, expected):
    Path("cracs.sql").write_text(query)
    alcs.compact(small, "run", method="cracs.sql")
    assert (removed(small, "cracs"), small.one("run:cracs")["method"]) == (expected, "cracs.sql")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("DELETE FROM rule WHERE rule_no IN (SELECT rule_no FROM source)", "only reads"),
        ("COPY (FROM source) TO 'out.csv'", "only reads"),
        ("SELECT rule_no, 'x' AS reason FROM source; DROP TABLE rule", "one SELECT"),
        ("FROM source); COPY rule TO 'out.csv'; FROM (FROM source", "syntax"),
        ("WITH w AS (COPY source TO 'out.csv') SELECT rule_no, 'x' AS reason FROM source", ""),
        ("", "one SELECT"),
        ("SELECT rule_no, 'x' AS reason FROM rules -- source", "from source"),
        ("SELECT rule_no FROM source", "rule_no and reason"),
        ("SELECT rule_no, qualty AS reason FROM source", "qualty"),
        ("SELECT rule_no + 1 AS rule_no, 'x' AS reason FROM source", "rule 3"),
        ("SELECT quality AS rule_no, 'x' AS reason FROM source", "rule_no cannot be read"),
        ("SELECT NULL AS rule_no, 'x' AS reason FROM source", "incomplete"),
        ("SELECT rule_no, '' AS reason FROM source", "reason has 1 to"),
        ("SELECT rule_no, 'x' AS reason, 9 AS subsumer FROM source", "does not have"),
        ("SELECT rule_no, 'x' AS reason, true AS kept, 0 AS numerosity FROM source", "out of range"),
        ("SELECT rule_no, 'x' AS reason, unnest([true, false]) AS kept FROM source", "both keeps and removes"),
        ("SELECT rule_no, 'x' AS reason FROM source WHERE quality < $least", "--set least="),
        ("SELECT rule_no, $label AS reason FROM source", "Rename it"),
    ],
)
@pytest.mark.slow
def test_a_bad_query_is_refused_and_changes_nothing(small, cli, query, words):
    Path("bad.sql").write_text(query)
    before = small.path.read_bytes()
    result = cli("compact", "run", "--method", "bad.sql")
    assert result.refused("bad.sql", words), result.err
    assert small.path.read_bytes() == before
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    "function",
    [
        lambda rules: {1: "weak"},
        lambda rules, transitions: [(number, "weak") for number in rules.column("rule_no")[1:2]],
        lambda rules, _, least=0.5: (
            {"rule_no": r["rule_no"], "reason": "weak"} for r in rules_of(rules) if r["quality"] < least
        ),
        lambda rules: rules.to_pandas().query("quality < 0.5").assign(reason="weak"),
        lambda rules: rules.to_polars()[1:2].select("rule_no").with_columns(reason=__import__("polars").lit("weak")),
        lambda rules: pandas.Series({1: "weak"}).items(),
    ],
)
def test_a_function_can_answer_in_any_usual_form(small, function):
    alcs.compact(small, "run", method=function, label="mine")
    assert removed(small, "mine") == [(1, "weak", None)]


def test_a_function_in_a_file_has_options_and_sentences_and_is_known_by_its_hash(small, cli):
    text = """
import alcs_db as alcs
LOW = 1
@alcs.compaction_method(reasons={"twin": "rule {subsumer} does it"})
def twins(population, transitions, *, into: int = 0):
    return [(LOW, "twin", into), {"rule_no": into, "reason": "took it", "kept": True, "numerosity": 2}]
"""
    Path("m.py").write_text(text)
    assert cli("compact", "run", "--method", "m.py:twins", "--set", "into=x").refused("into", "integer")
    assert cli("compact", "run", "--method", "m.py:twins", "--set", "int=2").refused("Did you mean into")
    assert "cannot be measured" in cli("compact", "run", "--method", "m.py:twins", "--set", "into=2").err
    assert small.population("run:twins").column("numerosity").tolist() == [1, 2]
    assert alcs.why(small, "run:twins", 1).summary.endswith("(twin): rule 2 does it.")
    assert alcs.why(small, "run:twins", 2).summary.endswith("kept rule 2 (took it), which absorbed 1 other rule.")
    Path("m.py").write_text(text.replace("LOW = 1", "LOW = 0  "))
    assert cli("compact", "run", "--method", "m.py:twins", "--set", "into=2").refused("another version of m.py:twins")


def test_a_function_that_fails_is_named_with_its_line(small):
    def giving(answer):
        return lambda rules: answer

    with pytest.raises(CodeError, match=r"run:final.*TypeError.*test_own_methods.py, line \d+.*were None"):
        alcs.compact(small, "run", method=lambda rules, transitions: list(transitions))
    for answer in (None, [0, 1], population(RULES), "weak"):
        with pytest.raises(InputError, match="for each rule to remove"):
            alcs.compact(small, "run", method=giving(answer))
    assert small.runs()["populations"] == [["final"]]


@pytest.mark.slow
def test_the_knowledge_that_it_loses_is_measured_and_its_reasons_are_drawn(store, cli):
    alcs.import_files(store, reference_path("beacs-Woods101"), name="run")
    Path("half.sql").write_text("SELECT rule_no, 'takes ' || action_names AS reason FROM source WHERE rule_no % 4 > 0")
    for status in ("stored", "already stored"):
        [row] = alcs.compact(store, "run", method="half.sql")
        transitions = plain.maze_transitions(alcs.environment("Woods101").dynamics.grid)
        left = 100 * len(plain.known(rules_of(store.population("run:half")), transitions)) / len(transitions)
        assert (row["status"], row["knowledge"]) == (status, f"falls from 100 to {left:.4g}")
    figure = alcs.plot_removals(store, "run")
    assert sum(bar.get_width() for bar in figure.axes[0].patches) == row["before"]
    assert "other reasons" in [text.get_text() for text in figure.legends[0].texts]


def plain_earlier(method, rules, transitions):
    """As their authors describe them, step by step."""
    rules = [one for one in rules if len(one["actions"]) == 1]
    matching = {
        one["rule_no"]: {t for t in transitions if one["actions"] == [t[1]] and plain.covers(one["condition"], t[0])}
        for one in rules
    }
    correct = {
        one["rule_no"]: {t for t in matching[one["rule_no"]] if plain.anticipates(one, t[0], t[2])} for one in rules
    }

    def in_turn(key, instances):
        seen = set()
        for one in sorted(rules, key=lambda one: -one[key]):
            if instances[one["rule_no"]] - seen:
                seen |= instances[one["rule_no"]]
                yield one["rule_no"]

    if method == "qrc":
        return set(in_turn("quality", matching))
    if method == "cra":
        left, remaining, kept = sorted(in_turn("numerosity", correct)), set().union(*correct.values()), set()
        while remaining:
            kept.add(best := max(left, key=lambda number: len(correct[number] & remaining)))
            remaining -= correct[best]
        return kept

    def score(one):
        return one["quality"] * (one["condition"].count("#") / 8) * (one["numerosity"] if method == "pdrc" else 1)

    able = ([one for one in rules if t in correct[one["rule_no"]]] for t in transitions)
    return {max(own, key=score)["rule_no"] for own in able if own}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.slow
def test_the_earlier_compactors_agree_with_plain_python(store, name):
    alcs.import_files(store, reference_path(name), name="run")
    rules = rules_of(store.population("run"))
    transitions = plain.maze_transitions(alcs.environment(name.split("-")[1]).dynamics.grid)
    for method in ("cra", "cra2", "pdrc", "qrc"):
        alcs.compact(store, "run", method=method)
        kept = set(store.population(f"run:{method}").column("rule_no"))
        assert kept == plain_earlier(method, rules, transitions) != set()
        assert "): " in alcs.why(store, f"run:{method}", min(set(range(len(rules))) - kept)).summary


@pytest.mark.slow
def test_methods_in_a_grid_are_found_beside_it_and_get_a_column(store):
    Path("study").mkdir()
    Path("study/weak.sql").write_text(WEAK)
    Path("study/m.py").write_text("def none(population):\n    return []\n")
    grid = 'learners = "acs2"\nenvironments = "MazeF1"\ntrials = 50\nevaluation_trials = 5\n'
    Path("study/g.toml").write_text(grid + 'compactions = ["qrc", "m.py:none", {method = "weak.sql", least = 0.5}]')
    alcs.run_experiment(store, "study/g.toml", workers=1)
    assert store.sql("FROM populations WHERE frozen_steps NOTNULL ORDER BY population_id")["label"] == [
        "final",
        "qrc",
        "none",
        "weak",
    ]


def test_a_secret_among_options_is_refused(small):
    def asks(population, transitions, token: str = ""):
        return {}

    with pytest.raises(InputError, match="token looks like a secret"):
        alcs.compact(small, "run", method=asks, token="abcd1234")
