"""Making a policy, and asking about it."""

from collections import deque
from itertools import product
from pathlib import Path
from random import Random

import gymnasium
import numpy as np
import pytest
import walks  # noqa: F401
from samples import interrupt_at, policy

import alcs_db as alcs
from alcs_db.analysis.runs.evaluation import recorded_transitions
from alcs_db.environments.model import Model
from alcs_db.errors import ConflictError, InputError
from alcs_db.inference.record import Record
from alcs_db.plots.drawing import styled
from alcs_db.plots.policy_map import policy_map
from alcs_db.policies.conditions import Conditions
from alcs_db.policies.learning import OpenActions, from_record
from alcs_db.policies.model import LearnedModel, Outcomes
from alcs_db.policies.scoring import Scorer
from alcs_db.policies.search import Search
from alcs_db.rules.decision_list import Act, DecisionList
from benchmarks.exact import blackjack, expected
from benchmarks.key_door import KeyDoor

EVERY_MOVE = OpenActions(tuple(range(8)), lambda _: tuple(range(8)))


def acts_of(store, reference):
    rules = DecisionList.of(store.population(reference))
    return lambda perception: rules.matching(perception)[0].act


def shortest_ways(grid):
    """The mean, over the open cells, by a search outwards from the exit."""
    cells = {(y, x): cell for y, row in enumerate(grid) for x, cell in enumerate(row) if cell != "#"}
    steps = {at: 0 for at, cell in cells.items() if cell != "."}
    waiting = deque(steps)
    while waiting:
        y, x = here = waiting.popleft()
        for near in cells.keys() & set(product((y - 1, y, y + 1), (x - 1, x, x + 1))) - steps.keys():
            steps[near] = steps[here] + 1
            waiting.append(near)
    return np.mean([count for count in steps.values() if count])


@pytest.mark.parametrize(("maze", "most"), [("Maze4", 5), ("Maze5", 5), ("Woods14", 6)])
def test_a_few_rules_take_the_shortest_ways(store, maze, most):
    alcs.train(store, "acs2", maze, name="run", trials=1500, seed=1)
    assert alcs.policy(store, "run")[0]["rules"] <= most
    environment = alcs.environment(maze)
    assert -expected(environment, acts_of(store, "run:policy"), steps=True) == pytest.approx(
        shortest_ways(environment.dynamics.grid)
    )


def test_the_exact_values_are_the_published_ones():
    lake = alcs.environment("FrozenLake-v1")
    assert expected(lake, None, 0.99) == pytest.approx(0.5420, abs=1e-4)
    env, rewards = gymnasium.make("Blackjack-v1"), []
    for seed in range(20_000):
        (seen, _), over = env.reset(seed=None if seed else 0), False
        while not over:
            seen, reward, over, _, _ = env.step(int(seen[0] < 19))
        rewards.append(reward)
    assert blackjack(lambda seen: Act((int(int(seen[0]) < 19),))) == pytest.approx(np.mean(rewards), abs=0.02)


@pytest.mark.usefixtures("brief_play")
def test_planning_wins_where_the_rules_know_the_task_and_lose(store):
    alcs.train(store, "acs2", alcs.environment(KeyDoor, max_steps=100), name="run", trials=300, seed=1)
    [made] = alcs.policy(store, "run")
    assert (made["frozen_reward"], made["chosen_by"]) == (1, "model")
    assert made["rules"] <= 5
    assert store.one("run")["frozen_reward"] < 1


@pytest.mark.usefixtures("brief_search")
def test_no_rule_follows_one_that_matches_everything(store):
    alcs.train(store, "acs2", "Maze4", name="run", trials=300, seed=1)
    model = from_record(store.population("run"), Record.of(recorded_transitions(store, "run")), EVERY_MOVE, 0.99)
    search = Search(model, [False] * 8, 1)
    best = search.best(None)
    worst = max(
        range(8), key=lambda choice: search.scorer([*best.drafts[:-1], search.conditions.draft({}, choice)]).loss
    )
    kept = search.pruned(search.scorer([*best.drafts, search.conditions.draft({}, worst)]))
    assert [bool(draft.tests) for draft in kept.drafts] == [True] * (len(kept.drafts) - 1) + [False]
    assert kept.loss == pytest.approx(best.loss)


def test_without_play_the_environments_model_is_never_read(store, monkeypatch):
    alcs.train(store, "acs2", "Maze4", name="run", trials=500, seed=1)
    source, steps = store.population("run"), recorded_transitions(store, "run")
    for name in ("moves", "start", "seen"):
        monkeypatch.setattr(Model, name, property(lambda _: pytest.fail("it read the model")), raising=False)
    model = from_record(source, Record.of(steps), EVERY_MOVE, 0.99)
    assert len(Search(model, [False] * 8, 1).best(None).drafts) <= 5


def random_model(seed, choices=3):
    random, perceptions = np.random.default_rng(seed), list(product("012", "01"))
    rows = len(perceptions) * choices * 2
    outcomes = Outcomes(
        np.arange(rows) // 2,
        random.integers(-1, len(perceptions), rows),
        random.integers(1, 9, rows) * 1e12,
        random.normal(size=rows),
        np.zeros(rows),
    )
    acts = [Act((action,)) for action in range(choices)]
    return LearnedModel(perceptions, acts, random.dirichlet([1] * len(perceptions)), outcomes, 0.9, 0)


def plain_value(model, choices):
    rows = model.outcomes
    values = np.zeros(len(choices) + 1)  # The last is that of a trial which has ended.
    chances = np.zeros((len(choices), len(rows.pair)))
    for perception, choice in enumerate(choices):
        counts = rows.count * (rows.pair == perception * len(model.acts) + choice)
        chances[perception] = counts / counts.sum()
    for _ in range(200):
        values[:-1] = chances @ (rows.reward + model.gamma * values[rows.following])
    return model.start @ values[:-1]


@pytest.mark.parametrize("seed", range(5))
def test_a_budget_gives_the_best_of_all_lists_of_that_size(seed):
    model = random_model(seed)
    tests = [(low, high, symbols) for low in range(3) for high in range(low, 3) for symbols in ("0", "1", "01")]
    every = {
        tuple(first if low <= int(a) <= high and b in symbols else last for a, b in model.perceptions)
        for (low, high, symbols), first, last in product(tests, range(3), range(3))
    }
    found = Search(model, [True, False], seed).best(2)
    assert len(found.drafts) <= 2
    assert model.start @ model.action_values.max(axis=1) - found.loss == pytest.approx(
        max(plain_value(model, choices) for choices in every), abs=1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_what_a_list_loses_is_the_gap_in_plain_values(seed):
    model, random = random_model(seed), Random(seed)
    conditions = Conditions(model.perceptions, [False, False])
    drafts = [conditions.draft({at: random.randint(1, 2)}, random.randrange(3)) for at in (0, 1)]
    found = Scorer(model, conditions)([*drafts, conditions.draft({}, 0)])
    assert model.start @ model.action_values.max(axis=1) - found.loss == pytest.approx(
        plain_value(model, found.score.choices), abs=1e-6
    )


def test_where_cells_look_alike_play_chooses_and_finds_sequences_or_shares(trained):
    for made in alcs.policy(trained, ["beacs", "pepacs"]):
        source = trained.one(made["population"].replace("policy", "final"))
        acts = [rule.act for rule in DecisionList.of(trained.population(made["population"])).rules]
        assert (made["chosen_by"], made["play_trials"] > 1000) == ("play", True)
        assert made["frozen_steps"] < source["frozen_steps"]
        assert any(act.actions[1:] for act in acts)


def test_the_corridor_gets_its_known_best_share(store):
    alcs.train(store, "paired", "ShortCorridor", name="run", seed=1, trials=100_000)
    alcs.policy(store, "run")
    [rule] = DecisionList.of(store.population("run:policy")).rules
    names = store.run("run").action_names
    assert {names[one]: p for one, p in rule.act.chances.items()}["right"] == pytest.approx(2 - 2**0.5, abs=0.1)


@pytest.mark.usefixtures("brief_search")
def test_imported_rules_are_planned_over_without_a_record(trained):
    alcs.save(trained, "bare", trained.population("acs2-1:cracs"))
    [made] = alcs.policy(trained, "bare")
    assert (made["model"], made["unmet"]) == ("rules", None)
    assert -expected(alcs.environment("Maze4"), acts_of(trained, "bare:policy"), steps=True) < 1.05 * 3.5


@pytest.mark.usefixtures("brief_search")
def test_a_log_gives_a_policy_and_the_share_that_it_never_met(store):
    def episode(number):
        far = 100 + number if number % 10 == 0 else 1
        return [(number, 0, number % 2, float(number % 2), far, False), (number, far, 0, 0.0, 2, True)]

    names = ("episode", "x", "action", "reward", "next_x", "done")
    log = dict(zip(names, zip(*(step for n in range(200) for step in episode(n)), strict=True), strict=True))
    alcs.train(store, "acs2", {name: list(column) for name, column in log.items()}, name="run", seed=1)
    [made] = alcs.policy(store, "run")
    held = store.sql("SELECT sum(count) FILTER (perception[1]::INTEGER > 2) / sum(count) AS share FROM held_out")
    assert made["unmet"] == pytest.approx(100 * held["share"][0])
    assert made["unmet"] > 0
    assert alcs.evaluate(store, "run:policy")["unmet"] == [made["unmet"]]
    assert acts_of(store, "run:policy")(("0",)).actions == (1,)


@pytest.mark.usefixtures("brief_search")
def test_a_seed_repeats_a_policy_and_a_label_means_one_thing(trained, cli):
    first, again = (alcs.policy(trained, "bacs", label=label, play=20_000)[0] for label in ("a", "b"))
    assert trained.one("bacs:a")["content_hash"] == trained.one("bacs:b")["content_hash"]
    assert first["play_trials"] == again["play_trials"] < 5000
    with pytest.raises(ConflictError, match="made with play = 20000"):
        alcs.policy(trained, "bacs", label="a")
    assert cli("policy", "bacs", "--label", "cracs").refused("exists", "--label")
    assert cli("policy", "acs2-1:cracs", "--max-rules", 3, "--format", "json").rows[0]["rules"] == 3
    assert trained.one("acs2-1:cracs.policy-3")["source"] == "cracs"


@pytest.mark.parametrize(
    "command",
    [
        "policy acs2-1:policy",
        "compact acs2-1:policy",
        "plan acs2-1:policy 1,1 exit",
        "consensus acs2-1:policy acs2-2",
        "train acs2 --from acs2-1:policy",
    ],
)
@pytest.mark.usefixtures("brief_search")
def test_what_needs_a_model_refuses_a_policy(trained, cli, command):
    alcs.policy(trained, "acs2-1", play=0)
    assert cli(*command.split()).refused("A policy has no effects")


@pytest.mark.usefixtures("brief_search")
def test_a_policy_goes_with_its_run_and_is_left_out_of_compaction(trained, tmp_path):
    alcs.policy(trained, "acs2-1", play=0)
    assert "acs2-1:policy.cracs" not in alcs.compact(trained)["population"]
    alcs.archive(trained, "acs2-1", "run.alcs")
    alcs.import_files(other := alcs.open_store(tmp_path / "other.duckdb"), "run.alcs")
    ours, theirs = (one.one("acs2-1:policy") for one in (trained, other))
    assert all(ours[key] == theirs[key] is not None for key in ("content_hash", "source", "frozen_steps", "unmet"))
    assert not len(alcs.check(other))


def test_why_gives_the_perceptions_of_a_rule_and_the_play_without_it(store):
    alcs.save(store, "list", policy([([["0", "1"]], [1]), (["2"], [1]), ("#", [0])]), environment="Walk-v0")
    explanation = alcs.why(store, "list", 1)
    assert [(row["perception"], row["decisions"], row["next_rule"]) for row in explanation.rules] == [
        ("0", 1500, 3),
        ("1", 1500, 3),
    ]
    assert "66.7% of the decisions" in explanation.summary
    assert "frozen_reward goes from 1 to 0 and frozen_steps goes from 3 to 20, over 1,500 trials" in explanation.summary
    with pytest.raises(alcs.AlcsError, match="no rule 9"):
        alcs.why(store, "list", 9)


def test_a_policy_reads_in_the_users_words_and_units():
    taxi = {"id": "Taxi-v4", "split": {"row": 5, "column": 5, "passenger": 5, "destination": 4}}
    rules = [(["#", {"from": "1", "to": "inf"}, "4", "#"], [1]), (["#", "#", list("0123"), ["0", "3"]], [2, 0])]
    names = {"attribute_names": list(taxi["split"]), "action_names": ["south", "west", "pick up"]}
    assert alcs.list_rules(policy([*rules, ("####", {0: 0.3, 1: 0.7})], environment=taxi, **names))["rule"] == [
        "if column is 1 to 4 and passenger is in the taxi, go west",
        "if passenger is not in the taxi and destination is red or blue, pick up, then south",
        "otherwise, go west (70%) or south (30%)",
    ]
    bins = [([{"from": "-inf", "to": "<-0.5"}], [0]), ([{"from": "-0.5..0", "to": "0..2"}], [1]), ("#", [0])]
    assert alcs.list_rules(policy(bins, attribute_names=["angle"]))["rule"][:2] == [
        "if angle is below -0.5, action 0",
        "if angle is at least -0.5 but below 2, action 1",
    ]


@pytest.mark.usefixtures("brief_search")
def test_the_commands_work_on_a_policy(cli, store):
    trained = cli("train", "acs2", "Maze4", "--name", "m", "--trials", 500, "--seed", 1, "--policy")
    assert "otherwise, go" in trained.out
    assert "0% of its decisions" in trained.err
    assert len(cli("show", "m:policy", "--format", "json").rows) == 5
    assert cli("evaluate", "m:policy", "--format", "json").rows[0]["frozen_steps"] == store.one("m:policy")["steps"]
    assert cli("evaluate", "m:policy", "--env", "Maze5", "--format", "json").rows[0]["unmet"] > 20
    assert cli("predict", "m:policy", "1,5", "--format", "json").rows[0]["name"] == "east"
    differing = cli("compare", "m", "m:policy", "--part", "policy", "--format", "json").rows
    assert 0 < len(differing) < 26
    alcs.policy(store, "m", max_rules=2)
    assert set(alcs.compare(store, "m:policy", "m:policy-2").rules["relation"]) <= {"in both", "only in A", "only in B"}
    assert set(alcs.compare(store, "m:policy", "m:policy").rules["relation"]) == {"in both"}
    drawn = [text.get_text() for text in alcs.plot_policy(store, "m:policy").axes[1].texts]
    assert sorted(set(drawn)) == ["1", "2", "3", "4", "5", "exit"]
    assert cli("plot", "frontier", "m", "-o", "frontier.png").code == 0
    assert Path("frontier.png").stat().st_size > 10_000


@pytest.mark.usefixtures("brief_search")
def test_the_frontier_ends_at_the_policy_and_has_the_compactions(trained):
    [made], before = alcs.policy(trained, "acs2-1"), trained.runs().to_dicts()
    rows = alcs.frontier(trained, "acs2-1:policy")
    *shorter, longest = (row for row in rows if row["population"] == "policy")
    assert [row["rules"] for row in shorter] == [1, 2, 3, 4]
    assert (longest["rules"], longest["frozen_steps"]) == (made["rules"], made["frozen_steps"])
    assert min(row["frozen_steps"] for row in shorter) > longest["frozen_steps"]
    points = {row["population"]: (row["rules"], row["frozen_steps"]) for row in rows}
    assert points["final"] == (trained.one("acs2-1")["rules"], trained.one("acs2-1")["frozen_steps"])
    assert points["cover"][0] < points["cracs"][0] == trained.one("acs2-1:cracs")["rules"]
    assert trained.runs().to_dicts() == before


def test_the_legend_of_many_shares_stays_within_the_figure():
    rules = [(f"{n}0", {0: n / 10, 1: 0.8 - n / 10, 2: 0.2}) for n in range(1, 7)]
    names = {"attribute_names": ["x", "y"], "action_names": ["carry on", "cool down", "call the fitter"]}
    listed = policy([*rules, ("##", [0])], **names)
    with styled():
        figure = policy_map(listed, list(product("123456", "01")))
        figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_outside_a_maze_the_figure_maps_the_rules(store):
    alcs.train(store, "acs2", alcs.environment(KeyDoor, max_steps=100), name="run", trials=100, seed=1)
    alcs.policy(store, "run", play=0)
    [axes], rules = alcs.plot_policy(store, "run:policy").axes, DecisionList.of(store.population("run:policy"))
    assert {text.get_position(): text.get_text() for text in axes.texts} == {
        (key, cell): str(rules.matching((str(cell), "0", str(key)))[0].rule_no) for cell in range(6) for key in (0, 1)
    }


@pytest.mark.usefixtures("brief_search")
def test_a_grid_makes_policies_once_and_its_report_has_them(store, render_only):
    render_only("rules.svg")
    grid = {"name": "g", "learners": "acs2", "environments": "Maze4", "trials": 300, "seeds": 2, "policies": [True, 3]}
    alcs.run_experiment(store, grid, workers=1)
    assert [(row["label"], row["rules"]) for row in store.resolve(["g/acs2/Maze4/1:policy*"])] == [
        ("policy", 5),
        ("policy-3", 3),
    ]
    assert alcs.policy(store, "experiment=g")["status"] == ["already stored"] * 2
    alone = alcs.policy(store, "g/acs2/Maze4/1", label="alone")[0]["population"]
    assert store.one(alone)["content_hash"] == store.one("g/acs2/Maze4/1:policy")["content_hash"]
    store.delete(alone)
    alcs.run_experiment(store, grid, workers=1)
    alcs.write_report(store, "g", "report")
    assert "acs2,policy-3,3.0," in Path("report/summary.csv").read_text()
    assert Path("report/rules.svg").exists()
    with pytest.raises(ConflictError, match="default gamma"):
        alcs.run_experiment(store, grid | {"policies": {"gamma": 0.5}}, workers=1)
    with pytest.raises(InputError, match="label of its own"):
        alcs.run_experiment(store, grid | {"policies": [3, 3]}, workers=1)


class Ladder(gymnasium.Env):
    """Only twelve right steps in a row pay, and any other starts again."""

    action_space, observation_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(13)

    def reset(self, *, seed=None, options=None):
        self.rung = 0
        return 0, {}

    def step(self, action):
        self.rung = self.rung + 1 if action == self.rung % 4 else 0
        return self.rung, float(self.rung == 12), self.rung == 12, False, {}


@pytest.mark.usefixtures("brief_search", "brief_play")
def test_guided_trials_find_a_reward_that_chance_never_does(store):
    for guided in (False, True):
        environment = alcs.environment(Ladder(), max_steps=40)
        run = alcs.train(
            store, "acs2", environment, trials=200, seed=1, parameters={} if guided else {"guide_exploring": False}
        )
        assert alcs.policy(store, run.name, play=0)["frozen_reward"] == [guided]


@pytest.mark.usefixtures("brief_play")
def test_a_guided_run_resumes_exactly(store):
    options = {"trials": 160, "seed": 1, "checkpoint_every": 10}
    alcs.train(store, "acs2", alcs.environment(Ladder(), max_steps=40), name="whole", **options)
    with pytest.raises(KeyboardInterrupt):
        alcs.train(
            store, "acs2", alcs.environment(Ladder(), max_steps=40), name="cut", progress=interrupt_at(70), **options
        )
    assert 70 <= store.runs("cut")["trials"][0] < 160
    alcs.resume(store, "cut", environment=alcs.environment(Ladder(), max_steps=40))
    assert store.one("cut")["content_hash"] == store.one("whole")["content_hash"]


@pytest.mark.usefixtures("brief_play")
def test_graded_rewards_need_no_guide(store):
    environment = alcs.environment("Pendulum-v1", bins=3, phenotypes=1, max_steps=20)
    runs = [
        alcs.train(store, "acs2", environment, trials=80, seed=1, parameters={"guide_exploring": on})
        for on in (True, False)
    ]
    assert len({store.one(run.name)["content_hash"] for run in runs}) == 1


def test_in_a_maze_one_goes_whatever_the_moves_are_called():
    listed = policy([("#" * 8, [1])], environment={"id": "Maze4"}, action_names=["N", "NE", *"abcdef"])
    assert alcs.list_rules(listed)["rule"] == ["otherwise, go NE"]
