"""Perceptions as people type and read them."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from alcs_db.environments.builtin.maze import CELL, maze_of
from alcs_db.environments.environment import Environment
from alcs_db.environments.readers import ValueReader, fields_of, value_readers, values_in_row
from alcs_db.environments.symbols import OpenAlphabet
from alcs_db.environments.values import is_packed
from alcs_db.errors import InputError, abridged, unknown
from alcs_db.rules.population import Population
from alcs_db.rules.text import WILDCARD, quoted
from alcs_db.rules.text_parsing import parse_perception
from alcs_db.rules.transitions import Perception

logger = logging.getLogger(__name__)

Typed = str | Sequence[object] | Mapping[str, object] | Any  # or an observation, as its environment gives it


def perception_text(symbols: Sequence[str]) -> str:
    texts = [quoted(symbol) for symbol in symbols]
    return ("" if all(len(text) == 1 for text in texts) else " ").join(texts)


def _in_maze(text: str, place: Environment | None) -> list[Perception]:
    """What is seen from the cell ROW,COLUMN, or from each exit."""
    if (maze := maze_of(place)) is None:
        return []
    if CELL.fullmatch(text):
        return [maze.model.seen[maze.state_at(text)]]
    return list(maze.seen_from(exits=True).values()) if text.lower() == "exit" else []


def _named_parts(text: str, names: Sequence[str]) -> dict[str, str]:
    """NAME=SYMBOL, with commas between."""
    parts = re.split(rf"(?:^|,)\s*({'|'.join(map(re.escape, names))}|\w+)\s*=", text.strip())[1:]
    return {name: symbol.strip() for name, symbol in zip(parts[::2], parts[1::2], strict=True)}


def _is_text(typed: Typed, place: Environment | None) -> bool:
    """Text and tuples of text are perceptions, in the rules' own order, unless they are a log's cell such as (1, 2)."""
    if isinstance(typed, str):
        fields = fields_of(place.spec) if place and place.spec.log else []
        is_board_with_spaces = " " in typed and [field.character for field in fields] == list(range(len(typed)))
        return not (is_board_with_spaces or (fields and is_packed(typed) and fields[0].path))
    return type(typed) is tuple and all(isinstance(symbol, str) for symbol in typed)


def _gives_each_attribute(typed: Typed, population: Population) -> bool:
    values: Iterable[Any]
    if isinstance(typed, Mapping):
        fits, values = typed.keys() <= set(population.attribute_names or ()), typed.values()
    else:
        is_list = type(typed) in (list, tuple) or (isinstance(typed, np.ndarray) and typed.ndim == 1)
        fits, values = is_list and len(typed) == population.attributes, typed
    return fits and not any(isinstance(value, list | tuple | dict | np.ndarray) for value in values)


def _observed(observation: Any, population: Population, place: Environment | None) -> Sequence[Any] | None:
    """A value for each attribute, if this is a row of the rules' log, or an observation of their environment."""
    if place is None:
        return None
    is_by_name = isinstance(observation, Mapping)
    if place.spec.log and not (is_by_name and _gives_each_attribute(observation, population)):
        try:
            return values_in_row(place.spec, observation)
        except ValueError as error:
            raise InputError(f"That is not a state of {place.spec.id}: {error}") from None
    if place.reader and not _gives_each_attribute(observation, population):
        return place.symbols_of(place.read(observation))
    return None


def _listed(typed: Typed, population: Population, wildcards: bool) -> Sequence[Any]:
    """The values that are given one by one, in the order of the attributes."""
    if isinstance(typed, str):
        return parse_perception(typed if '"' in typed else typed.replace(",", " "), population.attributes)
    if not hasattr(typed, "keys"):
        return list(typed) if np.iterable(typed) else [typed]
    names, named = list(population.attribute_names or ()), dict(cast(Any, typed))
    for name in named.keys() - names:
        raise unknown("attribute", str(name), names)
    if not wildcards and (lacking := [name for name in names if name not in named]):
        raise InputError(f"A perception gives every attribute, and this one lacks {abridged(lacking, 6)}.")
    return [named.get(name, WILDCARD) for name in names]


def _wrong_length(typed: Typed, length: int, population: Population, place: Environment | None) -> InputError:
    if maze_of(place):
        advice = "In a maze, you can also give a cell as ROW,COLUMN, or the word exit."
    elif population.attribute_names:
        advice = f"They are {abridged(population.attribute_names, 8)}. Put spaces between them, or give NAME=SYMBOL,..."
    else:
        advice = "Put spaces between symbols that are longer than one character."
        if place is None:
            advice += " A cell or exit needs a maze, and these rules were stored without one."
    return InputError(
        f"A perception of these rules has {population.attributes} symbols, but {typed!r} has {length}. {advice}"
    )


def _symbol(value: Any, reader: ValueReader, number: int, population: Population, place: Environment | None) -> str:
    """That of the attribute with this `number`. The name of a bin is a symbol already."""
    if reader.edges is not None and isinstance(value, str) and value in reader.symbols:
        return value
    alphabet = place.alphabets[number] if place else None
    try:
        symbol = reader.symbol(value)
    except ValueError as error:
        is_listed = alphabet is not None and not isinstance(alphabet, OpenAlphabet) and reader.edges is None
        if not (is_listed and isinstance(value, str)):
            name = population.attribute_names[number] if population.attribute_names else f"Attribute {number}"
            raise InputError(f"{name} {error}.") from None
        symbol = value
    if place and alphabet is not None and symbol not in alphabet:
        can_be = alphabet if isinstance(alphabet, OpenAlphabet) else abridged(alphabet)
        raise InputError(f"Attribute {number} of {place.spec.id} is never {symbol!r}; it can be {can_be}.")
    return symbol


def read_perceptions(
    typed: Typed, population: Population, place: Environment | None, wildcards: bool = False
) -> list[Perception]:
    """One perception, or several for the `exit` of a maze that has several."""
    is_text, names = _is_text(typed, place), population.attribute_names or ()
    if isinstance(typed, str):
        if cells := _in_maze(typed.strip(), place):
            return cells
        if (named := _named_parts(typed, names)).keys() & set(names):
            typed = named
    values = None if is_text else _observed(typed, population, place)
    values = _listed(typed, population, wildcards) if values is None else values
    if len(values) != population.attributes:
        raise _wrong_length(typed, len(values), population, place)
    if is_text and place and place.spec.log and place.spec.log.columns and not isinstance(typed, Mapping):
        named_parts = map("=".join, zip(place.spec.log.attributes, values, strict=True))
        logger.warning("The rules have the log's columns in order of name, so that is %s.", ",".join(named_parts))

    symbols = []
    for number, (value, reader) in enumerate(zip(values, value_readers(population, place), strict=True)):
        if not (isinstance(value, str) and value == WILDCARD):
            symbols.append(_symbol(value, reader, number, population, place))
        elif wildcards:
            symbols.append(WILDCARD)
        elif is_text or not (place and reader.takes_text):
            raise InputError(f"{typed!r} has a wildcard, but a perception gives every symbol.")
        else:
            symbols.append(reader.symbol(value))
    return [tuple(symbols)]
