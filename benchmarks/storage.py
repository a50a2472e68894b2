"""The paper's grid, and the speed of compacting and reading its store."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

import alcs_db as alcs
from alcs_db.compaction.compacting import compact

from .tools import Bench, Figures, command, seconds

_ONE_RUN = "cracs-2023/bacs/Maze4/1"


def first_command(bench: Bench) -> Figures:
    arguments = ("train", "beacs", "Woods101", "--slip", 0.25, "--compact", "--store")
    command(*arguments, bench.fresh("first"))
    yield {"what": "the README's first command, warm", **command(*arguments, bench.fresh("first"))}
    yield {"what": "alcs --help", "seconds": seconds(lambda: command("--help"), 5)}


def grid(bench: Bench) -> Figures:
    path = bench.fresh("paper")
    cost = command("experiment", "run", "cracs-2023", "--store", path)
    [totals] = alcs.open_store(path).sql("SELECT sum(rules)::BIGINT AS rules FROM population WHERE source_id IS NULL")
    [learning] = alcs.open_store(path).sql("SELECT sum(seconds) AS learning_cpu_seconds FROM run")
    yield {**cost, **learning, **totals, "store_mb": path.stat().st_size / 1e6}


def compaction(bench: Bench) -> Figures:
    copy = Path(shutil.copy(bench.paper_store, bench.fresh("copy")))
    rules = sum(alcs.open_store(copy).sql("SELECT rules FROM population WHERE source_id IS NULL")["rules"])
    for method in ("cracs", "cover"):
        cost = command("compact", "--all", "--method", method, "--label", f"timed-{method}", "--store", copy)
        yield {"method": method, "rules": rules, **cost, "rules_per_second": rules / cost["seconds"]}
    yield {"method": "db check", **command("db", "check", "--store", copy)}
    yield {"method": "db vacuum", **command("db", "vacuum", "--store", copy)}
    copy.unlink()


def _random_population(rules: int, attributes: int, effects: int) -> alcs.Population:
    """Few distinct effects make large families of rules, which is the hard case."""
    random = np.random.default_rng(1)
    symbols = np.array(list("019" if attributes == 8 else "01"))

    def lines(count: int, wild: float) -> list[list[str]]:
        shape = (count, attributes)
        return list(np.where(random.random(shape) < wild, "#", random.choice(symbols, shape)).tolist())

    outcomes = lines(effects, 0.7)
    documents = [
        {"condition": condition, "actions": [n % 2], "effects": [{"symbols": outcomes[n // 2 % effects]}]}
        | {"quality": random.random()}
        for n, condition in enumerate(lines(rules, 0.4 if attributes == 8 else 0.7))
    ]
    return alcs.from_document({"format": "alcs-population/1", "attributes": attributes, "rules": documents})


def scaling(bench: Bench) -> Figures:
    for attributes, effects in ((8, 200), (8, 2), (37, 200), (37, 2)):
        times = []
        for rules in (10_000, 100_000):
            store = alcs.open_store(bench.fresh("scaling"))
            alcs.save(store, "random", _random_population(rules, attributes, effects))
            times.append(seconds(partial(compact, store, "random", dry_run=True), 3))
        figures = {"seconds_10k": times[0], "seconds_100k": times[1], "ratio": times[1] / times[0]}
        yield {"attributes": attributes, "distinct_effects": effects, **figures}


def reading(bench: Bench) -> Figures:
    full, alone = alcs.open_store(bench.paper_store), alcs.open_store(bench.fresh("one"))
    alone.write(full.read([_ONE_RUN], ["final"]))
    from_full, from_one = (1000 * seconds(partial(store.population, _ONE_RUN), 21) for store in (full, alone))
    yield {
        "rules": len(alone.population(_ONE_RUN)),
        "full_ms": from_full,
        "alone_ms": from_one,
        "ratio": from_full / from_one,
    }
