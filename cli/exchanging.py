"""Commands that move rules between a store and files."""

from pathlib import Path
from typing import Annotated

import typer

import alcs_db as alcs

from . import options as opt
from .output import say, show

app = typer.Typer()


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE")],
    name: Annotated[str | None, typer.Option(help="The run's name. Default: the file's.")] = None,
    learner: Annotated[str | None, typer.Option(help="The learner that made the rules.")] = None,
    attributes: Annotated[int | None, typer.Option(min=1, help="How many a printout's rules have.")] = None,
    env: opt.Env = None,
    slip: opt.Slip = None,
    env_arg: opt.EnvArgs = None,
    bins: opt.Bins = None,
    split: opt.Split = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Store populations from JSON, pickles, printouts, CSV, Parquet or archives. No code in a file is run."""
    place = opt.environment_from(env, slip, env_arg, bins=bins, split=split)
    rows = alcs.import_files(
        opt.store_at(store), files, name=name, environment=place, slip=slip, learner=learner, attributes=attributes
    )
    show(rows, form)


@app.command("set-env")
def set_env(
    runs: Annotated[str, typer.Argument(metavar="RUN", help="An imported run, or a group of them.")],
    env: Annotated[str, typer.Argument(help="Any that `alcs train` takes.")],
    slip: opt.Slip = None,
    env_arg: opt.EnvArgs = None,
    bins: opt.Bins = None,
    split: opt.Split = None,
    store: opt.StoreOption = None,
) -> None:
    """Give an imported run its environment, or correct it."""
    alcs.set_environment(opt.store_at(store), runs, opt.environment_from(env, slip, env_arg, bins=bins, split=split))
    say(f"The environment of {runs} is now {env}.")


@app.command()
def export(
    population: opt.Reference,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="Ends in .json, .json.gz, .csv, .parquet, .py, .sql, .tex or .md.")
    ],
    dialect: Annotated[str | None, typer.Option(help="For .sql: duckdb or sqlite. Default: duckdb.")] = None,
    store: opt.StoreOption = None,
) -> None:
    """Write a population to a file: without loss, or as code to run, or as a table for a paper."""
    alcs.export(opt.store_at(store), population, output, dialect=dialect)
    say(f"Wrote {output}.")


@app.command()
def archive(
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write, such as paper.alcs.")],
    names: Annotated[list[str] | None, typer.Argument(metavar="RUN", help="Names, or patterns with *.")] = None,
    tag: opt.Tags = None,
    experiment: opt.Experiment = None,
    store: opt.StoreOption = None,
) -> None:
    """Write whole runs as one portable file of Parquet tables, which `alcs import` reads."""
    source = opt.store_at(store)
    chosen = source.select(names or (), tags=tag or (), experiment=experiment)
    alcs.archive(source, chosen, output)
    say(f"Wrote {len(chosen):,} run{'s' * (len(chosen) != 1)} to {output}.")
