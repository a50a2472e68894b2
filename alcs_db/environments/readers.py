"""How each attribute's raw values become symbols: which function of `values.py` reads them, and into which bins."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from alcs_db.environments import values
from alcs_db.environments.bins import interval_symbols
from alcs_db.environments.environment import Environment
from alcs_db.environments.symbols import OpenAlphabet, symbol_of, value_text
from alcs_db.rules.decision_list import HIGHEST, LOWEST
from alcs_db.rules.environment_spec import EnvironmentSpec, LogField
from alcs_db.rules.population import Population

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}")  # with more digits, a database's doubles would confuse two of them
# By the kind of a log's field. The other kinds are numbers, which are whole unless they are cut into bins.
_READINGS = {"text": values.read_text, "truth": values.read_truth}


@dataclass(frozen=True)
class ValueReader:
    """How the values of one attribute become symbols. Exports are written from the same description."""

    read: Callable[[Any], Any]  # a function of values.py. Two values are one symbol if it gives the same for both.
    symbols: Sequence[str] = ()  # the symbols that are known, or with `edges`, the symbol of each bin
    edges: Sequence[float] | None = None  # the least value of each bin but the first
    decimal_commas: bool = False

    @property
    def takes_text(self) -> bool:
        return self.read in (values.read_text, values.exact_text)

    @property
    def takes_truths(self) -> bool:
        return self.read is values.read_truth

    @cached_property
    def spellings(self) -> dict[Any, str]:
        """The known symbol for each value that `read` can give."""
        spellings: dict[Any, str] = {}
        for symbol in self.symbols:
            with suppress(ValueError):  # no value has this symbol
                spellings.setdefault(self.read(self._text_of(symbol)), symbol)
        return spellings

    def _text_of(self, symbol: str) -> str:
        """The text that a symbol stands for. In a log no text is empty, so "(empty)" is a word like any other."""
        text = value_text(symbol)
        return text if text or self.read is values.exact_text else symbol

    def symbol(self, value: Any) -> str:
        """The symbol of a raw value. Raises ValueError for a value that is missing, or of another kind."""
        meaning = self.read(values.with_point(value) if self.decimal_commas else value)
        if self.edges is not None:
            return self.symbols[bisect_right(self.edges, meaning)]
        return self.spellings.get(meaning) or symbol_of(self.plain_text(meaning))

    def plain_text(self, meaning: Any) -> str:
        """How a value is spelled if no known symbol has its meaning."""
        return str(meaning).lower() if self.takes_truths else str(meaning)


def _float32_edge(cut: float) -> float:
    """The edge that gives a float32 the bin that it has as it is printed, whether it comes printed or widened.

    The float32 that prints as 0.7 is 0.69999999 once it is widened to a double, as most libraries and databases do.
    """
    largest = float(np.finfo(np.float32).max)
    if abs(cut) >= largest:
        return cut
    least = np.float32(cut)
    if float(str(least)) < cut:
        least = np.nextafter(least, np.float32(math.inf))
    printed, widened = float(str(least)), float(least)
    if printed <= widened:
        return printed
    gap = widened - float(np.nextafter(least, np.float32(-math.inf)))
    return float(f"{widened - gap / 4:.9g}")


def binned_reader(cuts: Sequence[float]) -> ValueReader:
    """The reader of numbers that are cut at these points."""
    return ValueReader(values.read_number, interval_symbols(cuts), cuts)


def fields_of(spec: EnvironmentSpec) -> list[LogField]:
    """Where a log's rows hold each attribute, in the order of its file.

    An old record has no fields, so they are worked out from its attributes' names, such as state[2].
    """
    assert spec.log
    if spec.log.fields:
        return spec.log.fields
    if spec.split:
        return [LogField(name="state", column="state", kind="number")]
    fields = []
    for name in spec.log.columns or spec.log.attributes:
        element = re.fullmatch(r"([^[]+)\[(\d+)\]", name)
        column, path = (element[1], [int(element[2])]) if element else (name, [])
        fields.append(LogField(name=name, column=column, path=[*path], kind="text"))
    return fields


def log_readers(spec: EnvironmentSpec, symbols: Sequence[Sequence[str]]) -> list[ValueReader]:
    """A reader for each attribute of a log, given the `symbols` that are known for each."""
    assert spec.log
    if spec.split:
        return [ValueReader(values.read_whole, known) for known in symbols]
    fields = {field.name: field for field in fields_of(spec)}
    readers = []
    cuts = dict(zip(spec.log.binned, spec.bins or (), strict=False))
    for name, known in zip(spec.log.attributes, symbols, strict=True):
        field = fields[name]
        if name not in cuts:
            reader = ValueReader(_READINGS.get(field.kind, values.read_whole), [*known, *field.spellings])
        elif field.kind == "float32":
            reader = replace(binned_reader(cuts[name]), edges=list(map(_float32_edge, cuts[name])))
        else:
            reader = binned_reader(cuts[name])
        readers.append(replace(reader, decimal_commas=field.decimal_commas))
    return readers


def values_in_row(spec: EnvironmentSpec, observation: Any) -> list[Any]:
    """The raw value of each attribute of a log in an `observation`. Raises ValueError if it has none."""
    assert spec.log
    fields = fields_of(spec)
    if spec.split and isinstance(observation, list | tuple | np.ndarray) and len(observation) == len(spec.split) > 1:
        return list(observation)
    cells = values.cells_in(observation, [(field.name, field.column, field.lookup) for field in fields])
    names = [field.name for field in fields]
    if spec.split:
        cell = values.with_point(cells[0]) if fields[0].decimal_commas else cells[0]
        number = values.read_named(names[0], values.read_whole, cell) - spec.log.first_state
        names, cells = list(spec.split), values.split_digits(number, list(spec.split.values()))
    return [cells[names.index(name)] for name in spec.log.attributes]


def _symbols_in(population: Population) -> list[list[str]]:
    """The symbols that the rules use at each attribute, with those of the conditions first."""
    symbols: list[dict[str, None]] = [{} for _ in range(population.attributes)]
    columns = [(population.conditions, "symbol"), (population.conditions, "up_to"), (population.effects, "symbol")]
    for table, column in columns:
        for row in table.group_by(["attribute", column], use_threads=False).aggregate([]).to_pylist():
            if row[column] is not None and not (population.kind.has_ranges and row[column] in (LOWEST, HIGHEST)):
                symbols[row["attribute"]][row[column]] = None
    return [list(known) for known in symbols]


def are_whole_numbers(symbols: Iterable[str]) -> bool:
    """Whether each symbol is a whole number, written in the plainest way."""
    return all(map(_WHOLE_NUMBER.fullmatch, symbols))


def _reader_of_alphabet(alphabet: Sequence[str], known: Sequence[str], bins: Sequence[Sequence[float]]) -> ValueReader:
    """The reader for an attribute of an environment. `known` has the symbols that the rules use there."""
    if isinstance(alphabet, OpenAlphabet):
        whole = not alphabet.extent.text and are_whole_numbers(known)
        return ValueReader(values.read_whole if whole else values.exact_text, known)
    for cuts in bins:
        if list(alphabet) == interval_symbols(cuts):
            return binned_reader(cuts)
    return ValueReader(values.read_whole if are_whole_numbers(alphabet) else values.exact_text, alphabet)


def _reader_of_symbols(known: Sequence[str], bins: Sequence[Sequence[float]]) -> ValueReader:
    """The reader for an attribute where there is no environment, so that only the rules' symbols can tell."""
    for cuts in bins:
        if known and set(known) <= set(interval_symbols(cuts)):
            return binned_reader(cuts)
    reader = ValueReader(values.read_text, known)
    keeps_them_apart = len(reader.spellings) == len(known) and all(map(value_text, known))
    return reader if keeps_them_apart else ValueReader(values.exact_text, known)


def value_readers(population: Population, environment: Environment | None) -> list[ValueReader]:
    """A reader for each attribute of the rules, from the `environment` if there is one, and else from their record."""
    spec = environment.spec if environment else population.environment
    symbols, bins = _symbols_in(population), (spec and spec.bins) or []
    if spec and spec.log and len(spec.log.attributes) == len(symbols):
        return log_readers(spec, symbols)
    if environment and len(environment.alphabets) == len(symbols):
        pairs = zip(environment.alphabets, symbols, strict=True)
        return [_reader_of_alphabet(alphabet, known, bins) for alphabet, known in pairs]
    if len(bins) == len(symbols):
        return list(map(binned_reader, bins))
    if spec and spec.split:
        return [ValueReader(values.read_whole, known) for known in symbols]
    return [_reader_of_symbols(known, bins) for known in symbols]
