"""Commands that look after a store's file."""

from pathlib import Path
from typing import Annotated

import typer

import alcs_db as alcs
from alcs_db.errors import StoreError

from . import options as opt
from .output import progress_bar, say, show

app = typer.Typer(name="db", help="Check, back up or shrink the store's file.", no_args_is_help=True)


@app.command()
def check(form: opt.FormatOption = None, store: opt.StoreOption = None) -> None:
    """Verify the links between tables and each population's content hash, and name what is damaged."""
    target = opt.store_at(store)
    with progress_bar("Checking") as progress:
        faults = alcs.check(target, progress)
    if len(faults) or form is not None:
        show(faults, form)
    if len(faults):
        raise StoreError(f"{target} is damaged. Restore a backup, or `alcs archive` the sound runs into a new store.")
    say(f"{target} is sound.")


@app.command()
def backup(
    path: Annotated[Path | None, typer.Argument(help="Default: beside the store, with the time in its name.")] = None,
    store: opt.StoreOption = None,
) -> None:
    """Make a consistent copy of the store, while others go on working."""
    say(f"Wrote {alcs.backup(opt.store_at(store), path)}.")


@app.command()
def vacuum(store: opt.StoreOption = None) -> None:
    """Give back the disk space of deleted runs. Safe to kill."""
    before, after = alcs.vacuum(opt.store_at(store))
    say(f"The store went from {before / 1e6:,.1f} MB to {after / 1e6:,.1f} MB.")
