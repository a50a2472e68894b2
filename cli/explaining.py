"""Commands that show rules and say what they mean."""

from typing import Annotated

import typer

import alcs_db as alcs
from alcs_db.errors import NotFoundError

from . import options as opt
from .output import headline, say, show

app = typer.Typer()

_SHOWN_IN_A_TABLE = 30
_MATCHES_SHOWN = 10
_PERCEPTION = "Symbols, such as 01110111 or '3 12'; or by name, as x=3,y=12; or a maze's cell as ROW,COLUMN."


@app.command("show")
def show_(
    population: opt.Reference,
    limit: Annotated[int | None, typer.Option(min=0, help="Rules to show; 0 for all. Default: 30 in a table.")] = None,
    reliable: Annotated[bool, typer.Option("--reliable", help="Only reliable rules.")] = False,
    sort: Annotated[str | None, typer.Option(help="The column to sort by; numbers go from highest down.")] = None,
    words: Annotated[bool, typer.Option("--words", help="Read each rule out in words.")] = False,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Show a population's rules, fittest first, or a policy's in their order."""
    rules = opt.store_at(store).population(population)
    if limit is None and opt.is_table(form) and not rules.kind.is_ordered:
        limit = _SHOWN_IN_A_TABLE
    rows = alcs.list_rules(rules, sort=sort, reliable=reliable, words=words, limit=limit or None)
    show(rows, form)
    if rows.cut:
        say(f"{rows.cut} --limit 0 shows all.")


@app.command()
def why(
    population: Annotated[str, typer.Argument(metavar="POP", help="A compaction or a policy, such as RUN:cracs.")],
    rule: Annotated[int, typer.Argument(min=0, max=2**31, help="The rule's number.")],
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Say why a rule was removed and by which, what a kept rule absorbed, or what a policy's rule is for."""
    explanation = alcs.why(opt.store_at(store), population, rule)
    headline(explanation.summary, form)
    lists_perceptions = opt.is_table(form) and "perception" in explanation.rules.arrow.column_names
    show(explanation.rules.head(_SHOWN_IN_A_TABLE) if lists_perceptions else explanation.rules, form)
    if lists_perceptions and len(explanation.rules) > _SHOWN_IN_A_TABLE:
        say(f"The first {_SHOWN_IN_A_TABLE} of {len(explanation.rules):,}. --format csv gives all.")


@app.command()
def predict(
    population: opt.Reference,
    perception: Annotated[str, typer.Argument(help=_PERCEPTION)],
    rules: Annotated[bool, typer.Option("--rules", help="List all the matching rules instead.")] = False,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Show the greedy choice at a perception, each action's expected outcomes, and the matching rules."""
    stored_rules = opt.store_at(store).population(population)
    prediction = alcs.predict(stored_rules, perception)
    headline(prediction.summary, form)
    show(prediction.rules if rules else prediction.outcomes, form)
    if not rules and opt.is_table(form):
        fittest = prediction.rules.head(_MATCHES_SHOWN)
        if len(fittest) < len(prediction.rules):
            which = f"first {len(fittest)}" if stored_rules.kind.is_ordered else f"{len(fittest)} fittest"
            headline(f"\nThe {which} of {len(prediction.rules):,} matching rules (--rules lists all):", form)
        else:
            headline("\nThe matching rules:", form)
        show(fittest, form)


@app.command()
def plan(
    population: opt.Reference,
    start: Annotated[str, typer.Argument(metavar="FROM", help=_PERCEPTION)],
    goal: Annotated[str, typer.Argument(metavar="TO", help="The same, with # for any symbol; or exit, in a maze.")],
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Find the most probable action sequence through the learned model."""
    steps = alcs.plan(opt.store_at(store).population(population), start, goal)
    if steps is None:
        raise NotFoundError(f"There is no plan: these rules know no way from {start} to {goal}.")
    if not len(steps):
        headline("The start is the goal already.", form)
    show(steps, form)
