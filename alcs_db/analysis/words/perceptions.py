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
from alcs_db.rules.transitions import Perception, Transitions

logger = logging.getLogger(__name__)

Typed = str | Sequence[object] | Mapping[str, object] | Any  # or an observation, as its environment gives it

_MOST_NAMES_LISTED = 8
_MOST_LACKING_LISTED = 6


def acting_perceptions(transitions: Transitions) -> list[Perception]:
    """The perceptions from which some transition starts."""
    return [transitions.perceptions[position] for position in transitions.acting]


def perception_text(symbols: Sequence[str]) -> str:
    """A perception as text, with spaces between its symbols unless each is one character."""
    texts = [quoted(symbol) for symbol in symbols]
    return ("" if all(len(text) == 1 for text in texts) else " ").join(texts)


def _seen_in_maze(text: str, environment: Environment | None) -> list[Perception]:
    """What is seen from the cell ROW,COLUMN, or from each exit."""
    if (maze := maze_of(environment)) is None:
        return []
    if CELL.fullmatch(text):
        return [maze.model.seen[maze.state_at(text)]]
    return list(maze.seen_from(exits=True).values()) if text.lower() == "exit" else []


def _named_parts(text: str, names: Sequence[str]) -> dict[str, str]:
    """The symbol of each name in a text such as "door=open, light=off"."""
    parts = re.split(rf"(?:^|,)\s*({'|'.join(map(re.escape, names))}|\w+)\s*=", text.strip())[1:]
    return {name: symbol.strip() for name, symbol in zip(parts[::2], parts[1::2], strict=True)}


def _is_in_symbols(typed: Typed, environment: Environment | None) -> bool:
    """Whether this gives symbols in the rules' own order. Text does, unless it is a log's cell such as (1, 2)."""
    if isinstance(typed, str):
        fields = fields_of(environment.spec) if environment and environment.spec.log else []
        is_board_with_spaces = " " in typed and [field.character for field in fields] == list(range(len(typed)))
        return not (is_board_with_spaces or (fields and is_packed(typed) and fields[0].path))
    return type(typed) is tuple and all(isinstance(symbol, str) for symbol in typed)


def _gives_each_attribute(typed: Typed, population: Population) -> bool:
    """Whether this has plain values of the rules' attributes, by name or in order, and so is no raw observation."""
    values: Iterable[Any]
    if isinstance(typed, Mapping):
        fits = typed.keys() <= set(population.attribute_names or ())
        values = typed.values()
    else:
        is_list = type(typed) in (list, tuple) or (isinstance(typed, np.ndarray) and typed.ndim == 1)
        fits = is_list and len(typed) == population.attributes
        values = typed
    return fits and not any(isinstance(value, list | tuple | dict | np.ndarray) for value in values)


def _values_observed(observation: Any, population: Population, environment: Environment | None) -> Sequence[Any] | None:
    """A value for each attribute, if this is a row of the rules' log, or an observation of their environment."""
    if environment is None:
        return None
    is_by_name = isinstance(observation, Mapping)
    if environment.spec.log and not (is_by_name and _gives_each_attribute(observation, population)):
        try:
            return values_in_row(environment.spec, observation)
        except ValueError as error:
            raise InputError(f"That is not a state of {environment.spec.id}: {error}") from None
    if environment.reader and not _gives_each_attribute(observation, population):
        return environment.symbols_of(environment.read(observation))
    return None


def _values_in_order(typed: Typed, population: Population, wildcards: bool) -> Sequence[Any]:
    """The values that are given one by one, in the order of the attributes."""
    if isinstance(typed, str):
        return parse_perception(typed if '"' in typed else typed.replace(",", " "), population.attributes)
    if not hasattr(typed, "keys"):
        return list(typed) if np.iterable(typed) else [typed]
    names = list(population.attribute_names or ())
    named = dict(cast(Any, typed))
    if unknown_names := [name for name in named if name not in names]:
        raise unknown("attribute", str(unknown_names[0]), names)
    lacking = [name for name in names if name not in named]
    if lacking and not wildcards:
        raise InputError(
            f"A perception gives every attribute, and this one lacks {abridged(lacking, _MOST_LACKING_LISTED)}."
        )
    return [named.get(name, WILDCARD) for name in names]


def _wrong_length(typed: Typed, length: int, population: Population, environment: Environment | None) -> InputError:
    if maze_of(environment):
        advice = "In a maze, you can also give a cell as ROW,COLUMN, or the word exit."
    elif population.attribute_names:
        names = abridged(population.attribute_names, _MOST_NAMES_LISTED)
        advice = f"They are {names}. Put spaces between them, or give NAME=SYMBOL,..."
    else:
        advice = "Put spaces between symbols that are longer than one character."
        if environment is None:
            advice += " A cell or exit needs a maze, and these rules were stored without one."
    return InputError(
        f"A perception of these rules has {population.attributes} symbols, but {typed!r} has {length}. {advice}"
    )


def _symbol(
    value: Any, reader: ValueReader, number: int, population: Population, environment: Environment | None
) -> str:
    """The symbol for a value of the attribute with this `number`. The name of a bin is a symbol already."""
    if reader.edges is not None and isinstance(value, str) and value in reader.symbols:
        return value
    alphabet = environment.alphabets[number] if environment else None
    try:
        symbol = reader.symbol(value)
    except ValueError as error:
        is_listed = alphabet is not None and not isinstance(alphabet, OpenAlphabet) and reader.edges is None
        if not (is_listed and isinstance(value, str)):
            name = population.attribute_names[number] if population.attribute_names else f"Attribute {number}"
            raise InputError(f"{name} {error}.") from None
        symbol = value
    if environment and alphabet is not None and symbol not in alphabet:
        can_be = alphabet if isinstance(alphabet, OpenAlphabet) else abridged(alphabet)
        raise InputError(f"Attribute {number} of {environment.spec.id} is never {symbol!r}; it can be {can_be}.")
    return symbol


def _point_out_order_of_columns(values: Sequence[str], environment: Environment | None) -> None:
    log = environment.spec.log if environment else None
    if log and log.columns:
        named_parts = map("=".join, zip(log.attributes, values, strict=True))
        logger.warning("The rules have the log's columns in order of name, so that is %s.", ",".join(named_parts))


def read_perceptions(
    typed: Typed, population: Population, environment: Environment | None, wildcards: bool = False
) -> list[Perception]:
    """The perception that a user typed, in a list, which has several only for `exit` in a maze with several."""
    is_in_symbols = _is_in_symbols(typed, environment)
    names = population.attribute_names or ()
    if isinstance(typed, str):
        if cells := _seen_in_maze(typed.strip(), environment):
            return cells
        named = _named_parts(typed, names)
        if named.keys() & set(names):
            typed = named
    values = None if is_in_symbols else _values_observed(typed, population, environment)
    if values is None:
        values = _values_in_order(typed, population, wildcards)
    if len(values) != population.attributes:
        raise _wrong_length(typed, len(values), population, environment)
    if is_in_symbols and not isinstance(typed, Mapping):
        _point_out_order_of_columns(values, environment)

    symbols = []
    for number, (value, reader) in enumerate(zip(values, value_readers(population, environment), strict=True)):
        if not (isinstance(value, str) and value == WILDCARD):
            symbols.append(_symbol(value, reader, number, population, environment))
        elif wildcards:
            symbols.append(WILDCARD)
        elif is_in_symbols or not (environment and reader.takes_text):
            raise InputError(f"{typed!r} has a wildcard, but a perception gives every symbol.")
        else:
            symbols.append(reader.symbol(value))
    return [tuple(symbols)]
