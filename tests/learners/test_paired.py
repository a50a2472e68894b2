from collections import Counter
from itertools import product
from statistics import mean

import gymnasium
import numpy as np
import pytest
from reference import plain
from samples import population, rules_of

import alcs_db as alcs
import alcs_db.gym
from alcs_db import Genotype
from alcs_db.analysis.rules.choices import greedy_choices
from alcs_db.errors import InputError


def test_the_table_for_two_genes():
    table = {0: ["00"], 0.25: ["0?", "?0"], 0.5: ["01", "10", "??"], 0.75: ["1?", "?1"], 1: ["11"]}
    assert all(Genotype(text).phenotype == (share,) for share, texts in table.items() for text in texts)


@pytest.mark.parametrize("n", range(1, 9))
def test_n_genes_give_2n_plus_1_phenotypes(n):
    found = {Genotype("".join(genes)).phenotype for genes in product("01?", repeat=n)}
    assert len(found) == 2 * n + 1
    assert sorted(found) == alcs.phenotypes(n)


def test_the_three_resolutions():
    random = np.random.default_rng(1)
    assert mean(Genotype("1?").choose(random) for _ in range(2000)) == pytest.approx(0.75, abs=0.03)
    assert [Genotype(text).probabilities(2, "majority")[1] for text in ("0?", "??", "1?")] == [0, 0.5, 1]
    assert Genotype("01 1?").blend([-1, 0], [1, 8]).tolist() == [0, 6]


def test_more_than_two_actions():
    assert Genotype("1? 0?").probabilities(4).tolist() == [3 / 16, 1 / 16, 9 / 16, 3 / 16]
    assert Genotype("1? 0?").probabilities(3) == pytest.approx([3 / 13, 1 / 13, 9 / 13])
    assert Genotype("11 11").probabilities(3) == pytest.approx([1 / 3] * 3)
    with pytest.raises(InputError):
        Genotype("1? 0")


def test_mutation_moves_one_vote_and_crossover_keeps_the_genes():
    random = np.random.default_rng(1)
    assert Genotype("01 10").mutated(1, random).text == "?? ??"
    assert {Genotype("?").mutated(1, random).text for _ in range(30)} == {"0", "1"}
    assert Genotype("01?").mutated(0, random).text == "01?"
    for _ in range(20):
        a, b = Genotype("000 000").crossed(Genotype("111 111"), random)
        assert "1" in a.text
        assert [sorted(pair) for pair in zip(a.text.replace(" ", ""), b.text.replace(" ", ""), strict=True)] == [
            ["0", "1"]
        ] * 6


@pytest.mark.parametrize("resolution", ["random", "majority"])
@pytest.mark.parametrize("actions", [2, 3, 8])
def test_sql_gives_the_same_probabilities(store, actions, resolution):
    random = np.random.default_rng(actions)
    genotypes = [Genotype.random(2, random, (actions - 1).bit_length()) for _ in range(60)]
    rules = [{"condition": ["#"], "genotype": genotype.text} for genotype in genotypes]
    alcs.save(store, "votes", population(rules, action_count=actions, parameters={"resolution": resolution}))
    for genotype, row in zip(genotypes, store.sql("FROM rules ORDER BY rule_no"), strict=True):
        assert row["phenotype"] == list(genotype.phenotype)
        assert row["action_probabilities"] == pytest.approx(genotype.probabilities(actions, resolution))
    assert store.sql("SELECT phenotype('b101 b111') AS p")["p"] == [list(Genotype("b101 b111").phenotype)]


@pytest.mark.parametrize("genotype", ["0?", "??", "1?"])
@pytest.mark.engine
def test_the_corridor_follows_its_closed_form(genotype):
    [p] = Genotype(genotype).phenotype
    rules = population([{"condition": ["#"], "genotype": genotype}])
    played = alcs.Agent("paired", alcs.environment("ShortCorridor", max_steps=10**6), population=rules).exploit(50_000)
    assert played.steps / played.trials == pytest.approx((4 - 2 * p) / (p * (1 - p)), rel=0.02)


@pytest.mark.parametrize(("name", "optimum"), [("ShortCorridor", 11.66), ("Woods100", 3.33)])
@pytest.mark.slow
def test_default_settings_find_the_best_stochastic_policy(store, name, optimum):
    names = [alcs.train(store, "paired", name, seed=seed).name for seed in (201, 202, 203)]
    assert alcs.evaluate(store, names)["steps"] == pytest.approx([optimum] * 3, rel=0.1)


def test_without_aliasing_choices_become_deterministic(store):
    alcs.train(store, "paired", "MazeF3", name="run", seed=1)
    grid = alcs.environment("MazeF3").dynamics.grid
    distances = plain.distances(grid)
    choices = greedy_choices(store.population("run"), [plain.seen_from(grid, *cell) for cell in distances])
    assert all(len(choice.chances) == 1 for choice in choices)
    assert alcs.evaluate(store, "run")[0]["steps"] == pytest.approx(mean(distances.values()), rel=0.1)
    assert any("#" in rule["condition"] for rule in rules_of(store.population("run")))


@pytest.mark.engine
def test_general_rules_act_where_the_learner_has_never_been():
    agent = alcs.Agent(
        "paired",
        alcs.outline("bit", {"answer": [0, 1], "noise": range(5)}, ["no", "yes"]),
        seed=1,
        parameters={"ga_rate": 0.02},
    )
    for trial in range(60_000):
        seen = (trial % 2, trial // 2 % 4)
        agent.observe(seen, agent.begin(seen) == seen[0], True)
    assert [agent.begin((answer, 4), explore=False) for answer in (0, 1) for _ in range(10)] == [0] * 10 + [1] * 10


@pytest.mark.engine
@pytest.mark.parametrize(
    ("resolution", "epsilon", "share"), [("random", 0, 0.75), ("majority", 0, 1), ("majority", 0.8, 0.6)]
)
def test_the_engine_resolves_votes_as_it_is_told_and_explores_by_epsilon(resolution, epsilon, share):
    rules = population([{"condition": ["0"], "genotype": "1?"}], action_count=2)
    room = alcs.outline("room", {"x": [0]}, ["left", "right"])
    agent = alcs.Agent("paired", room, population=rules, parameters={"resolution": resolution})
    actions = [agent.begin([0], explore=False, epsilon=epsilon) for _ in range(2000)]
    assert mean(actions) == pytest.approx(share, abs=0.04)


def test_compacting_merges_and_says_so(trained, cli):
    result = cli("compact", "paired", "--label", "again")
    assert "same condition and phenotype are merged" in result.err
    before, after = (trained.population(reference) for reference in ("paired", "paired:merge"))
    keys = {(tuple(rule["condition"]), Genotype(rule["genotype"]).phenotype) for rule in rules_of(before)}
    assert len(after) == len(keys) < len(before) == after.column("numerosity").sum()
    everywhere = list(product("019", repeat=8))[::7] + alcs.environment("Woods100").model.seen
    assert greedy_choices(after, everywhere) == greedy_choices(before, everywhere)


def test_commands_show_probabilities(trained, cli):
    rows = cli("predict", "paired", "1,2", "--format", "json").rows
    chances = {row["name"]: row["probability"] for row in rows}
    assert sum(chances.values()) == pytest.approx(1)
    assert min(chances["east"], chances["west"]) > 0.3
    assert "%)" in cli("show", "paired").out
    assert "%)" in cli("show", "paired", "--words").out
    alcs.train(trained, "paired", "Woods100", name="symbol", trials=20_000, parameters={"encoding": "symbol"})
    assert "%)" in cli("compare", "paired", "symbol", "--part", "policy").out
    assert cli("plan", "paired", "1,1", "exit").refused("no effects")


def test_beacs_learns_outcome_frequencies_that_are_the_vote_shares(store):
    lake = gymnasium.make("FrozenLake-v1", desc=["FFF", "FSF", "FFG"], is_slippery=False)
    wrapped = alcs.gym.PhenotypeActions(lake, genes=1)
    alcs.train(store, "beacs", wrapped, name="votes", trials=6000, seed=1, parameters={"max_sequence": 1})
    alcs.compact(store, "votes")
    learned = Counter(
        {
            (row["action"], row["next"]): row["probability"]
            for row in alcs.predict(store.population("votes:cracs"), "4").outcomes
        }
    )
    for action, (high, low) in enumerate(wrapped.phenotypes):
        left, down, right, up = (1 - high) * (1 - low), (1 - high) * low, high * (1 - low), high * low
        assert [learned[action, cell] for cell in "3751"] == pytest.approx([left, down, right, up], abs=0.06)


@pytest.mark.usefixtures("brief_play")
def test_blend_drives_a_continuous_action(cli):
    wrapped = alcs.gym.PhenotypeActions(gymnasium.make("Pendulum-v1"), genes=2)
    assert [wrapped.action(n).item() for n in range(5)] == [-2, -1, 0, 1, 2]
    [row] = cli("train", "acs2", "Pendulum-v1", "--bins", 3, "--phenotypes", 2, "--trials", 5, "--format", "json").rows
    assert "vote 75%" in cli("show", row["population"], "--limit", 0).out
