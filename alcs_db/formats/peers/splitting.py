"""Splitting symbols that a printout runs together, where that can be done with certainty."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import product

from alcs_db.errors import InputError

# A text can be read with each character as a symbol, or with each run between wildcards as one.
_SHORTEST = re.compile(r"\{[^{}]*\}|.")
_LONGEST = re.compile(r"\{[^{}]*\}|#|[^#{]+|.")


def count_attributes(texts: Sequence[str], expected: int | None) -> int:
    """The one number of attributes that fits all of these conditions and effects; of several, the `expected` one."""
    spelled = [_SHORTEST.findall(text) for text in texts]
    fewest, most = max(len(_LONGEST.findall(text)) for text in texts), min(map(len, spelled))
    if expected and fewest <= expected <= most:
        return expected
    if fewest == most:
        return most
    if fewest > most:
        raise InputError(f"its rules differ in length: some have at least {fewest} attributes, and others {most}.")
    if all(len(cells) == most for cells in spelled):
        # The texts line up, so a place where one of them cannot be inside a number ends a symbol in all.
        joints = (
            all(cells[position] in "123456789-" and cells[position + 1].isdigit() for cells in spelled)
            for position in range(most - 1)
        )
        if not any(joints):
            return most
    example = max(texts, key=lambda text: max(map(len, re.findall(r"\d+", text)), default=0))
    raise InputError(
        f"it runs symbols together, and {example[:40]!r} does not show where each ends. "
        "Say how many attributes there are with --attributes or --env, or import the pickle instead."
    )


def split_symbols(text: str, attributes: int) -> list[str]:
    for pattern in (_SHORTEST, _LONGEST):
        if len(cells := pattern.findall(text)) == attributes:
            return cells
    if len(_LONGEST.findall(text)) < attributes < len(_SHORTEST.findall(text)):
        raise InputError(
            f"symbols of several characters are run together, so {text[:40]!r} splits into {attributes} attributes "
            "in more than one way. Import the pickle instead."
        )
    raise InputError(f"{text[:40]!r} does not have {attributes} attributes, as the other rules do.")


def split_among(text: str, alphabets: Sequence[Collection[str]]) -> list[str] | None:
    """The one way in which a symbol of each alphabet makes up the text, if there is just one."""
    splits: dict[int, list[list[str]]] = {0: [[]]}  # by the characters used, up to two ways
    for alphabet in alphabets:
        longer: dict[int, list[list[str]]] = defaultdict(list)
        for used, symbol in product(splits, alphabet):
            if text.startswith(symbol, used):
                longer[used + len(symbol)] += ([*split, symbol] for split in splits[used])
        splits = {used: options[:2] for used, options in longer.items()}
    return options[0] if len(options := splits.get(len(text), [])) == 1 else None
