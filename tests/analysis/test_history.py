"""A rule's identity, birth and descent. tests/learners/test_engine.py holds ACS2's to plain Python, step by step."""

import gzip
from dataclasses import replace

import pyarrow as pa
import pytest
from make_revision_store import contents, history
from samples import DATA, rules_of

import alcs_db as alcs
from alcs_db.store.records import RunRecord

pytestmark = pytest.mark.usefixtures("brief_play")  # No test here reads the figures of play.

WOODS = {"environment": "Woods101", "slip": 0.25, "seed": 1, "trials": 600}
ALP = {"covering", "expected case", "unexpected case", "GA"}
KNOWN = """(
    SELECT DISTINCT run, rule_id, born_trial, born_step, operator, parent_id, second_parent_id, actions
    FROM (FROM rules UNION ALL BY NAME FROM ancestors) WHERE rule_id NOTNULL
)"""


def count(store, rows):
    return store.sql(f"SELECT count(*) AS n FROM {rows}")["n"][0]


def assert_one_birth_each_and_whole_lines(store):
    assert count(store, f"(SELECT 1 FROM {KNOWN} GROUP BY run, rule_id HAVING count(*) > 1)") == 0
    orphans = f"{KNOWN} AS c ANTI JOIN {KNOWN} AS p ON p.run = c.run AND p.rule_id = c.parent_id"
    assert set(store.sql(f"SELECT c.operator FROM {orphans}")["operator"]) == {"covering"}


@pytest.mark.engine
@pytest.mark.parametrize(
    ("learner", "operators"),
    [("bacs", {"sequence"}), ("pepacs", {"merger"}), ("beacs", {"merger", "sequence"}), ("acs2er", set())],
)
def test_each_learner_names_its_operators_and_every_line_ends_in_covering(store, learner, operators):
    alcs.train(store, learner, **WOODS, name="run", checkpoint_every=200)
    assert set(store.sql(f"FROM {KNOWN}")["operator"]) == ALP | operators
    assert_one_birth_each_and_whole_lines(store)
    assert count(store, "rules JOIN populations USING (population_id) WHERE born_trial NOT BETWEEN 1 AND trial") == 0
    unseen_then = "rules_of('run:trial-400') ANTI JOIN rules_of('run:trial-200') USING (rule_id)"
    assert count(store, f"{unseen_then} WHERE born_trial <= 200") == 0 < count(store, unseen_then)
    family = f"{KNOWN} AS c JOIN {KNOWN} AS p ON p.rule_id = c.parent_id "
    family += f"LEFT JOIN {KNOWN} AS q ON q.rule_id = c.second_parent_id"
    for row in store.sql(
        f"SELECT c.operator, c.actions, p.actions AS first, q.actions AS second, c.second_parent_id FROM {family}"
    ):
        if row["operator"] == "sequence":
            assert row["actions"].startswith(f"{row['first']} {row['second'] or ''}")
        else:
            assert row["actions"] == row["first"] == (row["second"] or row["first"])
        assert row["second_parent_id"] is not None or row["operator"] != "merger"


def test_paired_rules_have_a_history_too(trained):
    found = trained.sql("SELECT DISTINCT operator FROM rules_of('paired')")["operator"]
    assert {"covering", "GA"} <= set(found) <= {"covering", "GA", "specialisation"}
    [bred] = trained.sql("FROM rules_of('paired') WHERE operator = 'GA' LIMIT 1")
    descent = alcs.history(trained, "paired", bred["rule_no"], words=True).descent
    assert (descent[0]["operator"], descent[-1]["operator"]) == ("GA", "covering")
    assert "; go " in descent[-1]["rule"]


@pytest.mark.parametrize("options", [{}, {"compact_every": 150}])
def test_a_resumed_run_has_the_history_of_a_whole_one(store, options):
    def stop(done, _):
        if done >= 300:
            raise KeyboardInterrupt

    alcs.train(store, "beacs", **WOODS, name="whole", **options)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, "beacs", **WOODS, name="stopped", progress=stop, **options)
    alcs.resume(store, "stopped")
    assert store.population("whole").rules.equals(store.population("stopped").rules)
    assert_one_birth_each_and_whole_lines(store)


def test_identity_lasts_through_phases_and_logbooks(store):
    phases = [{"trials": 100, "environment": "MazeF1"}, {"trials": 100, "environment": "MazeF2"}]
    alcs.run_experiment(
        store,
        {"name": "x", "learners": "acs2", "environments": "MazeF1", "phases": phases},
        seeds=1,
        evaluation_trials=5,
        workers=1,
    )
    agent = alcs.Agent("acs2", "Maze4")
    with alcs.Logbook(store, "logged", environment="Maze4") as book:
        for trial in (50, 100):
            agent.explore(50)
            book.log_population(agent, trial=trial)
    alcs.save(store, "saved", agent)
    assert set(store.sql("SELECT DISTINCT run FROM ancestors")["run"]) == store.names()
    assert_one_birth_each_and_whole_lines(store)
    assert count(store, "(SELECT 1 FROM ancestors GROUP BY run, rule_id HAVING count(*) > 1)") == 0
    assert count(store, "ancestors JOIN rules USING (run, rule_id) WHERE label = 'final'") == 0


def test_history_follows_a_rule_through_checkpoints_and_compactions(store, cli):
    alcs.train(store, "beacs", **WOODS, name="run", checkpoint_every=100)
    alcs.compact(store, "run")
    [gone] = store.sql("FROM removals WHERE born_trial BETWEEN 101 AND 400 ORDER BY rule_no LIMIT 1")
    rows = cli("history", "run:cracs", gone["rule_no"], "--part", "checkpoints", "--format", "json").rows
    *alive, last = rows
    assert [row["trial"] for row in alive] == [trial for trial in range(100, 601, 100) if trial >= gone["born_trial"]]
    assert last["fate"] == f"removed: {gone['reason']}"
    for row in alive:
        [rule] = store.population(f"run:{row['label']}").keep([row["rule_no"]]).to_arrow().to_pylist()
        assert (rule["condition"], rule["quality"]) == (gone["condition"], row["quality"])

    descent = cli("history", "run", gone["rule_no"], "--format", "json").rows
    parent_of = {row["rule_id"]: row["parent_id"] for row in store.sql(f"FROM {KNOWN}")}
    assert [row["rule_id"] for row in descent[1:]] + [None] == [parent_of[row["rule_id"]] for row in descent]
    printed = cli("history", "run", gone["rule_no"], "--words").out
    assert f"born in trial {gone['born_trial']} by" in printed
    assert all(part in printed for part in ("Descent:", "covering", "; go ", "Checkpoints:", "removed: "))

    [dead] = store.sql("FROM rules_of('run:trial-100') ANTI JOIN rules_of('run:trial-200') USING (rule_id) LIMIT 1")
    assert alcs.history(store, "run:trial-100", dead["rule_no"]).checkpoints["fate"] == ["alive", "deleted"]
    assert cli("history", "run", 10**6).refused("no rule 1000000")


def test_a_run_from_other_rules_keeps_their_identities_but_not_their_births(trained):
    alcs.train(trained, "beacs", start="beacs:cracs", name="on", trials=100, seed=1)
    source, first = (trained.sql("FROM rules_of(?) ORDER BY rule_no", [name]) for name in ("beacs:cracs", "on:trial-0"))
    assert first["rule_id"] == source["rule_id"]
    assert set(first["operator"]) == set(first["born_trial"]) == {None}
    assert "came with the rules of beacs:cracs" in alcs.history(trained, "on", 0).summary
    assert count(trained, f"rules_of('on') WHERE operator NOTNULL AND rule_id <= {max(source['rule_id'])}") == 0


def test_older_runs_have_nulls_and_gain_births_from_where_they_resume(store, cli):
    store.path.write_bytes(gzip.decompress((DATA / "stores" / "0.1.0.duckdb.gz").read_bytes()))
    assert count(store, "rules WHERE coalesce(rule_id, born_trial, parent_id) NOTNULL OR operator NOTNULL") == 0
    assert cli("history", "woods-whole", 0).refused("has no history")
    alcs.resume(store, "woods-stopped")
    assert "older than the record of births" in alcs.history(store, "woods-stopped", 0).summary
    assert (
        "was born in trial" in alcs.history(store, "woods-stopped", len(store.population("woods-stopped")) - 1).summary
    )


def test_an_archive_carries_history_and_a_file_of_rules_does_not(trained, cli):
    alcs.archive(trained, ["beacs"], "kept.alcs")
    alcs.import_files(other := alcs.open_store("other.duckdb"), "kept.alcs")
    assert contents(other)["beacs"] == contents(trained)["beacs"]
    assert history(other.read(["beacs"])[0])["ancestors"]
    assert (
        cli("sql", "FROM rules_of('beacs')", "-o", "view.csv").code
        == cli("export", "beacs", "-o", "rules.json").code
        == 0
    )
    assert "left out" not in cli("import", "view.csv", "rules.json").err
    assert rules_of(trained.population("rules")) == rules_of(trained.population("beacs"))
    alcs.consensus(trained, "tag=plain", min_share=0.5)
    assert count(trained, "rules WHERE run IN ('view', 'rules', 'consensus') AND rule_id NOTNULL") == 0
    trained.delete("beacs")
    assert not len(alcs.check(trained))


def test_a_policy_has_no_history(trained, cli):
    alcs.policy(trained, "acs2-1")
    assert cli("history", "acs2-1:policy", 1).refused("alcs why")


@pytest.mark.parametrize(
    ("column", "value", "problem"),
    [
        ("rule_id", 7, "stands twice"),
        ("parent_id", 2**40, "no younger"),
        ("born_trial", -1, "out of range"),
        ("operator", "luck", "unknown operator"),
    ],
)
def test_a_history_that_cannot_be_is_not_stored(trained, column, value, problem):
    def spoilt(table):
        return table.set_column(table.column_names.index(column), column, pa.array([value] * len(table)))

    [record], rules = trained.read(["beacs"]), trained.population("beacs")
    with pytest.raises(alcs.AlcsError, match=problem):
        alcs.save(trained, "spoilt", replace(rules, rules=spoilt(rules.rules)))
    with pytest.raises(alcs.AlcsError, match=problem):
        trained.write([RunRecord(record.run, ancestors=spoilt(record.ancestors))])


@pytest.mark.parametrize("column", ["condition", "actions", "effect"])
@pytest.mark.parametrize("text", ["", "{", "x"])
def test_an_ancestor_of_nonsense_gets_a_message(trained, cli, column, text):
    [record], other = trained.read(["beacs"]), alcs.open_store("other.duckdb")
    at, nonsense = record.ancestors.column_names.index(column), pa.array([text] * len(record.ancestors))
    other.write([replace(record, ancestors=record.ancestors.set_column(at, column, nonsense))])
    [rule] = other.sql(
        "SELECT r.rule_no FROM rules_of('beacs') AS r JOIN ancestors AS a ON a.rule_id = r.parent_id LIMIT 1"
    )
    result = cli("history", "beacs", rule["rule_no"], "--words", "--store", "other.duckdb")
    assert result.refused("ancestors is damaged")
