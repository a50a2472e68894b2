"""The symbols of an attribute whose cells are not all numbers."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alcs_db.environments.logs.cells import MISSING_AMONG_NUMBERS, OFTEN_MISSING, Cells
from alcs_db.environments.values import NUMBER, clean_text, read_text
from alcs_db.errors import InputError, abridged
from alcs_db.rules.environment_spec import FieldKind
from alcs_db.rules.limits import MAX_SYMBOLS

logger = logging.getLogger(__name__)

_SPREADSHEET_ERROR = re.compile(r"#(value!|div/0!|ref!|name\?|num!|null!)")
_TRUTH_SYMBOLS = {"0": "false", "1": "true"}
_TRUTH_WORDS = {"true", "false", "np.true_", "np.false_"}


def _spelled_alike(texts: list[str]) -> list[str]:
    """For each text, the one spelling that stands for all those of its meaning."""
    meanings, spellings = list(map(read_text, texts)), list(map(clean_text, texts))
    if set(meanings) <= _TRUTH_SYMBOLS.keys() and _TRUTH_WORDS & set(map(str.lower, spellings)):
        return [_TRUTH_SYMBOLS[meaning] for meaning in meanings]
    chosen: dict[str, str] = {}
    for spelling, meaning in sorted(zip(spellings, meanings, strict=True)):
        chosen.setdefault(meaning, spelling)
    return [chosen[meaning] for meaning in meanings]


def _means_missing(symbol: str) -> bool:
    return symbol.lower() in MISSING_AMONG_NUMBERS or bool(_SPREADSHEET_ERROR.fullmatch(symbol.lower()))


def refuse_missing(cells: Cells, symbols: Sequence[str], positions: NDArray[Any]) -> NDArray[np.bool_]:
    """Refuse NA and its like where all else is a number or a truth value. Gives whether each symbol is a word."""
    is_word = np.array([not re.fullmatch(NUMBER, read_text(symbol).replace(",", ".")) for symbol in symbols])
    if not is_word.all() and all(map(_means_missing, compress(symbols, is_word))):
        cells.refuse(is_word[positions], "which is a missing value")
    return is_word


def refuse_other_case(cells: Cells, symbols: Sequence[str], positions: NDArray[Any], advice: str) -> None:
    """Refuse the rarer of two words that differ only in their letters' case."""
    for folded, count in Counter(map(str.casefold, symbols)).items():
        if count > 1:
            alike = [position for position, symbol in enumerate(symbols) if symbol.casefold() == folded]
            rarest = min(alike, key=np.bincount(positions).__getitem__)
            cells.refuse(positions == rarest, f"which other rows write in another case. {advice}")


def words_of(cells: Cells) -> tuple[FieldKind, list[str], NDArray[Any]]:
    """The attribute's kind, its symbols in order, and each cell's position among them."""
    if (count := len(cells.texts.unique())) > MAX_SYMBOLS:
        raise InputError(
            f"{cells.names[0]} has {count:,} values; the limit is {MAX_SYMBOLS:,}. Leave it out, or group its values."
        )
    symbols, positions = cells.grouped(_spelled_alike)
    is_word = refuse_missing(cells, symbols, positions)
    words = list(compress(symbols, is_word))
    mostly_numbers = is_word[positions].mean() < 0.5
    doubtful = words if mostly_numbers else [word for word in OFTEN_MISSING if word in words]
    if doubtful:
        logger.warning("In %s, %s is read as a value like any other.", cells.names[0], abridged(doubtful, 4))
    kind: FieldKind = "truth" if set(map(read_text, symbols)) <= _TRUTH_SYMBOLS.keys() else "text"
    return kind, symbols, positions
