"""The `alcs` command, and the one place where errors become messages."""

import logging
import sys
from typing import Annotated, Any

import typer

from alcs_db.errors import AlcsError
from alcs_db.progress import reporting_to

from . import (
    browsing,
    compacting,
    comparing,
    exchanging,
    experiments,
    explaining,
    following,
    plotting,
    policies,
    serving,
    training,
    upkeep,
    windows,
)
from .options import StoreOption, choose_store
from .output import ProgressLines, say
from .stopping import ending_on_interrupt

app = typer.Typer(
    help="A rule store for anticipatory learning classifier systems: train, store, compact in SQL, query.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    training,
    policies,
    compacting,
    browsing,
    explaining,
    following,
    comparing,
    exchanging,
    experiments,
    plotting,
    serving,
    upkeep,
):
    app.add_typer(module.app)

# The headings of `alcs --help`, each with its commands in order.
COMMANDS_BY_JOB = {
    "Train and measure": ("train", "evaluate", "experiment", "envs"),
    "Make fewer rules": ("compact", "policy", "consensus"),
    "Read and query": ("runs", "show", "sql", "compare", "plot", "serve"),
    "Ask why and what if": ("why", "predict", "plan", "trace", "history"),
    "Import and export": ("import", "set-env", "export", "archive"),
    "Look after the store": ("tag", "note", "delete", "db"),
    "Set up": ("trust", "compile"),
}


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"alcs-db {version('alcs-db')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    store: StoreOption = None,
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    choose_store(store)


def _group_by_job(root: Any) -> None:
    jobs = {name: job for job, names in COMMANDS_BY_JOB.items() for name in names}
    for name, command in root.commands.items():
        command.rich_help_panel = jobs[name]
    root.commands = {name: root.commands[name] for name in jobs}


def _hide_python_types(command: Any) -> None:
    """Typer would show a flag as <bool> and whatever can be repeated as <list[str]>."""
    for parameter in [*command.params, command.get_help_option(typer.Context(command))]:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
        elif parameter and (parameter.multiple or parameter.nargs < 0):
            parameter.display_type = lambda _: "<str>"
    for subcommand in getattr(command, "commands", {}).values():
        _hide_python_types(subcommand)


def _expand_files(command: Any) -> None:
    """Typer would expand every argument on Windows, a pattern of runs such as 'sweep/*' too. Only files should be."""
    for parameter in command.params:
        if parameter.nargs < 0 and parameter.metavar == "FILE":
            parameter.callback = lambda _context, _parameter, patterns: windows.matching_files(patterns)
    for subcommand in getattr(command, "commands", {}).values():
        _expand_files(subcommand)


def main(arguments: list[str] | None = None) -> None:
    windows.use_utf8()
    library = logging.getLogger("alcs_db")
    library.handlers, library.propagate = [_Messages()], False
    library.setLevel(logging.INFO)
    try:
        with ending_on_interrupt(), reporting_to(ProgressLines()):
            command = typer.main.get_command(app)
            _group_by_job(command)
            _hide_python_types(command)
            if windows.ON_WINDOWS:
                _expand_files(command)
            command(arguments, prog_name="alcs", windows_expand_args=False)
    except AlcsError as error:
        say(f"Error: {error}")
        sys.exit(1)
