"""The command that compacts."""

from typing import Annotated

import typer

import alcs_db as alcs
from alcs_db.errors import InputError

from . import options as opt
from .output import progress_bar, show

app = typer.Typer()


@app.command()
def compact(
    populations: Annotated[list[str] | None, typer.Argument(metavar="POP", help="Each RUN:LABEL, or RUN.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every population but checkpoints and compactions.")] = False,
    method: Annotated[
        str, typer.Option(help="cracs, cover, cra, cra2, pdrc, qrc, or your own FILE.sql or FILE.py:FUNCTION.")
    ] = "cracs",
    label: Annotated[str | None, typer.Option(help="The result's label. Default: the method.")] = None,
    set_: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="An option of your method.")
    ] = None,
    theta_r: Annotated[float | None, typer.Option(help="Reliability threshold. Default: as trained.")] = None,
    theta_exp: Annotated[int | None, typer.Option(help="Experience threshold. Default: as trained.")] = None,
    as_published: Annotated[bool, typer.Option("--as-published", help="Give the authors' exact result.")] = False,
    transfer_rewards: Annotated[
        bool, typer.Option("--transfer-rewards", help="Average each kept rule's rewards with those it subsumes.")
    ] = False,
    drop_unreliable: Annotated[bool, typer.Option("--drop-unreliable", help="Remove unreliable rules too.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the result, but store nothing.")] = False,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Compact populations into new ones. The originals stay, and each removal is recorded."""
    from alcs_db.compaction.method import RESERVED

    if bool(populations) == every:
        raise InputError("Name the populations to compact, or give --all, but not both.")
    switches = {"as_published": as_published, "transfer_rewards": transfer_rewards, "drop_unreliable": drop_unreliable}
    options = opt.assignments(set_) | {name: True for name, on in switches.items() if on}
    thresholds = {"theta_r": theta_r, "theta_exp": theta_exp}
    options |= {name: value for name, value in thresholds.items() if value is not None}
    if reserved := options.keys() & RESERVED:
        raise InputError(f"--set is for a method's own options, and {min(reserved)} cannot be one.")
    with progress_bar("Compacting") as progress:
        rows = alcs.compact(
            opt.store_at(store),
            populations or None,
            method=method,
            label=label,
            dry_run=dry_run,
            progress=progress,
            **options,
        )
    show(rows, form)
