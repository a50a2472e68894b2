"""Commands that follow rules: through a trial, and through their run."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import alcs_db as alcs

from . import options as opt
from .environment_flags import EnvironmentFlags, with_environment_flags
from .output import headline, say, show

app = typer.Typer()

_GENERATIONS_SHOWN = 30

Words = Annotated[bool, typer.Option("--words", help="In words, in place of symbols.")]


class Part(StrEnum):
    DESCENT = "descent"
    CHECKPOINTS = "checkpoints"


@app.command()
@with_environment_flags
def trace(
    population: opt.Reference,
    seed: Annotated[int, typer.Option(help="The same one gives the same trial.")] = 0,
    start: Annotated[str | None, typer.Option(metavar="ROW,COLUMN", help="In a maze, the cell to begin at.")] = None,
    words: Words = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Draw it in its maze: .gif, .png, .svg or .pdf. Or rows: .csv."),
    ] = None,
    env: opt.Env = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
    *,
    flags: EnvironmentFlags,
) -> None:
    """Play one trial with the rules frozen: which rule fired at each step, what it expected, and what happened."""
    from alcs_db.formats.outputs import PICTURES

    source = opt.store_at(store)
    trial = alcs.trace(source, population, seed=seed, start=start, environment=flags.request(env))
    if output and output.suffix.lower() in PICTURES:
        alcs.save_trace(trial, output)
        headline(trial.summary, form)
        say(f"Wrote {output}.")
    else:
        headline(trial.summary, form)
        show(trial.rows(words), form, output and source.output_path(output))


@app.command()
def history(
    population: opt.Reference,
    rule: Annotated[int, typer.Argument(min=0, max=2**31, help="The rule's number.")],
    words: Words = False,
    part: Annotated[
        Part | None, typer.Option(case_sensitive=False, help="Default: both in a table, and else the descent.")
    ] = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Show which operator made a rule and from which parents, and its quality over the checkpoints."""
    rule_history = alcs.history(opt.store_at(store), population, rule, words=words)
    headline(rule_history.summary, form)
    if part or not opt.is_table(form):
        show(rule_history.checkpoints if part == Part.CHECKPOINTS else rule_history.descent, form)
        return
    for title, rows in (
        ("Descent", rule_history.descent.head(_GENERATIONS_SHOWN)),
        ("Checkpoints", rule_history.checkpoints),
    ):
        headline(f"\n{title}:", form)
        show(rows, form)
    if len(rule_history.descent) > _GENERATIONS_SHOWN:
        say(f"The latest {_GENERATIONS_SHOWN} of {len(rule_history.descent):,} generations. --part descent gives all.")
