"""Commands that learn or measure."""

from typing import Annotated, Any

import typer

import alcs_db as alcs
from alcs_db.errors import InputError, SimulatorError
from alcs_db.phrasing import counted

from . import options as opt
from .environment_flags import EnvironmentFlags, with_environment_flags
from .figures import show_all_metrics, show_summary
from .output import progress_bar, say, show
from .policies import tell_of

app = typer.Typer()

_KEEPS_ITS_SETTINGS = (
    "A resumed run keeps its own settings. Give just: alcs train --resume RUN. "
    "To go on under others, start a new run with --from."
)


def _remark_on(rows: "alcs.Rows") -> None:
    """Point out any population that plays worse than random actions."""
    from alcs_db.metrics.names import earns_less_than_chance

    for row in filter(earns_less_than_chance, rows):
        is_policy = row["reliable"] is None
        remedy = "`alcs trace` shows why." if is_policy else "`alcs trace` shows why, and `alcs policy` may do better."
        say(f"As stored, {row['population']} earns less than chance here. {remedy}")


def _show_evaluation(rows: "alcs.Rows", form: opt.Format | None) -> None:
    from alcs_db.analysis.runs.expectation import NO_ESTIMATE, expectation_in_words
    from alcs_db.metrics.names import LEGEND

    if not opt.is_table(form):
        show(rows, form)
        return
    show_all_metrics(rows.select(*(name for name in rows.arrow.column_names if name != NO_ESTIMATE)))
    for row in rows:
        if expected := expectation_in_words(row):
            say(f"{row['population']}: {expected}")
    if any(row.get("steps") for row in rows):
        say(f"{LEGEND} random_steps and random_reward are for random actions.")
    _remark_on(rows)


def _say_stored(store: "alcs.Store", run: "alcs.Run") -> None:
    trials = store.one(run.name)["trial"]
    say(f"Stored {run.name} in {store}: {counted(trials, 'trial')} in {run.seconds:.1f} s, seed {run.seed}.")
    if run.stopped_by:
        say(f"It stopped on {run.stopped_by}.")
    elif run.schedule and run.schedule.until:
        say(f"Its trials ran out before {' or '.join(run.schedule.until)}. --trials allows more.")
    if run.environment and (log := run.environment.log):
        query = "SELECT coalesce(sum(count), 0)::BIGINT AS steps FROM held_out WHERE run = ?"
        if held_out := store.sql(query, [run.name])[0]["steps"]:
            say(f"Of the log's {log.steps:,} steps, knowledge and accuracy are on {held_out:,} that were held out.")
        else:
            say(f"Of the log's {log.steps:,} steps, none was held out to measure on.")


def _lacking_arguments(store: "alcs.Store", learner: str | None, start: str | None) -> InputError:
    if start and learner is None:
        suited = store.population(start).acting_learner()
        return InputError(f"Name the learner that goes on from these rules, as in: alcs train {suited} --from POP")
    return InputError("Name a learner and an environment, such as: alcs train beacs Woods101")


def _compact_and_measure(store: "alcs.Store", run: "alcs.Run") -> str:
    """Compact a run's final rules, and give the reference of the result."""
    result = alcs.compact(store, run.name)[0]
    removed = f"{result['compression']:.0f}% of the rules: {result['removed']}" if result["removed"] else "no rules"
    say(f"Compaction removed {removed}.")
    try:
        alcs.evaluate(store, result["population"], trials=None, save=True)
    except SimulatorError as error:
        say(f"The compaction is stored, but its play could not be measured: {error}")
    return str(result["population"])


@app.command()
@with_environment_flags
def train(
    learner: Annotated[
        str | None, typer.Argument(help="acs2, acs2er, aacs2, bacs, pepacs, beacs, paired, or your own FILE.py:CLASS.")
    ] = None,
    env: Annotated[
        str | None,
        typer.Argument(help="A name from `alcs envs`, a maze file, a Gymnasium id, FILE.py:CLASS, or a log of steps."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The run's name. Default: LEARNER-ENV, numbered if taken.")] = None,
    trials: Annotated[
        int | None, typer.Option(min=0, help="Exploring trials. Default: 5,000; 1,000,000 for paired.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Default: drawn, and recorded.")] = None,
    set_: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Set a parameter.")] = None,
    preset: Annotated[str | None, typer.Option(metavar="pyalcs", help="Take that library's defaults.")] = None,
    alternate: Annotated[
        bool | None, typer.Option("--alternate", help="Exploit in every second trial, with curves of its own.")
    ] = None,
    compact: Annotated[bool, typer.Option("--compact", help="Compact the result too.")] = False,
    policy: Annotated[bool, typer.Option("--policy", help="Make a short list of if-then rules from it too.")] = False,
    start: Annotated[str | None, typer.Option("--from", metavar="POP", help="Start from stored rules.")] = None,
    checkpoint_every: Annotated[int | None, typer.Option(min=1, metavar="N", help="Store every Nth trial.")] = None,
    resume: Annotated[str | None, typer.Option(metavar="RUN", help="Finish an interrupted or failed run.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Tag the run.")] = None,
    until: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Stop early: knowledge=100, 'steps<=8', reward=plateau or minutes=5."),
    ] = None,
    compact_every: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Compact the live rules every Nth trial.")
    ] = None,
    compact_with: Annotated[str | None, typer.Option(metavar="METHOD", help="For that. Default: cracs.")] = None,
    passes: Annotated[
        int | None, typer.Option(min=1, help="Times to go through it. Default: 1.", rich_help_panel="Log")
    ] = None,
    form: Annotated[
        opt.Format | None,
        typer.Option("--format", case_sensitive=False, help="Give every metric, in this form. Default: a summary."),
    ] = None,
    store: opt.StoreOption = None,
    *,
    flags: EnvironmentFlags,
) -> None:
    """Train a learner and store its rules. Ctrl-C, or a failure of the environment, stores a checkpoint."""
    from alcs_db.analysis.runs.evaluation import stored_metrics
    from alcs_db.environments.builtin.shipped import is_maze

    target = opt.store_at(store)
    settings: dict[str, Any] = {
        "name": name,
        "trials": trials,
        "seed": seed,
        "parameters": opt.assignments(set_) or None,
        "start": start,
        "checkpoint_every": checkpoint_every,
        "tags": tag,
        "passes": passes,
        "until": until,
        "compact_every": compact_every,
        "preset": preset,
        "alternate": alternate,
    }
    settings = {setting: value for setting, value in settings.items() if value is not None}
    if resume is not None and (settings or set(flags.are_given) - {"env_arg", "reset_option"}):
        raise InputError(_KEEPS_ITS_SETTINGS)
    request = flags.request(env)
    with progress_bar("Training") as progress:
        if resume is not None:
            run = alcs.resume(
                target, resume, learner=learner, environment=request, compact_with=compact_with, progress=progress
            )
        elif learner is None or (env is None and start is None):
            raise _lacking_arguments(target, learner, start)
        else:
            run = alcs.train(target, learner, request, compact_with=compact_with, progress=progress, **settings)
    _say_stored(target, run)
    references = [run.name]
    if compact:
        references.append(_compact_and_measure(target, run))
    if policy:
        with progress_bar("Making the policy"):
            made = alcs.policy(target, run.name, args=request.options.all_args if resume else None)[0]
        references.append(made["population"])
        tell_of(target, made, form)
    metrics = stored_metrics(target, references)
    if form is None:
        show_summary(metrics, in_a_maze=run.environment is not None and is_maze(run.environment))
        _remark_on(metrics)
    else:
        _show_evaluation(metrics, form)


@app.command()
@with_environment_flags
def evaluate(
    populations: opt.References,
    trials: Annotated[int, typer.Option(min=0, help="Trials in each round of play; 0 skips play.")] = 500,
    seed: Annotated[int | None, typer.Option(help="Default: the run's own.")] = None,
    save: Annotated[bool, typer.Option("--save", help="Keep the figures in the store's metrics.")] = False,
    env: opt.Env = None,
    form: opt.FormatOption = None,
    store: opt.StoreOption = None,
    *,
    flags: EnvironmentFlags,
) -> None:
    """Measure populations: knowledge, specificity, EP error and play. The rules are left alone."""
    rows = alcs.evaluate(
        opt.store_at(store), populations, environment=flags.request(env), trials=trials, seed=seed, save=save
    )
    _show_evaluation(rows, form)


@app.command()
def envs(form: opt.FormatOption = None) -> None:
    """List the shipped environments."""
    show(alcs.shipped_environments(), form)


@app.command()
def trust(
    names: Annotated[list[str] | None, typer.Argument(metavar="MODULE:NAME", help="Default: list them.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Trust these no longer.")] = False,
    form: opt.FormatOption = None,
) -> None:
    """Let stored runs import an environment's or a learner's code. Naming it in any other command does so too."""
    show(alcs.Rows.of([{"trusted": name} for name in alcs.trust(names or (), remove=remove)], ["trusted"]), form)


@app.command("compile")
def compile_learners(
    learners: Annotated[list[str] | None, typer.Argument(help="Default: all the shipped ones.")] = None,
) -> None:
    """Compile the learners now, as when building an image. Otherwise each run compiles what it lacks."""
    with progress_bar("Compiling") as progress:
        folder = alcs.compile_learners(learners or (), progress)
    say(f"The compiled learners are in {folder}.")
