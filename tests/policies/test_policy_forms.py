"""A policy in the store, in files and as code: every form decides as a plain reading of its rules does."""

import ast
import dataclasses
import enum
import re
import runpy
import subprocess
import sys
from collections import Counter
from itertools import product
from pathlib import Path
from random import Random

import duckdb
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from markdown_it import MarkdownIt
from reference import plain
from samples import policy, population, random_policy, rule, rules_of

import alcs_db as alcs
import alcs_db.gym
from alcs_db.analysis.words.perceptions import perception_text
from alcs_db.errors import InputError
from alcs_db.learners.playing import unseen_seeds
from alcs_db.rules.decision_list import DecisionList

TEXTS = ["a b", "it's", '"', "{x,y}", "c:d", "'; --", "é", "\\", "x\ny"]
ALPHABETS = [["-2", "-1", "0", "7", "10"], TEXTS, ["<-0.5", "-0.5..0", "0..1e-05", ">=1e-05"]]
RAW = {"<-0.5": -3, "-0.5..0": -0.5, "0..1e-05": 0.0, ">=1e-05": 1e-05}
NAMES = ["if", 'x"; DROP TABLE t; --', "# coding: rot13\nimport os"]
ACTIONS = ["$5 & <b>50%</b> | \\input{x}", "*a* [b](c) `d` _e_", "'''\nraise"]


def module_of(store, reference, **options):
    alcs.export(store, reference, "exported.py", **options)
    tree = ast.parse(Path("exported.py").read_bytes())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {getattr(node, "module", node.names[0].name) for node in imports} <= sys.stdlib_module_names
    return runpy.run_path("exported.py")


@pytest.mark.parametrize("seed", range(2))
def test_every_form_decides_as_the_plain_reading_does(store, seed):
    listed = random_policy(Random(seed), ALPHABETS, 12, attribute_names=NAMES, action_names=ACTIONS)
    alcs.save(store, "p", listed)
    perceptions, rules = list(product(*ALPHABETS)), rules_of(listed)
    wanted = [plain.deciding_rule(rules, ALPHABETS, perception) for perception in perceptions]
    numbers, raw = [one["rule_no"] for one in wanted], [(int(a), b, RAW[c]) for a, b, c in perceptions]
    assert len(set(numbers)) > 2
    stored = DecisionList.of(store.population("p"))
    assert [stored.matching(perception)[0].rule_no for perception in perceptions] == numbers
    query = "SELECT rule_no FROM unnest(?::VARCHAR[]) WITH ORDINALITY AS t (seen, n), decision('p', seen) ORDER BY n"
    for seen in (perceptions, raw):
        assert store.sql(query, [[perception_text(list(map(str, one))) for one in seen]])["rule_no"] == numbers

    decide = module_of(store, "p")["decide"]
    alcs.export(store, "p", "p.sql")
    columns = ", ".join('"' + name.replace('"', '""') + '"' for name in NAMES)
    source = f"(SELECT unnest(?::INTEGER[]), unnest(?::VARCHAR[]), unnest(?::DOUBLE[])) AS t ({columns})"
    in_sql = duckdb.execute(
        f"SELECT {Path('p.sql').read_text()} FROM {source}", list(zip(*raw, strict=True))
    ).fetchall()
    for observation, deciding, (taken,) in zip(raw, wanted, in_sql, strict=True):
        right = [(one,) for one in deciding["actions"]] if "shares" in deciding else [tuple(deciding["actions"])]
        assert decide(observation) in right
        assert tuple(np.ravel(taken)) in right


def test_shares_are_drawn_as_often_as_they_say(store):
    shares = {0: 0.2, 1: 0.3, 2: 0.5}
    alcs.save(store, "p", policy([("#", shares)]))
    decide = module_of(store, "p")["decide"]
    alcs.export(store, "p", "p.sql")
    in_sql = duckdb.sql(f'SELECT {Path("p.sql").read_text()} FROM repeat(0, 20000) AS t ("attribute 0")').fetchall()
    for drawn in (in_sql, [decide([0]) for _ in range(20_000)]):
        assert {one: n / 20_000 for (one,), n in Counter(drawn).items()} == pytest.approx(shares, abs=0.025)


def test_the_decision_of_one_attribute_takes_a_long_symbol(store, cli):
    alcs.save(store, "p", policy([([{"from": "10", "to": "14"}], [1]), ([["1", "25"]], [2]), ("#", [0])]))
    decided = [store.sql("FROM decision('p', ?)", [seen])["rule_no"] for seen in ("12", "25", "1", "2", "125")]
    assert decided == [[1], [2], [2], [3], [3]]
    alcs.save(store, "other", population([rule("#", 0, "1")]))
    assert cli("sql", "FROM decision('other', '1')").refused("is no policy")
    alcs.save(store, "wide", policy([("1#", [1]), ("##", [0])]))
    assert cli("sql", "FROM decision('wide', '1 2 3')").refused("has 2 symbols")


@pytest.mark.parametrize("ending", ["json", "json.gz", "csv", "parquet"])
@pytest.mark.parametrize("alphabets", [ALPHABETS, ALPHABETS[:1], [list("ab")] * 3])
def test_a_policy_comes_back_whole_from_a_file(ending, alphabets):
    original = random_policy(Random(1), alphabets, 12)
    alcs.write_population(original, f"p.{ending}")
    assert alcs.to_document(alcs.read_populations(f"p.{ending}")["final"]) == alcs.to_document(original)


def test_a_policy_can_be_typed_into_a_spreadsheet():
    Path("p.csv").write_text(
        "Condition;Actions;Shares;Learner\r\n{1:3} {a,b};0 1;0,25 0,75;Policy\r\n\r\n# #;2;;policy\r\n"
    )
    typed = policy([([{"from": "1", "to": "3"}, ["a", "b"]], {0: 0.25, 1: 0.75}), ("##", [2])])
    assert alcs.read_populations("p.csv")["final"].to_arrow().drop("rule_no") == typed.to_arrow().drop("rule_no")


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ([], "last rule"),
        ([("1", [0])], "last rule"),
        ([([{"from": "3", "to": "1"}], [0]), ("#", [0])], "does not rise"),
        ([([{"from": "a", "to": "b"}], [0]), ("#", [0])], "does not rise"),
        ([([["a", "a"]], [0]), ("#", [0])], "different symbols"),
        ([([["a", "#"]], [0]), ("#", [0])], "wildcard"),
        ([("#", {0: 0.5, 1: 0.4})], "add up to 1"),
        ([("#", [0] * 17)], "too many"),
        ([("1#", [0]), ("#", [0])], "attributes"),
    ],
)
def test_a_broken_policy_is_refused_by_its_cause(rules, cause):
    with pytest.raises(InputError, match=cause):
        policy(rules)


def test_ordinary_rules_cannot_pass_for_a_policy_nor_the_reverse(store):
    with pytest.raises(InputError, match="not a policy"):
        alcs.save(store, "a", population([rule("#", 0, "1")]), learner="policy")
    listed = policy([([["a", "b"]], [0]), ("#", [0])])
    with pytest.raises(InputError, match='learner must be "policy"'):
        alcs.from_document(alcs.to_document(listed) | {"learner": None})
    with pytest.raises(InputError, match="holds a policy"):
        alcs.save(store, "b", listed, learner="acs2")
    with pytest.raises(InputError, match="cannot be stored"):
        alcs.save(store, "c", dataclasses.replace(listed, learner="acs2"))


class Light(enum.Enum):
    RED, GREEN = "r", "g"


@dataclasses.dataclass
class View:
    light: Light
    cars: tuple


class Crossing(gymnasium.Env):
    """Its observations are nested every way, and its actions count from 5."""

    action_space = spaces.Discrete(3, start=5)
    observation_space = spaces.Dict(
        [("view", spaces.Space()), ("grid", spaces.MultiBinary((2, 2))), ("sign", spaces.Text(3, min_length=0))]
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        draw = self.np_random.integers
        view = View([*Light][draw(2)], (0, int(draw(2))))
        self.seen = {"view": view, "grid": np.array([[0, 0], [draw(2), 0]]), "sign": ["#", "", "go"][draw(3)]}
        return self.seen, {}

    def step(self, action):
        view, grid, sign = self.seen.values()
        right = 5 if view.light is Light.RED and sign == "#" else 6 if view.cars[1] and grid[1, 0] and not sign else 7
        return self.seen, float(action == right), True, False, {}


class Hops(gymnasium.Env):
    """Action n moves n + 1 cells. Chance forbids one of the longer hops, which the perception does not show."""

    action_space, observation_space = spaces.Discrete(3), spaces.Discrete(12)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {"action_mask": [1, 1, 1]}

    def step(self, action):
        self.cell += action + 1
        return (
            self.cell,
            -1.0,
            self.cell >= 9,
            False,
            {"action_mask": [1, 0, 1] if self.np_random.random() < 0.5 else [1, 1, 0]},
        )


def test_under_a_mask_the_next_rule_that_is_allowed_decides(store):
    rules = [([{"from": "0", "to": "4"}], [2]), ([{"from": "3", "to": "inf"}], {1: 0.5, 2: 0.5}), ("#", [0])]
    alcs.save(store, "p", policy(rules), environment=(hops := alcs.environment(Hops, action_mask=True)))
    [reported], decide = alcs.evaluate(store, "p", trials=50), module_of(store, "p")["decide"]
    assert played(Hops(), decide, unseen_seeds(hops, 0, 150), masked=True)[0] == pytest.approx(reported["frozen_steps"])
    assert [decide(cell, [1, 1, 0]) for cell in (1, 4)] == [(0,), (1,)]


def played(env, decide, seeds, masked=False):
    totals = []
    for seed in seeds:
        (seen, info), waiting, over = env.reset(seed=seed), [], False
        totals.append([0, 0])
        while not over:
            waiting = waiting or list(decide(seen, info["action_mask"]) if masked else decide(seen))
            seen, reward, terminated, truncated, info = env.step(waiting.pop(0))
            totals[-1], over = [totals[-1][0] + 1, totals[-1][1] + reward], terminated or truncated
    return np.mean(totals, axis=0).tolist()


TASKS = {
    "split": ("CliffWalking-v1", {"split": "row=4,column=12", "max_steps": 60}, 200),
    "bins": ("CartPole-v1", {"bins": "1,1,-0.03/0/0.03,-0.3/0/0.3", "max_steps": 60}, 150),
    "tuple": ("Blackjack-v1", {}, 3000),
    "blend": ("Pendulum-v1", {"bins": "2", "phenotypes": 1, "max_steps": 20}, 60),
    "nested": (Crossing, {}, 600),
}


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.usefixtures("brief_search", "brief_play")
def test_the_module_plays_in_the_environment_as_evaluate_reported(store, task):
    name, options, trials = TASKS[task]
    environment = alcs.environment(name, **options)
    alcs.train(store, "acs2", environment, name="run", trials=trials, seed=1)
    alcs.policy(store, "run", play=0)
    [reported] = alcs.evaluate(store, "run:policy", trials=30)
    env = name() if task == "nested" else gymnasium.make(name, max_episode_steps=options.get("max_steps"))
    decide = module_of(store, "run:policy")["decide"]
    found = played(env, decide, unseen_seeds(environment, 1, 90))
    assert found == pytest.approx([reported["frozen_steps"], reported["frozen_reward"]], rel=1e-5)
    assert task != "nested" or reported["frozen_reward"] == 1


def test_the_module_runs_sequences_in_a_maze_with_nothing_installed(trained):
    [made] = alcs.policy(trained, "beacs")
    env = gymnasium.make("alcs/Woods101-v0", slip=0.25)
    steps, _ = played(env, module_of(trained, "beacs:policy")["decide"], range(1500))
    assert steps == pytest.approx(made["frozen_steps"], rel=0.1)
    code = "import runpy; print(runpy.run_path('exported.py')['decide']([1, 1, 0, 0, 9, 0, 0, 1]))"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", code], text=True) == "(4,)\n"


def test_the_module_of_a_log_takes_a_row_and_names_the_action(store):
    rows = [(speed / 4, wet, action) for speed, wet, action in product(range(8), (True, False), ("brake", "go"))] * 10
    log = {"Road Wet": [wet for _, wet, _ in rows], "Speed": [speed for speed, _, _ in rows]}
    log |= {f"next {name}": column for name, column in log.items()} | {"done": [True] * len(rows)}
    log |= {"action": [row[2] for row in rows], "reward": [(a == "brake") == (w and s >= 1) for s, w, a in rows]}
    log["reward"] = list(map(float, log["reward"]))
    rules = policy(
        [(["true", ">=1"], [0]), ("##", [1])], attribute_names=["road_wet", "speed"], action_names=["brake", "go"]
    )
    alcs.save(store, "p", rules, environment=alcs.environment(log, bins={"speed": [1.0]}))
    decide = module_of(store, "p")["decide"]
    assert decide({"Speed": 1.0, "Road Wet": np.True_, "other": 3}) == decide(["True", "1.5"]) == ("brake",)
    assert decide({"speed": 0.99, "road_wet": True}) == decide((False, 2)) == ("go",)


@pytest.mark.parametrize("run", ["acs2-1", "bacs", "pepacs", "beacs:cracs"])
def test_other_rules_export_as_a_world_model(trained, run):
    rules, module = trained.population(run), module_of(trained, run)
    actions = {row["rule_no"]: tuple(row["actions"]) for row in rules_of(rules)}
    for perception in list(trained.perceptions(run.partition(":")[0]))[:12]:
        prediction, seen = alcs.predict(rules, perception), np.array(perception, int)
        assert module["decide"](seen) == actions[prediction.choice.rule]
        for action in range(8):
            rows = [row for row in prediction.outcomes if row["action"] == action and row["next"]]
            found = module["predict"](seen, action)
            assert [found[tuple(row["next"])] for row in rows] == pytest.approx([row["probability"] for row in rows])
            assert len(found) == len(rows) or len(rows) >= 256  # of a rule's distributions, predict gives no more
            assert all(module["perceive"](one) is one for one in found)


@pytest.mark.usefixtures("brief_play")
def test_a_world_model_cuts_raw_values_and_paired_rules_only_decide(trained):
    environment = alcs.environment("CartPole-v1", bins=3)
    alcs.train(trained, "acs2", environment, name="cart", trials=20, seed=1)
    perceive, random = module_of(trained, "cart")["perceive"], np.random.default_rng(1)
    for seen in random.normal(size=(50, 4)).astype(np.float32):
        assert perceive(seen) == environment.symbols_of(environment.read(seen))
    module, seen = module_of(trained, "paired"), next(iter(trained.perceptions("paired")))
    drawn = Counter(module["decide"](seen) for _ in range(3000))
    chances = alcs.predict(trained.population("paired"), seen).choice.chances
    assert {one: drawn[one,] / 3000 for one in chances} == pytest.approx(chances, abs=0.05)
    with pytest.raises(NotImplementedError):
        module["predict"](seen, 0)


def test_tables_keep_text_as_text(store, cli):
    alcs.save(store, "p", policy([("1", [0]), ("#", [1])], attribute_names=["a_b^2"], action_names=ACTIONS[:2]))
    for ending in ("tex", "md"):
        alcs.export(store, "p", f"p.{ending}")
    assert Path("p.tex").read_text().splitlines()[4] == (
        r"1 & a\_b\textasciicircum{}2 is 1 & \$5 \& \textless{}b\textgreater{}50\%\textless{}/b\textgreater{} "
        r"\textbar{} \textbackslash{}input\{x\} \\"
    )
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(Path("p.md").read_text())
    cells = [[(part.type, part.content) for part in token.children] for token in tokens if token.type == "inline"]
    assert cells[3:] == [[("text", text)] for text in ("1", "a_b^2 is 1", ACTIONS[0], "2", "otherwise", ACTIONS[1])]
    assert cli("runs", "--format", "markdown").out.startswith("| run | learner |")
    assert cli("sql", "SELECT 1 AS n", "--format", "latex").out.startswith("\\begin{tabular}{r}\n")


@pytest.mark.parametrize("ending", ["py", "sql", "tex", "md"])
def test_an_export_replaces_its_like_and_never_a_users_own_file(store, cli, ending):
    alcs.save(store, "p", policy([("#", [0])]))
    assert [cli("export", "p", "-o", f"p.{ending}").code for _ in range(2)] == [0, 0]
    Path(f"p.{ending}").write_text(mine := "| notes |\nof my own\n")
    assert cli("export", "p", "-o", f"p.{ending}").refused("left alone")
    assert Path(f"p.{ending}").read_text() == mine


def test_only_a_policy_is_written_as_sql(trained, cli):
    assert cli("export", "bacs", "-o", "rules.sql").refused("`alcs policy` makes one")
    assert cli("export", "bacs", "-o", "rules.docx").refused(".parquet, .py, .sql")


def test_a_table_that_is_too_wide_for_a_page_wraps_its_text(store):
    alcs.save(store, "p", policy([("1", [0]), ("#", [1])], attribute_names=["a long name " * 10 + "indeed"]))
    alcs.export(store, "p", "p.tex")
    head = Path("p.tex").read_text().splitlines()[0]
    condition_width, action_width = map(float, re.findall(r"p\{([\d.]+)\\linewidth\}", head))
    assert head.startswith(r"\begin{tabular}{rp{")
    assert action_width < condition_width < 1 - action_width
