"""What a file and a server must both do."""

import os
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from random import Random

import pandas
import pytest
import sqlalchemy as sa
from make_revision_store import contents
from samples import SHAPES, population, random_rules, reference_path, rule, rules_of

import alcs_db as alcs
from alcs_db.compaction import compacting
from alcs_db.errors import ConflictError, DeletedError, InputError, NotFoundError
from alcs_db.store import remote
from alcs_db.store.records import Snapshot
from benchmarks.service import serving

pytestmark = [pytest.mark.core, pytest.mark.usefixtures("brief_play")]

SMALL = population([rule("0#", 0, "1#"), rule("00", 0, "1#")])
AWKWARD = 'it\'s "a" <b>näme</b>; DROP TABLE run -- %s {x} [red]'


@pytest.fixture(scope="module", params=["local", pytest.param("remote", marks=pytest.mark.slow)])
def shared(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("contract") / "store.duckdb"
    if request.param == "local":
        alcs.open_store(path).write([])
        yield alcs.open_store(path)
    else:
        with serving(path) as (url, _):
            yield alcs.open_store(url)


@pytest.fixture
def store(shared):
    shared.delete(sorted(shared.names()))
    return shared


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.slow
def test_every_shape_comes_back_whole(store, shape):
    symbols = ["0", "a b", '"', "{x,y}", "é" * 300, "|:", "'; --"]
    original = population(random_rules(Random(1), shape, 30, 256, symbols))
    alcs.save(store, AWKWARD, original)
    assert rules_of(store.population(AWKWARD)) == rules_of(original)
    assert store.runs()["run"] == [AWKWARD]


def test_a_write_is_all_or_nothing_and_can_be_repeated(store):
    alcs.save(store, "taken", SMALL)
    [record] = store.read(["taken"])
    assert store.write([record]) == 0
    fresh, clash = (replace(record, run=record.run.but(name=name, uuid=f"other-{name}")) for name in ("fresh", "taken"))
    with pytest.raises(ConflictError):
        store.write([fresh, clash])
    assert store.names() == {"taken"}


def test_a_population_never_changes(store):
    alcs.save(store, "run", SMALL)
    [record] = store.read(["run"])
    with pytest.raises(ConflictError, match="never changes"):
        store.write([replace(record, populations={"final": Snapshot(SMALL.keep([0]))})])
    assert len(store.population("run")) == 2


@pytest.mark.parametrize(
    "query", ["DELETE FROM rule", "DROP VIEW rules", "CREATE TABLE t AS SELECT 1", "COPY rule TO 'x.csv'", "SELEC", ""]
)
def test_sql_cannot_write(store, query):
    alcs.save(store, "run", SMALL)
    with pytest.raises(InputError):
        store.sql(query)
    assert len(store.sql("FROM rules")) == 2


def test_sql_takes_values_and_keeps_columns_apart(store):
    assert store.sql("SELECT $text AS text, $list AS list", {"text": AWKWARD, "list": [1, 2]})[0] == {
        "text": AWKWARD,
        "list": [1, 2],
    }
    assert list(store.sql("SELECT ? AS a, 2 AS a", [1])[0].values()) == [1, 2]
    assert store.sql("SELECT 1 AS a WHERE false").arrow.column_names == ["a"]


def test_mistyped_names_get_the_nearest(store):
    alcs.save(store, "woods", SMALL)
    with pytest.raises(NotFoundError, match="Did you mean woods"):
        store.population("wods")
    with pytest.raises(NotFoundError, match="woods:final"):
        store.population("woods:fnal")


def test_tags_notes_filters_and_groups(store):
    for name, beta in (("x/1", 0.1), ("x/2", 0.2), ("y", 0.2)):
        alcs.train(store, "acs2", "MazeF1", name=name, trials=5, parameters={"beta": beta})
    store.annotate(["x/1", "y"], add_tags=["a", "b"], note="first")
    store.annotate("y", remove_tags=["a"])
    assert [(row["tags"], row["note"]) for row in store.runs(tags="b")] == [(["a", "b"], "first"), (["b"], "first")]
    assert store.runs(parameters={"beta": 0.2, "consider_all": False}, environment="mazef1")["run"] == ["x/2", "y"]
    assert not len(store.runs(learner="bacs"))
    assert store.group("x/*") == ["x/1", "x/2"]
    assert store.group("tag=b,beta=0.2") == ["y"]


@pytest.mark.slow
def test_the_whole_workflow(store, tmp_path, render_only):
    render_only()
    alcs.import_files(store, reference_path("beacs-Woods101"), name="old")
    alcs.train(store, "beacs", start="old", name="new", trials=200, seed=1, checkpoint_every=100)
    assert alcs.compact(store, "old")["after"] < [len(store.population("old"))]
    assert alcs.compact(store, method="cover")["population"] == ["old:cover", "new:cover"]
    assert (
        alcs.evaluate(store, "old:cover", save=True)["knowledge"]
        == store.sql("FROM populations WHERE run = 'old' AND label = 'cover'")["knowledge"]
    )
    assert "in both" in alcs.compare(store, "old", "new").rules["relation"]
    assert len(store.population(alcs.consensus(store, ["old", "new"]).name)) > 50
    before = rules_of(store.population("new:cover"))
    alcs.archive(store, "new", tmp_path / "new.alcs")
    store.delete("new")
    alcs.import_files(store, tmp_path / "new.alcs")
    assert rules_of(store.population("new:cover")) == before
    grid = {"name": "tiny", "learners": "acs2", "environments": "MazeF1", "trials": 50, "seeds": 2}
    assert alcs.run_experiment(store, grid, evaluation_trials=10, workers=1).trained == 2
    assert alcs.write_report(store, "tiny", tmp_path / "report").exists()


@pytest.mark.slow
def test_one_compaction_can_be_deleted(store):
    alcs.train(store, "acs2", "MazeF1", name="run", trials=50)
    for source, label in (("run", "wrong"), ("run:wrong", "further"), ("run", "right")):
        alcs.compact(store, source, label=label)
    alcs.evaluate(store, "run:wrong", save=True)
    for references, words in ((["run:wrong"], "run:further"), (["run:right", "run:final"], "no compaction")):
        with pytest.raises(alcs.AlcsError, match=words):
            store.delete(references)
    kept = rules_of(store.population("run:right"))
    store.delete(["run:wrong", "run:further"])
    assert store.runs()["populations"] == [["final", "right"]]
    assert rules_of(store.population("run:right")) == kept
    assert alcs.compact(store, "run", method="cover", label="wrong")["status"] == ["stored"]
    assert store.one("run:wrong")["steps"] is None


def test_a_write_can_be_told_not_to_bring_a_run_back_and_checks_its_rules(store):
    alcs.save(store, "run", SMALL)
    [record] = store.read(["run"])
    store.delete("run")
    with pytest.raises(DeletedError):
        store.write([record], create=False)
    with pytest.raises(InputError, match="attribute"):
        store.write([replace(record, populations={"final": Snapshot(replace(SMALL, attributes=1))})])
    assert store.names() == set()


def test_an_environment_is_given_afterwards(store):
    alcs.save(store, "run", population([rule("##9#####", 2, "##1#####")]))
    alcs.set_environment(store, "run", "Maze4", slip=0.1)
    assert store.population("run").environment.document() == {"id": "Maze4", "slip": 0.1}


@pytest.mark.slow
def test_any_tag_can_be_chosen_and_no_name_passes_for_a_group(store):
    for name, tag in (("a", "t,u"), ("b", "x:y"), ("c", "x"), ("d", "x:final")):
        alcs.save(store, name, SMALL)
        store.annotate(name, add_tags=[tag])
    assert [row["run"] for row in store.resolve(["tag=t,u", "tag=x:y", "tag=x", "tag=x:final:final"])] == list("abcd")
    with pytest.raises(InputError, match="can mean"):
        store.resolve(["tag=x:final"])
    with pytest.raises(InputError, match="comma"):
        store.annotate("a", add_tags=["t,beta=1"])
    for name in ("tag=x", "beta=0.1", "*"):
        with pytest.raises(InputError, match="group"):
            alcs.save(store, name, SMALL)


def test_queries_that_only_read_are_answered(store):
    alcs.save(store, "run", SMALL)
    assert store.sql("PIVOT (SELECT label, rules FROM populations) ON label USING avg(rules)")[0] == {"final": 2}
    assert "quality" in store.sql("PRAGMA table_info('rule')")["name"]
    assert store.sql("SELECT 'infinity'::TIMESTAMP AS a, ['-infinity'::DATE] AS b")[0] == {
        "a": "infinity",
        "b": ["-infinity"],
    }


@pytest.mark.slow
def test_large_runs_and_batches_travel_in_pieces(store, monkeypatch):
    for name in "ab":
        alcs.train(store, "acs2", "FrozenLake-v1", name=name, trials=60, checkpoint_every=20)
    monkeypatch.setattr(compacting, "_RULES_PER_REQUEST", 1)
    assert alcs.compact(store)["population"] == ["a:cracs", "b:cracs"]
    assert alcs.compact(store, ["a:cracs", "b"], method="cover")["population"] == ["a:cracs.cover", "b:cover"]
    whole = contents(store)
    monkeypatch.setattr(remote, "_RULES_PER_REQUEST", 1)
    assert contents(store) == whole


@pytest.mark.slow
def test_a_users_methods_run_on_the_client_and_never_on_a_server(store):
    alcs.import_files(store, reference_path("beacs-Woods101"), name="run")
    Path("m.sql").write_text("SELECT rule_no, 'odd' AS reason FROM source WHERE rule_no % $n = 1")
    Path("m.py").write_text("import os\nopen(f'{__file__}.{os.getpid()}', 'w')\ndef f(rules): return {0: 'first'}")
    size = len(store.population("run"))
    assert alcs.compact(store, "run", method="m.sql", n=2)["after"] == [size - size // 2]
    assert alcs.compact(store, "run", method="m.py:f")["after"] == [size - 1]
    assert alcs.compact(store, "run", method="cra")["after"] < [size / 2]
    for method in (f"{Path('m.py').resolve()}:f", str(Path("m.sql").resolve())) if hasattr(store, "url") else ():
        with pytest.raises(InputError, match="server runs only"):
            store.compact(["run"], True, {"method": method})
    assert [path.suffix for path in Path().glob("m.py.*")] == [f".{os.getpid()}"]


def test_sqlalchemy_statements_and_pandas(store):
    alcs.train(store, "acs2", "MazeF1", name=AWKWARD, trials=30, parameters={"beta": 0.15}, tags="a")
    rules, runs, conditions = alcs.tables.rules, alcs.tables.runs, alcs.tables.conditions
    statement = (
        sa.select(rules.c.rule_no, sa.func.count().label("symbols"))
        .select_from(rules.join(runs).join(conditions))
        .where(runs.c.run == AWKWARD, runs.c.parameters["beta"].as_float() == 0.15, runs.c.tags.contains(["a"]))
        .where(runs.c.started_at > datetime(2020, 1, 1), rules.c.actions.in_(["0", "2"]), runs.c.run.like("%DROP%"))
        .where(rules.c.quality > sa.bindparam("least", 0.0))
        .group_by(rules.c.rule_no)
        .order_by(rules.c.rule_no)
    )
    expected = [
        {"rule_no": one["rule_no"], "symbols": 8 - one["condition"].count("#")}
        for one in rules_of(store.population(AWKWARD))
        if one["actions"] in ([0], [2]) and set(one["condition"]) != {"#"}
    ]
    assert (
        store.sql(statement).to_dicts()
        == pandas.read_sql(statement, store.engine()).to_dict("records")
        == expected
        != []
    )
    assert not len(store.sql(statement, {"least": 1}))
    assert store.sql(runs)["run"] == list(pandas.read_sql("runs", store.engine())["run"]) == [AWKWARD]
    assert list(pandas.read_sql("SELECT ? || '%' AS a", store.engine(), params=("b",))["a"]) == ["b%"]
    with store.engine().connect() as connection:
        assert connection.scalar(sa.select(runs.c.parameters))["beta"] == 0.15
        unread = connection.execute(sa.select(rules))
        store.annotate(AWKWARD, note="written while the connection is open")
        assert connection.scalar(sa.select(runs.c.note)).startswith("written")
        assert len(unread.all()) == len(store.population(AWKWARD))
        for writing in (sa.delete(alcs.tables.rule), sa.text("COPY rule TO 'x.csv'")):
            for execute in (connection.execute, store.sql):
                with pytest.raises(InputError):
                    execute(writing)
    assert len(store.population(AWKWARD))


@pytest.mark.slow
def test_a_policy_is_made_read_and_deleted(store):
    alcs.train(store, "acs2", "Maze4", name=AWKWARD, trials=300, seed=1)
    [made] = alcs.policy(store, AWKWARD)
    assert (made["rules"], made["status"], made["unmet"]) == (5, "stored", 0)
    assert alcs.policy(store, AWKWARD).to_dicts() == [made | {"status": "already stored"}]
    assert sum(alcs.why(store, made["population"], 1).rules["decisions"]) > 0
    assert len(store.sql("FROM decision(?, '01110111')", [made["population"]])) == 1
    alcs.export(store, made["population"], "policy.py")
    assert Path("policy.py").read_text().count("return (") == 5
    store.delete(made["population"])
    assert store.runs()["populations"] == [["final"]]
