"""The problems that pyalcs's users publish on, each against its optimum."""

from itertools import product
from statistics import mean

import gymnasium
import numpy as np
import pytest
from reference import plain
from samples import rules_of

import alcs_db as alcs
import alcs_db.gym
from alcs_db.environments import experience
from alcs_db.errors import InputError

OPTIMA = {"Maze6": 5.194, "Maze7-pyalcs": 6.543, "MazeT2": 2.714, "MazeT3": 3.667, "MazeT4": 4.300}
OPTIMA |= {f"Corridor{n}": n / 2 for n in (20, 40, 100)}
OPTIMA |= {f"Grid{n}": n**2 / (n + 1) for n in (5, 10, 20, 40, 100)}
OPTIMA |= {f"FiniteStateWorld{n}": n for n in (5, 10, 20, 40)}


@pytest.mark.parametrize("name", OPTIMA)
def test_the_shortest_paths_are_as_long_as_the_definition_says(name):
    model = alcs.environment(name).model
    steps = np.full(len(model.seen), np.inf)
    steps[model.moves["next"][model.moves["ends"]]] = 0
    for _ in range(200):
        np.minimum.at(steps, model.moves["state"], steps[model.moves["next"]] + 1)
    assert steps @ model.start == pytest.approx(OPTIMA[name], abs=5e-4)


@pytest.mark.parametrize(
    ("name", "choose", "reward", "limit"),
    [
        ("Corridor20", lambda seen: 1, 1000, 200),
        ("Grid10", lambda seen: 1 if seen[0] < 9 else 2, 1000, 2000),
        ("FiniteStateWorld10", lambda seen: seen[0] % 2, 100, None),
    ],
)
def test_the_best_policy_earns_the_reward_through_gymnasium(name, choose, reward, limit):
    env, lengths = gymnasium.make(f"alcs/{name}-v0"), []
    for seed in range(400):
        (seen, _), rewards, ended = env.reset(seed=seed), [], False
        while not ended:
            seen, earned, ended, *_ = env.step(int(choose(seen)))
            rewards.append(earned)
        assert (sum(rewards), rewards[-1]) == (reward, reward)
        lengths.append(len(rewards))
    assert mean(lengths) == pytest.approx(OPTIMA[name], rel=0.1)
    assert env.spec.max_episode_steps == limit


def test_the_wrong_action_in_the_finite_state_world_is_a_detour_of_one_step():
    env = gymnasium.make("alcs/FiniteStateWorld5-v0")
    env.reset(seed=0)
    assert [int(env.step(action)[0][0]) for action in (1, 0, 0, 1, 0, 1, 1, 1)] == [5, 1, 6, 2, 3, 4, 9, 10]


@pytest.mark.parametrize(("name", "bits"), [("Multiplexer70", 6), ("RealMultiplexer3", 1), ("RealMultiplexer11", 3)])
def test_a_multiplexer_pays_for_the_addressed_input_and_shows_that(name, bits):
    env = gymnasium.make(f"alcs/{name}-v0")
    for seed, action in product(range(30), (0, 1)):
        seen, _ = env.reset(seed=seed)
        ones = [int(value > 0.5) for value in seen]
        right = action == ones[bits + int("".join(map(str, ones[:bits])), 2)]
        after, reward, ended, *_ = env.step(action)
        assert (list(after), reward, ended) == ([*seen[:-1], right], 1000 * right, True)


def test_the_real_multiplexer_is_learned_through_bins_and_takes_raw_values(store, cli):
    assert len(alcs.environment("RealMultiplexer6").alphabets[0]) == 10
    assert cli("train", "acs2", "RealMultiplexer3", "--bins", "4,4").refused("3 continuous values")
    [row] = cli("train", "acs2", "RealMultiplexer3", "--bins", 4, "--seed", 1, "--name", "r", "--format", "json").rows
    assert (row["knowledge"], row["frozen_reward"]) == (100, 1000)
    assert store.run("r").environment.bins == [[0.25, 0.5, 0.75]] * 3
    env = gymnasium.make("alcs/RealMultiplexer3-v0")
    agent = alcs.Agent("acs2", alcs.environment(env, bins=4), population=store.population("r"))
    assert {env.step(agent.begin(env.reset(seed=seed)[0], explore=False))[1] for seed in range(50)} == {1000}
    with pytest.raises(InputError, match="3 inputs"):
        agent.begin([0.1, float("nan"), 0.3, 0])


def test_a_cut_that_misses_the_threshold_costs_what_it_hides():
    """The middle third of the addressed input is a coin toss, and more is lost where the address is in doubt."""
    agent = alcs.Agent("acs2", alcs.environment("RealMultiplexer3", bins=3), seed=1)
    agent.explore(5000)
    assert 600 < agent.play_frozen(3000).reward / 3000 < 1000 * 5 / 6


class InPython(alcs.ACS2):
    def begin(self, observation, **mode):
        return super().begin(observation, **mode)


@pytest.mark.engine
@pytest.mark.parametrize("name", ["Multiplexer20", "Multiplexer70", "RealMultiplexer3"])
def test_a_batch_of_questions_teaches_what_one_at_a_time_does_even_once_the_record_is_full(name, monkeypatch):
    monkeypatch.setattr(experience, "MAX_TRANSITIONS", 700)
    compiled, stepped = (kind(name, seed=2, parameters={"u_max": 8}) for kind in (alcs.ACS2, InPython))
    assert (compiled.stepped_in_python, stepped.stepped_in_python) == (False, True)
    assert compiled.explore_exploit(4500) == stepped.explore_exploit(4500)
    assert rules_of(compiled.population()) == rules_of(stepped.population())
    assert compiled.recorded_transitions() == stepped.recorded_transitions()
    assert compiled.experience().unrecorded == stepped.experience().unrecorded > 0


@pytest.mark.engine
def test_sampled_knowledge_is_close_to_that_over_every_question():
    agent = alcs.Agent("acs2", alcs.environment("RealMultiplexer3", bins=4), seed=1)
    agent.explore(450)
    moves = set()
    for bins in product(range(4), repeat=3):
        seen = [agent.environment.alphabets[0][number] for number in bins]
        moves.add(((*seen, "0"), bins[1 + bins[0] // 2] // 2, (*seen, "1")))
    exact = 100 * len(plain.known(rules_of(agent.population()), moves)) / len(moves)
    assert 10 < exact < 90
    assert agent.census()["knowledge"] == pytest.approx(exact, abs=2.5)


def test_u_max_learns_the_wide_multiplexer_and_cover_leaves_the_least_rules_possible(store, monkeypatch):
    monkeypatch.setattr(experience, "MAX_TRANSITIONS", 20_000)
    alcs.train(store, "acs2", "Multiplexer20", name="mux", trials=150_000, seed=1, parameters={"u_max": 6})
    alcs.compact(store, "mux", method="cover")
    [row] = alcs.evaluate(store, "mux:cover")
    assert (row["knowledge"], row["frozen_reward"]) == (100, 1000)
    assert 64 <= row["rules"] <= 70


def test_a_u_max_that_is_too_small_does_not_let_the_rules_multiply_without_end():
    agent = alcs.Agent("acs2", "Multiplexer70", seed=1, parameters={"u_max": 3})
    for _ in range(30):
        agent.explore(10)
        assert agent.census()["rules"] < 20_000


def without_environment(learner, maze, slip=0.0, trials=500):
    agent = alcs.Agent(learner, alcs.environment(maze, slip=slip), seed=1)
    agent.explore(trials)
    document = alcs.to_document(agent.population())
    return alcs.from_document({key: document[key] for key in ("format", "rules", "learner")})


def test_rules_of_pyalcss_maze7_do_not_meet_ours_in_silence(cli):
    alcs.write_population(without_environment("acs2", "Maze7-pyalcs"), "theirs.json")
    assert "fit Maze7-pyalcs" in cli("import", "theirs.json", "--env", "Maze7", "--name", "wrong").err
    assert "no move" not in cli("set-env", "wrong", "Maze7-pyalcs").err
    cli("import", "theirs.json")
    assert "fit Maze7-pyalcs" in cli("evaluate", "theirs", "--env", "Maze7", "--trials", 0).err
    assert "fit Maze7-pyalcs" in cli("train", "acs2", "Maze6", "--from", "theirs", "--trials", 1).err
    assert "fit Maze7-pyalcs" in cli("set-env", "theirs", "Maze7").err
    assert "is Maze7-pyalcs" in cli("train", "acs2", "Maze7", "--preset", "pyalcs", "--trials", 1).err


@pytest.mark.parametrize("learner", ["acs2", "bacs", "pepacs", "beacs"])
def test_rules_in_their_own_maze_raise_no_alarm_however_it_slips(store, caplog, learner):
    trials = {"Maze4": 200, "MazeE2": 50, "Woods100": 500, "Woods2": 500}  # MazeE2's trials are long.
    rules = {maze: without_environment(learner, maze, 0.25, trials[maze]) for maze in trials}
    for maze in rules:
        alcs.save(store, maze, rules[maze], environment=maze)
    assert "no move" not in caplog.text
    alcs.save(store, "astray", rules["Maze4"], environment="Maze5")
    assert "They fit Maze4" in caplog.text
