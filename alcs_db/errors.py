"""The errors that alcs-db raises on purpose. Each message names a cause and, where there is one, the fix."""

import difflib
from collections.abc import Iterable


class AlcsError(Exception):
    """The base of every error that is the input's or the machine's doing rather than a bug."""


class InputError(AlcsError):
    """A file, parameter or query that cannot be used."""


class NotFoundError(AlcsError):
    """A name that refers to nothing."""


class ConflictError(AlcsError):
    """A name that is already taken by something else."""


class StoreError(AlcsError):
    """A store that cannot be opened, reached or written."""


class StoreUnavailableError(StoreError):
    """A store that is busy or out of reach now, but may not be later."""


def unknown(kind: str, name: str, known: Iterable[str], advice: str = "") -> NotFoundError:
    """The error for a mistyped name, with the nearest valid ones, or else the `advice` or all of them."""
    by_folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    if close:
        hint = f" Did you mean {' or '.join(by_folded[option] for option in close)}?"
    elif advice:
        hint = f" {advice}"
    elif 0 < len(by_folded) <= 24:
        hint = f" Choose from {', '.join(by_folded.values())}."
    else:
        hint = ""
    return NotFoundError(f"There is no {kind} {name!r}.{hint}")
