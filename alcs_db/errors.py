"""The errors that alcs-db raises on purpose. Each message names a cause and, where there is one, the fix."""

import difflib
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_CYTHON = (".pyx", ".pxi")  # whose frames have no folder to tell a library by


class AlcsError(Exception):
    """The base of every error that is the input's or the machine's doing rather than a bug."""


class InputError(AlcsError):
    """A file, parameter or query that cannot be used."""


class SimulatorError(InputError):
    """An environment that raised an exception, or gave what it must not, while it was played."""


class RewardShapeError(SimulatorError):
    """A reward of several values that has no weights, or another number of them."""


class DivergedError(InputError):
    """An estimate has run away, so learning cannot go on under the same parameters."""


class CodeError(InputError):
    """A user's own learner or compaction method that raised an exception, which is the `__cause__`."""


class NotFoundError(AlcsError):
    """A name that refers to nothing."""


class DeletedError(NotFoundError):
    """A run that was deleted while something was being added to it."""


class ConflictError(AlcsError):
    """A name that is already taken by something else."""


class StoreError(AlcsError):
    """A store that cannot be opened, reached or written."""


class StoreUnavailableError(StoreError):
    """A store that is busy or out of reach now, but may not be later."""


def choices(names: Iterable[str]) -> str:
    return f"Choose from {', '.join(names)}."


def unknown(kind: str, name: str, known: Iterable[str], advice: str = "") -> NotFoundError:
    """The error for a mistyped name, with the nearest valid ones, or else the `advice` or all of them."""
    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    if nearest:
        hint = f" Did you mean {' or '.join(by_folded[option] for option in nearest)}?"
    elif advice:
        hint = f" {advice}"
    elif 0 < len(by_folded) <= 24:
        hint = f" {choices(by_folded.values())}"
    else:
        hint = ""
    return NotFoundError(f"There is no {kind} {name!r}.{hint}")


def described(error: BaseException) -> str:
    """An error in one line, with its type unless it is ours."""
    return str(error) if isinstance(error, AlcsError) else f"{type(error).__name__}: {error}".removesuffix(": ")


def raised(error: BaseException) -> str:
    """An exception in someone else's code, with the last line of theirs that it passed."""
    frames = traceback.extract_tb(error.__traceback__)
    libraries = (str(Path(__file__).parent), *map(sysconfig.get_path, ("stdlib", "purelib")), "<frozen")
    users_frames = [
        frame for frame in frames if not (frame.filename.startswith(libraries) or frame.filename.endswith(_CYTHON))
    ]
    last = (users_frames or frames)[-1]
    location = "" if isinstance(error, SyntaxError) else f" ({Path(last.filename).name}, line {last.lineno})"
    return f"raised {described(error)}{location}."


def abridged(items: Sequence[str], most: int = 16) -> str:
    """A list for a message, which says so if it leaves any out."""
    if len(items) <= most:
        return ", ".join(items)
    return f"{', '.join(items[: most - 1])}, ... {items[-1]} ({len(items):,} in all)"


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Start the message of any error inside with the file that it is about."""
    try:
        yield
    except AlcsError as error:
        raise type(error)(f"{source}: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}.") from None
