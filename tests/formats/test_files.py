"""The JSON form, CSV and Parquet."""

import codecs
import json
from pathlib import Path
from random import Random

import pandas
import pytest
from samples import SHAPES, population, random_rules, reference_path, rule, rules_of

import alcs_db as alcs
from alcs_db.errors import InputError

ENDINGS = [".json", ".json.gz", ".csv", ".parquet"]


def read(path, **options):
    return alcs.read_populations(path, **options)["final"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_stored_population_survives_a_file(trained, ending):
    for row in trained.sql("FROM populations WHERE run NOT LIKE 'acs2-_' OR run = 'acs2-1'"):
        original = trained.population(f"{row['run']}:{row['label']}")
        alcs.write_population(original, f"out{ending}")
        assert alcs.to_document(read(f"out{ending}")) == alcs.to_document(original)


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("attributes", [1, 6])
def test_awkward_symbols_survive_a_file(ending, attributes):
    symbols = ["007", "=1+1", "a b", '"', "{x,y}", "|:", "-1", "é\n", "1e5", "'"]
    for shape in SHAPES:
        original = population(random_rules(Random(2), shape, 25, attributes, symbols))
        alcs.write_population(original, f"out{ending}")
        assert rules_of(read(f"out{ending}")) == rules_of(original)


def test_no_exported_cell_is_a_formula():
    alcs.write_population(
        population([{"condition": ["=cmd()", "0"], "actions": [0], "effects": [{"symbols": ["@x", "#"]}]}]), "out.csv"
    )
    cells = pandas.read_csv("out.csv", dtype=str).iloc[0].dropna()
    assert not any(cell[0] in "=+@" for cell in cells)


def assert_alike(found, expected):
    """pandas may round the last digit of a number."""
    for ours, theirs in zip(rules_of(found), rules_of(expected), strict=True):
        assert ours == {
            key: pytest.approx(value, rel=1e-12) if isinstance(value, float) else value for key, value in theirs.items()
        }


@pytest.fixture
def exported():
    original = read(reference_path("beacs-MazeF4"))
    alcs.write_population(original, "clean.csv")
    return original


@pytest.mark.parametrize(
    "resave",
    [
        lambda frame: frame.to_csv("saved.csv"),
        lambda frame: frame.to_csv("saved.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig"),
        lambda frame: frame.to_csv("saved.csv", sep="\t", lineterminator="\r\n", index=False),
        lambda frame: frame.rename(columns=str.title).iloc[::-1, ::-1].to_csv("saved.csv", index=False),
        lambda frame: Path("saved.csv").write_text(
            "My rules\n\n" + frame.to_csv(index=False).replace("\n", "\n\n") + ",,,\n"
        ),
    ],
)
def test_a_csv_as_people_save_it(exported, resave):
    resave(pandas.read_csv("clean.csv"))
    assert_alike(read("saved.csv"), exported)


def test_parquet_from_pandas(exported):
    pandas.read_csv("clean.csv").to_parquet("saved.parquet")
    assert_alike(read("saved.parquet"), exported)


def test_leading_zeros_survive_or_are_refused():
    Path("typed.csv").write_text("condition,actions,effect\n00110100,2,##9#####\n")
    assert rules_of(read("typed.csv"))[0]["condition"] == list("00110100")
    for mangled in ("110100", "1.101E+05", "110100.0"):
        Path("typed.csv").write_text(f"condition,actions,effect\n{mangled},2,##9#####\n")
        with pytest.raises(InputError, match="spreadsheet"):
            read("typed.csv")


@pytest.mark.parametrize(
    ("cell", "words"), [("", "has no reward"), ("NaN", "has no reward"), ("1.234,5", "reward: '1.234,5'")]
)
def test_a_number_that_a_spreadsheet_lost_or_grouped_is_named(cell, words):
    Path("typed.csv").write_text(f"condition;actions;effect;reward\n0#;1;1#;0,5\n1#;1;0#;{cell}\n")
    with pytest.raises(InputError, match=f"line 3: {words}"):
        read("typed.csv")


def test_json_from_a_windows_editor():
    document = {"format": "alcs-population/1", "rules": [rule("0#", 1, "1#")]}
    Path("RULES.JSON").write_bytes(
        codecs.BOM_UTF8 + b"\r\n" + json.dumps(document, indent=1).replace("\n", "\r\n\r\n").encode()
    )
    [found] = rules_of(read("RULES.JSON"))
    assert (found["condition"], found["quality"], found["numerosity"]) == (["0", "#"], 0.5, 1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"qualty": 1}, "quality"),
        ({"quality": 1.5}, "quality"),
        ({"reward": float("nan")}, "reward"),
        ({"condition": ["0"]}, "attributes"),
        ({"actions": []}, "actions"),
        ({"actions": [-1]}, "actions"),
        ({"effects": [{"symbols": ["1", 2]}]}, "effects"),
        ({"mark": [["0"]]}, "mark"),
    ],
)
def test_a_malformed_file_names_the_rule_and_field_and_stores_nothing(cli, store, change, words):
    rules = [rule("0#", 1, "1#"), rule("0#", 1, "1#"), rule("0#", 1, "1#") | change]
    Path("bad.json").write_text(json.dumps({"format": "alcs-population/1", "rules": rules}))
    assert cli("import", reference_path("beacs-MazeF4"), "bad.json").refused("bad.json", "rule 2", words)
    assert not store.path.exists()


def test_importing_twice_adds_nothing(store):
    for _ in range(2):
        alcs.import_files(store, reference_path("beacs-MazeF4"))
    assert len(store.sql("FROM populations")) == 1


def test_an_archive_carries_whole_runs_to_any_store(trained, tmp_path, cli):
    from make_revision_store import contents

    assert cli("archive", "--tag", "slippery", "-o", "paper.alcs").code == 0
    other = alcs.open_store(tmp_path / "other.duckdb")
    alcs.save(other, "bacs", population([rule("0", 0, "1")]))
    for _ in range(2):
        alcs.import_files(other, "paper.alcs")
    assert other.names() == {"bacs", "bacs-2", "pepacs", "beacs"}
    assert contents(other)["beacs"] == contents(trained)["beacs"]
    assert rules_of(other.population("bacs-2:cracs")) == rules_of(trained.population("bacs:cracs"))


def test_an_archive_never_replaces_a_file(trained, cli):
    Path("old.pkl").write_text("years of work")
    assert cli("archive", "bacs", "-o", "old.pkl").refused("exists already")
    assert Path("old.pkl").read_text() == "years of work"


def test_a_later_archive_adds_tags_and_a_note_but_replaces_none(trained, tmp_path):
    other, names = alcs.open_store(tmp_path / "other.duckdb"), ["bacs", "beacs"]
    alcs.archive(trained, names, "first.alcs")
    alcs.import_files(other, "first.alcs")
    other.annotate("bacs", add_tags=["mine"], note="Mine.")
    trained.annotate(names, add_tags=["later"], note="Theirs.")
    alcs.archive(trained, names, "second.alcs")
    alcs.import_files(other, "second.alcs")
    assert [(set(run.tags), run.note) for run in map(other.run, names)] == [
        ({"slippery", "mine", "later"}, "Mine."),
        ({"slippery", "later"}, "Theirs."),
    ]


def test_results_come_out_in_any_form(trained):
    rules, rows = trained.population("beacs"), trained.sql("SELECT '<i>' AS text, 1.5::DOUBLE AS number")
    assert len(rules.to_arrow()) == len(rules.to_pandas()) == len(rules.to_polars()) == len(rules)
    assert rows.to_pandas()["number"][0] == rows.to_polars()["number"][0] == 1.5
    assert "&lt;i&gt;" in rows._repr_html_()
    assert f"of {len(rules)} rows" in rules._repr_html_()
