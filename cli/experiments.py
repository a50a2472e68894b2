"""Commands for grids of runs."""

import time
from pathlib import Path
from typing import Annotated

import typer

import alcs_db as alcs

from . import options as opt
from .output import progress_bar, say

app = typer.Typer(name="experiment", help="Run a grid of runs, and report on it.", no_args_is_help=True)


def _split(values: list[str] | None) -> list[str]:
    return [name.strip() for value in values or () for name in value.split(",")]


@app.command()
def run(
    spec: Annotated[
        str, typer.Argument(help="A TOML file, or cracs-2023, compactors, booker, replay-2022 or average-reward-2021.")
    ],
    name: Annotated[str | None, typer.Option(help="The experiment's name. Default: the file's.")] = None,
    learner: Annotated[list[str] | None, typer.Option(help="Only these of its learners.")] = None,
    env: Annotated[list[str] | None, typer.Option(help="Only these of its environments.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Seeds 1 to this, in place of the file's.")] = None,
    trials: Annotated[int | None, typer.Option(min=0, help="In place of the file's.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Default: one per core.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="tcp://HOST:PORT", help="Run on a Dask cluster.")] = None,
    store: opt.StoreOption = None,
) -> None:
    """Train, compact and evaluate a grid. Run it again to do only what is missing."""
    started = time.monotonic()
    with progress_bar("Training") as progress:
        outcome = alcs.run_experiment(
            opt.store_at(store),
            spec,
            learners=_split(learner),
            environments=_split(env),
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            name=name,
            seeds=seeds,
            trials=trials,
        )
    say(
        f"{outcome.name}: {outcome.runs - len(outcome.failed):,} of {outcome.runs:,} runs are done "
        f"({outcome.trained:,} trained now, in {time.monotonic() - started:.0f} s). "
        f"Next: alcs experiment report {outcome.name} -o report"
    )
    if outcome.failed:
        raise alcs.AlcsError(f"{len(outcome.failed)} failed, as listed above. The same command tries them again.")


@app.command()
def report(
    name: Annotated[str, typer.Argument(help="A stored experiment.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    store: opt.StoreOption = None,
) -> None:
    """Write one HTML page, with its tables as CSV and LaTeX and its figures as SVG and PDF."""
    say(f"Wrote {alcs.write_report(opt.store_at(store), name, output)}.")
