"""Commands that move rules between a store and files."""

from pathlib import Path
from typing import Annotated

import typer

import alcs_db as alcs
from alcs_db.errors import InputError

from . import options as opt
from .environment_options import EnvironmentOptions, with_environment_options
from .output import say, show

app = typer.Typer()


@app.command("import")
@with_environment_options
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE")],
    name: Annotated[str | None, typer.Option(help="The run's name. Default: the file's.")] = None,
    learner: Annotated[str | None, typer.Option(help="The learner that made the rules.")] = None,
    attributes: Annotated[int | None, typer.Option(min=1, help="How many a printout's rules have.")] = None,
    env: opt.Env = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
    *,
    setting: EnvironmentOptions,
) -> None:
    """Store populations from JSON, pickles, printouts, CSV, Parquet or archives. No code in a file is run."""
    if setting.args and env is None:
        raise InputError("Arguments and options for reset need an environment to apply to. Name it with --env.")
    place, slip = setting.applied_to(env), setting.slip
    rows = alcs.import_files(
        opt.store_at(store), files, name=name, environment=place, slip=slip, learner=learner, attributes=attributes
    )
    show(rows, form)


@app.command("set-env")
@with_environment_options
def set_env(
    runs: Annotated[str, typer.Argument(metavar="RUN", help="An imported run, or a group of them.")],
    env: Annotated[str, typer.Argument(help="Any that `alcs train` takes.")],
    store: opt.StoreOption = None,
    *,
    setting: EnvironmentOptions,
) -> None:
    """Give an imported run its environment, or correct it."""
    alcs.set_environment(opt.store_at(store), runs, setting.applied_to(env))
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
