"""Commands that move rules between a store and files."""

from pathlib import Path
from typing import Annotated

import typer

import alcs_db as alcs
from alcs_db.errors import InputError
from alcs_db.phrasing import counted

from . import options as opt
from .environment_flags import EnvironmentFlags, with_environment_flags
from .output import say, show

app = typer.Typer()


@app.command("import")
@with_environment_flags
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE")],
    name: Annotated[str | None, typer.Option(help="The run's name. Default: the file's.")] = None,
    learner: Annotated[str | None, typer.Option(help="The learner that made the rules.")] = None,
    attributes: Annotated[int | None, typer.Option(min=1, help="How many a printout's rules have.")] = None,
    env: opt.Env = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
    *,
    flags: EnvironmentFlags,
) -> None:
    """Store populations from JSON, pickles, printouts, CSV, Parquet or archives. No code in a file is run."""
    if env is None and (flags.env_arg or flags.reset_option):
        raise InputError("Arguments and options for reset need an environment to apply to. Name it with --env.")
    request = flags.request(env)
    rows = alcs.import_files(
        opt.store_at(store),
        files,
        name=name,
        environment=request if env else None,
        slip=flags.slip,
        learner=learner,
        attributes=attributes,
    )
    show(rows, form)


@app.command("set-env")
@with_environment_flags
def set_env(
    runs: Annotated[str, typer.Argument(metavar="RUN", help="An imported run, or a group of them.")],
    env: Annotated[str, typer.Argument(help="Any that `alcs train` takes.")],
    store: opt.StoreOption = None,
    *,
    flags: EnvironmentFlags,
) -> None:
    """Give an imported run its environment, or correct it."""
    alcs.set_environment(opt.store_at(store), runs, flags.request(env))
    say(f"Set the environment of {runs}.")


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
    say(f"Wrote {counted(len(chosen), 'run')} to {output}.")
