"""What a log's cells hold. A table of text gives the same values as one with types."""

import ast
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from alcs_db.environments.logs.table import LogTable, plain_name
from alcs_db.errors import InputError
from alcs_db.rules.limits import MAX_ATTRIBUTES, MAX_COUNT

_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"
_CODE = r"^0\d+$|^\d{16,}$"  # such as the perception 00110110, which no number would give back
_TRUTHS = {"true": 1, "yes": 1, "t": 1, "y": 1, "false": 0, "no": 0, "f": 0, "n": 0, "1": 1, "0": 0, "1.0": 1, "0.0": 0}


def _flags(array: Any) -> NDArray[np.bool_]:
    return np.asarray(array.to_numpy(zero_copy_only=False), bool)


@dataclass(frozen=True)
class Cells:
    """A column; or an attribute's two, end to end."""

    table: LogTable
    names: tuple[str, ...]
    values: pa.ChunkedArray

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            at = int(np.argmax(wrong))
            value, name = self.values[at].as_py(), self.names[at // len(self.table.numbers)]
            said = "is empty." if value in (None, "") else f"is {str(value)[:40]!r}, {problem}."
            raise self.table.bad_row(wrong, f"{name} {said}")

    def texts(self) -> pa.ChunkedArray:
        try:
            texts = (
                self.values
                if pa.types.is_string(self.values.type)
                else pc.utf8_trim_whitespace(self.values.cast(pa.string()))
            )
        except pa.ArrowException:
            raise InputError(
                f"{self.names[0]} holds values of type {self.values.type}, which are no symbols."
            ) from None
        self.refuse(_flags(pc.match_substring_regex(texts, "(?i)^(nan)?$").fill_null(True)), "which is no value")
        return texts

    def numeric(self) -> NDArray[np.bool_]:
        """Which cells are numbers."""
        if pa.types.is_floating(self.values.type):
            return np.ones(len(self.values), bool)
        pattern = _NUMBER if self.table.decimal_commas else _NUMBER.replace(",", "")
        return _flags(pc.match_substring_regex(self.texts(), pattern))

    def numbers(self) -> NDArray[np.float64]:
        values = self.values
        if values.type != pa.float64():  # a float32 counts as it is printed
            self.refuse(~self.numeric(), "not a number")
            values = self.texts()
            if (commas := _flags(pc.match_substring(values, ","))).any():
                grouped = _flags(pc.match_substring_regex(values, r"^-?[1-9]\d{0,2},\d{3}$"))
                if (grouped == commas).all() or pc.any(pc.match_substring(values, ".")).as_py():
                    self.refuse(commas, "in which the comma may or may not be a decimal point")
                values = pc.replace_substring(values, ",", ".")
            values = pc.utf8_ltrim(values, "+").cast(pa.float64())
        found: NDArray[np.float64] = values.to_numpy()
        self.refuse(~np.isfinite(found), "not a finite number")
        return found + 0.0

    def quantities(self) -> NDArray[np.float64] | None:
        """The numbers, if that is what the column holds. Beside fractions, anything else is a mistake."""
        if not (numeric := self.numeric()).all():
            fractions = numeric & _flags(pc.match_substring_regex(self.texts(), r"[.,]\d*[1-9]"))
            self.refuse(~numeric & fractions.any() & (numeric.mean() > 0.5), "not a number")
            return None
        is_code = (
            not pa.types.is_floating(self.values.type) and pc.any(pc.match_substring_regex(self.texts(), _CODE)).as_py()
        )
        return None if is_code else self.numbers()

    def symbols(self, numbers: NDArray[np.float64] | None) -> tuple[list[str], NDArray[Any]]:
        """The distinct ones in order, and each cell's position among them. The `numbers` are whole."""
        if numbers is not None:
            self.refuse(np.abs(numbers) > MAX_COUNT, "which is too large")
            distinct, positions = np.unique(numbers, return_inverse=True)
            return [str(int(one)) for one in distinct], positions
        written = (texts := self.texts()).unique()
        meant = [unicodedata.normalize("NFC", text) for text in written.to_pylist()]
        if set(map(str.lower, meant)) <= {"true", "false"}:
            meant = list(map(str.lower, meant))
        known = {symbol: at for at, symbol in enumerate(sorted(set(meant)))}
        return list(known), np.array([known[symbol] for symbol in meant])[pc.index_in(texts, written).to_numpy()]

    def truths(self) -> NDArray[np.bool_]:
        found = pc.index_in(pc.replace_substring(pc.utf8_lower(self.texts()), ",", "."), pa.array(_TRUTHS))
        self.refuse(_flags(found.is_null()), "not true or false")
        return _flags(pa.array(_TRUTHS.values()).take(found))

    def _unpacked(self) -> pa.ChunkedArray:
        """Text such as (1, 2), [0.5 -1] or {'x': 1}, as a data frame writes it, stands for several values."""
        if (
            not pa.types.is_string(self.values.type)
            or not (first := self.values[0].as_py())
            or first[0] + first[-1] not in ("()", "[]", "{}")
        ):
            return self.values
        self.refuse(~_flags(pc.ends_with(self.texts(), first[-1])), f"unlike {first[:40]!r}")
        if first[0] != "{":
            bare = pc.replace_substring_regex(self.values, r"""(np\.\w+|array|tensor)\(|dtype=\w+|[][()'"]""", " ")
            return pc.split_pattern_regex(pc.utf8_trim(bare, " ,\n"), r"[\s,]+")
        distinct, found = self.values.unique(), []
        for text in distinct.to_pylist():
            try:
                found.append({str(key): str(part) for key, part in ast.literal_eval(text).items()})
            except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError):
                self.refuse(_flags(pc.equal(self.values, text)), "which cannot be read")
        return pa.chunked_array([pa.array(found).take(pc.index_in(self.values, distinct).combine_chunks())])

    def attributes(self, name: str) -> Iterator[tuple[str, "Cells"]]:
        """One for each of the values in a cell. The parts of a lone state go by their own names."""
        values = self._unpacked()
        if pa.types.is_struct(values.type):
            for field, part in zip(values.type, values.flatten(), strict=True):
                key = plain_name(field.name)
                inner = Cells(self.table, tuple(f"{one}.{key}" for one in self.names), part)
                yield from inner.attributes(key if name == "state" else f"{name}.{key}")
        elif pa.types.is_nested(values.type):
            lengths = pc.list_value_length(values).fill_null(0).to_numpy()
            usual = int(np.bincount(lengths).argmax())
            self.refuse((lengths != usual) | (lengths == 0), f"while other rows have {usual} values")
            if usual > MAX_ATTRIBUTES:
                raise InputError(f"{name} has {usual:,} values; the limit is {MAX_ATTRIBUTES}.")
            for at in range(usual):
                inner = Cells(self.table, tuple(f"{one}[{at}]" for one in self.names), pc.list_element(values, at))
                yield from inner.attributes(f"{name}[{at}]")
        else:
            yield name, self


def cells_of(table: LogTable, *names: str) -> Cells:
    """The table lets go of these columns."""
    columns = [table.columns.pop(name) for name in names]
    try:
        if not all(pa.types.is_nested(one.type) or pa.types.is_floating(one.type) for one in columns):
            columns = [
                one if pa.types.is_string(one.type) else pc.utf8_trim_whitespace(one.cast(pa.string()))
                for one in columns
            ]
        both = pa.concat_tables([pa.table([one], ["cells"]) for one in columns], promote_options="permissive")
    except pa.ArrowException:
        kinds = " and ".join(str(one.type) for one in columns)
        raise InputError(f"{' and '.join(names)}: values of type {kinds} cannot be read as symbols.") from None
    return Cells(table, names, both["cells"])
