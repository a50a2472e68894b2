"""Data goes to standard output; messages and progress go to standard error."""

import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import alcs_db as alcs
from alcs_db.errors import InputError
from alcs_db.phrasing import counted
from alcs_db.progress import reporting_to

from .options import Format, is_table

_SECONDS_BETWEEN_LINES = 10


def _harmless(text: str) -> str:
    """The text with its control characters written out, so that a terminal does not obey them."""
    return "".join(
        character if character.isprintable() or character == "\n" else repr(character)[1:-1] for character in text
    )


def say(message: str) -> None:
    """Print a message to standard error."""
    print(_harmless(message), file=sys.stderr)


def headline(text: str, form: Format | None) -> None:
    """Print a line that belongs to the answer. Beside CSV or JSON it goes to standard error, to keep those clean."""
    print(_harmless(text), file=sys.stdout if is_table(form) else sys.stderr)


def _print_data(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except OSError as error:
        # Python flushes once more as it ends, which must not fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno in (errno.EPIPE, errno.EINVAL):  # the reader has had enough. Windows reports that as EINVAL.
            sys.exit(1)
        raise InputError(f"Cannot write the output: {error.strerror}.") from None


def show(rows: "alcs.Rows", form: Format | None, path: Path | None = None) -> None:
    """Print the rows in this form, or write them to a file."""
    from alcs_db.formats import row_files

    if path is not None:
        row_files.write_rows(rows, path, form)
        say(f"Wrote {counted(len(rows), 'row')} to {path}.")
    else:
        _print_data(row_files.rows_text(rows, form or Format.TABLE))


class ProgressLines:
    """Progress as a line now and then, which suits a log, and needs no room kept for it on a terminal."""

    def __init__(self) -> None:
        self._first_reports: dict[str, tuple[int, float]] = {}
        self._last_line = time.monotonic()

    def __call__(self, done: int, total: int, what: str) -> None:
        now = time.monotonic()
        if what not in self._first_reports or done < self._first_reports[what][0]:  # the same work may come again
            self._first_reports[what] = done, now
        first_done, since = self._first_reports[what]
        if now - self._last_line > _SECONDS_BETWEEN_LINES and done > first_done:
            self._last_line = now
            left = timedelta(seconds=round((now - since) * (total - done) / (done - first_done)))
            say(f"{what}: {done:,} of {total:,}" + (f", about {left} left" if left else ""))


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[..., None]]:
    """A function of (done, total, what). A terminal gets a bar, and a log gets lines. The library's work shows too."""
    from rich import progress
    from rich.console import Console

    console, lines = Console(stderr=True), ProgressLines()
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False), *columns, console=console, transient=True
    )
    tasks: dict[str, progress.TaskID] = {}

    with ExitStack() as stack:

        def update(done: int, total: int, what: str = what) -> None:
            if not console.is_terminal:
                lines(done, total, what)
                return
            if not tasks:
                stack.enter_context(bar)
            if what not in tasks:
                tasks[what] = bar.add_task(what, total=total, completed=done)
            bar.update(tasks[what], completed=done, total=total)

        with reporting_to(update):
            yield update
