"""The command that makes policies."""

from typing import Annotated, Any

import typer

import alcs_db as alcs

from . import options as opt
from .output import headline, progress_bar, say, show

app = typer.Typer()

_MOST_SHOWN = 60
_MODELS = {"steps": "the steps that training met", "rules": "the rules' predictions"}


def tell_of(store: "alcs.Store", made: dict[str, Any], form: opt.Format | None) -> None:
    """A new policy's rules, and how far to trust them. `made` is a row of `alcs.policy`."""
    rules = alcs.list_rules(store.population(made["population"]), limit=_MOST_SHOWN)
    headline("\n".join(rules.aligned()) + "\n", form)
    if rules.cut:
        say(f"{rules.cut} `alcs show` has all, and --max-rules gives a shorter list.")
    trials = f"{made['play_trials'] or 0:,} trials of play"
    if made["chosen_by"] == "play":
        cause = "Perceptions hide too much to plan by" if made["model"] == "steps" else "No rewards are on record"
        how = f"{cause}, so {trials} chose it."
    else:
        how = f"It was planned over {_MODELS[made['model']]}"
        how += f", and checked in {trials}." if made["play_trials"] else ", and no play has checked that."
    say(f"{made['status'].capitalize()} {made['population']}. {how}")
    if made["unmet"] is not None:
        say(f"{made['unmet']:.3g}% of its decisions are at perceptions that training never met.")


@app.command()
def policy(
    populations: opt.References,
    max_rules: Annotated[int | None, typer.Option(min=1, metavar="N", help="The best list of at most N rules.")] = None,
    label: Annotated[str | None, typer.Option(help="Default: policy, or policy-N with --max-rules.")] = None,
    gamma: Annotated[float | None, typer.Option(help="The discount to plan with. Default: 0.99 to 0.999.")] = None,
    play: Annotated[
        int | None, typer.Option(min=0, metavar="STEPS", help="Of play that may go into choosing. Default: 300,000.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the run's own.")] = None,
    env_arg: opt.EnvArgs = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Plan over what a run learned, and store a short list of if-then rules that plays as well."""
    from alcs_db.analysis.evaluation import with_play

    target, args = opt.store_at(store), opt.assignments(env_arg)
    options: dict[str, Any] = {"max_rules": max_rules, "label": label, "gamma": gamma, "play": play, "seed": seed}
    with progress_bar("Making policies") as progress:
        rows = alcs.policy(target, populations, **options, args=args, progress=progress)
    if len(rows) == 1 and form in (None, opt.Format.TABLE):
        tell_of(target, made := rows[0], form)
        source = f"{made['population'].partition(':')[0]}:{made['source']}"
        pair = with_play(target, target.resolve([source, made["population"]]))
        named = [{"population": f"{row['run']}:{row['label']}"} | row for row in pair]
        played = ("frozen_steps", "frozen_reward") if made["frozen_steps"] is not None else ()
        rows = alcs.Rows.of([{key: row[key] for key in ("population", "rules", *played)} for row in named])
    show(rows, form)
