"""pyalcs's settings: by name, from its pickles, and in the two experiments that were published with it."""

import csv
import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
from lcs import Perception
from lcs.agents.acs2 import Configuration
from lcs.strategies.action_selection import exploit
from samples import DATA, population, rule, rules_of

import alcs_db as alcs
from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.analysis.runs.settings import runs_named, told_apart
from alcs_db.formats.peers.unpickling import plain_data

pytestmark = pytest.mark.usefixtures("brief_play")  # No test here reads the play that follows `train`.

THESIS = {"u_max": 1, "beta": 0.2, "epsilon": 0.8, "do_ga": True, "theta_ga": 50, "theta_exp": 50, "mu": 0.03}


def test_the_preset_is_one_thing_in_a_command_a_grid_and_python(store, cli):
    cli(
        "train", "acs2", "Maze4", "--preset", "PyALCS", "--set", "beta=0.1", "--trials", 200, "--seed", 1, "--name", "a"
    )
    grid = {"name": "g", "learners": "acs2", "environments": "Maze4", "preset": "pyalcs", "parameters": {"beta": 0.1}}
    alcs.run_experiment(store, grid, trials=200, workers=1, evaluation_trials=0)
    agent = alcs.Agent("acs2", "Maze4", preset="pyalcs", parameters={"beta": 0.1}, seed=1)
    agent.explore(200)
    assert (
        rules_of(store.population("a")) == rules_of(store.population("g/acs2/Maze4/1")) == rules_of(agent.population())
    )
    run = store.run("a")
    assert run.environment.max_steps == 50
    assert [run.parameters[name] for name in ("epsilon", "do_ga", "beta_rl", "bias")] == [0.5, False, 0.1, "none"]
    assert cli("train", "acs2", "Maze4", "--preset", "pyalc").refused("pyalcs")


def test_the_preset_yields_to_what_is_given_and_overrides_what_suits_an_environment():
    limited = alcs.Agent("acs2", alcs.environment("Maze4", max_steps=70), preset="pyalcs", parameters={"beta_rl": 0.3})
    assert (limited.environment.max_steps, limited.parameters["beta_rl"]) == (70, 0.3)
    assert alcs.Agent("acs2", "Corridor20", preset="pyalcs").environment.max_steps == 200
    lake = alcs.Agent("acs2", "FrozenLake-v1", preset="pyalcs").parameters
    assert not any(lake[name] for name in ("consider_all", "guide_exploring", "bootstrap_truncated", "inherit_reward"))


def test_a_legend_names_the_preset_and_not_each_of_its_habits(store):
    for name, preset in (("ours", None), ("theirs", "pyalcs")):
        alcs.train(store, "acs2", "Corridor20", name=name, trials=1, preset=preset)
    assert (
        told_apart(runs_named(store, ["ours", "theirs"]))["theirs"].variant
        == "acs2 preset=pyalcs epsilon=0.5 do_ga=False bias=none"
    )


@pytest.mark.parametrize(("name", "rules"), [("Corridor20", 38), ("Corridor40", 78), ("Grid10", 40), ("Grid20", 80)])
def test_the_thesiss_rule_counts(name, rules):
    for seed in range(3):
        agent = alcs.Agent("acs2", name, preset="pyalcs", parameters=THESIS, seed=seed)
        agent.explore(60)
        assert (agent.census()["reliable"], agent.census()["knowledge"]) == (rules, 100)


def test_ties_are_drawn_evenly():
    rules = population([rule("#", action, "9", reward=10) for action in (0, 1)])
    for preset, share in ((None, 0), ("pyalcs", 0.5)):
        agent = alcs.Agent("acs2", "ShortCorridor", population=rules, preset=preset)
        assert sum(agent.begin(("0",), explore=False) for _ in range(1000)) / 1000 == pytest.approx(share, abs=0.05)


def test_rules_of_pyalcs_choose_as_they_do_there(store):
    agent, settings = (
        alcs.Agent("acs2", "Maze4", seed=1, preset="pyalcs", parameters={"do_ga": True}),
        Configuration(8, 8),
    )
    agent.explore(300)
    theirs = alcs.to_peer(agent.population(), settings)
    alcs.save(store, "theirs", theirs, environment="Maze4")
    back, seen = store.population("theirs"), agent.environment.transitions.perceptions
    expected = [exploit(theirs.form_match_set(Perception(one)), 8) for one in seen]
    actions = back.flat("actions")
    assert [actions[choice.rule] for choice in greedy_choices(back, seen)] == expected
    player = alcs.Agent("acs2", "Maze4", population=back)
    assert [player.begin(one, explore=False) for one in seen] == expected
    unweighed = alcs.Agent("acs2", "Maze4", population=back, parameters={"weigh_numerosity": False})
    assert [unweighed.begin(one, explore=False) for one in seen] != expected


def test_a_pickle_of_pyalcs_goes_on_under_what_it_was_saved_with(store, cli):
    alcs.import_files(store, DATA / "peers" / "pyalcs3-grid20.tuple.pkl", name="theirs", environment="Grid20")
    saved = store.population("theirs").parameters
    assert "does not follow" not in cli("train", "acs2", "--from", "theirs", "--trials", 5, "--name", "more").err
    found = store.run("more").parameters
    assert all(found[name] == saved[name] for name in saved.keys() - {"other"})
    assert [found[name] for name in ("weigh_numerosity", "bias", "bootstrap_truncated")] == [True, "none", False]


def test_the_preset_leaves_its_own_rules_their_settings_and_keeps_their_rates_together(store):
    alcs.train(store, "acs2", "Maze4", name="a", trials=5, preset="pyalcs", parameters={"beta": 0.2, "epsilon": 0.8})
    same = alcs.train(store, "acs2", start="a", trials=0, preset="pyalcs").parameters
    assert same == store.run("a").parameters
    assert alcs.train(store, "acs2", start="a", trials=0, parameters={"beta": 0.3}).parameters["beta_rl"] == 0.3


def test_pyalcss_names_lead_to_ours(cli):
    for theirs, ours in {"Maze7-v0": "Maze7-pyalcs", "fsw-10-v0": "FiniteStateWorld10"}.items():
        assert cli("train", "acs2", theirs).refused(f"called {ours}")
    assert cli("train", "acs2", "boolean-multiplexer-6bit-v0").refused("called Multiplexer6")
    assert cli("train", "acs2er", "Maze4", "--set", "er_samples_number=3").refused("called replays")


def test_a_selector_whose_class_dill_kept_whole_is_known_by_its_name():
    whole_class = b"cdill._dill\n_create_type\n(NVActionDelay\n)}tR"
    [instance] = plain_data(whole_class + b")\x81.")
    assert instance.name == "ActionDelay"


class ActionDelay:
    pass


@pytest.mark.parametrize(
    ("settings", "learner", "expected"),
    [
        ({"u_max": 1, "initial_q": 0.8}, "acs2", {"u_max": 1, "u_max_variant": "pyalcs", "initial_quality": 0.8}),
        ({"u_max": 100000, "do_subsumption": False}, "acs2", {"u_max": None, "ga_subsumption": False, "bias": "both"}),
        (
            {"action_selector": ActionDelay(), "biased_exploration_prob": 0.3},
            "acs2",
            {"bias": "action_delay", "bias_chance": 0.3},
        ),
        (
            {"er_samples_number": 8, "er_buffer_size": 500, "er_min_samples": 20},
            "acs2er",
            {"replays": 8, "buffer_size": 500, "buffer_min": 20},
        ),
        ({"zeta": 0.01, "rho_update_version": "2"}, "aacs2", {"zeta": 0.01, "rho_version": 2, "rho": 88.5}),
    ],
    ids=["u_max", "subsumption", "bias", "replay", "rho"],
)
def test_each_setting_of_a_pickled_agent_finds_its_parameter(store, settings, learner, expected):
    cfg = SimpleNamespace(classifier_wildcard="#", classifier_length=2, do_action_planning=False, **settings)
    rules = [SimpleNamespace(condition=["1", "#"], action=1, effect=["2", "#"], q=0.9, cfg=cfg)]
    # A SimpleNamespace pickles as its fields, as pyalcs's objects do.
    Path("agent.pkl").write_bytes(pickle.dumps(SimpleNamespace(population=rules, rho=88.5, cfg=cfg)))
    [row] = alcs.import_files(store, "agent.pkl", environment="Grid5")
    found = alcs.train(store, row["learner"], start=row["population"], trials=0).parameters
    assert (row["learner"], {name: found[name] for name in expected}) == (learner, expected)


def published(store, experiment):
    alcs.write_report(store, experiment, "report")
    [table] = Path("report").glob("published_*.csv")
    return list(csv.DictReader(table.read_text().splitlines()))


@pytest.mark.slow
def test_replay_2022_sets_its_figures_beside_the_published_ones(store, render_only):
    render_only("learning_knowledge_by_updates.svg")
    alcs.run_experiment(
        store,
        "replay-2022",
        environments=["Maze5"],
        seeds=8,
        workers=1,
        name="mine",
        compactions=[],
        evaluation_trials=0,
    )
    rows = published(store, "mine")
    assert len(rows) == 12
    assert all(row["agrees"] == "true" for row in rows if not row["figure"].startswith("trials"))
    trials = [float(row["ours"]) for row in rows if row["figure"].startswith("trials")]
    assert trials == pytest.approx([3300, 2200, 650, 200], rel=0.35)
    assert Path("report/learning_knowledge_by_updates.svg").stat().st_size


@pytest.mark.slow
def test_average_reward_2021_does_so_too_but_not_for_runs_of_another_length(store, render_only):
    render_only("learning_rho.svg")
    options = {"environments": ["Corridor20", "FiniteStateWorld10", "Grid20"], "workers": 1, "evaluation_trials": 0}
    options["compactions"] = []
    alcs.run_experiment(store, "average-reward-2021", seeds=3, **options)
    rows = published(store, "average-reward-2021")
    assert [row["agrees"] for row in rows] == ["true"] * 7
    assert Path("report/learning_rho.svg").stat().st_size
    alcs.run_experiment(store, "average-reward-2021", seeds=1, trials=20, name="short", **options)
    assert set(store.runs(experiment="short")["trials"]) == {20}
    assert "Beside the published" not in alcs.write_report(store, "short", "short").read_text()
