import csv
from statistics import mean

import pytest
from reference import plain
from samples import ROOT, population, rule, rules_of

import alcs_db as alcs
from alcs_db.errors import InputError
from alcs_db.metrics.measuring import measure
from alcs_db.rules.invariants import problem_of
from alcs_db.rules.parameters import LEARNERS

with (ROOT / "alcs_db/experiments/shipped/cracs-2023.csv").open() as file:
    PUBLISHED = {(row["learner"], row["maze"]): row for row in csv.DictReader(file)}


def learned(learner, environment, trials, seed=1, **parameters):
    agent = alcs.Agent(learner, environment, seed=seed, parameters=parameters)
    agent.explore(trials)
    return agent


@pytest.mark.parametrize("maze", ["Woods101", "Maze4"])
@pytest.mark.parametrize("learner", ["bacs", "pepacs", "beacs"])
@pytest.mark.slow
def test_five_seeds_agree_with_the_published_means(learner, maze):
    place = alcs.environment(maze, slip=0.25)
    found = [measure(learned(learner, place, 5000, seed).population(), place) for seed in range(1, 6)]
    published = PUBLISHED[learner, maze]
    assert mean(run["rules"] for run in found) == pytest.approx(float(published["rules_before_mean"]), rel=0.15)
    assert mean(run["knowledge"] for run in found) == pytest.approx(float(published["knowledge_mean"]), abs=5)


@pytest.mark.slow
def test_pepacs_has_the_published_number_of_rules_when_it_runs_as_the_code_of_2022():
    place, published = alcs.environment("MazeE1", slip=0.25), PUBLISHED["pepacs", "MazeE1"]

    def errors_off(**parameters):
        agents = [alcs.Agent("pepacs", place, seed=seed, parameters=parameters) for seed in range(1, 6)]
        sizes = [agent.explore(5000) and len(agent.population()) for agent in agents]
        error = float(published["rules_before_sd"]) * (1 / len(agents) + 1 / 30) ** 0.5
        return (mean(sizes) - float(published["rules_before_mean"])) / error

    assert abs(errors_off(ga_before_alp=True, random_choice="actions")) < 3 < -errors_off()


def test_acs2_learns_all_of_maze4_and_its_shortest_paths():
    agent, grid = learned("acs2", "Maze4", 5000), alcs.environment("Maze4").dynamics.grid
    transitions = plain.maze_transitions(grid)
    assert plain.known(rules_of(agent.population()), transitions) == transitions
    assert agent.census()["knowledge"] == 100
    played = agent.exploit(3000)
    assert played.steps / played.trials == pytest.approx(mean(plain.distances(grid).values()), rel=0.05)


def test_beacs_deletes_a_younger_twin():
    """The authors' library ends with one rule for each of MazeF1's 5 perceptions and 8 actions."""
    sizes = [len(learned("beacs", alcs.environment("MazeF1", slip=0.25), 5000, seed).population()) for seed in range(5)]
    assert mean(sizes) < 41


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_seed_decides_the_rules(learner):
    place = alcs.environment("MazeF4", slip=0.25)
    first, again, other = (rules_of(learned(learner, place, 400, seed).population()) for seed in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize("environment", ["MazeE2", "Multiplexer11", "Multiplexer37", "ShortCorridor"])
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.engine
def test_every_learner_makes_sound_rules_that_it_can_take_back(learner, environment):
    place = alcs.environment(environment, slip=0.25 if environment == "MazeE2" else None)
    replay_at_once = {"buffer_min": 10} if learner == "acs2er" else {}
    rules = learned(learner, place, 50 if environment == "MazeE2" else 150, **replay_at_once).population()
    assert len(rules)
    assert problem_of(rules) is None
    assert rules_of(alcs.Agent(learner, place, population=rules).population()) == rules_of(rules)


@pytest.mark.parametrize(
    "parameters",
    [
        {"theta_as": 2, "theta_ga": 0, "mu": 1, "chi": 1},
        {"beta": 1, "theta_i": 0.9, "theta_exp": 0, "epsilon": 1},
        {"theta_i": 0, "gamma": 0, "epsilon": 0, "max_sequence": 1},
        {"max_sequence": 16, "theta_bseq": 0, "beta_pep": 1, "genes": 1, "ga_rate": 1, "theta_as": 3},
        {"u_max": 1, "replays": 7, "buffer_size": 1, "buffer_min": 0, "zeta": 1},
        {"u_max": 2, "u_max_variant": "pyalcs", "beta": 0.4, "initial_quality": 1, "initial_experience": 0},
    ],
    ids=str,
)
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.engine
def test_extreme_parameters_give_sound_rules(learner, parameters):
    usable = {name: value for name, value in parameters.items() if name in LEARNERS[learner]}
    assert problem_of(learned(learner, alcs.environment("Woods101", slip=0.25), 60, **usable).population()) is None


@pytest.mark.engine
def test_the_compiled_census_agrees_with_numpy():
    place = alcs.environment("Woods102", slip=0.25)
    for learner in ("bacs", "pepacs", "beacs"):
        agent = learned(learner, place, 150)
        found, census = measure(agent.population(), place), agent.census()
        del census["updates"]
        assert 0 < census["knowledge"] < 100
        assert census == pytest.approx({name: found[name] for name in census})


def test_exploiting_changes_only_rewards():
    agent = learned("beacs", alcs.environment("Woods101", slip=0.25), 500)
    before = rules_of(agent.population())
    agent.exploit(200)
    after = rules_of(agent.population())
    changed = {key for old, new in zip(before, after, strict=True) for key in old if old[key] != new[key]}
    assert changed == {"reward", "reward_b", "immediate_reward"}


@pytest.mark.parametrize("learner", ["acs2", "beacs"])
@pytest.mark.engine
def test_negative_rewards_stay_within_the_worst_possible_return(learner):
    rewards = learned(learner, "ShortCorridor", 2000).population().column("reward")
    assert -1 / (1 - 0.95) <= rewards.min() < -1


@pytest.mark.engine
def test_rules_of_256_attributes():
    def bits(position):
        return [int(at == position) for at in range(256)]

    agent = alcs.Agent("acs2", alcs.outline("ring", {f"a{n}": [0, 1] for n in range(256)}, ["stay", "on"]), seed=1)
    for _ in range(300):
        position = 250
        action = agent.begin(bits(position))
        while action is not None:
            position += action
            action = agent.observe(bits(position), 1000 * (position == 255), position == 255)
    steps = alcs.plan(agent.population(), bits(250), bits(255))
    assert steps["name"] == ["on"] * 5


@pytest.mark.parametrize(
    "bad", [{"beta": float("nan")}, {"gamma": float("inf")}, {"mu": 1.5}, {"theta_as": 1}, {"beta": 0}]
)
def test_bad_parameters_never_reach_compiled_code(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        alcs.Agent("acs2", "Maze4", parameters=bad)


def test_rules_from_another_environment_are_refused():
    with pytest.raises(InputError, match="2 attributes"):
        alcs.Agent("acs2", "Maze4", population=population([rule("01", 0, "10")]))
    with pytest.raises(InputError, match="action 8"):
        alcs.Agent("acs2", "Maze4", population=population([rule("0#######", 8, "1#######")]))
