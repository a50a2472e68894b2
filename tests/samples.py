"""Reference files, and random populations of every shape."""

import gzip
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest

import alcs_db as alcs

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
ALCS = str(Path(sysconfig.get_path("scripts"), "alcs"))
EXPECTED = json.loads((DATA / "populations" / "expected.json").read_text())
MARKUP = "<img src=x onerror=alert(1)>&#?"
SHAPES = ("plain", "sequences", "distributions", "lists")


def unprivileged():
    """What to put before a command, since permissions do not bind root unless it gives up overriding them."""
    if sys.platform == "win32":
        pytest.skip("chmod does not protect a folder on Windows")
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    if prefix and not (shutil.which("setpriv") and subprocess.run([*prefix, "true"]).returncode == 0):
        pytest.skip("root ignores permissions, and setpriv cannot take that away here")
    return prefix


def reference_path(name):
    return DATA / "populations" / f"{name}.json.gz"


def load_json(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def rules_of(population):
    """In the JSON form, each with its number."""
    rules = alcs.to_document(population)["rules"]
    return [rule | {"rule_no": int(number)} for rule, number in zip(rules, population.column("rule_no"), strict=True)]


def population(rules, **header):
    return alcs.from_document({"format": "alcs-population/1", "rules": rules, **header})


def rule(condition, actions, *effects, **figures):
    """Symbols of one character, run together."""
    actions = actions if isinstance(actions, list) else [actions]
    return {
        "condition": list(condition),
        "actions": actions,
        "effects": [{"symbols": list(e)} for e in effects],
    } | figures


def random_rules(random, shape, count, attributes, symbols="012"):
    """Rules drawn from small pools, so that inclusions, duplicates and ties are common at any width."""

    def line(wild):
        return ["#" if random.random() < wild else random.choice(symbols) for _ in range(attributes)]

    def thinned(cells):
        droppable = random.sample(range(attributes), min(attributes, random.choice([0, 1, 2, attributes])))
        return ["#" if at in droppable and random.random() < 0.6 else cell for at, cell in enumerate(cells)]

    def spread(cell):
        if cell == "#" or random.random() > 2 / attributes:
            return cell
        options = {cell, *random.sample(symbols, random.randint(0, 2))}
        return dict.fromkeys(sorted(options), 1 / len(options))

    perceptions, outcomes = [line(0) for _ in range(4)], [["#"] * attributes, *(line(0.4) for _ in range(3))]
    marks = [
        None,
        None,
        None,
        *([sorted(set(random.sample(symbols, random.randint(1, 2)))) for _ in range(attributes)] for _ in range(2)),
    ]
    rules = []
    for _ in range(count):
        chosen = {tuple(o) for o in random.sample(outcomes, random.randint(1, 3) if shape == "lists" else 1)}
        effects = [{"symbols": list(map(spread, o)) if shape == "distributions" else list(o)} for o in sorted(chosen)]
        length = random.choice([1, 1, 2]) if shape in ("sequences", "lists") else 1
        rules.append(
            {
                "condition": thinned(random.choice(perceptions)),
                "actions": [random.randrange(2) for _ in range(length)],
                "effects": [
                    effect | ({"count": random.randint(1, 9)} if shape == "lists" else {}) for effect in effects
                ],
                "mark": random.choice(marks),
                "quality": random.choice([0.3, 0.6, 0.9, 0.95]),
                "experience": random.choice([0, 19, 20, 21, 50]),
                "reward": random.uniform(-5, 100),
            }
        )
    return rules


def interrupt_at(trial):
    def progress(done, *_):
        if done >= trial and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    sent = []
    return progress


def rescued_file(message):
    return re.search(r"alcs import (\S+)", message)[1]


def wait_for(condition, process=None):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None
        time.sleep(0.1)


def policy(rules, **header):
    """From pairs of a condition and its actions, or a dictionary of their shares."""
    listed = [
        {"rule_no": number, "condition": list(condition), "actions": list(act)}
        | ({"shares": list(act.values())} if isinstance(act, dict) else {})
        for number, (condition, act) in enumerate(rules, 1)
    ]
    return population(listed, learner="policy", **header)


def random_policy(random, alphabets, count, **header):
    """Attributes whose symbols are all numbers or bins get ranges, and the others sets."""

    def cell(alphabet):
        if random.random() < 0.5:
            return "#"
        if all(symbol[0] in "-<>0123456789" for symbol in alphabet):
            ends = sorted(random.choices(range(len(alphabet)), k=2))
            first, last = (alphabet[at] for at in ends)
            return {"from": random.choice([first, first, "-inf"]), "to": random.choice([last, last, "inf"])}
        return some[0] if len(some := random.sample(alphabet, random.randint(1, len(alphabet)))) == 1 else some

    conditions = [*([cell(alphabet) for alphabet in alphabets] for _ in range(count)), "#" * len(alphabets)]
    acts = [[0], [1], [2], [2, 0, 1], {0: 0.25, 2: 0.75}]
    return policy([(condition, random.choice(acts)) for condition in conditions], **header)


def command_names(group, prefix="alcs"):
    for name, command in group.commands.items():
        yield from command_names(command, f"{prefix} {name}") if hasattr(command, "commands") else [f"{prefix} {name}"]
