"""An export decides as the store does, on the very rows or observations that its rules were learned from."""

import csv
import json
import math
import os
import pickle
import runpy
import sqlite3
import subprocess
import unicodedata
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

import duckdb
import gymnasium
import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from gymnasium import spaces
from reference import plain
from samples import policy, population, rules_of

import alcs_db as alcs
from alcs_db.errors import InputError

pytestmark = pytest.mark.xdist_group("exports")

ROWS, RULES = 40, 7
ACTIONS = 2 * (RULES + 1)  # Each rule has two of its own, so an action tells which rule decided.
CUTS = [-0.3, 0, 0.7, 0.9]
TAXI = "row=5,column=5,passenger=5,destination=4"

# For each column, the values that differ, each in the spellings that mean it.
WORDS = {
    "Door State": [["open", " open "], ["Open"], ["it's shut"], ['5"'], ["#"], ["None"]],
    "Café": [["fermé", unicodedata.normalize("NFD", "fermé")], ["ouvert"]],
    "alarm": [["True", "TRUE", "1"], ["False", "0.0"], ["Unknown"], ["2", "2.0"]],
    "wet": [["True", "true", "1"], ["False", "0"]],
    "lit": [["yes"], ["no"]],
    "code": [["007"], ["7"], ["0110"]],
    "age": [["<18"], ["18..65"], [">=65"]],
    "level": [["1.0", "1"], ["-2.0"], ["3", "+3"], ["1.0e+01", "10"]],
}
PACKED = {
    "light": [[repr((colour, on))] for colour in ("dark red", "a, b", "it's") for on in (True, False)],
    "cell": [[f"[{x} {y}]", f"(np.int64({x}), np.int64({y}))"] for x in (0, 10) for y in (-1, 2)],
    "view": [[repr({"Sign": sign, "at": (n, 1 - n)})] for sign in ("go on", "stop") for n in (0, 1)],
}
REALS = [-1, -0.3, -0.1, 0, 0.3, 0.7, 0.8, 0.9, 2]
TYPED = {
    "speed": pa.array(REALS, pa.float32()),
    "Angle": pa.array([0.1 + 0.2, *REALS], pa.float64()),
    "wet": pa.array([True, False]),
    "level": pa.array([1.0, 2.0, -3.0]),
    "grid": pa.array([[[0, 1], [2, 3]], [[1, 1], [0, 3]], [[0, 0], [2, 2]]]),
    "view": pa.array([{"Sign": "go on", "n": 1}, {"Sign": "stop", "n": 2}, {"Sign": "stop", "n": 1}]),
}


def hand_made_policy(random, environment):
    """Random sets and ranges of the environment's symbols, with single actions, sequences and shares."""

    def cell(alphabet):
        if is_ordered(alphabet) and random.random() < 0.6:
            first, last = sorted(random.choices(alphabet, k=2), key=plain_start)
            return {"from": random.choice([first, first, "-inf"]), "to": random.choice([last, last, "inf"])}
        return random.sample(alphabet, random.randint(1, math.ceil(len(alphabet) / 2)))

    alphabets, rules = [list(alphabet) for alphabet in environment.alphabets], []
    for number in range(RULES + 1):
        tested = random.sample(range(len(alphabets)), min(2, len(alphabets))) if number < RULES else []
        first, second = (action % environment.actions for action in (2 * number, 2 * number + 1))
        act = random.choice([[first], [first, second], {first: 0.25, second: 0.75}])
        rules.append(([cell(own) if at in tested else "#" for at, own in enumerate(alphabets)], act))
    return policy(rules, action_count=environment.actions, attribute_names=environment.attribute_names)


def is_ordered(alphabet):
    return all(symbol[0] in "-<>123456789" or symbol[:2] in ("0", "0.") for symbol in alphabet)


def plain_start(symbol):
    return -math.inf if symbol[0] == "<" else float(symbol.removeprefix(">=").split("..")[0])


def hand_made_model(perceptions, environment):
    """A rule for each perception, which predicts that nothing changes."""
    rules = [
        {"condition": list(seen), "actions": [number % ACTIONS], "effects": [{"symbols": ["#"] * len(seen)}]}
        for number, seen in enumerate(dict.fromkeys(perceptions))
    ]
    return population(
        [rule | {"quality": 1, "reward": 1} for rule in rules],
        parameters={"consider_all": True},
        attribute_names=environment.attribute_names,
    )


@dataclass
class Case:
    environment: alcs.Environment
    perceptions: list  # of each row, as the learner gets it
    forms: list  # lists of all the rows, each in one way that a user may have them. The first needs no NumPy.
    tables: list  # the same for SQL
    masks: list = field(default_factory=lambda: [None] * ROWS)
    query: str | None = None  # by which DuckDB reads the log's file itself


def logged(columns):
    following = {f"next {name}": values for name, values in columns.items()}
    return (
        columns | following | {"action": [n % ACTIONS for n in range(ROWS)], "reward": [0] * ROWS, "done": [1] * ROWS}
    )


def of_log(source, forms, tables, query, **options):
    log = alcs.environment(source, holdout=0, action_names=list(map(str, range(ACTIONS))), **options)
    return Case(log, [log.symbols_of(seen) for seen in log.dynamics.log.steps.before], forms, tables, query=query)


def of_csv(random, folder, vocabulary, separator=",", **options):
    drawn = {name: random.choices(values, k=ROWS) for name, values in vocabulary.items()}
    columns = logged({name: list(map(random.choice, cells)) for name, cells in drawn.items()})
    with (path := folder / "log.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([columns, *zip(*columns.values(), strict=True)])
    with path.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter=separator))
    frame = pandas.read_csv(path, sep=separator, keep_default_na=False, dtype={"code": str})
    forms = [rows, [row for _, row in frame.iterrows()], [[row[name] for name in vocabulary] for row in rows]]
    case = of_log(path, forms, [pa.Table.from_pylist(rows)], f"read_csv('{path}', sep = '{separator}')", **options)
    for at, name in enumerate(case.environment.attribute_names):
        if name in (names := {name.lower().replace(" ", "_"): name for name in drawn}) and "bins" not in options:
            pairs = {(seen[at], meaning[0]) for seen, meaning in zip(case.perceptions, drawn[names[name]], strict=True)}
            assert len(pairs) == len(dict(pairs)) == len({meaning for _, meaning in pairs}), name
    return case


def of_parquet(random, folder):
    table = pa.table(logged({name: own.take(random.choices(range(len(own)), k=ROWS)) for name, own in TYPED.items()}))
    pq.write_table(table, path := folder / "log.parquet")
    forms = [table.to_pylist(), [row for _, row in pandas.read_parquet(path).iterrows()]]
    case = of_log(path, forms, [table], f"'{path}'", bins={"speed": CUTS, "angle": [0.1 + 0.2, 0.7]})
    speeds = [seen[case.environment.attribute_names.index("speed")] for seen in case.perceptions]
    assert {speed for speed, value in zip(speeds, table["speed"], strict=True) if value == TYPED["speed"][5]} <= {
        "0.7..0.9"
    }
    return case


def of_split_log(random, folder):
    states = [[str(state), f"{state}.0"] for state in range(500)]
    case = of_csv(
        random, folder, {"State": states}, split=TAXI, attribute_names=["passenger", "row", "destination", "column"]
    )
    observations = [int(float(row["State"])) for row in case.forms[0]]
    decoded = [tuple(map(str, gymnasium.make("Taxi-v4").unwrapped.decode(state))) for state in observations[:3]]
    assert [(row, column, who, where) for who, row, where, column in case.perceptions[:3]] == decoded
    return replace(case, forms=[observations, list(np.array(observations)), *case.forms])


def of_lone_tuple(random, folder):
    case = of_csv(random, folder, {"state": [[repr((x, y))] for x in range(4) for y in ("on", "dark red")]})
    texts = [row["state"] for row in case.forms[0]]
    return replace(case, forms=[[(int(text[1]), text[5:-2]) for text in texts], texts, *case.forms])


class Sampled(gymnasium.Env):
    action_space = spaces.Discrete(ACTIONS, start=-3)
    SPACES = {  # noqa: RUF012
        "box": spaces.Box(-1, 1, (2,)),
        "number": spaces.Discrete(60, start=7),
        "mixed": spaces.Dict(
            {"Sign": spaces.Text(1, min_length=0, charset="#1 '"), "on": spaces.MultiBinary(2), "n": spaces.Discrete(4)}
        ),
    }

    def __init__(self, kind):
        self.observation_space = self.SPACES[kind]

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {"action_mask": [1] * ACTIONS}

    def step(self, action):
        return self.observation_space.sample(), 0.0, True, False, {}


gymnasium.register("Sampled-v0", Sampled, disable_env_checker=True)


def without_numpy(value):
    if isinstance(value, dict):
        return {key: without_numpy(part) for key, part in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def of_gymnasium(random, kind, **options):
    environment, space = alcs.environment("Sampled-v0", args={"kind": kind}, **options), Sampled.SPACES[kind]
    space.seed(random.randrange(100))
    observations = [space.sample() for _ in range(ROWS)]
    if kind == "box":  # on the cut points, where a float32 is not the number that it prints as
        observations[::2] = [np.array(random.choices(CUTS, k=2), np.float32) for _ in observations[::2]]
        columns = {f"attribute {at}": np.array(observations)[:, at] for at in range(2)}
    elif kind == "mixed":
        columns = {name: [seen[name] for seen in observations] for name in ("Sign", "n")}
        columns |= {f"on[{at}]": [seen["on"][at] for seen in observations] for at in range(2)}
    else:
        columns = {"observation": observations}
    perceptions = [environment.symbols_of(environment.read(seen)) for seen in observations]
    case = Case(environment, perceptions, [list(map(without_numpy, observations)), observations], [])
    if environment.spec.action_mask:
        case.masks = [
            [int(random.random() < share) for _ in range(ACTIONS)] for share in random.choices([0, 0.3], k=ROWS)
        ]
        columns["action_mask"] = case.masks
    return replace(case, tables=[pa.table(columns)])


MAKERS = {
    "words": lambda random, folder: of_csv(random, folder, WORDS),
    "packed": lambda random, folder: of_csv(random, folder, PACKED),
    "decimal commas": lambda random, folder: of_csv(
        random, folder, {"x": [[str(x).replace(".", ",")] for x in REALS], "n": [["1,0"], ["2"]]}, ";", bins={"x": CUTS}
    ),
    "parquet": of_parquet,
    "split log": of_split_log,
    "lone tuple": of_lone_tuple,
    "bins": lambda random, _: of_gymnasium(random, "box", bins=[CUTS, CUTS]),
    "split": lambda random, _: of_gymnasium(random, "number", split="a=3,b=4,c=5"),
    "mask": lambda random, _: of_gymnasium(random, "mixed", action_mask=True),
}
SEED = 1


@dataclass
class Exported:
    case: Case
    folder: Path
    policy: alcs.Population
    model: alcs.Population

    def right_answers(self):
        """For each row, the tuples of actions that a plain reading of the rules can give."""
        rules, alphabets = rules_of(self.policy), self.case.environment.alphabets
        alphabets = [sorted(alphabet, key=plain_start if is_ordered(alphabet) else None) for alphabet in alphabets]
        start = 0 if self.case.environment.dynamics.log else -3
        for seen, mask in zip(self.case.perceptions, self.case.masks, strict=True):
            allowed = [action for action in range(ACTIONS) if not mask or not any(mask) or mask[action]]
            options = []
            for rule in rules:
                if not options and plain.deciding_rule([rule, rules[-1]], alphabets, seen) is rule:
                    choices = [[action] for action in rule["actions"]] if "shares" in rule else [rule["actions"]]
                    options = [choice for choice in choices if choice[0] in allowed]
            yield [tuple(start + action for action in choice) for choice in options or [[one] for one in allowed]]

    def check(self, decisions):
        wrong = [pair for pair in zip(decisions, self.right_answers(), strict=True) if tuple(pair[0]) not in pair[1]]
        assert not wrong

    def check_perceived(self, perceptions):
        plain_texts = {"\\#": "#", "(empty)": ""}
        assert list(map(tuple, perceptions)) == [
            tuple(map(plain_texts.get, seen, seen)) for seen in self.case.perceptions
        ]


@pytest.fixture(scope="module", params=MAKERS)
def exported(request, tmp_path_factory):
    random, folder = Random(f"{request.param} {SEED}"), tmp_path_factory.mktemp("export")
    case, store = MAKERS[request.param](random, folder), alcs.open_store(folder / "store.duckdb")
    alcs.save(store, "policy", hand_made_policy(random, case.environment), environment=case.environment)
    alcs.save(store, "model", hand_made_model(case.perceptions, case.environment), environment=case.environment)
    for name in ("policy", "model"):
        alcs.export(store, name, folder / f"{name}.py")
    for dialect in ("duckdb", "sqlite"):
        alcs.export(store, "policy", folder / f"{dialect}.sql", dialect=dialect)
    return Exported(case, folder, store.population("policy"), store.population("model"))


def test_the_store_reads_each_row_as_the_learner_did(exported):
    case = exported.case
    from_the_record = alcs.environment(exported.model.environment)
    assert [from_the_record.symbols_of(from_the_record.read(row)) for row in case.forms[0]] == case.perceptions
    for rows in case.forms:
        assert [case.environment.symbols_of(case.environment.read(row)) for row in rows] == case.perceptions
        assert [alcs.predict(exported.model, row).perception for row in rows[:3]] == case.perceptions[:3]


def test_the_modules_decide_as_the_rules_do(exported):
    decide = runpy.run_path(exported.folder / "policy.py")["decide"]
    perceive = runpy.run_path(exported.folder / "model.py")["perceive"]
    for rows in exported.case.forms:
        exported.check(
            [decide(row, mask) if mask else decide(row) for row, mask in zip(rows, exported.case.masks, strict=True)]
        )
        exported.check_perceived(map(perceive, rows))


IN_OLD_PYTHON = """
import json, pickle, policy, model, sys
assert sys.version_info[:2] == (3, 8)
rows, masks = pickle.load(sys.stdin.buffer)
decisions = [policy.decide(row, mask) if mask else policy.decide(row) for row, mask in zip(rows, masks)]
assert all(model.predict(row, model.decide(row)[0]) == {model.perceive(row): 1} for row in rows)
print(json.dumps([decisions, [model.perceive(row) for row in rows]]))
"""


@pytest.mark.skipif("ALCS_OLD_PYTHON" not in os.environ, reason="ALCS_OLD_PYTHON names no Python 3.8")
def test_the_modules_decide_so_in_python_3_8_with_nothing_installed(exported):
    given = pickle.dumps([exported.case.forms[0], exported.case.masks], protocol=4)
    command = [os.environ["ALCS_OLD_PYTHON"], "-E", "-S", "-c", IN_OLD_PYTHON]
    decisions, perceptions = json.loads(subprocess.check_output(command, input=given, cwd=exported.folder))
    exported.check(decisions)
    exported.check_perceived(perceptions)


def in_duckdb(path, table):
    with duckdb.connect() as connection:
        if not isinstance(table, str):
            connection.register("given", table)
        source = table if isinstance(table, str) else "given"
        numbered = f"(SELECT *, row_number() OVER () AS nth FROM {source})"
        query = f"SELECT {Path(path).read_text('utf-8')} FROM {numbered} ORDER BY nth"
        return [taken for (taken,) in connection.execute(query).fetchall()]


def in_sqlite(path, table):
    columns = ", ".join(f'"{name}"' for name in table.column_names)
    rows = [
        [json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in row.values()]
        for row in table.to_pylist()
    ]
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute(f"CREATE TABLE given ({columns})")
        connection.executemany(f"INSERT INTO given VALUES ({', '.join('?' * table.num_columns)})", rows)
        found = connection.execute(f"SELECT {Path(path).read_text('utf-8')} FROM given").fetchall()
    return [json.loads(taken) if isinstance(taken, str) and taken.startswith("[") else taken for (taken,) in found]


RUNNERS = {"duckdb": in_duckdb, "sqlite": in_sqlite}


@pytest.mark.parametrize("dialect", RUNNERS)
def test_sql_decides_as_the_rules_do(exported, dialect):
    own_file = [exported.case.query] if exported.case.query and dialect == "duckdb" else []
    for table in [*exported.case.tables, *own_file]:
        found = RUNNERS[dialect](exported.folder / f"{dialect}.sql", table)
        exported.check([taken if isinstance(taken, list) else [taken] for taken in found])


def written(store, rules, environment=None):
    """Gives the module's `decide`."""
    alcs.save(store, "p", rules, environment=environment)
    alcs.export(store, "p", "p.py")
    for dialect in RUNNERS:
        alcs.export(store, "p", f"{dialect}.sql", dialect=dialect)
    return runpy.run_path("p.py")["decide"]


def test_shares_are_drawn_for_each_row_as_often_as_they_say_among_what_a_mask_allows(store):
    masked = alcs.environment("Sampled-v0", args={"kind": "number"}, action_mask=True)
    decide = written(store, policy([("#", {0: 0.1, 1: 0.2, 2: 0.3, 3: 0.4})], action_count=ACTIONS), masked)
    for allowed, shares in (
        ([0, 1, 2, 3], [0.1, 0.2, 0.3, 0.4]),
        ([0, 2, 9], [0.25, 0.75, 0]),
        ([5, 7, 8], [1 / 3] * 3),
    ):
        mask, draws = [int(action in allowed) for action in range(ACTIONS)], 3000
        table = pa.table({"attribute 0": [7] * draws, "action_mask": [mask] * draws})
        for drawn in (
            *(run(f"{name}.sql", table) for name, run in RUNNERS.items()),
            [decide(7, mask)[0] for _ in range(draws)],
        ):
            counts = Counter(drawn)
            assert [counts[action - 3] / draws for action in allowed] == pytest.approx(shares, abs=0.05)


def small_log():
    good = {"x": [0.5, 1.5], "n": [1, 2], "word": ["a", "b"], "wet": [True, False]}
    columns = good | {f"next_{name}": values for name, values in good.items()}
    return alcs.environment(columns | {"action": [0, 1], "reward": [0, 0], "done": [1, 1]}, bins="x=1/", holdout=0)


def test_what_is_missing_or_of_another_kind_gets_no_decision_anywhere(store):
    log, good = small_log(), {"x": 0.5, "n": 1, "word": "a", "wet": True}
    decide = written(store, policy([(["#", "#", "#", ">=1"], [1]), ("####", [0])]), log)
    bad = [(name, value) for name in good for value in (None, math.nan, "", "NaN", "#N/A")]
    bad += [("x", "NA"), ("n", "NULL"), ("n", 1.5), ("wet", "None"), ("wet", 2)]
    rules = store.population("p")
    for name, value in bad:
        row = good | {name: value}
        for refusing, error in (
            (decide, ValueError),
            (log.read, InputError),
            (lambda row: alcs.predict(rules, row), InputError),
        ):
            with pytest.raises(error, match=f"{name} is"):
                refusing(row)
        assert [run(f"{dialect}.sql", pa.Table.from_pylist([row])) for dialect, run in RUNNERS.items()] == [[None]] * 2
    assert [run(f"{dialect}.sql", pa.Table.from_pylist([good])) for dialect, run in RUNNERS.items()] == [[0]] * 2
    with pytest.raises(ValueError, match="n is missing"):
        decide(good | {"n": pandas.NA})


def test_sql_fails_in_another_database_and_without_its_column(store, cli):
    written(store, policy([("#", {0: 0.9, 1: 0.1})], attribute_names=["door"]))
    table = pa.table({"door": ["open"]})
    assert (
        cli("export", "p", "-o", "default.sql").code
        == cli("export", "p", "-o", "named.sql", "--dialect", "SQLite").code
        == 0
    )
    assert "for DuckDB" in Path("default.sql").read_text()
    assert Path("named.sql").read_text() == Path("sqlite.sql").read_text()
    for path, given in (("default.sql", table), ("sqlite.sql", pa.table({"gate": ["open"]}))):
        with pytest.raises(sqlite3.OperationalError):
            in_sqlite(path, given)
    with pytest.raises(duckdb.Error):
        in_duckdb("sqlite.sql", table)
    assert cli("export", "p", "-o", "p.sql", "--dialect", "oracle").refused("duckdb, sqlite")
    assert cli("export", "p", "-o", "p.py", "--dialect", "sqlite").refused("for a .sql file")


def test_duckdb_stops_where_it_has_loaded_words_as_truth_values(store):
    Path("log.csv").write_text("side,action,reward,next_side,done\nT,0,0,T,1\nF,1,0,F,1\n")
    written(store, policy([("T", [1]), ("#", [0])]), alcs.environment("log.csv"))
    with pytest.raises(duckdb.Error, match="side as VARCHAR"):
        in_duckdb("duckdb.sql", "'log.csv'")
    assert in_duckdb("duckdb.sql", "read_csv('log.csv', all_varchar = true)") == [1, 0]


def test_a_record_without_fields_is_read_by_its_rules_symbols(store):
    spec = small_log().spec
    bare = spec.model_copy(update={"log": spec.log.model_copy(update={"fields": None})})
    rules = policy(
        [([{"from": "2", "to": "inf"}, "true", "#", ">=1"], [1]), ("####", [0])], environment=bare.document()
    )
    decide = written(store, replace(rules, attribute_names=spec.log.attributes))
    rows = [{"n": n, "wet": wet, "word": "a", "x": 1.0} for n in (1.0, 2.0) for wet in (False, True)]
    assert [alcs.predict(store.population("p"), row).choice.rule for row in rows] == [2, 2, 2, 1]
    assert [decide(row)[0] for row in rows] == [0, 0, 0, 1]
    assert [run(f"{dialect}.sql", pa.Table.from_pylist(rows)) for dialect, run in RUNNERS.items()] == [[0, 0, 0, 1]] * 2
