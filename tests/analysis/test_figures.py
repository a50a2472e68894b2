"""A figure describes what it says it does."""

import itertools
import json
import math
import pickle
from dataclasses import replace
from pathlib import Path
from random import Random
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import walks
from reference import plain
from samples import SHAPES, population, random_rules, rule, rules_of
from scipy import signal, stats

import alcs_db as alcs
import alcs_db.gym
from alcs_db.analysis.runs.statistics import Sample, paired, stratified, welch
from alcs_db.learners.playing import Limit
from alcs_db.metrics.names import FROZEN, RANDOM_PLAY, earns_less_than_chance
from alcs_db.progress import reporting_to


def confirms(results, row, prefix):
    """Whether both means are within four standard errors of a difference, for a figure over 1,500 trials."""
    error = np.std(results, axis=0) * math.sqrt(1 / len(results) + 1 / 1500)
    printed = row[f"{prefix}_steps"], row[f"{prefix}_reward"]
    return (abs(np.mean(results, axis=0) - printed) <= 4 * error + 1e-3 * np.abs(printed)).all()


@pytest.mark.parametrize(
    ("arguments", "name", "options"),
    [
        (["beacs", "Woods101", "--slip", 0.25, "--compact"], "alcs/Woods101-v0", {"slip": 0.25}),
        (["bacs", "MazeE2", "--slip", 0.25], "alcs/MazeE2-v0", {"slip": 0.25}),
        (["acs2", "Blackjack-v1"], "Blackjack-v1", {}),
    ],
)
def test_a_player_written_from_the_export_confirms_what_train_prints(cli, arguments, name, options):
    row, env = cli("train", *arguments, "--seed", 1, "--format", "json").rows[-1], gymnasium.make(name, **options)
    assert cli("export", row["population"], "-o", "rules.json").code == 0
    played = plain.play(plain.player(json.loads(Path("rules.json").read_text())), env, 1500)
    assert confirms(played, row, "frozen")
    assert confirms(plain.play(lambda _: None, env, 600), row, "random")
    assert not confirms(played, row, "random")
    assert cli("evaluate", row["population"], "--format", "json").rows == [row]


@pytest.mark.parametrize("run", ["bacs", "pepacs", "beacs"])
def test_cover_plays_as_its_source_does_when_frozen(trained, run):
    alcs.compact(trained, run, method="cover")
    whole, cover = alcs.evaluate(trained, [run, f"{run}:cover"])
    assert whole["frozen_steps"] == cover["frozen_steps"] != whole["steps"]


def test_nothing_is_learned_at_a_rate_of_zero_or_in_frozen_play(trained):
    start, environment = trained.population("beacs"), alcs.environment("Woods101", slip=0.25)
    still = alcs.Agent("beacs", environment, population=start, parameters={"beta_rl": 0})
    watched, alone = (alcs.Agent("beacs", environment, population=start) for _ in range(2))
    assert still.exploit(200) == watched.play_frozen(200)
    assert rules_of(still.population()) == rules_of(start)
    assert watched.explore(50) == alone.explore(50)
    assert rules_of(watched.population()) == rules_of(alone.population())


def test_evaluation_does_not_repeat_the_trials_of_training(store, monkeypatch, brief_play):
    seeds, reset = [], walks.Walk.reset
    monkeypatch.setattr(
        walks.Walk, "reset", lambda self, *, seed, options: seeds.append(seed) or reset(self, seed=seed)
    )
    alcs.train(store, "acs2", "Walk-v0", trials=100, seed=2**53)
    assert len(set(seeds[:100])) == 100 < len(seeds)
    assert not set(seeds[:100]) & set(seeds[100:])


def test_a_slow_environment_gets_the_figures_of_a_quick_one(store, monkeypatch):
    def figures(name):
        alcs.train(store, "acs2", "Walk-v0", name=name, trials=30, seed=1)
        alcs.policy(store, name, play=5000)
        return [
            {name: row[name] for name in (*FROZEN, *RANDOM_PLAY, "content_hash")} for row in store.populations_of(name)
        ]

    quick, hours = figures("quick"), itertools.count(step=3600)
    monkeypatch.setattr("alcs_db.learners.engine.compiler.entries.time.perf_counter", lambda: next(hours))
    monkeypatch.setattr("alcs_db.progress.time", SimpleNamespace(monotonic=lambda: next(hours)))
    reports = []
    with reporting_to(lambda *report: reports.append(report)):
        assert figures("slow") == quick
    rules, policy = quick
    assert rules["frozen_trials"] == rules["random_trials"] == policy["frozen_trials"] < 1500
    assert (rules["frozen_trials"], rules["frozen_trials"], "Measuring the rules") in reports


@pytest.mark.parametrize("name", ["Woods100", "Walk-v0"])
def test_a_standard_error_is_that_of_the_trials_one_by_one(name):
    together, apart = (alcs.Agent("acs2", name, seed=1) for _ in range(2))
    trials = [apart.exploit(1) for _ in range(200)]
    errors = stats.sem([trial.steps for trial in trials]), stats.sem([trial.reward for trial in trials])
    assert together.exploit(200).standard_errors() == pytest.approx(errors)
    assert trials[0].standard_errors() == (None, None)


@pytest.mark.parametrize(("frozen", "is_said"), [(0.0, False), (-0.2, True)])
def test_less_than_chance_is_said_only_of_a_clear_gap(frozen, is_said):
    figures = {
        "frozen_reward": frozen,
        "frozen_reward_error": 0.02,
        "random_reward": 0.029,
        "random_reward_error": 0.02,
    }
    assert earns_less_than_chance(figures) == is_said


def test_a_prediction_has_the_records_chances_and_a_trial_has_the_predictions(store, brief_play):
    alcs.train(store, "acs2", alcs.environment("MountainCar-v0", bins=6), name="car", trials=20, seed=1)
    steps = store.sql("FROM transitions ORDER BY count DESC").to_dicts()
    commonest, rules = steps[0], store.population("car")
    tries = sum(
        s["count"] for s in steps if (s["perception"], s["action"]) == (commonest["perception"], commonest["action"])
    )
    outcomes = [
        row for row in alcs.predict(rules, commonest["perception"]).outcomes if row["action"] == commonest["action"]
    ]
    assert outcomes[0]["probability"] == pytest.approx(commonest["count"] / tries, abs=0.005)
    assert outcomes[0]["probability"] < 0.97
    assert sum(row["steps"] or 0 for row in outcomes) == tries
    for step in alcs.trace(store, "car").steps.to_dicts()[:15]:
        predicted = {
            (row["action"], row["next"]): row["probability"] for row in alcs.predict(rules, step["perception"]).outcomes
        }
        assert step["probability"] == predicted.get((step["action"], step["happened"]), 0)
    alone = alcs.predict(pickle.loads(pickle.dumps(rules)), commonest["perception"]).outcomes[0]
    assert (alone["probability"], alone["steps"]) == (alone["quality"], None)


def test_a_match_set_takes_raw_values_for_bins(store, brief_play):
    alcs.train(store, "acs2", alcs.environment("MountainCar-v0", bins=6), name="car", trials=5, seed=1)
    for raw in ("-0.5 0.01", "-0.6 0", "-1.1 -0.069"):
        matching = store.sql("SELECT rule_no FROM match_set('car', ?)", [raw])["rule_no"]
        assert sorted(matching) == sorted(alcs.predict(store.population("car"), raw).rules["rule_no"]) != []


def test_a_stored_figure_says_where_it_was_measured(store, brief_play):
    alcs.train(store, "acs2", alcs.environment("Walk-v0", args={"pause": 0}, max_steps=9), name="walk", trials=5)
    alcs.train(store, "acs2", "Woods100", slip=0.25, name="woods", trials=5)
    assert store.sql("SELECT measured_in FROM populations ORDER BY run")["measured_in"] == [
        'Walk-v0, arguments {"pause":0}, at most 9 steps',
        "Woods100, slip 0.25",
    ]


@pytest.mark.parametrize("name", ["Woods100", "Still-v0"])
def test_a_trial_that_never_ends_is_dropped(name):
    environment = alcs.environment(name, max_steps=2**50)
    width = len(environment.alphabets)
    stuck = population([{"condition": ["#"] * width, "actions": [0], "effects": [{"symbols": ["0"] * width}]}])
    assert alcs.Agent("acs2", environment, population=stuck).play_frozen(5, limit=Limit(1000)).trials == 0


def test_the_views_have_the_frozen_figures_and_the_true_fitness(trained, cli):
    [stored], [measured] = trained.resolve(["beacs"]), alcs.evaluate(trained, "beacs")
    for name in ("steps", "frozen_steps", "frozen_reward"):
        assert stored[name] == measured[name] == trained.runs("beacs")[0][name]
    for shape in SHAPES:  # these have no learner on record, and negative rewards
        alcs.save(trained, shape, population(random_rules(Random(1), shape, 40, 3)))
    for row in trained.sql(
        "SELECT run || ':' || label AS name, list(fitness ORDER BY rule_no) AS f FROM rules GROUP BY 1"
    ):
        assert row["f"] == pytest.approx(trained.population(row["name"]).kind.fitness(), rel=1e-12)
    document = alcs.to_document(trained.population("beacs"))
    due = [plain.fitness(rule, document) for rule in document["rules"]]
    assert trained.sql("SELECT fitness FROM rules_of('beacs') ORDER BY rule_no")["fitness"] == pytest.approx(due)


def test_compare_measures_the_play_that_is_not_stored(trained):
    rows = {row["metric"]: row for row in alcs.compare(trained, "beacs", "beacs:cracs").metrics}
    assert rows["frozen_steps"]["b"] == alcs.evaluate(trained, "beacs:cracs")[0]["frozen_steps"]


def test_the_tests_against_scipy_and_closed_forms():
    a, b = [1.0, 4.0, 9.0, 16.0], [1.2, 4.1, 9.4, 16.2]
    assert paired([*a, None], [*b, 3]) == pytest.approx(tuple(stats.ttest_rel(b, a)))
    assert welch(Sample.of(a), Sample.of(b[:3])) == pytest.approx(tuple(stats.ttest_ind(b[:3], a, equal_var=False)))
    assert welch(Sample.of([2, 2, 2]), Sample.of([1, 1])) == (-math.inf, 0)
    assert paired([1, 2], [2, 3]) == (math.inf, 0)
    assert paired([0.3, 0.6, 0.3], [0.1 + 0.2, 0.2 + 0.4, 0.1 + 0.2]) == welch(*[Sample.of([1, 1])] * 2) == (None, None)
    # Four samples of three, each with variance 1: the sum of the differences has variance 4/3 and 8 degrees of freedom.
    strata = [(Sample.of([x, x + 1, x + 2]), Sample.of([x + 2, x + 3, x + 4])) for x in (0, 1000)]
    t = 4 / math.sqrt(4 / 3)
    assert stratified(strata) == pytest.approx((t, 2 * stats.t.sf(t, 8)))


def test_groups_are_paired_by_run_and_otherwise_compared_within_environments(store):
    grid = {"name": "g", "learners": ["bacs", "beacs"], "environments": ["MazeF4", "Woods101"], "slip": 0.25}
    alcs.run_experiment(store, grid, trials=200, seeds=3, evaluation_trials=20, workers=1)

    def rules(selector):
        return [row["rules"] for row in store.resolve([selector])]

    backwards = [f"{name}:cracs" for name in reversed(store.group("learner=bacs"))]
    row = alcs.compare_groups(store, "learner=bacs", backwards)[0]
    due = stats.ttest_rel(rules("learner=bacs:cracs"), rules("learner=bacs"))
    assert (row["test"], row["t"], row["p"]) == ("paired", pytest.approx(due.statistic), pytest.approx(due.pvalue))
    row = alcs.compare_groups(store, "learner=bacs", "learner=beacs")[0]
    cells = [[rules(f"learner={who},env={where}") for where in grid["environments"]] for who in grid["learners"]]
    difference, variance = np.diff(np.mean(cells, axis=2), axis=0).sum(), (np.var(cells, axis=2, ddof=1) / 3).sum()
    assert (row["test"], row["t"]) == ("Welch in 2 strata", pytest.approx(difference / math.sqrt(variance)))


def test_predict_shows_what_an_unreliable_rule_leaves_unexplained(store, brief_play):
    stored = store.population(alcs.train(store, "acs2", "FrozenLake-v1", seed=1).name)
    rules = alcs.from_document(alcs.to_document(stored))  # which has no record
    outcomes = alcs.predict(rules, "14").outcomes
    for action in range(4):
        named, rest = (row for row in outcomes if row["action"] == action)
        assert named["probability"] == named["quality"] < 0.9
        assert (rest["next"], rest["probability"]) == (None, pytest.approx(1 - named["quality"]))
    [step] = alcs.plan(rules, "14", outcomes[0]["next"]) or [outcomes[0]]
    assert step["probability"] in outcomes["probability"]


def test_a_compaction_that_changes_knowledge_says_so(store, cli, brief_play):
    alcs.train(store, "beacs", "Woods101", slip=0.25, seed=1, name="woods")
    for extra in (["--dry-run"], [], []):
        result = cli("compact", "woods", "--theta-r", 0.5, "--label", "low", *extra)
        assert "knowledge falls from 100 to 92.59" in result.err
    assert alcs.evaluate(store, "woods:low", trials=0)["knowledge"] == [pytest.approx(92.59, abs=0.01)]
    assert alcs.compact(store, "woods", theta_r=0.95, dry_run=True)["knowledge"] == ["kept"]
    assert "knowledge" not in cli("compact", "woods").err
    alcs.save(store, "bare", replace(store.population("woods"), environment=None))
    assert "may fall" in cli("compact", "bare", "--theta-r", 0.5).err


def test_the_paired_learner_heeds_epsilon(trained):
    agent = alcs.Agent("paired", "Woods100", population=trained.population("paired"))
    at_random = alcs.evaluate(trained, "paired")[0]["random_steps"]
    assert agent.exploit(3000, epsilon=1).steps / 3000 == pytest.approx(at_random, rel=0.15)
    assert agent.exploit(3000).steps / 3000 < 4


def test_a_long_curve_is_smoothed_and_stays_small(store):
    values = np.random.default_rng(1).random(30_000)
    with alcs.Logbook(store, "long") as log:
        for trial, value in enumerate(values, 1):
            log.log_metrics(trial, steps=value)
    for asked, window in ((None, 60), (1, 1), (20_000, 20_000)):
        figure = alcs.plot_curves(store, "long", smooth=asked)
        trials, drawn = figure.axes[0].lines[0].get_data()
        means = signal.convolve(values, np.ones(window) / window, "valid")
        assert drawn == pytest.approx(means[trials.astype(int) - window])
        assert (drawn.min(), drawn.max(), trials[-1]) == pytest.approx((means.min(), means.max(), len(values)))
        assert (f"{window:,} points" in figure.axes[0].get_ylabel()) == (window > 1)
        alcs.save_figure(figure, "long.svg")
        assert Path("long.svg").stat().st_size < 300_000
    with pytest.raises(alcs.AlcsError, match="at least one"):
        alcs.plot_curves(store, "long", smooth=0)


def test_a_large_maze_has_an_arrow_in_each_cell_and_no_writing(store):
    Path("hall.txt").write_text("\n".join(["#" * 40, *["#" + "." * 38 + "#"] * 27, "#" + "." * 37 + "F#", "#" * 40]))
    alcs.save(store, "east", population([rule("########", 2, "1#######")]), environment="hall.txt")
    axes = alcs.plot_policy(store, "east").axes[0]
    tips = {tuple(arrow.vertices[3].round(1)) for arrow in axes.collections[1].get_paths()}
    assert tips == {(x + 0.4, y) for x in range(1, 39) for y in range(1, 29) if (x, y) != (38, 28)}
    assert (len(axes.texts), axes.lines[0].get_xydata().tolist()) == (0, [[38, 28]])


def test_two_runs_are_compared_on_the_same_trials(store):
    for name, trials, seed in (("a", 30, 1), ("b", 100, 2)):
        alcs.train(store, "acs2", "FrozenLake-v1", name=name, trials=trials, seed=seed)
    fewer = store.one("a")["frozen_trials"]
    assert fewer < store.one("b")["frozen_trials"]
    rows = {row["metric"]: row for row in alcs.compare(store, "a", "b").metrics}
    assert rows["frozen_trials"]["a"] == rows["frozen_trials"]["b"] == fewer
    assert rows["frozen_steps"]["b"] == alcs.evaluate(store, "b", trials=fewer // 3, seed=1)[0]["frozen_steps"]
