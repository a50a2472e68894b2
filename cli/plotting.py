"""Commands that draw."""

from pathlib import Path
from typing import Annotated, Any

import typer

import alcs_db as alcs

from . import options as opt
from .output import say

app = typer.Typer(
    name="plot", help="Draw learning curves, a policy, play against size, or removals.", no_args_is_help=True
)

Picture = Annotated[Path, typer.Option("--output", "-o", help="A .png, .svg or .pdf file.")]


def _save(figure: Any, path: Path) -> None:
    alcs.save_figure(figure, path)
    say(f"Wrote {path}.")


@app.command()
def curves(
    runs: Annotated[list[str], typer.Argument(metavar="RUN", help="Runs, or groups such as tag=old and 'x/*'.")],
    output: Picture,
    metric: Annotated[list[str] | None, typer.Option(help="A panel each. Default: steps, knowledge, rules.")] = None,
    by: Annotated[str, typer.Option(help="Along the bottom: trials, steps or updates.")] = "trials",
    smooth: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="A moving mean over N points. Default: only for long curves.")
    ] = None,
    store: opt.StoreOption = None,
) -> None:
    """Learning curves. Runs that differ only in their seed make one curve, with a 95% band."""
    _save(alcs.plot_curves(opt.store_at(store), runs, metric or (), by=by, smooth=smooth), output)


@app.command()
def policy(populations: opt.References, output: Picture, env: opt.Env = None, store: opt.StoreOption = None) -> None:
    """The greedy policy and its values, before and after compaction, with aliased cells marked."""
    _save(alcs.plot_policy(opt.store_at(store), populations, environment=env), output)


@app.command()
def removals(populations: opt.References, output: Picture, store: opt.StoreOption = None) -> None:
    """What compactions removed, by reason."""
    _save(alcs.plot_removals(opt.store_at(store), populations), output)


@app.command()
def frontier(
    population: opt.Reference,
    output: Picture,
    max_rules: Annotated[int | None, typer.Option(min=1, metavar="N", help="The longest list to try.")] = None,
    store: opt.StoreOption = None,
) -> None:
    """Play against size: the best list of each length, beside the rules, CRACS and cover."""
    _save(alcs.plot_frontier(opt.store_at(store), population, max_rules=max_rules), output)
