"""A server on loopback: under load, killed under load, and serving pages of the paper's store."""

import re
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import httpx

import alcs_db as alcs
from alcs_db.store.records import Snapshot, content_hash

from .tools import ALCS, Bench, Figures, seconds

_QUERY = """
    SELECT count(*) AS wrong
    FROM population LEFT JOIN (SELECT population_id, count(*) AS n FROM rule GROUP BY ALL) USING (population_id)
    WHERE n IS DISTINCT FROM rules
"""


@contextmanager
def serving(path: Path, *options: object, port: int = 0) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    arguments = [ALCS, "serve", "--store", str(path), "--port", str(port), *map(str, options)]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr
            found = re.search(r"http://\S+", line := process.stderr.readline())
            if found is None:
                raise RuntimeError(line)
            httpx.get(found[0], timeout=60)
            yield found[0], process
        finally:
            process.terminate()
            process.communicate()


def under_load(path: Path, duration: float, kill: bool, writers: int = 16, readers: int = 4) -> dict[str, Any]:
    agent = alcs.Agent("beacs", alcs.environment("Woods101", slip=0.25), seed=1)
    agent.explore(2000)
    population, acknowledged, errors = agent.population(), dict[str, float](), list[str]()
    answers: list[int] = []

    def client(url: str, number: int) -> None:
        store, deadline = alcs.open_store(url), time.monotonic() + duration
        while time.monotonic() < deadline:
            name = f"client{number}-{time.monotonic_ns()}"
            try:
                if number < writers:
                    acknowledged[name] = seconds(partial(alcs.save, store, name, population))
                else:
                    answers.append(store.sql(_QUERY)[0]["wrong"])
            except alcs.AlcsError as error:
                errors.append(str(error))

    with serving(path) as (url, process), ThreadPoolExecutor(writers + readers) as pool:
        clients = [pool.submit(client, url, number) for number in range(writers + readers)]
        if kill:
            time.sleep(duration / 2)
            process.kill()
            process.wait()
            with serving(path, port=int(url.rpartition(":")[2])):
                pool.shutdown()
        for finished in clients:
            finished.result()
    store, expected = alcs.open_store(path), content_hash(Snapshot(population))
    whole = set(store.sql("SELECT run FROM populations WHERE content_hash = ?", [expected])["run"])
    return {
        "killed": kill,
        "writes": len(acknowledged),
        "rules_each": len(population),
        "median_write_seconds": median(acknowledged.values()),
        "queries": len(answers),
        "errors": len(errors),
        "lost": len(acknowledged.keys() - whole),
        "partial_reads": sum(answers),
        "faults": len(alcs.check(store)),
    }


def load(bench: Bench) -> Figures:
    for kill in (False, True):
        yield under_load(bench.fresh("load"), 60, kill)


def pages(bench: Bench) -> Figures:
    """The request behind each view, for the store's largest population and a middling one."""
    sized = alcs.open_store(bench.paper_store).sql(
        "SELECT run, rules FROM populations WHERE label = 'final' ORDER BY rules"
    )
    with (
        serving(bench.paper_store, "--read-only") as (url, _),
        httpx.Client(base_url=f"{url}/api/", timeout=60) as client,
    ):
        for place in (len(sized) // 2, len(sized) - 1):
            row, run = sized[place], sized[place]["run"]
            views: dict[str, tuple[str, dict[str, Any]]] = {
                "runs": ("runs", {"search": "beacs", "sort": "steps"}),
                "run": ("run", {"name": run}),
                "population": ("population", {"reference": run, "sort": "quality"}),
                "about": ("about", {"reference": run}),
                "cell": ("prediction", {"reference": run}),
                "search": ("population", {"reference": run, "search": "exit to the"}),
                "rule": ("rule", {"reference": run, "number": row["rules"] - 1}),
                "trial": ("trial", {"reference": run}),
                "experiment": ("experiment", {"name": run.partition("/")[0]}),
                "preview": ("removals", {"reference": run, "preview": True}),
                "removals": ("removals", {"reference": f"{run}:cracs"}),
                "compare": ("compare", {"a": run, "b": f"{run}:cracs"}),
                "compare_runs": ("compare", {"a": run, "b": sized[place - 1]["run"]}),
                "console": ("store", {}),
            }

            def fetch(route: str, parameters: dict[str, Any]) -> None:
                client.get(route, params=parameters).raise_for_status()

            yield {"rules": row["rules"]} | {view: seconds(partial(fetch, *asked), 5) for view, asked in views.items()}
