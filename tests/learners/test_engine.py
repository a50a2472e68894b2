"""The engine against independent answers, and against the SQL and NumPy that repeat some of its logic."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from itertools import product
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import plain
from reference.acs2 import PlainACS2
from samples import ROOT, population, random_rules, rules_of

import alcs_db as alcs
from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.learners import transfer
from alcs_db.learners.engine.acs.effects import includes
from alcs_db.learners.engine.compiler.entries import entry
from alcs_db.learners.engine.paired import genes
from alcs_db.rules.parameters import BEACS_SWITCHES
from alcs_db.rules.rule_tables import HISTORY

pytestmark = [pytest.mark.core, pytest.mark.engine]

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


class RandomProblem:
    """Each action sets some attributes where others have some symbols. Now and then it does what another does."""

    def __init__(self, random, attributes, actions):
        self.random, self.attributes, self.noise = random, attributes, random.choice([0, 0, 0.2])
        self.laws = [[(self.some(), self.some()) for _ in range(3)] for _ in range(actions)]
        self.pay = random.choice([(0, 0, 10), (-1, -1, 5), (-3, -1)])

    def some(self):
        return {self.random.randrange(self.attributes): self.random.choice("012") for _ in range(2)}

    def start(self):
        return tuple(self.random.choices("012", k=self.attributes))

    def step(self, seen, action):
        laws = self.random.choice(self.laws) if self.random.random() < self.noise else self.laws[action]
        change = next((then for given, then in laws if any(seen[at] == given[at] for at in given)), {})
        after = tuple(change.get(at, symbol) for at, symbol in enumerate(seen))
        return after, self.random.choice(self.pay), self.random.random() < 0.1, self.random.random() < 0.1


def figures(agent):
    memory = agent._driver.memory
    return memory.rules[transfer.living(memory)][["quality", "reward", "numerosity", "experience", "t_ga"]].tolist()


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(1, 4), st.booleans(), LEARNERS, PARAMETERS)
def test_plain_python_takes_the_same_steps_and_has_the_same_rules(seed, attributes, actions, wide, kind, parameters):
    learner, parameters = kind[0], parameters | kind[1]
    unused = [f"x{n}" for n in range(62 * wide)]  # so that the symbols in use lie in several words
    place = alcs.outline("p", {f"a{n}": [*unused, *"012"] for n in range(attributes)}, list("abcd"[:actions]))
    ours, theirs = alcs.Agent(learner, place, seed=seed, parameters=parameters), PlainACS2(actions, seed, parameters)
    problem = RandomProblem(random := Random(seed), attributes, actions)
    for trial in range(50):
        way, seen, over = random.choice(["explore", "explore", "exploit", "given"]), problem.start(), False
        theirs.trial = ours.trials + 1
        epsilon = 0.1 if way == "exploit" else parameters["epsilon"]
        action = None if way == "given" else ours.begin(seen, explore=way == "explore", epsilon=epsilon)
        while not over:
            if way == "given":
                action = random.randrange(actions)
                theirs.greedy = theirs.is_greedy(seen, action)
            else:
                assert action == theirs.choose(seen, epsilon)
            after, reward, *ending = problem.step(seen, action)
            theirs.learn(seen, action, reward, after, *ending, exploring=way != "exploit")
            action = (
                ours.learn(seen, action, reward, after, *ending)
                if way == "given"
                else ours.observe(after, reward, *ending)
            )
            assert figures(ours) == [(r.quality, r.reward, r.numerosity, r.experience, r.t_ga) for r in theirs.rules]
            seen, over = after, any(ending)
        if trial % 25 == 24:
            assert alcs.to_document(ours.population())["rules"] == [rule.document() for rule in theirs.rules]
            assert ours.population().parameters.get("rho", 0) == theirs.rho
            for table, rules in (
                (ours.population().rules, theirs.rules),
                (ours.recorded_ancestors(), theirs.ancestors()),
            ):
                births = [tuple(row.values()) for row in table.select(HISTORY.names).to_pylist()]
                assert births == [rule.history() for rule in rules]
            assert ours.recorded_ancestors()["condition"].to_pylist() == [
                "".join(r.condition) for r in theirs.ancestors()
            ]


def test_beacs_with_every_switch_off_is_acs2():
    place = alcs.environment("Woods101", slip=0.25)

    def rules(learner, *off):
        agent = alcs.Agent(learner, place, seed=1, parameters=dict.fromkeys(off, False))
        agent.explore(300)
        return agent.population().tables

    assert rules("beacs", *BEACS_SWITCHES) == rules("acs2")
    assert all(rules("beacs", switch) != rules("beacs") for switch in BEACS_SWITCHES)


@pytest.mark.parametrize(
    ("learner", "shape", "parameters"),
    [
        ("acs2", "plain", {"consider_all": True}),
        ("aacs2", "plain", {"weigh_numerosity": True}),
        ("acs2er", "plain", {"weigh_numerosity": True, "divide_negative": False}),
        ("beacs", "lists", {"divide_negative": False}),
        ("bacs", "sequences", {}),
        ("pepacs", "distributions", {}),
        ("beacs", "lists", {}),
        ("beacs", "lists", {"max_sequence": 2, "consider_all": True}),
        ("beacs", "lists", {"double_rewards": False}),
        ("someone's", "lists", {"double_rewards": True}),
        ("someone's", "lists", {"double_rewards": False}),
        ("someone's", "sequences", {}),
    ],
    ids=str,
)
def test_fitness_and_the_greedy_choice_are_the_same_in_the_engine_numpy_sql_and_plain_python(
    store, learner, shape, parameters
):
    random, parameters = Random(shape), {"consider_all": False, "max_sequence": 3} | parameters
    rules = [
        rule
        | {"reward": random.uniform(-50, 50), "reward_b": random.uniform(-50, 50) * (shape == "lists")}
        | {"numerosity": random.randint(1, 9)}
        for rule in random_rules(random, shape, 60, 3)
    ]
    alcs.save(store, "run", stored := population(rules, learner=learner, parameters=parameters))
    document = {"learner": learner, "parameters": parameters, "rules": rules_of(stored)}
    expected = [plain.fitness(rule, document) for rule in rules]
    assert stored.kind.fitness() == pytest.approx(expected, rel=1e-12)
    assert store.sql("FROM rules ORDER BY rule_no")["fitness"] == pytest.approx(expected, rel=1e-12)

    place = alcs.outline("p", dict.fromkeys("abc", "012"), ["x", "y"])
    agent, perceptions = alcs.Agent(stored.acting_learner(), place, population=stored), list(product("012", repeat=3))
    chosen = 0
    for seen, by_numpy in zip(perceptions, greedy_choices(stored, perceptions), strict=True):
        matching = [value for rule, value in zip(rules, expected, strict=True) if plain.covers(rule["condition"], seen)]
        assert [rule.fitness for rule in agent.match_set(seen)] == pytest.approx(matching, rel=1e-12)
        best = plain.greedy(document, seen)
        assert by_numpy.rule == (best and best["rule_no"])
        if best:
            actions = [agent.begin(seen, explore=False), *(agent.observe(seen, 0, False) for _ in best["actions"][1:])]
            assert actions == best["actions"]
            chosen += 1
    assert chosen > 10


@entry
def engine_includes(m, general: int, specific: int) -> bool:
    return includes(m, general, specific)


@pytest.mark.parametrize("shape", ["plain", "distributions", "lists"])
def test_effect_inclusion_is_the_same_in_the_engine_cracs_compare_and_plain_python(store, shape):
    effects = [rule["effects"] for rule in random_rules(Random(2), shape, 16, 3)]
    pairs = [  # each with an action of its own, and such that only its effects decide
        [
            {"condition": list(condition), "actions": [action], "effects": effect, "quality": 0.95}
            for condition, effect in zip(("###", "0##"), pair, strict=True)
        ]
        for action, pair in enumerate(product(effects, repeat=2))
    ]
    expected = [action for action, pair in enumerate(pairs) if plain.effect_includes(*pair)]
    assert len(effects) < len(expected) < len(pairs) - len(effects)

    both = population([rule for pair in pairs for rule in pair])
    place = alcs.outline("p", dict.fromkeys("abc", "012"), list(map(str, range(len(pairs)))))
    memory = alcs.Agent(both.acting_learner(), place, population=both)._driver.memory
    assert [action for action in range(len(pairs)) if engine_includes(memory, 2 * action, 2 * action + 1)] == expected

    for name, rules in (
        ("both", both),
        *((name, population([p[side] for p in pairs])) for side, name in enumerate("gs")),
    ):
        alcs.save(store, name, rules)
    alcs.compact(store, "both")
    assert store.sql("SELECT actions::INTEGER AS action FROM removals ORDER BY 1")["action"] == expected
    compared = alcs.compare(store, "s", "g").rules
    assert [int(row["actions"]) for row in compared if row["relation"] == "in A, generalised in B"] == expected


@entry
def engine_varies(m, crossing: bool) -> None:
    genes.copy_genes(m, 2, 0)
    genes.copy_genes(m, 3, 1)
    if crossing:
        genes.swap_genes(m, 2, 3)
    else:
        genes.mutate_genes(m, 2)


@pytest.mark.parametrize("crossing", [False, True])
@pytest.mark.parametrize("parents", [("0?1", "1?0"), ("b010", "b101")], ids=str)
def test_the_learner_varies_genes_as_genotype_does(parents, crossing):
    first, second = map(alcs.Genotype, parents)
    parameters = {"genes": 3, "mutations": 1.5, "encoding": "binary" if first.binary else "paired"}
    rules = population([{"condition": ["#"], "genotype": text} for text in parents])
    memory = alcs.Agent("paired", "ShortCorridor", parameters=parameters, population=rules)._driver.memory
    random, ours, public = np.random.default_rng(1), Counter(), Counter()
    for _ in range(3000):
        engine_varies(memory, crossing)
        ours["".join("0?1"[gene] for gene in memory.genes[2, 0])] += 1 / 3000
        public[(first.crossed(second, random)[0] if crossing else first.mutated(0.5, random)).text.lstrip("b")] += (
            1 / 3000
        )
    assert len(public) > 3
    assert ours == pytest.approx(public, abs=0.035)


_DIGESTS = """
import json, alcs_db as alcs
from alcs_db.store.records import Snapshot, content_hash

class Twice(alcs.BEACS):
    def learn(self, *step, **ending):
        super().learn(*step, **ending)
        super().learn(*step, **ending)

def digests():
    quick = {"beta": 0.3, "theta_exp": 2, "theta_ga": 20, "theta_as": 8}
    maze = alcs.environment("Woods100", slip=0.25, max_steps=20)
    cases = [(learner, maze, quick, 25) for learner in ("acs2", "bacs", "pepacs", Twice)]
    cases += [("beacs", maze, quick | {"theta_bseq": 5}, 120), ("acs2", "Multiplexer37", quick, 60)]
    cases += [("paired", maze, {"ga_rate": 0.2, "theta_exp": 3, "encoding": e}, 150) for e in ("paired", "binary")]
    cases += [(name, maze, quick | {"replays": 2, "buffer_min": 9}, 12) for name in ("acs2er", "beacs")]
    cases += [("aacs2", "Grid5", quick | {"u_max": 1, "u_max_variant": "pyalcs", "rho_version": 2}, 5)]
    for learner, place, parameters, trials in cases:
        agent = alcs.Agent(learner, place, seed=1, parameters=parameters)
        agent.explore(trials)
        again = alcs.Agent(learner, place, population=agent.population())
        yield [content_hash(Snapshot(agent.population())), again.exploit(3).steps, sorted(agent.population().needs())]
"""


@pytest.mark.slow
def test_without_compiling_the_rules_are_the_same():
    script = f"{_DIGESTS}\nprint(json.dumps(list(digests())))\nimport sys\nassert 'llvmlite' not in sys.modules"
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    interpreted = subprocess.check_output(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", script], env=environment
    )
    exec(_DIGESTS, names := {"__name__": "notebook"})
    compiled = list(names["digests"]())
    assert json.loads(interpreted) == compiled
    assert {"action sequences", "outcome lists"} <= set(compiled[4][2])


@entry
def past_the_end(m) -> int:
    return m.free[len(m.free)]


@pytest.mark.skipif(not os.environ.get("NUMBA_BOUNDSCHECK"), reason="NUMBA_BOUNDSCHECK is not set")
def test_bounds_checks_do_check():
    with pytest.raises(IndexError):
        past_the_end(alcs.Agent("acs2", "Maze4")._driver.memory)


def test_each_function_that_the_manual_maps_a_procedure_to_exists():
    text = (ROOT / "docs" / "algorithms.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| [^|]+ \| \[`[\w/.]+`\]\(([\w/.]+\.py)\) \| (.+) \|$", text, re.MULTILINE)
    assert len(rows) > 20
    for path, names in rows:
        for name in re.findall(r"`(\w+)`", names):
            assert f"def {name}(" in (ROOT / "docs" / path).read_text(), name
