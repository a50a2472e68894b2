"""What release 0.2.0 stored opens whole, and can be worked on."""

import gzip

import pytest
from make_revision_store import contents
from samples import DATA, load_json, rules_of

import alcs_db as alcs

STORES = DATA / "stores"


@pytest.fixture
def old(store):
    store.path.write_bytes(gzip.decompress((STORES / "0.2.0.duckdb.gz").read_bytes()))
    return store


def test_its_store_and_its_archive_open_whole(old):
    alcs.import_files(other := alcs.open_store("other.duckdb"), STORES / "0.2.0.alcs")
    assert contents(old) == contents(other) == load_json(STORES / "0.2.0.json.gz")
    assert not len(alcs.check(old))


@pytest.mark.parametrize("name", ["lake", "pole", "woods"])
@pytest.mark.usefixtures("brief_play")
def test_its_runs_resume_under_the_settings_that_they_began_with(old, name):
    alcs.resume(old, f"{name}-stopped")
    assert rules_of(old.population(f"{name}-stopped")) == rules_of(old.population(f"{name}-whole"))


def test_its_figures_stay_until_they_are_measured_again_with_their_errors(old):
    before = old.one("woods-whole")
    assert (before["frozen_steps"] > 0, before["frozen_trials"]) == (True, None)
    alcs.evaluate(old, "woods-whole", save=True)
    after = old.one("woods-whole")
    assert (after["frozen_steps"], after["frozen_trials"]) == (before["frozen_steps"], 1500)
    assert after["frozen_steps_error"] > 0


@pytest.mark.parametrize("name", ["doors", "tilts"])
def test_its_logs_give_policies_although_their_order_was_not_kept(old, name):
    [made] = alcs.policy(old, name, label="again")
    assert made["rules"] <= 2
    wanted = {"doors": {("shut", "off"): "switch", ("shut", "on"): "push"}, "tilts": {(-0.5,): "right", (0.5,): "left"}}
    for perception, action in wanted[name].items():
        assert alcs.predict(old.population(f"{name}:again"), perception).outcomes["name"] == [action]
