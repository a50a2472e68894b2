from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest
from reference import plain
from samples import SHAPES, population, random_rules, rule, rules_of
from scipy import stats

import alcs_db as alcs
from alcs_db.analysis.runs.statistics import holm
from alcs_db.errors import InputError
from alcs_db.rules.subsets import subset_pairs


def without_lone_distributions(rules):
    """A comparison takes a distribution of one symbol for that symbol."""
    for effect in (effect for one in rules for effect in one["effects"]):
        effect["symbols"] = [next(iter(c)) if isinstance(c, dict) and len(c) == 1 else c for c in effect["symbols"]]
    return list({plain.shape(one): one for one in rules}.values())


@pytest.mark.parametrize(
    "shapes", [*zip(SHAPES, SHAPES, strict=True), ("plain", "distributions"), ("lists", "distributions")], ids=str
)
def test_compared_rules_agree_with_plain_python(store, shapes):
    a = without_lone_distributions(random_rules(Random(3), shapes[0], 160, 4)[:80])
    b = without_lone_distributions(random_rules(Random(3), shapes[1], 160, 4)[80:])
    alcs.save(store, "a", population(a))
    alcs.save(store, "b", population(b))
    found = alcs.compare(store, "a", "b").rules.to_dicts()
    for own, other, side, far in ((a, b, "A", "B"), (b, a, "B", "A")):
        for number, one in enumerate(own):
            shared = any(plain.shape(one) == plain.shape(theirs) for theirs in other)
            general = any(plain.generalises(theirs, one) for theirs in other)
            relation = "in both" if shared else f"in {side}, generalised in {far}" if general else f"only in {side}"
            assert any(row["relation"] == relation and row[f"rule_{side.lower()}"] == number for row in found)
    assert len(found) == len(a) + len(b) - sum(row["relation"] == "in both" for row in found)
    assert len({row["relation"] for row in found}) >= 4


def test_checkpoints_compare_in_knowledge_and_policy(store):
    alcs.train(store, "acs2", "Maze4", name="run", trials=140, seed=1, checkpoint_every=70)
    found = alcs.compare(store, "run:trial-70", "run")
    early, late = (rules_of(store.population(reference)) for reference in ("run:trial-70", "run"))
    transitions = plain.maze_transitions(alcs.environment("Maze4").dynamics.grid)
    assert found.parameters.to_dicts() == [{"parameter": "trials", "a": "70", "b": "140"}]
    gained = {
        (tuple(row["perception"]), row["action"], tuple(row["next"]))
        for row in found.transitions
        if row["known_by"] == "B"
    }
    assert gained == plain.known(late, transitions) - plain.known(early, transitions) != set()
    header = {"learner": "acs2", "parameters": {"consider_all": False}}
    differing = {
        "".join(seen)
        for seen, _, _ in transitions
        if plain.greedy(header | {"rules": early}, seen)["actions"]
        != plain.greedy(header | {"rules": late}, seen)["actions"]
    }
    assert set(found.policy["perception"]) == differing != set()


def test_groups_get_intervals_and_welchs_test(trained, cli):
    rows = {row["metric"]: row for row in cli("compare", "tag=plain", "tag=slippery", "--format", "json").rows}
    a, b = ([len(trained.population(name)) for name in trained.group(group)] for group in ("acs2-*", "tag=slippery"))
    assert rows["rules"]["p"] == pytest.approx(stats.ttest_ind(a, b, equal_var=False).pvalue)
    assert (rows["rules"]["low_a"], rows["rules"]["high_a"]) == pytest.approx(
        stats.ttest_1samp(a, 0).confidence_interval()
    )
    assert holm([0.01, None, 0.04, 0.03]) == pytest.approx([0.03, None, 0.06, 0.06])


@pytest.mark.parametrize(("share", "runs"), [(1, 3), (0.6, 2), (0.1, 1)])
def test_consensus_holds_the_rules_that_enough_runs_have(trained, share, runs):
    counts = Counter(
        shape for n in (1, 2, 3) for shape in set(map(plain.shape, rules_of(trained.population(f"acs2-{n}"))))
    )
    run = alcs.consensus(trained, ["acs2-*", "acs2-1:cracs"], min_share=share)
    agreed = rules_of(trained.population(run.name))
    assert Counter(map(plain.shape, agreed)) == Counter(shape for shape, count in counts.items() if count >= runs)
    assert alcs.evaluate(trained, run.name)[0]["knowledge"] > 0
    assert alcs.train(trained, "acs2", start=run.name, trials=5).status == "finished"


def test_what_cannot_be_set_side_by_side_is_refused(trained):
    alcs.save(trained, "narrow", population([rule("0", 0, "1")]))
    with pytest.raises(InputError, match="attributes"):
        alcs.compare(trained, "narrow", "beacs")
    with pytest.raises(InputError, match="different environments"):
        alcs.consensus(trained, ["acs2-1", "bacs"], min_share=0.5)
    assert alcs.compare(trained, "acs2-1", "bacs").perceptions is None


def test_a_rule_in_words(store):
    one = rule("##9#####", 2, "##0#####", "########")
    one["effects"][0]["count"], one["effects"][1]["count"] = 77, 13
    alcs.save(store, "one", population([one]), environment="Woods101")
    [sentence] = alcs.list_rules(store.population("one"), words=True)["rule"]
    assert sentence == "exit to the east; go east; then path to the east (86%) or no change (14%)"


def test_why(store, cli):
    rules = [rule(["10", "#"], 0, "1#", quality=0.95), rule(["10", "333"], 0, "1#"), rule("0#", [0, 1], "1#")]
    alcs.save(store, "run", population(rules))
    assert cli("why", "run", 1).refused("Compact it first")
    alcs.compact(store)
    removed, kept, filtered = (alcs.why(store, "run", number) for number in (1, 0, 2))
    assert "rule 0 matches wherever it does" in removed.summary
    assert [(row["role"], row["rule_no"]) for row in removed.rules] == [("removed", 1), ("subsumer", 0)]
    assert [(row["role"], row["rule_no"]) for row in kept.rules] == [("kept", 0), ("absorbed", 1)]
    assert "too little experience" in filtered.summary
    assert cli("why", "run:cracs", 9).refused("no rule 9")


def test_predict_multiplies_out_distributions():
    uncertain = {
        "condition": ["0", "0"],
        "actions": [1],
        "effects": [{"symbols": [{"1": 0.25, "2": 0.75}, {"0": 0.4, "1": 0.6}]}],
    }
    found = alcs.predict(
        population([uncertain | {"reward": 9, "quality": 0.95}, rule("0#", 0, "1#"), rule("1#", 0, "0#")]), "00"
    )
    assert found.rules["rule_no"] == [0, 1]
    assert (found.choice.rule, found.choice.chances) == (0, {1: 1})
    chances = {(row["action"], row["next"]): row["probability"] for row in found.outcomes}
    product = {(1, "10"): 0.1, (1, "11"): 0.15, (1, "20"): 0.3, (1, "21"): 0.45}
    by_quality = {outcome: 0.95 * chance for outcome, chance in product.items()}
    assert chances == pytest.approx({(0, "10"): 0.5, (0, None): 0.5, (1, None): 0.05, **by_quality})


def test_predicted_probabilities_approach_the_mazes_own(trained):
    outcomes = alcs.predict(trained.population("beacs"), "2,3").outcomes
    assert outcomes[0]["name"] == "south"
    assert outcomes[0]["probability"] == pytest.approx(0.75 + 0.25 / 8, abs=0.15)


@pytest.mark.parametrize(
    ("perception", "words"),
    [("0101", "8 symbols"), ("0,0", "not an open cell"), ("0101010#", "wildcard"), ("01010107", "never '7'")],
)
def test_a_bad_perception_is_refused(trained, cli, perception, words):
    assert cli("predict", "beacs", perception).refused(words)


def test_plans_through_a_fully_learned_maze_are_shortest_paths(trained):
    rules = trained.population("acs2-1")
    for (y, x), distance in plain.distances(alcs.environment("Maze4").dynamics.grid).items():
        assert len(alcs.plan(rules, f"{y},{x}", "exit")) == distance


def test_a_dead_end_that_looks_like_the_exit_is_not_the_exit(trained):
    assert alcs.plan(trained.population("beacs"), "3,1", "exit")["name"][-1] == "south"


def test_a_plan_prefers_the_probable_way_to_the_short_one(store, cli):
    sure = [rule("a", 0, "b", quality=1), rule("b", 0, "c", quality=1)]
    alcs.save(store, "run", population([rule("a", 1, "c", quality=0.5), *sure]))
    assert [row["next"] for row in cli("plan", "run", "a", "c", "--format", "json").rows] == ["b", "c"]
    assert cli("plan", "run", "c", "a").refused("no plan")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["curves", "tag=plain", "beacs"], "acs2 (n = 3)"),
        (["policy", "beacs"], "beacs:cracs"),
        (["policy", "paired:merge"], "%"),
        (["removals", "bacs", "beacs:cracs"], "subsumed"),
    ],
)
def test_plots(trained, cli, arguments, words):
    for name, start in (("a.png", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.svg", b"<?xml")):
        assert cli("plot", *arguments, "-o", name).code == 0
        assert Path(name).read_bytes().startswith(start)
    assert words in Path("a.svg").read_text()
    assert cli("plot", *arguments, "-o", "a.doc").refused(".png")


def test_a_group_that_pools_settings_is_pointed_out(trained, cli):
    told = cli("compare", "tag=slippery", "tag=plain").err
    assert "A pools 3 settings" in told
    assert "B pools" not in told
    assert "same environments" in told


def test_curves_get_a_row_for_each_environment_and_stay_in_range(trained):
    figure = alcs.plot_curves(trained, ["tag=slippery", "tag=plain"], "knowledge")
    assert [(axes.get_title(), len(axes.lines)) for axes in figure.axes] == [
        ("Maze4 slip=0.0", 1),
        ("Woods101 slip=0.25", 3),
    ]
    assert figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].max() == 100


def test_a_reason_has_one_colour_in_every_figure(trained):
    alcs.compact(trained, "bacs", method="cover")
    alone, together = (
        {bars.get_label(): bars[0].get_facecolor() for bars in alcs.plot_removals(trained, name).axes[0].containers}
        for name in ("bacs:cracs", "bacs")
    )
    assert alone.items() < together.items()


@pytest.mark.parametrize(
    ("inners", "outers", "words"), [(0, 5, 1), (5, 0, 1), (64, 1, 1), (700, 600, 1), (300, 900, 3)]
)
def test_subset_pairs_are_those_that_trying_each_pair_finds(inners, outers, words):
    random = np.random.default_rng(inners)

    def vectors(count, share):
        bits = random.random((count, 64 * words)) < share
        return np.packbits(bits, axis=1).view(np.uint64), random.integers(4, size=count) ** 2

    (inner, inner_family), (outer, outer_family) = vectors(inners, 0.03 / words), vectors(outers, 0.5)
    pieces = subset_pairs(inner, inner_family, outer, outer_family)
    found = sorted(pair for piece in pieces for pair in zip(*piece, strict=True))
    expected = ~(inner[:, None] & ~outer[None]).any(axis=2) & (inner_family[:, None] == outer_family[None])
    assert found == list(zip(*np.nonzero(expected), strict=True))
    assert found or not inners * outers


def test_a_consensus_that_cannot_be_had_is_refused(store):
    for name, condition in (("a", "0"), ("b", "1"), ("wide", "00")):
        alcs.save(store, name, population([rule(condition, 0, "2" * len(condition))]))
    for runs, share, words in (
        (["a"], 1, "at least two runs"),
        (["a", "wide"], 1, "differ in their attributes"),
        (["a", "b"], 1, "No rule is in 2 of these 2"),
        (["a", "b"], 0, "above 0"),
    ):
        with pytest.raises(InputError, match=words):
            alcs.consensus(store, runs, min_share=share)
    assert "Neither has an environment" in alcs.compare(store, "a", "b").not_compared


def test_rules_outside_a_maze_are_drawn_as_bars_of_their_chances(store):
    alcs.save(store, "left", population([rule("#", 0, "1", reward=1)]), environment="Corridor20")
    first, second = alcs.plot_policy(store, "left").axes[0].containers
    assert ({bar.get_width() for bar in first}, {bar.get_width() for bar in second}) == ({1}, {0})
