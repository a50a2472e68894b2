"""Options and arguments that several commands share."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import alcs_db as alcs
from alcs_db.errors import InputError


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    LATEX = "latex"
    MARKDOWN = "markdown"


def is_table(form: Format | None) -> bool:
    """Whether the answer is for a person to read, as it is by default, and not for a program or a document."""
    return form in (None, Format.TABLE)


STORE_HELP = "The store's file or URL. Default: $ALCS_STORE, else ./alcs.duckdb."
_ENVIRONMENT = "Environment"

StoreOption = Annotated[str | None, typer.Option("--store", metavar="PATH|URL", help=STORE_HELP)]
FormatOption = Annotated[Format | None, typer.Option("--format", case_sensitive=False, help="Default: table.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write to a .csv, .json, .parquet, .tex or .md file.")
]
Reference = Annotated[str, typer.Argument(metavar="POP", help="RUN:LABEL, or RUN for RUN:final.")]
References = Annotated[
    list[str], typer.Argument(metavar="POP", help="Each RUN, RUN:LABEL, or a group such as tag=old.")
]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="Only runs with this tag.")]
Experiment = Annotated[str | None, typer.Option("--experiment", help="Only the runs of this experiment.")]
Env = Annotated[str | None, typer.Option("--env", help="Any that `alcs train` takes.", rich_help_panel=_ENVIRONMENT)]
Slip = Annotated[
    float | None,
    typer.Option(help="A maze's chance of a random move in place of the chosen one.", rich_help_panel=_ENVIRONMENT),
]
EnvArgs = Annotated[
    list[str] | None,
    typer.Option(
        "--env-arg",
        metavar="KEY=VALUE",
        help="For its constructor, where secret:KEY=VALUE is not stored; or a maze file's character, as X=wall.",
        rich_help_panel=_ENVIRONMENT,
    ),
]

_chosen_before_command: list[str] = []


def choose_store(location: str | None) -> None:
    """Take note of a --store that stands before the command's name."""
    _chosen_before_command[:] = [location] if location else []


def store_at(location: str | None) -> "alcs.Store":
    return alcs.open_store(location or next(iter(_chosen_before_command), None))


def assignments(texts: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE texts. A value is read as JSON where it can be, with True and False in any case."""
    values: dict[str, Any] = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise InputError(f"Expected KEY=VALUE, not {text!r}.")
        try:
            values[key] = json.loads(value.lower() if value.lower() in ("true", "false") else value)
        except ValueError:
            values[key] = value
    return values
