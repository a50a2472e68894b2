"""Damaged input gives rules or our own error. ALCS_FUZZ sets the mutants per sample."""

import gzip
import io
import json
import os
import pickle
import re
import resource
import subprocess
import zipfile
from pathlib import Path
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from samples import ALCS, DATA, population, random_rules, rule

import alcs_db as alcs
from alcs_db.errors import AlcsError
from alcs_db.experiments.grid import load_grid
from alcs_db.formats.disk import as_text, parse_json
from alcs_db.rules.invariants import problem_of
from alcs_db.service.store_jobs import uploaded_records
from alcs_db.store.bundle import bundle_bytes, read_bundle
from alcs_db.training.stopping import Stopping

MUTANTS = int(os.environ.get("ALCS_FUZZ", 120))
SLOW_MUTANTS = MUTANTS // 3  # for samples whose every mutant goes through a store
PIECES = [
    *b'# { } [ ] " , : | \\ - . 0 -1 nan inf 1e999 null true [] {} "" 99999999999999999999 \xff \x00 \xc2\xb2'.split(),
    b"\n",
    b" ",
    b"",
    b"9" * 5000,
]


def mutant(random, content):
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(content) + 1)
        end = start + random.choice([0, 1, 1, 3, 40])
        if random.random() < 0.4 and (word := re.compile(rb'"[^"]*"|[\w.]+').search(content, start)):
            start, end = word.span()
        other = random.randrange(len(content) + 1)
        piece = random.choice(
            [random.choice(PIECES)] * 3 + [content[other : other + 20], random.randbytes(end - start)]
        )
        content = content[:start] + piece + content[end:] * (random.random() > 0.03)
    return content


def survives(name, content, read, mutate=mutant, fewest_read=1, mutants=MUTANTS):
    """The whole file is read, and of its mutants so many are read and some refused."""
    Path(name).write_bytes(content)
    read(name)
    random, accepted = Random(name), 0
    for _ in range(mutants):
        Path(name).write_bytes(mutate(random, content))
        try:
            read(name)
            accepted += 1
        except AlcsError:
            continue
    return fewest_read <= accepted < mutants


def read_soundly(name):
    for found in alcs.read_populations(name, notice=len).values():
        assert problem_of(found) is None


@pytest.mark.parametrize(
    "name",
    [
        "lists.json",
        "distributions.json",
        "lists.csv",
        "distributions.csv",
        "plain.parquet",
        "paired.json",
        "paired.csv",
    ],
)
def test_our_own_forms(name):
    shape = name.split(".")[0]
    paired = [{"condition": ["0", "#"], "genotype": genotype} for genotype in ("0? 11", "?? 00")]
    rules = (
        population(paired, action_count=3)
        if shape == "paired"
        else population(random_rules(Random(1), shape, 4, 3), learner="beacs", environment={"id": "Maze4"})
    )
    alcs.write_population(rules, name)
    assert survives(name, Path(name).read_bytes(), read_soundly)


@pytest.mark.parametrize(
    "name",
    [
        "beacs-MazeF4.pkl",
        "pyalcs3-woods100-pee.agent.pkl",
        "beacs-MazeF4.txt",
        "pyalcs3-woods100-pee.printed.txt",
        "pyalcs15-corridor20.printed.txt",
    ],
)
def test_the_peers_forms(name):
    assert survives(name, (DATA / "peers" / name).read_bytes(), read_soundly)


def test_logs():
    steps = b"episode;x;s;action;reward;next_x;next_s;done\n"
    steps += b"1;0,5;(1, a);up;-1;1,5;(2, b);no\n2;1,5;(2, b);down;1;0,5;(1, a);yes\n"
    assert survives("steps.csv", steps, lambda name: alcs.Agent("acs2", alcs.environment(name, bins="x=2")).explore(1))


@pytest.mark.parametrize("name", ["policy.json", "policy.csv", "policy.parquet"])
def test_policies(name):
    rules = [
        {"condition": [{"from": "1", "to": "4"}, "#"], "actions": [0, 1]},
        {"condition": [["0", "2"], "a"], "actions": [0, 1], "shares": [0.25, 0.75]},
        {"condition": ["#", "#"], "actions": [1]},
    ]
    alcs.write_population(population(rules, learner="policy", attribute_names=["a long name " * 9, "b"]), name)
    assert survives(name, Path(name).read_bytes(), read_soundly)


def test_logs_of_whole_states_and_in_parquet():
    def learn(name):
        alcs.Agent("acs2", alcs.environment(name)).explore(1)

    steps = b"Title\nstate,action,reward,next_state,terminated,truncated\n"
    steps += b'"[0, 1]",0,0,"[1, 1]",0,0\n"[1, 1]",1,1.5,"[2, 0]",1,0\n"[0, 1]",1,0,"[0, 0]",0,1\n'
    assert survives("steps.csv", steps, learn)
    table = pa.table({"x": [0, 1], "action": ["a", "b"], "reward": [0.0, 1.0], "next_x": [1, 2], "done": [False, True]})
    pq.write_table(table, buffer := io.BytesIO(), compression="none")
    assert survives("steps.parquet", buffer.getvalue(), learn)


def _as_text(read):
    return lambda name: read(Path(name).read_bytes().decode(errors="replace"))


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("knowledge>=99.5", lambda text: Stopping([text])),
        ("row=4,column=4", lambda text: alcs.environment("FrozenLake-v1", split=text)),
        ("1,2,-0.03/0/0.03,6:-1:1", lambda text: alcs.environment("CartPole-v1", bins=text)),
    ],
    ids=["until", "split", "bins"],
)
def test_options(text, read):
    assert survives("option", text.encode(), _as_text(read))


def test_a_method_in_sql(store):
    alcs.save(store, "run", population(random_rules(Random(1), "plain", 6, 3)))
    query = b"-- 'weak': its quality is low, unlike {subsumer}'s\n"
    query += b"SELECT rule_no, 'weak' AS reason FROM source WHERE quality < 0.5 AND rule_no > 1"
    assert survives(
        "method.sql", query, lambda name: alcs.compact(store, "run", method=name, dry_run=True), mutants=SLOW_MUTANTS
    )


@pytest.mark.parametrize("learner", ["acs2er", "beacs"])
def test_checkpoints(learner):
    """These have a buffer, a guide and evidence. Compiled code indexes with what they say."""
    place, parameters = alcs.environment("FrozenLake-v1"), {"replays": 2, "buffer_size": 6, "buffer_min": 2}
    (first := alcs.Agent(learner, place, parameters=parameters)).explore(2)

    def resume(name):
        agent = alcs.Agent(learner, place, parameters=parameters, population=first.population())
        agent.restore(parse_json(as_text(Path(name).read_bytes())))
        agent.explore(2)

    assert survives("checkpoint.json", json.dumps(first.checkpoint()).encode(), resume)


def test_uploads(store):
    alcs.train(store, "beacs", "MazeF1", name="run", slip=0.25, trials=20, seed=1)

    def in_a_member(random, content):
        source, target = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
        victim = random.choice(source.namelist())
        with zipfile.ZipFile(target, "w") as bundle:
            for name in source.namelist():
                member = bytearray(source.read(name))
                for _ in range(random.randint(1, 3) * (name == victim)):
                    member[random.randrange(len(member))] = random.choice([0, 1, 127, 255, random.randrange(256)])
                bundle.writestr(name, member)
        return target.getvalue()

    content = bundle_bytes(store.read(["run"]))
    assert survives("upload", content, lambda name: uploaded_records(Path(name).read_bytes()), in_a_member)


def test_mazes_and_experiments():
    assert survives("woods.txt", b".....\n.OQF.\n.OOO.\n..G..\n", alcs.environment)
    study = b'learners = "acs2"\nenvironments = [{id = "Maze4", trials = 9, parameters = {mu = 0.1}}]\n'
    study += b'preset = "pyalcs"\npolicies = [true, 3, {gamma = 0.9, label = "p"}]\n'
    study += b'[[phases]]\ntrials = 5\n[[phases]]\nenvironment = "Maze5"\nslip = 0.1\nparameters = {beta = 0.2}\n'
    assert survives("study.toml", study, lambda name: (load_grid(name).policy_options(), load_grid(name).plans()))
    assert survives("maze.txt", b"Title\n#####\n#..G#\n#.#.#\n#####\n", alcs.environment)
    grid = b'learners = ["acs2"]\nenvironments = ["Maze4", {id = "MazeF1", max_steps = 9}]\n'
    grid += b"seeds = 2\nslip = [0, 0.1]\n[parameters]\nbeta = [0.1, 0.2]\n[[compactions]]\ntheta_r = 0.8\n"
    assert survives("grid.toml", grid, lambda name: (load_grid(name).requests(), load_grid(name).plans()))
    Path("grid.toml").write_text(f"seeds = {'9' * 5000}")
    with pytest.raises(AlcsError, match="not valid TOML"):
        load_grid("grid.toml")


def _with_a_changed_value(random, content):
    """Checksums stop damaged bytes, so this makes whole archives whose tables hold nonsense."""
    source, target = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    victim = random.choice(source.namelist())
    with zipfile.ZipFile(target, "w") as archive:
        for name in source.namelist():
            member = source.read(name)
            if name == victim and name.endswith(".json"):
                member = mutant(random, member)
            elif name == victim:
                table = pq.read_table(io.BytesIO(member))
                column = random.choice(table.schema)
                rows = table.to_pylist()
                texts = ["", "#", "{}", "[]", "null", "final", '{"id": 3}']
                options = (
                    texts
                    if column.type == pa.string()
                    else [[]]
                    if pa.types.is_list(column.type)
                    else []
                    if column.type == pa.bool_()
                    else [-1, 0, 2, 30000]
                )
                random.choice(rows)[column.name] = random.choice([None, *options])
                pq.write_table(pa.Table.from_pylist(rows, table.schema), buffer := io.BytesIO())
                member = buffer.getvalue()
            archive.writestr(name, member)
    return target.getvalue()


def test_archives(store, tmp_path):
    alcs.train(store, "beacs", "MazeF1", name="run", slip=0.25, trials=60, seed=1)
    alcs.compact(store, "run", method="cover")
    alcs.policy(store, "run", play=0)
    alcs.archive(store, "run", "whole.alcs")
    content, target = Path("whole.alcs").read_bytes(), alcs.open_store(tmp_path / "target.duckdb")

    def restore(name):
        alcs.import_files(target, name)
        assert not len(alcs.check(target))
        target.delete(sorted(target.names()))

    # Checksums guard nearly every byte, and the bytes differ from run to run, so it may be that no mutant is read.
    assert survives("bytes.alcs", content, lambda name: list(read_bundle(Path(name))), fewest_read=0)
    assert survives("values.alcs", content, restore, _with_a_changed_value, mutants=SLOW_MUTANTS)


def _document(*rules):
    return json.dumps({"format": "alcs-population/1", "rules": list(rules)}).encode()


def _parquet_bomb():
    column = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), 200_000), ["0" * 1_000_000])
    pq.write_table(
        pa.table({"condition": column}), buffer := io.BytesIO(), store_schema=False, dictionary_pagesize_limit=2**22
    )
    return buffer.getvalue()


def _zip_bomb():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", bytes(300 * 2**20))
    return buffer.getvalue()


def _repeated(start, middle, end):
    return gzip.compress(start + middle * 33_000_000 + end)


def _shared_lists():
    nested = []
    for _ in range(200):
        nested = [nested, nested]
    return pickle.dumps(nested)


HUGE = {
    "bomb.json.gz": (lambda: gzip.compress(bytes(2**24), 1) * 1000, "256 MiB"),
    "objects.json.gz": (lambda: _repeated(b'{"format": "alcs-population/1", "rules": [', b"{},", b"{}]}"), "rule 0"),
    "lists.json.gz": (lambda: _repeated(b'{"rules": [], "parameters": [', b"[],", b"[]]}"), "over 8 MiB"),
    "rows.csv.gz": (lambda: _repeated(b"condition,actions,effect\n", b",,\n", b""), "times its size"),
    "bomb.parquet": (_parquet_bomb, "256 MiB"),
    "bomb.alcs": (_zip_bomb, "256 MiB"),
    "deep.json": (lambda: b"[" * 1_000_000, "nested"),
    "deep.pkl": (_shared_lists, "nested"),
    "wide.json": (lambda: _document(rule("0" * 257, 0, "1" * 257)), "256"),
    "action.json": (lambda: _document(rule("0", 10**9, "1")), "4096"),
    "symbols.json": (lambda: _document(*(rule([str(n)], 0, "#") for n in range(17_000))), "16,384"),
}


@pytest.mark.parametrize("name", HUGE)
def test_input_past_a_limit_is_refused_under_a_cap_on_memory_and_time(name):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    make, words = HUGE[name]
    Path(name).write_bytes(make())
    result = subprocess.run([ALCS, "import", name], preexec_fn=cap, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert words in result.stderr
