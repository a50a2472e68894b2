"""Commands that list, query and look after runs."""

from pathlib import Path
from typing import Annotated

import typer

from alcs_db.errors import InputError, abridged

from . import options as opt
from .figures import with_errors
from .output import say, show

app = typer.Typer()


@app.command()
def runs(
    pattern: Annotated[str | None, typer.Argument(help="Only names like this, with * and ?.")] = None,
    tag: opt.Tags = None,
    learner: Annotated[str | None, typer.Option(help="Only this learner.")] = None,
    env: Annotated[str | None, typer.Option(help="Only this environment.")] = None,
    experiment: opt.Experiment = None,
    param: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="Only this parameter value.")] = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """List the runs."""
    rows = opt.store_at(store).runs(
        pattern,
        learner=learner,
        environment=env,
        experiment=experiment,
        tags=tag or (),
        parameters=opt.assignments(param),
    )
    show(with_errors(rows) if opt.is_table(form) else rows, form)


@app.command()
def sql(
    query: Annotated[str | None, typer.Argument(help="Such as: FROM rules WHERE reliable LIMIT 10")] = None,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Read the query from this file.")] = None,
    output: opt.Output = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
) -> None:
    """Run a read-only query. Start from the views runs, populations, rules, removals and metrics."""
    from alcs_db.formats.disk import read_text

    if (query is None) == (file is None):
        raise InputError("Give a query or -f FILE, but not both.")
    source = opt.store_at(store)
    rows = source.sql(read_text(file) if file else str(query), allow_cut=True)
    show(rows, form, output and source.output_path(output))
    if rows.cut:
        say(rows.cut)


@app.command()
def delete(
    names: Annotated[
        list[str],
        typer.Argument(metavar="RUN[:LABEL]", help="Runs; or compactions and policies, as RUN:LABEL or GROUP:LABEL."),
    ],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    store: opt.StoreOption = None,
) -> None:
    """Delete runs, with all their populations and metrics, or single compactions and policies. Asks first."""
    from alcs_db.store.records import reference_of

    target, names = opt.store_at(store), list(dict.fromkeys(names))
    with target.reading():
        runs = [record.run.name for record in target.read([name for name in names if ":" not in name], labels=[])]
        populations = target.resolve([name for name in names if ":" in name])
    names = runs + [reference_of(row) for row in populations]
    if not yes:
        whole = ", with every population" if runs else ""
        typer.confirm(f"Delete {abridged(names)}{whole}? This cannot be undone.", abort=True, err=True)
    target.delete(names)
    say(f"Deleted {abridged(names)}.")


@app.command()
def tag(
    name: Annotated[str, typer.Argument(metavar="RUN", help="A run, or a pattern with * and ?.")],
    tags: Annotated[list[str], typer.Argument(metavar="TAG")],
    remove: Annotated[bool, typer.Option("--remove", help="Take the tags off instead.")] = False,
    store: opt.StoreOption = None,
) -> None:
    """Tag runs."""
    target = opt.store_at(store)
    names = target.select([name])
    target.annotate(names, add_tags=() if remove else tags, remove_tags=tags if remove else ())
    say(f"{'Untagged' if remove else 'Tagged'} {names[0] if len(names) == 1 else f'{len(names)} runs'}.")


@app.command()
def note(
    name: Annotated[str, typer.Argument(metavar="RUN")],
    text: Annotated[str, typer.Argument(help="Replaces the note; an empty text removes it.")],
    store: opt.StoreOption = None,
) -> None:
    """Annotate a run."""
    opt.store_at(store).annotate(name, note=text)
