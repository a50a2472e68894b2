"""The command that makes policies."""

from typing import Annotated, Any

import typer

import alcs_db as alcs

from . import options as opt
from .figures import show_all_metrics
from .output import headline, progress_bar, say, show

app = typer.Typer()

_MOST_SHOWN = 60


def tell_of(store: "alcs.Store", made: dict[str, Any], form: opt.Format | None) -> None:
    """Print a new policy's rules, and say how far to trust them. `made` is a row of `alcs.policy`."""
    from alcs_db.analysis.runs.expectation import expectation_in_words
    from alcs_db.analysis.runs.policy_record import how_it_was_chosen

    policy = store.population(made["population"])
    rules = alcs.list_rules(policy, limit=_MOST_SHOWN)
    headline("\n".join(rules.aligned()) + "\n", form)
    if rules.cut:
        say(f"{rules.cut} `alcs show` has all, and --max-rules gives a shorter list.")
    say(f"{made['status'].capitalize()} {made['population']}. {how_it_was_chosen(policy)}")
    if made["unmet"] is not None:
        say(f"{made['unmet']:.3g}% of its decisions are at perceptions that training never met.")
    if expected := expectation_in_words(made):
        say(expected)
    if made["lacks"]:
        say(made["lacks"])


def _show_beside_its_source(store: "alcs.Store", made: dict[str, Any]) -> None:
    """Print the size and play of a new policy and of the rules that it was made from, on the same trials."""
    from alcs_db.analysis.runs.evaluation import level_trials, with_play
    from alcs_db.analysis.stored import StoredPopulation
    from alcs_db.metrics.names import EXPECTED, FROZEN, RANDOM_PLAY

    run, _, _ = made["population"].partition(":")
    references = [f"{run}:{made['source']}", made["population"]]
    populations = StoredPopulation.each_named(store, references)
    figures = level_trials(populations, with_play(store, [stored.row for stored in populations]))
    metrics = ("rules", *FROZEN, RANDOM_PLAY.reward, RANDOM_PLAY.reward_error, *EXPECTED)
    rows = [
        {"population": reference} | {name: row[name] for name in metrics}
        for reference, row in zip(references, figures, strict=True)
    ]
    show_all_metrics(alcs.Rows.of(rows))


@app.command()
def policy(
    populations: opt.References,
    max_rules: Annotated[int | None, typer.Option(min=1, metavar="N", help="The best list of at most N rules.")] = None,
    label: Annotated[str | None, typer.Option(help="Default: policy, or policy-N with --max-rules.")] = None,
    gamma: Annotated[float | None, typer.Option(help="The discount to plan with. Default: to suit the task.")] = None,
    play: Annotated[
        int | None, typer.Option(min=0, metavar="STEPS", help="Of play that may go into choosing. Default: 300,000.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Default: the run's own.")] = None,
    env_arg: opt.EnvArgs = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Plan over what a run learned, and store a short list of if-then rules that plays as well."""
    target = opt.store_at(store)
    options: dict[str, Any] = {"max_rules": max_rules, "label": label, "gamma": gamma, "play": play, "seed": seed}
    with progress_bar("Making policies") as progress:
        rows = alcs.policy(target, populations, **options, args=opt.assignments(env_arg), progress=progress)
    if len(rows) == 1 and opt.is_table(form):
        tell_of(target, rows[0], form)
        _show_beside_its_source(target, rows[0])
    else:
        show(rows, form)
