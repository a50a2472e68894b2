"""Experience replay and average reward as users meet them. `test_engine.py` holds their steps to plain Python."""

import copy
import json

import gymnasium
import pytest
from samples import rules_of

import alcs_db as alcs
from alcs_db.analysis.runs.curves import mean_curves
from alcs_db.errors import InputError
from alcs_db.rules.parameters import BEACS_SWITCHES

pytestmark = pytest.mark.core

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi-"))
SMALL = {"replays": 2, "buffer_size": 300, "buffer_min": 50}


def curve(store, run, name):
    query = "SELECT value FROM metrics WHERE run = ? AND name = ? AND label IS NULL ORDER BY trial"
    return store.sql(query, [run, name])["value"]


@pytest.mark.parametrize("learner", ["acs2er", "pepacs"])
@pytest.mark.engine
def test_nothing_is_learned_until_the_buffer_fills_and_then_m_updates_a_step(learner):
    agent = alcs.Agent(learner, "Multiplexer6", parameters={"replays": 5})
    agent.explore(999)
    agent.exploit(50)
    assert (len(agent.population()), agent.census()["updates"]) == (0, 0)
    agent.explore(11)
    assert agent.census()["updates"] == 55


def test_a_run_too_short_to_replay_says_so(cli):
    assert "buffer_min=1000" in cli("train", "acs2er", "Multiplexer6", "--trials", 500).err
    assert "Nothing was learned" not in cli("train", "acs2er", "Maze4", "--trials", 50, "--name", "a").err
    assert "Nothing was learned" in cli("train", "acs2er", "--from", "a", "--trials", 2).err
    assert cli("train", "acs2er", "Maze4", "--set", "buffer_size=100").refused("buffer_min (1000)")
    assert cli("train", "acs2", "Maze4", "--set", "replays=3").refused("acs2er")


@pytest.mark.engine
def test_beacs_learns_from_the_step_too_so_as_to_build_sequences():
    place = alcs.environment("Woods101", slip=0.25)
    without = dict.fromkeys(BEACS_SWITCHES, False)
    beacs, bare, acs2er = (
        alcs.Agent(name, place, seed=1, parameters=SMALL | more)
        for name, more in (("beacs", {}), ("beacs", without), ("acs2er", {}))
    )
    for agent in (beacs, bare, acs2er):
        agent.explore(600)
    assert "action sequences" in beacs.population().needs()
    assert bare.population().tables == acs2er.population().tables


@pytest.mark.parametrize(
    ("learner", "place", "parameters"),
    [
        ("acs2er", {"source": "Maze4"}, SMALL),
        ("acs2er", {"source": "Multiplexer37"}, SMALL),
        ("acs2er", {"source": TAXI, "action_mask": True, "max_steps": 20}, SMALL),
        ("pepacs", {"source": "Woods101", "slip": 0.25}, SMALL),
        ("beacs", {"source": "Woods101", "slip": 0.25}, SMALL | {"theta_bseq": 50}),
        ("aacs2", {"source": "Corridor20"}, {"rho_version": 2}),
    ],
    ids=str,
)
@pytest.mark.usefixtures("brief_play")
@pytest.mark.engine
def test_a_checkpoint_goes_on_exactly_with_its_buffer_and_rho(store, learner, place, parameters):
    def interrupt(done, _):
        if done > 120:  # by when even trials of one step have filled the buffer to buffer_min
            raise KeyboardInterrupt

    options = {"trials": 161, "seed": 3, "parameters": parameters, "alternate": True}
    alcs.train(store, learner, alcs.environment(**place), name="straight", **options)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(store, learner, alcs.environment(**place), name="broken", progress=interrupt, **options)
    alcs.resume(store, "broken")
    assert alcs.to_document(store.population("broken")) == alcs.to_document(store.population("straight"))
    for name in ("steps", "exploit_steps", "total_steps", "updates", "rho"):
        assert curve(store, "broken", name) == curve(store, "straight", name)


@pytest.mark.engine
def test_a_buffer_keeps_its_steps_when_new_symbols_move_the_bits():
    class Counter(gymnasium.Env):
        action_space = gymnasium.spaces.Discrete(2)
        observation_space = gymnasium.spaces.Box(0, 5000, (2,), int)

        def reset(self, *, seed=None, options=None):
            self.at = seed % 90
            return [self.at, self.at % 2], {}

        def step(self, action):
            self.at += action
            return [self.at, self.at % 2], float(action), self.at % 5 == 0, False, {}

    agent = alcs.Agent("acs2er", Counter(), seed=1, parameters=SMALL)
    agent.explore(60)
    twin = alcs.Agent("acs2er", Counter(), seed=1, parameters=SMALL, population=agent.population())
    twin.restore(json.loads(json.dumps(saved := agent.checkpoint())))
    seen, entries = saved["buffer"]["perceptions"], saved["buffer"]["entries"]
    assert len(entries) > 100
    assert all(int(seen[after][0]) - int(seen[before][0]) == action for before, [action], _, after, _ in entries)
    assert agent.explore(60) == twin.explore(60)
    assert rules_of(agent.population()) == rules_of(twin.population())


@pytest.mark.parametrize(
    "entry",
    [[999, [0], 0, 0, 1], [0, [8], 0, 0, 1], [0, [], 0, 0, 1], [0, [0], 0, 0, 9], [0, [0], 1e308, 0, 1]],
    ids=str,
)
def test_a_damaged_buffer_never_reaches_compiled_code(entry):
    agent = alcs.Agent("acs2er", "Maze4")
    agent.explore(3)
    saved = copy.deepcopy(agent.checkpoint())
    saved["buffer"]["entries"][0] = entry
    with pytest.raises(InputError, match="buffer"):
        agent.restore(saved)


@pytest.mark.engine
def test_replay_bootstraps_from_the_actions_that_were_allowed_then():
    class Doors(gymnasium.Env):
        """Three steps lead to the reward, and each of the last two allows just one action."""

        observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.room = 0
            return 0, {"action_mask": [1, 1]}

        def step(self, action):
            self.room += 1
            return (
                self.room,
                10.0 * (self.room == 3),
                self.room == 3,
                False,
                {"action_mask": [self.room == 1, self.room == 2]},
            )

    agent = alcs.Agent("acs2er", alcs.environment(Doors(), action_mask=True), seed=1, parameters=SMALL | {"gamma": 0.5})
    agent.explore(1500)
    assert max(rule.fitness for rule in agent.match_set(("0",))) == pytest.approx(2.5, rel=0.01)


@pytest.mark.engine
def test_a_log_goes_through_the_buffer_even_by_way_of_a_subclass():
    class Doubled(alcs.ACS2ER):
        def learn(self, before, action, reward, after, **ending):
            super().learn(before, action, 2 * reward, after, **ending)

    log = {"x": [0, 1] * 50, "action": [0] * 100, "reward": [0, 1] * 50, "next_x": [1, 2] * 50, "done": [0, 1] * 50}
    plain, doubled = (kind(alcs.environment(log, holdout=0), parameters=SMALL) for kind in (alcs.ACS2ER, Doubled))
    for agent in (plain, doubled):
        agent.explore(50)
        assert agent.census()["updates"] == 2 * 51
    assert doubled.population().column("reward") == pytest.approx(2 * plain.population().column("reward"))


def test_a_users_own_replays_do_not_switch_ours_on():
    class Own(alcs.PEPACS):
        class Parameters:
            replays: int = 2

        def learn(self, *step, **ending):
            for _ in range(self.parameters["replays"]):
                super().learn(*step, **ending)

    class Ours(alcs.PEPACS):
        class Parameters:
            replays: int = 2

    own, ours = Own("Maze4"), Ours("Maze4")
    steps = own.explore(5).steps, ours.explore(60).steps
    assert (own.census()["updates"], ours.census()["updates"]) == (2 * steps[0], 2 * (steps[1] - 999))


@pytest.mark.parametrize("version", [1, 2])
def test_rho_comes_to_the_reward_a_step_and_goes_on_with_the_rules(store, version):
    parameters = {"beta": 0.5, "epsilon": 0.01, "rho_version": version}
    options = {"preset": "pyalcs", "alternate": True, "seed": 1}
    alcs.train(store, "aacs2", "FiniteStateWorld10", name="a", parameters=parameters, **options)
    assert curve(store, "a", "rho")[-1] == store.population("a").parameters["rho"] == pytest.approx(10, rel=0.03)
    assert curve(store, "a", "exploit_steps")[-1] == 10 < curve(store, "a", "steps")[0]
    alcs.train(store, "aacs2", start="a", name="b", trials=2, seed=1)
    assert curve(store, "b", "rho")[0] == pytest.approx(10, rel=0.05)


def test_rho_passes_into_a_consensus_and_does_not_tell_seeds_apart(store):
    for seed in (1, 2):
        alcs.train(store, "aacs2", "Corridor20", name=f"a{seed}", trials=300, seed=seed)
        alcs.train(store, "aacs2", start=f"a{seed}", name=f"b{seed}", trials=5, seed=seed)
    first, second = (store.population(name).parameters["rho"] for name in ("a1", "a2"))
    assert store.population(alcs.consensus(store, "a*").name).parameters["rho"] == (first + second) / 2 != first
    assert len(alcs.plot_curves(store, "b*", "rho").axes[0].lines) == 1


def test_a_rho_that_diverges_stops_the_run_with_its_rules_kept(store, cli):
    settings = "--set", "rho_version=2", "--set", "zeta=1", "--set", "beta_rl=1", "--set", "epsilon=0.1"
    result = cli("train", "aacs2", "Maze5", *settings, "--seed", 1, "--name", "a")
    assert result.refused("diverged", "zeta")
    assert "--resume" not in result.err
    assert store.run("a").status == "failed"
    assert len(store.runs("a")[0]["populations"]) == 1
    assert not len(alcs.check(store))


def test_aacs2_finds_the_shortest_paths_by_default():
    agent = alcs.Agent("aacs2", "Maze4", seed=1)
    agent.explore(5000)
    assert agent.play_frozen(2000).steps / 2000 == pytest.approx(3.5, rel=0.04)


@pytest.mark.parametrize("environment", ["Maze4", "FrozenLake-v1"])
@pytest.mark.engine
def test_alternating_is_an_exploiting_trial_and_then_an_exploring_one(environment):
    together, apart = (alcs.Agent("aacs2", environment, seed=1) for _ in range(2))
    parts = [together.explore_exploit(trials) for trials in (7, 94)]
    single = [(apart.explore if number % 2 else apart.exploit)(1).steps for number in range(101)]
    assert sum(part.explored.steps for part in parts) == sum(single[1::2])
    assert sum(part.exploited.steps for part in parts) == sum(single[::2])
    assert alcs.to_document(together.population()) == alcs.to_document(apart.population())


def test_alternating_stops_on_its_own_curve_and_is_refused_for_a_log(store, cli):
    assert "stopped on" in cli("train", "acs2", "Maze4", "--alternate", "--until", "exploit_steps=4", "--seed", 1).err
    assert 3 < curve(store, "acs2-Maze4", "exploit_steps")[-1] <= 4
    assert cli("train", "acs2", "Maze4", "--until", "exploit_steps=4").refused("--alternate")
    with pytest.raises(InputError, match="log"):
        alcs.train(store, "acs2", {"x": [0], "action": [0], "reward": [0], "next_x": [1], "done": [1]}, alternate=True)


def test_curves_by_steps_and_by_updates(store, cli):
    for seed in (1, 2):
        alcs.train(store, "acs2er", "Maze4", name=f"r{seed}", trials=200, seed=seed, parameters={"buffer_min": 3})
    assert curve(store, "r1", "total_steps")[-1] == pytest.approx(2 * sum(curve(store, "r1", "steps")))
    both = dict.fromkeys(("r1", "r2"), "r")
    by_steps, by_updates = (mean_curves(store, both, "updates", by)["r"] for by in ("steps", "updates"))
    assert by_steps.mean == pytest.approx(3 * (by_steps.at - 2))
    assert by_updates.mean == pytest.approx(by_updates.at)
    assert by_steps.at[-1] == min(curve(store, run, "total_steps")[-1] for run in both)
    assert alcs.plot_curves(store, "r*", by="updates").axes[0].get_xlabel() == "Updates"
    assert cli("plot", "curves", "r1", "--by", "time", "-o", "c.png").refused("updates")
    with alcs.Logbook(store, "own") as run:
        run.log_metrics(1, steps=3)
    assert cli("plot", "curves", "r1", "own", "--by", "steps", "-o", "c.png").refused("total_steps", "own")
