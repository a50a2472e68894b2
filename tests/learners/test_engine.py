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
from reference import plain
from samples import ROOT, population, random_rules, rules_of

import alcs_db as alcs
from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.learners.engine.acs.effects import includes
from alcs_db.learners.engine.compiler.entries import entry
from alcs_db.learners.engine.paired import genes
from alcs_db.rules.parameters import BEACS_SWITCHES

pytestmark = [pytest.mark.core, pytest.mark.engine]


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
