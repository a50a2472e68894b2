"""This times everyday work on the paper's store, and on one that holds each of its runs ten times."""

import itertools
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import duckdb
import httpx

import alcs_db as alcs
from alcs_db.store.locking import CONFIG, NO_PROGRESS_BAR
from alcs_db.store.schema import metadata

from .service import serving
from .tools import Bench, Figures, seconds

_COPIES = 9


def _tenfold(original: Path, path: Path) -> Path:
    """Write a store with ten times the runs of the original. Each copy is an experiment of its own."""
    with duckdb.connect(shutil.copy(original, path), config=CONFIG) as connection:
        connection.execute(f"{NO_PROGRESS_BAR}; ATTACH '{original}' AS original (READ_ONLY)")
        [(runs, populations)] = connection.execute("SELECT max(run_id), max(population_id) FROM population").fetchall()
        for n, table in itertools.product(range(1, _COPIES + 1), metadata.tables.values()):
            changes = {"run_id": f"run_id + {n * runs}"}
            changes |= {key: f"{key} + {n * populations}" for key in ("population_id", "parts_id", "source_id")}
            if table.name == "run":
                changes |= {name: f"'copy{n}-' || {name}" for name in ("name", "experiment")} | {"uuid": "uuid()"}
            replaced = ", ".join(f"{value} AS {name}" for name, value in changes.items() if name in table.columns)
            connection.execute(f"INSERT INTO {table.name} SELECT * REPLACE ({replaced}) FROM original.{table.name}")
    return path


def _views(run: str, rules: int, other: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """Give the route and the parameters of the request behind each view of the page."""
    return {
        "Runs": ("runs", {}),
        "Runs, searched and sorted": ("runs", {"search": "beacs", "sort": "steps"}),
        "A run": ("run", {"name": run}),
        "Its curves": ("curves", {"runs": [run]}),
        "A population's maze and key": ("about", {"reference": run}),
        "Its rules": ("population", {"reference": run, "sort": "quality"}),
        "A search of their words": ("population", {"reference": run, "search": "exit to the"}),
        "A prediction": ("prediction", {"reference": run}),
        "A rule, with its history": ("rule", {"reference": run, "number": rules - 1}),
        "A trial": ("trial", {"reference": run}),
        "A compaction's preview": ("removals", {"reference": run, "preview": True}),
        "Removed rules": ("removals", {"reference": f"{run}:cracs"}),
        "Compared with its compaction": ("compare", {"a": run, "b": f"{run}:cracs"}),
        "Compared with another run": ("compare", {"a": run, "b": other}),
        "Populations to compare with": ("offers", {"typed": "beacs", "beside": run}),
        "The experiments": ("experiments", {}),
        "The whole experiment": ("experiment", {"name": run.partition("/")[0]}),
        "The console": ("store", {}),
    }


def _work(path: Path, client: httpx.Client, run: str, rules: int, other: str) -> dict[str, Callable[[], object]]:
    store = alcs.open_store(path)
    population = store.population(run)

    def fetch(route: str, parameters: dict[str, Any]) -> None:
        asked = client.post(route, json=parameters) if route == "curves" else client.get(route, params=parameters)
        asked.raise_for_status()

    return {
        "Listing an experiment's runs": partial(store.runs, experiment="cracs-2023"),
        "Listing all runs": store.runs,
        "Reading a population": partial(store.population, run),
        "Writing one more": lambda: alcs.save(store, f"more-{uuid4()}", population),
        **{f"Page: {view}": partial(fetch, *asked) for view, asked in _views(run, rules, other).items()},
    }


def measure(bench: Bench) -> Figures:
    paths = Path(shutil.copy(bench.ours.paper_store, bench.fresh("copy"))), bench.fresh("tenfold")
    _tenfold(bench.ours.paper_store, paths[1])
    sized = alcs.open_store(paths[0]).sql(
        "SELECT run, rules FROM populations WHERE label = 'final' ORDER BY rules, run"
    )
    middling, other = sized[len(sized) // 2], sized[len(sized) // 2 - 1]["run"]
    with serving(paths[0], "--read-only") as (small, _), serving(paths[1], "--read-only") as (large, _):
        clients = [httpx.Client(base_url=f"{url}/api/", timeout=60) for url in (small, large)]
        work = [
            _work(path, client, middling["run"], middling["rules"], other)
            for path, client in zip(paths, clients, strict=True)
        ]
        for name in work[0]:
            once, tenfold = (seconds(calls[name], repeats=7) for calls in work)
            yield {
                "work": name,
                "rules": middling["rules"],
                "seconds": once,
                "tenfold": tenfold,
                "ratio": tenfold / once,
            }
    paths[1].unlink()
