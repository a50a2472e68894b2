"""The engine against its twins in plain Python: the same action at every step, and the same rules after it."""

from collections import Counter
from operator import attrgetter
from random import Random
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.acs2 import PlainAACS2, PlainACS2
from reference.bacs import PlainBACS
from reference.beacs import PlainBEACS
from reference.pepacs import PlainPEPACS

import alcs_db as alcs
from alcs_db.learners import transfer
from alcs_db.rules.rule_tables import HISTORY

pytestmark = [pytest.mark.core, pytest.mark.engine]

TWINS = {
    "acs2": PlainACS2,
    "acs2er": PlainACS2,
    "aacs2": PlainAACS2,
    "bacs": PlainBACS,
    "pepacs": PlainPEPACS,
    "beacs": PlainBEACS,
}
CHECKED_AT_EVERY_STEP = ["quality", "reward", "numerosity", "experience", "t_ga"]
EXPLOITING_EPSILON = 0.1


class Pair:
    """An agent and its twin, which are given the same steps."""

    def __init__(self, learner, environment, seed, parameters):
        parameters = parameters | {"guide_exploring": False}  # a guide is no part of the algorithms
        self.agent = alcs.Agent(learner, environment, seed=seed, parameters=parameters)
        self.twin = TWINS[learner](self.agent.environment.actions, seed, self.agent.parameters)

    def play_trial(self, problem, explore=True):
        agent, twin = self.agent, self.twin
        epsilon = agent.parameters["epsilon"] if explore else EXPLOITING_EPSILON
        perception = problem.start()
        action = agent.begin(tuple(perception), explore=explore, epsilon=epsilon)
        assert action == twin.begin(perception, explore, epsilon)
        while action is not None:
            perception, *outcome = problem.step(action)
            action = agent.observe(tuple(perception), *outcome)
            assert action == twin.observe(perception, *outcome)
            self.check_figures()

    def give_trial(self, problem, random):
        """Both learn from a trial of random actions, which neither chose."""
        before, over = problem.start(), False
        while not over:
            action = random.randrange(self.twin.action_count)
            after, reward, terminated, truncated = problem.step(action)
            self.agent.learn(tuple(before), action, reward, tuple(after), terminated, truncated)
            self.twin.learn(before, action, reward, after, terminated, truncated)
            self.check_figures()
            before, over = after, terminated or truncated

    def check_figures(self):
        """They are read from the engine's memory, since a whole population at every step would take too long."""
        memory = self.agent._driver.memory
        figures = memory.rules[CHECKED_AT_EVERY_STEP][transfer.living(memory)].tolist()
        assert figures == list(map(attrgetter(*CHECKED_AT_EVERY_STEP), self.twin.rules))

    def check_everything(self):
        twin, population, ancestors = self.twin, self.agent.population(), self.agent.recorded_ancestors()
        assert alcs.to_document(population)["rules"] == [rule.document() for rule in twin.rules]
        assert population.parameters.get("rho", 0) == getattr(twin, "rho", 0)
        for table, rules in ((population.rules, twin.rules), (ancestors, twin.ancestors())):
            births = [tuple(row.values()) for row in table.select(HISTORY.names).to_pylist()]
            assert births == [rule.history() for rule in rules]
        assert ancestors["condition"].to_pylist() == [rule.condition for rule in twin.ancestors()]
        aliased = {"".join(perception) for perception in self.agent.checkpoint()["aliased"]}
        assert aliased == getattr(twin, "aliased_perceptions", set())


class RandomProblem:
    """Each action sets some attributes where others have some symbols. Now and then it does what another does."""

    def __init__(self, random, attributes, actions, noise):
        self.random, self.attributes, self.noise = random, attributes, noise
        self.laws = [[(self.some_symbols(), self.some_symbols()) for _ in range(3)] for _ in range(actions)]
        self.rewards = random.choice([(0, 0, 10), (-1, -1, 5), (-3, -1)])

    def some_symbols(self):
        return {self.random.randrange(self.attributes): self.random.choice("012") for _ in range(2)}

    def start(self):
        self.perception = "".join(self.random.choices("012", k=self.attributes))
        return self.perception

    def step(self, action):
        """The next perception, the reward, and whether the trial has terminated or is truncated."""
        random, before = self.random, self.perception
        laws = random.choice(self.laws) if random.random() < self.noise else self.laws[action]
        applying = (change for condition, change in laws if any(before[at] == condition[at] for at in condition))
        change = next(applying, {})
        self.perception = "".join(change.get(attribute, symbol) for attribute, symbol in enumerate(before))
        return self.perception, random.choice(self.rewards), random.random() < 0.1, random.random() < 0.1


class Maze:
    """A maze's model, stepped with random numbers that are not the learner's."""

    def __init__(self, environment, random):
        self.model, self.max_steps, self.random = environment.model, environment.max_steps, random

    def start(self):
        self.state, self.steps = self.model.first_state(self.random.random()), 0
        return "".join(self.model.seen[self.state])

    def step(self, action):
        self.state, reward, terminated = self.model.move(self.state, action, self.random.random())
        self.steps += 1
        return "".join(self.model.seen[self.state]), reward, terminated, self.steps == self.max_steps


def outline(attributes, actions, wide):
    """With `wide`, unused symbols push those in use into several words of the engine's bit vectors."""
    unused = [f"x{number}" for number in range(62)] if wide else []
    return alcs.outline("p", {f"a{n}": [*unused, *"012"] for n in range(attributes)}, list("abcd"[:actions]))


def play_at_random(pair, problem, random, trials, kinds=("explore", "explore", "exploit", "given")):
    """Trials that explore, exploit, or are chosen by someone else."""
    for trial in range(1, trials + 1):
        kind = random.choice(kinds)
        if kind == "given":
            pair.give_trial(problem, random)
        else:
            pair.play_trial(problem, explore=kind == "explore")
        if trial % 25 == 0:
            pair.check_everything()


PARAMETERS = st.fixed_dictionaries(
    {
        "beta": st.sampled_from([0.3, 0.05, 0.6]),
        "beta_rl": st.sampled_from([0.2, 1]),
        "gamma": st.sampled_from([0.95, 0.5]),
        "epsilon": st.sampled_from([0.8, 0.3, 1]),
        "theta_i": st.sampled_from([0.1, 0.3]),
        "theta_r": st.sampled_from([0.7, 0.9]),
        "theta_exp": st.sampled_from([2, 20]),
        "theta_ga": st.sampled_from([5, 0, 25]),
        "theta_as": st.sampled_from([6, 2, 20]),
        "mu": st.sampled_from([0.3, 0.7]),
        "chi": st.sampled_from([0.8, 0.3]),
        "do_ga": st.sampled_from([True, True, False]),
        **dict.fromkeys(("consider_all", "bootstrap_truncated", "inherit_reward"), st.booleans()),
        "random_choice": st.sampled_from(["rules", "actions"]),
        "bias": st.sampled_from(["both", "action_delay", "knowledge_array", "none"]),
        "bias_chance": st.sampled_from([0.5, 0.9]),
        "initial_quality": st.sampled_from([0.5, 0.35]),
        "initial_experience": st.sampled_from([1, 0]),
        "u_max": st.sampled_from([None, 1, 2, 3]),
        "u_max_variant": st.sampled_from(["butz", "pyalcs"]),
        **dict.fromkeys(("weigh_numerosity", "random_ties", "divide_negative"), st.booleans()),
        **dict.fromkeys(("strict_subsumption", "ga_subsumption"), st.booleans()),
    }
)
LEARNERS = st.sampled_from(
    [
        ("acs2", {}),
        ("acs2er", {"replays": 3, "buffer_size": 20, "buffer_min": 5}),
        ("acs2er", {"replays": 4, "buffer_size": 3, "buffer_min": 0}),
        ("aacs2", {"zeta": 0.05, "rho_version": 1}),
        ("aacs2", {"zeta": 0.05, "rho_version": 2, "rho": 1.5}),
    ]
)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(1, 4), st.booleans(), LEARNERS, PARAMETERS)
def test_plain_python_takes_the_same_steps_and_has_the_same_rules(seed, attributes, actions, wide, kind, parameters):
    learner, own_parameters = kind
    wide = wide and learner != "aacs2"  # its own code handles no bit vector, and each width takes its own compiling
    pair, random = Pair(learner, outline(attributes, actions, wide), seed, parameters | own_parameters), Random(seed)
    problem = RandomProblem(random, attributes, actions, noise=random.choice([0, 0, 0.2]))
    play_at_random(pair, problem, random, trials=50)


# Learning is quicker with these than with the paper's parameters, so that a short run reaches every mechanism.
QUICK = {"beta": 0.2, "theta_exp": 5, "theta_ga": 30, "theta_as": 10}
REPLAYING = {"replays": 2, "buffer_min": 20, "buffer_size": 50}
RUN_TIME_SWITCHES_OFF = dict.fromkeys(("pai_detection", "double_rewards", "random_victim", "guarded_mutation"), False)

BACS_SEQUENCES = {"born by sequence", "sequence chosen", "loop penalised", "sequence went nowhere"}
DISTRIBUTIONS = {"born by merger", "probability updated", "distribution merged"}
DISTRIBUTIONS |= {"distribution copied by unexpected case", "distribution copied by GA"}
OUTCOME_LISTS = {"born by merger", "outcome counted", "outcome gained", "list kept to its perception"}
BEACS_SEQUENCES = {"born by sequence", "sequence chosen", "GA on sequences"}
BEACS_GA = {"random victim", "symbol spared for its outcomes"}


class Run(NamedTuple):
    """A run in a maze, all of which are aliased, and the mechanisms that must have acted by its end."""

    learner: str
    maze: str
    parameters: dict
    must_fire: set[str]
    slip: float = 0.25
    steps: int = 3000
    seed: int = 1


RUNS = {
    "bacs": Run("bacs", "Woods101", QUICK, BACS_SEQUENCES | {"sequence extended", "trial ended inside a sequence"}),
    "bacs as published": Run("bacs", "Woods100", {}, BACS_SEQUENCES),
    "bacs without slip": Run("bacs", "Woods100", QUICK, BACS_SEQUENCES, slip=0),
    "pepacs": Run("pepacs", "Woods101", QUICK, DISTRIBUTIONS | {"distribution copied by expected case"}),
    "pepacs as published": Run("pepacs", "Woods100", {}, DISTRIBUTIONS, steps=2000),
    "pepacs without slip": Run("pepacs", "Woods100", QUICK, {"born by merger", "probability updated"}, slip=0),
    "pepacs with replay and the GA first": Run(
        "pepacs", "Woods101", QUICK | REPLAYING | {"ga_before_alp": True}, DISTRIBUTIONS | {"replay"}, steps=600
    ),
    "beacs": Run(
        "beacs",
        "Woods101",
        QUICK | {"theta_bseq": 40},
        OUTCOME_LISTS
        | BEACS_SEQUENCES
        | BEACS_GA
        | {"second reward updated", "symbol spared in two sequences", "trial ended inside a sequence"}
        | {"PAI found", "PAI ruled out", "PAI test lacked an expert"},
    ),
    "beacs as published": Run("beacs", "Woods100", {}, OUTCOME_LISTS | BEACS_GA | {"PAI ruled out"}),
    "beacs without slip": Run("beacs", "Woods100", QUICK | {"theta_bseq": 40}, BEACS_SEQUENCES | {"PAI found"}, slip=0),
    "beacs changing its mind": Run(
        "beacs",
        "MazeF4",
        QUICK | {"theta_bseq": 20, "theta_r": 0.7, "theta_exp": 2},
        {"PAI found", "PAI forgotten", "sequence deleted with its PAI"},
        seed=2,
    ),
    "beacs within bounds": Run(
        "beacs",
        "Woods101",
        QUICK | {"theta_bseq": 40, "theta_outcomes": 3, "max_action_set": 8},
        {"long list lengthened", "list dropped for a long one", "action set limited"},
        steps=2000,
    ),
    "beacs with switches off": Run(
        "beacs", "Woods101", QUICK | RUN_TIME_SWITCHES_OFF, OUTCOME_LISTS | BEACS_SEQUENCES, steps=1500
    ),
    "beacs with replay": Run(
        "beacs", "Woods101", QUICK | REPLAYING | {"theta_bseq": 40}, BEACS_SEQUENCES | {"replay"}, steps=1000
    ),
}


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_a_twin_follows_the_engine_through_a_maze(run):
    environment = alcs.environment(run.maze, slip=run.slip, max_steps=30)
    pair, maze = Pair(run.learner, environment, run.seed, run.parameters), Maze(environment, Random(run.seed))
    while pair.twin.time < run.steps:
        pair.play_trial(maze, explore=pair.twin.trials % 5 != 4)
        if pair.twin.trials % 50 == 0:
            pair.check_everything()
    pair.check_everything()
    assert not run.must_fire - pair.twin.fired.keys()


@pytest.mark.parametrize("wide", [False, True], ids=["one word", "several words"])
@pytest.mark.parametrize(
    ("learner", "own_parameters", "must_fire"),
    [
        ("bacs", {"max_sequence": 4}, BACS_SEQUENCES),
        ("pepacs", {"beta_pep": 0.2}, DISTRIBUTIONS - {"distribution merged"}),
        ("beacs", {"max_sequence": 4, "theta_bseq": 5}, {"outcome counted", "born by sequence", "PAI forgotten"}),
    ],
    ids=["bacs", "pepacs", "beacs"],
)
def test_a_twin_follows_the_engine_through_noise_and_negative_rewards(learner, own_parameters, must_fire, wide):
    """Given steps are left out with several words, where they would take one more compiling."""
    kinds = ["explore", "explore", "explore", "exploit" if wide else "given"]
    parameters = {"beta": 0.3, "theta_r": 0.7, "theta_exp": 2, "theta_ga": 10, "theta_as": 8} | own_parameters
    fired = Counter()
    for seed, consider_all in enumerate([False, True, False, True]):
        random = Random(seed)
        pair = Pair(learner, outline(2, 2, wide), seed, parameters | {"consider_all": consider_all})
        play_at_random(pair, RandomProblem(random, 2, 2, noise=0.4), random, trials=100, kinds=kinds)
        fired += pair.twin.fired
    assert not must_fire - fired.keys()
