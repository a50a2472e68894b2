"""Reading the text that `text.py` writes."""

import json
import re
from typing import Any

from alcs_db.errors import InputError
from alcs_db.rules.text import BARE_SYMBOL, WILDCARD

_TOKEN = re.compile(rf'"(?:[^"\\]|\\.)*"|{BARE_SYMBOL.pattern}|\s+|.', re.DOTALL)
_NUMBER = re.compile(r"\d+\.0|\d[.,]?\d*E\+\d+", re.IGNORECASE)

Cell = str | dict[str, str | None]  # a symbol, or the symbols in braces with their probabilities


def _symbol(token: str) -> str:
    if token.startswith('"'):
        try:
            return str(json.loads(token))
        except ValueError:
            raise InputError(f"the quotes of {token[:30]} are broken.") from None
    if not BARE_SYMBOL.fullmatch(token):
        raise InputError(f"{token!r} stands where a symbol should.")
    return token


def _split(tokens: list[str], separator: str) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def _braced(tokens: list[str]) -> Cell:
    entries: dict[str, str | None] = {}
    for entry in _split([token for token in tokens if not token.isspace()], ","):
        if len(entry) != 1 and (len(entry) != 3 or entry[1] != ":"):
            raise InputError("braces hold symbols, or symbol:probability, with commas between.")
        entries[_symbol(entry[0])] = entry[2] if entry[1:] else None
    return entries


def _cells(tokens: list[str], attributes: int | None) -> list[Cell]:
    cells: list[Cell] = []
    braces: list[str] | None = None
    spaced = attributes == 1
    unquoted = set[int]()  # the positions of cells which, in a text without spaces, are several symbols run together
    for token in tokens:
        if braces is not None and token != "}":
            braces.append(token)
        elif braces is not None:
            cells.append(_braced(braces))
            braces = None
        elif token == "{":
            braces = []
        elif token.isspace():
            spaced = True
        else:
            if not token.startswith('"'):
                unquoted.add(len(cells))
            cells.append(_symbol(token))
    if braces is not None:
        raise InputError("a brace is not closed.")
    if spaced:
        return cells
    if _NUMBER.fullmatch("".join(tokens)):
        raise InputError(f"{''.join(tokens)} is a number, so a spreadsheet has mangled it. Export the rules again.")
    return [part for position, cell in enumerate(cells) for part in (cell if position in unquoted else [cell])]


def _trimmed(tokens: list[str]) -> list[str]:
    return _TOKEN.findall("".join(tokens).strip())


def parse_perception(text: str, attributes: int | None = None) -> list[str]:
    """The symbols of a perception, which are run together or have spaces between."""
    cells = _cells(_TOKEN.findall(text.strip()), attributes)
    if not all(isinstance(cell, str) for cell in cells):
        raise InputError("a perception has no braces.")
    return [str(cell) for cell in cells]


def _test(cell: dict[str, str | None]) -> list[str] | dict[str, str]:
    """A policy's set or range, from a cell in braces, in the JSON form."""
    (first, last), *others = cell.items()
    if last is not None and not others:
        return {"from": first, "to": _symbol(last)}
    if any(cell.values()):
        raise InputError("braces hold a set, as {1,3}, or one range, as {1:3}.")
    return list(cell)


def parse_condition(text: str, attributes: int | None) -> list[Any]:
    cells = _cells(_TOKEN.findall(text.strip()), attributes)
    return [cell if isinstance(cell, str) else _test(cell) for cell in cells]


def parse_mark(text: str, attributes: int | None) -> list[list[str]]:
    cells = _cells(_TOKEN.findall(text.strip()), attributes)
    return [list(cell) if isinstance(cell, dict) else [] if cell == WILDCARD else [cell] for cell in cells]


def parse_effects(text: str, attributes: int | None) -> list[dict[str, Any]]:
    effects = []
    for tokens in map(_trimmed, _split(_TOKEN.findall(text), "|")):
        has_count = tokens[-2:-1] == [":"]
        cells = _cells(tokens[:-2] if has_count else tokens, attributes)
        try:
            symbols = [
                {symbol: float(chance or "") for symbol, chance in cell.items()} if isinstance(cell, dict) else cell
                for cell in cells
            ]
            effects.append({"symbols": symbols} | ({"count": int(tokens[-1])} if has_count else {}))
        except ValueError:
            raise InputError("a count or a probability is missing, or is not a number.") from None
    return effects
