from random import Random

import pytest
from reference import plain
from samples import EXPECTED, SHAPES, load_json, population, random_rules, reference_path, rule, rules_of

import alcs_db as alcs
from alcs_db.compaction.cracs import cracs
from alcs_db.errors import ConflictError, InputError
from alcs_db.exchange.importing import imported_run

pytestmark = pytest.mark.core


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.slow
def test_reference_population(store, name):
    alcs.import_files(store, reference_path(name))
    alcs.compact(store, name)
    alcs.compact(store, name, label="theirs", as_published=True)
    expected = EXPECTED[name]
    assert store.population(f"{name}:cracs").column("rule_no").tolist() == expected["kept"]
    assert store.population(f"{name}:theirs").column("rule_no").tolist() == expected["kept_as_published"]
    before, after = alcs.evaluate(store, [name, f"{name}:cracs"], trials=0)
    for metric in ("rules", "knowledge", "specificity", "ep_error"):
        assert before[metric] == pytest.approx(expected[metric], abs=1e-4)
    assert after["knowledge"] == before["knowledge"]
    alcs.export(store, name, "out.json.gz")
    original, exported = load_json(reference_path(name)), load_json(store.path.with_name("out.json.gz"))
    for theirs, ours in zip(original.pop("rules"), exported["rules"], strict=True):
        assert theirs.items() <= ours.items()
    assert original.items() <= exported.items()


def _random_store(store, seed):
    random, made = Random(seed), {}
    for shape in SHAPES:
        for attributes, symbols in ((1, "012"), (3, "012"), (5, "012"), (40, ["a", "bb", "c c", "10"]), (256, "012")):
            made[f"{shape}-{attributes}"] = random_rules(random, shape, random.randint(30, 70), attributes, symbols)
    made["empty"] = []
    store.write([imported_run("random", {label: population(rules) for label, rules in made.items()}, origin=None)])
    return made


@pytest.mark.parametrize(
    "options",
    [
        {},
        *(
            pytest.param(options, marks=pytest.mark.slow)
            for options in ({"as_published": True}, {"drop_unreliable": True}, {"theta_r": 0.5, "theta_exp": 50})
        ),
    ],
    ids=str,
)
def test_sql_agrees_with_plain_python(store, options):
    made = _random_store(store, str(options))
    alcs.compact(store, [f"random:{label}" for label in made], **options)
    removals, subsumed = store.sql("FROM removals").to_dicts(), 0
    for label, rules in made.items():
        reasons, subsumers = plain.cracs(rules, **options)
        own = [row for row in removals if row["label"] == f"{label}.cracs"]
        assert {row["rule_no"]: row["reason"] for row in own} == reasons, label
        assert {row["rule_no"]: row["subsumer"] for row in own if row["reason"] == "subsumed"} == subsumers, label
        subsumed += len(subsumers)
    assert subsumed > 30


@pytest.mark.slow
def test_the_trie_finds_what_all_pairs_find(store):
    _random_store(store, 7)
    ids = store.sql("FROM populations")["population_id"]
    found = []
    for crowded in (1, 3, 10**6):
        with store.connection() as connection:
            found.append(cracs(connection, ids, {"crowded": crowded}))
    assert found[0].num_rows > 100
    assert found[0] == found[1] == found[2]


@pytest.mark.slow
def test_compacting_a_compaction_removes_nothing(trained):
    for row in alcs.compact(trained, ["bacs:cracs", "pepacs:cracs", "beacs:cracs"]):
        assert row["before"] == row["after"] > 0


def test_transfer_takes_the_experience_weighted_mean(store):
    rules = [
        rule("0#", 0, "1#", quality=0.95, experience=10, reward=100),
        rule("00", 0, "1#", quality=0.95, experience=30, reward=20),
        rule("00", 1, "1#", quality=0.95, experience=30, reward=7),
    ]
    alcs.save(store, "small", population(rules))
    alcs.compact(store, "small", transfer_rewards=True)
    assert [(r["rule_no"], r["reward"]) for r in rules_of(store.population("small:cracs"))] == [(0, 40), (2, 7)]
    assert store.sql("FROM rules_of('small:cracs') ORDER BY rule_no")["reward"] == [40, 7]
    assert store.population("small").column("reward").tolist() == [100, 20, 7]


@pytest.mark.slow
def test_repeating_is_harmless_and_other_settings_need_another_label(trained):
    before = trained.sql("FROM populations ORDER BY ALL").to_dicts()
    assert alcs.compact(trained, "beacs")[0]["status"] == "already stored"
    dry = alcs.compact(trained, "beacs", label="strict", theta_r=0.99, dry_run=True)[0]
    with pytest.raises(ConflictError, match="theta_r"):
        alcs.compact(trained, "beacs", theta_r=0.99)
    with pytest.raises(ConflictError, match="not a compaction"):
        alcs.compact(trained, "beacs", label="final")
    with pytest.raises(InputError, match="option of cracs"):
        alcs.compact(trained, "beacs", method="cover", as_published=True)
    assert trained.sql("FROM populations ORDER BY ALL").to_dicts() == before
    assert alcs.compact(trained, "beacs", label="strict", theta_r=0.99)[0] == dry | {"status": "stored"}
