"""These benchmarks time whole commands. With `--before`, an earlier install runs the same ones in turn."""

import shutil
from functools import partial
from itertools import product

from . import workloads
from .tools import Bench, Figures, Side

_SIZES = (10_000, 100_000)
_ORIGINAL_RULES = "SELECT sum(rules)::BIGINT FROM population WHERE source_id IS NULL"


def first(bench: Bench) -> Figures:
    def train(side: Side) -> dict[str, float]:
        return side.command("train", "beacs", "Woods101", "--slip", 0.25, "--compact", "--store", side.fresh("first"))

    def cold(side: Side) -> dict[str, float]:
        shutil.rmtree(side.variables["NUMBA_CACHE_DIR"], ignore_errors=True)
        return train(side)

    yield from bench.on_each_side("The README's first command, cold", cold, 3)
    yield from bench.on_each_side("The same, warm", train, 9)
    yield from bench.on_each_side("alcs --help", lambda side: side.command("--help"), 5)


def grid(bench: Bench) -> Figures:
    """The sides take turns to add six seeds, since a shared machine's speed drifts within minutes."""
    costs: dict[Side, list[dict[str, float]]] = {side: [] for side in bench.sides}
    for side in costs:
        warming = ("--env", "Woods100", "--seeds", 1, "--store", side.fresh("warming"))
        side.command("experiment", "run", "cracs-2023", *warming)
    paths = {side: side.fresh("paper") for side in costs}
    for seeds, side in product(range(6, 31, 6), costs):
        costs[side].append(side.command("experiment", "run", "cracs-2023", "--seeds", seeds, "--store", paths[side]))

    def totals(side: Side) -> dict[str, float]:
        return {
            **{name: sum(turn[name] for turn in costs[side]) for name in ("seconds", "cpu_seconds")},
            "peak_gb": max(turn["peak_gb"] for turn in costs[side]),
            "learning_seconds": side.call(workloads.first_value, paths[side], "SELECT sum(seconds) FROM run"),
            "rules": side.call(workloads.first_value, paths[side], _ORIGINAL_RULES),
            "store_mb": paths[side].stat().st_size / 1e6,
        }

    yield from bench.on_each_side("The paper's grid", totals)


def compaction(bench: Bench) -> Figures:
    def compact(method: str, side: Side) -> dict[str, float]:
        copy = shutil.copy(side.paper_store, side.fresh("copy"))
        cost = side.command("compact", "--all", "--method", method, "--label", "timed", "--store", copy)
        return cost | {"rules_a_second": side.call(workloads.first_value, copy, _ORIGINAL_RULES) / cost["seconds"]}

    yield from bench.on_each_side("CRACS", partial(compact, "cracs"), 3)
    yield from bench.on_each_side("Cover", partial(compact, "cover"))


def upkeep(bench: Bench) -> Figures:
    def maintain(subcommand: str, side: Side) -> dict[str, float]:
        return side.command("db", subcommand, "--store", shutil.copy(side.paper_store, side.fresh("copy")))

    for subcommand in ("check", "vacuum"):
        yield from bench.on_each_side(f"alcs db {subcommand}", partial(maintain, subcommand))


def _growth(arguments: tuple[str, ...], side: Side) -> dict[str, float]:
    """Give a command's cost on the larger populations, and how much more CPU time that is than on the smaller."""
    small, large = (side.command(*arguments, "--store", side.folder / f"pair-{rules}.duckdb") for rules in _SIZES)
    return large | {"cpu_over_that_of_10k": large["cpu_seconds"] / small["cpu_seconds"]}


def scaling(bench: Bench) -> Figures:
    for attributes, effects in ((8, 200), (8, 2), (37, 2)):
        for side, rules in product(bench.sides, _SIZES):
            side.call(workloads.save_random_pair, side.fresh(f"pair-{rules}"), rules, attributes, effects)
        for arguments in (("compare", "a", "b"), ("consensus", "a", "b"), ("compact", "a", "--dry-run")):
            work = f"{arguments[0]}, 100,000 rules of {attributes} attributes and {effects} effects"
            yield from bench.on_each_side(work, partial(_growth, arguments))


def plots(bench: Bench) -> Figures:
    def policy(side: Side) -> dict[str, float]:
        side.call(workloads.train_in_large_maze, path := side.fresh("maze"), 100)
        return side.command("plot", "policy", "large", "-o", side.folder / "maze.png", "--store", path)

    def curve(side: Side) -> dict[str, float]:
        side.call(workloads.log_long_curve, path := side.fresh("curve"), 200_000)
        cost = side.command("plot", "curves", "long", "-o", picture := side.folder / "curve.svg", "--store", path)
        return cost | {"svg_mb": picture.stat().st_size / 1e6}

    yield from bench.on_each_side("The policy of a maze of 10,000 cells", policy)
    yield from bench.on_each_side("A curve of 200,000 points", curve)
