"""This runs the benchmarks by name, and prints a table for each. `python -m benchmarks --help` lists the options."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import alcs_db as alcs

from . import (
    commands,
    environments,
    learners,
    log_files,
    multiplexers,
    paired,
    policies,
    problems,
    pyalcs,
    random_logs,
    sepsis,
    service,
    size,
)
from .tools import Bench, Figures

BENCHMARKS: dict[str, Callable[[Bench], Figures]] = {
    "first": commands.first,
    "learners": learners.measure,
    "pyalcs": pyalcs.beside_pyalcs,
    "grid-policy": pyalcs.grid_policy,
    "multiplexers": multiplexers.measure,
    "replay": pyalcs.replay,
    "grid": commands.grid,
    "compaction": commands.compaction,
    "upkeep": commands.upkeep,
    "transitions": problems.transitions,
    "scaling": commands.scaling,
    "plots": commands.plots,
    "size": size.measure,
    "load": service.load,
    "step": environments.added_to_a_step,
    "gymnasium": environments.measure,
    "logs": problems.logs,
    "log-files": log_files.measure,
    "minigrid": problems.minigrid,
    "recording": problems.recording,
    "live": problems.live_compaction,
    "policies": policies.tasks,
    "lakes": policies.lakes,
    "random-logs": random_logs.measure,
    "intervals": random_logs.intervals,
    "intervals-hazard": partial(random_logs.intervals, hazard=1 - random_logs.GAMMA),
    "sepsis": sepsis.measure,
    "maze-policies": policies.mazes,
    "policy-cost": policies.cost,
    "paired": paired.optima,
    "booker": paired.booker,
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Default: all of {', '.join(BENCHMARKS)}.")] = None,
    authors: Annotated[Path | None, typer.Option(exists=True, help="A checkout of Reasoning-with-ALCS.")] = None,
    peer: Annotated[Path | None, typer.Option("--pyalcs", exists=True, help="A Python that has pyalcs 3.0.")] = None,
    before: Annotated[Path | None, typer.Option(exists=True, help="A folder with an earlier alcs-db.")] = None,
    folder: Annotated[Path, typer.Option(help="Where the stores go. They take about 15 GB.")] = Path(
        "build/benchmarks"
    ),
) -> None:
    if unknown := set(names or ()) - BENCHMARKS.keys():
        raise typer.BadParameter(f"There is no benchmark {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or BENCHMARKS:
        rows = alcs.Rows.of(list(BENCHMARKS[name](Bench(folder.resolve(), authors, peer, before))))
        print(f"\n{name}", *rows.aligned(), sep="\n", flush=True)


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    app()
