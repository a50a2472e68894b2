import pytest
from reference import plain
from samples import EXPECTED, population, reference_path, rule, rules_of

import alcs_db as alcs
from alcs_db.compaction import cover
from alcs_db.errors import InputError


@pytest.mark.parametrize("name", EXPECTED)
def test_cover_keeps_the_model_and_the_policy(store, name):
    alcs.import_files(store, reference_path(name))
    [row] = alcs.compact(store, name, method="cover")
    assert row["after"] < len(EXPECTED[name]["kept"])
    before, after = (rules_of(store.population(reference)) for reference in (name, f"{name}:cover"))
    transitions = plain.maze_transitions(alcs.environment(name.split("-")[1]).dynamics.grid)
    assert plain.known(after, transitions) == plain.known(before, transitions)
    header = {"learner": name.split("-")[0], "parameters": {"consider_all": False, "max_sequence": 3}}
    for perception in {seen for seen, _, _ in transitions}:
        assert plain.greedy(header | {"rules": after}, perception) == plain.greedy(
            header | {"rules": before}, perception
        )
    whole, covered = alcs.evaluate(store, [name, f"{name}:cover"], trials=0)
    assert covered["ep_error"] == pytest.approx(whole["ep_error"], abs=1e-12)
    assert not len(alcs.compare(store, name, f"{name}:cover").policy)
    assert store.sql("FROM retentions ORDER BY rule_no")["rule_no"] == [kept["rule_no"] for kept in after]


@pytest.mark.usefixtures("brief_play")
def test_without_a_model_it_covers_the_transitions_seen_in_training(store):
    alcs.train(store, "acs2", alcs.environment("CartPole-v1", bins=3), name="pole", trials=150, seed=1)
    [row] = alcs.compact(store, "pole", method="cover")
    assert row["after"] < row["before"] / 2
    seen = {(tuple(t["perception"]), t["action"], tuple(t["next_perception"])) for t in store.sql("FROM transitions")}
    changes = {transition for transition in seen if transition[0] != transition[2]}
    before, after = (rules_of(store.population(reference)) for reference in ("pole", "pole:cover"))
    assert plain.known(after, changes) == plain.known(before, changes)
    assert not len(alcs.compare(store, "pole", "pole:cover").policy)


def test_without_any_transitions_it_is_refused(store):
    alcs.save(store, "bare", population([rule("0", 0, "1")]))
    with pytest.raises(InputError, match="--env"):
        alcs.compact(store, "bare", method="cover")


def test_a_cover_that_loses_knowledge_is_not_stored(store, monkeypatch):
    # The first rule predicts and chooses; only the second knows the move to the exit.
    rules = [rule("########", 2, "0#######", quality=1, experience=9), rule("11911101", 2, "##0#####", quality=1)]
    alcs.save(store, "rules", population(rules), environment="Woods100")
    assert alcs.compact(store, "rules", method="cover", dry_run=True)["after"] == [2]
    monkeypatch.setattr(cover, "greedy_set_cover", lambda transition, rule: rule[:0])
    with pytest.raises(RuntimeError, match="not stored"):
        alcs.compact(store, "rules", method="cover")
    assert store.sql("FROM populations")["label"] == ["final"]
