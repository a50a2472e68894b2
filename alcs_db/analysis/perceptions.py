"""Perceptions as people type and read them."""

import logging
import math
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress

from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Environment
from alcs_db.environments.maze import CELL, open_cells, state_at
from alcs_db.environments.maze_text import EXITS
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD, quoted
from alcs_db.rules.text_parsing import parse_perception
from alcs_db.rules.transitions import Perception

logger = logging.getLogger(__name__)

Typed = str | Sequence[object] | Mapping[str, object]


def perception_text(symbols: Sequence[str]) -> str:
    texts = [quoted(symbol) for symbol in symbols]
    return ("" if all(len(text) == 1 for text in texts) else " ").join(texts)


def _in_maze(text: str, place: Environment | None) -> list[Perception]:
    """What is seen from the cell ROW,COLUMN, or from each exit."""
    if not (place and place.grid and place.model):
        return []
    if CELL.fullmatch(text):
        return [place.model.seen[state_at(text, place)]]
    if text.lower() != "exit":
        return []
    seen_from = zip(open_cells(place.grid), place.model.seen, strict=True)
    return [seen for (y, x), seen in seen_from if place.grid[y][x] in EXITS]


def _binned(symbols: list[str], place: Environment) -> list[str]:
    """Continuous values may be given in the environment's own units."""
    cuts_of = {tuple(interval_symbols(cuts)): cuts for cuts in place.spec.bins or ()}

    def binned(symbol: str, alphabet: Sequence[str]) -> str:
        with suppress(ValueError, KeyError):
            if not math.isnan(value := float(symbol)):
                return alphabet[bisect_right(cuts_of[tuple(alphabet)], value)]
        return symbol

    return list(map(binned, symbols, place.alphabets))


def _named_parts(text: str, names: Sequence[str]) -> dict[str, str]:
    """NAME=SYMBOL, with commas between."""
    parts = re.split(rf"(?:^|,)\s*({'|'.join(map(re.escape, names))}|\w+)\s*=", text.strip())[1:]
    return {name: symbol.strip() for name, symbol in zip(parts[::2], parts[1::2], strict=True)}


def read_perceptions(
    typed: Typed, population: Population, place: Environment | None, wildcards: bool = False
) -> list[Perception]:
    """One perception, or several for the `exit` of a maze that has several."""
    if isinstance(typed, str):
        if cells := _in_maze(typed.strip(), place):
            return cells
        named = _named_parts(typed, population.attribute_names or ())
        if named.keys() & set(population.attribute_names or ()):
            return read_perceptions(named, population, place, wildcards)
        symbols = parse_perception(typed if '"' in typed else typed.replace(",", " "), population.attributes)
    elif isinstance(typed, Mapping):
        names = list(population.attribute_names or ())
        for name in typed.keys() - names:
            raise unknown("attribute", name, names)
        if not wildcards and (lacking := [name for name in names if name not in typed]):
            raise InputError(f"A perception gives every attribute, and this one lacks {abridged(lacking, 6)}.")
        symbols = [str(typed.get(name, WILDCARD)) for name in names]
    else:
        symbols = [str(symbol) for symbol in typed]
    if len(symbols) != population.attributes:
        if population.attribute_names and not (place and place.grid):
            advice = (
                f"They are {abridged(population.attribute_names, 8)}. Put spaces between them, or give NAME=SYMBOL,..."
            )
        elif place and place.grid:
            advice = "In a maze, you can also give a cell as ROW,COLUMN, or the word exit."
        else:
            advice = "Put spaces between symbols that are longer than one character."
            advice += " A cell or exit needs a maze, and these rules were stored without one." * (place is None)
        raise InputError(
            f"A perception of these rules has {population.attributes} symbols, but {typed!r} has {len(symbols)}. "
            + advice
        )
    if WILDCARD in symbols and not wildcards:
        raise InputError(f"{typed!r} has a wildcard, but a perception gives every symbol.")
    if place and place.spec.log and place.spec.log.columns and not isinstance(typed, Mapping):
        named_parts = map("=".join, zip(place.spec.log.attributes, symbols, strict=True))
        logger.warning("The rules have the log's columns in order of name, so that is %s.", ",".join(named_parts))
    if place:
        symbols = _binned(symbols, place) if place.coarse else symbols
        for number, (symbol, alphabet) in enumerate(zip(symbols, place.alphabets, strict=True)):
            if symbol != WILDCARD and symbol not in alphabet:
                can_be = alphabet if isinstance(alphabet, OpenAlphabet) else abridged(alphabet)
                raise InputError(f"Attribute {number} of {place.spec.id} is never {symbol!r}; it can be {can_be}.")
    return [tuple(symbols)]
