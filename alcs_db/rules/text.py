"""Conditions, actions, effects and marks as text, a whole population at a time.

    ##9#####                        one-character symbols run together; longer ones have spaces between
    ##0#####:77 | ########:13       BEACS outcomes, with counts
    ####{0:0.35,1:0.65}###          a PEPACS distribution
    1{0,1}9#1101                    a mark; # is an empty set
    # {1:4} {0,2} #                 a policy's condition, with a range and a set

A symbol that could be read as something else is quoted as in JSON.
"""

import json
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.rules.rule_tables import RuleTables

WILDCARD = "#"
BARE_SYMBOL = re.compile(r'[^\s{}|:,"]+')
# What stands before and after a symbol, by its place in its cell.
_ALONE, _FIRST, _LAST, _BETWEEN, _ALONE_IN_BRACES = range(5)
_AROUND = {_ALONE: ("", ""), _FIRST: ("{", ","), _LAST: ("", "}"), _BETWEEN: ("", ","), _ALONE_IN_BRACES: ("{", "}")}


def quoted(symbol: str, always: bool = False) -> str:
    """The symbol, in quotes if it could be read as something else, or if it is `always` to have them."""
    bare = BARE_SYMBOL.fullmatch(symbol) and symbol.isprintable() and not always
    return symbol if bare else json.dumps(symbol)


def natural_order(text: str) -> list[str | float]:
    """A sort key that orders the numbers in a text by their values."""
    return [float(part) if position % 2 else part for position, part in enumerate(re.split(r"([0-9]+\.?[0-9]*)", text))]


def _join(texts: pa.Array, groups: NDArray[Any], count: int, separator: str) -> pa.Array:
    """One text per group, from texts sorted by group."""
    offsets = np.searchsorted(groups, np.arange(count + 1)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, texts), separator)


def _concat(*parts: Any) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _symbols(column: pa.ChunkedArray, always_quoted: bool) -> pa.DictionaryArray:
    coded = column.combine_chunks().dictionary_encode()
    texts = pa.array([quoted(symbol, always_quoted) for symbol in coded.dictionary.to_pylist()], pa.string())
    return pa.DictionaryArray.from_arrays(coded.indices, texts)


def _followed(symbols: pa.DictionaryArray, more: pa.Array) -> pa.DictionaryArray:
    """Each symbol, with a colon and `more` where that is not null."""
    if more.null_count == len(more):
        return symbols
    plain = symbols.dictionary_decode()
    return pc.coalesce(_concat(plain, ":", more.cast(pa.string())), plain).dictionary_encode()


def _run_together(texts: pa.Array, starts: NDArray[Any]) -> pa.Array:
    """One text from each of the `starts` up to the next. Arrow has the texts end to end already, so none is copied."""
    _, offsets, characters = texts.buffers()
    ends = pa.py_buffer(np.frombuffer(offsets, np.int32)[starts])
    return pa.StringArray.from_buffers(len(starts) - 1, ends, characters)


def _lines(
    symbols: pa.DictionaryArray,
    cells: NDArray[Any],
    shape: tuple[int, int],
    separator: str,
    braced: NDArray[Any] | bool = False,
) -> pa.Array:
    """A text for each row of a grid of this `shape`, from symbols and the rising numbers of their `cells`.

    A cell without a symbol gets the wildcard. Symbols that share a cell, or are `braced`, stand in braces.
    """
    (lines, attributes), vocabulary = shape, symbols.dictionary
    # Every symbol is written once in each of its forms, and the text is put together from those pieces.
    forms = [_concat(before, vocabulary, after) for before, after in _AROUND.values()]
    pieces = pa.concat_arrays([*forms, pa.array([WILDCARD])])
    has_next, has_previous = np.diff(cells, append=-1) == 0, np.diff(cells, prepend=-1) == 0
    is_alone_in_braces = braced & ~has_next & ~has_previous
    form = _FIRST * has_next + _LAST * has_previous + _ALONE_IN_BRACES * is_alone_in_braces  # with both, _BETWEEN

    cell_sizes = np.bincount(cells, minlength=lines * attributes)
    is_empty = cell_sizes == 0
    piece = np.full(len(cells) + np.count_nonzero(is_empty), len(pieces) - 1)
    piece[np.arange(len(cells)) + np.cumsum(is_empty)[cells]] = form * len(vocabulary) + symbols.indices.to_numpy()
    texts, cell_starts = pieces.take(piece), np.append(0, np.cumsum(np.maximum(cell_sizes, 1)))
    if not separator:
        return _run_together(texts, cell_starts[np.arange(lines + 1) * attributes])
    return _join(_run_together(texts, cell_starts), np.repeat(np.arange(lines), attributes), lines, separator)


def _effects(population: RuleTables, symbols: pa.DictionaryArray, separator: str, exact: bool) -> pa.Array:
    effects, width = population.effects, population.attributes
    probability = effects["probability"].combine_chunks()
    entries = _followed(symbols, probability if exact else pc.round(probability, 2))
    counts, outcomes = population.flat("outcome_counts"), population.lengths("outcome_counts")
    cells = population.outcome_rows() * width + effects["attribute"].to_numpy()
    braced = probability.is_valid().to_numpy(zero_copy_only=False)
    lines = _lines(entries, cells, (len(counts), width), separator, braced)
    owner = np.repeat(np.arange(len(population)), outcomes)
    counted = (outcomes[owner] > 1) | (exact & (counts != 1))
    lines = pc.if_else(counted, _concat(lines, ":", pc.cast(pa.array(counts), pa.string())), lines)
    return _join(lines, owner, len(population), " | ")


def rule_texts(population: RuleTables, exact: bool = False) -> dict[str, pa.Array]:
    """The columns condition, actions, effect and mark. `exact` text loses nothing and always has spaces."""
    parts = (population.conditions, population.effects, population.marks)
    always_quoted = exact and population.attributes == 1  # a spreadsheet would take a lone 007 for a number
    condition, effect, mark = (_symbols(part["symbol"], always_quoted) for part in parts)
    up_to = population.conditions["up_to"]
    condition, is_range = _followed(condition, _symbols(up_to, always_quoted)), up_to.is_valid().to_numpy()
    longest = max(pc.max(pc.utf8_length(texts.dictionary)).as_py() or 1 for texts in (condition, effect, mark))
    separator = " " if exact or longest > 1 else ""
    shape = (len(population), population.attributes)

    def lines(symbols: pa.DictionaryArray, part: pa.Table, braced: NDArray[Any] | bool = False) -> pa.Array:
        cells = population.owners(part) * shape[1] + part["attribute"].to_numpy()
        return _lines(symbols, cells, shape, separator, braced)

    marked = np.bincount(population.owners(population.marks), minlength=len(population)) > 0
    actions = population.rules["actions"].combine_chunks().cast(pa.list_(pa.string()))
    return {
        "condition": lines(condition, population.conditions, is_range),
        "actions": pc.binary_join(actions, " "),
        "effect": _effects(population, effect, separator, exact),
        "mark": pc.if_else(marked, lines(mark, population.marks), None),
    }
