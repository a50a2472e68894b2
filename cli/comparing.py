"""Commands that set populations and runs beside each other."""

from typing import Annotated

import typer

import alcs_db as alcs
from alcs_db.errors import InputError, unknown

from . import options as opt
from .figures import show_all_metrics
from .output import say, show

app = typer.Typer()

_SIDE = "A population, or a group such as tag=old, experiment=x,learner=bacs or 'x/*:cracs'."


@app.command()
def compare(
    a: Annotated[str, typer.Argument(help=_SIDE)],
    b: Annotated[str, typer.Argument(help="Another, to compare it with.")],
    part: Annotated[
        str, typer.Option(help="overview, parameters, metrics, rules, transitions or policy.")
    ] = "overview",
    env: opt.Env = None,
    slip: opt.Slip = None,
    output: opt.Output = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Compare two populations rule by rule, or two groups of runs metric by metric."""
    from alcs_db.analysis.rules.comparison import PARTS

    source = opt.store_at(store)
    output = output and source.output_path(output)
    if part not in PARTS:
        raise unknown("part", part, PARTS)
    if source.is_group(a) or source.is_group(b):
        if part not in ("overview", "metrics") or env or slip is not None:
            raise InputError("Groups are compared by their stored metrics, so --part, --env and --slip do not apply.")
        show(alcs.compare_groups(source, a, b), form, output)
        return
    result = alcs.compare(source, a, b, environment=env, slip=slip)
    if part in ("transitions", "policy") and result.perceptions is None:
        raise InputError(f"There is no {part} part. {result.not_compared}")
    show(getattr(result, part), form, output)
    if part == "overview" and form is None:
        say("For the details, add --part rules, --part transitions or --part policy.")


@app.command()
def consensus(
    populations: opt.References,
    min_share: Annotated[float, typer.Option(help="The share of the runs that must have a rule.")] = 0.8,
    name: Annotated[str | None, typer.Option(help="The new run's name. Default: consensus.")] = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Store the rules that independent runs agree on, as a new run."""
    target = opt.store_at(store)
    run = alcs.consensus(target, populations, min_share=min_share, name=name)
    say(f"Stored {run.name}.")
    figures = alcs.evaluate(target, run.name, trials=None, save=True)
    if opt.is_table(form):
        show_all_metrics(figures)
    else:
        show(figures, form)
