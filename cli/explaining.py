"""Commands that show rules and say what they mean."""

from typing import Annotated

import typer

import alcs_db as alcs

from . import options as opt
from .output import say, show

app = typer.Typer()

_SHOWN_IN_A_TABLE = 30


@app.command("show")
def show_(
    population: opt.Reference,
    limit: Annotated[int | None, typer.Option(min=0, help="Rules to show; 0 for all. Default: 30 in a table.")] = None,
    reliable: Annotated[bool, typer.Option("--reliable", help="Only reliable rules.")] = False,
    sort: Annotated[str, typer.Option(help="The column to sort by; numbers go from highest down.")] = "fitness",
    words: Annotated[bool, typer.Option("--words", help="Read each rule out in words.")] = False,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Show a population's rules, fittest first."""
    rules = opt.store_at(store).population(population)
    if limit is None and form in (None, opt.Format.TABLE):
        limit = _SHOWN_IN_A_TABLE
    rows = alcs.list_rules(rules, sort=sort, reliable=reliable, words=words, limit=limit or None)
    show(rows, form)
    if len(rows) == limit and limit < len(rules):
        say(f"The first {limit} of {len(rules):,} rules. --limit 0 shows all.")
